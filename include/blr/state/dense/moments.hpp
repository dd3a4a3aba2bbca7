#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/batch/dense/gram.hpp"
#include "blr/core/checks.hpp"

namespace blr::inline BLR_ABI::detail {

/// Cholesky with pivoting of the moments of [Φ y], scaled to a unit diagonal. It takes an intercept
/// first and never the target, which would otherwise absorb the rounding of a feature.
template <Real T>
struct MomentElimination {
  Matrix<T> columns;
  Vector<T> left;      ///< the diagonal of the Schur complement
  Vector<T> rounding;  ///< the error bound of `left`, which grows with each elimination
  Index rank = 0;
  T explained = 0;  ///< the target's sum of squares that the slopes explain
  T by_chance = 0;  ///< how much of that may be rounding, in units of the target's error bound

  MomentElimination(const Matrix<T>& scaled, Index max_rank, bool has_intercept, T level)
      : columns(scaled.rows(), scaled.rows()),
        left(scaled.diagonal()),
        rounding(Vector<T>::Constant(scaled.rows(), level)) {
    const Index last = scaled.rows() - 1;
    for (; rank < max_rank; ++rank) {
      const bool is_intercept = has_intercept && rank == 0;
      const Vector<T> resolved = (left.array() > rounding.array()).select(left, 0);
      Index pivot = 0;
      if (resolved.head(is_intercept ? 1 : last).maxCoeff(&pivot) == 0) break;
      const T relative_error = rounding(pivot) / left(pivot);
      auto column = columns.col(rank);
      column = scaled.col(pivot);
      for (Index k = 0; k < rank; ++k) column -= columns(pivot, k) * columns.col(k);
      column /= std::sqrt(left(pivot));
      const Vector<T> taken = column.cwiseAbs2();
      left -= taken;
      left(pivot) = 0;
      rounding = rounding.cwiseMax(relative_error * taken);
      if (is_intercept) continue;
      explained += taken(last);
      by_chance += relative_error;
    }
  }
};

/// At most `count` rows whose products are `moments`. A sum of N terms may be off by N roundings,
/// unless it is a whole number. A residual below that is raised to it, since it may not be zero.
template <Real T>
Matrix<T> rows_with_moments(const char* function, const Matrix<T>& moments, std::int64_t count,
                            bool has_intercept, T epsilon) {
  constexpr Fault impossible{
      Status::not_positive_definite, "no data have these moments", std::nullopt,
      "they must be sums of products over the same `count` rows, not centred or averaged"};
  constexpr Fault unresolved{
      Status::digits_lost, "the rounding of these sums hides how a column varies", std::nullopt,
      "subtract large offsets from the features and from y before summing, or give the rows"};
  constexpr T small_share = T{1} / 128;
  const Index last = moments.rows() - 1;
  if ((moments.diagonal().array() < 0).any()) raise(function, impossible);
  const Vector<T> scales = moments.diagonal().cwiseSqrt();
  const Vector<T> inverse = (scales.array() > 0).select(scales.cwiseInverse(), 0);
  const bool is_whole =
      (moments.array() == moments.array().round()).all() && moments.maxCoeff() * epsilon < 1;
  const T roundings = 4 * static_cast<T>(last + 1) + (is_whole ? 0 : static_cast<T>(count));
  MomentElimination<T> found(inverse.asDiagonal() * moments * inverse.asDiagonal(),
                             std::min<std::int64_t>(last, count), has_intercept,
                             std::min(roundings * epsilon, std::sqrt(epsilon)));

  const T rounding = found.rounding(last);
  const bool has_spare_row = found.rank < count;
  const bool is_resolved = found.left(last) > rounding;
  const bool is_exact = !is_resolved && is_whole && rounding * moments(last, last) < small_share;
  if (has_spare_row && !is_exact) {
    found.columns.col(found.rank++) =
        std::sqrt(std::max(found.left(last), rounding)) * Vector<T>::Unit(last + 1, last);
  }
  Matrix<T> rows = (scales.asDiagonal() * found.columns.leftCols(found.rank)).transpose();

  const Matrix<T> misfit = (moments - gram_matrix(rows)).cwiseAbs();
  const Vector<T> slack =
      scales.cwiseProduct((4 * found.rounding).cwiseMax(std::sqrt(epsilon)).cwiseSqrt());
  Matrix<T> allowed = slack * slack.transpose();
  const bool fits = (misfit.array() <= allowed.array()).all();
  // A feature that was dropped as rounding error can still have this product with the residual.
  allowed.col(last).head(last) +=
      2 * scales(last) * scales.cwiseProduct(found.rounding.cwiseSqrt()).head(last);
  allowed.row(last) = allowed.col(last).transpose().eval();
  if (!(misfit.array() <= allowed.array()).all()) raise(function, impossible);
  const bool hides_signal = has_spare_row && !is_resolved && !is_exact &&
                            found.explained > found.by_chance * rounding &&
                            small_share * found.explained < rounding;
  if (!fits || hides_signal) raise(function, unresolved);
  return rows;
}

}  // namespace blr::detail
