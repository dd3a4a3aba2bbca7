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
  static constexpr bool is_inline = Size != Dynamic && Size <= 1025;
  static constexpr int inline_count =
      2 * static_cast<int>(padded_size(is_inline ? Size : 2 * max_inline_size + 1));

 public:
  BLR_INLINE explicit RowBuffer(Index size) : padded_(padded_size(size)), memory_(2 * padded_) {
    std::fill_n(values() + padded_ - row_group, row_group, T{0});
  }

  [[nodiscard]] BLR_INLINE T* values() { return memory_.data(); }
  [[nodiscard]] BLR_INLINE T* work() { return values() + (is_inline ? inline_count / 2 : padded_); }

 private:
  struct Inline {
    BLR_INLINE explicit Inline(Index /*count*/) {}
    BLR_INLINE T* data() { return values.data(); }
    alignas(cache_line) std::array<T, std::size_t{inline_count}> values;
  };

  Index padded_;
  std::conditional_t<is_inline, Inline, Scratch<T, inline_count>> memory_;
};

/// Runs a kernel for one row. A short row would fill too little of the widest packs.
template <KernelBackend Backend, Real T, Class Kernel>
BLR_INLINE auto run_for_row(Index size, const Kernel& kernel) {
  // A backend with no wider packs needs only one copy of the kernel.
  if constexpr (!std::same_as<Backend, Baseline> && !std::same_as<Backend, Portable> &&
                Vectorizable<T>) {
    if (size <= 20) return Backend::template run<T, 32>(kernel);
  }
  return Backend::template run<T>(kernel);
}

/// The start of the first group in which x is not zero, or else of the one at `end`. The rows of U
/// before it have no part in a solve or an update, which saves two thirds for a local basis.
template <Real T>
BLR_INLINE Index skip_zeros(const T* x, Index first, Index end) {
  if (end <= 4 * row_group) return first;
  Index j = first;
  while (j < end && x[j] == 0) ++j;
  return std::max(first, j & -row_group);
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

/// Calls `body(j)` at the start of each pack from `first` to `end`. A fixed size unrolls the loop.
template <Packed P, int Size, std::invocable<Index> Body>
BLR_INLINE void for_each_pack(Index first, Index end, const Body& body) {
  if constexpr (Size == Dynamic) {
    for (Index j = first; j < end; j += P::lanes) body(j);
  } else {
    BLR_UNROLL
    for (Index j = 0; j < Size; j += P::lanes) {
      if (j >= first && j < end) body(j);
    }
  }
}

/// Copies a row into whole packs, and returns its squared norm.
template <Packed P, int Size = Dynamic, Real T>
BLR_INLINE T load_row(const T* from, T* to, Index size) {
  P squares = P::zero();
  for_each_pack<P, Size>(0, size, [&](Index j) BLR_INLINE_LAMBDA {
    const P part = gather<P>(from + j);
    part.store(to + j);
    squares = add_product(squares, part, part);
  });
  return squares.sum();
}

/// Rows of U are taken in pairs, which halves the moves between lanes that a row waits for.
template <Packed P>
inline constexpr int rows_per_step = std::min(P::lanes, 2);

/// One step of forward substitution in the pack of x on the diagonal, from this lane on.
template <Packed P, int Lane, bool NeedsEntries>
struct SubstitutionStep {
  using T = typename P::Scalar;
  static constexpr int count = rows_per_step<P>;

  std::array<T, count> entry;  ///< of the solution
  Several<P, count> spread;    ///< the same, in every lane
  Several<P, count> after;     ///< [k] is the pack once entry k is eliminated

  /// `rows` points to the pack's columns in the step's first row.
  BLR_INLINE SubstitutionStep(const T* rows, Index stride, const P& x) {
    entry[0] = x[Lane];
    spread[0] = x.template broadcast_lane<Lane>();
    after[0] = x;
    if constexpr (count == 2) {
      entry[1] = x[Lane + 1] - entry[0] * rows[Lane + 1];
      // The second form waits less, but repeats the work of the entry.
      if constexpr (NeedsEntries) {
        spread[1] = P::broadcast_from(&entry[1]);
      } else {
        spread[1] = subtract_product(x.template broadcast_lane<Lane + 1>(), spread[0],
                                     P::broadcast_from(rows + Lane + 1));
      }
      after[1] = after[0] = subtract_product(x, spread[0], P::load(rows));
      if constexpr (Lane + 2 < P::lanes) {
        after[1] = subtract_product(after[0], spread[1], P::load(rows + stride));
      }
    }
  }
};

/// Replaces each of `Count` padded rows by U⁻ᵀ times it. Each is a chain of dependent steps, so two
/// take little longer than one.
template <Packed P, int Count, Real T>
BLR_INLINE void substitute_forward(ConstTriangleView<T> factor, T* x) {
  constexpr int step = rows_per_step<P>;
  const Index size = factor.size();
  const Index padded = padded_size(size);
  const Index end = std::min(size - 1, factor.height());
  Index first = end & -row_group;
  for (int r = 0; r < Count; ++r) first = std::min(first, skip_zeros(x + r * padded, 0, end));
  Several<P, Count> head;
  BLR_UNROLL
  for (int r = 0; r < Count; ++r) head[r] = P::load(x + r * padded + first);
  for (Index i = first; i < end; i += P::lanes) {
    const T* rows = factor.row(i);
    const Index stride = factor.stride(i);
    Several<Several<P, P::lanes>, Count> spread;
    unrolled<P::lanes / step>([&](auto pair) BLR_INLINE_LAMBDA {
      constexpr int lane = pair * step;
      BLR_UNROLL
      for (int r = 0; r < Count; ++r) {
        const SubstitutionStep<P, lane, false> solved(rows + lane * stride + i, stride, head[r]);
        head[r] = solved.after[step - 1];
        spread[r][lane] = solved.spread[0];
        spread[r][lane + step - 1] = solved.spread[step - 1];
      }
    });
    BLR_UNROLL
    for (int r = 0; r < Count; ++r) head[r].store(x + r * padded + i);
    const auto eliminated = [&](Index j) BLR_INLINE_LAMBDA {
      Several<P, Count> rest;
      BLR_UNROLL
      for (int r = 0; r < Count; ++r) {
        rest[r] = P::load(x + r * padded + j);
        BLR_UNROLL
        for (int k = 0; k < P::lanes; ++k) {
          rest[r] = subtract_product(rest[r], spread[r][k], P::load(rows + k * stride + j));
        }
      }
      BLR_UNROLL
      for (int r = 0; r < Count; ++r) rest[r].store(x + r * padded + j);
      return rest;
    };
    if (i + P::lanes < size) head = eliminated(i + P::lanes);
    for (Index j = i + 2 * P::lanes; j < size; j += P::lanes) eliminated(j);
  }
}

/// The sum of z² / d over the first `count` entries.
template <Packed P, Real T>
BLR_INLINE T sum_over_pivots(const T* z, const T* pivots, Index count) {
  P sums = P::zero();
  Index i = 0;
  for (; i + P::lanes <= count; i += P::lanes) {
    sums = add_product(sums, P::load(z + i), P::load(z + i) / P::load(pivots + i));
  }
  T sum = sums.sum();
  for (; i < count; ++i) sum += z[i] * (z[i] / pivots[i]);
  return sum;
}

/// Sets z = U⁻ᵀx, and returns the sum of z² / d over the first `count` entries: xᵀA⁻¹x for the
/// leading block of A. Both vectors are padded as in a RowBuffer.
template <KernelBackend Backend = Fastest, Real T>
BLR_INLINE T solve_forward(ConstTriangleView<T> factor, const T* x, T* z, Index count) {
  return run_for_row<Backend, T>(factor.size(), [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    load_row<P>(x, z, factor.size());
    substitute_forward<P, 1>(factor, z);
    return sum_over_pivots<P>(z, factor.pivots(), count);
  });
}

/// The same in place, for `rows` padded rows that follow one another.
template <Real T>
void solve_rows(ConstTriangleView<T> factor, T* x, Index rows, Index count, T* sums) {
  const Index padded = padded_size(factor.size());
  for (; rows > 1; rows -= 2, x += 2 * padded, sums += 2) {
    run_for_row<Fastest, T>(factor.size(), [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (int r = 0; r < 2; ++r) load_row<P>(x + r * padded, x + r * padded, factor.size());
      substitute_forward<P, 2>(factor, x);
      for (int r = 0; r < 2; ++r) {
        sums[r] = sum_over_pivots<P>(x + r * padded, factor.pivots(), count);
      }
    });
  }
  if (rows == 1) *sums = solve_forward(factor, x, x, count);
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
