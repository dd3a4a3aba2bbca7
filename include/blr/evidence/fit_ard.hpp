#pragma once

// Automatic relevance determination: slope j has its own prior N(0, τ²_j), and the evidence sets
// many τ²_j to exactly 0, which prunes their features. An intercept has a flat prior and stays.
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
#include "blr/evidence/ard_search.hpp"
#include "blr/evidence/centred_data.hpp"
#include "blr/evidence/fit.hpp"
#include "blr/evidence/fit_result.hpp"
#include "blr/evidence/fitter.hpp"
#include "blr/evidence/summarize.hpp"

namespace blr {

struct ArdOptions {
  /// A step changes one prior variance. A search takes a few for each feature, and more where
  /// features are nearly collinear.
  std::int64_t max_steps = 1'000'000;
  /// False gives a plain maximum of the evidence at every shape, which overfits when rows are few.
  bool guard_few_rows = true;
};

/// How `fit_ard` chose the prior variances. The last two need fewer than 3 rows for each slope.
enum class ArdSelection {
  evidence,  ///< at a local maximum of the evidence
  thinned,   ///< at one of the evidence times a prior that favours small subsets
  shared,    ///< no subset beat one variance for all standardised slopes, so this is `fit`
};

/// What `fit_ard` returns. `prior_variance` has an entry for each weight: 0 if it is pruned, and
/// infinity for an intercept.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
struct ArdFit : FitResult<BayesianLinearRegression<Scalar, Map, Noise>, Scalar, Vector<Scalar>> {
  std::vector<Index> kept;  ///< positions of the slopes that are not pruned, among all the weights
  ArdSelection selection;
  bool converged;  ///< if false, `max_steps` ran out, and all else describes the last step
};

namespace detail {

template <Real T>
struct ArdTuning {
  Vector<T> ratios;  ///< prior variance / σ², for each slope
  T effective_parameters;
  T discount;  ///< of the degrees of freedom
  T log_evidence;
  FitStatus status;
  ArdSelection selection;
  bool converged;
};

/// The degrees of freedom that tuning has used. A kept feature takes 1 + 1 / z², by Stein's
/// formula, and its share of the subset's cost as far as chance could have chosen it.
template <Real T>
T used_degrees(const ArdTableau<T>& tableau, T subset_cost) {
  constexpr T beyond_chance = 400;  // z² at which that share starts to fade; set by simulation
  T used = 0;
  for (const Index j : tableau.kept()) {
    const T inverse_square = 1 - tableau.freedom(j);
    const T share = subset_cost / static_cast<T>(tableau.kept().size());
    used += 1 + inverse_square + share * std::min(beyond_chance * inverse_square, T{1});
  }
  return used;
}

template <Real T>
FitStatus status_of(const CentredData<T>& data, const ArdAscent<T>& ascent, bool has_known_noise) {
  if (data.has_constant_target()) return FitStatus::constant_target;
  if (ascent.ran_out()) return FitStatus::not_converged;
  if (ascent.kept_count() == 0) return FitStatus::no_signal;
  return ascent.is_exact() && !has_known_noise ? FitStatus::exact_fit : FitStatus::ok;
}

template <Real T>
ArdTuning<T> read_search(const CentredData<T>& data, const ArdProblem<T>& problem,
                         const ArdSearch<T>& search, std::optional<T> known_noise) {
  const ArdTableau<T>& tableau = search.ascent().tableau();
  T freedom = 0;
  for (const Index j : tableau.kept()) freedom += tableau.freedom(j);
  // Enough for the Student-t to have a mean, where the rows allow it.
  const T fewest_degrees = std::min(T{1.5}, problem.count - freedom);
  const T target_multiplier = problem.multipliers(data.slopes());
  const T misfit = tableau.misfit() / target_multiplier / target_multiplier;
  const Vector<T> multipliers =
      problem.multipliers.head(data.slopes()).cwiseProduct(data.multipliers);
  return {tableau.ratios().cwiseProduct(multipliers).cwiseProduct(multipliers),
          freedom,
          data.evidence.rows - problem.count +
              std::min(used_degrees(tableau, search.cost()), problem.count - fewest_degrees),
          known_noise
              ? data.evidence.with_known_noise(tableau.log_determinant(), misfit, *known_noise)
              : data.evidence.with_unknown_noise(tableau.log_determinant(), misfit),
          status_of(data, search.ascent(), known_noise.has_value()),
          search.is_thinned() ? ArdSelection::thinned : ArdSelection::evidence,
          !search.ascent().ran_out()};
}

/// The data are standardised.
template <Real Scalar, Real T>
ArdTuning<T> search_ard(const CentredData<T>& data, std::optional<T> known_noise,
                        ArdOptions options) {
  const ArdProblem<T> problem(data, known_noise);
  const ArdSearch<T> search(problem, options.max_steps, options.guard_few_rows);
  ArdTuning<T> sparse = read_search(data, problem, search, known_noise);
  const bool is_settled = !sparse.converged || sparse.status == FitStatus::exact_fit;
  if (!search.is_thinned() || is_settled) return sparse;

  const Tuning<T> shared = tune<Scalar>(data, known_noise, true);
  const EvidencePoint<T> best = shared.curve.best();
  if (best.log_evidence <= sparse.log_evidence - search.cost()) return sparse;
  return {best.variance_ratio * data.multipliers.cwiseAbs2(),
          best.effective_parameters,
          shared.discount,
          best.log_evidence,
          shared.status,
          ArdSelection::shared,
          true};
}

struct FitArd {
  using Options = ArdOptions;
  static constexpr const char* function = "fit_ard";

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static ArdFit<Scalar, Map, Noise> from_summary(const Summary<Scalar, Map>& summary,
                                                 const Noise& noise, Options options) {
    using T = Wide<Scalar>;
    require(function,
            check_count("max_steps", options.max_steps, 1, std::numeric_limits<Index>::max()));
    const std::optional<T> known_noise = known_variance<T>(function, noise);
    CentredData<T> data = centre(function, summary);
    data.multiply_columns(
        (data.columns.lengths.array() > 0)
            .select(std::sqrt(data.columns.total_weight) * data.columns.lengths.cwiseInverse(), 0));
    const ArdTuning<T> tuning = search_ard<Scalar>(data, known_noise, options);

    auto model = tuned_model(function, summary, tuning.ratios, noise);
    const T noise_variance = finish_noise(function, model, tuning.discount);
    Vector<Scalar> variances =
        Vector<Scalar>::Constant(summary.size(), std::numeric_limits<Scalar>::infinity());
    std::vector<Index> kept;
    for (Index j = intercepts<Map>; const T ratio : tuning.ratios) {
      variances(j) = reported_prior_variance<Scalar>(function, ratio, noise_variance);
      if (ratio > 0) kept.push_back(j);
      ++j;
    }
    const T log_evidence = reported_evidence(model, tuning.log_evidence);
    return {{std::move(model), static_cast<Scalar>(noise_variance), std::move(variances),
             static_cast<Scalar>(tuning.effective_parameters), static_cast<Scalar>(log_evidence),
             tuning.status},
            std::move(kept),
            tuning.selection,
            tuning.converged};
  }

  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, class W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets,
                        const PrecisionWeight<W>& weights, const Noise& noise, Options options) {
    const auto rows = Summarizer::read(function, std::move(map), inputs, targets, weights);
    return from_summary(rows, noise, options);
  }
};

}  // namespace detail

/// Tunes a prior variance for each slope. It is called as `fit` is, but with ArdOptions, and
/// returns an ArdFit. No column's units matter. The model keeps all D weights; a pruned one has
/// mean and variance 0, also after more rows. After the pass over the rows, a step costs O(D ·
/// kept), and the whole about O(D³). Errors: those of `fit`, but that wide data are served.
inline constexpr detail::Fitter<detail::FitArd> fit_ard;

}  // namespace blr
