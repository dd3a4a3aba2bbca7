#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <vector>

#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Reads a source a panel at a time, as a list of columns. A column that the source stores stays
/// where it is until it is changed.
template <Real T, Real Scalar>
class ColumnReader {
 public:
  ColumnReader(const RowSource<Scalar>& source, Index size)
      : reader_(source, size), size_(size), starts_(static_cast<std::size_t>(padded_size(size))) {
    use_panel();
    // In a wider table, columns that are unaligned and far apart cost more than a copy does.
    constexpr Index widest = 42;
    is_in_place_ = size <= widest && source.stored_column(size - 1).data != nullptr;
    for (Index j = 0; j < size && is_in_place_; ++j) {
      is_in_place_ = source.stored_column(j).step == 1;
    }
  }

  /// All columns go to the panel.
  void copy(Index first, Index end) {
    reader_.read(first, end);
    use_panel();
  }

  void locate(Index first, Index end) {
    const RowSource<Scalar>& source = reader_.source();
    const Index count = std::min(end - first, panel_rows<T>);
    if constexpr (std::same_as<T, Scalar>) {
      if (count % line_count<T> == 0 && is_in_place_) {
        panel().start(count);
        for (Index j = 0; j < size_; ++j) {
          const T* const column = source.stored_column(j).data;
          if (!column) std::fill_n(panel().columns()[j], count, T{1});
          starts_.data()[j] = column ? column + first : panel().columns()[j];
        }
        return;
      }
    }
    copy(first, end);
  }

  /// Whether the columns were left in the source, where they go on past the panel's rows.
  [[nodiscard]] bool is_located() {
    return starts_.data()[size_ - 1] != panel().columns()[size_ - 1];
  }

  /// After `column` of the panel has been written.
  void use_panel(Index column) { starts_.data()[column] = panel().columns()[column]; }

  /// Padded with columns of zeros, as a panel is.
  [[nodiscard]] ColumnList<T> columns() { return {starts_.data(), panel().columns().rows}; }
  [[nodiscard]] const RowSource<Scalar>& source() const { return reader_.source(); }
  [[nodiscard]] Panel<T>& panel() { return reader_.panel(); }
  [[nodiscard]] Prefetcher upcoming(Index first) const { return reader_.upcoming(first); }
  void apply_weights() { reader_.apply_weights(); }

 private:
  void use_panel() {
    for (Index j = 0; j < padded_size(size_); ++j) use_panel(j);
  }

  PanelReader<T, Scalar> reader_;
  Index size_;
  std::vector<const T*> starts_;
  bool is_in_place_;
};

}  // namespace blr::detail
