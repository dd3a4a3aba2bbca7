#pragma once

// The rule that chooses one prior variance for all slopes.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/fit_result.hpp"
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
  T added_squares = 0;  ///< to the model's residual
  bool standardized = false;
  Vector<T> ratios{};  ///< for each slope, in its own units
  bool is_narrowed =
      false;  ///< the prior of some column that varies is narrower than `ratio` gives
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
std::pair<T, FitStatus> choose_ratio(const RatioObjective<T>& objective, const CentredData<T>& data,
                                     bool is_constant) {
  const RidgeProblem<T>& problem = objective.problem;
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

/// The rounding error of dependent columns must not dominate their prior, or the model refuses to
/// answer. A refusal is near once the root of the ratio times this passes 1.
template <Real T>
T rounding_reach(const CentredData<T>& data) {
  constexpr T near_refusal = 16;
  return near_refusal * data.largest_rounding();
}

/// A prior that has to be narrowed gets a root of precision this many times a column's rounding,
/// so that the model can go on learning.
template <Real T>
T narrowing_margin(const ColumnSizes<T>& columns) {
  return std::max<T>(16, columns.min_prior_root() / columns.rounding / 64);
}

/// With dependent columns and almost no noise, a model cannot hold both the noise and the prior. If
/// a noise below a millionth of the signal mends that, and moves no slope, this is the t that gives
/// it.
template <Real T>
std::optional<T> ratio_for_raised_noise(const RatioObjective<T>& objective,
                                        const CentredData<T>& data, T best) {
  const RidgeProblem<T>& problem = objective.problem;
  const T unit = std::sqrt(problem.mean_eigenvalue);
  const T root = narrowing_margin(data.columns) * data.largest_rounding() / unit;
  if (objective.known_noise || problem.rank() == 0 || problem.rank() == data.columns.varying() ||
      rounding_reach(data) / unit * std::sqrt(best) <= 1 ||
      root * std::sqrt(std::max(data.evidence.rows / static_cast<T>(problem.rank()),
                                problem.reduced.inverse().trace)) >
          T{1e-6}) {
    return std::nullopt;
  }
  return 1 / (root * root);
}

/// Tunes one target on the columns as they are scaled. O(rank) for each ratio that is tried.
template <Real Scalar, Real T>
Tuning<T> tune(const CentredData<T>& data, Index target, RidgeProblem<T> problem,
               std::optional<T> known_noise, bool evidence_maximum) {
  const bool is_constant = data.has_constant_target(target);
  const auto rank = static_cast<T>(problem.rank());
  const T rows = data.evidence.rows;
  // Where the features could fit any targets on the distinct rows, an exact fit shows only that the
  // other rows are copies. They say nothing of the noise, so they are not counted.
  const bool has_copies = !known_noise && !is_constant && problem.is_exact && rank < rows &&
                          problem.rank() >= data.distinct_rank;
  const EvidenceFormula<T> formula{has_copies ? rank : rows, data.evidence.constant};
  // With no residual degree of freedom, the evidence alone cannot tell noise from signal.
  const bool is_regularized = !known_noise && rank >= formula.rows;
  RatioObjective<T> objective{std::move(problem), formula, known_noise, is_regularized,
                              !evidence_maximum};
  const auto [found, status] = choose_ratio<Scalar>(objective, data, is_constant);
  const std::optional<T> lowered =
      evidence_maximum ? std::nullopt : ratio_for_raised_noise(objective, data, found);
  const T best = lowered.value_or(found);
  const RidgeTerms<T> terms = objective.problem.at(best);
  const T ratio = best / objective.problem.mean_eigenvalue;
  const T log_evidence = objective.log_evidence(terms);
  const bool is_in_range =
      !check_ratio(ratio, known_noise.value_or(1)) &&
      std::isnormal(static_cast<Scalar>(ratio * objective.noise_variance(terms)));
  // The model shares its residual among all the rows. Where only `rank` of them supply it, as with
  // copies or the prior's penalty in an exact fit, that would narrow the prior in the directions
  // that the data leave open.
  const bool is_penalty = lowered || (status == FitStatus::exact_fit && !evidence_maximum &&
                                      objective.problem.rank() < data.columns.lengths.size());
  const T supplied = has_copies ? terms.misfit : is_penalty ? terms.penalty : 0;
  return {{std::move(objective), best},
          status,
          ratio,
          is_regularized ? rows - formula.rows : terms.freedom,
          log_evidence,
          is_in_range,
          supplied > 0 ? supplied * std::max(rows / rank - 1, T{0}) : 0};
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

/// Nearly collinear columns can pass for independent one by one, and still leave rounding error to
/// dominate the prior. While the model refuses for that reason, the ratio is lowered.
template <Real Scalar, NoiseModel Noise, Real T>
void lower_ratio_until_answered(const char* function, const SummaryState<Scalar, Dynamic>& summary,
                                const Noise& noise, Tuning<T>& tuning,
                                TunedState<Scalar, Noise>& state) {
  constexpr int most_steps = 16;
  constexpr T step = 16;
  for (int i = 0; i < most_steps && status_of(state.check_determined()) == Status::digits_lost;
       ++i) {
    tuning.ratio /= step;
    tuning.ratios /= step;
    tuning.added_squares *= tuning.status == FitStatus::exact_fit ? step : 1;
    state_of(tuning.curve) /= step;
    state = tuned_state(function, summary, tuning, noise);
  }
}

}  // namespace detail
}  // namespace blr
