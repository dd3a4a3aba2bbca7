#pragma once

// A model with no hyper-parameters to guess. The slopes share the prior N(0, τ²), an intercept has
// a flat one, and τ² / σ² is set to the global maximum of the evidence.
//
//   auto fitted = blr::fit(blr::Affine<>(X.cols()), X, y);
//   auto [lower, upper] = fitted.model.predict_batch(Q).interval(0.95);

#include <cmath>
#include <concepts>
#include <initializer_list>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/evidence/centred_data.hpp"
#include "blr/evidence/evidence_curve.hpp"
#include "blr/evidence/fit_result.hpp"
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
Tuning<T> tune(const char* function, CentredData<T> data, std::optional<T> known_noise) {
  RidgeProblem<T> problem = reduce(data);
  if (problem.is_exact && !known_noise) data.suspect_repeats(problem.rank());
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

template <Real Scalar, FeatureMap Map, NoiseModel Noise>
Fit<Scalar, Map, Noise> fit_summary(const Summary<Scalar, Map>& summary, const Noise& noise,
                                    FitOptions options,
                                    std::optional<Index> repeats = std::nullopt) {
  using T = Wide<Scalar>;
  constexpr const char* function = "fit";
  std::optional<T> known_noise;
  if constexpr (std::same_as<Noise, KnownNoise>) {
    known_noise = NoiseReading<T, Noise>(function, noise).prior_scale();
  }
  auto [curve, status, multipliers, discount] =
      tune<Scalar>(function, centre(function, summary, options.standardize, repeats), known_noise);

  const EvidencePoint<T> best = curve.best();
  auto model = tuned_model(function, summary, best.variance_ratio * multipliers.cwiseAbs2(), noise);
  if constexpr (std::same_as<Noise, UnknownNoise>) model.discount_degrees_of_freedom(discount);
  const T noise_variance =
      is_noise_free(status) ? model.belief().noise_variance(function) : best.noise_variance;
  require(function, check_no_overflow("the noise variance", static_cast<Scalar>(noise_variance)));
  const T log_evidence = reported_evidence(model, status, best.log_evidence);
  return {
      {std::move(model), static_cast<Scalar>(noise_variance),
       reported_prior_variance<Scalar>(function, best.variance_ratio, noise_variance),
       static_cast<Scalar>(best.effective_parameters), static_cast<Scalar>(log_evidence), status},
      std::move(curve)};
}

}  // namespace detail

/// Tunes the prior with the noise integrated out, in O(D³). The model's Student-t has n - γ degrees
/// of freedom, where n is the effective count less one for an intercept; n if `interpolating`.
/// Errors: n ≤ 0, and variances outside the scalar's range.
template <Real Scalar, FeatureMap Map>
[[nodiscard]] Fit<Scalar, Map> fit(const Summary<Scalar, Map>& summary, FitOptions options = {}) {
  return detail::fit_summary(summary, noise::jeffreys(), options);
}

/// Holds the noise at a known level, such as `noise::stddev(0.1)`. The model is then Gaussian.
template <Real Scalar, FeatureMap Map>
[[nodiscard]] Fit<Scalar, Map, KnownNoise> fit(const Summary<Scalar, Map>& summary,
                                               const KnownNoise& noise, FitOptions options = {}) {
  return detail::fit_summary(summary, noise, options);
}

/// The same from rows, in one pass of O(N D²), with the errors of `update_batch` too. The model has
/// the widest scalar of X and y, or double for integers.
template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets, FitOptions options = {}) {
  const auto rows = detail::Summarizer::read("fit", std::move(map), inputs, targets);
  return detail::fit_summary(rows.summary, noise::jeffreys(), options, rows.repeats);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets, const KnownNoise& noise,
                       FitOptions options = {}) {
  const auto rows = detail::Summarizer::read("fit", std::move(map), inputs, targets);
  return detail::fit_summary(rows.summary, noise, options, rows.repeats);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>, class W>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets,
                       const PrecisionWeight<W>& weights, FitOptions options = {}) {
  const auto rows = detail::Summarizer::read("fit", std::move(map), inputs, targets, weights);
  return detail::fit_summary(rows.summary, noise::jeffreys(), options, rows.repeats);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>, class W>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets,
                       const PrecisionWeight<W>& weights, const KnownNoise& noise,
                       FitOptions options = {}) {
  const auto rows = detail::Summarizer::read("fit", std::move(map), inputs, targets, weights);
  return detail::fit_summary(rows.summary, noise, options, rows.repeats);
}

}  // namespace blr
