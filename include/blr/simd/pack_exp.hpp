#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "blr/simd/pack_math.hpp"

namespace blr::inline BLR_ABI::detail {

/// 1/2!, 1/3!, ..., 1/13!: enough of the series of exp for |r| <= log(2) / 2.
inline constexpr auto exp_series = [] {
  std::array<double, 12> terms{};
  double factorial = 1;
  double order = 1;
  for (double& term : terms) term = 1 / (factorial *= ++order);
  return terms;
}();

/// x - n log(2) for a small integer n. The first part of log(2) has 32 bits, so its product is
/// exact.
template <DoublePack P>
BLR_INLINE P less_multiple_of_log2(const P& x, const P& n) {
  BLR_AS_WRITTEN
  return {barrier(P{x.value - n.value * 0x1.62e42feep-1}).value - n.value * 0x1.a39ef35793c76p-33};
}

/// e^x to about an ulp, down through the subnormal numbers to 0 and up to infinity.
template <Packed P>
BLR_INLINE P exponential(const P& x) {
  BLR_AS_WRITTEN
  if constexpr (DoublePack<P>) {
    using Bits = BitsOf<P>;
    constexpr double exponent_bias = 1023;

    // Processors are slow to underflow, so results that round to 0 are never computed.
    const P least = P::broadcast(-746);
    const P bounded = zero_below(x, least, at_most(x, P::broadcast(710)));
    // x = n log(2) + r. Rounding leaves n and two biases in the low bits of `rounded`.
    const P shift = P::broadcast(first_coarse + 2 * exponent_bias);
    const P rounded = barrier(add_product(shift, bounded, P::broadcast(std::numbers::log2e)));
    const P r = less_multiple_of_log2(bounded, difference(rounded, shift));
    const P exp_r = P::broadcast(1) + add_product(r, r * r, power_series(exp_series, r));

    // 2^n may lie outside the normal range, but its two halves do not.
    const Bits both = same_bits<Bits>(rounded);
    const Bits half{both.value >> 1U};
    const P first = same_bits<P>(Bits{half.value << mantissa_bits});
    const P second = same_bits<P>(Bits{(both - half).value << mantissa_bits});
    return {barrier(P{zero_below(x, least, exp_r).value * first.value}).value * second.value};
  } else {
    return {std::exp(x.value)};
  }
}

}  // namespace blr::detail
