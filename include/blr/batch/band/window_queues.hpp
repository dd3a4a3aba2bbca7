#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

#include "blr/batch/band/band_reader.hpp"
#include "blr/simd/dispatch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Unsorted rows wait in a queue for each window, until they fill a panel.
template <Real T>
class WindowQueues {
 public:
  /// For about this many rows. The batch and the shifts of its border must outlive this.
  WindowQueues(const BandBatch<T>& batch, const Vector<T>& shifts, Index fields, Index rows)
      : batch_(batch),
        shifts_(shifts),
        fields_(fields),
        height_(height_for_queues(batch.shape, fields, rows)),
        counts_(static_cast<std::size_t>(batch.shape.windows.count())),
        values_(std::ssize(counts_) * fields * height_),
        stride_(round_up(height_ + batch.shape.columns(), line_count<T>) | line_count<T>),
        panel_(stride_ * (batch.shape.columns() + 1)) {}

  [[nodiscard]] Index count(Index window) const { return counts_.data()[window]; }

  /// Calls `empty(window)`, which must `unload` it, whenever a queue is full.
  template <std::invocable<Index> Empty>
  void add(const BandReader<T>& reader, Index rows, const Empty& empty) {
    const T* const* const from = reader.fields().data();
    int* const counts = counts_.data();
    T* const values = values_.data();
    const Index fields = fields_;
    const Index height = height_;
    for (Index i = 0; i < rows; ++i) {
      const Index window = reader.windows()[i];
      const int place = counts[window]++;
      T* const to = values + window * fields * height + place;
      to[0] = from[0][i];
      to[height] = from[1][i];
      for (Index f = 2; f < fields; ++f) to[f * height] = from[f][i];
      if (place + 1 == height) empty(window);
    }
  }

  /// Of the rows last unloaded from a queue.
  [[nodiscard]] T* tags(Index window) { return field(window, fields_ - 1); }

  /// Empties a queue into a panel of the window's columns, whose last rows repeat the first. The
  /// panel has a spare column, and room for as many more rows as it has columns.
  Columns<T> unload(Index window) {
    const BandShape& shape = batch_.shape;
    const Index count = std::exchange(counts_.data()[window], 0);
    const Columns<T> panel{panel_.data(), round_up(count, line_count<T>), stride_};
    if (count == 0) return panel;
    for (Index f = 0; f < fields_; ++f) {
      T* const values = field(window, f);
      std::fill(values + count, values + panel.rows, values[0]);
    }
    batch_.basis.write(window, field(window, 0),
                       block_at(panel.data, panel.rows, shape.windows.width, stride_));
    const Index given = shape.border - (batch_.has_targets ? 0 : shape.targets);
    Fastest::run<T>([&, panel]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index c = 0; c < shape.border; ++c) {
        const P shift = P::broadcast(shifts_.data()[c]);
        const T* const from = c < given ? field(window, c + 1) : nullptr;
        T* const to = panel[shape.windows.width + c];
        for (Index i = 0; i < panel.rows; i += P::lanes) {
          ((from ? P::load(from + i) : P::zero()) - shift).store(to + i);
        }
      }
    });
    return panel;
  }

 private:
  /// A panel should fit the first-level cache, and all the queues the second.
  static Index height_for_queues(const BandShape& shape, Index fields, Index rows) {
    constexpr Index panel_values = 3072;
    constexpr Index queued_values = 1 << 17;
    const Index windows = shape.windows.count();
    const Index fitting = std::min({panel_rows<T>, panel_values / shape.columns(),
                                    queued_values / windows / fields, 2 * (rows / windows)});
    return round_up(std::max<Index>(fitting, 32), line_count<T>) | line_count<T>;
  }

  [[nodiscard]] BLR_INLINE T* field(Index window, Index f) {
    return values_.data() + (window * fields_ + f) * height_;
  }

  const BandBatch<T>& batch_;
  const Vector<T>& shifts_;
  Index fields_;
  Index height_;
  std::vector<int> counts_;
  Scratch<T, 0> values_;
  Index stride_;
  Scratch<T, 0> panel_;
};

}  // namespace blr::detail
