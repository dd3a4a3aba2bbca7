#pragma once

// `fit` for Student-t noise. Its model is that of Gaussian working rows, which give the weights
// their mean and covariance, with the noise's tails for new observations.

#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/noise/noise_kinds.hpp"
#include "blr/tuning/noise/noise_trials.hpp"
#include "blr/tuning/noise/tail_search.hpp"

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

template <Real Scalar, FeatureMap Map, Real T = Wide<Scalar>>
StudentTFit<typename NoiseTrials<Scalar, Map>::Result> fit_noise(NoiseTrials<Scalar, Map>& trials,
                                                                 const NoiseProblem<T>& problem,
                                                                 const StudentTNoise& noise) {
  std::optional<T> degrees;
  if (noise.tail_degrees) {
    degrees = static_cast<T>(*noise.tail_degrees);
    require("fit", check_representable("the number of degrees of freedom", *degrees));
  }
  TailEstimate<T> estimate = tune_tails(problem, degrees);
  auto fitted = std::move(trials).finish(estimate.log_occam_factor);
  auto& state = state_of(fitted.model);
  const T shift = estimate.log_evidence - state.log_evidence();
  state.noise().set_tails({1 / estimate.degrees, std::isfinite(shift) ? shift : 0});
  state.discount(estimate.discount, "fit");
  fitted.log_evidence = static_cast<Scalar>(reported_evidence(state, estimate.log_evidence));
  fitted.status = estimate.status.value_or(fitted.status);
  return {std::move(fitted), static_cast<Scalar>(estimate.degrees),
          estimate.row_weights.template cast<Scalar>(), std::move(estimate.outliers)};
}

}  // namespace detail
}  // namespace blr
