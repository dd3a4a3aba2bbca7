#pragma once

// std::lgamma writes a global, and differences of it cancel, so these start from Stirling's series.

#include <array>
#include <cmath>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/distributions/special/horner.hpp"

namespace blr::inline BLR_ABI::detail {

/// From here on, Stirling's series is good to 21 digits, or to the 34 of a 128-bit long double.
template <Real T>
inline constexpr int stirling_threshold = std::numeric_limits<T>::digits > 64 ? 104 : 16;

/// log Γ(a) - (a - 1/2) log a + a - log(2π) / 2, for a > 0.
template <Real T>
T stirling_error(T a) {
  // Not constexpr: GCC does not evaluate the inexact long double arithmetic of POWER.
  const std::array<T, 8> series{T{1} / 12,   T{-1} / 360,      T{1} / 1260, T{-1} / 1680,
                                T{1} / 1188, T{-691} / 360360, T{1} / 156,  T{-3617} / 122400};
  T steps = 0;
  for (; a < stirling_threshold<T>; ++a) steps += (a + T{0.5}) * std::log1p(1 / a) - 1;
  return steps + polynomial_at(series, 1 / (a * a)) / a;
}

/// log Γ(a + h) - log Γ(a) - h log a, which tends to 0 as a grows.
template <Real T>
T log_gamma_excess(T a, T h) {
  return (a + h - T{0.5}) * std::log1p(h / a) - h + (stirling_error(a + h) - stirling_error(a));
}

/// log Γ(a + h) - log Γ(a), for a > 0 and a + h > 0. It keeps its digits however large a is.
template <Real T>
T log_gamma_ratio(T a, T h) {
  return h < 0 ? -log_gamma_ratio(a + h, -h) : h * std::log(a) + log_gamma_excess(a, h);
}

}  // namespace blr::detail
