#pragma once

// A += w x xᵀ by root-free Givens rotations, in size² multiply-adds: W. M. Gentleman (1973), and
// method C1 of Gill, Golub, Murray and Saunders (1974). With p = U⁻ᵀx and
// t(i) = 1/w + Σ_{k ≤ i} p(k)² / d(k), pivot i grows by the factor t(i) / t(i - 1), and row i of U
// gains p(i) / (d(i) t(i)) times what is left of x. No division is on the path from one pivot to
// the next, and a pack of pivots shares each division.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/factor/innovation.hpp"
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

/// The weight of what is left of a row, and its reciprocal t, each in the last lane.
template <Packed P>
struct RowWeight {
  P value;
  P inverse;

  BLR_INLINE explicit RowWeight(typename P::Scalar weight)
      : value(P::broadcast(weight)), inverse(P::broadcast(1 / weight)) {}
};

/// At column j of the pack of rows that starts at i, asks for as much of the rows that follow.
/// Only a factor too large for the second-level cache gains by it.
template <Packed P, Real T>
BLR_INLINE void fetch_next_rows(const T* rows, Index stride, Index i, Index j) {
  constexpr Index widest_cached = 256;
  if (stride + i <= widest_cached) return;
  PrefetchStream stream{reinterpret_cast<std::uintptr_t>(rows) +
                            sizeof(T) * static_cast<std::size_t>(i + P::lanes * (stride + j - i)),
                        cache_line};
  unrolled<sizeof(P) * P::lanes / cache_line>([&](auto) BLR_INLINE_LAMBDA { stream.advance<3>(); });
}

/// Rotates the pack of pivots that starts at i, or returns false, with nothing changed, if they
/// would grow too much. A zero pivot makes the growth infinite or NaN.
template <Packed P, Real T>
BLR_INLINE bool rotate_pack(TriangleView<T> factor, T* x, Index i, RowWeight<P>& weight) {
  constexpr int last = P::lanes - 1;
  const P one = P::broadcast(1);
  T* const rows = factor.row(i);
  const Index stride = factor.stride(i);
  const BlockSolution<P> block(rows + i, stride, P::load(x + i));
  const P& p = block.solution();
  const P pivots = P::load(factor.pivots() + i);
  const P ratio = p * (one / pivots);
  const P before = weight.inverse.template broadcast_lane<last>();
  const P t = before + (p * ratio).running_sum();
  if (!(t[last] <= std::min(max_short_form_growth * before[0], 1 / min_row_weight<T>))) {
    return false;
  }
  const P weights = one / t;
  add_product(pivots, p, p * weights.template shift_up<1>(weight.value)).store(factor.pivots() + i);
  weight.value = weights;
  weight.inverse = t;

  const P gains = ratio * weights;
  std::array<P, P::lanes> gain;
  unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA {
    gain[k] = gains.template broadcast_lane<k>();
    if constexpr (k < last) {
      const P rest = block.after[k].template shuffle<lanes_above<k, P::lanes>>(P::zero());
      add_product(P::load(rows + k * stride + i), gain[k], rest).store(rows + k * stride + i);
    }
  });
  for (Index j = i + P::lanes; j < factor.size(); j += P::lanes) {
    fetch_next_rows<P>(rows, stride, i, j);
    P rest = P::load(x + j);
    unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA {
      const P u = P::load(rows + k * stride + j);
      rest = subtract_product(rest, block.pivot[k], u);
      add_product(u, gain[k], rest).store(rows + k * stride + j);
    });
    rest.store(x + j);
  }
  return true;
}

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

/// x is zero before `first`, which starts a pack. It is destroyed.
template <Packed P, Real T, InnovationReport<T> Report = NoInnovation>
BLR_INLINE void rotate_row(TriangleView<T> factor, T* x, Index first, T start_weight,
                           [[maybe_unused]] Report innovation = {}) {
  const Index last = factor.size() - 1;
  RowWeight<P> weight(start_weight);
  Index i = first;
  T scale = 1;
  const auto report = [&]() BLR_INLINE_LAMBDA {
    if constexpr (!std::same_as<Report, NoInnovation>) {
      if (i != (innovation.features & -P::lanes)) return;
      innovation.template record<P::lanes>(factor, x, i, weight.inverse[P::lanes - 1], scale);
    }
  };
  for (const Index end = std::min(last, factor.height()); i < end; i += P::lanes) {
    report();
    if (rotate_pack(factor, x, i, weight)) [[likely]] {
      continue;
    }
    T remaining = weight.value[P::lanes - 1];
    for (Index k = i; k < i + P::lanes; ++k) {
      remaining = rotate_pivot<P>(factor, x, k, remaining, scale);
      if (remaining == 0) return;
    }
    weight = RowWeight<P>(remaining);
  }
  report();
  const T left = weight.value[P::lanes - 1];
  for (; i < last; i += P::lanes) {  // the rowless columns
    const P rest = P::load(x + i);
    add_product(P::load(factor.pivots() + i), rest * P::broadcast(left), rest)
        .store(factor.pivots() + i);
  }
  if (i == last) factor.pivots()[i] += x[i] * left * x[i];
}

/// A += weight · x xᵀ for a positive weight. Returns false, with A unchanged, if x is not finite
/// or the trace would pass its limit. x and `work` are padded as in a RowBuffer. With no x, the row
/// is in `work` from the start of a group, `first`, on, and the trace counts it already.
template <KernelBackend Backend = Fastest, Real T, InnovationReport<T> Report = NoInnovation>
[[nodiscard]] BLR_INLINE bool absorb_row(TriangleView<T> factor, const T* x, T* work, T weight,
                                         Index first = 0, Report innovation = {}) {
  return run_for_row<Backend, T>(factor.size(), [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    if (x != nullptr) {
      const T trace = factor.trace() + weight * load_row<P>(x, work, factor.size());
      if (!(trace <= max_trace<T> && weight <= max_trace<T>)) return false;
      factor.trace() = trace;
    }
    rotate_row<P>(factor, work, first, weight, innovation);
    return true;
  });
}

template <KernelBackend Backend, Real T>
void absorb_counted_row(TriangleView<T> factor, T* x, Index first, T weight) {
  static_cast<void>(absorb_row<Backend, T>(factor, nullptr, x, weight, first));
}

/// A pack read from here can have its one in any lane.
template <Real T>
inline constexpr std::array<T, 2 * row_group> unit_lanes{0, 0, 0, 0, 0, 0, 0, 0, 1};

/// A += scale · B, in size³ / 3 multiply-adds, leaving the trace to the caller. B is another
/// object. Any infinite pivot of B must be one of A too.
template <KernelBackend Backend = Fastest, Real T>
void absorb_counted_triangle(TriangleView<T> factor,
                             std::type_identity_t<ConstTriangleView<T>> other, T scale) {
  const Index size = factor.size();
  Scratch<T, padded_size(max_inline_size + 1)> memory(padded_size(size));
  T* const x = memory.data();
  run_for_row<Backend, T>(size, [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    for (Index i = 0; i < factor.height(); ++i) {
      if (other.pivots()[i] == 0 || other.is_exact(i)) continue;
      const Index first = i & -P::lanes;
      const T* const row = other.row(i);
      (P::load(row + first) + P::load(unit_lanes<T>.data() + row_group - (i - first)))
          .store(x + first);
      for (Index j = first + P::lanes; j < size; j += P::lanes) P::load(row + j).store(x + j);
      rotate_row<P>(factor, x, first, scale * other.pivots()[i]);
    }
  });
  add_rowless_pivots(factor, other, scale);
}

/// A += B. Returns false, with A unchanged, if the trace would pass its limit.
template <KernelBackend Backend = Fastest, Real T>
[[nodiscard]] bool absorb_triangle(TriangleView<T> factor,
                                   std::type_identity_t<ConstTriangleView<T>> other) {
  if (!(factor.trace() + other.trace() <= max_trace<T>)) return false;
  factor.trace() += other.trace();
  absorb_counted_triangle<Backend>(factor, other, T{1});
  return true;
}

}  // namespace blr::detail
