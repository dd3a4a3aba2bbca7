#pragma once

// A condition monitor. Rounding error acts like spurious data: in a direction that the rows do not
// excite, it can exceed the precision of a broad prior, and the variance there would be wrong. The
// test costs O(D²), so each one also bounds how much the factor may change before the next is due.

#include <cmath>
#include <limits>

#include "blr/core/scratch.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/float_pair.hpp"

namespace blr::inline BLR_ABI::detail {

/// Past this many rows, rounding is taken to grow no further.
inline constexpr Index most_rounded_rows = 1 << 30;

template <Real T, int Size, bool IsPaired = false>
class ConditionMonitor {
 public:
  explicit ConditionMonitor(Index features) { inverse_diagonal_.setZero(features); }

  /// Whether the precision in every direction is distinguishable from the rounding of these rows.
  [[nodiscard]] bool test(ConstTriangleView<T> factor, ConstTriangleView<T> prior, Index rows) {
    const Index size = inverse_diagonal_.size();
    if (size == 0) return true;
    // The column norms are written where their inverse squares then go.
    const T found = independence(factor, 0, size, inverse_diagonal_.data());
    for (T& entry : inverse_diagonal_) entry = entry > 0 ? 1 / entry / entry : 0;
    // The estimate may be ten times too high, and both the trace and the row bounds may be used up.
    growth_left_ = found / (32 * least_independence(most_rounded_rows));
    trusted_trace_ = growth_left_ < 1 ? -1 : growth_left_ / inverse_diagonal_.maxCoeff();
    const T most = least_independence(rows + size);
    return found > most || (found < least_rounding && !has_pivot_of_rounding(factor, prior, most) &&
                            !has_weight_of_rounding(factor));
  }

  void expire() {
    trusted_trace_ = -1;
    growth_left_ = 0;
  }

  /// Each of these says whether the last test still holds after a change, given the new trace.
  [[nodiscard]] BLR_INLINE bool survives_rows(T trace) const { return trace <= trusted_trace_; }

  [[nodiscard]] BLR_INLINE bool survives_row(T trace, const T* row, T weight) {
    if (survives_rows(trace)) [[likely]] {
      return true;
    }
    // The trace is a loose bound where the columns differ in scale.
    const Eigen::Map<const Vector<T>> features(row, inverse_diagonal_.size());
    growth_left_ -= (weight * features).cwiseProduct(features).dot(inverse_diagonal_);
    return growth_left_ >= 1;
  }

  /// At least the share `kept` is left of every direction.
  [[nodiscard]] bool survives_loss(T trace, T kept) {
    trusted_trace_ *= kept;
    growth_left_ *= kept;
    return survives_rows(trace) || growth_left_ >= 1;
  }

 private:
  // In squares: the least that a row's own rounding leaves in a pivot.
  static constexpr T least_rounding = epsilon_v<T> * epsilon_v<T> / (1 << 20);

  // Lighter rows leave less. Only a row 1 / ε times their size is taken for a constraint.
  static constexpr T least_light_rounding = least_rounding * epsilon_v<T> * epsilon_v<T>;

  // A pivot is compared with each term of its diagonal entry. A term shows only its heaviest rows,
  // so a pivot below their rounding may still be that of lighter ones, unless the prior gave it.
  [[nodiscard]] bool has_pivot_of_rounding(ConstTriangleView<T> factor, ConstTriangleView<T> prior,
                                           T most) const {
    const Index size = inverse_diagonal_.size();
    Scratch<T, max_inline_size> memory(size);
    Eigen::Map<Vector<T>> step(memory.data(), size);
    step.setZero();
    for (Index i = 0; i < size; ++i) {
      if (factor.is_exact(i)) continue;
      for (Index j = i + 1; j < size; ++j) {
        const T part = factor.pivots()[i] * factor.row(i)[j] * factor.row(i)[j];
        const T pivot = factor.pivots()[j];
        if (pivot > most * part || pivot < least_light_rounding * part) continue;
        if (pivot >= least_rounding * part) return true;
        if (step(j) == 0) step(j) = 1 / std::sqrt(pivot);
      }
    }
    // Each doubtful pivot adds 1 to the precision along U⁻¹ step. What is not the prior's is data.
    constexpr T most_data = 0.01;
    auto data = static_cast<T>((step.array() != 0).count());
    solve_backward(factor, step.data(), size);
    for (Index i = 0; i < size; ++i) {
      if (prior.is_exact(i)) continue;
      const auto row = prior.tail(i, size);
      const T along = step(i) + row.dot(step.tail(row.size()));
      data -= prior.pivots()[i] * along * along;
    }
    return !(data <= most_data);
  }

  // Equal columns cancel exactly, so their pivot escapes rounding, but their entries in the rows
  // above do not. Back-substitution for a typical draw then loses a weight to cancellation.
  [[nodiscard]] bool has_weight_of_rounding(ConstTriangleView<T> factor) const {
    constexpr T rounding = 256 * working_epsilon<T, IsPaired>;
    const Index size = inverse_diagonal_.size();
    Scratch<T, max_inline_size> memory(size);
    Eigen::Map<Vector<T>> draw(memory.data(), size);
    for (Index i = size - 1; i >= 0; --i) {
      draw(i) = 0;
      if (factor.is_exact(i)) continue;
      const auto row = factor.tail(i, size);
      const T known = row.dot(draw.tail(row.size()));
      draw(i) = -known - std::copysign(1 / std::sqrt(factor.pivots()[i]), known);
      if (std::abs(draw(i)) < rounding * row.cwiseAbs().dot(draw.tail(row.size()).cwiseAbs())) {
        return true;
      }
    }
    return false;
  }

  static T least_independence(Index rows) {
    constexpr T rounding = 8 * working_epsilon<T, IsPaired>;
    return rounding * rounding * static_cast<T>(rows);
  }

  T trusted_trace_ = -1;
  T growth_left_ = 0;  // of any diagonal entry, as a multiple of its value at the last test
  Vector<T, is_inline_size(Size) ? Size : Dynamic> inverse_diagonal_;
};

}  // namespace blr::detail
