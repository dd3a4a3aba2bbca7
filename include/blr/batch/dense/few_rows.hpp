#pragma once

// A batch too short to repay a panel goes through the kernels for one row. It gains on single calls
// by making their checks once, and by solving for two rows side by side.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>

#include "blr/core/block.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr int most_few_rows = 32;

/// Past these many rows, the panel kernels are quicker for a factor of this size.
constexpr Index most_rotated_rows(Index size) {
  return std::clamp<Index>(4 + size * 3 / 5, 13, most_few_rows);
}
constexpr Index most_solved_rows(Index size) { return std::min<Index>(8 + size / 4, 16); }

/// Rows of features and targets, one after another, each padded as in a RowBuffer.
template <Real T>
class FewRows {
 public:
  static constexpr int inline_count = is_microcontroller ? 64 : 2048;

  /// `fill(i, row)` writes a row. What it leaves out of the last group is zero.
  template <std::invocable<Index, T*> Fill>
  BLR_INLINE FewRows(Index count, Index size, const Fill& fill)
      : count_(count), padded_(padded_size(size)), memory_(count * padded_) {
    T* to = row(0);
    for (Index i = 0; i < count; ++i, to += padded_size(size)) {
      std::fill_n(to + padded_size(size) - row_group, row_group, T{0});
      fill(i, to);
    }
  }

  [[nodiscard]] BLR_INLINE Index count() const { return count_; }
  [[nodiscard]] BLR_INLINE T* row(Index i) { return memory_.data() + i * padded_; }

  /// As `absorb_batch`. It destroys the rows.
  template <KernelBackend Backend = Fastest>
  [[nodiscard]] BLR_INLINE bool absorb_into(TriangleView<T> factor) {
    const IndexRange pivots{0, used_rows(factor)};
    Index unchecked = count_ * padded_ - (padded_ - factor.size());
    RowRemainder<T> left;
    for (Index i = 0; i < count_; ++i, unchecked = 0) {
      if (!run_rotations<Backend>(factor, row(i), row(i), unchecked, pivots, T{1}, left)) {
        return false;
      }
    }
    return true;
  }

 private:
  Index count_;
  Index padded_;
  Scratch<T, inline_count> memory_;
};

/// As `absorb_batch`. The source is read at once, since a map is quicker on a block than on rows.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] BLR_NOINLINE bool absorb_few(TriangleView<T> factor, const RowSource<Scalar>& source,
                                           Index count) {
  const Index size = factor.size();
  Scratch<Scalar, FewRows<T>::inline_count> block(count * size);
  std::array<Wide<Scalar>, most_few_rows> weights;
  source.read(0, block_at(block.data(), count, size, count), weights.data());
  const bool is_weighted = source.is_weighted();
  FewRows<T> rows(count, size, [&, from = block.data()](Index i, T* to) {
    const T root = is_weighted ? std::sqrt(static_cast<T>(weights.data()[i])) : 1;
    for (Index j = 0; j < size; ++j) to[j] = root * static_cast<T>(from[j * count + i]);
  });
  return rows.template absorb_into<Backend>(factor);
}

}  // namespace blr::detail
