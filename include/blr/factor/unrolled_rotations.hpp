#pragma once

// The update of a model by one row. At a small fixed size the rotations are unrolled, and the row
// stays in registers. A row that needs the long form of a rotation goes on in the general kernel.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include "blr/factor/innovation.hpp"
#include "blr/factor/rotation_steps.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The most packs of a row that leave registers enough for the rotations.
inline constexpr int most_unrolled_packs = 9;

/// Without packs, as on a microcontroller, unrolling would add only code.
template <Real T, int Size, KernelBackend Backend = Fastest>
inline constexpr bool is_unrolled =
    Size != Dynamic&& Size <= 4 * most_unrolled_packs&& Vectorizable<T> &&
    !std::same_as<Backend, Portable>;

template <Real T>
BLR_COLD RowRemainder<T> resume_rotations(TriangleView<T> factor, T* x, Index pivot, T weight) {
  RowRemainder<T> left;
  std::fill_n(x, pivot, T{0});
  std::fill(x + factor.size(), x + padded_size(factor.size()), T{0});
  static_cast<void>(
      run_rotations<Fastest, T>(factor, nullptr, x, 0, {0, used_rows(factor)}, weight, left));
  return left;
}

/// As `run_rotations`, for a factor of this size with one target.
template <Packed P, int Size, Real T>
BLR_INLINE bool rotate_unrolled(T* data, const T* x, T* work, T weight, RowRemainder<T>& left) {
  constexpr int end = Size - 1;
  constexpr int packs = end / P::lanes + 1;
  const TriangleView<T> factor(data, Size);
  if constexpr (packs > most_unrolled_packs) {
    return run_rotations<Fastest>(factor, x, work, Size, {0, end}, weight, left);
  } else {
    std::array<T, std::size_t{packs} * P::lanes> row;
    if (!admit_row<P, Size>(factor, x, row.data(), Size, weight)) return false;
    ShortRotations<P, Size> rotations(factor, row.data(), end, weight);
    if (const Index stop = rotations.run(0); stop == end) [[likely]] {
      add_residuals(factor, row.data(), end, rotations.weight());
      work[end] = row[end];
      left.inverse_weight = rotations.inverse_weight();
    } else {
      for_each_pack<P, Size>(
          0, Size, [&](Index j) BLR_INLINE_LAMBDA { P::load(row.data() + j).store(work + j); });
      left = resume_rotations(factor, work, stop, rotations.weight());
    }
    return true;
  }
}

template <KernelBackend Backend, int Size, Real T>
BLR_INLINE bool run_unrolled(T* data, const T* x, T* work, T weight, RowRemainder<T>& left) {
  return Backend::template run < T,
         Size <= 12 ? 32 : 64 > ([=, &left]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
                             return rotate_unrolled<P, Size>(data, x, work, weight, left);
                           });
}

/// `absorb_row` for a factor whose targets are kept apart: U is zero from row `features` on. A
/// fixed `Size` counts the features and one target.
template <int Size, KernelBackend Backend = Fastest, Real T, InnovationReport<T> Report>
[[nodiscard]] BLR_INLINE bool absorb_observation(TriangleView<T> factor, const T* x, T* work,
                                                 T weight, [[maybe_unused]] Index features,
                                                 Report innovation) {
  RowRemainder<T> left;
  bool is_absorbed = false;
  if constexpr (!is_unrolled<T, Size, Backend>) {
    is_absorbed =
        run_rotations<Backend>(factor, x, work, factor.size(), {0, features}, weight, left);
  } else if constexpr (Size <= 4) {  // Choosing an instruction set would cost more than it gains.
    is_absorbed = rotate_unrolled<Pack<T, 1>, Size>(factor.data(), x, work, weight, left);
  } else {
    is_absorbed = run_unrolled<Backend, Size>(factor.data(), x, work, weight, left);
  }
  if (is_absorbed) innovation.record(work, factor.size(), left);
  return is_absorbed;
}

}  // namespace blr::detail
