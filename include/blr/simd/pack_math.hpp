#pragma once

// What the elementary functions need of a Pack beyond arithmetic.

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/simd/as_written.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

template <class P>
concept DoublePack = Packed<P> && std::same_as<typename P::Scalar, double>;

template <DoublePack P>
using BitsOf = Pack<std::uint64_t, P::lanes>;

inline constexpr int mantissa_bits = 52;
inline constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

/// From here on every double is an integer, so adding this rounds a smaller positive number.
inline constexpr double first_coarse = 0x1p52;

template <Packed To, Packed From>
BLR_INLINE To same_bits(const From& from) {
  typename To::Native to;
  static_assert(sizeof to == sizeof from.value, "blr: both packs must have the same size");
  std::memcpy(&to, &from.value, sizeof to);
  return {to};
}

template <Real To, Packed P>
BLR_INLINE Pack<To, P::lanes> convert(const P& from) {
  if constexpr (P::lanes == 1) {
    return {static_cast<To>(from.value)};
  } else {
#if defined(__GNUC__)
    return {__builtin_convertvector(from.value, typename Pack<To, P::lanes>::Native)};
#endif
  }
}

template <Packed P>
BLR_INLINE P magnitude(const P& x) {
  if constexpr (P::lanes == 1) {
    return {std::abs(x.value)};
  } else {
    return same_bits<P>(BitsOf<P>{same_bits<BitsOf<P>>(x).value & ~sign_bit});
  }
}

/// Negates the lanes whose top bit is set in `signs`.
template <DoublePack P>
BLR_INLINE P flip_sign(const P& x, const BitsOf<P>& signs) {
  return same_bits<P>(BitsOf<P>{same_bits<BitsOf<P>>(x).value ^ (signs.value & sign_bit)});
}

/// Takes `odd` in the lanes whose lowest bit is set in `choice`, and `even` in the others.
template <DoublePack P>
BLR_INLINE P choose(const BitsOf<P>& choice, const P& even, const P& odd) {
  using Bits = BitsOf<P>;
  const Bits base = same_bits<Bits>(even);
  const Bits mask = Bits::zero() - Bits{choice.value & 1U};
  return same_bits<P>(Bits{base.value ^ ((base.value ^ same_bits<Bits>(odd).value) & mask.value)});
}

/// The smaller of the two; NaN in x stays.
template <Packed P>
BLR_INLINE P at_most(const P& x, const P& limit) {
  return {limit.value < x.value ? limit.value : x.value};
}

/// `value`, but 0 in the lanes where x < limit.
template <Packed P>
BLR_INLINE P zero_below(const P& x, const P& limit, const P& value) {
  return {x.value < limit.value ? P::zero().value : value.value};
}

/// The nearest integer while |x| < 2^52, and beyond that an integer within an ulp of x.
template <Packed P>
BLR_INLINE P nearby_integer(const P& x) {
  if constexpr (DoublePack<P>) {
    const P shift = P::broadcast(first_coarse);
    const P size = difference(rounded_sum(magnitude(x), shift), shift);
    return flip_sign(size, same_bits<BitsOf<P>>(x));
  } else {
    return {std::nearbyint(x.value)};
  }
}

/// sum + a b with one rounding, also where the processor has no such instruction.
template <Packed P>
BLR_INLINE P exact_add_product(const P& sum, const P& a, const P& b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) BLR_INLINE_LAMBDA {
    return P{typename P::Native{fused_multiply_add(a[Lane], b[Lane], sum[Lane])...}};
  }
  (std::make_integer_sequence<int, P::lanes>());
}

/// c[0] + c[1] x + c[2] x² + ..., as two chains in x² that run side by side.
template <DoublePack P, std::size_t Size>
BLR_INLINE P power_series(const std::array<double, Size>& c, const P& x) {
  const P square = x * x;
  std::array<P, 2> chains;
  unrolled<int{Size}>([&](auto step) BLR_INLINE_LAMBDA {
    constexpr std::size_t k = Size - 1 - step();
    const P term = P::broadcast(c[k]);
    chains[k % 2] = step() < 2 ? term : add_product(term, chains[k % 2], square);
  });
  return add_product(chains[0], chains[1], x);
}

}  // namespace blr::detail
