#pragma once

#include <array>
#include <cmath>

#include "blr/simd/pack_math.hpp"

namespace blr::inline BLR_ABI::detail {

/// The terms of orders 2, 4, ... and 3, 5, ... of cos(π r / 2) + sin(π r / 2), for |r| <= 1/2: they
/// are ±(π/2)^order / order!.
inline constexpr std::array<double, 8> cosine_series{
    -1.2337005501361697,     0.25366950790104803,   -0.02086348076335296,   0.0009192602748394266,
    -2.5202042373060607e-05, 4.710874778818172e-07, -6.386603083791852e-09, 6.565963114979473e-11};
inline constexpr std::array<double, 8> sine_series{
    -0.6459640975062463,    0.07969262624616705,   -0.004681754135318688,  0.00016044118478735983,
    -3.598843235212085e-06, 5.692172921967927e-08, -6.688035109811468e-10, 6.0669357311061955e-12};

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
    const P rounded = rounded_sum(quarters, shift);
    const Bits quadrant = same_bits<Bits>(rounded);
    const P r = difference(quarters, difference(rounded, shift));

    const P square = r * r;
    const P cosine = add_product(P::broadcast(1), square, power_series(cosine_series, square));
    const P sine = add_product(r * square * power_series(sine_series, square), r,
                               P::broadcast(pi_v<double> / 2));
    return {flip_sign(choose(quadrant, cosine, sine), Bits{(quadrant.value + 1U) << 62U}),
            flip_sign(choose(quadrant, sine, cosine), Bits{quadrant.value << 62U})};
  } else {
    using T = typename P::Scalar;
    const T quarters = 4 * difference(turns.value, std::nearbyint(turns.value));
    const T quadrant = std::nearbyint(quarters);
    const T angle = difference(quarters, quadrant) * (pi_v<T> / 2);
    const T sign = quadrant == 0 || quadrant == 1 ? 1 : -1;
    const T cosine = sign * std::cos(angle);
    const T sine = sign * std::sin(angle);
    if (std::abs(quadrant) == 1) return {P{-sine}, P{cosine}};
    return {P{cosine}, P{sine}};
  }
}

}  // namespace blr::detail
