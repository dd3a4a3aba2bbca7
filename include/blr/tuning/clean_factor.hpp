#pragma once

// In a factor, a column that others explain keeps a pivot of mere rounding, whose row holds real
// data of the later columns. To clear it and put those back takes O(D²) (Miller, Applied Statistics
// 41, 1992), where a pivoted QR factorisation takes O(D³).

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
void clear_pivot(TriangleView<T> factor, Index i) {
  const T root = std::sqrt(std::exchange(factor.pivots()[i], 0));
  if (root == 0) return;
  RowBuffer<T> row(factor.size());
  std::fill_n(row.values(), i + 1, T{0});
  for (Index k = i + 1; k < factor.size(); ++k) {
    row.values()[k] = root * std::exchange(factor.row(i)[k], 0);
  }
  absorb_counted_row<Fastest>(factor, row.values(), 0, T{1});
}

/// Makes each slope's column whose length is given as 0 exactly constant, or with no intercept
/// zero.
template <Real T>
void clear_constant_columns(TriangleView<T> factor, Index first, const Vector<T>& lengths) {
  for (Index j = first; j < first + lengths.size(); ++j) {
    if (lengths(j - first) > 0) continue;
    for (Index i = first; i < j; ++i) factor.row(i)[j] = 0;
    clear_pivot(factor, j);
  }
}

/// Whether this pivot is small enough to be the rounding of a column with few others.
template <Real T>
bool may_be_rounding(T pivot, T rounding) {
  constexpr T margin = 64;
  return pivot > 0 && std::sqrt(pivot) <= margin * rounding;
}

/// Clears the pivot of each slope that is no more than its own rounding and that of the columns
/// which explain it. It may miss some, since it takes the columns in the order given.
template <Real T>
void clear_dependent_columns(TriangleView<T> factor, Index first, const Vector<T>& rounding,
                             Index targets = 1) {
  Vector<T> coefficients(factor.size());
  for (Index j = first; j + targets < factor.size(); ++j) {
    T inherited = rounding(j - first);
    if (!may_be_rounding(factor.pivots()[j], inherited)) continue;
    regress<T>(factor, j, coefficients.data(), j);
    for (Index k = first; k < j; ++k) {
      inherited = std::hypot(inherited, coefficients(k) * rounding(k - first));
    }
    if (std::sqrt(factor.pivots()[j]) <= inherited) clear_pivot(factor, j);
  }
}

}  // namespace blr::detail
