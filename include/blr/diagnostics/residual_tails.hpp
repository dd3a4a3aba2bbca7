#pragma once

// Whether Student-t noise explains residuals better than Gaussian noise. Outliers pull the fit
// towards them and so hide each other, which is why each likelihood may also shift and tilt the
// mean.

#include <algorithm>
#include <cmath>

#include "blr/core/types.hpp"
#include "blr/distributions/special/normal_tails.hpp"
#include "blr/distributions/special/student_t_tails.hpp"

namespace blr::inline BLR_ABI::detail {

/// Student's score function, which leaves small values alone and takes wild ones back towards 0.
template <Real T>
T student_score(T value, T tail_degrees) {
  return value * (tail_degrees + 1) / (tail_degrees + value * value);
}

template <Real T>
struct TailFit {
  Vector<T> rest;  ///< the residuals of the shifted and tilted mean
  T squared_scale;
  T tail_degrees = 0;
  T gain = 0;  ///< in log likelihood for each row

  /// A step of expectation-maximisation. Returns how far it moved the fit, relative to its scale.
  T step(const Vector<T>& shift, const Vector<T>& tilt, T least_scale) {
    const Vector<T> weights = (tail_degrees + rest.array().square() / squared_scale).inverse();
    const auto product = [&](const Vector<T>& a, const Vector<T>& b) {
      return a.cwiseProduct(weights).dot(b);
    };
    const T shift_square = product(shift, shift);
    const Vector<T> upright = tilt - product(shift, tilt) / shift_square * shift;
    const T tilt_square = product(upright, upright);
    const T before = product(rest, rest);
    rest -= product(shift, rest) / shift_square * shift +
            (tilt_square > 0 ? product(upright, rest) / tilt_square : 0) * upright;
    const T after = product(rest, rest);
    const T next = std::max(after / weights.sum(), least_scale);
    const T moved = std::abs(next / squared_scale - 1) + (before - after) / weights.sum() / next;
    squared_scale = next;
    return moved;
  }
};

/// `values` have no part along `shift` or `tilt`. The Cauchy fit comes first, since it resists
/// outliers best. Tails lighter than those of 16 degrees of freedom change no interval much.
template <Real T>
TailFit<T> fit_tails(const Vector<T>& values, const Vector<T>& shift, const Vector<T>& tilt) {
  constexpr int most_steps = 50;
  constexpr T settled = static_cast<T>(0.01);
  const T variance = values.squaredNorm() / static_cast<T>(values.size());
  const T gaussian = -(log_two_pi<T> + std::log(variance) + 1) / 2;
  TailFit<T> fit{values, variance};
  TailFit<T> best = fit;
  for (const int degrees : {1, 2, 4, 8, 16}) {
    const T nu = fit.tail_degrees = static_cast<T>(degrees);
    for (int i = 0; i < most_steps; ++i) {
      if (fit.step(shift, tilt, epsilon_v<T> * variance) < settled) break;
    }
    const T logs = (1 + fit.rest.array().square() / (nu * fit.squared_scale)).log().mean();
    fit.gain =
        student_log_peak(nu, T{1}) - (std::log(fit.squared_scale) + (nu + 1) * logs) / 2 - gaussian;
    if (fit.gain > best.gain) best = fit;
  }
  return best;
}

}  // namespace blr::detail
