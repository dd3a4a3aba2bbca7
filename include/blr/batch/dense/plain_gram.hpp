#pragma once

// The first panel of a narrow table. Centring its columns costs more than their Gram matrix does,
// so that is tried as it is, and kept if the columns are so independent that centring would gain
// little.

#include <algorithm>
#include <array>
#include <cstddef>
#include <numbers>

#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/gram_route.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Index widest_plain_gram = 2 * row_group;
inline constexpr double min_plain_independence = 1.0 / 128;

/// Absorbs a panel with one target, which it leaves as it is, or returns false with A unchanged.
template <KernelBackend Backend, Real T>
[[nodiscard]] bool try_plain_gram(TriangleView<T> factor, Columns<T> panel) {
  const Index size = factor.size();
  std::array<const T*, widest_plain_gram> starts;
  for (Index j = 0; j < padded_size(size); ++j) starts.data()[j] = panel[j];
  Gram<T, Backend> gram(size);
  gram.add(ColumnList<T>{starts.data(), panel.rows}, Prefetcher());
  add_factor<T>(gram, factor, size - 1);
  std::array<T, widest_plain_gram> squares;
  T trace = 0;
  for (Index j = 0; j < size; ++j) {
    trace += squares.data()[j] = gram.diagonal(j);
    if (!(gram.diagonal(j) >= static_cast<T>(panel.rows) * min_reliable<T>)) return false;
  }
  if (!(trace <= max_trace<T>)) return false;

  alignas(cache_line) std::array<T, std::size_t{TriangleView<T>::storage(widest_plain_gram)}>
      memory;
  const TriangleView<T> outcome(memory.data(), size);
  copy_triangle(factor, outcome);
  if (!gram.factor_into(outcome, size - 1)) return false;
  // With a unit diagonal, the least eigenvalue exceeds the determinant over e.
  T bound = 1 / std::numbers::e_v<T>;
  for (Index j = 0; j < size; ++j) bound *= outcome.pivots()[j] / squares.data()[j];
  if (bound < min_plain_independence &&
      independence<T>(outcome, 0, size) < min_plain_independence) {
    return false;
  }
  outcome.trace() = trace;
  copy_triangle(outcome, factor);
  return true;
}

}  // namespace blr::detail
