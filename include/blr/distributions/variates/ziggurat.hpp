#pragma once

// Standard normal variates by the ziggurat of Marsaglia and Tsang (2000), with the layer and the
// position taken from different bits, as Doornik (2005) advises. std::normal_distribution would
// take over half of a small model's draw and update.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <random>

#include "blr/core/compiler.hpp"
#include "blr/distributions/variates/generator.hpp"

namespace blr::inline BLR_ABI::detail {

/// √(-2 log height) for a height in (0, 1), at compile time.
constexpr double half_width_at(double height) {
  double logarithm = 0;
  for (; height < 0.75; height *= 2) logarithm -= std::numbers::ln2;
  const double ratio = (height - 1) / (height + 1);
  double power = 2 * ratio;
  for (int odd = 1; odd < 28; odd += 2, power *= ratio * ratio) logarithm += power / odd;
  double root = 1;
  for (int step = 0; step < 8; ++step) root = root / 2 - logarithm / root;
  return root;
}

inline constexpr std::size_t ziggurat_layers = 256;

/// The half-widths of layers of equal area that cover exp(-x² / 2), from the bottom up. The lowest
/// stands for the tail too, and is wider by as much.
inline constexpr auto ziggurat_widths = [] {
  // With these two, the top layer ends at the height 1.
  constexpr double area = 4.928673233974655e-3;
  double height = 1.2602859304985975e-3;
  std::array<double, ziggurat_layers + 1> widths{area / height};
  for (std::size_t i = 1; i < ziggurat_layers; ++i) {
    widths[i] = half_width_at(height);
    height += area / widths[i];
  }
  return widths;
}();

template <std::uniform_random_bit_generator Rng>
BLR_INLINE std::uint64_t random_bits(Rng& rng) {
  // The distribution would only pass these bits on, but a large unit does not inline it.
  if constexpr (Rng::min() == 0 && Rng::max() == ~std::uint64_t{0}) {
    return rng();
  } else {
    GeneratorRef generator(rng);
    return std::uniform_int_distribution<std::uint64_t>()(generator);
  }
}

/// In (0, 1].
template <std::uniform_random_bit_generator Rng>
double positive_uniform(Rng& rng) {
  return static_cast<double>(static_cast<std::int64_t>(random_bits(rng) >> 11) + 1) * 0x1p-53;
}

/// For the one draw in seventy that is not below the next layer. Moves x to the tail, or returns
/// whether it is under the curve.
template <std::uniform_random_bit_generator Rng>
BLR_NOINLINE bool settle_at_edge(double& x, std::size_t layer, Rng& rng) {
  const double inner = ziggurat_widths[layer + 1];
  if (layer > 0) {
    const auto ratio_at = [x](double other) { return std::exp((x - other) * (x + other) / 2); };
    const double bottom = ratio_at(ziggurat_widths[layer]);
    return bottom + positive_uniform(rng) * (ratio_at(inner) - bottom) < 1;
  }
  while (true) {
    const double excess = -std::log(positive_uniform(rng)) / inner;
    if (-2 * std::log(positive_uniform(rng)) > excess * excess) {
      x = std::copysign(inner + excess, x);
      return true;
    }
  }
}

template <std::uniform_random_bit_generator Rng>
BLR_INLINE double standard_normal(Rng& rng) {
  while (true) {
    const std::uint64_t bits = random_bits(rng);
    const auto layer = static_cast<std::size_t>(bits % ziggurat_layers);
    const auto position = static_cast<double>(static_cast<std::int64_t>(bits) >> 10);
    double x = (position + 0.5) * 0x1p-53 * ziggurat_widths[layer];
    if (std::abs(x) < ziggurat_widths[layer + 1] || settle_at_edge(x, layer, rng)) return x;
  }
}

}  // namespace blr::detail
