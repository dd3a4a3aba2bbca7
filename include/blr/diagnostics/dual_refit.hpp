#pragma once

// Leaves out each of m rows of high leverage, given the factor A of all the other rows. Their
// weighted residuals s under A have the covariance K = I + W^½ Φ A⁻¹ Φᵀ W^½, in units of σ². Given
// the rest of them, residual i becomes (K⁻¹s)(i) / K⁻¹(i, i), with the variance 1 / K⁻¹(i, i)
// (Rasmussen and Williams, 2006, section 5.4.2). Nothing there cancels as a leverage nears 1.

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/inverse.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/factor/conditioning.hpp"

namespace blr::inline BLR_ABI::detail {

/// The covariance K, as a factor with an idle target. Empty unless it is well conditioned.
template <Real T>
std::optional<Triangle<T>> residual_covariance(ConstTriangleView<T> others, Index features,
                                               const RowSource<T>& rows, const Vector<T>& roots) {
  constexpr double least_independence = 1e-4;
  const Index count = rows.rows();
  Matrix<T> whitened(features, count);
  project(others, features, rows,
          [&](Index first, const Block<T>& z, const ConstValues<T>& /*forms*/) {
            for (Index j = 0; j < features; ++j) {
              const T scale = 1 / std::sqrt(others.pivots()[j]);
              for (Index i = 0; i < z.rows(); ++i) {
                whitened(j, first + i) = roots(first + i) * scale * z(i, j);
              }
            }
          });
  Triangle<T> covariance(count + 1);
  std::fill_n(covariance.view().pivots(), count + 1, T{1});
  covariance.view().trace() = static_cast<T>(count + 1);
  if (!absorb_batch(covariance.view(), MatrixSource<T>(whitened)) ||
      independence<T>(covariance.view(), 0, count) < least_independence) {
    return std::nullopt;
  }
  return covariance;
}

/// Turns each row's prediction under `others` alone, in a HeldOut, into that with the other rows of
/// the source too. False, with `held` spoilt, if that would lose digits.
template <Real T, Class Held>
[[nodiscard]] bool try_dual_refit(ConstTriangleView<T> others, Index features,
                                  const RowSource<T>& rows, Held& held) {
  constexpr T least_share = T{1} / 16;
  const Index count = rows.rows();
  const Vector<T> roots = held.weights.cwiseSqrt();
  const std::optional<Triangle<T>> covariance = residual_covariance(others, features, rows, roots);
  if (!covariance) return false;
  const ConstTriangleView<T> factor = covariance->view();
  const Vector<T> precisions = inverse_diagonal(factor, T{1});
  for (Index i = 0; i < count; ++i) {
    if (!(precisions(i) <= 1 - least_share)) return false;
    held.quadratic_forms(i) = (1 / precisions(i) - 1) / held.weights(i);
  }
  RowBuffer<T> row(count + 1);
  for (Index k = 0; k < held.means.cols(); ++k) {
    for (Index i = 0; i < count; ++i) row.values()[i] = roots(i) * held.residuals(i, k);
    const T squares = held.squares(0, k) + solve_forward(factor, row.values(), row.work(), count);
    T* const solved = row.work();
    for (Index i = 0; i < count; ++i) solved[i] /= factor.pivots()[i];
    solve_backward(factor, solved, count);
    for (Index i = 0; i < count; ++i) {
      const T weighted = solved[i] / precisions(i);
      held.means(i, k) += held.residuals(i, k) - weighted / roots(i);
      held.residuals(i, k) = weighted / roots(i);
      held.squares(i, k) = squares - weighted * solved[i];
      if (!(held.squares(i, k) >= least_share * squares)) return false;
    }
  }
  return true;
}

}  // namespace blr::detail
