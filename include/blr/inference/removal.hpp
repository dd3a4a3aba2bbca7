#pragma once

// Taking a row back. A subtraction cannot restore the digits that the row's own size rounded away:
// a pivot that was once p and is now d is wrong by about epsilon · p / d. So each pivot's peak is
// kept, and a removal that would fall too far below it is refused.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/core/error.hpp"
#include "blr/linalg/downdate.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

inline constexpr Fault never_added{Status::not_positive_definite, "the row cannot be removed",
                                   std::nullopt,
                                   "the data do not hold it, with this target and weight"};

inline constexpr Fault digits_lost{
    Status::digits_lost, "the row cannot be removed accurately", std::nullopt,
    "too little would be left beside it, so fit the other rows afresh, or use a SlidingWindow"};

/// What a removal must leave.
template <Real T>
struct RemovalLimits {
  T max_loss;                       ///< the largest ratio of a pivot's peak to its value
  T residual_floor = 0;             ///< a sum of squares beside which the residual's error counts
  const T* least_pivots = nullptr;  ///< the prior's, if there is one
  bool leaves_one_row_per_weight = false;  ///< counting the rows of the prior
};

template <Real T>
struct Removal {
  MaybeFault fault = std::nullopt;
  T kept = 1;  ///< the least share that is left of any direction
};

/// The square of the relative error that an entry of the factor may have.
template <Real T>
inline constexpr T squared_rounding =
    4096 * std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon();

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

/// Why a row leaves too little slack. A huge one can overshoot by its own rounding alone.
template <Real T, Real Scalar>
BLR_COLD Fault explain_slack(ConstTriangleView<T> factor, const Scalar* row, T slack, T allowed) {
  for (Index i = 0; i + 1 < factor.size(); ++i) {
    const T pivot = factor.pivots()[i];
    if (pivot > 0) allowed += squared_rounding<T> * row[i] * (row[i] / pivot);
  }
  return slack > -allowed ? digits_lost : never_added;
}

/// Removes the row (features, target) with a positive weight, or changes nothing. `z` and `work`
/// are padded as in a RowBuffer, and `peaks` has one entry for each pivot.
template <Real T, Real Scalar>
Removal<T> remove_row(TriangleView<T> factor, const Scalar* row, T weight,
                      const RemovalLimits<T>& limits, T* peaks, T* z, T* work) {
  const Index last = factor.size() - 1;
  T* const pivots = factor.pivots();
  const T tolerance = 1 / limits.max_loss;
  solve_forward(ConstTriangleView<T>(factor), row, z, 0);
  T slack = 1 / weight;
  for (Index i = 0; i < last; ++i) slack -= z[i] == 0 ? 0 : z[i] * (z[i] / pivots[i]);
  if (!(slack * weight >= tolerance)) {
    return {explain_slack<T>(factor, row, slack, tolerance / weight)};
  }

  MaybeFault fault;
  for_each_downdated_pivot(pivots, z, last, slack, [&](Index i, T pivot, T /*t*/) {
    if (factor.is_exact(i)) return;
    if (pivot < tolerance * std::max(peaks[i], pivots[i])) fault = digits_lost;
    if (limits.least_pivots && pivot < limits.least_pivots[i] * (1 - tolerance)) {
      fault = never_added;
    }
  });
  if (fault) return {fault};

  T residual = pivots[last] - z[last] * (z[last] / slack);
  const T explained = explained_squares<T>(factor);
  const T rounding = squared_rounding<T> * explained;
  const T peak = std::max(peaks[last], pivots[last]);
  const T error = tolerance * (peak + limits.residual_floor) + rounding / (slack * weight);
  if (!(residual >= -error)) return {never_added};
  T floor = limits.residual_floor + rounding;
  if (limits.leaves_one_row_per_weight && residual <= error &&
      std::find(pivots, pivots + last, T{0}) == pivots + last) {
    // The rows that are left are fitted exactly, so only their targets have digits to lose.
    residual = 0;
    floor += explained + pivots[last] - weight * row[last] * row[last];
  }
  if (std::max(residual, T{0}) + floor < tolerance * peak) return {digits_lost};

  for (Index i = 0; i <= last; ++i) peaks[i] = std::max(peaks[i], pivots[i]);
  downdate(factor, z, last, slack, work);
  pivots[last] = std::max(residual, T{0});
  return {std::nullopt, slack * weight};
}

}  // namespace blr::detail
