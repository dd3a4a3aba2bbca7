#pragma once

// A register tile of dot products of columns, for tables so narrow that to pack them for the tile
// of outer products would cost more than it saves.

#include <algorithm>
#include <array>
#include <cstdint>

#include "blr/batch/dense/tiles.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/prefetch.hpp"
#include "blr/simd/transpose.hpp"

namespace blr::inline BLR_ABI::detail {

/// As many sums as the tile of outer products has.
template <Packed P>
inline constexpr int tile_height = tile_packs_of<P>* tile_scalars<P> / tile_width;

template <Packed P>
using TileRow = Several<P, tile_width>;

/// to[j] += the sum of the lanes of row[j].
template <Packed P, Real Sum>
BLR_INLINE void add_lanes(const TileRow<P>& row, Sum* to) {
  if constexpr (P::lanes < tile_width) {
    BLR_UNROLL
    for (int j = 0; j < tile_width; ++j) {
      to[j] += row[j].sum();
    }
  } else {
    using Part = Pack<typename P::Scalar, tile_width>;
    using Sums [[maybe_unused]] = Pack<Sum, tile_width>;
    std::array<typename P::Scalar, P::lanes> folded;
    fold_pair<2>(fold_pair<1>(row[0], row[1]), fold_pair<1>(row[2], row[3])).store(folded.data());
    Part total = Part::load(folded.data());
    BLR_UNROLL
    for (int part = 0; part < P::lanes / tile_width - 1; ++part) {
      total = total + Part::load(folded.data() + (part + 1) * tile_width);
    }
#if defined(__GNUC__)
    (Sums::load(to) + Sums{__builtin_convertvector(total.value, typename Sums::Native)}).store(to);
#endif
  }
}

/// to(i, j) += a[i] · b[j], for `Height` columns of a and a tile's width of b. `to` is row-major.
template <Packed P, int Height, ColumnSet C, Real Sum>
BLR_INLINE void dot_tile(C a, C b, Sum* to, Index to_stride, Prefetcher& ahead) {
  Several<TileRow<P>, Height> sums{};
  PrefetchStream stream = ahead.take(a.rows / P::lanes, b[0]);
  // The sums of the next tile, which in a large Gram matrix are far away.
  PrefetchStream sums_ahead{reinterpret_cast<std::uintptr_t>(to) + cache_line,
                            static_cast<std::uintptr_t>(to_stride) * sizeof(Sum)};
  BLR_UNROLL
  for (int turn = 0; turn < Height; ++turn) {
    sums_ahead.advance();
  }
  for (Index row = 0; row < a.rows; row += P::lanes) {
    stream.advance();
    Several<P, Height> left;
    BLR_UNROLL
    for (int i = 0; i < Height; ++i) {
      left[i] = P::load(a[i] + row);
    }
    BLR_UNROLL
    for (int j = 0; j < tile_width; ++j) {
      const P right = P::load(b[j] + row);
      BLR_UNROLL
      for (int i = 0; i < Height; ++i) {
        sums[i][j] = add_product(sums[i][j], left[i], right);
      }
    }
  }
  BLR_UNROLL
  for (int i = 0; i < Height; ++i) {
    add_lanes(sums[i], to + i * to_stride);
  }
}

/// `dot_tile` for `count` columns of a.
template <Packed P, int Height = tile_height<P>, ColumnSet C, Real Sum>
BLR_INLINE void dot_tiles(C a, Index count, C b, Sum* to, Index to_stride, Prefetcher& ahead) {
  Index i = 0;
  // Two tiles of two keep the multipliers busy; one of three and one of one do not.
  for (; i + Height <= count && (Height != 3 || count - i != 4); i += Height) {
    dot_tile<P, Height>(a.from(i), b, to + i * to_stride, to_stride, ahead);
  }
  if constexpr (Height > 1) {
    dot_tiles<P, (Height + 1) / 2>(a.from(i), count - i, b, to + i * to_stride, to_stride, ahead);
  }
}

/// to[j] += a[j] · a[j], for j from `first` to `end` - 1.
template <ColumnSet C, Real Sum>
void add_squares(C a, Index first, Index end, Sum* to) {
  for (Index j = first; j < end; ++j) to[j] += dot(a[j], a[j], a.rows);
}

/// The products among the first `Width` columns. Entries past them get zero added.
template <Packed P, int Width, Real T, Real Sum>
BLR_INLINE void diagonal_tile(ColumnList<T> a, Sum* to, Index to_stride, Prefetcher& ahead) {
  Several<TileRow<P>, Width> sums{};
  PrefetchStream stream = ahead.take(a.rows / P::lanes, a[0]);
  for (Index row = 0; row < a.rows; row += P::lanes) {
    stream.advance();
    Several<P, Width> x;
    BLR_UNROLL
    for (int j = 0; j < Width; ++j) {
      x[j] = P::load(a[j] + row);
      BLR_UNROLL
      for (int i = 0; i < j + 1; ++i) {
        sums[i][j] = add_product(sums[i][j], x[i], x[j]);
      }
    }
  }
  BLR_UNROLL
  for (int i = 0; i < Width; ++i) {
    add_lanes(sums[i], to + i * to_stride);
  }
}

/// Adds the products of `count` columns to the first `height` rows of the upper triangle of the
/// row-major `to`.
template <Packed P, Real T, Real Sum>
BLR_INLINE void add_gram(ColumnList<T> a, Index height, Index count, Sum* to, Index to_stride,
                         Prefetcher ahead) {
  ahead.pace(height * (2 * count - height + tile_width) / (2 * tile_width * tile_height<P>)+1,
             a.rows / P::lanes);
  // The odd columns come first, where they need one small tile and no more.
  const Index odd = height % tile_width;
  unrolled<tile_width - 1>([&](auto width) BLR_INLINE_LAMBDA {
    if (odd == width + 1) diagonal_tile<P, width + 1>(a, to, to_stride, ahead);
  });
  for (Index first = 0; first < height;) {
    const Index end = std::min(height, std::max(first, odd) + cached_columns);
    for (Index j = std::max(first, odd); j < count; j += tile_width) {
      dot_tiles<P>(a.from(first), std::min(j, end) - first, a.from(j), to + first * to_stride + j,
                   to_stride, ahead);
      if (j < end) {
        diagonal_tile<P, tile_width>(a.from(j), to + j * to_stride + j, to_stride, ahead);
      }
    }
    first = end;
  }
}

}  // namespace blr::detail
