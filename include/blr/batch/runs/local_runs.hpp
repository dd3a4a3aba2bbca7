#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/rows/local_basis.hpp"
#include "blr/rows/runs.hpp"

namespace blr::inline BLR_ABI::detail {

/// Compact rows as runs: each window is cut into runs that start together.
template <Real T>
class LocalRuns final : public RunMap<T> {
 public:
  /// The layout must outlive this.
  explicit LocalRuns(const LocalLayout<T>& local) : local_(local) {
    layout_.has_intercept = local.has_intercept;
    layout_.offsets.resize(static_cast<std::size_t>(local.features));
    local.for_each_column(
        [&](Index /*column*/, Index feature) {
          layout_.dense.push_back(static_cast<int>(feature));
        },
        [&](Index /*column*/, const LocalBasis<T>& basis) { add_runs(basis); });
  }

  [[nodiscard]] const RunLayout& layout() const override { return layout_; }
  [[nodiscard]] Index input_size() const override { return local_.compact_size(); }
  [[nodiscard]] bool suits(const T* added, const T* before) const override {
    return local_.outweighs_truncation(added, before);
  }

  [[nodiscard]] MaybeFault write(ConstBlock<T> inputs, RunValues<T> runs,
                                 Block<T> dense) const override {
    const auto column = [&](Index c) { return inputs.data() + c * inputs.outerStride(); };
    T* next = dense.data();
    local_.for_each_column(
        [&](Index c, Index /*feature*/) {
          std::copy_n(column(c), inputs.rows(), next);
          next += dense.outerStride();
        },
        [&](Index c, const LocalBasis<T>& basis) {
          const Index count = write_runs(basis, column(c), inputs.rows(), runs);
          runs.starts += count * runs.stride / wide_run;
          runs.values += count * runs.stride;
        });
    return std::nullopt;
  }

 private:
  void add_runs(const LocalBasis<T>& basis) {
    const auto [size, width, step] = basis.windows();
    const Index leader = std::ssize(layout_.runs);
    for (Index first = 0; first < width; first += wide_run) {
      RunShape run{width == 1 ? 1 : wide_run, leader, {}};
      for (Index j = first; j < first + size - width + run.width; ++j) {
        run.columns.push_back(j < size ? static_cast<int>(basis.first() + j) : no_column);
      }
      layout_.runs.push_back(std::move(run));
    }
  }

  /// Returns the number of runs.
  static Index write_runs(const LocalBasis<T>& basis, const T* coordinates, Index rows,
                          RunValues<T> runs) {
    const Index width = basis.windows().width;
    if (width == 1) {
      basis.write_each(coordinates, runs.starts, block_at(runs.values, rows, 1, rows));
      return 1;
    }
    const Index count = (width + wide_run - 1) / wide_run;
    const Index stride = round_up(rows, 8) | 8;  // spreads the columns over the cache
    Scratch<T> memory(count * wide_run * stride);
    basis.write_each(coordinates, runs.starts, block_at(memory.data(), rows, width, stride));
    std::fill(memory.data() + width * stride, memory.data() + count * wide_run * stride, T{0});
    for (Index r = 0; r < count; ++r) {
      const T* const from = memory.data() + r * wide_run * stride;
      T* const to = runs.values + r * runs.stride;
      for (Index i = 0; i < rows; ++i) {
        BLR_UNROLL
        for (Index k = 0; k < wide_run; ++k) to[wide_run * i + k] = from[k * stride + i];
      }
    }
    return count;
  }

  const LocalLayout<T>& local_;
  RunLayout layout_;
};

}  // namespace blr::detail
