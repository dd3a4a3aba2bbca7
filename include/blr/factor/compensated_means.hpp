#pragma once

// With a constant first feature, row 0 of U holds the means of the others. A mean as large as a
// Unix time is rounded at every row, by too much for its column's standard deviation. So large
// means are kept by compensated summation, and rows are centred on them before an update.

#include <algorithm>
#include <concepts>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/as_written.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T, int Size>
struct CompensatedMeans {
  bool is_active = false;
  Vector<T, is_inline_size(Size) ? Size : Dynamic> remainders;  ///< what U(0, j) lacks

  explicit CompensatedMeans(Index features) { remainders.setZero(features); }

  /// Call this when anything but `measure_from` has changed the means.
  void drop_remainders() {
    if (is_active) remainders.setZero();
  }

  /// Whether, with this row, some mean is over 8192 times its column's standard deviation.
  [[nodiscard]] bool are_large(ConstTriangleView<T> factor, const T* row, T weight) const {
    const T weight_so_far = factor.pivots()[0];
    const T novelty = weight / (weight + weight_so_far) * weight_so_far;
    for (Index j = 1; j < remainders.size(); ++j) {
      const T mean = factor.row(0)[j];
      const T squares = factor.pivots()[j] + novelty * (row[j] - mean) * (row[j] - mean);
      if (squares < weight_so_far * mean * mean / (1 << 26)) return true;
    }
    return false;
  }

  /// Calls `step(shifted row)` while the factor's features are measured from `origin`, which may be
  /// the row or the means. row[0] is 1. A step that changes nothing leaves every bit as it was, if
  /// the origin is the means.
  template <std::invocable<T*> Step>
  void measure_from(const T* origin, TriangleView<T> factor, const T* row, const Step& step) {
    RowBuffer<T, add_sizes(Size, 1)> shifted(factor.size());
    std::copy_n(row, factor.size(), shifted.values());
    T* const means = factor.row(0);
    for (Index j = 1; j < remainders.size(); ++j) {
      const T base = origin[j];
      shifted.values()[j] -= base;
      means[j] = rounded_sum(difference(means[j], base), std::exchange(remainders(j), base));
    }
    step(shifted.values());
    for (Index j = 1; j < remainders.size(); ++j) {
      const T base = remainders(j);
      const T sum = rounded_sum(base, means[j]);
      remainders(j) = sum_error(base, means[j], sum);
      means[j] = sum;
    }
  }
};

}  // namespace blr::detail
