#pragma once

// The gamma distribution of shape a and unit scale: the incomplete gamma functions.

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/distributions/special/expansions.hpp"
#include "blr/distributions/special/log_gamma.hpp"
#include "blr/distributions/special/normal_tails.hpp"
#include "blr/distributions/special/tails.hpp"

namespace blr::inline BLR_ABI::detail {

/// x - a - a log(x / a): how far the log density of log X lies below its peak.
template <Real T>
T gamma_deviance(T a, T x) {
  if (std::isinf(x)) return x;
  const T v = (x - a) / (x + a);
  if (std::abs(v) > T{0.5}) {
    return x - a - a * (std::isnormal(x / a) ? std::log(x / a) : std::log(x) - std::log(a));
  }
  // log(x / a) = 2 artanh v, whose first term cancels.
  const T rest = ratio_series<T>([&](T n) { return v * v * (2 * n + 1) / (2 * n + 3); });
  return v * (x - a - 2 * a * v * v * rest / 3);
}

/// log(a^a e^-a / Γ(a)): the peak of the log density of log X.
template <Real T>
T gamma_log_peak(T a) {
  return (std::log(a) - log_two_pi<T>) / 2 - stirling_error(a);
}

/// The Taylor coefficients of f(η) = η / μ, where η² / 2 = μ - log(1 + μ).
template <Real T>
constexpr auto temme_coefficients() {
  constexpr std::size_t size = 40;
  std::array<T, size> g{1};  // of μ / η, from μ μ' = η (1 + μ)
  std::array<T, size> f{1};
  for (std::size_t k = 1; k < size; ++k) {
    g[k] = g[k - 1] / static_cast<T>(k + 2);
    for (std::size_t j = 1; j < k; ++j) g[k] -= g[j] * g[k - j] / 2;
    for (std::size_t j = 1; j <= k; ++j) f[k] -= g[j] * f[k - j];
  }
  return f;
}

/// Temme's uniform expansion, for large a and |η| < 1, where the other two would need √a terms.
/// See Gil, Segura and Temme, SIAM Journal on Scientific Computing 34 (2012).
template <Real T>
Split<T> gamma_split_near_peak(T a, T eta, T density) {
  // A constant, except that GCC leaves POWER's long double to run time.
  static const auto coefficients = temme_coefficients<T>();
  T sum = 0;
  std::array<T, 2> later{};
  for (std::size_t k = coefficients.size() - 1; k > 0; --k) {
    later[k % 2] = coefficients[k] + static_cast<T>(k + 1) * later[k % 2] / a;
    sum = sum * eta + later[k % 2];
  }
  const T z = eta * std::sqrt(a);
  return {normal_cdf(z) - density * sum / a, normal_cdf(-z) + density * sum / a};
}

template <Real T>
Tails<T> gamma_tails(T a, T x) {
  constexpr T large_shape = 100;
  const T deviance = gamma_deviance(a, x);
  const T density = std::exp(gamma_log_peak(a) - deviance);
  const auto with = [&](Split<T> mass) { return Tails<T>{mass, density, a - x}; };
  if (std::isinf(x)) return with({1, 0});
  if (a > large_shape && 2 * deviance < a) {
    return with(
        gamma_split_near_peak(a, std::copysign(std::sqrt(2 * deviance / a), x - a), density));
  }
  if (x < a + 1) {
    return with(
        Split<T>::from_below(density / a * ratio_series<T>([&](T n) { return x / (a + n); })));
  }
  const T fraction = continued_fraction(x - a + 1, [&](T n) {
    return std::pair{n * (a - n), x - a + 2 * n + 1};
  });
  return with(Split<T>::from_above(density / fraction));
}

template <Real T>
T gamma_quantile(T a, Split<T> target) {
  // Wilson and Hilferty: the cube root is nearly normal. Near 0 the mass is a power of x.
  const bool is_low = target.below < target.above;
  const T z =
      rational_normal_magnitude(Split<T>::from_above(2 * (is_low ? target.below : target.above)));
  const T root = 1 - 1 / (9 * a) + (is_low ? -z : z) / (3 * std::sqrt(a));
  const T guess = root > T{0.5} ? a * root * root * root
                                : std::exp((std::log(target.below) + log_gamma_ratio(T{1}, a)) / a);
  return invert_tails(target, guess, [a](T x) { return gamma_tails(a, x); });
}

}  // namespace blr::detail
