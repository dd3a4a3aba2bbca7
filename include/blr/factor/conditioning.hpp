#pragma once

#include <algorithm>
#include <cmath>

#include "blr/core/scratch.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
bool is_diagonal_block(ConstTriangleView<T> factor, Index first, Index end) {
  for (Index i = first; i < std::min(end, factor.height()); ++i) {
    const T* const u = factor.row(i);
    if (std::any_of(u + i + 1, u + end, [](T entry) { return entry != 0; })) return false;
  }
  return true;
}

/// Estimates the least eigenvalue of A scaled to a unit diagonal: 1 for orthogonal columns, and 0
/// for dependent ones, in any units. It looks at columns `first` to `end` - 1, with those before
/// them projected out. The estimate is never too low, and seldom ten times too high. O(size²).
/// Unless it is 0, `column_norms` then holds the square roots of that diagonal, with 0 for
/// infinity.
template <Real T>
T independence(ConstTriangleView<T> factor, Index first, Index end, T* column_norms = nullptr) {
  using Values = Eigen::Map<Vector<T>>;
  const T* const pivots = factor.pivots();
  if (!std::all_of(pivots + first, pivots + end, [](T d) { return d >= min_reliable<T>; })) {
    return 0;
  }
  if (first >= end) return 1;

  Scratch<T, 2 * max_inline_size> memory(2 * end);
  Values norms(column_norms ? column_norms : memory.data(), end);
  Values x(memory.data() + end, end);
  norms.setZero();
  x.setZero();
  if (is_diagonal_block(factor, first, end)) {  // as the prior of a new model is
    for (Index i = first; i < end; ++i) norms(i) = factor.is_exact(i) ? 0 : std::sqrt(pivots[i]);
    return 1;
  }
  T least = 1;
  T forward = 0;
  // Inverse iteration, from signs that are chosen as it goes to make the solution grow.
  for (Index i = first; i < end; ++i) {
    if (factor.is_exact(i)) {
      norms(i) = x(i) = 0;
      continue;
    }
    const auto row = i < factor.height() ? factor.tail(i, end) : ConstValues<T>(pivots, 0);
    const T root = std::sqrt(pivots[i]);
    least = std::min(least, pivots[i] / (norms(i) + pivots[i]));
    norms(i) = std::sqrt(norms(i) + pivots[i]);
    Values(norms.data() + i + 1, row.size()) += (root * row).cwiseAbs2();
    const T z = x(i) + std::copysign(norms(i), x(i));
    add_scaled(x.data() + i + 1, -z, row.data(), row.size());
    forward += (z / root) * (z / root);
    x(i) = z / pivots[i];
  }
  if (forward == 0) return 1;
  const Index height = std::min(end, factor.height());
  for (Index i = 0; i < height && height < end; ++i) {
    x(i) -= dot(factor.row(i) + height, &x(height), end - height);
  }
  solve_backward(factor, x.data(), height);
  x = x.cwiseProduct(norms);
  const T estimate = forward / dot(&x(first), &x(first), end - first);
  return estimate >= 0 ? std::min(least, estimate) : 0;
}

/// Whether the first `count` columns are independent by more than rounding can explain, after
/// `rows` rows whose entries were rounded to Scalar.
template <Real Scalar, Real T>
bool has_full_rank(ConstTriangleView<T> factor, Index count, Index rows) {
  const T arithmetic = 8 * epsilon_v<T> * std::sqrt(static_cast<T>(rows + count));
  const T noise = std::max(2 * T{epsilon_v<Scalar>}, arithmetic);
  return rows >= count && independence(factor, 0, count) > noise * noise;
}

}  // namespace blr::detail
