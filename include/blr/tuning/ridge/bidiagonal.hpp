#pragma once

// Ridge regression of z on M, for every penalty at once. All that matters is a pair B, c with
// BBᵀ = QᵀMMᵀQ and c = Qᵀz for an orthogonal Q. With B bidiagonal, a penalty costs O(rows).

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "blr/batch/dense/gram.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"
#include "blr/tuning/ridge/tridiagonal.hpp"

namespace blr::inline BLR_ABI::detail {

/// With K = MMᵀ and a ratio t. The rates are derivatives in log t.
template <Real T>
struct RidgeTerms {
  T log_determinant = 0;  ///< of I + tK
  T freedom = 0;          ///< its rate: the trace of tK (I + tK)⁻¹
  T freedom_rate = 0;
  T misfit = 0;   ///< zᵀ (I + tK)⁻¹ z
  T penalty = 0;  ///< minus its rate
};

template <Real T>
struct InverseTerms {
  T trace = 0;           ///< of K⁻¹
  T quadratic_form = 0;  ///< zᵀK⁻¹z: the squared norm of the least-squares solution
};

/// B = L diag(√pivots), where L is lower bidiagonal with a unit diagonal.
template <Real T>
struct Bidiagonal {
  Vector<T> pivots;
  Vector<T> links;  ///< below L's diagonal; the last is zero
  Vector<T> target;

  [[nodiscard]] Index size() const { return pivots.size(); }

  /// Factors I + tK by the stationary qd recurrence, in which no pivot comes from a subtraction.
  [[nodiscard]] RidgeTerms<T> at(T t) const {
    RidgeTerms<T> sums;
    T shift = 1;
    T shift_rate = 0;       // of its logarithm
    T shift_curvature = 0;  // the rate of that rate
    T carry = 0;
    T carry_rate = 0;
    for (Index i = 0; i < size(); ++i) {
      const T pivot = t * pivots(i) + shift;
      const T from_data = t * pivots(i) / pivot;
      const T from_shift = shift / pivot;
      const T pivot_rate = from_data + from_shift * shift_rate;
      const T exchange = from_data * from_shift * (1 - shift_rate) * (1 - shift_rate);
      const T c = target(i) - carry;
      sums.log_determinant += std::log(pivot);
      sums.freedom += pivot_rate;
      sums.freedom_rate += exchange + from_shift * shift_curvature;
      sums.misfit += c * c / pivot;
      sums.penalty += c * (c * pivot_rate + 2 * carry_rate) / pivot;

      const T link = links(i) * from_data;
      const T passed = links(i) * link * shift;
      carry = link * c;
      carry_rate = link * (c * from_shift * (1 - shift_rate) - carry_rate);
      shift = 1 + passed;
      const T passed_rate = from_shift + from_data * shift_rate;
      const T passed_share = passed / shift;
      shift_curvature = passed_share * (passed_rate * passed_rate / shift - exchange +
                                        from_data * shift_curvature);
      shift_rate = passed_share * passed_rate;
    }
    return sums;
  }

  [[nodiscard]] InverseTerms<T> inverse() const {
    InverseTerms<T> sums;
    T row_norm = 1;  // squared, of row i of L⁻¹
    T carry = 0;
    for (Index i = 0; i < size(); ++i) {
      const T c = target(i) - carry;
      sums.trace += row_norm / pivots(i);
      sums.quadratic_form += c * c / pivots(i);
      row_norm = 1 + links(i) * links(i) * row_norm;
      carry = links(i) * c;
    }
    return sums;
  }
};

/// MMᵀ with its rows and columns in reverse order, which turns the zeros below a triangle into
/// the leading ones that the kernel skips.
template <KernelBackend Backend, Real T>
Gram<T, Backend> reversed_row_products(const Matrix<T>& M) {
  Gram<T, Backend> gram(M.rows());
  Panel<T> panel(std::min(M.cols(), panel_rows<T>), M.rows());
  for (Index first = 0; first < M.cols(); first += panel_rows<T>) {
    const Index count = std::min(panel_rows<T>, M.cols() - first);
    Block<T> block = panel.start(count);
    block = M.middleCols(first, count).transpose().rowwise().reverse();
    Index zeros = 0;
    while (zeros + 1 < M.rows() && (block.col(zeros).array() == 0).all()) ++zeros;
    gram.add(panel.columns(), zeros, Prefetcher());
  }
  return gram;
}

/// How far a reduction may magnify rounding: to about 1e-9 in double.
inline constexpr int max_reduction_loss = 1 << 22;

/// Compares a reduction with the Cholesky factor of K, whose accuracy does not depend on how the
/// rows of M are scaled. Both of the compared values are sensitive to the small eigenvalues.
template <KernelBackend Backend, Real T>
bool agrees_with_cholesky(const Bidiagonal<T>& reduced, Gram<T, Backend> reversed,
                          const Vector<T>& z) {
  constexpr T tolerance = max_reduction_loss * epsilon_v<T>;
  const Index size = z.size();
  Triangle<T> cholesky(size);
  if (!reversed.factor_into(cholesky.view(), size)) return false;
  if (max_reduction_loss * independence<T>(cholesky.view(), 0, size) < 1) return false;

  const Eigen::Map<const Vector<T>> pivots(cholesky.view().pivots(), size);
  const T log_determinant_error =
      reduced.pivots.cwiseQuotient(pivots.reverse()).array().log().sum();
  RowBuffer<T> row(size);
  std::reverse_copy(z.begin(), z.end(), row.values());
  const T quadratic_form =
      solve_forward<Backend, T>(cholesky.view(), row.values(), row.work(), size);
  return std::abs(log_determinant_error) <= tolerance &&
         std::abs(reduced.inverse().quadratic_form - quadratic_form) <= tolerance * quadratic_form;
}

/// The fast route: reduce K itself. That can lose the small eigenvalues; then the result is empty.
template <KernelBackend Backend = Fastest, Real T>
std::optional<Bidiagonal<T>> try_tridiagonal_route(const Matrix<T>& M, const Vector<T>& z) {
  const Index size = M.rows();
  if (size == 0) return Bidiagonal<T>{};
  Gram<T, Backend> reversed = reversed_row_products<Backend>(M);
  Vector<T> target = z;
  auto [pivots, links] = tridiagonalize<Backend>(
      [&](Index i, Index j) { return reversed.row(size - 1 - i)[size - 1 - j]; }, target);
  const T norm = pivots.maxCoeff();
  for (Index i = 0; i < size; ++i) {
    if (!(pivots(i) > 0)) return std::nullopt;
    if (i + 1 < size) pivots(i + 1) -= links(i) / pivots(i) * links(i);
    links(i) /= pivots(i);
  }
  Bidiagonal<T> reduced{std::move(pivots), std::move(links), std::move(target)};
  const bool is_well_conditioned = norm * reduced.inverse().trace <= max_reduction_loss;
  if (is_well_conditioned || agrees_with_cholesky(reduced, std::move(reversed), z)) return reduced;
  return std::nullopt;
}

/// The stable route: one-sided Jacobi makes the rows orthogonal. Every eigenvalue has high relative
/// accuracy when the rows are those of a pivoted QR (Drmač and Veselić, SIAM J. Matrix Anal. 29,
/// 2008).
template <Real T>
Bidiagonal<T> take_jacobi_route(const Matrix<T>& M, Vector<T> z) {
  constexpr int max_sweeps = 64;  // convergence is quadratic, and takes about ten
  const T tolerance = 2 * epsilon_v<T> * std::sqrt(static_cast<T>(M.cols()));
  Matrix<T> rows = M.transpose();
  Vector<T> squares = rows.colwise().squaredNorm();
  bool changed = true;
  for (int sweep = 0; changed && sweep < max_sweeps; ++sweep) {
    changed = false;
    for (Index i = 0; i < rows.cols(); ++i) {
      for (Index j = i + 1; j < rows.cols(); ++j) {
        const T overlap = rows.col(i).dot(rows.col(j));
        if (std::abs(overlap) <= tolerance * std::sqrt(squares(i)) * std::sqrt(squares(j))) {
          continue;
        }
        Eigen::JacobiRotation<T> rotation;
        rotation.makeJacobi(squares(i), overlap, squares(j));
        rows.applyOnTheRight(i, j, rotation);
        z.applyOnTheLeft(i, j, rotation.transpose());
        squares(i) = rows.col(i).squaredNorm();
        squares(j) = rows.col(j).squaredNorm();
        changed = true;
      }
    }
  }
  return {std::move(squares), Vector<T>::Zero(M.rows()), std::move(z)};
}

}  // namespace blr::detail
