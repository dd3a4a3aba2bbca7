#pragma once

// The time update of a square-root information filter, in root-free form. The weights gain noise
// of variance q along g, and that noise is marginalised. With v = U g, and from the last row up,
//
//   t(i) = 1 + q Σ_{k ≥ i} d(k) v(k)²        s(i) = q Σ_{k ≥ i} d(k) v(k) U(k, ·)
//
// row i loses v(i) s(i + 1) / t(i + 1), and its pivot shrinks by t(i + 1) / t(i). A zero pivot
// stays zero, so a flat prior stays exact. det A falls by the factor t(0).

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/factor/information_factor.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/simd/as_written.hpp"

namespace blr::inline BLR_ABI::detail {

/// What stands for a variance of 0, in units of σ², once a weight can move. It keeps the pivots
/// finite, with room for their products.
template <Real T>
inline constexpr T least_drift_variance = static_cast<T>(1e-100L);

/// A sum of logarithms. One costs as much as a small step, so factors are multiplied while that is
/// safe.
template <Real T>
struct LogProduct {
  T logs = 0;
  T pending = 1;

  /// The factor is at least 1.
  BLR_INLINE void multiply(T factor) {
    constexpr T limit = 1e100;
    if (pending * factor < limit) [[likely]] {
      pending *= factor;
    } else {
      logs = value() + std::log(factor);
      pending = 1;
    }
  }
  [[nodiscard]] T value() const { return logs + std::log(pending); }
};

/// A factor of one target on its way through time.
template <Real T>
struct Evolution {
  TriangleView<T> factor;
  T* remainders = nullptr;  ///< of the compensated means, if those are active
  LogProduct<T> loss{};     ///< how far log det A has fallen, which the evidence must add back
  T growth = 1;             ///< no variance has grown by more than this factor

  [[nodiscard]] BLR_INLINE Index features() const { return factor.size() - 1; }
};

template <Real Scalar, int Size>
BLR_INLINE Evolution<Wide<Scalar>> evolution_of(InformationFactor<Scalar, Size>& factor) {
  auto& means = factor.compensated_means();
  return {factor.triangle(), means.is_active ? means.remainders.data() : nullptr};
}

/// Row 0 loses `share` times `sums`, and its large means keep their digits.
template <Real T>
BLR_NOINLINE void shift_compensated_means(const Evolution<T>& state, T share, const T* sums) {
  T* const means = state.factor.row(0);
  for (Index j = 1; j < state.features(); ++j) {
    const T change = state.remainders[j] - share * sums[j];
    const T total = rounded_sum(means[j], change);
    state.remainders[j] = sum_error(means[j], change, total);
    means[j] = total;
  }
  means[state.features()] -= share * sums[state.features()];
}

/// The running t and s of one direction of noise.
template <Packed P, Real T>
struct NoiseSweep {
  T variance;
  T* sums;
  T total = 1;

  /// Takes row i, for which `along` is v(i). Returns v(i) / t(i + 1).
  BLR_INLINE T take(const Evolution<T>& state, Index i, T along) {
    const TriangleView<T> factor = state.factor;
    const T pivot = factor.pivots()[i];
    if (along == 0 || pivot == 0) return 0;
    const T pull = variance * pivot * along;
    const T before = total;
    const T share = along / before;
    total += pull * along;
    // A true quotient is exactly 1 for a drift below rounding, which then leaves no bias.
    factor.pivots()[i] = pivot * (before / total);
    if (i == 0 && state.remainders != nullptr) [[unlikely]] {
      shift_compensated_means(state, share, sums);
      return share;
    }
    T* const row = factor.row(i);
    const P shares = P::broadcast(share);
    const P pulls = P::broadcast(pull);
    const auto mix = [&](Index j, const P& entries, const P& whole) BLR_INLINE_LAMBDA {
      const P sum = P::load(sums + j);
      subtract_product(entries, shares, sum).store(row + j);
      add_product(sum, pulls, whole).store(sums + j);
    };
    const Index first = i & -P::lanes;
    const P head = P::load(row + first);
    mix(first, head, head + P::load(unit_lanes<T>.data() + row_group - (i - first)));
    for (Index j = first + P::lanes; j < factor.size(); j += P::lanes) {
      const P entries = P::load(row + j);
      mix(j, entries, entries);
    }
    return share;
  }
};

template <Packed P, Real T>
BLR_INLINE NoiseSweep<P, T> start_sweep(T variance, T* sums, Index size) {
  for (Index j = 0; j < size; j += P::lanes) P::zero().store(sums + j);
  return {variance, sums};
}

/// Calls `body(i)` for each i below `count`. A constant count gives it constants.
template <class Count, class Body>
BLR_INLINE void repeat(Count count, const Body& body) {
  if constexpr (std::integral<Count>) {
    for (Index i = 0; i < count; ++i) body(i);
  } else {
    unrolled<Count::value>(body);
  }
}

/// Weight k gains the variance scale · variances[k], in 2 D³ / 3 multiply-adds if all do. Their
/// sum must have passed `is_drift_in_range`. D is an Index, or an integral constant.
template <KernelBackend Backend = Fastest, Real T, class Count>
void diffuse_weights(Evolution<T>& result, Count features, const T* variances, T scale) {
  Scratch<T, padded_size(max_inline_size + 1)> memory(padded_size(features + 1));
  T* const sums = memory.data();
  Backend::template run<T, 32>([=, &result]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    // Past this, the subtraction in the weight's own column would cancel three digits.
    constexpr T most_cancelling = 1024;
    const Evolution<T> state{{result.factor.data(), features + 1}, result.remainders};
    repeat(features, [&](auto k) BLR_INLINE_LAMBDA {
      if (variances[k] == 0) return;
      auto sweep = start_sweep<P>(scale * variances[k], sums, state.factor.size());
      sweep.take(state, k, 1);
      repeat(k, [&](Index done) BLR_INLINE_LAMBDA {
        const Index i = k - 1 - done;
        const bool cancels = sweep.total > most_cancelling;
        const T left = sweep.take(state, i, state.factor.row(i)[k]);
        if (!cancels) return;
        state.factor.row(i)[k] = left;
        if (i == 0 && state.remainders != nullptr) state.remainders[k] = 0;
      });
      result.loss.multiply(sweep.total);
      result.growth *= sweep.total;
    });
  });
}

/// The weights gain the covariance scale · G Gᵀ, for the `count` columns of G.
template <KernelBackend Backend = Fastest, Real T>
void diffuse_along(Evolution<T>& result, const T* columns, Index count, T scale) {
  const Index padded = padded_size(result.factor.size());
  Scratch<T, 2 * padded_size(max_inline_size + 1)> memory(2 * padded);
  T* const sums = memory.data();
  T* const direction = sums + padded;
  std::fill_n(direction, padded, T{0});
  Backend::template run<T, 32>([=, &result]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    const Evolution<T> state = result;
    const Index features = state.features();
    for (Index k = 0; k < count; ++k) {
      std::copy_n(columns + k * features, features, direction);
      auto sweep = start_sweep<P>(scale, sums, features + 1);
      for (Index i = features - 1; i >= 0; --i) {
        P products = P::zero();
        for (Index j = i & -P::lanes; j < features; j += P::lanes) {
          products =
              add_product(products, P::load(state.factor.row(i) + j), P::load(direction + j));
        }
        sweep.take(state, i, direction[i] + products.sum());
      }
      result.loss.multiply(sweep.total);
      result.growth *= sweep.total;
    }
  });
}

inline constexpr Fault drift_overflow{
    Status::overflow, "the weights' mean or variance after this step overflows the scalar type",
    std::nullopt, "take a shorter step, or choose units nearer to 1"};

/// Whether a drift whose variances have this sum leaves every t, s and pivot in range.
template <Real T>
BLR_INLINE bool is_drift_in_range(const Evolution<T>& state, T variance) {
  return variance * std::max(state.factor.trace(), T{1}) <= 1 / min_reliable<T>;
}

/// Where the prior is flat, rows that are dependent leave a pivot of rounding error. Drift shrinks
/// the true pivots and not that one, so after a long gap it would pass for information. This sets
/// such pivots to zero, and keeps the rest of their rows. O(D²), for a factor of so many rows.
template <Real T>
BLR_NOINLINE void drop_rounded_pivots(TriangleView<T> factor, T rows) {
  const Index size = factor.size();
  const T rounding = 64 * epsilon_v<T> * epsilon_v<T> * (rows + static_cast<T>(size));
  Scratch<T, padded_size(max_inline_size + 1)> memory(padded_size(size));
  for (Index j = 1; j + 1 < size; ++j) {
    T explained = 0;
    for (Index i = 0; i < j; ++i) {
      if (!factor.is_exact(i)) {
        explained += factor.pivots()[i] * factor.row(i)[j] * factor.row(i)[j];
      }
    }
    if (factor.pivots()[j] == 0 || factor.pivots()[j] > rounding * explained) continue;
    std::fill_n(memory.data(), padded_size(size), T{0});
    std::swap_ranges(factor.row(j) + j + 1, factor.row(j) + size, memory.data() + j + 1);
    absorb_counted_row<Fastest>(factor, memory.data(), 0, std::exchange(factor.pivots()[j], 0));
  }
}

}  // namespace blr::detail
