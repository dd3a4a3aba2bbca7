#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <random>

#include "blr/core/compiler.hpp"

namespace blr::detail {

/// Two independent standard normal variates, by the polar method of Marsaglia and Bray (1964).
/// std::normal_distribution would take over half of a small model's draw and update, since its
/// conversion of unsigned integers branches at random.
template <std::floating_point T, std::uniform_random_bit_generator Rng>
BLR_INLINE std::array<T, 2> normal_pair(Rng& rng) {
  std::uniform_int_distribution<std::uint64_t> bits;
  const auto uniform = [&] {
    return static_cast<T>(static_cast<std::int64_t>(bits(rng))) * T{0x1p-63};
  };
  while (true) {
    const T u = uniform();
    const T v = uniform();
    const T square = u * u + v * v;
    if (square > T{0} && square < T{1}) {
      const T root = std::sqrt(-2 * std::log(square)) * (1 / std::sqrt(square));
      return {u * root, v * root};
    }
  }
}

}  // namespace blr::detail
