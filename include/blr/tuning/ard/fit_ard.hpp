#pragma once

// Automatic relevance determination: the slopes that matter get a prior N(0, τ²_j) each, and the
// others are pruned, which holds them near 0. An intercept has a flat prior and stays.
//
//   auto fitted = blr::fit_ard(blr::Affine<>(X.cols()), X, y);
//   for (blr::Index j : fitted.kept) std::cout << fitted.model.posterior().mean()(j) << '\n';

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/tuning/ard/ard_prior.hpp"
#include "blr/tuning/ard/ard_search.hpp"
#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/effective_parameters.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/fitter.hpp"
#include "blr/tuning/ridge/fit.hpp"
#include "blr/tuning/ridge/shared_prior.hpp"
#include "blr/tuning/summarize.hpp"
#include "blr/tuning/tuned_model.hpp"

namespace blr::inline BLR_ABI {

struct ArdOptions {
  /// A step changes one prior variance. A search takes a few for each feature, and more where
  /// features are nearly collinear.
  std::int64_t max_steps = 1'000'000;
  /// False gives the textbook's maximum of the evidence, whose pruned weights are fixed at exactly
  /// 0. It overfits when rows are few.
  bool guard_few_rows = true;
};

/// How `fit_ard` chose the features.
enum class ArdSelection {
  evidence,  ///< at a local maximum of the evidence, with `guard_few_rows` off
  thinned,   ///< at one of the evidence times a prior that favours small subsets
  shared,    ///< no subset beat one variance for all the slopes, so this is `fit`
};

/// What `fit_ard` returns. `prior_variance` has an entry for each weight, and infinity for an
/// intercept.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct ArdFit : FitResult<BayesianLinearRegression<Scalar, Map, Noise>, Scalar, Vector<Scalar>> {
  std::vector<Index> kept;  ///< positions of the slopes that are not pruned, among all the weights
  ArdSelection selection;
  bool converged;  ///< if false, `max_steps` ran out, and all else describes the last step
};

namespace detail {

/// Whether the subset has more evidence than the shared prior, after a penalty for its selection.
/// The shared prior's penalty is 1, for its one variance.
template <Real T>
bool beats_shared(const ArdProblem<T>& problem, const ArdAscent<T>& ascent,
                  const Tuning<T>& shared) {
  const Index kept = ascent.kept_count();
  // The evidence of an exact fit is set by rounding error, so prefer the fewer parameters.
  if (shared.status == FitStatus::exact_fit) return ascent.is_exact() && kept < shared.curve.rank();
  // A variance for each of k normal weights, and not one for all, gains about k / 2 by chance.
  const T cost = problem.log_subsets(kept) + static_cast<T>(kept) / 2 - 1;
  // A wrong choice adds at most about D / n of σ² to the error of a prediction.
  const T at_stake = std::min(static_cast<T>(problem.slopes()) / problem.count(), T{1});
  return ascent.log_evidence() - at_stake * cost > shared.log_evidence;
}

/// The degrees of freedom that tuning has used: γ, and 2 / z² for each variance that was tuned, by
/// Stein's formula. It leaves enough for the Student-t to have a mean, where the rows allow it.
template <Real T>
T used_degrees(const ArdProblem<T>& problem, const ArdAscent<T>& ascent, T effective_parameters) {
  T used = effective_parameters;
  for (const Index j : ascent.tableau().kept()) {
    used += 2 * std::min(ascent.noise_variance() / ascent.tableau().relevance(j).explained, T{1});
  }
  return std::min(used, std::max(problem.count() - T{1.5}, effective_parameters));
}

template <Real T>
FitStatus status_of(const ArdProblem<T>& problem, const ArdAscent<T>& ascent) {
  if (ascent.ran_out()) return FitStatus::not_converged;
  if (ascent.kept_count() == 0) return FitStatus::no_signal;
  return ascent.is_exact() && !problem.known_noise ? FitStatus::exact_fit : FitStatus::ok;
}

/// Widens the Student-t of a search's model. The prior variances are left for the caller to report.
/// Empty if γ leaves the noise no degree of freedom, as it may after forgetting.
template <Real Scalar, ModelState State, Real T>
std::optional<FitResult<State, Scalar>> report_search(const char* function, State state,
                                                      const ArdProblem<T>& problem,
                                                      const ArdAscent<T>& ascent) {
  const Index slopes = problem.slopes();
  Matrix<T> rows = Matrix<T>::Zero(problem.rows.rows(), state.size());
  rows.rightCols(slopes) =
      problem.rows.leftCols(slopes) * problem.multipliers.head(slopes).cwiseInverse().asDiagonal();
  const T freedom = leverages_of<T>(state.factor().triangle(), rows).sum();
  if (!problem.known_noise && freedom >= problem.count()) return std::nullopt;
  const T noise_variance =
      finish_noise<Scalar>(function, state, used_degrees(problem, ascent, freedom));
  const T log_evidence = reported_evidence(state, ascent.log_evidence());
  return FitResult<State, Scalar>{std::move(state),
                                  static_cast<Scalar>(noise_variance),
                                  0,
                                  static_cast<Scalar>(freedom),
                                  static_cast<Scalar>(log_evidence),
                                  status_of(problem, ascent)};
}

inline constexpr const char* fit_ard_name = "fit_ard";

/// An ArdFit, before its state has a map.
template <Real Scalar, NoiseModel Noise>
struct ArdStateFit : FitResult<TunedState<Scalar, Noise>, Scalar, Vector<Scalar>> {
  std::vector<Index> kept;
  ArdSelection selection;
};

/// `is_kept` is for the slopes, which follow `first` intercepts.
template <Real Scalar, NoiseModel Noise>
ArdStateFit<Scalar, Noise> report_ard(FitResult<TunedState<Scalar, Noise>, Scalar> fitted,
                                      Index first, const Flags& is_kept, ArdSelection selection) {
  using T = Wide<Scalar>;
  Vector<Scalar> variances =
      Vector<Scalar>::Constant(fitted.model.size(), std::numeric_limits<Scalar>::infinity());
  for (Index j = first; j < variances.size(); ++j) {
    const T ratio = 1 / fitted.model.prior_factor().pivots()[j];
    variances(j) =
        fitted.status == FitStatus::constant_target
            ? static_cast<Scalar>(ratio * fitted.noise_variance)
            : reported_prior_variance<Scalar>(fit_ard_name, ratio, T{fitted.noise_variance});
  }
  std::vector<Index> kept;
  for (Index j = 0; j < is_kept.size(); ++j) {
    if (is_kept(j)) kept.push_back(first + j);
  }
  return {{std::move(fitted.model), fitted.noise_variance, std::move(variances),
           fitted.effective_parameters, fitted.log_evidence, fitted.status},
          std::move(kept),
          selection};
}

template <Real Scalar, NoiseModel Noise>
ArdStateFit<Scalar, Noise> fit_ard_state(const SummaryState<Scalar, Dynamic>& summary,
                                         const FeatureTraits& features, const Noise& noise,
                                         ArdOptions options) {
  constexpr const char* function = fit_ard_name;
  using T = Wide<Scalar>;
  require(function,
          check_count("max_steps", options.max_steps, 1, std::numeric_limits<Index>::max()));
  const std::optional<T> known_noise = known_variance<T>(function, noise);
  const CentredData<T> data = centre(function, summary, features);
  const auto cleaned = without_constants(summary, data.columns.lengths);
  const Tuning<T> shared = tune_shared(function, cleaned, data, noise, {});
  const auto report = [&](FitResult<TunedState<Scalar, Noise>, Scalar> fitted, const Flags& is_kept,
                          ArdSelection selection) {
    return report_ard(std::move(fitted), features.intercepts, is_kept, selection);
  };
  const auto fit_shared = [&] {
    return report_fit<Scalar>(function, tuned_state(function, cleaned, shared, noise), shared);
  };

  const ArdProblem<T> problem(data, shared.standardized, known_noise);
  if (data.has_constant_target()) return report(fit_shared(), Flags(), ArdSelection::shared);
  const Flags varies = data.columns.lengths.array() > 0;
  if (!problem.is_candidate.any()) return report(fit_shared(), varies, ArdSelection::shared);

  const bool thins = options.guard_few_rows;
  const ArdSearch<T> search(problem, options.max_steps, thins);
  const ArdAscent<T>& ascent = search.ascent();
  const bool has_won = thins ? beats_shared(problem, ascent, shared)
                             : ascent.log_evidence() > shared.log_evidence || ascent.is_exact();
  if (!has_won && !ascent.ran_out()) return report(fit_shared(), varies, ArdSelection::shared);

  const Vector<T>& found = ascent.tableau().ratios();
  const ArdSelection selection = thins ? ArdSelection::thinned : ArdSelection::evidence;
  const Vector<T> ratios =
      thins ? data.columns.slope_ratios(1, ArdPrior<T>(problem, ascent).ratios().cwiseSqrt())
            : found.cwiseProduct(problem.multipliers.head(found.size()).cwiseAbs2());
  auto state = tuned_state(function, cleaned, ratios, noise);
  // With almost no noise, rounding error may dominate so broad a prior; `fit` prevents that.
  if (state.check_posterior()) return report(fit_shared(), varies, ArdSelection::shared);

  auto sparse = report_search<Scalar>(function, std::move(state), problem, ascent);
  if (!sparse) return report(fit_shared(), varies, ArdSelection::shared);
  // A small lead may vanish once other subsets are allowed for, and any lead through rounding.
  const bool is_close = sparse->log_evidence < shared.log_evidence + 1 ||
                        is_noise_free(shared.status) ||
                        shared.curve.rank() < std::min(varies.count(), data.max_rank);
  if (is_close && !ascent.ran_out()) {
    auto rival = fit_shared();
    rival.status = sparse->status;
    if (rival.log_evidence > sparse->log_evidence) sparse = std::move(rival);
  }
  return report(std::move(*sparse), found.array() > 0, selection);
}

struct FitArd {
  using Options = ArdOptions;
  static constexpr const char* function = fit_ard_name;

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static ArdFit<Scalar, Map, Noise> from_summary(const Summary<Scalar, Map>& summary,
                                                 const Noise& noise, Options options,
                                                 double input_epsilon = 0) {
    auto fitted = fit_ard_state(of_dynamic_size(state_of(summary)),
                                traits_of(summary.feature_map(), input_epsilon), noise, options);
    const bool converged = fitted.status != FitStatus::not_converged;
    return {with_map(summary, fitted), std::move(fitted.kept), fitted.selection, converged};
  }

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, Options options) {
    require(function, check_not_wide(as_eigen(targets).size(), feature_count(map)));
    return from_summary(Summarizer::read(function, std::move(map), inputs, targets, weights), noise,
                        options, input_epsilon<X>());
  }
};

}  // namespace detail

/// Chooses the slopes that matter, and tunes a prior variance for each. It is called as `fit` is,
/// but with ArdOptions, and returns an ArdFit whose evidence is at least that of `fit`. The model
/// keeps all D weights; a pruned one has a small prior variance, so later rows can still move it.
/// After the pass over the rows, a step costs O(D · kept), and the whole about O(D³). Errors: those
/// of `fit`.
inline constexpr detail::Fitter<detail::FitArd> fit_ard;

}  // namespace blr
