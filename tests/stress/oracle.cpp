#include "stress/oracle.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace stress {
namespace {

using Big = boost::multiprecision::number<
    boost::multiprecision::cpp_bin_float<320, boost::multiprecision::digit_base_2>,
    boost::multiprecision::et_off>;

Exact narrow(const Big& value) { return value.convert_to<Exact>(); }

class Column {
 public:
  explicit Column(Index size) : values_(static_cast<std::size_t>(size)) {}
  [[nodiscard]] Index size() const { return std::ssize(values_); }
  Big& operator()(Index i) { return values_[static_cast<std::size_t>(i)]; }
  const Big& operator()(Index i) const { return values_[static_cast<std::size_t>(i)]; }

  /// Over the shorter of the two.
  [[nodiscard]] Big dot(const Column& other) const {
    Big sum = 0;
    for (Index i = 0; i < std::min(size(), other.size()); ++i) sum += (*this)(i)*other(i);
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

/// tr(S M), over the size of S.
Exact trace_of_product(const Symmetric& S, const Symmetric& M) {
  Big sum = 0;
  for (Index i = 0; i < S.size(); ++i) {
    for (Index j = 0; j < S.size(); ++j) sum += S(i, j) * M(i, j);
  }
  return narrow(sum);
}

Exact condition_of(const Symmetric& inverse, const Symmetric& M) {
  Big sum = 1;
  for (Index j = 0; j < inverse.size(); ++j) sum += inverse(j, j) * M(j, j);
  return std::sqrt(narrow(sum));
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

}  // namespace

// A fixed weight has a column of zeros and a prior precision of 1, which parts it from the rest.
struct Oracle::State {
  Index size;
  Index flat;
  Eigen::ArrayXd is_free = Eigen::ArrayXd::Ones(size);
  Symmetric prior{size + 1};
  Symmetric data{size + 1};
  Symmetric lost{size + 1};  // what has been subtracted, whose rounding stays
  std::optional<Symmetric> history = std::nullopt;

  std::int64_t count = 0;
  Exact effective_count = 0;
  Exact log_weights = 0;
  bool has_forgotten = false;
  bool is_rotated = false;
  Column first_row{size + 1};

  Exact roundings = 0;
  Exact epsilon = std::numeric_limits<double>::epsilon();
  Exact relative_error = 0;
  Exact mean_error = 0;

  /// Of a column, relative to its length. Roundings add up as a random walk does.
  [[nodiscard]] Exact rounding() const { return 4 * epsilon * std::sqrt(roundings + size + 1); }

  [[nodiscard]] Column column(const VectorXd& features, Index extra) const {
    Column x(size + extra);
    for (Index j = 0; j < size; ++j) x(j) = is_free(j) * features(j);
    return x;
  }

  void add(const Rows& rows, Index target, int sign) {
    for (Index i = 0; i < rows.count(); ++i) {
      const double weight = rows.weights(i);
      if (weight == 0) continue;
      Column x = column(rows.features.row(i), 1);
      x(size) = rows.targets(i, target);
      if (count == 0) first_row = x;
      data.add_outer(x, sign * weight);
      if (sign < 0) lost.add_outer(x, weight);
      count += sign;
      effective_count += sign;
      log_weights += sign * std::log(Exact{weight});
      ++roundings;
    }
  }
};

Oracle::Oracle(Index size) : state_(std::make_shared<State>(State{size, size})) {}

Oracle::Oracle(const PriorValues& prior, double scale) : Oracle(prior.mean.size()) {
  State& s = edit();
  s.flat = prior.flat;
  s.is_free = (prior.matrix.diagonal().array() != 0).cast<double>();
  s.is_free.head(s.flat) = 1;
  Symmetric covariance = block(prior.matrix);
  if (prior.is_precision) covariance = inverse(covariance);
  Symmetric marginal(s.size - s.flat);
  for (Index i = s.flat; i < s.size; ++i) {
    for (Index j = s.flat; j <= i; ++j) marginal(i - s.flat, j - s.flat) = covariance(i, j);
    if (s.is_free(i) == 0) marginal(i - s.flat, i - s.flat) = scale;
  }
  const Symmetric proper = inverse(marginal);
  Symmetric precision(s.size);
  for (Index i = s.flat; i < s.size; ++i) {
    for (Index j = s.flat; j <= i; ++j) precision(i, j) = proper(i - s.flat, j - s.flat);
  }
  add_centred(s.prior, precision, s.column(prior.mean, 0), scale);
  // A prior arrives as a matrix, not as a root, so its condition number counts twice.
  s.relative_error = s.rounding() * std::pow(condition_of(proper, marginal), 2);
}

Oracle::State& Oracle::edit() {
  auto copy = std::make_shared<State>(*state_);
  state_ = copy;
  return *copy;
}

void Oracle::add(const Rows& rows, Index target) { edit().add(rows, target, 1); }
void Oracle::remove(const Rows& rows) { edit().add(rows, 0, -1); }

void Oracle::merge(const Oracle& data) {
  const auto other = data.state_;
  State& s = edit();
  for (Index i = 0; i <= s.size; ++i) {
    for (Index j = 0; j <= i; ++j) {
      if ((i < s.size && s.is_free(i) == 0) || (j < s.size && s.is_free(j) == 0)) continue;
      s.data(i, j) += other->data(i, j);
      s.lost(i, j) += other->lost(i, j);
    }
  }
  s.count += other->count;
  s.effective_count += other->effective_count;
  s.log_weights += other->log_weights;
  s.has_forgotten = s.has_forgotten || other->has_forgotten;
  s.roundings += other->roundings + s.size;
  s.epsilon = std::max(s.epsilon, other->epsilon);
  s.relative_error += other->relative_error;
}

void Oracle::forget(double kept) {
  if (kept == 1 || count() == 0) return;
  State& s = edit();
  s.data = s.data.scaled(kept);
  s.effective_count *= kept;
  s.log_weights *= kept;
  s.has_forgotten = true;
  s.roundings += s.size;
}

// The data's B loses (1 - kept) B v vᵀB / vᵀB v, with v = H⁻¹φ, and the mean stays.
void Oracle::forget_along(const VectorXd& features, double kept) {
  if (kept == 1 || count() == 0) return;
  const Solution before = solve();
  State& s = edit();
  const Symmetric M = s.prior.plus(s.data);
  if (!s.history) s.history = M;
  const Column x = s.column(features, 0);
  const Symmetric spread = Directions(*s.history).inverse(s.size);
  const Column v = spread.times(x);
  const Directions directions(M);
  Column mean(s.size);
  for (Index j = 0; j < s.size; ++j) mean(j) = -directions.at(s.size)(j);

  Symmetric taken(s.size + 1);
  taken(s.size, s.size) = directions.pivots(s.size);
  if (const Big known = s.data.form(v); known > 0) {
    Symmetric along(s.size);
    along.add_outer(s.data.times(v), 1 / known);
    add_centred(taken, along, mean, 1);
    // The errors of A and H turn v, the more so the less the data know along it.
    const Exact turn = before.relative_error + s.rounding() * condition_of(spread, *s.history);
    const Exact lever = (trace_of_product(spread, M) + 1) * narrow(s.history->form(v) / known);
    s.relative_error += 2 * turn * std::sqrt(lever);
    // Where they know under 1e-7 of what the prior does, blr may forget less, or nothing.
    if (known * kept < M.form(v) * 1e-7) {
      s.relative_error += trace_of_product(directions.inverse(s.size), along);
    }
  }
  s.history->add_outer(x, 1);
  s.data = s.data.plus(taken, Big(kept) - 1);
  s.lost = s.lost.plus(taken, 1 - Big(kept));
  s.mean_error = before.mean_error;
  s.effective_count = s.flat + kept * (s.effective_count - s.flat);
  s.has_forgotten = true;
}

void Oracle::make_posterior_the_prior() {
  const Solution before = solve();
  State& s = edit();
  s.prior = s.prior.plus(s.data);
  s.prior(s.size, s.size) -= Directions(s.prior).pivots(s.size);
  s.data = s.lost = Symmetric(s.size + 1);
  s.history.reset();
  s.flat = s.count = 0;
  s.effective_count = s.log_weights = 0;
  s.has_forgotten = false;
  s.relative_error = before.relative_error;
  s.mean_error = before.mean_error;
}

void Oracle::allow(double epsilon, double relative_error) {
  State& s = edit();
  s.epsilon = std::max<Exact>(s.epsilon, epsilon);
  s.relative_error += relative_error;
}

void Oracle::allow_rotation() { edit().is_rotated = true; }

std::int64_t Oracle::count() const { return state_->count; }
Exact Oracle::effective_count() const { return state_->effective_count; }
Index Oracle::flat() const { return state_->flat; }
bool Oracle::has_forgotten() const { return state_->has_forgotten; }
bool Oracle::has_forgotten_along() const { return state_->history.has_value(); }

Solution Oracle::solve() const {
  const State& s = *state_;
  const Symmetric M = s.prior.plus(s.data);
  const Symmetric gross = M.plus(s.lost);
  Symmetric lengths = gross;
  Big longest = 0;
  for (Index j = s.flat; j < s.size && s.is_rotated; ++j) {
    const Big shifted = s.flat > 0 ? gross(0, 0) * s.first_row(j) * s.first_row(j) : Big(0);
    longest += (gross(j, j) + shifted) / s.prior(j, j);
  }
  for (Index j = s.flat; j < s.size; ++j) lengths(j, j) += longest * s.prior(j, j);
  const Directions directions(M);
  const Directions prior(s.prior);
  const Column& fit = directions.at(s.size);
  Solution result;
  result.mean.resize(s.size);
  result.root.setZero(s.size, s.size);
  result.count = s.effective_count - s.flat;
  result.count_error = s.has_forgotten ? s.rounding() * s.effective_count : 0;
  result.logs = s.log_weights;
  Exact reach = std::sqrt(narrow(gross(s.size, s.size)));
  for (Index j = 0; j < s.size; ++j) {
    if (directions.pivots(j) <= gross(j, j) * 1e-60) {
      result.is_singular = true;
      result.is_undetermined = j < s.flat;
      return result;
    }
    const Exact pivot = narrow(directions.pivots(j));
    for (Index i = 0; i <= j; ++i) {
      result.root(i, j) = s.is_free(i) * narrow(directions.at(j)(i)) / std::sqrt(pivot);
    }
    result.mean(j) = -narrow(fit(j));
    result.logs += std::log((j < s.flat ? 1 : narrow(prior.pivots(j))) / pivot);
    // A rotation works on the distance from the prior's mean.
    const Big& prior_length = s.is_rotated ? lengths(j, j) : s.prior(j, j);
    reach += std::sqrt(narrow(lengths(j, j))) * std::abs(result.mean(j)) +
             std::sqrt(narrow(prior_length)) * std::abs(narrow(prior.at(s.size)(j)));
  }
  result.squares = std::max(narrow(directions.pivots(s.size)), 0.0L);
  result.gross_squares = std::max(narrow(gross.form(fit)), 0.0L);
  const Symmetric spread = directions.inverse(s.size);
  result.condition = condition_of(spread, lengths);
  result.loss = 1 + trace_of_product(spread, s.lost);

  // First-order bounds, if each column of the root of `gross` is off by `rounding` of its length,
  // and `gross` itself by `relative` in any direction.
  const Exact relative = s.relative_error + s.rounding();
  const Exact magnified = std::sqrt(result.loss);
  const Exact tilt = s.rounding() * result.condition + relative * magnified;
  const Exact shift = s.rounding() * reach + s.mean_error;
  const Exact residual = std::sqrt(result.gross_squares);
  result.relative_error = 2 * tilt * magnified;
  result.mean_error = shift * magnified + tilt * residual;
  result.squares_error =
      2 * shift * residual + relative * residual * residual + result.mean_error * result.mean_error;
  return result;
}

double quantile(double freedom, double probability) {
  return boost::math::quantile(boost::math::students_t(freedom), probability);
}

}  // namespace stress
