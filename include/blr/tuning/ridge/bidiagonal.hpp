#pragma once

// Ridge regression of z on M, for every penalty at once. All that matters is a pair B, c with
// BBᵀ = QᵀMMᵀQ and c = Qᵀz for an orthogonal Q. With B bidiagonal, a penalty costs O(rows).

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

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
    gram.add(panel.columns(), {zeros, M.rows()});
  }
  return gram;
}

/// How far a reduction may magnify rounding: to about 1e-9 in double.
inline constexpr int max_reduction_loss = 1 << 22;

/// The Cholesky factor of the reversed K, whose accuracy does not depend on how the rows of M are
/// scaled. Empty unless it is well conditioned, and its determinant is the product of `pivots`.
template <KernelBackend Backend, Real T>
std::optional<Triangle<T>> agreeing_cholesky(const Vector<T>& pivots, Gram<T, Backend> reversed) {
  const Index size = pivots.size();
  Triangle<T> cholesky(size);
  if (!reversed.factor_into(cholesky.view(), size)) return std::nullopt;
  if (max_reduction_loss * independence<T>(cholesky.view(), 0, size) < 1) return std::nullopt;
  const T error = pivots.cwiseQuotient(ConstValues<T>(cholesky.view().pivots(), size).reverse())
                      .array()
                      .log()
                      .sum();
  if (!(std::abs(error) <= max_reduction_loss * epsilon_v<T>)) return std::nullopt;
  return cholesky;
}

/// Whether both give the same zᵀK⁻¹z. Like the determinant, it is sensitive to the small
/// eigenvalues.
template <KernelBackend Backend, Real T>
bool agrees_with_cholesky(const Bidiagonal<T>& reduced, const Triangle<T>& cholesky, const T* z) {
  RowBuffer<T> row(reduced.size());
  std::reverse_copy(z, z + reduced.size(), row.values());
  const T quadratic_form =
      solve_forward<Backend, T>(cholesky.view(), row.values(), row.work(), reduced.size());
  return std::abs(reduced.inverse().quadratic_form - quadratic_form) <=
         max_reduction_loss * epsilon_v<T> * quadratic_form;
}

/// The fast route, for each column of Z: reduce K itself. That can lose the small eigenvalues; then
/// the result is empty.
template <KernelBackend Backend = Fastest, Real T>
std::vector<std::optional<Bidiagonal<T>>> try_tridiagonal_route(const Matrix<T>& M,
                                                                const Matrix<T>& Z) {
  const Index size = M.rows();
  std::vector<std::optional<Bidiagonal<T>>> results(static_cast<std::size_t>(Z.cols()));
  if (size == 0) return {results.size(), Bidiagonal<T>{}};
  Gram<T, Backend> reversed = reversed_row_products<Backend>(M);
  Matrix<T> targets = Z;
  auto [pivots, links] = tridiagonalize<Backend>(
      [&](Index i, Index j) { return reversed.row(size - 1 - i)[size - 1 - j]; }, targets);
  const T norm = pivots.maxCoeff();
  for (Index i = 0; i < size; ++i) {
    if (!(pivots(i) > 0)) return results;
    if (i + 1 < size) pivots(i + 1) -= links(i) / pivots(i) * links(i);
    links(i) /= pivots(i);
  }
  Bidiagonal<T> reduced{std::move(pivots), std::move(links), targets.col(0)};
  std::optional<Triangle<T>> cholesky;
  if (!(norm * reduced.inverse().trace <= max_reduction_loss)) {
    cholesky = agreeing_cholesky(reduced.pivots, std::move(reversed));
    if (!cholesky) return results;
  }
  for (Index k = 0; k < Z.cols(); ++k) {
    reduced.target = targets.col(k);
    if (!cholesky || agrees_with_cholesky<Backend>(reduced, *cholesky, &Z(0, k))) {
      results.data()[k] = reduced;
    }
  }
  return results;
}

/// The stable route: one-sided Jacobi makes the rows orthogonal. Every eigenvalue has high relative
/// accuracy when the rows are those of a pivoted QR (Drmač and Veselić, SIAM J. Matrix Anal. 29,
/// 2008).
template <Real T>
std::vector<Bidiagonal<T>> take_jacobi_route(const Matrix<T>& M, const Matrix<T>& Z) {
  constexpr int max_sweeps = 64;  // convergence is quadratic, and takes about ten
  const T tolerance = 2 * epsilon_v<T> * std::sqrt(static_cast<T>(M.cols()));
  Matrix<T> rows = M.transpose();
  Matrix<T> targets = Z.transpose();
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
        targets.applyOnTheRight(i, j, rotation);
        squares(i) = rows.col(i).squaredNorm();
        squares(j) = rows.col(j).squaredNorm();
        changed = true;
      }
    }
  }
  std::vector<Bidiagonal<T>> results;
  results.reserve(static_cast<std::size_t>(Z.cols()));
  for (Index k = 0; k < Z.cols(); ++k) {
    results.push_back({squares, Vector<T>::Zero(M.rows()), targets.row(k).transpose()});
  }
  return results;
}

}  // namespace blr::detail
