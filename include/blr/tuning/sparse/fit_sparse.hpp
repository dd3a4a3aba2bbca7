#pragma once

// `fit` for sparse features: the same rule, with a sparse factorisation for each trial.
//
//   auto fitted = blr::fit_sparse(blr::Affine<>(X.cols()), X, y);

#include <memory>
#include <utility>

#include "blr/core/size_limits.hpp"
#include "blr/models/sparse_regression.hpp"
#include "blr/tuning/fitter.hpp"
#include "blr/tuning/sparse/hidden_slope.hpp"
#include "blr/tuning/sparse/sparse_record.hpp"
#include "blr/tuning/sparse/sparse_tuner.hpp"
#include "blr/tuning/terms/fit_sparse.hpp"

namespace blr::inline BLR_ABI {

/// What `fit_sparse` returns. Unless `model.is_factored()`, `log_evidence` is an estimate.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct SparseFit : FitResult<SparseRegression<Scalar, Map, Noise>, Scalar> {
  bool standardized;  ///< as in Fit
};

namespace detail {

/// The state has the rows, under any prior that is flat on the intercept alone.
template <Real Scalar, NoiseModel Noise>
std::pair<FitResult<SparseState<Scalar, Noise>, Scalar>, bool> fit_sparse_state(
    const SparseState<Scalar, Noise>& rows, const FeatureTraits& features, const Noise& noise,
    FitOptions options) {
  using T = Wide<Scalar>;
  constexpr const char* function = "fit_sparse";
  const std::optional<T> known_noise = known_variance<T>(function, noise);
  const SparseTuner<Scalar> tuner(rows.solvers(), rows.row_counts(), features, known_noise,
                                  options.evidence_maximum);
  const SparseTuning<T> tuning = choose_scaling(
      tuner.columns(), tuner.max_rank(), options.standardize,
      [&](bool standardized, bool is_last) {
        return tuner(tuner.columns().multipliers(standardized), is_last);
      },
      [](T /*needed*/) { return true; },
      [&](const SparseTuning<T>& unscaled, const SparseTuning<T>& scaled) {
        const T degrees = rows.row_counts().effective_count() - static_cast<T>(features.intercepts);
        return hides_a_slope(unscaled, scaled, tuner.columns().lengths,
                             rows.noise().shape({degrees, 0}));
      });
  require(function, check_ratio(tuning.ratio, known_noise.value_or(1)));
  SparseState<Scalar, Noise> state(tuning.posterior, rows.noise(), rows.row_counts());
  const T noise_variance = finish_noise<Scalar>(function, state, tuning.discount);
  const T log_evidence = rows.solvers().is_factored()
                             ? reported_evidence(state, tuning.log_evidence)
                             : tuning.log_evidence;
  const Scalar prior_variance =
      tuning.status == FitStatus::constant_target
          ? static_cast<Scalar>(tuning.ratio * noise_variance)
          : reported_prior_variance<Scalar>(function, tuning.ratio, noise_variance);
  return {{std::move(state), static_cast<Scalar>(noise_variance), prior_variance,
           static_cast<Scalar>(tuning.freedom), static_cast<Scalar>(log_evidence), tuning.status},
          tuning.standardized};
}

/// As `traits_of`, for the features that the rows have touched.
template <FeatureMap Map, Real T>
FeatureTraits traits_of_slots(const Map& map, const SparseSystem<T>& system, double input_epsilon) {
  constexpr Index first = intercepts<Map>;
  Flags has_units = Flags::Constant(system.size() - first, KeepsInputs<Map>);
  if constexpr (!KeepsInputs<Map> && !is_unitless<Map>) {
    const Flags all = carries_units(map);
    for (Index j = first; j < system.size(); ++j) {
      has_units(j - first) = all(system.slots()[j].feature - first);
    }
  }
  return {first, std::move(has_units), KeepsInputs<Map>, input_epsilon};
}

/// How `fit_sparse` tunes the prior of a map, as FitMethod does for `fit`.
template <FeatureMap Map>
struct SparseFitMethod {
  static constexpr const char* function = "fit_sparse";

  template <BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, FitOptions options,
                        Index fill_limit = default_fill_limit) {
    using Scalar = DataScalar<X, Y>;
    const Index size = feature_count(map);
    require(function, check_feature_count(size, 1, max_sparse_dimension));
    const auto source = training_source<Scalar>(function, map, inputs, targets, weights.value);
    const auto counts = count_rows(function, source, weights);
    require_rows_to_fit(function, counts, intercepts<Map>);
    SparsePrior<Wide<Scalar>> prior;
    prior.add(intercepts<Map>, 0);
    prior.add(size - intercepts<Map>, 1);
    SparseState<Scalar, Noise> rows(std::move(prior), noise, function);
    rows.set_fill_limit(fill_limit);
    const MaybeFault fault = rows.learn(source, counts);
    if (status_of(fault) == Status::overflow) source.blame();
    require(function, fault);

    auto [fitted, standardized] = fit_sparse_state<Scalar, Noise>(
        rows, traits_of_slots(map, rows.system(), input_epsilon<X>()), noise, options);
    auto model =
        Access::make<SparseRegression<Scalar, Map, Noise>>(std::move(map), std::move(fitted.model));
    witnesses_of(model).add_batch(model.feature_map(), inputs, weights.value);
    return SparseFit<Scalar, Map, Noise>{with_model(std::move(model), fitted), standardized};
  }
};

struct FitSparse {
  using Options = FitOptions;

  template <FeatureMap Map>
  static auto from_rows(Map map, const auto&... arguments) {
    return SparseFitMethod<Map>::from_rows(std::move(map), arguments...);
  }
};

}  // namespace detail

/// `fit_sparse(map, X, y)`, with the optional arguments, results and errors of `fit`. It returns a
/// SparseFit, whose model is a SparseRegression, after about 25 factorisations for each scaling.
inline constexpr detail::RowFitter<detail::FitSparse> fit_sparse;

}  // namespace blr
