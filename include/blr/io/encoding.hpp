#pragma once

// Numbers as little-endian bytes. A long double travels as IEEE binary128, which holds that of any
// common platform exactly and has no padding.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

template <Number T>
inline constexpr std::size_t encoded_size = std::same_as<T, long double> ? 16 : sizeof(T);

struct Binary128 {
  static constexpr int high_digits = 48;
  static constexpr int bias = 16383;
  static constexpr std::uint64_t unit = std::uint64_t{1} << high_digits;
  static constexpr std::uint64_t top_exponent = 0x7fff;
  static constexpr std::uint64_t sign = std::uint64_t{1} << 63;

  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static Binary128 from(long double value) {
    Binary128 bits{0, std::signbit(value) ? sign : 0};
    if (!std::isfinite(value)) {
      bits.high |= top_exponent * unit + (std::isnan(value) ? unit / 2 : 0);
    } else if (value != 0) {
      const int exponent = std::max(std::ilogb(value), 1 - bias);
      const long double digits = std::scalbn(std::abs(value), high_digits - exponent);
      const auto whole = static_cast<std::uint64_t>(digits);
      bits.low = static_cast<std::uint64_t>((digits - static_cast<long double>(whole)) * 0x1p64L);
      // The leading one of a normal number carries into the exponent.
      bits.high |= static_cast<std::uint64_t>(exponent + bias - 1) * unit + whole;
    }
    return bits;
  }

  /// NaN if this platform's long double would round it.
  [[nodiscard]] long double value() const {
    const auto field = static_cast<int>(high / unit & top_exponent);
    const auto whole = static_cast<long double>(high % unit + (field > 0 ? unit : 0));
    const long double size = std::scalbn(whole + static_cast<long double>(low) * 0x1p-64L,
                                         std::max(field, 1) - bias - high_digits);
    const long double result = high >= sign ? -size : size;
    return from(result) == *this ? result : std::numeric_limits<long double>::quiet_NaN();
  }

  bool operator==(const Binary128&) const = default;
};

template <Number T>
void encode(T value, std::byte* to) {
  if constexpr (std::same_as<T, long double>) {
    const Binary128 bits = Binary128::from(value);
    encode(bits.low, to);
    encode(bits.high, to + sizeof(bits.low));
  } else {
    std::memcpy(to, &value, sizeof(T));
    if constexpr (std::endian::native == std::endian::big) std::reverse(to, to + sizeof(T));
  }
}

template <Number T>
T decode(const std::byte* from) {
  if constexpr (std::same_as<T, long double>) {
    return Binary128{decode<std::uint64_t>(from), decode<std::uint64_t>(from + 8)}.value();
  } else {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), from, sizeof(T));
    if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
    return std::bit_cast<T>(bytes);
  }
}

}  // namespace blr::detail
