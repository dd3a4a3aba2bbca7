#pragma once

// One step of a transition, on the factor. If F is well conditioned, θ = F⁻¹θ' is substituted in
// the factor's rows, which keeps a flat prior exact. Otherwise, as for a singular F or a long
// decay, the step is taken on the factor of the covariance, which needs the weights to be
// determined.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "blr/factor/conditioning.hpp"
#include "blr/state/drifting/diffusion.hpp"
#include "blr/state/drifting/transition.hpp"

namespace blr::inline BLR_ABI::detail {

/// A step with what is needed to take it.
template <EigenDense Square>
struct PreparedStep {
  using T = typename Square::Scalar;

  Square transition;
  Inverse<Square> inverse;
  NoiseRoot<Square> noise;
  /// How far substitution magnifies rounding: a condition number that ignores the weights' units,
  /// and counts contraction too.
  T sensitivity = std::numeric_limits<T>::infinity();
  bool is_finite;

  explicit PreparedStep(const LinearStep<Square>& step)
      : transition(step.transition),
        inverse(invert_square(transition)),
        noise(step.covariance),
        is_finite(transition.allFinite() && step.covariance.allFinite()) {
    if (!inverse.matrix.allFinite()) return;
    const Square sizes = transition.cwiseAbs().transpose() + identity_like(transition);
    sensitivity = inverse.matrix.cwiseAbs().cwiseProduct(sizes).rowwise().sum().maxCoeff();
  }
};

/// Writes into the empty `to` what `from` says of θ', where θ = M θ'. False if that overflows.
template <int Size, Real T>
[[nodiscard]] bool substitute_weights(ConstTriangleView<T> from, const T* M, TriangleView<T> to) {
  const Index size = from.size() - 1;
  RowBuffer<T, add_sizes(Size, 1)> row(size + 1);
  to.trace() = to.pivots()[size] = from.pivots()[size];
  for (Index i = 0; i < size; ++i) {
    if (from.pivots()[i] == 0) continue;
    for (Index j = 0; j < size; ++j) {
      const T* const column = M + j * size;
      row.values()[j] = column[i] + dot(from.row(i) + i + 1, column + i + 1, size - i - 1);
    }
    row.values()[size] = from.row(i)[size];
    if (!absorb_row(to, row.values(), row.work(), from.pivots()[i])) return false;
  }
  return true;
}

template <Real T>
Index informed_directions(ConstTriangleView<T> factor) {
  return std::count_if(factor.pivots(), factor.pivots() + factor.size() - 1,
                       [](T pivot) { return pivot >= min_reliable<T>; });
}

template <int Size, Real T, EigenDense Square>
MaybeFault propagate_information(ConstTriangleView<T> from, const PreparedStep<Square>& step,
                                 Evolution<T>& to) {
  if (!substitute_weights<Size>(from, step.inverse.matrix.data(), to.factor) ||
      informed_directions<T>(to.factor) < informed_directions(from) ||
      !is_drift_in_range(to, step.noise.trace)) {
    return drift_overflow;
  }
  to.loss.logs += 2 * step.inverse.log_determinant;
  diffuse_along(to, step.noise.columns.data(), step.noise.rank, T{1});
  // A weight that decays and gains no noise would take its pivot to infinity.
  if (to.factor.trace() * least_drift_variance < T >> 1) {
    const Vector<T, Size> ones = Vector<T, Size>::Ones(to.features());
    diffuse_weights(to, to.features(), ones.data(), least_drift_variance<T>);
  }
  return std::nullopt;
}

/// Writes the factor of F A⁻¹ Fᵀ + Q, with the weights in reverse order. False if that overflows.
template <int Size, Real T, EigenDense Square>
bool write_reversed_covariance(ConstTriangleView<T> from, const PreparedStep<Square>& step,
                               TriangleView<T> to) {
  const Index size = from.size() - 1;
  RowBuffer<T, add_sizes(Size, 1)> row(size + 1);
  row.values()[size] = 0;
  const auto add = [&](const Vector<T, Size>& column, T variance) {
    std::reverse_copy(column.data(), column.data() + size, row.values());
    return absorb_row(to, row.values(), row.work(), variance);
  };
  std::fill_n(to.pivots(), size, least_drift_variance<T>);
  for (Index k = 0; k < step.noise.rank; ++k) {
    if (!add(step.noise.columns.col(k), 1)) return false;
  }
  for (Index j = 0; j < size; ++j) {
    Vector<T, Size> column = Vector<T, Size>::Unit(size, j);
    solve_backward(from, column.data(), size);
    if (!add(step.transition.lazyProduct(column), 1 / from.pivots()[j])) return false;
  }
  return true;
}

/// The inverse of a reversed factor of the covariance is the factor of the precision.
template <int Size, Real T, EigenDense Square>
MaybeFault propagate_covariance(ConstTriangleView<T> from, const PreparedStep<Square>& step,
                                Evolution<T>& to) {
  const Index size = to.features();
  Triangle<T, add_sizes(Size, 1)> reversed(size + 1);
  if (!write_reversed_covariance<Size>(from, step, reversed.view())) return drift_overflow;
  const ConstTriangleView<T> covariance = reversed.view();
  if (!has_full_rank<T, T>(covariance, size, 2 * size)) {
    return Fault{Status::digits_lost, "this step would fix a combination of the weights exactly",
                 std::nullopt, "give the weights that the transition erases some drift"};
  }
  Vector<T, Size> column = Vector<T, Size>::Zero(size);
  regress(from, size, column.data(), size);
  const Vector<T, Size> mean = step.transition.lazyProduct(column);
  for (Index i = 0; i < size; ++i) {
    column = Vector<T, Size>::Unit(size, size - 1 - i);
    solve_backward(covariance, column.data(), size);
    std::reverse(column.data(), column.data() + size);
    std::copy(column.data() + i + 1, column.data() + size, to.factor.row(i) + i + 1);
    to.factor.row(i)[size] = dot(column.data(), mean.data(), size);
    to.factor.pivots()[i] = 1 / covariance.pivots()[size - 1 - i];
  }
  to.factor.pivots()[size] = from.pivots()[size];
  to.loss.logs += log_pivot_product(from, size) + log_pivot_product(covariance, size);
  return recompute_trace(to.factor) ? std::nullopt : MaybeFault(drift_overflow);
}

/// Whether the rows so far determine the weights, and if not, how many they are.
template <Real T>
struct Determination {
  bool is_complete;
  T rows;
};

/// Changes nothing if it returns a fault. O(D³).
template <int Size, Real T, EigenDense Square>
MaybeFault propagate(Evolution<T>& state, const PreparedStep<Square>& step,
                     Determination<T> determination) {
  // Substitution may cost three digits, or six if there is no other way.
  const T most_sensitive = determination.is_complete ? 1e3 : 1e6;
  const bool substitutes = step.sensitivity <= most_sensitive;
  if (!step.is_finite) return drift_overflow;
  if (!substitutes && !determination.is_complete) {
    return Fault{Status::undetermined,
                 "the transition over this step is singular, or nearly, while the prior is still "
                 "flat in some direction",
                 std::nullopt, "use a proper prior, or add rows first"};
  }
  Triangle<T, add_sizes(Size, 1)> from(state.factor);
  if (!determination.is_complete) drop_rounded_pivots(from.view(), determination.rows);
  Triangle<T, add_sizes(Size, 1)> next(state.factor.size());
  Evolution<T> to{next.view(), nullptr, state.loss};
  if (const MaybeFault fault = substitutes ? propagate_information<Size, T>(from.view(), step, to)
                                           : propagate_covariance<Size, T>(from.view(), step, to)) {
    return fault;
  }
  copy_triangle<T>(next.view(), state.factor);
  if (state.remainders != nullptr) std::fill_n(state.remainders, state.features(), T{0});
  state.loss = to.loss;
  state.growth = std::numeric_limits<T>::infinity();
  return std::nullopt;
}

}  // namespace blr::detail
