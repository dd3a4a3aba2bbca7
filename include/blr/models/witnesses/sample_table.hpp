#pragma once

// The rows of a batch that have a positive weight, into an InputSample.

#include <algorithm>
#include <array>
#include <concepts>
#include <numeric>
#include <span>

#include "blr/core/scratch.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/models/witnesses/input_sample.hpp"

namespace blr::inline BLR_ABI::detail {

using LearntRows = std::span<const Index>;

/// Calls `take(first, rows)` for each block, with its rows of positive weight, counted from
/// `first`. The others may hold anything.
template <class W, std::invocable<Index, LearntRows> Take>
void for_each_learnt(const W& weights, Index rows, Index height, const Take& take) {
  std::array<Index, rows_per_read> kept{};
  if constexpr (Number<W>) {
    std::iota(kept.begin(), kept.end(), 0);
    for (Index first = 0; first < rows && weights > 0; first += height) {
      take(first, LearntRows(kept.data(), kept.data() + std::min(height, rows - first)));
    }
  } else {
    const auto reader = make_reader(weights, true);
    std::array<double, rows_per_read> values{};
    for (Index first = 0; first < rows; first += height) {
      const Index count = std::min(height, rows - first);
      static_cast<void>(reader.read(first, block_at(values.data(), count, 1, count)));
      Index* end = kept.data();
      for (Index i = 0; i < count; ++i) {
        if (values.data()[i] > 0) *end++ = i;
      }
      if (end > kept.data()) take(first, LearntRows(kept.data(), end));
    }
  }
}

/// Hashing costs more than the extremes do, so a long batch offers only some rows to the sample.
template <std::destructible Reader, class W, int Width, int Room>
void sample_table(const Reader& reader, const W& weights, InputSample<Width, Room>& sample) {
  const Index columns = reader.cols();
  if (columns == 0) return;
  const Index step = std::clamp<Index>(reader.rows() / 2048, 1, 16);
  const Index height = std::clamp<Index>((1 << 17) / columns, 1, rows_per_read);
  Scratch<double, 512> memory(std::min(height, reader.rows()) * columns);
  for_each_learnt(weights, reader.rows(), height, [&](Index first, LearntRows rows) {
    const Index count = rows.back() + 1;
    const auto kept = static_cast<Index>(rows.size());
    Block<double> block = block_at(memory.data(), count, columns, count);
    if (reader.read(first, block)) return;  // The update reports this fault.
    for (Index i = 0; i < kept && kept < count; ++i) block.row(i) = block.row(rows.data()[i]);
    sample.add_block(read_only(block_at(memory.data(), kept, columns, count)),
                     first / height % step, step);
  });
}

}  // namespace blr::detail
