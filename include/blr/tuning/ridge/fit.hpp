#pragma once

// The usual method of `fit`. The slopes of the standardised features share the prior N(0, τ²), an
// intercept has a flat one, and τ² / σ² is set to the global maximum of log evidence + log γ, where
// γ is the effective number of parameters.

#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/fitter.hpp"
#include "blr/tuning/ridge/evidence_curve.hpp"
#include "blr/tuning/ridge/ridge_tuner.hpp"
#include "blr/tuning/summarize.hpp"
#include "blr/tuning/tuned_model.hpp"

namespace blr::inline BLR_ABI {

/// What `fit` returns.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct Fit : FitResult<BayesianLinearRegression<Scalar, Map, Noise>, Scalar> {
  EvidenceCurve<Wide<Scalar>> curve;
  bool standardized;  ///< whether `prior_variance` and `curve` are those of standardised features
};

namespace detail {

/// A Fit or a WideFit, before its state has a map.
template <Real Scalar, ModelState State>
struct StateFit : FitResult<State, Scalar> {
  EvidenceCurve<Wide<Scalar>> curve;
  bool standardized;
};

template <Real Scalar, ModelState State, Real T>
StateFit<Scalar, State> report_fit(const char* function, State state, Tuning<T> tuning) {
  const T noise_variance = finish_noise<Scalar>(function, state, tuning.discount);
  const T log_evidence = reported_evidence(state, tuning.log_evidence);
  const Scalar prior_variance =
      tuning.status == FitStatus::constant_target
          ? static_cast<Scalar>(tuning.ratio * noise_variance)
          : reported_prior_variance<Scalar>(function, tuning.ratio, noise_variance);
  const auto freedom = static_cast<Scalar>(tuning.curve.best().effective_parameters);
  return {{std::move(state), static_cast<Scalar>(noise_variance), prior_variance, freedom,
           static_cast<Scalar>(log_evidence), tuning.status},
          std::move(tuning.curve),
          tuning.standardized};
}

template <Real Scalar, NoiseModel Noise>
StateFit<Scalar, TunedState<Scalar, Noise>> fit_state(const char* function,
                                                      const SummaryState<Scalar, Dynamic>& summary,
                                                      const FeatureTraits& features,
                                                      const Noise& noise, FitOptions options) {
  using T = Wide<Scalar>;
  CentredData<T> data = centre(function, summary, features);
  std::optional<SummaryState<Scalar, Dynamic>> cleaned;
  if (data.columns.varying() < data.slopes()) {
    cleaned = without_constants(summary, data.columns.lengths);
  }
  const auto& rows = cleaned ? *cleaned : summary;
  std::optional<TunedState<Scalar, Noise>> built;
  Tuning<T> tuning = tune_shared(function, rows, std::move(data), noise, options, &built);
  auto state = built ? *std::move(built) : tuned_state(function, rows, tuning, noise);
  lower_ratio_until_answered(function, rows, noise, tuning, state);
  return report_fit<Scalar>(function, std::move(state), std::move(tuning));
}

/// Refuses data that are too wide for D x D matrices to be a sensible way.
inline MaybeFault check_not_wide(Index rows, Index features) {
  constexpr Index always_served = 4096;
  if (features <= always_served || 2 * rows >= features) return std::nullopt;
  return Fault{Status::too_large, "the number of features", reported(features),
               "call blr::fit_wide with the same arguments, or blr::fit_sparse if most features "
               "of a row are 0, since neither needs a D × D matrix and the number of rows is only",
               reported(rows)};
}

struct FitRidge {
  using Options = FitOptions;
  static constexpr const char* function = "fit";

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static Fit<Scalar, Map, Noise> from_summary(const Summary<Scalar, Map>& summary,
                                              const Noise& noise, Options options,
                                              double input_epsilon = 0) {
    auto fitted = fit_state(function, of_dynamic_size(state_of(summary)),
                            traits_of(summary.feature_map(), input_epsilon), noise, options);
    return {with_map(summary, fitted), std::move(fitted.curve), fitted.standardized};
  }

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, Options options) {
    require(function, check_one_target(targets));
    require(function, check_not_wide(as_eigen(targets).size(), feature_count(map)));
    const auto summary = Summarizer::read(function, std::move(map), inputs, targets, weights);
    return from_summary(summary, noise, options, input_epsilon<X>());
  }
};

}  // namespace detail
}  // namespace blr
