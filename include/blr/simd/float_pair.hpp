#pragma once

// A processor with a unit for floats alone takes over a hundred instructions for a multiply-add of
// doubles. On pairs of floats it takes fifteen, and keeps 48 bits. The conversions here work on the
// bits, since the compiler's own are library calls.

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>

#include "blr/core/types.hpp"
#include "blr/simd/doubled.hpp"

namespace blr::inline BLR_ABI::detail {

/// On Arm, whether there are fused floats and no doubles. Elsewhere the macro alone decides.
#if defined(BLR_MICROCONTROLLER) && \
    (!defined(__arm__) || (defined(__ARM_FEATURE_FMA) && (__ARM_FP & 8) == 0))
inline constexpr bool prefers_float_pairs = true;
#else
inline constexpr bool prefers_float_pairs = false;
#endif

using FloatPair = Doubled<float>;

/// epsilon_v for numbers of type T that may have been computed in pairs of floats.
template <Real T, bool IsPaired>
inline constexpr T working_epsilon = IsPaired ? T{doubled_epsilon<float>} : epsilon_v<T>;

BLR_INLINE std::uint32_t high_word(double value) {
  return static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value) >> 32);
}

/// The e for which 2^e <= |value| < 2^(e + 1). It is -1023 for zero, and 1024 if not finite.
BLR_INLINE int binary_exponent(double value) {
  return static_cast<int>(high_word(value) >> 20 & 0x7FF) - 1023;
}

/// |a| < |b|, with no library call. Where b is NaN it may be either.
template <Real T>
BLR_INLINE bool is_smaller(T a, T b) {
  if constexpr (prefers_float_pairs && std::same_as<T, double>) {
    return std::bit_cast<std::uint64_t>(std::abs(a)) < std::bit_cast<std::uint64_t>(std::abs(b));
  } else {
    return std::abs(a) < std::abs(b);
  }
}

inline constexpr std::uint32_t float_sign_and_exponent = 0xFF800000;
inline constexpr std::uint32_t word_sign = 0x80000000;
inline constexpr std::int32_t exponent_bias_gap = (1023 - 127)
                                                  << 20;  // in the high word of a double

/// The magnitude is below 2^127. Near underflow, the error is up to 2^-126.
BLR_INLINE FloatPair to_pair(double value) {
  const auto low = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value));
  const std::uint32_t high = high_word(value);
  const std::int32_t top = static_cast<std::int32_t>(high & ~word_sign) - exponent_bias_gap;
  if (top < 0) [[unlikely]] {
    return {};
  }
  const std::uint32_t leading =
      (high & word_sign) | static_cast<std::uint32_t>(top) << 3 | low >> 29;
  const auto power = std::bit_cast<float>(leading & float_sign_and_exponent);
  return {std::bit_cast<float>(leading), barrier(static_cast<float>(low << 3) * 0x1p-55F) * power};
}

/// The pair is a result of + or of `normalised`, below 2^127. It is exact, except near underflow.
BLR_INLINE std::uint64_t double_bits(const FloatPair& pair) {
  const auto leading = std::bit_cast<std::uint32_t>(pair.high);
  const auto inverse_power = std::bit_cast<float>(0x7F000000 - (leading & float_sign_and_exponent));
  auto units = static_cast<std::int32_t>(barrier(pair.low * inverse_power) * 0x1p52F);
  if (leading << 9 == 0) [[unlikely]] {
    if (leading << 1 == 0) return 0;
    if (units < 0) units *= 2;  // below a power of two, doubles are twice as dense
  }
  const auto top = static_cast<std::uint32_t>(static_cast<std::int32_t>(leading) >> 3) & 0x8FFFFFFF;
  const std::uint64_t bits = std::uint64_t{top + exponent_bias_gap} << 32 | leading << 29;
  return bits + static_cast<std::uint64_t>(std::int64_t{units});
}

/// GCC would take a returned double through the stack.
BLR_INLINE void store(const FloatPair& pair, double& to) {
  const std::uint64_t bits = double_bits(pair);
  std::memcpy(&to, &bits, sizeof to);
}

/// A sum that is not normalised: after cancellation, its low part may be the larger.
struct LoosePair {
  float high;
  float low;
};

BLR_INLINE LoosePair operator+(const LoosePair& a, const FloatPair& b) {
  const float sum = rounded_sum(a.high, b.high);
  return {sum, rounded_sum(sum_error(a.high, b.high, sum), a.low + b.low)};
}

BLR_INLINE FloatPair normalised(const LoosePair& loose) {
  const float sum = rounded_sum(loose.high, loose.low);
  return {sum, sum_error(loose.high, loose.low, sum)};
}

BLR_INLINE FloatPair quotient(const FloatPair& a, const FloatPair& b) {
  const float guess = barrier(a.high / b.high);
  const float rest = difference(a.low, product_error(guess, b.high, a.high));
  return {guess, (rest - guess * b.low) / b.high};
}

}  // namespace blr::detail
