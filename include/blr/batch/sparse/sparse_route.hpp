#pragma once

// Updates and predictions for a long sparse batch. `read(first, count, panel)` supplies its rows,
// to several threads if `may_share`. Each returns false, having done nothing, if dense panels must
// take over.

#include <concepts>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/sparse/sparse_gram.hpp"
#include "blr/batch/sparse/sparse_projection.hpp"
#include "blr/rows/sparse_panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// As `absorb_batch`. Calls `refuse()`, which throws, if a value or a square is not finite.
template <Real T, std::invocable<Index, Index, SparsePanel<T>&> Read, std::invocable Refuse>
[[nodiscard]] bool absorb_sparse(TriangleView<T> factor, Index targets, Index rows,
                                 const Read& read, const Refuse& refuse, bool may_share) {
  if (!has_doubled_arithmetic<T>()) return false;
  Triangle<T> alone(factor.size(), factor.height());
  {
    SparseGram<T> gram(factor.size(), factor.height());
    for_each_sparse_panel<T>(
        rows, factor.height(), read,
        [&](Index /*first*/, const SparsePanel<T>& part) { gram.add(part); }, may_share);
    if (!gram.is_finite()) refuse();
    if (!gram.factor_into(alone.view(), factor.size() - targets)) return false;
  }
  return merge_triangles(factor, alone.view());
}

/// Calls `take(first, fitted, quadratic_forms)` for each panel, on any thread, with a column of
/// fitted values for each target, and φᵀA⁻¹φ.
template <Real T, std::invocable<Index, Index, SparsePanel<T>&> Read,
          std::invocable<Index, Matrix<T>, Vector<T>> Take>
[[nodiscard]] bool project_sparse(ConstTriangleView<T> factor, Index features, Index rows,
                                  const Read& read, const Take& take, bool may_share) {
  if (!has_doubled_arithmetic<T>()) return false;
  const SparseProjection<T> projection(factor, features);
  if (!projection.is_accurate()) return false;
  for_each_sparse_panel<T>(
      rows, features,
      [&](Index first, Index count, SparsePanel<T>& panel) {
        read(first, count, panel);
        take(first, projection.fitted(panel), projection.quadratic_forms(panel));
      },
      [](Index /*first*/, const SparsePanel<T>& /*panel*/) {}, may_share);
  return true;
}

}  // namespace blr::detail
