#pragma once

// The root of a penalty matrix that may be singular. Cholesky in the natural order does not reveal
// the rank, so diagonal pivoting finds it (Higham, 1990), and rotations restore the order.

#include <Eigen/Cholesky>
#include <Eigen/Jacobi>
#include <cmath>
#include <limits>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Moves `matrix`, which has a unit diagonal, into L Lᵀ and returns the rank. What is left of it is
/// the Schur complement. A pivot is zero within `rounding`, or within the coarser `given_rounding`
/// of the user's scalar if it also lies well below the pivot before.
template <EigenDense Square, Real T>
Index pivoted_cholesky(Square& matrix, Square& L, T rounding, T given_rounding) {
  Index rank = 0;
  for (T previous = 1; rank < matrix.rows(); ++rank) {
    Index at = 0;
    const T pivot = matrix.diagonal().maxCoeff(&at);
    if (!(pivot > rounding) || (pivot <= given_rounding && pivot <= previous / 64)) break;
    previous = pivot;
    L.col(rank) = matrix.col(at) / std::sqrt(pivot);
    for (Index j = 0; j < matrix.cols(); ++j) {
      if (L(j, rank) != 0) matrix.col(j) -= L(j, rank) * L.col(rank);
    }
    matrix.row(at).setZero();
    matrix.col(at).setZero();
  }
  return rank;
}

/// Rotates the `rank` columns of L into the rows of an upper-triangular root of L Lᵀ. A variable
/// that those before it explain, within `rounding`, gets a row of zeros.
template <EigenDense Square, Real T>
void write_echelon_root(Square& L, Index rank, T rounding, Square& root) {
  root.setZero();
  for (Index i = 0, next = 0; i < L.rows() && next < rank; ++i) {
    const Index rest = L.rows() - i;
    if (L.row(i).segment(next, rank - next).norm() <= rounding) continue;
    for (Index k = next + 1; k < rank; ++k) {
      if (L(i, k) == 0) continue;
      Eigen::JacobiRotation<T> rotation;
      rotation.makeGivens(L(i, next), L(i, k));
      L.bottomRows(rest).applyOnTheRight(next, k, rotation);
    }
    root.row(i).tail(rest) = L.col(next++).tail(rest).transpose();
  }
}

/// The upper-triangular R with RᵀR = matrix, and a row of zeros for each dimension of its null
/// space. The entries were rounded by `given_epsilon`. The rank does not depend on units. O(D³).
template <EigenDense Square, Real T>
Square semidefinite_root(const char* function, Square matrix, T given_epsilon) {
  constexpr Fault indefinite{Status::not_positive_definite,
                             "the matrix is not positive definite or semi-definite", std::nullopt,
                             "it has a negative eigenvalue beyond rounding, so check its entries"};
  const Index size = matrix.rows();
  const Vector<T, Square::RowsAtCompileTime> scales = matrix.diagonal().cwiseAbs().cwiseSqrt();
  for (Index j = 0; j < size; ++j) {
    if (scales(j) == 0 && (matrix.col(j).array() != 0).any()) raise(function, indefinite);
    for (Index i = 0; i < size; ++i) {
      if (matrix(i, j) != 0) matrix(i, j) = matrix(i, j) / scales(i) / scales(j);
    }
  }
  const T rounding = 8 * static_cast<T>(size) * epsilon_v<T>;
  const T given_rounding = 8 * static_cast<T>(size) * given_epsilon;
  if (const Eigen::LLT<Square> cholesky(matrix);
      cholesky.info() == Eigen::Success && cholesky.rcond() > given_rounding) {
    matrix = cholesky.matrixU();
  } else {
    Square L = Square::Zero(size, size);
    const Index rank = pivoted_cholesky(matrix, L, rounding, given_rounding);
    if (!(matrix.array().abs() <= 16 * given_rounding).all()) raise(function, indefinite);
    write_echelon_root(L, rank, rounding, matrix);
  }
  matrix.array().rowwise() *= scales.transpose().array();
  return matrix;
}

}  // namespace blr::detail
