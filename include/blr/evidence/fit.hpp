#pragma once

// A model with no hyper-parameters to guess. The slopes share the prior N(0, τ²), an intercept has
// a flat one, and τ² / σ² is set to the global maximum of the evidence.
//
//   auto fitted = blr::fit(blr::Affine<>(X.cols()), X, y);
//   auto [lower, upper] = fitted.model.predict_batch(Q).interval(0.95);

#include <cmath>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/evidence/centred_data.hpp"
#include "blr/evidence/clean_factor.hpp"
#include "blr/evidence/evidence_curve.hpp"
#include "blr/evidence/fit_result.hpp"
#include "blr/evidence/fitter.hpp"
#include "blr/evidence/ratio_search.hpp"
#include "blr/evidence/ridge_problem.hpp"
#include "blr/evidence/summarize.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

namespace blr {

struct FitOptions {
  /// Share the prior variance among features scaled to unit standard deviation (with no intercept,
  /// to unit root mean square), so that no column's units matter. The model still takes the
  /// original inputs. A constant column's slope is fixed at 0.
  bool standardize = false;
};

/// What `fit` returns.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct Fit : FitResult<BayesianLinearRegression<Scalar, Map, Noise>, Scalar> {
  EvidenceCurve<Wide<Scalar>> curve;
};

namespace detail {

template <Real T>
FitStatus status_of(const CentredData<T>& data, const RatioObjective<T>& objective, T best) {
  if (data.has_constant_target()) return FitStatus::constant_target;
  if (best == 0) return FitStatus::no_signal;
  if (objective.is_regularized) return FitStatus::interpolating;
  return objective.is_unbounded() ? FitStatus::exact_fit : FitStatus::ok;
}

template <Real T>
struct Tuning {
  EvidenceCurve<T> curve;
  FitStatus status;
  Vector<T> multipliers;
  /// Of the degrees of freedom. To treat the tuned ratio as known would make intervals too narrow.
  T discount;
};

template <Real Scalar, Real T>
Tuning<T> tune(const char* function, CentredData<T> data, RidgeProblem<T> problem,
               std::optional<T> known_noise) {
  if (problem.is_exact && !known_noise) {
    data.suspect_repeats(problem.rank(), problem.rank() < data.slopes());
  }
  // With no residual degree of freedom, the evidence alone cannot tell noise from signal.
  const bool is_regularized =
      !known_noise && static_cast<T>(problem.rank()) >= data.distinct_rows();
  const bool has_signal = problem.rank() > 0 && !data.has_constant_target();
  RatioObjective<T> objective{std::move(problem), data.evidence, known_noise, is_regularized};
  // In the search a copy adds to its row's weight; as a row of its own it would deny all noise.
  if (is_regularized) objective.formula.rows = data.distinct_rows();
  const T best = has_signal ? best_ratio(objective, largest_ratio<Scalar>(objective)) : 0;
  objective.formula = data.evidence;
  const FitStatus status = status_of(data, objective, best);
  if (best > 0) {
    require(function, check_representable("prior variance / noise variance",
                                          best / objective.problem.mean_eigenvalue));
  }
  const T discount = status == FitStatus::interpolating ? data.evidence.rows - data.distinct_rows()
                                                        : objective.problem.at(best).freedom;
  return {{std::move(objective), best}, status, std::move(data.multipliers), discount};
}

/// Tunes the data that came from this factor. For a collinear exact fit, it also gives the factor
/// that the model should take in its place.
template <Real Scalar, int Size, Real T>
std::pair<Tuning<T>, std::optional<InformationFactor<Scalar, Size>>> tune_factor(
    const char* function, CentredData<T> data, const InformationFactor<Scalar, Size>& factor,
    std::optional<T> known_noise) {
  RidgeProblem<T> problem = reduce(data);
  std::optional<InformationFactor<Scalar, Size>> cleaned;
  if (problem.is_exact && problem.dropped_rounding > 0 && !known_noise) {
    cleaned = clean_factor(factor, data, problem.rank());
    problem.is_cleaned = cleaned.has_value();
  }
  return {tune<Scalar>(function, std::move(data), std::move(problem), known_noise),
          std::move(cleaned)};
}

/// With no noise the evidence is made of rounding, so a fit reports its model's, if that is finite.
template <class Model, Real T>
T reported_evidence(const Model& model, FitStatus status, T from_search) {
  if (!is_noise_free(status)) return from_search;
  const T from_model = model.belief().log_evidence();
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
T finish_noise(const char* function, Model& model, T discount, std::optional<T> from_search = {}) {
  if constexpr (requires { model.discount_degrees_of_freedom(discount); }) {
    model.discount_degrees_of_freedom(discount);
  }
  const T variance = from_search ? *from_search : model.belief().noise_variance(function);
  require(function, check_no_overflow("the noise variance",
                                      static_cast<typename Model::ScalarType>(variance)));
  return variance;
}

template <class Result, class Model, Real T>
Result report_fit(const char* function, Model model, Tuning<T> tuning) {
  using Scalar = typename Model::ScalarType;
  const EvidencePoint<T> best = tuning.curve.best();
  const T noise_variance = finish_noise(
      function, model, tuning.discount,
      is_noise_free(tuning.status) ? std::nullopt : std::optional<T>(best.noise_variance));
  const T log_evidence = reported_evidence(model, tuning.status, best.log_evidence);
  return {{std::move(model), static_cast<Scalar>(noise_variance),
           reported_prior_variance<Scalar>(function, best.variance_ratio, noise_variance),
           static_cast<Scalar>(best.effective_parameters), static_cast<Scalar>(log_evidence),
           tuning.status},
          std::move(tuning.curve)};
}

/// Refuses data that are too wide for D x D matrices to be a sensible way.
inline MaybeFault check_not_wide(Index rows, Index features) {
  constexpr Index always_served = 4096;
  if (features <= always_served || 2 * rows >= features) return std::nullopt;
  return Fault{Status::too_large, "the number of features", reported(features),
               "call blr::fit_wide with the same arguments, which needs no D × D matrix, since "
               "the number of rows is only",
               reported(rows)};
}

struct FitRidge {
  using Options = FitOptions;
  static constexpr const char* function = "fit";

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static Fit<Scalar, Map, Noise> from_summary(const Summary<Scalar, Map>& summary,
                                              const Noise& noise, Options options,
                                              std::optional<Index> repeats = std::nullopt) {
    using T = Wide<Scalar>;
    const std::optional<T> known_noise = known_variance<T>(function, noise);
    auto [tuning, factor] =
        tune_factor(function, centre(function, summary, options.standardize, repeats),
                    summary.factor(), known_noise);
    std::optional<CleanedSummary<Scalar, Map>> cleaned;
    if (factor) cleaned.emplace(summary.feature_map(), std::move(*factor));
    const Vector<T> ratios = tuning.curve.best().variance_ratio * tuning.multipliers.cwiseAbs2();
    auto model = tuned_model<Scalar, Map>(function, cleaned ? *cleaned : summary, ratios, noise);
    return report_fit<Fit<Scalar, Map, Noise>>(function, std::move(model), std::move(tuning));
  }

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, class W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets,
                        const PrecisionWeight<W>& weights, const Noise& noise, Options options) {
    require(function, check_not_wide(as_eigen(targets).size(), feature_count(map)));
    const auto rows = Summarizer::read(function, std::move(map), inputs, targets, weights);
    return from_summary(rows.summary, noise, options, rows.repeats);
  }
};

}  // namespace detail

/// `fit(map, X, y)` or `fit(summary)`, which return a Fit. Rows may be followed by
/// `precision_weight(w)`; then either form by a known noise level, such as `noise::stddev(0.1)`,
/// which makes the model Gaussian; and then by FitOptions.
///
/// The model's Student-t has n - γ degrees of freedom, where n is the effective count less one for
/// an intercept; n if `interpolating`. From rows, it has the widest scalar of X and y, or double
/// for integers. The cost is one pass of O(N D²), and then O(D³).
///
/// Errors: those of `update_batch`; n ≤ 0; variances outside the scalar's range; and more than
/// 4,096 features with fewer than half as many rows, which is the work of `fit_wide`.
inline constexpr detail::Fitter<detail::FitRidge> fit;

}  // namespace blr
