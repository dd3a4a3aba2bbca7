#pragma once

// A table in the user's memory goes straight to the slivers, from either storage order, and is
// centred on the way. The features end on a line, and the one target comes just before them.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "blr/batch/dense/slivers.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI::detail {

/// The features of a source, but for a first column of ones, if their rows or their columns are
/// plain arrays. There must be three features or more.
template <Real T>
std::optional<StridedReader<T>> stored_inputs(const RowSource<T>& source, Index features) {
  const StoredColumn<T> second = source.stored_column(1);
  if (!second.data) return std::nullopt;
  const Index column_step = source.stored_column(2).data - second.data;
  if (second.step != 1 && column_step != 1) return std::nullopt;
  const T* const first = source.stored_column(0).data;
  return StridedReader<T>(first ? first : second.data, source.rows(),
                          first ? features : features - 1, second.step, column_step);
}

template <Real T>
class StoredTable {
  static constexpr Index line = line_count<T>;

 public:
  /// The source must have `stored_inputs`. Its columns change as in ColumnChange, with the first as
  /// the base.
  StoredTable(const RowSource<T>& source, Index features, const T* shifts, const T* slopes)
      : source_(source),
        inputs_(*stored_inputs(source, features)),
        targets_(source.stored_column(features)),
        ones_(features - inputs_.cols()),
        width_(round_up(features + 1, line)),
        offset_(width_ - features),
        target_shift_(shifts[features]),
        shifts_(Vector<T>::Zero(width_)),
        slopes_(Vector<T>::Zero(width_)),
        starts_(static_cast<std::size_t>(width_), zero_column<T>.data()),
        edge_(std::min(source.rows(), panel_rows<T>), line + 1) {
    std::copy_n(shifts + 1, features - 1, &shifts_(offset_ + 1));
    std::copy_n(slopes + 1, features - 1, &slopes_(offset_ + 1));
    std::fill_n(edge_.columns()[0], edge_.columns().stride, T{1});
  }

  [[nodiscard]] Prefetcher upcoming(Index first, Index count) const {
    count = std::min(count, source_.rows() - first);
    return count > 0 ? source_.upcoming(first, count) : Prefetcher();
  }

  /// `count` is whole lines. The first line of columns must have been packed once before.
  template <KernelBackend Backend>
  void pack(Index first, Index count, Slivers<T, Backend>& slivers) {
    const Columns<T> edge = edge_.columns();
    const Index step = inputs_.row_step();
    // Of a row-major table, the columns that do not fill a line go through a panel.
    const Index by_columns = step == 1 ? width_ : round_up(offset_ + ones_, line);
    const Index copied = step == 1 ? ones_ : std::max<Index>(by_columns - offset_, 1);
    if (copied > ones_) {
      static_cast<void>(
          inputs_.middle_columns(0, copied - ones_)
              .read(first, block_at(edge[ones_], count, copied - ones_, edge.stride)));
    }
    const T** const starts = starts_.data() + offset_;
    for (Index j = 0; j < std::max(copied, by_columns - offset_); ++j) {
      starts[j] = j < copied ? edge[j] : inputs_.column(j - ones_) + first;
    }

    const ColumnChange<T> change{shifts_.data(), slopes_.data(), starts[0], edge[line]};
    start_residuals<Backend>(first, count, change);
    if (by_columns < width_) {
      const T* const rows = inputs_.column(by_columns - offset_ - ones_) + first * step;
      slivers.pack_rows({rows, step}, count, {by_columns, width_}, change);
    }
    slivers.pack_columns({starts_.data(), count}, {offset_ & -line, by_columns}, change);
    slivers.set_column(offset_ - 1, change.residuals, count);
  }

 private:
  template <KernelBackend Backend>
  void start_residuals(Index first, Index count, const ColumnChange<T>& change) const {
    const T* targets = targets_.data + first * targets_.step;
    if (targets_.step != 1) {
      gather_values(targets, targets_.step, change.residuals, count);
      targets = change.residuals;
    }
    Backend::template run<T>([=, shift = &target_shift_]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index i = 0; i < count; i += P::lanes) {
        subtract_product(P::load(targets + i), P::broadcast_from(shift), P::load(change.base + i))
            .store(change.residuals + i);
      }
    });
  }

  const RowSource<T>& source_;
  StridedReader<T> inputs_;
  StoredColumn<T> targets_;
  Index ones_;
  Index width_;
  Index offset_;  // of the first feature in the slivers
  T target_shift_;
  Vector<T> shifts_;
  Vector<T> slopes_;
  std::vector<const T*> starts_;
  Panel<T> edge_;  // the copied columns, and then the residuals
};

}  // namespace blr::detail
