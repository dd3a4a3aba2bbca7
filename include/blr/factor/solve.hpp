#pragma once

// Substitution with the unit triangle U, for one vector. Each costs size² / 2 multiply-adds.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include "blr/core/scratch.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

/// One row on its way into a kernel: the caller writes `values()`, and the kernel works in
/// `work()`.
template <Real T, int Size = Dynamic>
class RowBuffer {
  static constexpr int inline_count = static_cast<int>(
      padded_size(Size == Dynamic ? 2 * max_inline_size + 1 : std::min(Size, 1025)));

 public:
  BLR_INLINE explicit RowBuffer(Index size) : values_(padded_size(size)), work_(padded_size(size)) {
    std::fill_n(values() + padded_size(size) - row_group, row_group, T{0});
  }

  [[nodiscard]] BLR_INLINE T* values() { return values_.data(); }
  [[nodiscard]] BLR_INLINE T* work() { return work_.data(); }

 private:
  Scratch<T, inline_count> values_;
  Scratch<T, inline_count> work_;
};

/// Runs a kernel for one row. A short row is a chain of dependent steps, and moving a value between
/// lanes is quicker in a narrow pack.
template <KernelBackend Backend, Real T, Class Kernel>
BLR_INLINE auto run_for_row(Index size, const Kernel& kernel) {
  // A backend with no wider packs needs only one copy of the kernel.
  if constexpr (std::same_as<Backend, Baseline> || std::same_as<Backend, Portable> ||
                !Vectorizable<T>) {
    return Backend::template run<T>(kernel);
  } else {
    if (size <= 16) return Backend::template run<T, 16>(kernel);
    if (size <= 64) return Backend::template run<T, 32>(kernel);
    return Backend::template run<T>(kernel);
  }
}

/// Reads a pack one scalar at a time. A wide load of what narrow stores have just written would
/// wait for them to retire, which costs more than a small update does.
template <Packed P>
BLR_INLINE P gather(const volatile typename P::Scalar* from) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) BLR_INLINE_LAMBDA {
    return P{typename P::Native{from[Lane]...}};
  }
  (std::make_integer_sequence<int, P::lanes>());
}

/// Copies a row into whole packs, and returns its squared norm.
template <Packed P, Real T>
BLR_INLINE T load_row(const T* from, T* to, Index size) {
  P squares = P::zero();
  for (Index j = 0; j < size; j += P::lanes) {
    const P part = gather<P>(from + j);
    part.store(to + j);
    squares = add_product(squares, part, part);
  }
  return squares.sum();
}

/// Forward substitution inside one pack-sized block on the diagonal, which starts at `diagonal`.
template <Packed P>
struct BlockSolution {
  std::array<P, P::lanes> pivot;  ///< [k] is entry k of the solution, in every lane
  std::array<P, P::lanes> after;  ///< [k] is the vector once entry k is eliminated

  BLR_INLINE BlockSolution(const typename P::Scalar* diagonal, Index stride, const P& start) {
    P x = start;
    unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA {
      pivot[k] = x.template broadcast_lane<k>();
      if constexpr (k + 1 < P::lanes) {
        x = subtract_product(x, pivot[k], P::load(diagonal + k * stride));
      }
      after[k] = x;
    });
  }

  [[nodiscard]] BLR_INLINE const P& solution() const { return after[P::lanes - 1]; }
};

template <Packed P, Real T>
BLR_INLINE void substitute_forward(ConstTriangleView<T> factor, T* x) {
  const Index size = factor.size();
  const Index end = std::min(size - 1, factor.height());
  for (Index i = 0; i < end; i += P::lanes) {
    const T* rows = factor.row(i);
    const Index stride = factor.stride(i);
    const BlockSolution<P> block(rows + i, stride, P::load(x + i));
    block.solution().store(x + i);
    for (Index j = i + P::lanes; j < size; j += P::lanes) {
      P rest = P::load(x + j);
      unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA {
        rest = subtract_product(rest, block.pivot[k], P::load(rows + k * stride + j));
      });
      rest.store(x + j);
    }
  }
}

/// Sets z = U⁻ᵀx, and returns the sum of z² / d over the first `count` entries: xᵀA⁻¹x for the
/// leading block of A. Both vectors are padded as in a RowBuffer.
template <KernelBackend Backend = Fastest, Real T>
BLR_INLINE T solve_forward(ConstTriangleView<T> factor, const T* x, T* z, Index count) {
  return run_for_row<Backend, T>(factor.size(), [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    load_row<P>(x, z, factor.size());
    substitute_forward<P>(factor, z);
    P sums = P::zero();
    Index i = 0;
    for (; i + P::lanes <= count; i += P::lanes) {
      sums = add_product(sums, P::load(z + i), P::load(z + i) / P::load(factor.pivots() + i));
    }
    T sum = sums.sum();
    for (; i < count; ++i) sum += z[i] * (z[i] / factor.pivots()[i]);
    return sum;
  });
}

template <Packed P, Real T>
BLR_INLINE void substitute_backward(ConstTriangleView<T> factor, T* x, Index count) {
  const Index whole = count & -P::lanes;
  for (Index j = count - 1; j >= whole; --j) {
    for (Index i = 0; i < j; ++i) x[i] -= factor.row(i)[j] * x[j];
  }
  for (Index i = whole - P::lanes; i >= 0; i -= P::lanes) {
    const T* rows = factor.row(i);
    const Index stride = factor.stride(i);
    std::array<P, P::lanes> sums;
    unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA { sums[k] = P::zero(); });
    // From the right, so that only the last step waits for the block before.
    for (Index j = whole - P::lanes; j > i; j -= P::lanes) {
      const P solved = P::load(x + j);
      unrolled<P::lanes>([&](auto k) BLR_INLINE_LAMBDA {
        sums[k] = add_product(sums[k], P::load(rows + k * stride + j), solved);
      });
    }
    std::array<T, P::lanes> block;
    unrolled<P::lanes>([&](auto from_end) BLR_INLINE_LAMBDA {
      constexpr int k = P::lanes - 1 - from_end;
      block[k] = x[i + k] - sums[k].sum();
      unrolled<P::lanes - 1 - k>([&](auto done) BLR_INLINE_LAMBDA {
        constexpr int j = P::lanes - 1 - done;
        block[k] -= rows[k * stride + i + j] * block[j];
      });
    });
    P::load(block.data()).store(x + i);
  }
}

/// Replaces the `count` entries of x by U⁻¹x, for the leading block of U.
template <Real T>
void solve_backward(ConstTriangleView<T> factor, T* x, Index count) {
  Fastest::run<T, 32>([=]<Packed P>(Registers<P>)
                          BLR_INLINE_LAMBDA { substitute_backward<P>(factor, x, count); });
}

/// The least-squares coefficients of column `target` on the first `count` columns.
template <Real T>
void regress(ConstTriangleView<T> factor, Index target, T* coefficients, Index count) {
  for (Index i = 0; i < count; ++i) coefficients[i] = factor.row(i)[target];
  solve_backward(factor, coefficients, count);
}

}  // namespace blr::detail
