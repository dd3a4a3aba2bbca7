#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Where a lane comes from when two rows `Step` apart swap their off-diagonal blocks.
template <int Lanes, int Step, bool Upper>
constexpr int swapped_lane(int lane) {
  const bool from_second = (lane & Step) != 0;
  return (from_second ? Lanes : 0) + (Upper ? lane | Step : lane & ~Step);
}

/// Adds the lanes that are `Step` apart. Where that bit of a lane is set, the sum is of b.
template <int Step, Packed P>
BLR_INLINE P fold_pair(const P& a, const P& b) {
  return a.template shuffle<swapped_lane<P::lanes, Step, false>>(b) +
         a.template shuffle<swapped_lane<P::lanes, Step, true>>(b);
}

template <Packed P, int Step = P::lanes / 2>
BLR_INLINE void transpose_square(std::array<P, P::lanes>& rows) {
  if constexpr (Step > 0) {
    BLR_UNROLL
    for (std::size_t i = 0; i < P::lanes; ++i) {
      if ((i & Step) != 0) continue;
      const P first = rows[i];
      const P second = rows[i + Step];
      rows[i] = first.template shuffle<swapped_lane<P::lanes, Step, false>>(second);
      rows[i + Step] = first.template shuffle<swapped_lane<P::lanes, Step, true>>(second);
    }
    transpose_square<P, Step / 2>(rows);
  }
}

template <Packed P, Real T>
BLR_INLINE void transpose_tiles(const T* from, Index from_stride, T* to, Index to_stride,
                                Index rows, Index columns) {
  constexpr Index lanes = P::lanes;
  if constexpr (lanes > 1) {
    if (rows < lanes || columns < lanes) {
      using Half = Pack<T, P::lanes / 2>;
      return transpose_tiles<Half>(from, from_stride, to, to_stride, rows, columns);
    }
  }
  // The last tile each way overlaps the one before it, so there is no remainder.
  for (Index next_row = 0; next_row < rows; next_row += lanes) {
    const Index row = std::min(next_row, rows - lanes);
    // The next rows are usually in the second-level cache by now; this brings them to the first.
    constexpr std::uintptr_t lead_bytes = 2048;
    PrefetchStream ahead{reinterpret_cast<std::uintptr_t>(from + row * from_stride) + lead_bytes,
                         cache_line};
    for (Index next_column = 0; next_column < columns; next_column += lanes) {
      const Index column = std::min(next_column, columns - lanes);
      unrolled<sizeof(P) * P::lanes / cache_line>([&](auto)
                                                      BLR_INLINE_LAMBDA { ahead.advance<3>(); });
      std::array<P, P::lanes> tile;
      const T* source = from + row * from_stride + column;
      BLR_UNROLL
      for (P& part : tile) part = P::load(std::exchange(source, source + from_stride));
      transpose_square(tile);
      T* target = to + column * to_stride + row;
      BLR_UNROLL
      for (const P& part : tile) part.store(std::exchange(target, target + to_stride));
    }
  }
}

/// Where a column's lane comes from, in dense rows of `Width`: from the first two packs, or else
/// from the third.
template <int Lanes, int Width, int Column, bool Third>
constexpr int interleaved_lane(int lane) {
  const int place = lane * Width + Column;
  if (place < 2 * Lanes) return Third ? lane : place;
  return Third ? place - Lanes : 0;
}

template <Packed P, int Width, Real T>
BLR_INLINE void deinterleave_packs(const T* from, T* to, Index to_stride, Index rows) {
  constexpr std::uintptr_t lead_bytes = 4096;
  PrefetchStream ahead{reinterpret_cast<std::uintptr_t>(from) + lead_bytes, sizeof(P)};
  for (Index next_row = 0; next_row < rows; next_row += P::lanes) {
    const Index row = std::min(next_row, rows - P::lanes);
    const T* const packs = from + row * Width;
    const P first = P::load(packs);
    const P second = P::load(packs + P::lanes);
    const P last = P::load(packs + (Width - 1) * P::lanes);
    unrolled<Width>([&](auto j) BLR_INLINE_LAMBDA {
      ahead.advance<3>();
      first.template shuffle<interleaved_lane<P::lanes, Width, decltype(j)::value, false>>(second)
          .template shuffle<interleaved_lane<P::lanes, Width, decltype(j)::value, true>>(last)
          .store(to + j * to_stride + row);
    });
  }
}

/// `transpose` for two or three columns with no gaps between the rows, which fill any pack.
template <KernelBackend Backend = Fastest, Real T>
void deinterleave(const T* from, T* to, Index to_stride, Index rows, Index columns) {
  Backend::template run<T>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    if (columns == 2) return deinterleave_packs<P, 2>(from, to, to_stride, rows);
    deinterleave_packs<P, 3>(from, to, to_stride, rows);
  });
}

/// Copies a row-major block into a column-major one.
template <KernelBackend Backend = Fastest, Real T>
void transpose(const T* from, Index from_stride, T* to, Index to_stride, Index rows,
               Index columns) {
  // Wider tiles cost more shuffles for each value than they save in loads.
  Backend::template run<T, 32>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    transpose_tiles<P>(from, from_stride, to, to_stride, rows, columns);
  });
}

}  // namespace blr::detail
