#pragma once

// Downdating, with a bound on its cancellation. A pivot that was once p and is now d has a relative
// error of about epsilon · p / d. So each pivot's peak is kept, and a removal whose loss p / d
// would be too large is refused.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/error.hpp"
#include "blr/factor/downdate.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Fault never_added{Status::not_positive_definite, "the row cannot be removed",
                                   std::nullopt,
                                   "the data hold no row with these features, target and weight"};

inline constexpr Fault digits_lost{
    Status::digits_lost, "the row cannot be removed accurately", std::nullopt,
    "cancellation would leave too few digits, so refit the other rows or use a SlidingWindow"};

/// The loss that leaves about six digits. Each of the rows may have been rounded at the peak's
/// size.
template <Real T>
T max_accurate_loss(std::int64_t rows, T epsilon) {
  return 1 / ((1 << 18) * epsilon * std::sqrt(static_cast<T>(rows)));
}

/// A row counts as one that was added if it exceeds the data by no more than this share.
template <Real T>
inline constexpr T removal_tolerance = static_cast<T>(1e-6L);

/// What a removal must leave.
template <Real T>
struct RemovalLimits {
  T max_loss = std::numeric_limits<T>::max();  ///< the largest ratio of a pivot's peak to its value
  T residual_floor = 0;             ///< a sum of squares beside which the residual's error counts
  const T* prior_pivots = nullptr;  ///< if there is a prior
  bool leaves_one_row_per_weight = false;  ///< under a flat prior, or none
  T epsilon = epsilon_v<T>;                ///< of the arithmetic that added the rows
};

template <Real T>
struct Removal {
  MaybeFault fault = std::nullopt;
  T kept = 1;  ///< the least share that is left of any direction
};

/// The square of the relative error that an entry of the factor may have.
template <Real T>
T squared_rounding(T epsilon) {
  return 4096 * epsilon * epsilon;
}

/// The part of the targets' sum of squares that is not in the residual.
template <Real T>
T explained_squares(ConstTriangleView<T> factor) {
  const Index last = factor.size() - 1;
  T squares = 0;
  for (Index i = 0; i < last; ++i) {
    if (!factor.is_exact(i)) {
      squares += factor.pivots()[i] * factor.row(i)[last] * factor.row(i)[last];
    }
  }
  return squares;
}

/// The slack of a downdate, (1 - leverage) / weight, which must be positive.
template <Real T>
struct Slack {
  T value;
  T rounding;  ///< the error of the value, in units of epsilon

  /// z = U⁻ᵀ row. Each z² / d inherits the error of its pivot, and the cancellation in z. Every
  /// query suffers the latter too, so it counts only up to `max_cancellation`.
  Slack(ConstTriangleView<T> factor, const T* row, T weight, const T* z, const T* peaks,
        T max_cancellation)
      : value(1 / weight) {
    T inherited = 0;
    T cancelled = 0;
    for (Index i = 0; i + 1 < factor.size(); ++i) {
      if (z[i] == 0 || factor.is_exact(i)) continue;
      const T ratio = z[i] / factor.pivots()[i];
      value -= z[i] * ratio;
      inherited += ratio * ratio * peaks[i];
      cancelled += std::abs(row[i] * ratio);
    }
    rounding = std::max({1 / weight, inherited, std::min(cancelled, max_cancellation / weight)});
  }
};

/// Why a row leaves too little slack. For a huge row, its own rounding error may be the cause.
template <Real T>
BLR_COLD Fault explain_slack(ConstTriangleView<T> factor, const T* row, T slack, T allowed,
                             T epsilon) {
  for (Index i = 0; i + 1 < factor.size(); ++i) {
    const T pivot = factor.pivots()[i];
    if (pivot > 0) allowed += squared_rounding(epsilon) * row[i] * (row[i] / pivot);
  }
  return slack > -allowed ? digits_lost : never_added;
}

/// Whether each pivot of the features would keep its digits, and stay above the prior's.
template <Real T>
MaybeFault check_downdated_pivots(ConstTriangleView<T> factor, const T* z, T slack,
                                  const RemovalLimits<T>& limits, const T* peaks) {
  const T rounding = 1024 * limits.epsilon;
  const T* const pivots = factor.pivots();
  MaybeFault fault;
  for_each_downdated_pivot(pivots, z, factor.size() - 1, slack, [&](Index i, T pivot, T /*t*/) {
    if (factor.is_exact(i)) return;
    const T peak = std::max(peaks[i], pivots[i]);
    if (pivot * limits.max_loss < peak) fault = digits_lost;
    if (limits.prior_pivots &&
        pivot + rounding * peak < limits.prior_pivots[i] * (1 - removal_tolerance<T>)) {
      fault = never_added;
    }
  });
  return fault;
}

/// Removes the row (features, target) with a positive weight, or changes nothing. `z` and `work`
/// are padded as in a RowBuffer, and `peaks` has one entry for each pivot.
template <Real T>
Removal<T> remove_row(TriangleView<T> factor, const T* row, T weight,
                      const RemovalLimits<T>& limits, T* peaks, T* z, T* work) {
  const Index last = factor.size() - 1;
  T* const pivots = factor.pivots();
  solve_forward(ConstTriangleView<T>(factor), row, z, 0);
  const Slack<T> slack(factor, row, weight, z, peaks, limits.max_loss * removal_tolerance<T>);
  const T kept = slack.value * weight;
  const T slack_loss = slack.rounding / slack.value;
  if (!(slack.value > 0 && slack_loss <= limits.max_loss)) {
    return {
        explain_slack<T>(factor, row, slack.value, removal_tolerance<T> / weight, limits.epsilon)};
  }
  if (const MaybeFault fault = check_downdated_pivots<T>(factor, z, slack.value, limits, peaks)) {
    return {fault};
  }

  const T drop = z[last] * (z[last] / slack.value);
  T residual = pivots[last] - drop;
  const T explained = explained_squares<T>(factor);
  const T rounding = squared_rounding(limits.epsilon) * explained;
  const T old_peak = std::max(peaks[last], pivots[last]);
  const T error = removal_tolerance<T> * (old_peak + limits.residual_floor) + rounding / kept +
                  16 * limits.epsilon * slack_loss * pivots[last];
  if (!(residual >= -error)) return {never_added};
  T floor = limits.residual_floor + rounding;
  T peak = std::max(old_peak, drop * slack_loss);
  if (limits.leaves_one_row_per_weight && residual <= error &&
      std::find(pivots, pivots + last, T{0}) == pivots + last) {
    // The rows that are left are fitted exactly, so only their targets have digits to lose.
    residual = 0;
    peak = old_peak;
    floor += explained + pivots[last] - weight * row[last] * row[last];
  }
  const T left = std::max(residual, T{0}) + floor;
  if (left * limits.max_loss < peak) return {digits_lost};
  // Leverage magnifies the targets' rounding in z, so `drop` errs by about √(drop · magnified). An
  // exact fit has no residual to lose.
  const T magnified = limits.epsilon * limits.epsilon * explained / kept;
  if (pivots[last] > rounding && drop * (magnified / left) > left) return {digits_lost};

  for (Index i = 0; i < last; ++i) peaks[i] = std::max(peaks[i], pivots[i]);
  peaks[last] = peak;
  if (kept < T{1} / 16) {
    // A loss that is spread over several pivots costs the last of them all of its digits.
    for_each_downdated_pivot(pivots, z, last, slack.value, [&](Index i, T pivot, T t) {
      if (pivot < pivots[i]) {
        peaks[i] = std::max(peaks[i], pivot * (1 - pivot / pivots[i]) / (t * weight));
      }
    });
  }
  downdate(factor, z, last, slack.value, work);
  pivots[last] = std::max(residual, T{0});
  return {std::nullopt, kept};
}

}  // namespace blr::detail
