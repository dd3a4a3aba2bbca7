#pragma once

// The root-free Givens rotations of W. M. Gentleman (1973), and method C1 of Gill, Golub, Murray
// and Saunders (1974). With p = U⁻ᵀx and t(i) = 1/w + Σ_{k ≤ i} p(k)² / d(k), pivot i grows by the
// factor t(i) / t(i - 1), and row i of U gains p(i) / (d(i) t(i)) times what is left of x.
//
// No division or test is on the path from one pivot to the next. Each pivot has divisions of its
// own: if a pack of pivots shared them, the next row would have to wait for the whole pack.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The short form of the rotation loses the digits of this factor, as Gill et al. show.
inline constexpr int max_short_form_growth = 4;

/// A weight below this is moved into its row, so that neither leaves the scalar's range.
template <Real T>
inline constexpr T min_row_weight = static_cast<T>(1e-30L);

template <int Last, int Lanes>
constexpr int lanes_above(int lane) {
  return lane > Last ? lane : Lanes + lane;
}

/// Volatile keeps compilers from merging neighbours into a pack, for which the next row would wait.
template <Real T>
BLR_INLINE void grow_pivot(T* pivot, T p, T weight) {
  *static_cast<volatile T*>(pivot) = *pivot + p * weight * p;
}

/// The short form, for the pivots before `end`. Row `end` of U is zero. The pack of x on the
/// diagonal and the next stay in registers.
template <Packed P, int Size = Dynamic>
class ShortRotations {
  using T = typename P::Scalar;
  using Spread = Several<P, rows_per_step<P>>;
  static constexpr int step = rows_per_step<P>;

 public:
  BLR_INLINE ShortRotations(TriangleView<T> factor, T* x, Index end, T weight)
      : weight_(weight), factor_(factor), x_(x), end_(end), inverse_(1 / weight) {}

  /// Of what is left of the row, and its reciprocal t.
  [[nodiscard]] BLR_INLINE T weight() const { return weight_; }
  [[nodiscard]] BLR_INLINE T inverse_weight() const { return inverse_; }

  /// Starts at the start of a pack. Returns `end`, or the first pivot that would grow too much.
  BLR_INLINE Index run(Index i) {
    head_ = P::load(x_ + i);
    int lanes = P::lanes;
    if constexpr (Size == Dynamic) {
      while (lanes == P::lanes && i + P::lanes <= end_) lanes = rotate_whole_pack(i);
    } else {
      for_each_pack<P, Size>(0, Size - P::lanes, [&](Index first) BLR_INLINE_LAMBDA {
        if (lanes == P::lanes) lanes = rotate_whole_pack(i = first);
      });
    }
    if (lanes == P::lanes) [[likely]] {
      if constexpr (Size != Dynamic) i = (Size - 1) & -P::lanes;
      lanes = rotate_from<0, false>(factor_.row(i), factor_.stride(i), i);
      head_.store(x_ + i);
    }
    return std::min(i + lanes, end_);
  }

 private:
  BLR_INLINE int rotate_whole_pack(Index& i) {
    next_ = P::load(x_ + i + P::lanes);
    const int lanes = rotate_from<0, true>(factor_.row(i), factor_.stride(i), i);
    if (lanes == P::lanes) [[likely]] {
      head_ = next_;
      i += P::lanes;
    } else {
      head_.store(x_ + i);
      next_.store(x_ + i + P::lanes);
    }
    return lanes;
  }

  /// Returns the lane at which it stopped, in the pack that starts at i.
  template <int Lane, bool IsWhole>
  BLR_INLINE int rotate_from(T* rows, Index stride, Index i) {
    if constexpr (Lane == P::lanes || (step == 1 && !IsWhole)) {
      return Lane;
    } else {
      if (!IsWhole && i + Lane >= end_) return Lane;
      const SubstitutionStep<P, Lane, true> solved(rows + i, stride, head_);
      const bool is_pair = step == 2 && (IsWhole || (Lane + 2 < P::lanes && i + Lane + 1 < end_));
      Spread gains;
      if (!grow_pivots(factor_.pivots() + i + Lane, is_pair, solved.entry, gains)) [[unlikely]] {
        return Lane;
      }
      head_ = solved.after[step - 1];
      update_diagonal<Lane>(rows + i, gains[0], solved.after[0]);
      if (is_pair) update_diagonal<Lane + 1>(rows + stride + i, gains[step - 1], head_);
      if constexpr (IsWhole) update(rows + i + P::lanes, stride, solved.spread, gains, next_);
      for_each_pack<P, Size>(i + (IsWhole ? 2 : 1) * P::lanes, factor_.size(),
                             [&](Index j) BLR_INLINE_LAMBDA {
                               fetch_next_rows(rows + j, stride);
                               P rest = P::load(x_ + j);
                               update(rows + j, stride, solved.spread, gains, rest);
                               rest.store(x_ + j);
                             });
      return rotate_from<Lane + step, IsWhole>(rows + step * stride, stride, i);
    }
  }

  // A zero pivot makes the growth infinite or NaN.
  BLR_INLINE bool grow_pivots(T* pivots, bool is_pair, const std::array<T, step>& p,
                              Spread& gains) {
    const T ratio = p[0] / pivots[0];
    const T t = inverse_ + p[0] * ratio;
    const T second_ratio = is_pair ? p[step - 1] / pivots[step - 1] : 0;
    const T second_t = is_pair ? t + p[step - 1] * second_ratio : t;
    if (!(second_t <= std::min(max_short_form_growth * inverse_, 1 / min_row_weight<T>))) {
      return false;
    }
    grow_pivot(pivots, p[0], weight_);
    weight_ = 1 / t;
    inverse_ = second_t;
    gains[step - 1] = P::zero();
    gains[0] = spread(ratio * weight_);
    if (is_pair) {
      grow_pivot(pivots + step - 1, p[step - 1], weight_);
      weight_ = 1 / second_t;
      gains[step - 1] = spread(second_ratio * weight_);
    }
    return true;
  }

  // Narrower packs would ask for each line several times.
  BLR_INLINE static void fetch_next_rows([[maybe_unused]] const T* rows,
                                         [[maybe_unused]] Index stride) {
    if constexpr (Size == Dynamic && sizeof(P) == cache_line) {
      const std::uintptr_t bytes = sizeof(T) * static_cast<std::uintptr_t>(stride);
      PrefetchStream stream{reinterpret_cast<std::uintptr_t>(rows) + step * bytes, bytes};
      stream.advance<3>();
      stream.advance<3>();
    }
  }

  BLR_INLINE static P spread(T value) { return P::broadcast_from(&value); }

  template <int Lane>
  BLR_INLINE static void update_diagonal(T* row, const P& gain, const P& rest) {
    if constexpr (Lane + 1 < P::lanes) {
      const P right = rest.template shuffle<lanes_above<Lane, P::lanes>>(P::zero());
      add_product(P::load(row), gain, right).store(row);
    }
  }

  BLR_INLINE static void update(T* rows, Index stride, const Spread& p, const Spread& gains,
                                P& rest) {
    Spread u;
    BLR_UNROLL
    for (int k = 0; k < step; ++k) u[k] = P::load(rows + k * stride);
    BLR_UNROLL
    for (int k = 0; k < step; ++k) {
      rest = subtract_product(rest, p[k], u[k]);
      add_product(u[k], gains[k], rest).store(rows + k * stride);
    }
  }

  P head_;
  P next_;
  T weight_;
  TriangleView<T> factor_;
  T* x_;
  Index end_;
  T inverse_;
};

/// Rotates pivot i, whatever its growth, and returns the weight of what is left of the row. The
/// entries of x before i in its pack must be zero. `scales` is multiplied by whatever x is.
template <Packed P, Real T>
BLR_INLINE T rotate_pivot(TriangleView<T> factor, T* x, Index i, T weight, T& scales) {
  const T p = std::exchange(x[i], 0);
  const T pivot = factor.pivots()[i];
  const T grown = pivot + weight * p * p;
  if (p == 0 || grown < std::numeric_limits<T>::min()) return weight;
  const T kept = factor.is_exact(i) ? 1 : pivot / grown;
  const T gain = weight * p / grown;
  T remaining = weight * kept;
  T scale = 1;
  if (remaining < min_row_weight<T> && pivot > 0) {
    scale = std::sqrt(weight) * (kept == 1 ? 1 : std::sqrt(pivot) / std::sqrt(grown));
    remaining = 1;
    scales *= scale;
  }
  factor.pivots()[i] = grown;
  T* const row = factor.row(i);
  for (Index j = i - i % P::lanes; j < factor.size(); j += P::lanes) {
    const P u = P::load(row + j);
    const P rest = P::load(x + j);
    add_product(P::broadcast(kept) * u, P::broadcast(gain), rest).store(row + j);
    subtract_product(P::broadcast(scale) * rest, P::broadcast(scale * p), u).store(x + j);
  }
  return remaining;
}

}  // namespace blr::detail
