#pragma once

// From tuned prior variances to a model, and to the numbers that a fit reports of it.

#include <cmath>
#include <concepts>
#include <optional>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/summary.hpp"
#include "blr/state/noise.hpp"
#include "blr/state/prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// σ², if it was given.
template <Real T, NoiseModel Noise>
std::optional<T> known_variance(const char* function, const Noise& noise) {
  const T scale = NoisePosterior<T, Noise>(function, noise).prior_scale();
  return std::same_as<Noise, KnownNoise> ? std::optional<T>(scale) : std::nullopt;
}

/// Refuses a ratio of prior variance to σ² that a model cannot hold. Zero fixes a slope.
template <Real T>
MaybeFault check_ratio(T ratio, T noise_scale) {
  if (ratio == 0) return std::nullopt;
  if (!(1 / ratio >= min_reliable<T> && 1 / ratio <= max_trace<T>)) {
    return Fault{Status::overflow, "prior variance / noise variance", ratio,
                 "it is too far from 1 for the scalar type, so choose units nearer to 1"};
  }
  return check_representable("a prior variance", noise_scale * ratio);
}

/// The model of a summary's rows, with a flat intercept and these ratios of prior variance to σ²
/// for the slopes, in the units of the summary's columns. Zero fixes a slope.
template <Real Scalar, FeatureMap Map, NoiseModel Noise>
BayesianLinearRegression<Scalar, Map, Noise> unchecked_tuned_model(
    const char* function, const Summary<Scalar, Map>& summary, const Vector<Wide<Scalar>>& ratios,
    const Noise& noise) {
  using T = Wide<Scalar>;
  const T scale = NoisePosterior<T, Noise>(function, noise).prior_scale();
  Vector<T> variances = Vector<T>::Constant(summary.size(), scale);
  for (Index j = 0; j < ratios.size(); ++j) {
    require(function, check_ratio(ratios(j), scale));
    variances(intercepts<Map> + j) = scale * ratios(j);
  }
  const auto weights = [&] {
    if constexpr (has_intercept<Map>) {
      return prior::sparse_variance(variances).with_flat_intercept();
    } else {
      return prior::sparse_variance(variances);
    }
  }();
  BayesianLinearRegression<Scalar, Map, Noise> model(weights, noise, summary.feature_map());
  model.update(summary);
  return model;
}

/// The same, but refused if it could not answer.
template <Real Scalar, FeatureMap Map, NoiseModel Noise>
auto tuned_model(const char* function, const Summary<Scalar, Map>& summary,
                 const Vector<Wide<Scalar>>& ratios, const Noise& noise) {
  auto model = unchecked_tuned_model(function, summary, ratios, noise);
  require(function, state_of(model).check_posterior());
  return model;
}

/// The model's log evidence, unless a noise of exactly 0 makes that infinite.
template <class Model, Real T>
T reported_evidence(const Model& model, T from_search) {
  const T from_model = state_of(model).log_evidence();
  return std::isfinite(from_model) ? from_model : from_search;
}

template <Real Scalar, Real T>
Scalar reported_prior_variance(const char* function, T ratio, T noise_variance) {
  const auto variance = static_cast<Scalar>(ratio * noise_variance);
  if (ratio > 0) require(function, check_representable("a prior variance", variance));
  return variance;
}

/// Widens a tuned model's Student-t. Returns the noise variance: the one given, or else the
/// model's.
template <class Model, Real T>
T finish_noise(const char* function, Model& model, T discount) {
  if constexpr (requires { model.discount_degrees_of_freedom(discount); }) {
    model.discount_degrees_of_freedom(discount);
  }
  const T variance = state_of(model).posterior().squared_scale;
  require(function, check_no_overflow("the noise variance",
                                      static_cast<typename Model::ScalarType>(variance)));
  return variance;
}

}  // namespace blr::detail
