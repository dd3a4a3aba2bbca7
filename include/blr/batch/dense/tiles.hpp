#pragma once

// The register tile on which O(n³) work runs. It sums outer products: each turn loads a few packs
// from one operand, and multiplies them by a few scalars from the other.
//
//              scalars × packs   loads   multiply-adds
//   AVX-512          8 × 3         11         24
//   NEON             4 × 4          8         16
//   AVX2             4 × 3          7         12
//   SSE2             4 × 2          6          8

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>

#include "blr/core/index_range.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/pack_math.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Scalars in the narrowest tile that keeps the multipliers busy.
inline constexpr int tile_width = 4;

/// With fused multiply-adds on x86, three quarters of the registers hold sums. For NEON, GCC loads
/// all of a turn's operands at once, and would spill a larger tile.
template <Packed P>
inline constexpr int tile_scalars = sizeof(P) == 64 ? 8 : tile_width;
template <Packed P>
#if defined(__aarch64__)
inline constexpr int tile_packs_of = P::lanes == 1 ? 1 : 4;
#else
inline constexpr int tile_packs_of = P::lanes == 1 ? 1 : std::min(3, int{sizeof(P)} / 8);
#endif

/// What the code around the kernels needs to know of the tile.
struct TileShape {
  Index lanes;
  Index entries;
};

template <KernelBackend Backend, Real T>
TileShape tile_shape() {
  return Backend::template run<T>([]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    return TileShape{P::lanes, Index{P::lanes} * tile_packs_of<P> * tile_scalars<P>};
  });
}

/// So many columns of a panel fit in the second-level cache, with room to spare.
inline constexpr Index cached_columns = 96;

/// A matrix whose rows are cut into packs. Row k + 1 lies `step` after row k, and the pack that
/// starts at column j lies j · `spread` after the first. With a spread of 1 it is row-major.
template <Real T>
struct Operand {
  T* data;
  Index step;
  Index spread = 1;

  template <Packed P>
  [[nodiscard]] BLR_INLINE T* at(Index row, Index column) const {
    const Index lane = column & (P::lanes - 1);
    return data + row * step + (column - lane) * spread + lane;
  }

  /// The columns from the start of a line on.
  [[nodiscard]] Operand from(Index column) const { return {data + column * spread, step, spread}; }
};

/// sign · leftᵀ · right, for operands of `depth` rows.
template <Real T>
struct Product {
  Operand<const T> left;
  Operand<const T> right;
  Index depth;
  T sign;
};

/// A tile takes a new stream of prefetches after this many turns. Floats then start new sums too,
/// so that their rounding does not grow with the depth.
template <Real T>
inline constexpr Index tile_turns = std::same_as<T, float> ? 32 : 16;

/// *to += sign · sum
template <Packed P, Real Sum>
BLR_INLINE void add_pack(const P& sum, const P& sign, Sum* to) {
  if constexpr (std::same_as<Sum, typename P::Scalar>) {
    add_product(P::load(to), sign, sum).store(to);
  } else {
    std::array<typename P::Scalar, P::lanes> values;
    (sign * sum).store(values.data());
    constexpr int half = (P::lanes + 1) / 2;
    BLR_UNROLL
    for (int i = 0; i < P::lanes; i += half) {
      const auto part = convert<Sum>(Pack<typename P::Scalar, half>::load(values.data() + i));
      (Pack<Sum, half>::load(to + i) + part).store(to + i);
    }
  }
}

/// Adds `Height` rows from i on, and `Packs` packs of columns from j on. `to` starts at row i.
template <Packed P, int Height, int Packs, Real T, Real Sum>
BLR_INLINE void add_tile(const Product<T>& product, Index i, Index j, Operand<Sum> to,
                         Prefetcher& ahead) {
  constexpr bool restarts = std::same_as<T, float>;
  const T* left = product.left.template at<P>(0, i);
  const T* right = product.right.template at<P>(0, j);
  const Index left_gap = product.left.spread * P::lanes;
  const Index right_gap = product.right.spread * P::lanes;
  const Index left_step = product.left.step;
  const Index right_step = product.right.step;
  Sum* const corner = to.template at<P>(0, j);
  const Index to_gap = to.spread * P::lanes;

  Several<P, Height * Packs> sums{};
  Several<P, restarts ? Height * Packs : 1> totals{};
  for (Index done = 0, fetched = 0; done < product.depth; done += tile_turns<T>) {
    const Index turns = std::min(tile_turns<T>, product.depth - done);
    PrefetchStream stream = ahead.take(turns, right);
    // The rows of `to` may be far away.
    if (fetched < Height) {
      PrefetchStream target{reinterpret_cast<std::uintptr_t>(corner + fetched++ * to.step),
                            static_cast<std::uintptr_t>(to_gap) * sizeof(T)};
      constexpr int lines = std::same_as<Sum, T> ? Packs : 2 * Packs;
      BLR_UNROLL
      for (int p = 0; p < lines; ++p) target.advance<3>();
    }
    for (Index k = 0; k < turns; ++k, left += left_step, right += right_step) {
      stream.advance();
      Several<P, Packs> packs;
      BLR_UNROLL
      for (int p = 0; p < Packs; ++p) packs[p] = P::load(right + p * right_gap);
      BLR_UNROLL
      for (int r = 0; r < Height; ++r) {
        const P scalar = P::broadcast_from(left + r / P::lanes * left_gap + r % P::lanes);
        BLR_UNROLL
        for (int p = 0; p < Packs; ++p) {
          sums[r * Packs + p] = add_product(sums[r * Packs + p], scalar, packs[p]);
        }
      }
    }
    if constexpr (restarts) {
      BLR_UNROLL
      for (int s = 0; s < Height * Packs; ++s) {
        totals[s] = totals[s] + sums[s];
        sums[s] = P::zero();
      }
    }
  }
  const P sign = P::broadcast_from(&product.sign);
  Sum* row = corner;
  if constexpr (restarts) {
    for (Index r = 0; r < Height; ++r) {
      for (Index p = 0; p < Packs; ++p) {
        add_pack(totals[r * Packs + p], sign, row + r * to.step + p * to_gap);
      }
    }
  } else {
    BLR_UNROLL
    for (int r = 0; r < Height; ++r) {
      row += r > 0 ? to.step : 0;
      BLR_UNROLL
      for (int p = 0; p < Packs; ++p) add_pack(sums[r * Packs + p], sign, row + p * to_gap);
    }
  }
}

/// `add_tile` for the columns from j to `end` - 1, rounded up to whole packs.
template <Packed P, int Height, int Packs = tile_packs_of<P>, Real T, Real Sum>
BLR_INLINE void add_tiles(const Product<T>& product, Index i, Index j, Index end, Operand<Sum> to,
                          Prefetcher& ahead) {
  Index packs = (end - j + P::lanes - 1) / P::lanes;
  // Two tiles of two keep the multipliers busy; one of three and one of one do not.
  for (; packs >= Packs && (Packs != 3 || packs != 4); packs -= Packs, j += Packs * P::lanes) {
    add_tile<P, Height, Packs>(product, i, j, to, ahead);
  }
  if constexpr (Packs > 1) add_tiles<P, Height, (Packs + 1) / 2>(product, i, j, end, to, ahead);
}

enum class Wanted { all, upper };

/// Adds a block of the product to `to`, which starts at the block's first row and at column 0. The
/// block starts on a pack, and grows to whole packs and to whole pairs of rows. With
/// `Wanted::upper`, entries below the diagonal may be left out.
template <KernelBackend Backend, Real T, Real Sum>
void add_block(const Product<T>& product, IndexRange rows, IndexRange columns, Operand<Sum> to,
               Prefetcher& ahead, Wanted wanted = Wanted::all) {
  Backend::template run<T>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    for (Index i = rows.first; i < rows.end;) {
      const Index j = std::max(columns.first, wanted == Wanted::upper ? i & -P::lanes : 0);
      const Operand<Sum> strip{to.data + (i - rows.first) * to.step, to.step, to.spread};
      const auto try_height = [&]<int Height>() BLR_INLINE_LAMBDA {
        if (i % Height != 0 || i + Height > rows.end + 1) return false;
        add_tiles<P, Height>(product, i, j, columns.end, strip, ahead);
        i += Height;
        return true;
      };
      if constexpr (tile_scalars<P> == 8) {
        if (try_height.template operator()<8>()) continue;
      }
      if (!try_height.template operator()<4>()) try_height.template operator()<2>();
    }
  });
}

/// to[j] -= Σ_k a[k] · coefficients(k, j), for `width` columns of `to`, an even number, which are
/// laid out as those of `a`. `coefficients` is row-major.
template <KernelBackend Backend, Real T>
void subtract_combinations(Columns<T> a, Index depth, const T* coefficients, Index width, T* to) {
  Prefetcher none;
  add_block<Backend>(Product<T>{{coefficients, width}, {a.data, a.stride}, depth, -1}, {0, width},
                     {0, a.rows}, Operand<T>{to, a.stride}, none);
}

template <Real T>
using TileCoefficients = std::array<T, cached_columns * row_group>;

}  // namespace blr::detail
