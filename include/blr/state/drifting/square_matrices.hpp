#pragma once

// The few operations on D x D matrices that a transition needs. At a fixed size none allocates.
// Eigen's decompositions would add seconds to a build for each size, and do not skip the zeros of
// which a transition mostly consists.

#include <algorithm>
#include <cmath>

#include "blr/core/containers.hpp"
#include "blr/simd/arrays.hpp"
#include "blr/state/semidefinite.hpp"

namespace blr::inline BLR_ABI::detail {

template <EigenDense Square>
Square identity_like(const Square& matrix) {
  return Square::Identity(matrix.rows(), matrix.rows());
}

template <EigenDense Square>
Square zero_like(const Square& matrix) {
  return Square::Zero(matrix.rows(), matrix.rows());
}

/// A Bᵀ, or A B if B is not to be transposed.
template <EigenDense Square>
Square square_product(const Square& A, const Square& B, bool is_transposed = false) {
  const Index size = A.rows();
  Square product = zero_like(A);
  for (Index j = 0; j < size; ++j) {
    for (Index k = 0; k < size; ++k) {
      const auto entry = B.data()[is_transposed ? k * size + j : j * size + k];
      if (entry != 0) add_scaled(product.data() + j * size, entry, A.data() + k * size, size);
    }
  }
  return product;
}

/// F X Fᵀ for a symmetric X.
template <EigenDense Square>
Square congruence(const Square& F, const Square& X) {
  const Square half = square_product(X, F, true).transpose();
  return square_product(half, F, true);
}

template <EigenDense Square>
struct Inverse {
  Square matrix;  ///< not finite if there is none
  typename Square::Scalar log_determinant = 0;
};

/// Gauss-Jordan elimination on the columns, with partial pivoting.
template <EigenDense Square>
Inverse<Square> invert_square(Square matrix) {
  const Index size = matrix.rows();
  Inverse<Square> inverse{identity_like(matrix)};
  for (Index i = 0; i < size; ++i) {
    Index best = i;
    // A pivot with zeros below it causes no fill, so a triangle's inverse is exact in any units.
    const bool must_search = matrix(i, i) == 0 || !matrix.col(i).tail(size - i - 1).isZero(0);
    for (Index j = i + 1; j < size && must_search; ++j) {
      if (std::abs(matrix(i, j)) > std::abs(matrix(i, best))) best = j;
    }
    const auto pivot = matrix(i, best);
    inverse.log_determinant += std::log(std::abs(pivot));
    for (Square* const each : {&inverse.matrix, &matrix}) {
      if (best != i) each->col(i).swap(each->col(best));
      each->col(i) /= pivot;
    }
    for (Index j = 0; j < size; ++j) {
      const auto entry = matrix(i, j);
      if (j == i || entry == 0) continue;
      add_scaled(&inverse.matrix(0, j), -entry, &inverse.matrix(0, i), size);
      add_scaled(&matrix(0, j), -entry, &matrix(0, i), size);
    }
  }
  return inverse;
}

/// A covariance as G Gᵀ, where G is the first `rank` columns.
template <EigenDense Square>
struct NoiseRoot {
  using T = typename Square::Scalar;

  Square columns;
  Index rank = 0;
  T trace = 0;
  T misfit = 0;  ///< the largest entry left over, in units of the variances: 0 if semi-definite

  explicit NoiseRoot(const Square& covariance) : NoiseRoot(covariance, covariance, epsilon_v<T>) {}

  /// The diagonal of `yardstick` gives the units, and the entries were rounded by `epsilon`.
  NoiseRoot(Square covariance, const Square& yardstick, T epsilon)
      : columns(zero_like(covariance)), trace(covariance.trace()) {
    const Index size = covariance.rows();
    const auto unit = [&](Index i) { return std::sqrt(std::abs(yardstick(i, i))); };
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i < size; ++i) {
        if (covariance(i, j) == 0) continue;
        const bool has_units = unit(i) > 0 && unit(j) > 0;
        covariance(i, j) = has_units ? covariance(i, j) / unit(i) / unit(j) : 0;
        if (!has_units) misfit = 1;
      }
    }
    const T roundings = 8 * static_cast<T>(size);
    rank = pivoted_cholesky(covariance, columns, roundings * epsilon_v<T>, roundings * epsilon);
    misfit = std::max(misfit, covariance.cwiseAbs().maxCoeff());
    for (Index i = 0; i < size; ++i) columns.row(i) *= unit(i);
  }

  /// φᵀG Gᵀφ.
  [[nodiscard]] T variance_along(const T* features) const {
    T sum = 0;
    for (Index k = 0; k < rank; ++k) {
      const T along = dot(features, &columns(0, k), columns.rows());
      sum += along * along;
    }
    return sum;
  }
};

}  // namespace blr::detail
