#pragma once

#include <cmath>
#include <random>

#include "blr/core/types.hpp"
#include "blr/distributions/ziggurat.hpp"

namespace blr::detail {

/// A gamma variate of scale 1, by the method of Marsaglia and Tsang (2000).
template <Real T, std::uniform_random_bit_generator Rng>
T standard_gamma(T shape, Rng& rng) {
  if (shape < 1) {
    const T larger = standard_gamma(shape + 1, rng);
    return larger * std::pow(T{positive_uniform(rng)}, 1 / shape);
  }
  const T centre = shape - T{1} / 3;
  const T spread = 1 / (3 * std::sqrt(centre));
  while (true) {
    const T x = standard_normal(rng);
    const T root = 1 + spread * x;
    if (root <= 0) continue;
    const T cube = root * root * root;
    const T u = positive_uniform(rng);
    if (u < 1 - T{0.0331} * (x * x) * (x * x) ||
        std::log(u) < x * x / 2 + centre * (1 - cube + std::log(cube))) {
      return centre * cube;
    }
  }
}

}  // namespace blr::detail
