#pragma once

// The factor of a Gram matrix that may be singular, with a list of the columns that it got wrong.
// Pivot j is off by about ε z², where z is the sum of the norms of the terms that cancel in it:
// column j, and the multiples of earlier columns that explain it. The estimate of z is LINPACK's:
// one forward solve, with signs that are chosen as it goes to make it grow.

#include <algorithm>
#include <cmath>
#include <vector>

#include "blr/batch/dense/product.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

/// A pivot of this share of z² keeps ten digits in double.
inline constexpr double least_pivot_share = 1e-6;

/// Below this many times its error, a pivot is not even a guess.
inline constexpr double least_pivot_margin = 1024;

/// Reads the upper triangle of `gram`, and overwrites the rest. A column whose pivot is at most its
/// `noise` depends on those before it, and an error below that is no fault. The residuals of the
/// columns past `features` count as orthogonal. Returns the columns with a faulty pivot.
template <Real T>
std::vector<Index> guarded_cholesky(Matrix<T>& gram, const Vector<T>& noise, Index features,
                                    TriangleView<T> factor) {
  constexpr Index width = 48;
  const Index size = gram.rows();
  T* const pivots = factor.pivots();
  Vector<T> growth = Vector<T>::Zero(size);
  std::vector<Index> faulty;
  for (Index first = 0; first < size; first += width) {
    const Index count = std::min(width, size - first);
    Matrix<T> panel = gram.block(first, first, count, size - first).transpose();
    Matrix<T> scaled(count, first);
    for (Index k = 0; k < first; ++k) scaled.col(k) = pivots[k] * gram.col(k).segment(first, count);
    multiply_add(panel, gram.block(first, 0, size - first, first), scaled.transpose(), -1);

    for (Index j = first; j < first + count; ++j) {
      T* const column = &panel(j - first, j - first);
      for (Index k = first; k < j; ++k) {
        add_scaled(column, -pivots[k] * gram(j, k), &gram(j, k), size - j);
      }
      const T pivot = *column;
      T z = growth(j) + std::copysign(std::sqrt(gram(j, j)), growth(j));
      const T error = epsilon_v<T> * z * z;
      const bool is_sound = pivot >= least_pivot_share * z * z;
      if (!is_sound && error > noise(j)) faulty.push_back(j);
      const bool is_pivot =
          pivot > noise(j) && (error <= noise(j) || pivot > least_pivot_margin * error);
      const bool has_row = is_pivot && j < features;
      pivots[j] = j < features && !is_pivot ? 0 : std::max(pivot, T{0});
      // Later columns are judged as they will be once this one is replaced by its residual.
      if (!is_sound) z = std::sqrt(pivots[j]);
      for (Index k = j + 1; k < size; ++k) {
        gram(k, j) = factor.row(j)[k] = has_row ? column[k - j] / pivot : 0;
        growth(k) -= z * gram(k, j);
      }
    }
  }
  return faulty;
}

}  // namespace blr::detail
