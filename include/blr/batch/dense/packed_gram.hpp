#pragma once

// One thread's part of the Gram matrix of a batch, summed in outer products.
//
// The last column moves to the front, and the others to the end of a line. What does not fill a
// line then costs a few short rows of the triangle, and not a whole sliver of its columns.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/slivers.hpp"
#include "blr/batch/dense/stored_table.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real Work, Real T, KernelBackend Backend>
class PackedGram {
  static constexpr Index line = line_count<Work>;

 public:
  /// For a matrix of this shape, and panels of up to `depth` rows. If there are rowless columns,
  /// none moves.
  PackedGram(Index size, Index height, Index depth)
      : depth_(depth),
        width_(round_up(size, line)),
        kept_(height < size ? size : size - 1),
        offset_(height < size ? 0 : width_ - kept_),
        sums_(offset_ + kept_, height < size ? height : width_),
        slivers_(depth, width_),
        starts_(static_cast<std::size_t>(width_), zero_column<Work>.data()) {
    slivers_.pack_columns({starts_.data(), depth}, {0, line});
  }

  void add(ColumnList<Work> panel, Prefetcher ahead) {
    std::copy_n(panel.starts, kept_, starts_.data() + offset_);
    if (offset_ > 0) starts_.data()[offset_ - 1] = panel[kept_];
    slivers_.pack_columns({starts_.data(), panel.rows}, {0, width_});
    pace(ahead, panel.rows);
    multiply(panel.rows, ahead);
    sums_.add_rowless_squares(panel);
  }

  /// Adds some rows of a table, which are whole lines.
  void add(StoredTable<Work>& table, IndexRange rows) {
    // Memory is read fastest in long runs, so a whole panel is prefetched at any depth.
    constexpr Index span = panel_rows<Work>;
    Prefetcher ahead;
    for (Index first = rows.first; first < rows.end; first += depth_) {
      if ((first - rows.first) % span == 0) {
        ahead = table.upcoming(first + span, span);
        pace(ahead, span);
      }
      const Index count = std::min(depth_, rows.end - first);
      table.pack(first, count, slivers_);
      multiply(count, ahead);
    }
  }

  /// Adds the sums to `total`, and leaves them zero.
  void drain_into(Gram<T, Backend>& total) {
    if (offset_ == 0) return total.drain(sums_);
    T* const last = sums_.row(offset_ - 1) + offset_;
    for (Index i = 0; i < kept_; ++i) {
      T* const from = sums_.row(offset_ + i) + offset_ + i;
      add_scaled(total.row(i) + i, T{1}, from, kept_ - i);
      std::fill_n(from, kept_ - i, T{0});
      total.row(i)[kept_] += std::exchange(last[i], 0);
    }
    total.diagonal(kept_) += std::exchange(last[-1], 0);
  }

 private:
  void pace(Prefetcher& ahead, Index rows) const {
    constexpr Index most = 1 << 20;  // so that the turns fit a 32-bit Index
    const Index entries = std::min(most, sums_.height() * (2 * width_ - sums_.height() + line) / 2);
    ahead.pace((entries / slivers_.shape().entries + 1) * (rows / tile_turns<Work>),
               tile_turns<Work>);
  }

  void multiply(Index depth, Prefetcher& ahead) {
    sums_.add(Product<Work>{slivers_.operand(), slivers_.operand(), depth, 1},
              {std::max<Index>(offset_ - 1, 0) & -2, sums_.size()}, ahead);
  }

  Index depth_;
  Index width_;
  Index kept_;    // columns that keep their order
  Index offset_;  // of the first of those
  Gram<T, Backend> sums_;
  Slivers<Work, Backend> slivers_;
  std::vector<const Work*> starts_;
};

}  // namespace blr::detail
