#pragma once

// Householder reflections for the rows of one window. For a diagonal entry r with the row t, a
// column x and a later column X(j):
//
//   r' = √(r² + xᵀx)      t'(j) = (r t(j) + xᵀX(j)) / r'      X(j) -= x (t(j) + t'(j)) / (r + r')

#include <cmath>
#include <limits>

#include "blr/batch/band/band.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/dispatch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The products of x with some columns.
template <Packed P, int Count, Real T>
BLR_INLINE Several<P, Count> column_products(const T* x, Columns<T> columns) {
  Several<P, Count> sums{};
  for (Index i = 0; i < columns.rows; i += P::lanes) {
    BLR_UNROLL
    for (int k = 0; k < Count; ++k) {
      sums[k] = add_product(sums[k], P::load(x + i), P::load(columns[k] + i));
    }
  }
  return sums;
}

template <Real T>
struct WindowReflection {
  Index pivot;
  T diagonal;
  T inverse_length;
  T inverse_sum;

  /// To as many groups of `Count` columns, from j on, as there are, and then to the rest.
  template <Packed P, int Count>
  BLR_INLINE void apply(WindowTriangle<T> triangle, Columns<T> panel, Index j) const {
    const T* const x = panel[pivot];
    for (; j + Count <= triangle.columns; j += Count) {
      Several<P, Count> multiples = column_products<P, Count>(x, panel.from(j));
      BLR_UNROLL
      for (int k = 0; k < Count; ++k) {
        T& entry = triangle(pivot, j + k);
        const T before = entry;
        entry = (diagonal * before + multiples[k].sum()) * inverse_length;
        multiples[k] = P::broadcast((before + entry) * inverse_sum);
      }
      for (Index i = 0; i < panel.rows; i += P::lanes) {
        const P part = P::load(x + i);
        BLR_UNROLL
        for (int k = 0; k < Count; ++k) {
          T* const to = panel[j + k] + i;
          subtract_product(P::load(to), multiples[k], part).store(to);
        }
      }
    }
    if constexpr (Count > 1) apply<P, Count / 2>(triangle, panel, j);
  }
};

/// Swaps row c of the triangle with a row of the panel that has its share of the `squares` in that
/// column. This keeps the digits of light rows beside heavy ones: Powell and Reid (1969).
template <Real T>
void pivot_on_heavy_row(WindowTriangle<T> triangle, Columns<T> panel, Index c, T squares) {
  const T* const x = panel[c];
  const T least = squares / static_cast<T>(2 * panel.rows);
  Index best = 0;
  while (best + 1 < panel.rows && x[best] * x[best] < least) ++best;
  const T sign = std::copysign(T{1}, x[best]);
  for (Index j = c; j < triangle.columns; ++j) {
    const T entry = panel[j][best];
    panel[j][best] = triangle(c, j);
    triangle(c, j) = sign * entry;
  }
}

/// Adds the rows of the panel, and destroys them. A value that is not finite reaches the triangle.
template <Real T>
void reflect_in(WindowTriangle<T> triangle, Columns<T> panel) {
  // A reflection magnifies the error of the earlier rows by the root of the pivot's growth.
  constexpr T most_growth = 128;
  Fastest::run<T>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    for (Index c = 0; c < triangle.columns; ++c) {
      T& diagonal = triangle(c, c);
      T squares = column_products<P, 1>(panel[c], panel.from(c))[0].sum();
      if (squares < std::numeric_limits<T>::min()) continue;
      if (c + 1 < triangle.columns && squares > most_growth * diagonal * diagonal) {
        pivot_on_heavy_row(triangle, panel, c, squares);
        squares = column_products<P, 1>(panel[c], panel.from(c))[0].sum();
      }
      const T length = std::sqrt(diagonal * diagonal + squares);
      const WindowReflection<T> reflection{c, diagonal, 1 / length, 1 / (diagonal + length)};
      diagonal = length;
      reflection.template apply<P, 4>(triangle, panel, c + 1);
    }
  });
}

}  // namespace blr::detail
