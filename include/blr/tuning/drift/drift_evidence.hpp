#pragma once

// The diffuse log evidence of a series as a function of q, each weight's drift variance over σ².
// An unknown σ² takes its best value, the residual sum of squares over n - D.
//
// Let δ be an extra jump of the weights just before a row. The two filters of the smoother give it
// a likelihood exp((rᵀδ - δᵀN δ / 2) / σ²), so the derivative in the covariance of that step is
// (r rᵀ / σ² - N) / 2: Koopman and Shephard's score. It holds at q = 0 too.
//
// Without a transition, the faster `WalkFilter` answers wherever it keeps its digits.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "blr/tuning/drift/walk_filter.hpp"

namespace blr::inline BLR_ABI::detail {

/// r rᵀ / σ² - N from the two filters, by rotations alone.
template <Real T>
class JumpScore {
 public:
  explicit JumpScore(Index size)
      : size_(size), empty_(2 * size + 1), joint_(2 * size + 1), row_(2 * size + 1), pull_(size) {}

  /// The columns are θ, δ and y. One filter sees θ, and the other θ - δ; the score is the same
  /// either way. The one with the largest pivot sees θ alone, since its rows would cancel in δ: a
  /// weight that decays without drift takes its pivot towards infinity.
  void combine(ConstTriangleView<T> stiff, ConstTriangleView<T> other) {
    if (largest_pivot(stiff) < largest_pivot(other)) std::swap(stiff, other);
    const TriangleView<T> joint = joint_.view();
    copy_triangle<T>(empty_.view(), joint);
    for (Index i = 0; i < size_; ++i) {
      joint.pivots()[i] = stiff.pivots()[i];
      std::copy(stiff.row(i) + i + 1, stiff.row(i) + size_, joint.row(i) + i + 1);
      joint.row(i)[2 * size_] = stiff.row(i)[size_];
    }
    T* const x = row_.work();
    for (Index i = 0; i < size_; ++i) {
      if (other.pivots()[i] == 0) continue;
      std::fill_n(x, padded_size(joint.size()), T{0});
      for (Index j = i; j < size_; ++j) {
        x[j] = j == i ? 1 : other.row(i)[j];
        x[size_ + j] = -x[j];
      }
      x[2 * size_] = other.row(i)[size_];
      absorb_counted_row<Fastest>(joint, x, i & -row_group, other.pivots()[i]);
    }
    for (Index j = 0; j < size_; ++j) pull_(j) = information(j, size_);
  }

  /// Entry (j, k), for j ≤ k.
  [[nodiscard]] T at(Index j, Index k, T noise_precision) const {
    return pull_(j) * noise_precision * pull_(k) - information(j, k);
  }

 private:
  [[nodiscard]] T largest_pivot(ConstTriangleView<T> factor) const {
    return *std::max_element(factor.pivots(), factor.pivots() + size_);
  }

  /// N, with r as a last column. j ≤ k.
  [[nodiscard]] T information(Index j, Index k) const {
    const ConstTriangleView<T> joint = joint_.view();
    const Index row = size_ + j;
    const Index column = size_ + k;
    T sum = joint.pivots()[row] * (j == k ? 1 : joint.row(row)[column]);
    for (Index i = size_; i < row; ++i) {
      sum += joint.pivots()[i] * joint.row(i)[row] * joint.row(i)[column];
    }
    return sum;
  }

  Index size_;
  Triangle<T> empty_;
  Triangle<T> joint_;
  RowBuffer<T> row_;
  Vector<T> pull_;
};

template <Real T>
class DriftEvidence {
 public:
  static constexpr const char* function = "fit_drift";

  /// An empty F is the identity, and a noise variance of 0 is unknown. The series must outlive it.
  DriftEvidence(const TimedRows<T>& series, Matrix<T> F, T noise_variance)
      : series_(series),
        transition_(std::move(F)),
        known_variance_(noise_variance),
        constant_(start(Vector<T>::Zero(series.features()))) {
    if (!constant_.dynamics.has_transition()) transition_.resize(0, 0);
    const auto gaps = series.gaps.values.array();
    if (transition_.size() > 0 && (gaps != gaps.floor()).any()) {
      if (const auto& generator = constant_.dynamics.transition().generator) {
        logarithm_ = generator->logarithm;
      }
    }
    require(function, Smoother<T>(series, constant_).filter(constant_));
    require(function, constant_.check_determined());
    residual_squares_ = terms_of(constant_).residual_squares;
    if (transition_.size() == 0) walk_.emplace(series, constant_.dense.factor().triangle());
  }

  /// If some step is not whole, q is the rate of noise in continuous time, since a diagonal
  /// covariance for a whole step need not have fractions.
  [[nodiscard]] TransitionDrift<Matrix<T>> drift(const Vector<T>& q) const {
    const Matrix<T> Q = q.asDiagonal();
    if (transition_.size() == 0) return {identity_like(Q), Q};
    if (!logarithm_) return {transition_, Q};
    return {transition_, Generator<Matrix<T>>{*logarithm_, Q}.integrate(1).covariance};
  }

  /// Up to a constant. It is -∞ where the filter fails.
  T value(const Vector<T>& q) {
    std::optional<EvidenceTerms<T>> terms = walk_ ? walk_->run(q) : std::nullopt;
    if (!terms) {
      UnitFilter<T> last = start(q);
      if (Smoother<T>(series_, last).filter(last) || last.check_determined()) {
        return -std::numeric_limits<T>::infinity();
      }
      terms = terms_of(last);
    }
    residual_squares_ = terms->residual_squares;
    const T misfit = known_variance_ > 0 ? residual_squares_ / known_variance_
                                         : degrees_of_freedom() * std::log(residual_squares_);
    return -(terms->log_determinant + misfit) / 2;
  }

  [[nodiscard]] const RowCounts<T>& row_counts() const { return constant_.row_counts(); }
  [[nodiscard]] T degrees_of_freedom() const {
    return row_counts().effective_count() - static_cast<T>(series_.features());
  }

  // These two are for the q that `value` saw last, and at first for 0.
  [[nodiscard]] T residual_squares() const { return residual_squares_; }
  [[nodiscard]] T noise_variance() const {
    return known_variance_ > 0 ? known_variance_ : residual_squares() / degrees_of_freedom();
  }

  /// The variance at which each weight's drift begins to show, 1 / Σ dt N at q = 0, or else 0.
  [[nodiscard]] Vector<T> least_visible_variances() {
    Vector<T> units = score(Vector<T>::Zero(series_.features()), 0).gradient * T{-2};
    // A feature of one row only leaves Σ dt N at the square of the rounding of its own terms.
    const T rounding = epsilon_v<T> * std::sqrt(epsilon_v<T>) * series_.gaps.values.sum();
    for (Index k = 0; k < units.size(); ++k) {
      const bool shows =
          std::isnormal(units(k)) && units(k) > rounding * constant_.sums.feature_squares(k);
      units(k) = shows ? 1 / units(k) : 0;
    }
    return units;
  }

  /// At this 1 / σ².
  [[nodiscard]] DriftScore<T> score(const Vector<T>& q, T noise_precision) {
    if (auto fast = walk_ ? walk_->score(q, noise_precision) : std::nullopt) {
      return *std::move(fast);
    }
    const Index size = series_.features();
    Vector<T> sum = Vector<T>::Zero(size);
    Vector<T> information = sum;
    std::map<T, Matrix<T>> by_gap;
    const auto flush = [&] {
      for (const auto& [gap, score] : by_gap) sum += carried_back(score, gap).diagonal();
      by_gap.clear();
    };
    JumpScore<T> jump(size);
    const auto add = [&](Index i, ConstTriangleView<T> before, ConstTriangleView<T> after) {
      const T gap = series_.gaps.values(i);
      if (gap == 0) return;
      jump.combine(before, after);
      for (Index j = 0; j < size; ++j) information(j) -= gap * jump.at(j, j, 0);
      if (transition_.size() == 0 || (gap == 1 && !logarithm_)) {
        for (Index j = 0; j < size; ++j) sum(j) += gap * jump.at(j, j, noise_precision);
        return;
      }
      if (by_gap.size() == Smoother<T>::most_gaps) flush();
      by_gap.try_emplace(gap, Matrix<T>::Zero(size, size)).first->second +=
          Matrix<T>::NullaryExpr(size, size, [&](Index j, Index k) {
            return jump.at(std::min(j, k), std::max(j, k), noise_precision);
          });
    };
    if (Smoother<T>(series_, start(q)).smooth(add)) sum(0) = std::numeric_limits<T>::quiet_NaN();
    flush();
    return {sum / T{2}, information};
  }

 private:
  static EvidenceTerms<T> terms_of(const UnitFilter<T>& last) {
    const ConstTriangleView<T> factor = last.dense.factor().triangle();
    return {last.loss.value() + log_pivot_product(factor, last.size()),
            factor.pivots()[last.size()]};
  }

  [[nodiscard]] UnitFilter<T> start(const Vector<T>& q) const {
    return {series_.features(), prior::flat(), noise::variance(1), drift(q), function};
  }

  /// The adjoint of the map from q to a step's covariance: the same sum, with Fᵀ for F.
  [[nodiscard]] Matrix<T> carried_back(const Matrix<T>& score, T gap) const {
    Semigroup<Matrix<T>> adjoint{{transition_.transpose(), score}};
    if (logarithm_) {
      adjoint.generator = {logarithm_->transpose(), score};
      adjoint.is_continuous = true;
      if (gap >= 1) adjoint.unit = adjoint.generator->integrate(1);
    }
    return adjoint.over(gap).covariance;
  }

  const TimedRows<T>& series_;
  Matrix<T> transition_;
  std::optional<Matrix<T>> logarithm_;
  T known_variance_;
  UnitFilter<T> constant_;  ///< after the last row, without drift
  std::optional<WalkFilter<T>> walk_;
  T residual_squares_ = 0;
};

}  // namespace blr::detail
