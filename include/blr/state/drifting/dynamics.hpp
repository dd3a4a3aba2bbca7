#pragma once

// A model's drift, in units of σ²: what a step of any length does to its factor, and to a forecast.

#include <cmath>
#include <concepts>
#include <optional>
#include <type_traits>

#include "blr/state/drifting/drift.hpp"
#include "blr/state/drifting/propagation.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T, int Size>
class Dynamics {
 public:
  using Square = SquareMatrix<T, Size>;
  using Values = Vector<T, Size>;

  /// The drift is divided by `scale`.
  Dynamics(const char* function, Index size, const UniformDrift& drift, T scale) {
    set_variances(function, Values::Constant(size, static_cast<T>(drift.variance / scale)));
  }

  template <EigenDense Given>
  Dynamics(const char* function, Index size, const DiagonalDrift<Given>& drift, T scale) {
    require(function, check_drift_size(drift.variances.size(), size));
    Values variances = Values::Zero(size);
    for (Index i = 0; i < size; ++i) variances(i) = static_cast<T>(drift.variances(i) / scale);
    set_variances(function, variances);
  }

  template <EigenDense Given>
  Dynamics(const char* function, Index size, const CovarianceDrift<Given>& drift, T scale) {
    set_covariance(function, converted(function, size, drift.covariance, scale));
  }

  template <EigenDense Given>
  Dynamics(const char* function, Index size, const TransitionDrift<Given>& drift, T scale) {
    const Square F = converted(function, size, drift.transition, 1);
    const Square Q = converted(function, size, drift.covariance, scale);
    if (F == identity_like(F)) {
      set_covariance(function, Q);
      return;
    }
    set_variances(function, Q.diagonal());
    const auto transition = Semigroup<Square>::from_step(F, Q);
    linear_.emplace(Linear{transition, PreparedStep<Square>(transition.unit), take_linear_step});
  }

  [[nodiscard]] Index size() const { return variances_.size(); }
  [[nodiscard]] bool is_correlated() const { return correlated_.has_value(); }
  [[nodiscard]] bool has_transition() const { return linear_.has_value(); }
  [[nodiscard]] const Semigroup<Square>& transition() const { return linear_->transition; }

  /// The diagonal of Q.
  [[nodiscard]] const Values& variances() const { return variances_; }
  [[nodiscard]] T covariance(Index i, Index j) const {
    if (linear_) return transition().unit.covariance(i, j);
    if (correlated_) return correlated_->covariance(i, j);
    return i == j ? variances_(i) : 0;
  }
  [[nodiscard]] T transition(Index i, Index j) const {
    return linear_ ? transition().unit.transition(i, j) : static_cast<T>(i == j);
  }

  /// Whether weight i may change, so that it cannot stay fixed.
  [[nodiscard]] bool moves(Index i) const { return linear_ || variances_(i) > 0; }

  [[nodiscard]] BLR_INLINE MaybeFault check_step(T dt) const {
    if (const MaybeFault fault = check_not_negative("the step", dt)) return fault;
    return linear_ ? transition().check_step(dt) : std::nullopt;
  }

  /// dt is positive, and has passed `check_step`. A fault changes nothing.
  [[nodiscard]] BLR_INLINE MaybeFault advance(Evolution<T>& state, T dt,
                                              Determination<T> determination) const {
    if (linear_) return linear_->step(*linear_, state, dt, determination);
    if (trace_ == 0) return std::nullopt;
    if (!is_drift_in_range(state, trace_ * dt)) return drift_overflow;
    if (!determination.is_complete) drop_rounded_pivots(state.factor, determination.rows);
    if (correlated_) {
      diffuse_along(state, correlated_->root.columns.data(), correlated_->root.rank, dt);
    } else if constexpr (is_unrolled) {
      diffuse_weights(state, std::integral_constant<int, Size>(), variances_.data(), dt);
    } else {
      diffuse_weights(state, size(), variances_.data(), dt);
    }
    return std::nullopt;
  }

  /// φᵀQφ, if there is no transition.
  [[nodiscard]] T variance_along(const T* features) const {
    if (correlated_) return correlated_->root.variance_along(features);
    T sum = 0;
    for (Index i = 0; i < size(); ++i) sum += variances_(i) * features[i] * features[i];
    return sum;
  }

 private:
  // Without vector registers, as on a microcontroller, unrolling would only make the code longer.
  static constexpr bool is_unrolled =
      Size != Dynamic && Size <= 4 && !std::same_as<Fastest, Portable>;

  struct Correlated {
    Square covariance;
    NoiseRoot<Square> root;
  };

  struct Linear {
    Semigroup<Square> transition;
    PreparedStep<Square> unit;
    // A pointer, so that only a program that makes a transition compiles its code.
    MaybeFault (*step)(const Linear&, Evolution<T>&, T, Determination<T>);
  };

  static MaybeFault take_linear_step(const Linear& linear, Evolution<T>& state, T dt,
                                     Determination<T> determination) {
    if (dt == 1) return propagate<Size>(state, linear.unit, determination);
    return propagate<Size>(state, PreparedStep<Square>(linear.transition.over(dt)), determination);
  }

  static MaybeFault check_drift_size(Index given, Index size) {
    return check_size("the size of the drift", given, "it must equal the number of features,",
                      size);
  }

  template <EigenDense Given>
  static Square converted(const char* function, Index size, const Given& given, T scale) {
    require(function, check_drift_size(given.rows(), size));
    Square matrix = Square::Zero(size, size);
    for (Index k = 0; k < matrix.size(); ++k) matrix(k) = static_cast<T>(given(k) / scale);
    return matrix;
  }

  void set_variances(const char* function, const Values& variances) {
    variances_ = variances;
    trace_ = variances.sum();
    require(function, check_no_overflow("the drift variance over the noise variance", trace_));
  }

  void set_covariance(const char* function, const Square& Q) {
    set_variances(function, Q.diagonal());
    if ((Q.array() != 0).count() == (variances_.array() != 0).count()) return;
    correlated_.emplace(Correlated{Q, NoiseRoot<Square>(Q)});
  }

  Values variances_;
  T trace_ = 0;
  std::optional<Correlated> correlated_;
  std::optional<Linear> linear_;
};

/// Writes F and Q into a block on the diagonal of larger ones.
template <Real T, int Size>
void write_drift(const Dynamics<T, Size>& dynamics, TransitionDrift<Matrix<T>>& to, Index first) {
  for (Index j = 0; j < dynamics.size(); ++j) {
    for (Index i = 0; i < dynamics.size(); ++i) {
      to.transition(first + i, first + j) = dynamics.transition(i, j);
      to.covariance(first + i, first + j) = dynamics.covariance(i, j);
    }
  }
}

/// The drift of independent groups of weights, one after the other.
template <Real T, int... Sizes>
TransitionDrift<Matrix<T>> side_by_side(const Dynamics<T, Sizes>&... groups) {
  const Index size = (groups.size() + ...);
  TransitionDrift<Matrix<T>> all{Matrix<T>::Zero(size, size), Matrix<T>::Zero(size, size)};
  Index first = 0;
  ((write_drift(groups, all, first), first += groups.size()), ...);
  return all;
}

}  // namespace blr::detail
