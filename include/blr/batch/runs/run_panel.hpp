#pragma once

// Some rows in runs. Dense columns, targets and residuals are packed four at a time into runs that
// always start at 0, so the kernels know only runs.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "blr/rows/panel.hpp"
#include "blr/rows/runs.hpp"
#include "blr/simd/dispatch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Enough rows to pay for fetching the sums of a pair of runs into the first-level cache.
inline constexpr Index run_panel_rows = 512;

/// Appends runs for these columns, which start a new one.
template <std::same_as<RunShape> Shape>
void append_dense_runs(std::vector<Shape>& runs, std::vector<int> columns) {
  const Index leader = std::ssize(runs);
  columns.resize(static_cast<std::size_t>(round_up(std::ssize(columns), wide_run)), no_column);
  for (auto first = columns.begin(); first != columns.end(); first += wide_run) {
    runs.push_back({wide_run, leader, {first, first + wide_run}});
  }
}

/// The runs of the features, and of the targets that follow them.
template <std::same_as<RunLayout> Layout>
std::vector<RunShape> runs_with_targets(const Layout& layout, Index targets) {
  std::vector<RunShape> runs = layout.runs;
  std::vector<int> dense = layout.dense;
  for (Index k = 0; k < targets; ++k) {
    dense.push_back(static_cast<int>(std::ssize(layout.offsets) + k));
  }
  append_dense_runs(runs, std::move(dense));
  return runs;
}

/// Whether runs beat dense panels: a product costs about twice as much, and O(D³) must be repaid.
template <std::same_as<RunLayout> Layout>
bool are_runs_quicker(const Layout& layout, Index rows) {
  const Index size = std::ssize(layout.offsets);
  Index entries = std::ssize(layout.dense);
  for (const RunShape& run : layout.runs) entries += run.width;
  return rows >= std::max<Index>(size, 64) && 3 * entries <= 2 * size;
}

/// A number for each column, spread over the slots of all the runs.
template <Real T>
std::vector<T> in_slots(std::span<const RunShape> runs, const T* of_columns) {
  std::vector<T> slots;
  for (const RunShape& run : runs) {
    for (const int j : run.columns) slots.push_back(j == no_column ? 0 : of_columns[j]);
  }
  return slots;
}

template <Real T>
class RunPanel {
 public:
  /// `runs` come from `runs_with_targets`, with any others after them. All must outlive this.
  RunPanel(const RunMap<T>& map, const RowSource<T>& source, std::span<const RunShape> runs,
           Index targets)
      : map_(map),
        source_(source),
        runs_(runs),
        targets_(targets),
        given_(height, map.input_size() + targets),
        dense_(height, std::ssize(map.layout().dense) + targets),
        weights_(Vector<T>::Ones(height)),
        starts_(runs.size() * (stride / wide_run)),
        values_((runs.size() + 1) * stride) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] BLR_INLINE const int* starts(Index run) const {
    return starts_.data() + runs_.data()[run].leader * (stride / wide_run);
  }
  [[nodiscard]] BLR_INLINE T* values(Index run) { return values_.data() + run * stride; }

  /// The dense columns and the targets as they were read, and the weights of the rows.
  [[nodiscard]] auto dense() const { return dense_.topRows(rows_); }
  [[nodiscard]] auto weights() const { return weights_.head(rows_); }

  /// Reads the rows from `first` to `end`, or as many as fit. False if the map refuses one. Rows
  /// that all have weight 0 leave the panel empty.
  [[nodiscard]] bool read(Index first, Index end) {
    rows_ = std::min(height, end - first);
    const Block<T> given = block_at(given_.data(), rows_, given_.cols(), rows_);
    source_.read(first, given, weights_.data());
    if (source_.is_weighted() && weights().maxCoeff() == 0) {
      rows_ = 0;
      return true;
    }
    const Block<T> dense = block_at(dense_.data(), rows_, dense_.cols() - targets_, height);
    for (Index k = 0; k < targets_; ++k) {
      std::copy_n(given.data() + (map_.input_size() + k) * rows_, rows_,
                  &dense_(0, dense.cols() + k));
    }
    return !map_.write(read_only(columns_of(given, 0, map_.input_size())),
                       {starts_.data(), values_.data(), stride}, dense);
  }

  /// Moves the dense columns, less their shifts, into their runs.
  void pack(const Vector<T>& shifts) {
    for (Index j = 0; j < dense_.cols(); ++j) {
      T* const to = values(std::ssize(map_.layout().runs) + j / wide_run) + j % wide_run;
      const T* const from = &dense_(0, j);
      const T shift = shifts(j);
      for (Index i = 0; i < rows_; ++i) to[wide_run * i] = from[i] - shift;
    }
  }

  /// Multiplies each row of the first `count` runs by the root of its weight.
  void apply_weights(Index count) {
    if (!source_.is_weighted()) return;
    Eigen::Map<Vector<T>> roots(values(std::ssize(runs_)), rows_);
    roots = weights().cwiseSqrt();
    for (Index run = 0; run < count; ++run) {
      T* const value = values(run);
      if (runs_.data()[run].width == 1) {
        Eigen::Map<Vector<T>>(value, rows_).array() *= roots.array();
        continue;
      }
      for (Index i = 0; i < rows_; ++i) {
        Eigen::Map<Vector<T, wide_run>>(value + wide_run * i) *= roots(i);
      }
    }
  }

  /// Sets every `step`-th number from `to` on to a row's product with `slots`, which covers the
  /// first `count` runs. With `Absolute`, the row's values lose their signs.
  template <bool Absolute = false>
  void multiply(const std::vector<T>& slots, Index count, T* to, Index step) {
    T* const sums = clear_sums();
    Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      const T* factors = slots.data();
      for (Index run = 0; run < count; ++run) {
        if (runs_.data()[run].width == 1) {
          add_products<Pack<T, 1>, 1, Absolute>(run, factors, sums);
        } else {
          add_products<P, wide_run, Absolute>(run, factors, sums);
        }
        factors += runs_.data()[run].columns.size();
      }
    });
    write_sums(to, step);
  }

  /// Four partial sums for each row.
  T* clear_sums() {
    std::fill_n(values(std::ssize(runs_)), wide_run * rows_, T{0});
    return values(std::ssize(runs_));
  }
  void write_sums(T* to, Index step) {
    const T* sums = values(std::ssize(runs_));
    for (Index i = 0; i < rows_; ++i, sums += wide_run) {
      to[i * step] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

 private:
  static constexpr Index height = run_panel_rows;
  /// The padding keeps the runs in different sets of the cache.
  static constexpr Index stride = wide_run * (height + 16);

  template <Packed P, int Width, bool Absolute>
  BLR_INLINE void add_products(Index run, const T* factors, T* sums) {
    const int* const start = starts(run);
    const T* const value = values(run);
    for (Index i = 0, rows = rows_; i < rows; ++i) {
      BLR_UNROLL
      for (int k = 0; k < Width; k += P::lanes) {
        T* const sum = sums + wide_run * i + k;
        P x = P::load(value + Width * i + k);
        if constexpr (Absolute) x.value = x.value < 0 ? -x.value : x.value;
        add_product(P::load(sum), x, P::load(factors + start[i] + k)).store(sum);
      }
    }
  }

  const RunMap<T>& map_;
  const RowSource<T>& source_;
  std::span<const RunShape> runs_;
  Index targets_;
  Index rows_ = 0;
  Matrix<T> given_;
  Matrix<T> dense_;
  Vector<T> weights_;
  std::vector<int> starts_;
  std::vector<T, LineAllocator<T>> values_;
};

}  // namespace blr::detail
