#pragma once

// The inverse of the leading block of A, from its root Z = U⁻¹ diag(d)^(-1/2). Z is triangular, so
// it costs size³ / 6 multiply-adds, and Z Zᵀ as many again.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <deque>

#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/panel_solve.hpp"
#include "blr/batch/dense/slivers.hpp"
#include "blr/core/threads.hpp"

namespace blr::inline BLR_ABI::detail {

/// Calls `take(first, rows)` for some rows of `scale` · Z at a time, from any thread. Only their
/// columns from `first` on have a meaning. The factor has one target.
template <Real T, std::invocable<Index, Columns<T>> Take>
void for_each_root_panel(ConstTriangleView<T> factor, T scale, const Take& take) {
  if (factor.is_packed()) {  // The tiles read whole groups, which would pass its end.
    const Triangle<T, Dynamic> padded(factor);
    for_each_root_panel(padded.view(), scale, take);
    return;
  }
  // A taller panel would skip fewer zeros, and a shorter one read U more often.
  constexpr Index height = 96;
  const Index size = factor.size() - 1;
  run_in_order((size + height - 1) / height,
               [&] { return Panel<T>(std::min(height, size), size + 1); },
               [&](Panel<T>& panel, Index task) {
                 const Index first = task * height;
                 panel.start(std::min(height, size - first));
                 const Columns<T> rows = panel.columns();
                 std::fill(rows[first], rows[size + 1], T{0});
                 for (Index i = 0; i < panel.rows(); ++i) rows[first + i][i] = 1;
                 substitute_columns<Fastest, T>(factor, rows, first, Prefetcher());
                 for (Index j = first; j < size; ++j) {
                   set_scaled(rows[j], scale / std::sqrt(factor.pivots()[j]), rows[j], rows.rows);
                 }
                 take(first, rows);
               },
               [](Panel<T>&, Index) {}, size > 2 * height);
}

/// The diagonal of scale² · A⁻¹.
template <Real T>
Vector<T> inverse_diagonal(ConstTriangleView<T> factor, T scale) {
  const Index size = factor.size() - 1;
  Vector<T> sums = Vector<T>::Zero(padded_size(size));
  for_each_root_panel(factor, scale, [&](Index first, Columns<T> rows) {
    for (Index j = first; j < size; ++j) {
      Eigen::Map<Vector<T>>(&sums(first), rows.rows) +=
          ConstValues<T>(rows[j], rows.rows).cwiseAbs2();
    }
  });
  sums.conservativeResize(size);
  return sums;
}

/// scale² · A⁻¹, exactly symmetric.
template <Real T>
Matrix<T> inverse_matrix(ConstTriangleView<T> factor, T scale) {
  const Index size = factor.size() - 1;
  // Runs of the rows of Zᵀ, which each end at the diagonal.
  constexpr Index depth = 96;
  std::deque<Slivers<T, Fastest>> runs;
  for (Index first = 0; first < size; first += depth) {
    runs.emplace_back(std::min(depth, size - first), std::min(first + depth, size));
  }
  for_each_root_panel(factor, scale, [&](Index first, Columns<T> rows) {
    for (Index j = first; j < size; ++j) {
      runs[static_cast<std::size_t>(j / depth)].set_row(j % depth, rows[j],
                                                        {first, first + rows.rows});
    }
  });
  Gram<T, Fastest> sums(size);
  Prefetcher none;
  for (Index first = 0; first < size; first += depth, runs.pop_front()) {
    const Operand<const T> run = runs.front().operand();
    sums.add(Product<T>{run, run, std::min(depth, size - first), 1},
             {0, std::min(first + depth, size)}, none, /*share=*/true);
  }
  return sums.symmetric();
}

}  // namespace blr::detail
