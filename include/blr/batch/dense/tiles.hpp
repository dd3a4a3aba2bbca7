#pragma once

// The two register tiles on which all O(n³) work runs. One takes dot products of columns; the
// other subtracts combinations of columns. Both are `tile_width` columns wide, and as tall as the
// registers allow.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "blr/core/threads.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/prefetch.hpp"
#include "blr/simd/transpose.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr int tile_width = 4;

/// Three quarters of the registers hold sums, and the rest hold operands.
template <Packed P>
inline constexpr int tile_height = P::lanes == 1 ? 1 : Registers<P>::count * 3 / 4 / tile_width;

template <Packed P>
using TileRow = Several<P, tile_width>;

template <int Step, Packed P>
BLR_INLINE P fold_pair(const P& a, const P& b) {
  return a.template shuffle<swapped_lane<P::lanes, Step, false>>(b) +
         a.template shuffle<swapped_lane<P::lanes, Step, true>>(b);
}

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

/// to[j] -= Σ_k a[k] · coefficients(k, j), for `Height` packs of rows from `row` on.
template <Packed P, int Height, Real T>
BLR_INLINE void combine_tile(Columns<T> a, Index depth, const T* coefficients, T* to, Index row) {
  Several<TileRow<P>, Height> sums;
  const auto each_sum = [&](const auto& visit) BLR_INLINE_LAMBDA {
    BLR_UNROLL
    for (int j = 0; j < tile_width; ++j) {
      BLR_UNROLL
      for (int i = 0; i < Height; ++i) {
        visit(sums[i][j], to + j * a.stride + row + i * P::lanes);
      }
    }
  };
  each_sum([](P& sum, const T* at) BLR_INLINE_LAMBDA { sum = P::load(at); });
  for (Index k = 0; k < depth; ++k) {
    Several<P, Height> left;
    BLR_UNROLL
    for (int i = 0; i < Height; ++i) {
      left[i] = P::load(a[k] + row + i * P::lanes);
    }
    BLR_UNROLL
    for (int j = 0; j < tile_width; ++j) {
      const P right = P::broadcast_from(coefficients + k * tile_width + j);
      BLR_UNROLL
      for (int i = 0; i < Height; ++i) {
        sums[i][j] = subtract_product(sums[i][j], left[i], right);
      }
    }
  }
  each_sum([](const P& sum, T* at) BLR_INLINE_LAMBDA { sum.store(at); });
}

/// `combine_tile` for all rows. `coefficients` is depth x tile_width, row-major, with a
/// line to spare.
template <Packed P, int Height = tile_height<P>, Real T>
BLR_INLINE void combine_tiles(Columns<T> a, Index depth, const T* coefficients, T* to,
                              Index row = 0) {
  for (; row + Height * P::lanes <= a.rows; row += Height * P::lanes) {
    combine_tile<P, Height>(a, depth, coefficients, to, row);
  }
  if constexpr (Height > 1) combine_tiles<P, (Height + 1) / 2>(a, depth, coefficients, to, row);
}

template <KernelBackend Backend, Real T>
void subtract_combinations(Columns<T> a, Index depth, const T* coefficients, T* to) {
  Backend::template run<T>([=]<Packed P>(Registers<P>)
                               BLR_INLINE_LAMBDA { combine_tiles<P>(a, depth, coefficients, to); });
}

/// So many columns of a panel fit in the second-level cache, with room to spare.
inline constexpr Index cached_columns = 96;

template <Real T>
using TileCoefficients = std::array<T, cached_columns * tile_width + line_count<T>>;

/// The schedule that substitution and factorisation share. Each tile of columns loses a
/// combination of all the columns before it, one cached run at a time, through
/// `subtract(first, depth, tile)`; then `finish(tile)` deals with the tile's own columns. With
/// `share`, threads divide the tiles past each run.
template <std::invocable<Index, Index, Index> Subtract, std::invocable<Index> Finish>
void sweep_tiles(Index columns, const Subtract& subtract, const Finish& finish,
                 bool share = false) {
  for (Index first = 0; first < columns; first += cached_columns) {
    const Index end = std::min(first + cached_columns, columns);
    for (Index tile = first; tile < end; tile += tile_width) {
      if (tile > first) subtract(first, tile - first, tile);
      finish(tile);
    }
    const Index rest = columns - end;
    const Index side = std::min<Index>(rest, 4096);  // so that the work fits a 32-bit Index
    run_each((rest + tile_width - 1) / tile_width, share ? cached_columns * side * side / 2 : 0,
             [&](Index i) { subtract(first, cached_columns, end + i * tile_width); });
  }
}

}  // namespace blr::detail
