#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "blr/linalg/pack_math.hpp"

namespace blr::detail {

/// The terms of order First, First + 2, ... of cos(π r / 2) + sin(π r / 2), for |r| <= 1/2.
template <int First>
inline constexpr auto quarter_turn_series = [] {
  std::array<double, 8> terms{};
  long double term = 1;
  for (int order = 1; order < First + 2 * int{terms.size()}; ++order) {
    term *= pi_v<long double> / (order % 2 == 0 ? -2 * order : 2 * order);
    if (order >= First && (order - First) % 2 == 0) {
      terms[static_cast<std::size_t>(order - First) / 2] = static_cast<double>(term);
    }
  }
  return terms;
}();

/// cos(2π t) and sin(2π t) to two ulps. In turns, unlike radians, an angle of any size reduces
/// without error, and whole quarters give exactly 0 and ±1.
template <Packed P>
BLR_INLINE std::array<P, 2> cos_sin_of_turns(const P& turns) {
  if constexpr (DoublePack<P>) {
    using Bits = BitsOf<P>;
    // Past 2^52 all turns are whole, and what is left of them here is 0 or a larger integer.
    const P fraction = difference(turns, nearby_integer(turns));
    const P quarters =
        zero_below(P::broadcast(0.75), magnitude(fraction), fraction) * P::broadcast(4);
    // Rounding leaves the quadrant in the two low bits.
    const P shift = P::broadcast(first_coarse + 4);
    const P rounded = quarters + shift;
    const Bits quadrant = same_bits<Bits>(rounded);
    const P r = difference(quarters, difference(rounded, shift));

    const P square = r * r;
    const P cosine =
        add_product(P::broadcast(1), square, power_series(quarter_turn_series<2>, square));
    const P sine = add_product(r * square * power_series(quarter_turn_series<3>, square), r,
                               P::broadcast(pi_v<double> / 2));
    return {flip_sign(choose(quadrant, cosine, sine), Bits{(quadrant.value + 1U) << 62U}),
            flip_sign(choose(quadrant, sine, cosine), Bits{quadrant.value << 62U})};
  } else {
    using T = typename P::Scalar;
    const T quarters = 4 * (turns.value - std::nearbyint(turns.value));
    const T quadrant = std::nearbyint(quarters);
    const T angle = (quarters - quadrant) * (pi_v<T> / 2);
    const T sign = quadrant == 0 || quadrant == 1 ? 1 : -1;
    const T cosine = sign * std::cos(angle);
    const T sine = sign * std::sin(angle);
    if (std::abs(quadrant) == 1) return {P{-sine}, P{cosine}};
    return {P{cosine}, P{sine}};
  }
}

}  // namespace blr::detail
