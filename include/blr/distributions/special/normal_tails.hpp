#pragma once

// The distribution of |Z| for a standard normal Z.

#include <array>
#include <cmath>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/distributions/special/horner.hpp"
#include "blr/distributions/special/tails.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
inline constexpr T log_two_pi = static_cast<T>(1.83787706640934548356065947281123527972L);

template <Real T>
T normal_cdf(T z) {
  return std::erfc(-z * (sqrt2_v<T> / 2)) / 2;
}

template <Real T>
Tails<T> normal_tails(T z) {
  const T peak = sqrt2_v<T> * inv_sqrtpi_v<T>;
  const T x = z * (sqrt2_v<T> / 2);
  return {{std::erf(x), std::erfc(x)}, peak * z * std::exp(-x * x), 1 - z * z};
}

/// The quantile of |Z| to 16 digits, by the three rational approximations of M. J. Wichura,
/// Algorithm AS 241, Applied Statistics 37 (1988).
template <Real T>
inline T rational_normal_magnitude(Split<T> target) {
  using Coefficients = std::array<double, 8>;
  constexpr Coefficients centre_top{3.3871328727963666080e0, 1.3314166789178437745e2,
                                    1.9715909503065514427e3, 1.3731693765509461125e4,
                                    4.5921953931549871457e4, 6.7265770927008700853e4,
                                    3.3430575583588128105e4, 2.5090809287301226727e3};
  constexpr Coefficients centre_bottom{1.0000000000000000000e0, 4.2313330701600911252e1,
                                       6.8718700749205790830e2, 5.3941960214247511077e3,
                                       2.1213794301586595867e4, 3.9307895800092710610e4,
                                       2.8729085735721942674e4, 5.2264952788528545610e3};
  constexpr Coefficients near_top{1.42343711074968357734e0,  4.63033784615654529590e0,
                                  5.76949722146069140550e0,  3.64784832476320460504e0,
                                  1.27045825245236838258e0,  2.41780725177450611770e-1,
                                  2.27238449892691845833e-2, 7.74545014278341407640e-4};
  constexpr Coefficients near_bottom{1.00000000000000000000e0,  2.05319162663775882187e0,
                                     1.67638483018380384940e0,  6.89767334985100004550e-1,
                                     1.48103976427480074590e-1, 1.51986665636164571966e-2,
                                     5.47593808499534494600e-4, 1.05075007164441684324e-9};
  constexpr Coefficients far_top{6.65790464350110377720e0,  5.46378491116411436990e0,
                                 1.78482653991729133580e0,  2.96560571828504891230e-1,
                                 2.65321895265761230930e-2, 1.24266094738807843860e-3,
                                 2.71155556874348757815e-5, 2.01033439929228813265e-7};
  constexpr Coefficients far_bottom{1.00000000000000000000e0,  5.99832206555887937690e-1,
                                    1.36929880922735805310e-1, 1.48753612908506148525e-2,
                                    7.86869131145613259100e-4, 1.84631831751005468180e-5,
                                    1.42151175831644588870e-7, 2.04426310338993978564e-15};
  const auto ratio = [](const Coefficients& top, const Coefficients& bottom, double x) {
    return static_cast<T>(polynomial_at(top, x) / polynomial_at(bottom, x));
  };

  if (target.above == 0) return std::numeric_limits<T>::infinity();
  if (const auto half = static_cast<double>(target.below / 2); half <= 0.425) {
    return target.below * (ratio(centre_top, centre_bottom, 0.180625 - half * half) / 2);
  }
  const auto depth = static_cast<double>(std::sqrt(-std::log(target.above / 2)));
  return depth <= 5 ? ratio(near_top, near_bottom, depth - 1.6)
                    : ratio(far_top, far_bottom, depth - 5);
}

/// The quantile of |Z| to the precision of T.
template <Real T>
inline T normal_magnitude(Split<T> target) {
  if constexpr (std::numeric_limits<T>::digits > std::numeric_limits<double>::digits) {
    return invert_tails(target, rational_normal_magnitude(target), normal_tails<T>);
  } else {
    return rational_normal_magnitude(target);
  }
}

}  // namespace blr::detail
