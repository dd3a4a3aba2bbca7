#pragma once

// The Student-t likelihood of fixed residuals, in the coordinates (1 / ν, log σ²). Gaussian noise
// is then an ordinary point, near which the likelihood is quadratic.

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/distributions/special/student_t_tails.hpp"
#include "blr/tuning/maximise.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct StudentNoise {
  T inverse_degrees;
  T log_variance;

  [[nodiscard]] T scale() const { return std::exp(log_variance / 2); }

  /// (ν + 1) / (ν + r² / σ²): the expected precision of each row, over that of σ².
  [[nodiscard]] Vector<T> weights(const Vector<T>& residuals) const {
    return (1 + inverse_degrees) /
           (1 + (residuals.array() * (std::sqrt(inverse_degrees) / scale())).square());
  }

  /// The log density of the standard form at 0.
  [[nodiscard]] T log_peak() const { return student_log_peak(1 / inverse_degrees, T{1}); }
};

/// Sums over the rows, with x = r² / νσ² and q = x / (1 + x).
template <Real T>
struct TailSums {
  T logs = 0;     ///< of 1 + x
  T shares = 0;   ///< q
  T spreads = 0;  ///< q (1 - q)

  TailSums() = default;

  TailSums(const Vector<T>& residuals, const Vector<T>& counts, const StudentNoise<T>& noise) {
    // A logarithm costs more than all else, so factors are multiplied while that is safe.
    constexpr T large = 1e100;
    const T unit = std::sqrt(noise.inverse_degrees) / noise.scale();
    const bool is_counted = counts.size() > 0;
    T product = 1;
    for (Index i = 0; i < residuals.size(); ++i) {
      const T root = std::min(std::abs(residuals(i)) * unit, large);
      const T x = root * root;
      const T rest = 1 / (1 + x);
      const T count = is_counted ? counts(i) : 1;
      shares += count * x * rest;
      spreads += count * x * rest * rest;
      if (is_counted || x < T{1e-6}) {
        logs += count * std::log1p(x);
      } else {
        product *= 1 + x;
      }
      if (product > large) logs += std::log(std::exchange(product, 1));
    }
    logs += std::log(product);
  }
};

/// The log likelihood, with the coefficients either maximised or integrated out.
template <Real T>
struct TailLikelihood {
  const Vector<T>& residuals;
  const Vector<T>& counts;
  T penalty;        ///< the prior's squares
  T peak_rows;      ///< those that count for the density's peak
  T scale_rows;     ///< those that count for 1 / σ
  T tail_cost = 0;  ///< 1 / ν has a prior that falls off at this rate

  [[nodiscard]] T value(const StudentNoise<T>& noise, const TailSums<T>& sums) const {
    const T tau = noise.inverse_degrees;
    return peak_rows * noise.log_peak() - (1 + tau) / (2 * tau) * sums.logs - tail_cost * tau -
           (scale_rows * noise.log_variance + penalty * std::exp(-noise.log_variance)) / 2;
  }

  [[nodiscard]] Derivatives<T> derivatives(const StudentNoise<T>& noise,
                                           const TailSums<T>& sums) const {
    const T tau = noise.inverse_degrees;
    const T power = (1 + tau) / (2 * tau);
    const T prior = penalty * std::exp(-noise.log_variance) / 2;
    const T spacing = std::min(T{1e-4}, tau / 2);
    const T below = StudentNoise<T>{tau - spacing, 0}.log_peak();
    const T above = StudentNoise<T>{tau + spacing, 0}.log_peak();
    Derivatives<T> result{Vector<T>(2), Matrix<T>(2, 2)};
    result.gradient(0) = peak_rows * (above - below) / (2 * spacing) - tail_cost +
                         (sums.logs / (2 * tau) - power * sums.shares) / tau;
    result.gradient(1) = power * sums.shares + prior - scale_rows / 2;
    result.curvature(0, 0) =
        peak_rows * (2 * noise.log_peak() - above - below) / (spacing * spacing) +
        ((sums.logs - sums.shares) / tau - power * (sums.shares - sums.spreads)) / (tau * tau);
    result.curvature(0, 1) = (sums.shares / (2 * tau) - power * sums.spreads) / tau;
    result.curvature(1, 0) = result.curvature(0, 1);
    result.curvature(1, 1) = power * sums.spreads + prior;
    return result;
  }

  /// One of Newton's steps, between two corners.
  [[nodiscard]] StudentNoise<T> improve(const StudentNoise<T>& start, const StudentNoise<T>& lower,
                                        const StudentNoise<T>& upper) const {
    const auto point_of = [](const StudentNoise<T>& noise) {
      return Vector<T>(Vector<T, 2>(noise.inverse_degrees, noise.log_variance));
    };
    TailSums<T> sums;
    const Objective<T> objective{[&](const Vector<T>& point) {
                                   sums = {residuals, counts, {point(0), point(1)}};
                                   return value({point(0), point(1)}, sums);
                                 },
                                 [&](const Vector<T>& point) {
                                   return derivatives({point(0), point(1)}, sums);
                                 }};
    const SearchBox<T> box{point_of(lower), point_of(upper), T{1e-13}, 2, 1};
    const Vector<T> best = maximise(objective, point_of(start), box).point;
    return {best(0), best(1)};
  }
};

}  // namespace blr::detail
