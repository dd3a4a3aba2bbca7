#pragma once

// Reflections for a wide panel. A block of pivots is worked out on its own columns V. The later
// columns X stay in slivers, and meet it in two products: VᵀX, from which the multiples L of V that
// they lose follow row by row, and then X -= V L.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "blr/batch/dense/reflections.hpp"
#include "blr/batch/dense/slivers.hpp"
#include "blr/batch/dense/tiles.hpp"

namespace blr::inline BLR_ABI::detail {

/// With fewer columns, the blocks' own take most of the time.
inline constexpr Index fewest_blocked_columns = 192;

template <Real T, KernelBackend Backend>
class BlockReflector {
 public:
  BlockReflector(TriangleView<T> factor, Columns<T> panel)
      : factor_(factor),
        panel_(panel),
        later_(panel.rows, factor.size()),
        tables_(width * stride * 2),
        starts_(static_cast<std::size_t>(padded_size(factor.size()))) {}

  /// As `reflect_columns`.
  Index run(Index first) {
    const Index size = factor_.size();
    pack({first, padded_size(size)});
    for (; first < factor_.height(); first += width) {
      const IndexRange block{first, std::min(first + width, padded_size(factor_.height()))};
      std::array<Reflections<T>, width / row_group> reflections;
      const Index end = std::min(block.end, size);
      later_.unpack_columns(panel_, block);
      const Index stop =
          reflect_columns<Backend>(factor_, panel_, {first, end}, Prefetcher(), reflections.data());
      if (stop > first) apply(block, reflections.data());
      if (stop < end || end >= factor_.height()) {
        later_.unpack_columns(panel_, {block.end, padded_size(size)});
        return stop < end ? stop : size;
      }
    }
    return size;
  }

 private:
  static constexpr Index width = 32;
  static constexpr Index stride = cached_columns + row_group;

  void pack(IndexRange columns) {
    for (Index j = columns.first; j < columns.end; ++j) starts_.data()[j] = panel_[j];
    later_.pack_columns({starts_.data(), panel_.rows}, columns);
  }

  void apply(IndexRange block, const Reflections<T>* reflections) {
    const Index count = block.end - block.first;
    const Operand<T> overlaps{tables_.data(), stride};                 // VᵀV
    const Operand<T> losses{tables_.data() + width * stride, stride};  // VᵀX, and then L
    const Operand<const T> vectors = later_.operand().from(block.first);
    Prefetcher none;
    const auto multiply = [&](Index j, Index columns, Operand<T> to) {
      std::fill_n(to.data, count * stride, T{0});
      add_block<Backend>(Product<T>{vectors, later_.operand().from(j), panel_.rows, 1}, {0, count},
                         {0, columns}, to, none, j == block.first ? Wanted::upper : Wanted::all);
    };
    pack(block);
    multiply(block.first, count, overlaps);
    for (Index j = block.end; j < factor_.size(); j += cached_columns) {
      const Index columns = std::min(cached_columns, padded_size(factor_.size()) - j);
      multiply(j, columns, losses);
      for (Index k = 0; k < count; k += row_group) {
        T* const group = losses.data + k * stride;
        if (k > 0) {
          add_block<Backend>(Product<T>{{overlaps.data, stride}, {losses.data, stride}, k, -1},
                             {k, k + row_group}, {0, columns}, Operand<T>{group, stride}, none);
        }
        Backend::template run<T>(
            [=, u = factor_.row(block.first + k) + j,
             u_stride = factor_.stride(block.first + k)]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
              for (Index c = 0; c < columns; c += P::lanes) {
                reflect_rows<P>(reflections[k / row_group], group + c, stride, u + c, u_stride);
              }
            });
      }
      add_block<Backend>(
          Product<T>{{panel_[block.first], panel_.stride}, {losses.data, stride}, count, -1},
          {0, panel_.rows}, {0, columns}, later_.target().from(j), none);
    }
  }

  TriangleView<T> factor_;
  Columns<T> panel_;
  Slivers<T, Backend> later_;
  Scratch<T, 1> tables_;
  std::vector<const T*> starts_;
};

/// Absorbs a panel whose squares the trace already counts, and destroys it. `row` is padded room
/// for one row. No pivot may be infinite. Columns before `first`, which starts a group, count as
/// zero.
template <KernelBackend Backend, Real T>
void absorb_counted_panel(TriangleView<T> factor, Panel<T>& panel, T* row, const Prefetcher& ahead,
                          Index first = 0) {
  const Index size = factor.size();
  const Columns<T> columns = panel.columns();
  for (Index rotated = 0; rotated < panel.rows();) {
    const bool is_wide = factor.height() - first >= fewest_blocked_columns && panel.rows() >= 32;
    const Index stop = is_wide ? BlockReflector<T, Backend>(factor, columns).run(first)
                               : reflect_columns<Backend, T>(factor, columns, {first, size}, ahead);
    if (stop == size) return add_squares(columns, factor.height(), size, factor.pivots());
    // Rotate enough rows to fill the factor, and try again with the rest.
    first = stop & -row_group;
    std::fill(columns[first], columns[stop], T{0});
    for (const Index end = std::min(panel.rows(), rotated + factor.height() + row_group);
         rotated < end; ++rotated) {
      for (Index j = first; j < padded_size(size); ++j) {
        row[j] = std::exchange(columns[j][rotated], 0);
      }
      absorb_counted_row<Backend>(factor, row, first, T{1});
    }
  }
}

}  // namespace blr::detail
