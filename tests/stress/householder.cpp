#include "stress/householder.hpp"

#include <Eigen/Householder>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "stress/random.hpp"

namespace stress {
namespace {

/// The R of a matrix with at least as many rows as columns.
template <class T>
MatrixXd reflect(const MatrixXd& matrix) {
  Eigen::MatrixX<T> work = matrix.cast<T>();
  const Index size = work.cols();
  MatrixXd root = MatrixXd::Zero(size, size);
  for (Index k = 0; k < size; ++k) {
    Eigen::VectorX<T> column = work.col(k).tail(work.rows() - k);
    const T unit = std::ldexp(T{1}, std::ilogb(column.cwiseAbs().maxCoeff() + T{1e-30F}));
    column /= unit;
    T tau = 0;
    T length = 0;
    column.makeHouseholderInPlace(tau, length);
    for (Index j = k + 1; j < size; ++j) {
      auto rest = work.col(j).tail(column.size() - 1);
      const T step = tau * (work(k, j) + column.tail(rest.size()).dot(rest));
      root(k, j) = work(k, j) - step;
      rest -= step * column.tail(rest.size());
    }
    root(k, k) = length * unit;
  }
  return root;
}

/// R⁻ᵀx, with the leading block of R.
VectorXd solve_forward(const MatrixXd& R, VectorXd x) {
  for (Index j = 0; j < x.size(); ++j) x(j) = (x(j) - R.col(j).head(j).dot(x.head(j))) / R(j, j);
  return x;
}

/// R⁻¹x, with the leading block of R.
VectorXd solve_backward(const MatrixXd& R, VectorXd x) {
  for (Index j = x.size() - 1; j >= 0; --j) {
    x(j) /= R(j, j);
    x.head(j) -= x(j) * R.col(j).head(j);
  }
  return x;
}

/// RᵀR v, with the leading columns of R.
VectorXd times_gram(const MatrixXd& R, const VectorXd& v) {
  const VectorXd image = R.leftCols(v.size()).lazyProduct(v);
  return R.leftCols(v.size()).transpose().lazyProduct(image);
}

/// Takes the row (x, y) out of the leading rows of R, by plane rotations as LINPACK's DCHDD does.
/// Returns what the residual sum of squares loses.
double downdate(MatrixXd& R, const VectorXd& x, double y) {
  const Index size = x.size();
  const VectorXd g = solve_forward(R, x);
  double length = std::sqrt(1 - g.squaredNorm());
  const double residual = (y - g.dot(R.col(size).head(size))) / length;
  Eigen::RowVectorXd spare = residual * Eigen::RowVectorXd::Unit(size + 1, size);
  for (Index i = size - 1; i >= 0; --i) {
    const double longer = std::hypot(length, g(i));
    const double c = std::exchange(length, longer) / longer;
    const double s = g(i) / longer;
    const Eigen::RowVectorXd row = R.row(i);
    R.row(i) = c * row - s * spare;
    spare = s * row + c * spare;
  }
  return residual * residual;
}

}  // namespace

HouseholderFit::HouseholderFit(MatrixXd prior_rows, std::uint64_t seed)
    : prior_(std::move(prior_rows)), seed_(seed) {}

void HouseholderFit::add(const MatrixXd& rows) {
  parts_.push_back({std::make_shared<MatrixXd>(rows), 1, false});
}

void HouseholderFit::remove(const VectorXd& row) {
  parts_.push_back({std::make_shared<MatrixXd>(row.transpose()), 1, true});
}

void HouseholderFit::merge(const HouseholderFit& data, const VectorXd& keeps) {
  for (const auto& [rows, weight, is_removed] : data.parts_) {
    parts_.push_back({std::make_shared<MatrixXd>(*rows * keeps.asDiagonal()), weight, is_removed});
  }
  is_float_ = is_float_ || data.is_float_;
  disturb(data.disturbance_);
}

void HouseholderFit::forget(double kept) {
  for (Part& part : parts_) part.weight *= kept;
  prior_weight_ += (1 - kept) * (1 - prior_weight_);
}

void HouseholderFit::forget_along(const VectorXd& features, double kept, double decay,
                                  double gain) {
  const Index size = features.size();
  MatrixXd R = factor();
  if (metric_.size() == 0) metric_ = R.topLeftCorner(size, size);
  const VectorXd v = solve_backward(metric_, solve_forward(metric_, features));
  const VectorXd pull = times_gram(R, v) - times_gram(prior_, v);
  if (const double known = v.dot(pull); known > 0) {
    const VectorXd lost = std::sqrt((1 - kept) / known) * pull;
    downdate(R, lost, lost.dot(solve_backward(R, R.col(size).head(size))));
  }
  R(size, size) *= std::sqrt(kept);
  MatrixXd longer(size + 1, size);
  longer << std::sqrt(decay) * metric_, std::sqrt(gain) * features.transpose();
  metric_ = triangularize(longer);
  parts_.clear();
  add(R);
  prior_weight_ = 0;
}

void HouseholderFit::make_posterior_the_prior() {
  prior_ = factor().topRows(prior_.cols() - 1);
  prior_weight_ = 1;
  parts_.clear();
  metric_.resize(0, 0);
}

void HouseholderFit::disturb(double share) { disturbance_ = std::max(disturbance_, share); }

MatrixXd HouseholderFit::stack(bool removed) const {
  Index count = removed ? 0 : prior_.rows();
  for (const Part& part : parts_) count += part.is_removed == removed ? part.rows->rows() : 0;
  MatrixXd rows(count, prior_.cols());
  count = 0;
  const auto append = [&](const MatrixXd& more, double weight) {
    rows.middleRows(count, more.rows()) = std::sqrt(weight) * more;
    count += more.rows();
  };
  if (!removed) append(prior_, prior_weight_);
  for (const Part& part : parts_) {
    if (part.is_removed == removed) append(*part.rows, part.weight);
  }
  return rows;
}

// Seed 0 takes the prior and then the rows as they came, and seed 1 puts the prior last. The powers
// of two keep the squares within range.
MatrixXd HouseholderFit::triangularize(const MatrixXd& rows) const {
  Random random(seed_);
  std::vector<Index> order(static_cast<std::size_t>(rows.rows()));
  std::iota(order.begin(), order.end(), Index{0});
  if (seed_ == 1) std::ranges::rotate(order, order.begin() + prior_.rows());
  for (Index i = 1; i < rows.rows() && seed_ > 1; ++i) {
    std::swap(order.begin()[i], order.begin()[random.between(0, i)]);
  }
  MatrixXd work = MatrixXd::Zero(std::max(rows.rows(), rows.cols()), rows.cols());
  VectorXd units(rows.cols());
  for (Index j = 0; j < rows.cols(); ++j) {
    const double largest = rows.col(j).cwiseAbs().maxCoeff();
    units(j) =
        std::ldexp(seed_ > 0 ? 1 + random.uniform() : 1, largest > 0 ? std::ilogb(largest) : 0);
    for (Index i = 0; const Index from : order) work(i++, j) = rows(from, j) / units(j);
  }
  if (coarseness_ > 0) {
    work += coarseness_ / 2 * work.cwiseProduct(random.matrix(work.rows(), work.cols()));
  }
  return (is_float_ ? reflect<float>(work) : reflect<double>(work)) * units.asDiagonal();
}

MatrixXd HouseholderFit::factor() const {
  MatrixXd R = triangularize(stack(false));
  const Index size = R.cols() - 1;
  if (disturbance_ > 0) {
    const MatrixXd mixing = Random(seed_).matrix(size + 1, size + 1).triangularView<Eigen::Upper>();
    R += MatrixXd(disturbance_ / 2 * mixing.lazyProduct(R));
  }
  const MatrixXd removed = stack(true);
  double squares = R(size, size) * R(size, size);
  for (const auto row : removed.rowwise()) squares -= downdate(R, row.head(size), row(size));
  // Rounding is as likely to leave too little as too much.
  if (removed.rows() > 0) R(size, size) = std::sqrt(std::abs(squares));
  return R;
}

Solution HouseholderFit::solve() const {
  const MatrixXd R = factor();
  const Index size = R.cols() - 1;
  const VectorXd mean = solve_backward(R, R.col(size).head(size));
  return {mean.cast<Exact>(),
          2 * R.diagonal().head(size).cast<Exact>().array().abs().log(),
          Exact{R(size, size)} * R(size, size),
          [mean](const VectorXd& x) { return x.dot(mean); },
          [R](const VectorXd& x) -> Vec { return solve_forward(R, x).cast<Exact>(); },
          [R, mean, size](const VectorXd& weights) {
            return R.leftCols(size).lazyProduct(weights - mean).cast<Exact>().squaredNorm();
          }};
}

}  // namespace stress
