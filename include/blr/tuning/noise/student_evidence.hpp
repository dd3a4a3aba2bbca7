#pragma once

// The part of a Student-t fit's log evidence that depends on the noise. The rest is the
// determinants of the prior and of the Gaussian working rows.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "blr/factor/triangle.hpp"
#include "blr/state/noise_posterior.hpp"
#include "blr/tuning/noise/tail_likelihood.hpp"
#include "blr/tuning/noise/weighted_residuals.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
T gaussian_noise_part(T rows, T squares) {
  return NoisePosterior<T, UnknownNoise>("fit", noise::jeffreys())
      .log_evidence({rows, std::max(squares, min_reliable<T>)});
}

/// The likelihood, integrated over the flat weights by Laplace's method, and over log σ² as a gamma
/// integral with the same slope and curvature, which is exact for Gaussian noise.
template <Real T>
T student_noise_part(const TailLikelihood<T>& likelihood, const StudentNoise<T>& noise) {
  const TailSums<T> sums(likelihood.residuals, likelihood.counts, noise);
  const Derivatives<T> local = likelihood.derivatives(noise, sums);
  const T flat = likelihood.peak_rows - likelihood.scale_rows;
  const T rate = std::max(local.curvature(1, 1), T{0.25});
  const T shape = std::clamp(rate - local.gradient(1), rate / 2, 2 * rate);
  return likelihood.value(noise, sums) + flat * log_two_pi<T> / 2 + rate - shape * std::log(rate) +
         log_gamma_ratio(T{1}, shape) - std::log(shape);
}

/// For each row, the log of the mean of its likelihood over that of its working row, under the
/// working rows' posterior. As in expectation propagation, their sum corrects the evidence of those
/// rows, for their curvature and for the terms that Laplace's method drops. `variances` are those
/// of the fitted values over σ², and the mean is by Gauss and Hermite's rule.
template <Real T>
Vector<T> row_corrections(const Vector<T>& residuals, const StudentNoise<T>& noise,
                          const Vector<T>& working_weights, const Vector<T>& variances) {
  constexpr std::array<std::pair<long double, long double>, 2> rule{
      {{1.355626179974266L, 0.222075922005613L}, {2.856970013872806L, 0.011257411327721L}}};
  const T tau = noise.inverse_degrees;
  const T scale = noise.scale();
  Vector<T> corrections(residuals.size());
  for (Index i = 0; i < residuals.size(); ++i) {
    const T z = std::clamp(residuals(i) / scale, T{-1e100}, T{1e100});
    const T rest = 1 / (1 + tau * z * z);
    const T deviation = std::sqrt(variances(i));
    const auto excess = [&](T d) {
      return std::expm1((1 + tau) *
                            (z * rest * d - std::log1p(tau * rest * d * (2 * z + d)) / (2 * tau)) +
                        working_weights(i) * d * d / 2);
    };
    T sum = 0;
    for (const auto& [node, weight] : rule) {
      const T d = static_cast<T>(node) * deviation;
      sum += static_cast<T>(weight) * (excess(d) + excess(-d));
    }
    corrections(i) = std::log1p(sum);
  }
  return corrections;
}

/// For a fit that gives no weight to the residuals beyond a cutoff. No Student-t describes a bunch
/// of such rows, so they are a Gaussian group with its own share, centre and spread.
template <Real T>
T wild_rows_part(const Vector<T>& residuals, const Vector<T>& counts, T cutoff, T least_spread) {
  const Vector<T> is_wild = (residuals.array().abs() > cutoff).template cast<T>();
  const T wild = counted_sum(is_wild, counts);
  if (wild == 0) return 0;
  const T all = counts.size() == 0 ? static_cast<T>(residuals.size()) : counts.sum();
  const T centre = counted_sum<T>(residuals.cwiseProduct(is_wild), counts) / wild;
  const Vector<T> offsets = (residuals.array() - centre) * is_wild.array();
  const T squares = counted_sum<T>(offsets.cwiseAbs2(), counts);
  const T variance = std::max(squares / wild, least_spread * least_spread);
  const T labels = wild * std::log(wild / all) + (all - wild) * std::log1p(-wild / all);
  // Each of the three numbers is known √wild times better than beforehand, and the centre could
  // have been anywhere within its distance.
  const T occam = 3 * std::log(wild + 1) + std::log1p(centre * centre / variance);
  return labels - (wild * (log_two_pi<T> + std::log(variance)) + squares / variance + occam) / 2;
}

}  // namespace blr::detail
