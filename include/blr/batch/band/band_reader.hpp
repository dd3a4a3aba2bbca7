#pragma once

// Compact rows as a band sees them: the coordinate of one local basis, and a border. Any other
// local basis is written out in full, as part of that border.

#include <algorithm>
#include <array>
#include <vector>

#include "blr/batch/band/band.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// A batch of compact rows, and the basis that makes its band.
template <Real T>
struct BandBatch {
  const LocalLayout<T>& layout;
  const LocalBasis<T>& basis;
  const RowSource<T>& source;
  BandShape shape;
  bool has_targets;  ///< whether the source has them
};

template <Real T>
class BandReader {
 public:
  static constexpr Index height = 256;

  /// The batch must outlive this.
  explicit BandReader(const BandBatch<T>& batch)
      : batch_(batch),
        compact_size_(batch.layout.compact_size() + (batch.has_targets ? batch.shape.targets : 0)),
        values_(stride * (compact_size_ + batch.shape.border + 1)),
        fields_(1) {
    Index spare = compact_size_ + 1;
    const auto add_dense = [&](Index c, Index /*feature*/) { fields_.push_back(column(c)); };
    const auto add_local = [&](Index c, const LocalBasis<T>& basis) {
      if (&basis == &batch.basis) {
        fields_.front() = column(c);
        return;
      }
      others_.push_back({&basis, c, spare});
      for (Index j = 0; j < basis.windows().size; ++j) fields_.push_back(column(spare++));
    };
    batch.layout.for_each_column(add_dense, add_local);
    for (Index c = batch.layout.compact_size(); c < compact_size_; ++c) {
      fields_.push_back(column(c));
    }
    if (batch.source.is_weighted() || !batch.has_targets) fields_.push_back(tags());
  }

  /// Of the rows last read: the coordinates, the columns of the border that the source has, and
  /// then the tags, unless they would all be 1.
  [[nodiscard]] const std::vector<const T*>& fields() const { return fields_; }
  [[nodiscard]] const int* windows() const { return windows_.data(); }

  /// The weight of each row. Where there are no targets, the caller may write anything here.
  [[nodiscard]] T* tags() { return column(compact_size_); }

  /// Reads the rows from `first` to `end`, or as many as fit, and returns their number.
  Index read(Index first, Index end) {
    const Index count = std::min(height, end - first);
    batch_.source.read(first, block_at(column(0), count, compact_size_, stride), tags());
    for (const OtherBasis& other : others_) write_out(other, count);
    batch_.basis.locate(fields_.front(), count, windows_.data());
    return count;
  }

 private:
  static constexpr Index stride = height + line_count<T>;

  struct OtherBasis {
    const LocalBasis<T>* basis;
    Index from;
    Index to;
  };

  [[nodiscard]] T* column(Index c) { return values_.data() + c * stride; }

  void write_out(const OtherBasis& other, Index count) {
    const auto [size, width, step] = other.basis->windows();
    Scratch<T> memory(width * stride);
    const T* const values = memory.data();
    int* const starts = windows_.data();
    other.basis->write_each(column(other.from), starts,
                            block_at(memory.data(), count, width, stride));
    T* const to = column(other.to);
    std::fill_n(to, stride * size, T{0});
    for (Index j = 0; j < width; ++j) {
      for (Index i = 0; i < count; ++i) to[(starts[i] + j) * stride + i] = values[j * stride + i];
    }
  }

  const BandBatch<T>& batch_;
  Index compact_size_;
  Scratch<T, 0> values_;  // on the heap, so that a move leaves it in place
  std::vector<const T*> fields_;
  std::vector<OtherBasis> others_;
  std::array<int, height> windows_{};
};

}  // namespace blr::detail
