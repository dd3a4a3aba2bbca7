#pragma once

// The distribution of |Z| for a standard Student-t Z with ν degrees of freedom. With
// x = ν / (ν + z²), P(|Z| > z) is the incomplete beta function I_x(ν/2, 1/2).

#include <cmath>
#include <numbers>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/distributions/special/expansions.hpp"
#include "blr/distributions/special/log_gamma.hpp"
#include "blr/distributions/special/normal_tails.hpp"
#include "blr/distributions/special/tails.hpp"
#include "blr/simd/as_written.hpp"

namespace blr::inline BLR_ABI::detail {

/// log(1 + z² / ν), also where the square overflows.
template <Real T>
T log1p_square(T z, T nu) {
  const T ratio = z * z / nu;
  return std::isfinite(ratio) ? std::log1p(ratio) : 2 * std::log(std::abs(z)) - std::log(nu);
}

/// The log density at the centre of the spherical Student-t.
template <Real T>
T student_log_peak(T nu, T dimension) {
  return log_gamma_excess(nu / 2, dimension / 2) - dimension / 2 * log_two_pi<T>;
}

template <Real T>
class StudentTails {
 public:
  explicit StudentTails(T nu) : nu_(nu), peak_(2 * std::exp(student_log_peak(nu, T{1}))) {}

  Tails<T> operator()(T z) const {
    BLR_AS_WRITTEN
    const T a = nu_ / 2;
    // Each of x and y = 1 - x is formed directly: one of them is tiny for large ν or large z.
    const T x = 1 / (1 + z * z / nu_);
    const T y = 1 / (1 + nu_ / (z * z));
    const T z_root_x = x > y ? z * std::sqrt(x) : std::sqrt(nu_ * y);
    const T density = peak_ * z_root_x * std::exp(-a * log1p_square(z, nu_));
    const T slope = x - nu_ * y;
    if (x > y && z < 2) {
      const T sum = ratio_series<T>([&](T n) { return y * (a + n - T{0.5}) / (n + T{0.5}); });
      return {Split<T>::from_below(density * sum), density, slope};
    }
    // The form of DiDonato and Morris (ACM TOMS 18, 1992), which never subtracts x from 1.
    const T lead = a * y - x / 2 + 1;
    const T fraction = continued_fraction(a / (a + 1) * lead, [&](T n) {
      const T span = a + 2 * n - 1;
      const T shared = n * (T{0.5} - n) * x;
      // The square of the span may overflow.
      const T ratios = barrier((a + n - 1) / span) * barrier((a + n - T{0.5}) / span);
      return std::pair{ratios * shared * x,
                       n + shared / span + (a + n) / (span + 2) * (lead + n * (1 + y))};
    });
    return {Split<T>::from_above(density / (2 * fraction)), density, slope};
  }

  /// The quantile of |Z|.
  [[nodiscard]] T magnitude(Split<T> target) const {
    // Wallace's normalising transformation, inverted, is the first guess.
    const T normal = rational_normal_magnitude(target) * (1 + 2 / (8 * nu_ + 1));
    return invert_tails(target, std::sqrt(nu_ * std::expm1(normal * normal / nu_)), *this);
  }

 private:
  T nu_;
  T peak_;  // the density of |Z| at 0
};

}  // namespace blr::detail
