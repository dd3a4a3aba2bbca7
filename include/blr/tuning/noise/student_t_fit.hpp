#pragma once

// `fit` for Student-t noise. Its model is that of Gaussian working rows, which give the weights
// their mean and covariance, with the noise's tails for new observations.

#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/noise/dense_fits.hpp"
#include "blr/tuning/noise/grouped_fits.hpp"
#include "blr/tuning/noise/noise_kinds.hpp"
#include "blr/tuning/noise/noise_trials.hpp"
#include "blr/tuning/noise/tail_search.hpp"
#include "blr/tuning/terms/fit.hpp"

namespace blr::inline BLR_ABI {

/// What `fit` returns for `noise::student_t`. `noise_variance` is the squared scale σ².
template <std::copy_constructible Base>
struct StudentTFit : NoiseFit<Base> {
  using Scalar = typename decltype(Base::model)::ScalarType;

  Scalar tail_degrees;  ///< ν
  /// (ν + 1) / (ν + r² / σ²) for each residual r: about 1 for an ordinary row, and near 0 for a
  /// wild one. It is 0 for a row that was skipped.
  Vector<Scalar> row_weights;
  /// The rows, in ascending order, that Gaussian noise like that of the others would not give.
  std::vector<Index> outliers;
};

namespace detail {

template <Real T>
std::optional<T> given_degrees(const StudentTNoise& noise) {
  if (!noise.tail_degrees) return std::nullopt;
  const auto degrees = static_cast<T>(*noise.tail_degrees);
  require("fit", check_representable("the number of degrees of freedom", degrees));
  return degrees;
}

/// `fitted` is for the working rows of the estimate.
template <std::copy_constructible Base, Real T>
StudentTFit<Base> with_tails(NoiseFit<Base> fitted, TailEstimate<T> estimate) {
  using Scalar = typename StudentTFit<Base>::Scalar;
  auto& state = state_of(fitted.model);
  state.noise().set_tails({1 / estimate.degrees});
  state.noise().shift_log_evidence(estimate.log_evidence - state.log_evidence());
  state.discount(estimate.discount, "fit");
  fitted.log_evidence = static_cast<Scalar>(reported_evidence(state, estimate.log_evidence));
  fitted.status = estimate.status.value_or(fitted.status);
  return {std::move(fitted), static_cast<Scalar>(estimate.degrees),
          estimate.row_weights.template cast<Scalar>(), std::move(estimate.outliers)};
}

template <Real Scalar, FeatureMap Map, Real T = Wide<Scalar>>
auto fit_noise(NoiseTrials<Scalar, Map>& trials, const NoiseProblem<T>& problem,
               const StudentTNoise& noise) {
  DenseFits<T> fits(problem);
  TailEstimate<T> estimate = tune_tails<T>(fits, given_degrees<T>(noise));
  auto fitted = std::move(trials).finish(estimate.log_occam_factor);
  return with_tails(std::move(fitted), std::move(estimate));
}

/// For Terms with many levels of this grouping. Only the two results hold D × D matrices.
template <std::same_as<Terms> Map, BatchFor<Map> X, Numbers Y, RowWeights W>
auto fit_grouped_tails(const Map& terms, Index grouping, const X& inputs, const Y& targets,
                       const W& weights, const StudentTNoise& noise, FitOptions options) {
  using Scalar = DataScalar<X, Y>;
  using T = Wide<Scalar>;
  using Method = FitMethod<Map>;
  using Result = typename Method::template Result<Scalar, UnknownNoise>;
  const UnknownNoise unknown = noise::jeffreys();
  Result gaussian = Method::from_rows(terms, inputs, targets, weights, unknown, options);
  const auto source = training_source<Scalar>("fit", terms, inputs, targets, weights.value);
  const auto& raw = source.inputs();
  const auto settings = terms_settings<Scalar>("fit", unknown, options, input_epsilon<X>());
  GroupedFits<T> fits(
      terms, grouping, raw, settings,
      {count_rows("fit", source, weights), describe_fit(gaussian), true, is_frequency<W>,
       options.evidence_maximum, std::max(settings.epsilon, settings.input_epsilon)});
  TailEstimate<T> estimate = tune_tails<T>(fits, given_degrees<T>(noise));
  NoiseFit<Result> fitted{Method::template with_dense_model<Scalar>(
                              terms, fits.tuning(), fits.setting().row_counts, unknown),
                          std::move(gaussian), static_cast<double>(estimate.log_occam_factor)};
  return with_tails(std::move(fitted), std::move(estimate));
}

}  // namespace detail
}  // namespace blr
