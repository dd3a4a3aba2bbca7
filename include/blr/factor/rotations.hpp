#pragma once

// A += w x xᵀ by root-free Givens rotations, in size² multiply-adds.

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>

#include "blr/core/index_range.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/innovation.hpp"
#include "blr/factor/rotation_steps.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows of U that can hold anything.
template <Real T>
BLR_INLINE Index used_rows(TriangleView<T> factor) {
  return std::min(factor.size() - 1, factor.height());
}

/// The columns from `end` on have no rows, or empty ones, so only their pivots change.
template <Real T>
BLR_INLINE void add_residuals(TriangleView<T> factor, const T* x, Index end, T weight) {
  for (Index j = end; j < factor.size(); ++j) grow_pivot(factor.pivots() + j, x[j], weight);
}

/// Rotates the pivots before `end`, and leaves the residuals of the later columns in x. The rest of
/// x is destroyed. Its entries before `first` count as zero, and in that group they must be.
template <Packed P, Real T>
BLR_INLINE RowRemainder<T> rotate_row(TriangleView<T> factor, T* x, Index first, Index end,
                                      T weight) {
  first = skip_zeros(x, first & -P::lanes, end);
  for (T scale = 1;;) {
    ShortRotations<P> rotations(factor, x, end, weight);
    const Index stop = first < end ? rotations.run(first) : end;
    weight = rotations.weight();
    if (stop == end) [[likely]] {
      add_residuals(factor, x, end, weight);
      return {rotations.inverse_weight(), scale};
    }
    first = (stop & -P::lanes) + P::lanes;
    for (Index k = first - P::lanes; k < std::min(first, end); ++k) {
      if (k < stop) x[k] = 0;
      weight = rotate_pivot<P>(factor, x, k, weight, scale);
      if (weight == 0) return {};
    }
  }
}

/// Copies `length` values of x to `work` and adds their squares to the trace, or returns false if
/// that would pass its limit.
template <Packed P, int Size = Dynamic, Real T>
BLR_INLINE bool admit_row(TriangleView<T> factor, const T* x, T* work, Index length, T weight) {
  const T trace = factor.trace() + weight * load_row<P, Size>(x, work, length);
  if (!(trace <= max_trace<T> && weight <= max_trace<T>)) return false;
  factor.trace() = trace;
  return true;
}

/// `admit_row` and `rotate_row` in the best instruction set. At the length 0, the row is in `work`
/// and in the trace already. A length past the row admits those that follow it too.
template <KernelBackend Backend, Real T>
[[nodiscard]] BLR_INLINE bool run_rotations(TriangleView<T> factor, const T* x, T* work,
                                            Index length, IndexRange pivots, T weight,
                                            RowRemainder<T>& left) {
  return run_for_row<Backend, T>(
      factor.size(), [=, &left]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        if (length > 0 && !admit_row<P>(factor, x, work, length, weight)) return false;
        left = rotate_row<P>(factor, work, pivots.first, pivots.end, weight);
        return true;
      });
}

/// A += weight · x xᵀ for a positive weight. Returns false, with A unchanged, if x is not finite
/// or the trace would pass its limit. x and `work` are padded as in a RowBuffer. With no x, the row
/// is in `work` from the start of the group of `first` on, and the trace counts it already.
template <KernelBackend Backend = Fastest, Real T, InnovationReport<T> Report = NoInnovation>
[[nodiscard]] BLR_INLINE bool absorb_row(TriangleView<T> factor, const T* x, T* work, T weight,
                                         Index first = 0, Report innovation = {}) {
  Index end = used_rows(factor);
  if constexpr (!std::same_as<Report, NoInnovation>) end = innovation.features;
  RowRemainder<T> left;
  const Index length = x != nullptr ? factor.size() : 0;
  if (!run_rotations<Backend>(factor, x, work, length, {first, end}, weight, left)) return false;
  innovation.record(work, factor.size(), left);
  return true;
}

template <KernelBackend Backend, Real T>
void absorb_counted_row(TriangleView<T> factor, T* x, Index first, T weight) {
  static_cast<void>(absorb_row<Backend, T>(factor, nullptr, x, weight, first));
}

/// A pack read from here can have its one in any lane.
template <Real T>
inline constexpr std::array<T, 2 * row_group> unit_lanes{0, 0, 0, 0, 0, 0, 0, 0, 1};

/// Calls `visit(i, x)` for each positive, finite pivot. x is row i of U with its diagonal, padded,
/// from the start of its group on, and may be destroyed.
template <KernelBackend Backend, Real T, std::invocable<Index, T*> Visit>
BLR_INLINE void for_each_row_of(ConstTriangleView<T> factor, const Visit& visit) {
  const Index size = factor.size();
  Scratch<T, padded_size(max_inline_size + 1)> memory(padded_size(size));
  T* const x = memory.data();
  for (Index i = 0; i < factor.height(); ++i) {
    if (factor.pivots()[i] == 0 || factor.is_exact(i)) continue;
    run_for_row<Backend, T>(size, [=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      const T* const row = factor.row(i);
      const Index own = i & -P::lanes;
      for (Index j = i & -row_group; j < own; j += P::lanes) P::zero().store(x + j);
      (P::load(row + own) + P::load(unit_lanes<T>.data() + row_group - (i - own))).store(x + own);
      for (Index j = own + P::lanes; j < size; j += P::lanes) P::load(row + j).store(x + j);
    });
    visit(i, x);
  }
}

/// A += scale · B, in size³ / 3 multiply-adds, leaving the trace to the caller. B is another
/// object. Any infinite pivot of B must be one of A too.
template <KernelBackend Backend = Fastest, Real T>
void absorb_counted_triangle(TriangleView<T> factor,
                             std::type_identity_t<ConstTriangleView<T>> other, T scale) {
  for_each_row_of<Backend, T>(other, [&](Index i, T* x) {
    absorb_counted_row<Backend>(factor, x, i, scale * other.pivots()[i]);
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
