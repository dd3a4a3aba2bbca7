#pragma once

#include <cmath>
#include <random>

#include "blr/core/types.hpp"
#include "blr/distributions/variates/ziggurat.hpp"

namespace blr::inline BLR_ABI::detail {

/// A gamma variate of scale 1 and a shape of at least 1, by the method of Marsaglia and Tsang
/// (2000).
template <Real T, std::uniform_random_bit_generator Rng>
T standard_gamma(T shape, Rng& rng) {
  const T centre = shape - T{1} / 3;
  const T slope = 1 / (3 * std::sqrt(centre));
  while (true) {
    const T x = standard_normal(rng);
    const T root = 1 + slope * x;
    if (root <= 0) continue;
    const T cube = root * root * root;
    const T u = positive_uniform(rng);
    if (u < 1 - T{0.0331} * (x * x) * (x * x) ||
        std::log(u) < x * x / 2 + centre * (1 - cube + std::log(cube))) {
      return centre * cube;
    }
  }
}

/// √(numerator / G) for a gamma variate G of any shape. Under a small shape G often underflows
/// although this is in range, so it is never formed.
template <Real T, std::uniform_random_bit_generator Rng>
T root_over_gamma(T numerator, T shape, Rng& rng) {
  if (shape >= 1) return std::sqrt(numerator / standard_gamma(shape, rng));
  // G is a variate of the next shape, times a uniform one to the power 1 / shape.
  const T log_ratio = std::log(numerator / standard_gamma(shape + 1, rng));
  return std::exp((log_ratio - std::log(T{positive_uniform(rng)}) / shape) / 2);
}

}  // namespace blr::detail
