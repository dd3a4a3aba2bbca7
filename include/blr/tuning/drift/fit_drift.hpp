#pragma once

// Tunes how fast each weight drifts, and the noise, by the maximum of the evidence under a flat
// prior.
//
//   auto fitted = blr::fit_drift(blr::Affine<>(X.cols()), X, y, times);
//   auto path = blr::weight_path(fitted, X, y, times);

#include <cmath>
#include <concepts>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "blr/tuning/drift/drift_record.hpp"
#include "blr/tuning/drift/drift_search.hpp"
#include "blr/tuning/summarize.hpp"

namespace blr::inline BLR_ABI {

/// What `fit_drift` returns.
template <std::copy_constructible Model, Real Scalar>
struct DriftFit {
  Model model;        ///< at the time of the last row
  Model empty_model;  ///< the same before the first row, for another series
  /// What each weight gains in a unit of time, in its own units, not in units of σ².
  Vector<Scalar> drift_variance;
  Scalar noise_variance;        ///< of a row of weight 1
  Scalar effective_parameters;  ///< the slopes, whose prior is flat; drift is not counted
  Scalar log_evidence;
  FitStatus status;
};

namespace detail {

template <class Option>
inline constexpr bool is_given_transition = false;
template <Real T>
inline constexpr bool is_given_transition<GivenTransition<T>> = true;

template <class Option>
concept DriftOption =
    is_given_transition<Option> || RowWeights<Option> || std::same_as<Option, KnownNoise>;

/// The first of the arguments whose type passes the test.
template <Class Test, class First, class... Rest>
const auto& first_that([[maybe_unused]] Test test, const First& first, const Rest&... rest) {
  if constexpr (Test()(static_cast<const First*>(nullptr))) {
    return first;
  } else {
    return first_that(test, rest...);
  }
}

/// Differences of times may miss a whole number by rounding.
template <Real T>
void round_nearly_whole(Vector<T>& gaps) {
  for (T& gap : gaps) {
    if (std::abs(gap - std::round(gap)) <= static_cast<T>(1e-9) * gap) gap = std::round(gap);
  }
}

template <FeatureMap Map, BatchFor<Map> X, Numbers Y, class Times, Real Given, RowWeights W,
          NoiseModel Noise>
auto fit_drift_to(Map map, const X& inputs, const Y& targets, const Times& times,
                  const GivenTransition<Given>& transition, const W& weights, const Noise& noise) {
  using Scalar = DataScalar<X, Y>;
  using T = Wide<Scalar>;
  using Model = DriftingRegression<Scalar, Map, Noise>;
  constexpr const char* function = "fit_drift";
  TimedRows<T> series = read_timed_rows<Scalar>(function, map, inputs, targets, times, weights);
  if (transition.matrix.size() > 0) round_nearly_whole(series.gaps.values);
  const T scale = NoisePosterior<T, Noise>(function, noise).prior_scale();
  TunedDrift<T> tuned =
      tune_drift<T>(series, transition.matrix.template cast<T>(),
                    std::same_as<Noise, KnownNoise> ? scale : 0, epsilon_v<Scalar>);
  tuned.drift.covariance *= scale;
  Model empty_model(prior::flat(), noise, tuned.drift, std::move(map));
  Model model = empty_model;
  require(function, learn_series(state_of(model), series));
  witnesses_of(model).add_batch(model.feature_map(), inputs, weights.value);
  require(function, state_of(model).check_posterior());
  const T noise_variance = state_of(model).posterior().squared_scale;
  Vector<Scalar> variances = (noise_variance * tuned.variances).template cast<Scalar>();
  if (!variances.allFinite()) raise(function, result_overflow);
  const Scalar log_evidence = model.log_evidence();
  const auto slopes = static_cast<Scalar>(model.size() - (has_intercept<Map> ? 1 : 0));
  return DriftFit<Model, Scalar>{std::move(model),
                                 std::move(empty_model),
                                 std::move(variances),
                                 static_cast<Scalar>(noise_variance),
                                 slopes,
                                 log_evidence,
                                 tuned.status};
}

}  // namespace detail

/// The rows are as in `observe_series`. Then come, in any order and each optional:
/// `drift::transition(F)`, weights, and a known noise. Without the last, the model has UnknownNoise
/// and the Jeffreys prior. Each step of the search costs O(N D³), and memory is O(N D). Errors:
/// those of `observe_series`; no more rows than weights; features that are collinear.
template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>,
          detail::TimesOfRows<double> Times = std::initializer_list<double>,
          detail::DriftOption... Options>
[[nodiscard]] auto fit_drift(Map map, const X& inputs, const Y& targets, const Times& times,
                             const Options&... options) {
  const detail::GivenTransition<double> none{};
  const detail::Unweighted one{1};
  const UnknownNoise unknown = noise::jeffreys();
  const auto is_transition = []<class O>(const O*) { return detail::is_given_transition<O>; };
  const auto is_weights = []<class O>(const O*) { return detail::RowWeights<O>; };
  const auto is_noise = []<class O>(const O*) { return NoiseModel<O>; };
  return detail::fit_drift_to(std::move(map), inputs, targets, times,
                              detail::first_that(is_transition, options..., none),
                              detail::first_that(is_weights, options..., one),
                              detail::first_that(is_noise, options..., unknown));
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>, detail::DriftOption... Options>
[[nodiscard]] auto fit_drift(Map map, const X& inputs, const Y& targets,
                             const Options&... options) {
  return fit_drift(std::move(map), inputs, targets, detail::EvenTimes(), options...);
}

}  // namespace blr
