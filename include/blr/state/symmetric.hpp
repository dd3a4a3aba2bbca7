#pragma once

// Checks of a symmetric matrix that a user gives. Each is relative to the diagonal, so units
// change nothing.

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// The relative rounding of a number that arrives as Given and is kept as T.
template <Real T, Number Given>
inline constexpr T rounding_of = static_cast<T>(std::max<long double>(epsilon_v<T>,
                                                                      epsilon_v<Given>));

/// A dense copy of a square matrix of any kind, such as a diagonal one.
template <Real T, int Size, class Derived>
SquareMatrix<T, Size> square_copy(const Eigen::EigenBase<Derived>& given) {
  if constexpr (EigenDense<Derived>) {
    return as_eigen(given.derived()).template cast<T>();
  } else {
    constexpr int fixed = square_size<T>(Size);
    return Eigen::Matrix<typename Derived::Scalar, fixed, fixed>(given.derived())
        .template cast<T>();
  }
}

/// The matrix with its two triangles averaged. It must be square, finite and nearly symmetric.
template <Real T, int Size, class Derived>
SquareMatrix<T, Size> symmetric_part(const char* function, const char* subject,
                                     const Eigen::EigenBase<Derived>& given) {
  using Given = typename Derived::Scalar;
  require(function, check_size("the number of columns of the matrix", given.cols(),
                               "it must equal the number of rows,", given.rows()));
  SquareMatrix<T, Size> matrix = square_copy<T, Size>(given);
  require(function, check_all_finite(subject, matrix));
  const Vector<T, Size> scales = matrix.diagonal().cwiseAbs().cwiseSqrt();
  // A user's own products and inverses may have lost half the digits.
  const T tolerance = std::sqrt(rounding_of<T, Given>);
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      const T gap = matrix(j, i) - matrix(i, j);
      if (std::abs(gap) > tolerance * scales(i) * scales(j)) {
        raise(function,
              Fault{Status::not_symmetric, subject, matrix(i, j),
                    "the matrix must be symmetric, but the opposite entry is", matrix(j, i)}
                  .at(i, j));
      }
      matrix(j, i) = matrix(i, j) += gap / 2;
    }
  }
  return matrix;
}

/// The upper-triangular R with RᵀR = matrix, which must be positive definite beyond rounding.
template <EigenDense Square>
Square definite_root(const char* function, const Square& matrix) {
  using T = typename Square::Scalar;
  const Eigen::LLT<Square> cholesky(matrix);
  const T rounding = 4 * static_cast<T>(matrix.rows()) * epsilon_v<T>;
  if (cholesky.info() != Eigen::Success ||
      !(cholesky.matrixLLT().diagonal().array().square() > rounding * matrix.diagonal().array())
           .all()) {
    raise(function,
          {Status::not_positive_definite, "the matrix is not positive definite", std::nullopt,
           "within rounding, it has a zero or negative eigenvalue, so check its entries "
           "or add to its diagonal"});
  }
  return cholesky.matrixU();
}

}  // namespace blr::detail
