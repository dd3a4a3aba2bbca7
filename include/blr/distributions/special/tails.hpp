#pragma once

// Distribution functions of a positive variable X, and their inversion. A probability is always
// kept with its complement, since 1 - p would cancel the digits of whichever is small.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/simd/as_written.hpp"

namespace blr::inline BLR_ABI::detail {

/// P(X <= x) and P(X > x).
template <Real T>
struct Split {
  T below;
  T above;

  static constexpr Split from_below(T mass) { return {mass, 1 - mass}; }
  static constexpr Split from_above(T mass) { return {1 - mass, mass}; }
};

/// The tail probabilities and the density of X at one point x.
template <Real T>
struct Tails {
  Split<T> mass;
  T density;  ///< of log X: x times the density of X
  T slope;    ///< of log(density) against log x
};

/// P(Z <= z) for a symmetric Z, from the split of |Z| at |z|.
template <Real T>
constexpr T symmetric_cdf(T z, Split<T> magnitude) {
  return z < 0 ? magnitude.above / 2 : 1 - magnitude.above / 2;
}

/// The quantile of a symmetric Z, from the quantile function of |Z|.
template <Real T, std::invocable<Split<T>> Magnitude>
T symmetric_quantile(T probability, Magnitude magnitude) {
  const T size = magnitude(Split<T>::from_above(2 * std::min(probability, 1 - probability)));
  return 2 * probability < 1 ? -size : size;
}

/// A move in log x towards a target split.
template <Real T>
struct TailStep {
  T length;  ///< not finite where the tail or the density has underflowed
  bool upwards;
  bool is_last;
};

/// Halley's step on the logarithm of the smaller tail, or Newton's when far from the target.
template <Real T>
TailStep<T> step_towards(Split<T> target, const Tails<T>& here) {
  constexpr T epsilon = epsilon_v<T>;
  const bool from_below = target.below < target.above;
  const T tail = from_below ? here.mass.below : here.mass.above;
  const T gap = std::log((from_below ? target.below : target.above) / tail);
  const T rate = (from_below ? here.density : -here.density) / tail;
  const T newton = gap / rate;
  const T bend = newton * (here.slope - rate) / 2;
  const T length = std::abs(bend) < T{0.5} ? newton / (1 + bend) : newton;
  // Halley's method cubes the error.
  const T error = std::abs(gap) + std::abs(length);
  return {length, from_below == (gap > 0),
          error * error * error < epsilon / 8 || std::abs(length) < epsilon};
}

/// A program that is linked with -ffast-math flushes subnormal numbers to zero, in all its units.
template <Real T>
T least_positive() {
  const volatile T subnormal = std::numeric_limits<T>::denorm_min();
  return subnormal > 0 ? T{subnormal} : std::numeric_limits<T>::min();
}

/// √(a b), also where the product is out of range.
template <Real T>
T geometric_mean(T a, T b) {
  BLR_AS_WRITTEN
  return barrier(std::sqrt(a)) * barrier(std::sqrt(b));
}

/// The x at which X splits as `target`; 0 or infinity if it is past the range of T. Where log X
/// has a log-concave density the steps converge from any guess; bisection covers underflow.
template <Real T, std::invocable<T> TailsAt>
T invert_tails(Split<T> target, T guess, TailsAt tails_at) {
  using Limits = std::numeric_limits<T>;
  constexpr int max_steps = 2 * Limits::digits + 64;
  if (target.below == 0) return 0;
  if (target.above == 0) return Limits::infinity();

  const T least = least_positive<T>();
  const auto in_range = [least](T x) { return barrier(std::clamp(x, least, Limits::max())); };
  T low = 0;
  T high = Limits::infinity();
  T x = in_range(guess);
  for (int count = 0; count < max_steps; ++count) {
    const TailStep<T> step = step_towards(target, tails_at(x));
    if (step.is_last) return x + x * std::expm1(step.length);
    (step.upwards ? low : high) = x;
    if (low == Limits::max()) return Limits::infinity();
    if (high == least) return 0;

    const auto is_new = [&](T next) { return low < next && next < high; };
    x = in_range(x * std::exp(step.length));
    if (!is_new(x)) x = barrier(geometric_mean(in_range(low), in_range(high)));
    if (!is_new(x)) break;
  }
  return x;
}

}  // namespace blr::detail
