#pragma once

// The rule that chooses one prior variance for all slopes, and the scale on which they share it.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/ridge/evidence_bound.hpp"
#include "blr/tuning/ridge/evidence_curve.hpp"
#include "blr/tuning/ridge/ratio_search.hpp"
#include "blr/tuning/ridge/ridge_problem.hpp"
#include "blr/tuning/tuned_model.hpp"

namespace blr::inline BLR_ABI {

struct FitOptions {
  /// Whether the slopes share their prior after the features with units are scaled to unit standard
  /// deviation (with no intercept, to unit root mean square). Unset, they do unless the unscaled
  /// prior has far more evidence. Bounded bases keep their scale, and the model takes the original
  /// inputs, in any case.
  std::optional<bool> standardize = std::nullopt;
  /// Maximise the evidence alone, as REML does. The prior variance is then often 0, which fixes
  /// every slope at 0 ± 0.
  bool evidence_maximum = false;
};

namespace detail {

/// A gain in log evidence that chance gives about once in a thousand times.
inline constexpr int decisive_evidence = 7;

template <Real T>
struct Tuning {
  EvidenceCurve<T> curve;
  FitStatus status;
  T ratio;  ///< prior variance / σ², for the multiplied columns
  /// Of the degrees of freedom. To treat the tuned ratio as known would make intervals too narrow.
  T discount;
  T log_evidence;
  bool is_in_range;     ///< a model can hold the ratio, and the result the prior variance
  T added_squares = 0;  ///< to the residual of an exact fit
  bool standardized = false;
  Vector<T> ratios{};  ///< for each slope, in its own units
};

/// The evidence of an exact fit grows without bound, so t stops where the prior no longer moves the
/// slopes. For rank-deficient data it stops sooner, at `min_prior_root`.
template <Real Scalar, Real T>
T largest_ratio(const RatioObjective<T>& objective, const CentredData<T>& data) {
  constexpr T epsilon = detail::epsilon_v<T>;
  if (!objective.is_unbounded()) return std::numeric_limits<T>::max() * epsilon;
  const RidgeProblem<T>& problem = objective.problem;
  const ColumnSizes<T>& columns = data.columns;
  T root = problem.rank() < columns.lengths.size() ? columns.min_prior_root() : 0;
  if (problem.rank() < columns.varying()) {
    root *= data.largest_rounding() / columns.rounding / std::sqrt(problem.mean_eigenvalue);
  }
  const T trace = problem.reduced.inverse().trace;
  const T most_shrinkage = std::sqrt(T{detail::epsilon_v<Scalar>});
  return trace / std::clamp(root * root * trace, epsilon * epsilon, most_shrinkage);
}

/// The best t, and why. Data with no information on the ratio get the unit-information prior.
template <Real Scalar, Real T>
std::pair<T, FitStatus> choose_ratio(const RatioObjective<T>& objective,
                                     const CentredData<T>& data) {
  const RidgeProblem<T>& problem = objective.problem;
  const bool is_constant = data.has_constant_target();
  const T rows = objective.adds_log_freedom ? data.evidence.rows : 0;
  const T unit_ratio = rows * problem.mean_eigenvalue / data.columns.total_weight;
  if (is_constant && (problem.rank() == 0 || !objective.known_noise)) {
    return {data.columns.are_nearly_constant() ? unit_ratio : rows, FitStatus::constant_target};
  }
  if (problem.rank() == 0) return {unit_ratio, FitStatus::no_signal};

  const T best = best_ratio(objective, largest_ratio<Scalar>(objective, data));
  if (is_constant) return {best, FitStatus::constant_target};
  if (objective.is_unbounded()) return {best, FitStatus::exact_fit};
  const T gain = objective.log_evidence(problem.at(best)) - objective.log_evidence(problem.at(0));
  if (objective.adds_log_freedom && gain < decisive_evidence &&
      data.columns.are_nearly_constant()) {
    return {unit_ratio, FitStatus::no_signal};
  }
  if (objective.is_regularized) return {best, FitStatus::interpolating};
  const bool has_signal = gain > 0 || (best > 0 && objective.evidence_rises_from_zero());
  return {best, has_signal ? FitStatus::ok : FitStatus::no_signal};
}

/// Tunes the columns as they are scaled. O(rank² D).
template <Real Scalar, Real T>
Tuning<T> tune(const CentredData<T>& data, std::optional<T> known_noise, bool evidence_maximum) {
  RidgeProblem<T> problem = reduce(data);
  // With no residual degree of freedom, the evidence alone cannot tell noise from signal.
  const bool is_regularized = !known_noise && static_cast<T>(problem.rank()) >= data.evidence.rows;
  RatioObjective<T> objective{std::move(problem), data.evidence, known_noise, is_regularized,
                              !evidence_maximum};
  const auto [best, status] = choose_ratio<Scalar>(objective, data);
  const RidgeTerms<T> terms = objective.problem.at(best);
  const T ratio = best / objective.problem.mean_eigenvalue;
  const T log_evidence = objective.log_evidence(terms);
  const bool is_in_range =
      !check_ratio(ratio, known_noise.value_or(1)) &&
      std::isnormal(static_cast<Scalar>(ratio * objective.noise_variance(terms)));
  // The residual of an exact fit is the prior's penalty. Only `rank` directions supply it, so to
  // share it among all the rows would narrow the prior in the directions that the data leave open.
  const auto rank = static_cast<T>(objective.problem.rank());
  const bool has_open_directions = objective.problem.rank() < data.columns.lengths.size();
  const T added_squares = status == FitStatus::exact_fit && has_open_directions && !evidence_maximum
                              ? terms.penalty * std::max(data.evidence.rows / rank - 1, T{0})
                              : 0;
  return {{std::move(objective), best},
          status,
          ratio,
          is_regularized ? 0 : terms.freedom,
          log_evidence,
          is_in_range,
          added_squares};
}

/// Whether the unscaled prior shrinks away a slope that the scaled one clearly shows. One long
/// column that matters can win it the evidence, while a short one matters too. By Bonferroni's
/// bound, chance does this in under 1% of fits.
template <ModelState State>
bool hides_a_slope(const char* function, const State& unscaled, const State& scaled) {
  using T = typename State::T;
  if (unscaled.check_posterior() || scaled.check_posterior()) return false;
  const auto shrunk = unscaled.posterior();
  const auto shown = scaled.posterior();
  const Vector<T> shrunk_mean = shrunk.gaussian.mean();
  const Vector<T> shown_mean = shown.gaussian.mean();
  const Vector<T> shrunk_variances = shrunk.gaussian.variances(function, shrunk.squared_scale);
  const Vector<T> shown_variances = shown.gaussian.variances(function, shown.squared_scale);
  const T critical = shown.shape.half_width(1 - T{0.01} / static_cast<T>(scaled.size()));
  for (Index j = 0; j < scaled.size(); ++j) {
    const T excess = std::abs(shown_mean(j)) - std::abs(shrunk_mean(j));
    if (excess > critical * std::sqrt(shown_variances(j) + shrunk_variances(j))) return true;
  }
  return false;
}

/// Calls `tune_at(multipliers, is_last)` for each scaling that is worth a try, and returns the one
/// to keep: a Tuning, or a type derived from it. `may_reach` says whether the unscaled prior
/// might have a given log evidence, and `state_at` gives a tuning's posterior.
template <Real T, std::invocable<Vector<T>, bool> TuneAt, std::predicate<T> MayReach, Class StateAt>
auto choose_scaling(const char* function, const ColumnSizes<T>& columns, Index max_rank,
                    std::optional<bool> standardize, const TuneAt& tune_at,
                    const MayReach& may_reach, const StateAt& state_at) {
  const Vector<T> ones = Vector<T>::Ones(columns.lengths.size());
  if (!standardize.value_or(columns.has_units.any())) return tune_at(ones, true);
  const bool is_settled = standardize || columns.are_alike(max_rank);
  auto scaled = tune_at(columns.standardizers(), is_settled);
  scaled.standardized = true;
  const T needed = scaled.log_evidence + decisive_evidence;
  // With no noise the evidence is set by rounding error.
  if (is_settled || is_noise_free(scaled.status) || !may_reach(needed)) return scaled;
  auto plain = tune_at(ones, true);
  const bool is_better = plain.is_in_range && plain.log_evidence > needed &&
                         !hides_a_slope(function, state_at(plain), state_at(scaled));
  return is_better ? std::move(plain) : std::move(scaled);
}

/// The rounding error of dependent columns with a large mean, such as timestamps, may dominate
/// their prior. Then one column of each dependent set gets a narrower prior, and the others carry
/// its effect.
template <Real T>
void regularize_dependent_columns(CentredData<T>& data, Tuning<T>& tuning) {
  // It narrows the intervals of those weights, so it is done only where a refusal is near.
  constexpr T near_refusal = 16;
  if (tuning.curve.rank() == data.columns.varying() ||
      near_refusal * data.largest_rounding() * std::sqrt(tuning.ratio) <= 1) {
    return;
  }
  const T margin =
      std::max(near_refusal, data.columns.min_prior_root() / data.columns.rounding / 64);
  const RevealedRank found = reveal_rank(data.root, data.rounding, data.max_rank);
  for (Index k = found.rank; k < data.slopes(); ++k) {
    const Index j = found.order.data()[k];
    const T root = margin * data.rounding(k) / data.multipliers(j);
    tuning.ratios(j) = std::min(tuning.ratios(j), 1 / (static_cast<T>(found.rank) * root * root));
  }
}

/// The summary with more in its residual sum of squares.
template <Real Scalar, Real T>
SummaryState<Scalar, Dynamic> with_squares(SummaryState<Scalar, Dynamic> summary, T squares) {
  summary.triangle().pivots()[summary.size()] += squares;
  summary.triangle().trace() += squares;
  return summary;
}

template <Real Scalar, NoiseModel Noise, Real T>
TunedState<Scalar, Noise> tuned_state(const char* function,
                                      const SummaryState<Scalar, Dynamic>& summary,
                                      const Tuning<T>& tuning, const Noise& noise) {
  if (tuning.added_squares == 0) return tuned_state(function, summary, tuning.ratios, noise);
  return tuned_state(function, with_squares(summary, tuning.added_squares), tuning.ratios, noise);
}

/// The whole rule, for unscaled data.
template <Real Scalar, NoiseModel Noise, Real T>
Tuning<T> tune_shared(const char* function, const SummaryState<Scalar, Dynamic>& summary,
                      CentredData<T> data, const Noise& noise, FitOptions options) {
  const std::optional<T> known_noise = known_variance<T>(function, noise);
  const ColumnSizes<T> columns = data.columns;
  const auto tune_at = [&](const Vector<T>& multipliers, bool is_last) {
    CentredData<T> scaled = is_last ? std::move(data) : data;
    scaled.multiply_columns(multipliers);
    Tuning<T> tuning = tune<Scalar>(scaled, known_noise, options.evidence_maximum);
    tuning.ratios = columns.slope_ratios(tuning.ratio, multipliers);
    regularize_dependent_columns(scaled, tuning);
    return tuning;
  };
  const auto may_win = [&](T needed) {
    // Up to this ratio of lengths the reduction is quicker than the bound.
    constexpr T mild = 100;
    const Vector<T>& lengths = columns.lengths;
    return (lengths.array() == 0 || mild * lengths.array() >= lengths.maxCoeff()).all() ||
           may_reach(data, known_noise, needed);
  };
  const auto state_at = [&](const Tuning<T>& tuning) {
    return tuned_state(function, summary, tuning, noise);
  };
  return choose_scaling(function, columns, data.max_rank, options.standardize, tune_at, may_win,
                        state_at);
}

}  // namespace detail
}  // namespace blr
