#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/checks.hpp"

namespace blr::detail {

/// At most `count` rows whose products are `moments`, by Cholesky with pivoting. What is left over
/// beyond half the digits shows that no such rows exist, and is an error.
template <Real T>
Matrix<T> rows_with_moments(const char* function, const Matrix<T>& moments, std::int64_t count,
                            T epsilon) {
  constexpr Fault impossible{
      Status::not_positive_definite, "no data have these moments", std::nullopt,
      "they must be sums of products over the same `count` rows, not centred or averaged"};
  const Index size = moments.rows();
  if ((moments.diagonal().array() < 0).any()) raise(function, impossible);
  const Vector<T> scales = moments.diagonal().cwiseSqrt();
  const Vector<T> inverse = (scales.array() > 0).select(scales.cwiseInverse(), 0);
  const Matrix<T> scaled = inverse.asDiagonal() * moments * inverse.asDiagonal();

  Matrix<T> columns(size, size);
  Vector<T> left = scaled.diagonal();
  Index rank = 0;
  for (Index pivot = 0; rank < std::min<std::int64_t>(size, count); ++rank) {
    // Less than this is the rounding of the sums.
    if (left.maxCoeff(&pivot) <= 4 * static_cast<T>(size) * epsilon) break;
    columns.col(rank) =
        (scaled.col(pivot) - columns.leftCols(rank) * columns.row(pivot).head(rank).transpose()) /
        std::sqrt(left(pivot));
    left -= columns.col(rank).cwiseAbs2();
    left(pivot) = 0;
  }

  Matrix<T> rows = (scales.asDiagonal() * columns.leftCols(rank)).transpose();
  const Matrix<T> misfit = moments - rows.transpose() * rows;
  if (!(misfit.array().abs() <= std::sqrt(epsilon) * (scales * scales.transpose()).array()).all()) {
    raise(function, impossible);
  }
  return rows;
}

}  // namespace blr::detail
