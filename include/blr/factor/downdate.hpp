#pragma once

// Downdating and scaling a factor.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <utility>

#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/float_pair.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

/// A -= w x xᵀ leaves pivot i as `visit(i, pivot, t)` sees it, for i from `count` - 1 down to 0.
/// Here z = U⁻ᵀx and t(i) = 1/w - Σ_{k ≤ i} z(k)² / d(k). The last t is `slack`, which must be
/// positive; the others then follow by sums alone.
template <Real T, std::invocable<Index, T, T> Visit>
BLR_INLINE void for_each_downdated_pivot(const T* pivots, const T* z, Index count, T slack,
                                         const Visit& visit) {
  for (Index i = count - 1; i >= 0; --i) {
    if (z[i] == 0) {
      visit(i, pivots[i], slack);
      continue;
    }
    const T before = slack + z[i] * (z[i] / pivots[i]);
    visit(i, pivots[i] * (slack / before), slack);
    slack = before;
  }
}

/// A -= w x xᵀ in the first `count` rows, by method C2 of Gill, Golub, Murray and Saunders, in
/// size² multiply-adds. `work` is padded as in a RowBuffer. The trace stays, as an upper bound.
template <KernelBackend Backend = Fastest, Real T>
void downdate(TriangleView<T> factor, const T* z, Index count, T slack, T* work) {
  const Index size = factor.size();
  std::fill_n(work, padded_size(size), T{0});
  std::copy(z + count, z + size, work + count);
  Backend::template run<T, 32>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    for_each_downdated_pivot(
        factor.pivots(), z, count, slack, [&](Index i, T pivot, T t) BLR_INLINE_LAMBDA {
          if (z[i] == 0) return;
          const P loss = P::broadcast(z[i] / std::exchange(factor.pivots()[i], pivot) / t);
          const P share = P::broadcast(z[i]);
          T* const row = factor.row(i);
          for (Index j = i - i % P::lanes; j < size; j += P::lanes) {
            const P u = P::load(row + j);
            const P rest = P::load(work + j);
            subtract_product(u, loss, rest).store(row + j);
            add_product(rest, share, u).store(work + j);
          }
          work[i] = z[i];
        });
  });
}

/// Sets to zero what has decayed almost to underflow, where arithmetic is slow and inexact.
template <Real T>
void flush_decayed(TriangleView<T> factor) {
  for (Index i = 0; i < factor.size(); ++i) {
    const bool is_gone = factor.pivots()[i] < min_reliable<T>;
    if (is_gone) factor.pivots()[i] = 0;
    if (i >= factor.height()) continue;
    T* const row = factor.row(i);
    const T least = is_gone ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::min();
    // A fixed count, which compilers vectorise.
    constexpr Index chunk = is_microcontroller ? 1 : 4;
    for (Index j = (i + 1) & -chunk; j < factor.size(); j += chunk) {
      for (Index k = 0; k < chunk; ++k) row[j + k] = is_smaller(row[j + k], least) ? 0 : row[j + k];
    }
  }
}

/// A *= scale, which may be 0. An infinite pivot stays.
template <Real T>
void rescale(TriangleView<T> factor, T scale) {
  for (Index i = 0; i < factor.size(); ++i) {
    if (!factor.is_exact(i)) factor.pivots()[i] *= scale;
  }
  factor.trace() *= scale;
}

}  // namespace blr::detail
