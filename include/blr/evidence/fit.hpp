#pragma once

// A model with no hyper-parameters to guess. The slopes share the prior N(0, τ²), an intercept has
// a flat one, and τ² / σ² is set to the global maximum of the evidence.
//
//   auto fitted = blr::fit(blr::Affine<>(X.cols()), X, y);
//   auto [lower, upper] = fitted.model.predict_batch(Q).interval(0.95);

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
};

template <Real Scalar, Real T>
Tuning<T> tune(const CentredData<T>& data, std::optional<T> known_noise) {
  RidgeProblem<T> problem = reduce(data);
  // With no residual degree of freedom, the evidence alone cannot tell noise from signal.
  const bool is_regularized = !known_noise && problem.rank() == data.max_rank;
  const bool has_signal = problem.rank() > 0 && !data.has_constant_target();
  RatioObjective<T> objective{std::move(problem), data.evidence, known_noise, is_regularized};
  const T best = has_signal ? best_ratio(objective, largest_ratio<Scalar>(objective)) : 0;
  const FitStatus status = status_of(data, objective, best);
  if (best > 0) {
    require("fit", check_representable("prior variance / noise variance",
                                       best / objective.problem.mean_eigenvalue));
  }
  return {{std::move(objective), best}, status, data.multipliers};
}

template <Real Scalar, FeatureMap Map, NoiseModel Noise>
Fit<Scalar, Map, Noise> fit_summary(const Summary<Scalar, Map>& summary, const Noise& noise,
                                    FitOptions options) {
  using T = Wide<Scalar>;
  std::optional<T> known_noise;
  if constexpr (std::same_as<Noise, KnownNoise>) {
    known_noise = NoiseReading<T, Noise>("fit", noise).prior_scale();
  }
  auto [curve, status, multipliers] =
      tune<Scalar>(centre("fit", summary, options.standardize), known_noise);

  const EvidencePoint<T> best = curve.best();
  const auto noise_variance = static_cast<Scalar>(best.noise_variance);
  const auto prior_variance = static_cast<Scalar>(best.prior_variance);
  require("fit", check_no_overflow("the noise variance", noise_variance));
  require("fit", check_no_overflow("the prior variance", prior_variance));
  const T shared = known_noise ? best.prior_variance : best.variance_ratio;
  auto model = tuned_model(summary, shared * multipliers.cwiseAbs2(), noise);
  if constexpr (std::same_as<Noise, UnknownNoise>) {
    // The ratio was tuned on these rows; treating it as known would make intervals too narrow.
    if (status != FitStatus::interpolating) {
      model.discount_degrees_of_freedom(best.effective_parameters);
    }
  }
  return {{std::move(model), noise_variance, prior_variance,
           static_cast<Scalar>(best.effective_parameters), static_cast<Scalar>(best.log_evidence),
           status},
          std::move(curve)};
}

}  // namespace detail

/// Tunes the prior with the noise integrated out, in O(D³). The model's Student-t has n - γ degrees
/// of freedom, where n is the number of rows less one for an intercept; n if `interpolating`.
/// Errors: n < 1, and variances outside the scalar's range.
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
  return fit(detail::summarize(std::move(map), inputs, targets), options);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets, const KnownNoise& noise,
                       FitOptions options = {}) {
  return fit(detail::summarize(std::move(map), inputs, targets), noise, options);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>, class W>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets,
                       const PrecisionWeight<W>& weights, FitOptions options = {}) {
  return fit(detail::summarize(std::move(map), inputs, targets, weights), options);
}

template <FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, double>,
          Numbers Y = std::initializer_list<double>, class W>
[[nodiscard]] auto fit(Map map, const X& inputs, const Y& targets,
                       const PrecisionWeight<W>& weights, const KnownNoise& noise,
                       FitOptions options = {}) {
  return fit(detail::summarize(std::move(map), inputs, targets, weights), noise, options);
}

}  // namespace blr
