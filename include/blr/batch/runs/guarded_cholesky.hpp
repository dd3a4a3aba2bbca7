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

template <Real T>
struct PivotVerdict {
  T pivot;  ///< 0 for a feature that is not eliminated
  T z;      ///< as later columns are to see it
  bool is_faulty;
};

template <Real T>
PivotVerdict<T> judge_pivot(T pivot, T z, T noise, bool is_feature) {
  const T error = epsilon_v<T> * z * z;
  const bool is_sound = pivot >= least_pivot_share * z * z;
  const bool is_usable = pivot > noise && (error <= noise || pivot > least_pivot_margin * error);
  const T kept = is_feature && !is_usable ? 0 : std::max(pivot, T{0});
  // Later columns are judged as they will be once this one is replaced by its residual.
  return {kept, is_sound ? z : std::sqrt(kept), !is_sound && error > noise};
}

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
      const T z = growth(j) + std::copysign(std::sqrt(gram(j, j)), growth(j));
      const PivotVerdict<T> verdict = judge_pivot(pivot, z, noise(j), j < features);
      if (verdict.is_faulty) faulty.push_back(j);
      pivots[j] = verdict.pivot;
      const bool has_row = j < features && verdict.pivot > 0;
      for (Index k = j + 1; k < size; ++k) {
        gram(k, j) = factor.row(j)[k] = has_row ? column[k - j] / pivot : 0;
        growth(k) -= verdict.z * gram(k, j);
      }
    }
  }
  return faulty;
}

}  // namespace blr::detail
