#pragma once

// A sparse batch passes through the kernels in panels too: the non-zeros of some rows, row by row.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "blr/core/threads.hpp"
#include "blr/core/types.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class SparsePanel {
 public:
  struct Entry {
    int row;
    int column;
    T value;
  };

  /// Calls `fill(add)`, which calls `add(row, column, value)`: rows in any order, but the columns
  /// of each in ascending order. Every weight becomes 1.
  template <std::copy_constructible Fill>
  void assign(Index rows, Index columns, const Fill& fill) {
    weights_.setOnes(rows);
    given_.clear();
    fill([this](Index row, Index column, T value) {
      if (value != 0) given_.push_back({static_cast<int>(row), static_cast<int>(column), value});
    });
    sorted_.resize(given_.size());
    sort_by(&Entry::row, rows, given_, row_starts_,
            [this](const Entry& entry, Index place) { sorted_.data()[place] = entry; });
    by_column_.resize(given_.size());
    sort_by(&Entry::column, columns, sorted_, column_starts_,
            [this](const Entry& entry, Index place) { by_column_.data()[place] = &entry; });
  }

  [[nodiscard]] Index rows() const { return weights_.size(); }
  [[nodiscard]] std::span<const Entry> entries() const { return sorted_; }
  [[nodiscard]] BLR_INLINE std::span<const Entry> row(Index i) const {
    const Index* const start = row_starts_.data() + i;
    return {sorted_.data() + start[0], sorted_.data() + start[1]};
  }
  [[nodiscard]] Vector<T>& weights() { return weights_; }
  [[nodiscard]] const Vector<T>& weights() const { return weights_; }

  /// Calls `open(column)`, and then `take(entry, rest)` with each entry of that column and those
  /// after it in its row. This order lets the caller keep a row of a square matrix in the cache.
  template <std::invocable<Index> Open, std::invocable<Entry, std::span<const Entry>> Take>
  BLR_INLINE void for_each_by_column(const Open& open, const Take& take) const {
    constexpr Index ahead = 8;
    const Index last = static_cast<Index>(by_column_.size()) - 1;
    const Entry* const* const order = by_column_.data();
    for (Index k = 0; k <= last; ++k) {
      PrefetchStream soon{reinterpret_cast<std::uintptr_t>(order[std::min(k + ahead, last)]),
                          cache_line};
      unrolled<3>([&](auto) BLR_INLINE_LAMBDA { soon.advance<3>(); });
      const Entry* const entry = order[k];
      if (k == column_starts_.data()[entry->column]) open(entry->column);
      take(*entry, std::span(entry + 1, sorted_.data() + row_starts_.data()[entry->row + 1]));
    }
  }

 private:
  /// A stable counting sort, which calls `put(entry, place)` and leaves where each key starts.
  template <std::invocable<Entry, Index> Put>
  static void sort_by(int Entry::*key, Index keys, const std::vector<Entry>& entries,
                      std::vector<Index>& starts, const Put& put) {
    starts.assign(static_cast<std::size_t>(keys + 2), 0);
    for (const Entry& entry : entries) ++starts.data()[entry.*key + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const Entry& entry : entries) put(entry, starts.data()[entry.*key + 1]++);
  }

  std::vector<Entry> given_;
  std::vector<Entry> sorted_;
  std::vector<const Entry*> by_column_;
  std::vector<Index> row_starts_;
  std::vector<Index> column_starts_;
  Vector<T> weights_;
};

/// Tall enough to pay for a search in each column, and for a pass over a square matrix.
constexpr Index sparse_panel_rows(Index columns) { return std::max<Index>(8 * columns, 1024); }

/// Calls `read(first, count, panel)` for each panel of a batch, on any thread if `may_share`, and
/// then `combine(first, panel)` in order.
template <Real T, std::invocable<Index, Index, SparsePanel<T>&> Read,
          std::invocable<Index, const SparsePanel<T>&> Combine>
void for_each_sparse_panel(Index rows, Index columns, const Read& read, const Combine& combine,
                           bool may_share) {
  const Index height = sparse_panel_rows(columns);
  run_in_order((rows + height - 1) / height, [] { return SparsePanel<T>(); },
               [&](SparsePanel<T>& panel, Index i) {
                 read(i * height, std::min(height, rows - i * height), panel);
               },
               [&](const SparsePanel<T>& panel, Index i) { combine(i * height, panel); },
               may_share);
}

/// Whether a sparse route beats dense panels. `non_zeros()` is the mean of a row, and is only asked
/// of a batch that is long enough to pay for O(size³) once. The unit is half a dense multiply-add.
template <std::invocable NonZeros>
bool is_quicker_sparse(Index rows, Index size, const NonZeros& non_zeros) {
  constexpr double pair_cost = 128;
  constexpr double row_cost = 2048;
  constexpr double cube_cost = 8;
  const auto width = static_cast<double>(size);
  const double spare = width * width * (1 - cube_cost * width / static_cast<double>(rows));
  if (!(spare > row_cost)) return false;
  const double count = non_zeros() + 2;
  return row_cost + pair_cost * count * count / 2 < spare;
}

}  // namespace blr::detail
