#pragma once

// The Gram matrix of up to four columns. Here a pass costs no more than its reading, so the columns
// are centred in the registers, and the rows need not come a panel at a time.

#include <algorithm>

#include "blr/batch/dense/dot_tiles.hpp"

namespace blr::inline BLR_ABI::detail {

/// Columns that change as in Centring, of which the last is the target.
template <Real T>
struct TinyTable {
  ColumnList<T> columns;
  Index size;
  const T* shifts;
  const T* slopes;
  bool repeats_base = false;  ///< the first column is one line, over and over
};

template <Packed P, int Size, Real T, Real Sum>
BLR_INLINE void add_tiny_gram(const TinyTable<T>& table, Sum* to, Index to_stride,
                              Prefetcher& ahead) {
  constexpr int last = Size - 1;
  const ColumnList<T> from = table.columns;
  const Index base_mask = table.repeats_base ? 0 : -1;
  for (Index first = 0; first < from.rows; first += panel_rows<T>) {
    Several<TileRow<P>, Size> sums{};
    const Index end = std::min(first + panel_rows<T>, from.rows);
    Several<PrefetchStream, Size> streams;
    BLR_UNROLL
    for (int j = 0; j < Size; ++j) streams[j] = ahead.take(panel_rows<T> / P::lanes, to);
    for (Index row = first; row < end; row += P::lanes) {
      BLR_UNROLL
      for (int j = 0; j < Size; ++j) streams[j].advance();
      Several<P, Size> z;
      z[0] = P::load(from[0] + (row & base_mask));
      BLR_UNROLL
      for (int j = 1; j < Size; ++j) {
        z[j] = subtract_product(P::load(from[j] + row), P::broadcast_from(table.shifts + j), z[0]);
      }
      BLR_UNROLL
      for (int j = 1; j < last; ++j) {
        z[last] = subtract_product(z[last], P::broadcast_from(table.slopes + j), z[j]);
      }
      BLR_UNROLL
      for (int j = 0; j < Size; ++j) {
        BLR_UNROLL
        for (int i = 0; i < j + 1; ++i) sums[i][j] = add_product(sums[i][j], z[i], z[j]);
      }
    }
    BLR_UNROLL
    for (int i = 0; i < Size; ++i) add_lanes(sums[i], to + i * to_stride);
  }
}

/// Adds to the upper triangle of the row-major `to`. The size is from 2 to `tile_width`.
template <KernelBackend Backend, Real T, Real Sum>
void add_tiny_gram(const TinyTable<T>& table, Sum* to, Index to_stride, Prefetcher ahead) {
  Backend::template run<T>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    if (table.size == 2) return add_tiny_gram<P, 2>(table, to, to_stride, ahead);
    if (table.size == 3) return add_tiny_gram<P, 3>(table, to, to_stride, ahead);
    add_tiny_gram<P, 4>(table, to, to_stride, ahead);
  });
}

}  // namespace blr::detail
