#include "stress/oracle.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "stress/householder.hpp"

namespace stress {
namespace {

using Big = boost::multiprecision::number<
    boost::multiprecision::cpp_bin_float<320, boost::multiprecision::digit_base_2>,
    boost::multiprecision::et_off>;

Exact to_exact(const Big& value) { return value.convert_to<Exact>(); }

class Column {
 public:
  explicit Column(Index size) : values_(static_cast<std::size_t>(size)) {}
  [[nodiscard]] Index size() const { return std::ssize(values_); }
  Big& operator()(Index i) { return values_[static_cast<std::size_t>(i)]; }
  const Big& operator()(Index i) const { return values_[static_cast<std::size_t>(i)]; }

  /// Over the shorter of the two.
  [[nodiscard]] Big dot(const Column& other) const {
    Big sum = 0;
    for (Index i = 0; i < std::min(size(), other.size()); ++i) {
      if (!(*this)(i).is_zero()) sum += (*this)(i)*other(i);
    }
    return sum;
  }

 private:
  std::vector<Big> values_;
};

class Symmetric {
 public:
  explicit Symmetric(Index size) : size_(size), values_(size * (size + 1) / 2) {}
  [[nodiscard]] Index size() const { return size_; }
  Big& operator()(Index i, Index j) { return values_(place(i, j)); }
  const Big& operator()(Index i, Index j) const { return values_(place(i, j)); }

  [[nodiscard]] Symmetric plus(const Symmetric& other, const Big& times = 1) const {
    Symmetric sum = *this;
    for (Index i = 0; i < values_.size(); ++i) sum.values_(i) += times * other.values_(i);
    return sum;
  }
  [[nodiscard]] Symmetric scaled(const Big& by) const { return Symmetric(size_).plus(*this, by); }

  void add_outer(const Column& x, const Big& weight) {
    for (Index i = 0; i < x.size(); ++i) {
      const Big left = weight * x(i);
      for (Index j = 0; j <= i; ++j) (*this)(i, j) += left * x(j);
    }
  }

  /// With the leading block, if x is shorter.
  [[nodiscard]] Column times(const Column& x) const {
    Column product(x.size());
    for (Index i = 0; i < x.size(); ++i) {
      for (Index j = 0; j < x.size(); ++j) product(i) += (*this)(i, j) * x(j);
    }
    return product;
  }
  [[nodiscard]] Big form(const Column& x) const { return times(x).dot(x); }

 private:
  static Index place(Index i, Index j) { return i < j ? place(j, i) : i * (i + 1) / 2 + j; }

  Index size_;
  Column values_;
};

/// Gram-Schmidt on the unit vectors in the inner product of M. The inverse of a leading block is
/// the sum of its v vᵀ / pivot. If M holds a target, the last v is (-mean, 1).
struct Directions {
  std::vector<Column> vectors;
  Column pivots;

  explicit Directions(const Symmetric& M) : pivots(M.size()) {
    for (Index j = 0; j < M.size(); ++j) {
      Column column(j + 1);
      for (Index i = 0; i <= j; ++i) column(i) = M(i, j);
      Column v(j + 1);
      v(j) = 1;
      for (Index k = 0; k < j; ++k) {
        if (pivots(k) <= 0) continue;
        const Big overlap = at(k).dot(column) / pivots(k);
        for (Index i = 0; i <= k; ++i) v(i) -= overlap * at(k)(i);
      }
      pivots(j) = v.dot(column);
      vectors.push_back(v);
    }
  }

  [[nodiscard]] const Column& at(Index k) const { return vectors[static_cast<std::size_t>(k)]; }

  [[nodiscard]] Symmetric inverse(Index size) const {
    Symmetric sum(size);
    for (Index k = 0; k < size; ++k) sum.add_outer(at(k), 1 / pivots(k));
    return sum;
  }
};

Symmetric block(const MatrixXd& matrix) {
  Symmetric copy(matrix.rows());
  for (Index i = 0; i < copy.size(); ++i) {
    for (Index j = 0; j <= i; ++j) copy(i, j) = matrix(i, j);
  }
  return copy;
}

Symmetric inverse(const Symmetric& matrix) { return Directions(matrix).inverse(matrix.size()); }

Exact condition_of(const Symmetric& inverse, const Symmetric& M) {
  Big sum = 1;
  for (Index j = 0; j < inverse.size(); ++j) sum += inverse(j, j) * M(j, j);
  return std::sqrt(to_exact(sum));
}

/// Adds the moments of [Φ y] for rows with ΦᵀΦ = A that these weights fit exactly.
void add_centred(Symmetric& M, const Symmetric& A, const Column& mean, const Big& times) {
  const Column pull = A.times(mean);
  const Index size = mean.size();
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) M(i, j) += times * A(i, j);
    M(i, size) += times * pull(i);
  }
  M(size, size) += times * pull.dot(mean);
}

/// The rows of a root of M, but for its last.
MatrixXd root_rows(const Symmetric& M) {
  const Directions directions(M);
  MatrixXd rows = MatrixXd::Zero(M.size() - 1, M.size());
  for (Index k = 0; k < rows.rows(); ++k) {
    if (directions.pivots(k) <= 0) continue;
    const Big length = sqrt(directions.pivots(k));
    for (Index j = k; j < M.size(); ++j) {
      Big sum = 0;
      for (Index i = 0; i <= k; ++i) sum += M(i, j) * directions.at(k)(i);
      rows(k, j) = static_cast<double>(to_exact(sum / length));
    }
  }
  return rows;
}

/// (x, last), or x alone.
Column column_of(const VectorXd& x, std::optional<double> last = std::nullopt) {
  Column column(x.size() + (last ? 1 : 0));
  for (Index j = 0; j < x.size(); ++j) column(j) = x(j);
  if (last) column(x.size()) = *last;
  return column;
}

/// The metric H of `forget_along` becomes decay · H + gain · φφᵀ. The gain is over φᵀA⁻¹φ or
/// φᵀH⁻¹φ, so H has the units of A, and neither the length of φ nor σ² can matter.
std::pair<Big, Big> metric_step(const Directions& H, const Directions& A, const Column& x,
                                double kept) {
  const Index size = x.size();
  const Big in_metric = H.inverse(size).form(x);
  const Big in_precision = A.inverse(size).form(x);
  if (in_metric == 0) return {1, 0};
  const Big rate = (1 - Big(kept)) / (size + 8);
  const Big gain = std::min<Big>(size * rate / in_precision, 1 / (4 * in_metric));
  for (Index j = 0; j < size; ++j) {
    if (H.pivots(j) < 0x1p-24 * A.pivots(j)) return {1, in_metric > 2 * in_precision ? gain : 0};
  }
  return {1 - rate, gain};
}

Solution solution_of(const Symmetric& M, const std::shared_ptr<const Directions>& directions) {
  const Index size = M.size() - 1;
  Solution result;
  result.mean.resize(size);
  result.log_pivots.resize(size);
  Vec roots(size);
  for (Index j = 0; j < size; ++j) {
    result.mean(j) = -to_exact(directions->at(size)(j));
    roots(j) = std::sqrt(to_exact(directions->pivots(j)));
    result.log_pivots(j) = 2 * std::log(roots(j));
  }
  result.squares = std::max(to_exact(directions->pivots(size)), 0.0L);
  result.fitted = [=](const VectorXd& x) {
    return -to_exact(directions->at(size).dot(column_of(x)));
  };
  result.whiten = [=](const VectorXd& x) {
    const Column point = column_of(x);
    Vec whitened(size);
    for (Index j = 0; j < size; ++j) {
      whitened(j) = to_exact(point.dot(directions->at(j))) / roots(j);
    }
    return whitened;
  };
  result.distance = [=](const VectorXd& weights) {
    Column step = column_of(weights);
    for (Index j = 0; j < size; ++j) step(j) += directions->at(size)(j);
    return to_exact(M.form(step));
  };
  return result;
}

}  // namespace

// A fixed weight has a column of zeros and a prior precision of 1, which parts it from the rest.
struct Oracle::State {
  Index size;
  Counts counts;
  VectorXd is_free = VectorXd::Ones(size + 1);
  Symmetric prior{size + 1};
  Symmetric data{size + 1};
  Vec peaks = Vec::Zero(size);  // of the diagonal, before removals
  std::optional<Symmetric> metric = std::nullopt;
  std::vector<HouseholderFit> fits = {};

  void start_fits() {
    const MatrixXd rows = root_rows(prior);
    fits.clear();
    for (std::uint64_t seed = 0; seed < qr_runs; ++seed) fits.emplace_back(rows, seed);
  }

  [[nodiscard]] VectorXd masked(const VectorXd& x) const {
    return x.cwiseProduct(is_free.head(size));
  }

  /// Returns the rows as QR takes them.
  MatrixXd add(const Rows& rows, Index target, int sign) {
    MatrixXd weighted((rows.weights.array() != 0).count(), size + 1);
    for (Index i = 0, next = 0; i < rows.count(); ++i) {
      const double weight = rows.weights(i);
      if (weight == 0) continue;
      const VectorXd x = masked(rows.features.row(i));
      data.add_outer(column_of(x, rows.targets(i, target)), sign * weight);
      weighted.row(next) << x.transpose(), rows.targets(i, target);
      weighted.row(next++) *= std::sqrt(weight);
      counts.rows += sign;
      counts.effective += sign;
      counts.log_weights += sign * std::log(Exact{weight});
      counts.log_sizes += std::abs(std::log(Exact{weight}));
    }
    return weighted;
  }

  /// Wraps a function of a point, so that it takes no notice of the fixed weights.
  template <class Result>
  void mask(std::function<Result(const VectorXd&)>& function) const {
    function = [inner = function, keeps = VectorXd(is_free.head(size))](const VectorXd& x) {
      return inner(x.cwiseProduct(keeps));
    };
  }

  [[nodiscard]] Solution masked(Solution solution) const {
    mask(solution.fitted);
    mask(solution.whiten);
    return solution;
  }
};

Oracle::Oracle(Index size) : state_(std::make_shared<State>(State{size, {.flat = size}})) {
  edit().start_fits();
}

Oracle::Oracle(const PriorValues& prior, double scale) : Oracle(prior.mean.size()) {
  State& s = edit();
  const Index flat = s.counts.flat = prior.flat;
  s.is_free.head(s.size) = (prior.matrix.diagonal().array() != 0).cast<double>();
  s.is_free.head(flat).setOnes();
  Symmetric covariance = block(prior.matrix);
  if (prior.is_precision) covariance = inverse(covariance);
  Symmetric marginal(s.size - flat);
  for (Index i = flat; i < s.size; ++i) {
    for (Index j = flat; j <= i; ++j) marginal(i - flat, j - flat) = covariance(i, j);
    if (s.is_free(i) == 0) marginal(i - flat, i - flat) = scale;
  }
  const Symmetric proper = inverse(marginal);
  Symmetric precision(s.size);
  for (Index i = flat; i < s.size; ++i) {
    for (Index j = flat; j <= i; ++j) precision(i, j) = proper(i - flat, j - flat);
  }
  add_centred(s.prior, precision, column_of(s.masked(prior.mean)), scale);
  s.start_fits();
}

Oracle::State& Oracle::edit() {
  auto copy = std::make_shared<State>(*state_);
  state_ = copy;
  return *copy;
}

void Oracle::add(const Rows& rows, Index target) {
  State& s = edit();
  const MatrixXd weighted = s.add(rows, target, 1);
  for (HouseholderFit& fit : s.fits) fit.add(weighted);
}

void Oracle::remove(const Rows& row) {
  if (row.weights(0) == 0) return;
  State& s = edit();
  for (Index j = 0; j < s.size; ++j) {
    s.peaks(j) = std::max(s.peaks(j), to_exact(s.data(j, j)));
  }
  const VectorXd weighted = s.add(row, 0, -1).transpose();
  for (HouseholderFit& fit : s.fits) fit.remove(weighted);
}

void Oracle::merge(const Oracle& data) {
  const auto other = data.state_;
  State& s = edit();
  for (Index i = 0; i <= s.size; ++i) {
    for (Index j = 0; j <= i; ++j) s.data(i, j) += s.is_free(i) * s.is_free(j) * other->data(i, j);
  }
  s.peaks = s.peaks.cwiseMax(other->peaks);
  s.counts.rows += other->counts.rows;
  s.counts.effective += other->counts.effective;
  s.counts.log_weights += other->counts.log_weights;
  s.counts.log_sizes += other->counts.log_sizes;
  s.counts.has_forgotten = s.counts.has_forgotten || other->counts.has_forgotten;
  for (std::size_t k = 0; k < qr_runs; ++k) s.fits[k].merge(other->fits[k], s.is_free);
}

void Oracle::forget(double kept) {
  if (kept == 1 || counts().rows == 0) return;
  State& s = edit();
  s.data = s.data.scaled(kept);
  s.counts.effective *= kept;
  s.counts.log_weights *= kept;
  s.counts.log_sizes *= kept;
  s.counts.has_forgotten = true;
  for (HouseholderFit& fit : s.fits) fit.forget(kept);
}

// With B = A - A0, the data know vᵀB v of the weights along v = H⁻¹φ. The least change of rank one
// that keeps the share `kept` of that, and all of what is B-orthogonal to v, takes off
// (1 - kept) B v vᵀB / vᵀB v. It is taken off about the mean, which therefore stays.
Exact Oracle::forget_along(const VectorXd& features, double kept) {
  if (kept == 1 || counts().rows == 0) return 1;
  State& s = edit();
  const Symmetric M = s.prior.plus(s.data);
  if (!s.metric) s.metric = M;
  const Column x = column_of(s.masked(features));
  const Directions metric(*s.metric);
  const Column v = metric.inverse(s.size).times(x);
  const Directions directions(M);
  Column mean(s.size);
  for (Index j = 0; j < s.size; ++j) mean(j) = -directions.at(s.size)(j);

  Symmetric taken(s.size + 1);
  taken(s.size, s.size) = directions.pivots(s.size);
  const Big known = s.data.form(v);
  if (known > 0) {
    Symmetric along(s.size);
    along.add_outer(s.data.times(v), 1 / known);
    add_centred(taken, along, mean, 1);
  }
  const auto [decay, gain] = metric_step(metric, directions, x, kept);
  s.metric = s.metric->scaled(decay);
  s.metric->add_outer(x, gain);
  s.data = s.data.plus(taken, Big(kept) - 1);
  s.counts.effective = s.counts.flat + kept * (s.counts.effective - s.counts.flat);
  s.counts.has_forgotten = s.counts.has_forgotten_along = true;
  for (HouseholderFit& fit : s.fits) {
    fit.forget_along(s.masked(features), kept, static_cast<double>(decay),
                     static_cast<double>(gain));
  }
  return known > 0 ? to_exact(known / M.form(v)) : 0;
}

void Oracle::make_posterior_the_prior() {
  State& s = edit();
  s.prior = s.prior.plus(s.data);
  s.prior(s.size, s.size) -= Directions(s.prior).pivots(s.size);
  s.data = Symmetric(s.size + 1);
  s.metric.reset();
  s.counts = {};
  for (HouseholderFit& fit : s.fits) fit.make_posterior_the_prior();
}

void Oracle::narrow() {
  for (HouseholderFit& fit : edit().fits) fit.narrow();
}

void Oracle::promise_only(double relative_error) {
  for (HouseholderFit& fit : edit().fits) fit.disturb(relative_error / qr_multiple);
}

void Oracle::coarsen(double relative_error) {
  for (HouseholderFit& fit : edit().fits) fit.coarsen(relative_error);
}

const Counts& Oracle::counts() const { return state_->counts; }

Truth Oracle::solve() const {
  const State& s = *state_;
  const Symmetric M = s.prior.plus(s.data);
  const auto directions = std::make_shared<const Directions>(M);
  const Directions prior(s.prior);
  Truth truth;
  truth.root.setZero(s.size, s.size);
  truth.log_prior_pivots.setZero(s.size);
  for (Index j = 0; j < s.size; ++j) {
    const Exact pivot = to_exact(directions->pivots(j));
    if (pivot <= std::max(to_exact(M(j, j)), s.is_free(j) * s.peaks(j)) * 1e-60L) {
      truth.is_singular = true;
      truth.is_undetermined = j < s.counts.flat;
      return truth;
    }
    for (Index i = 0; i <= j; ++i) {
      truth.root(i, j) = s.is_free(i) * to_exact(directions->at(j)(i)) / std::sqrt(pivot);
    }
    if (j >= s.counts.flat) truth.log_prior_pivots(j) = std::log(to_exact(prior.pivots(j)));
  }
  truth.solution = s.masked(solution_of(M, directions));
  truth.target_squares = to_exact(M(s.size, s.size));
  truth.condition = condition_of(directions->inverse(s.size), M);
  return truth;
}

std::vector<Solution> Oracle::solve_by_qr() const {
  std::vector<Solution> solutions;
  solutions.reserve(qr_runs);
  for (const HouseholderFit& fit : state_->fits) solutions.push_back(state_->masked(fit.solve()));
  return solutions;
}

double quantile(double freedom, double probability) {
  return boost::math::quantile(boost::math::students_t(freedom), probability);
}

}  // namespace stress
