#pragma once

// From tuned prior variances to a model, and to the numbers that a fit reports of it.

#include <cmath>
#include <concepts>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/summary.hpp"
#include "blr/state/noise.hpp"
#include "blr/state/prior.hpp"
#include "blr/tuning/clean_factor.hpp"
#include "blr/tuning/fit_result.hpp"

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

/// Tuning works on states of dynamic size, so that it is compiled once for all maps.
template <Real Scalar, NoiseModel Noise>
using TunedState = DenseState<Scalar, Dynamic, Noise>;

template <Real Scalar, int Size>
decltype(auto) of_dynamic_size(const SummaryState<Scalar, Size>& summary) {
  if constexpr (Size == Dynamic) {
    return summary;
  } else {
    return SummaryState<Scalar, Dynamic>(summary, Reshape<Wide<Scalar>>::marginalise(Size, 0));
  }
}

/// The summary without the rounding error of its constant columns, which a broad prior would treat
/// as data. Their `lengths` are 0.
template <Real Scalar>
SummaryState<Scalar, Dynamic> without_constants(SummaryState<Scalar, Dynamic> summary,
                                                const Vector<Wide<Scalar>>& lengths) {
  clear_constant_columns(summary.triangle(), summary.size() - lengths.size(), lengths);
  return summary;
}

/// The posterior of a summary's rows, with these ratios of prior variance to σ² for the slopes, in
/// the units of the summary's columns. Zero fixes a slope. An intercept has a flat prior.
template <Real Scalar, NoiseModel Noise>
TunedState<Scalar, Noise> tuned_state(const char* function,
                                      const SummaryState<Scalar, Dynamic>& summary,
                                      const Vector<Wide<Scalar>>& ratios, const Noise& noise) {
  using T = Wide<Scalar>;
  using State = TunedState<Scalar, Noise>;
  const T scale = NoisePosterior<T, Noise>(function, noise).prior_scale();
  const Index size = summary.size();
  const Index first = size - ratios.size();
  Vector<T> variances = Vector<T>::Constant(size, scale);
  for (Index j = 0; j < ratios.size(); ++j) {
    require(function, check_ratio(ratios(j), scale));
    variances(first + j) = scale * ratios(j);
  }
  const auto weights = prior::sparse_variance(variances);
  State state = first == 1 ? State(size, weights.with_flat_intercept(), noise, function)
                           : State(size, weights, noise, function);
  require(function, state.learn(summary));
  return state;
}

/// The same result, with a model in place of its state.
template <Class Model, Class State, Real Scalar, std::copyable PriorVariance>
FitResult<Model, Scalar, PriorVariance> with_model(
    Model model, FitResult<State, Scalar, PriorVariance>& fitted) {
  return {std::move(model),
          fitted.noise_variance,
          std::move(fitted.prior_variance),
          fitted.effective_parameters,
          fitted.log_evidence,
          fitted.status};
}

/// Gives a result that holds a state the summary's map, and so a public model.
template <Real Scalar, FeatureMap Map, LearningState Rows, NoiseModel Noise,
          std::copyable PriorVariance>
auto with_map(const Learner<Scalar, Map, Rows>& summary,
              FitResult<TunedState<Scalar, Noise>, Scalar, PriorVariance>& fitted) {
  using Model = BayesianLinearRegression<Scalar, Map, Noise>;
  auto model = [&] {
    if constexpr (HasFixedSize<Map>) {
      return Access::make<Model>(summary.feature_map(), DenseState<Scalar, fixed_size<Map>, Noise>(
                                                            summary.size(), fitted.model, 0));
    } else {
      return Access::make<Model>(summary.feature_map(), std::move(fitted.model));
    }
  }();
  witnesses_of(model) = witnesses_of(summary);
  return with_model(std::move(model), fitted);
}

/// The state's log evidence, unless a noise of exactly 0 makes that infinite.
template <ModelState State, Real T>
T reported_evidence(const State& state, T from_search) {
  const T from_state = state.log_evidence();
  return std::isfinite(from_state) ? from_state : from_search;
}

template <Real Scalar, Real T>
Scalar reported_prior_variance(const char* function, T ratio, T noise_variance) {
  const auto variance = static_cast<Scalar>(ratio * noise_variance);
  if (ratio > 0) require(function, check_representable("a prior variance", variance));
  return variance;
}

/// Widens a tuned state's Student-t. Returns the noise variance: the one given, or else the
/// state's.
template <Real Scalar, ModelState State, Real T>
T finish_noise(const char* function, State& state, [[maybe_unused]] T discount) {
  require(function, state.check_posterior());
  if constexpr (HasDegreesOfFreedom<typename State::S>) state.discount(discount, function);
  const T variance = state.posterior().squared_scale;
  require(function, check_no_overflow("the noise variance", static_cast<Scalar>(variance)));
  return variance;
}

}  // namespace blr::detail
