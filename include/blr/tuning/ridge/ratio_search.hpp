#pragma once

// The global maximum of log evidence + log γ over t = mean eigenvalue × prior variance / σ². The
// evidence alone often peaks at t = 0, which fixes every slope at exactly 0. The effective number
// of parameters γ is proportional to t near 0 and constant where the signal is strong, so its
// logarithm keeps t off 0, has no units, and has no effect on a strong signal.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "blr/core/types.hpp"
#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/ridge/ridge_problem.hpp"

namespace blr::inline BLR_ABI::detail {

/// What is maximised, as a function of t.
template <Real T>
struct RatioObjective {
  RidgeProblem<T> problem;
  EvidenceFormula<T> formula;
  std::optional<T> known_noise;
  /// Whether √t has a half-Cauchy prior. Its density in log t is the rise √(t / (1 + t)) times the
  /// tail 1 / √(1 + t). γ replaces that rise: both together would understate the noise.
  bool is_regularized;
  bool adds_log_freedom;

  /// Whether the evidence would grow without bound as t does, but for rounding.
  [[nodiscard]] bool is_unbounded() const {
    return problem.is_exact && !known_noise && !is_regularized;
  }

  [[nodiscard]] T log_evidence(const RidgeTerms<T>& terms) const {
    return formula.with(known_noise, terms.log_determinant, terms.misfit);
  }

  [[nodiscard]] T noise_variance(const RidgeTerms<T>& terms) const {
    return known_noise.value_or(terms.misfit / formula.rows);
  }

  [[nodiscard]] T value(T t) const {
    const RidgeTerms<T> terms = problem.at(t);
    const T tail = is_regularized ? std::log1p(t) / 2 : 0;
    const T rise = adds_log_freedom ? std::log(terms.freedom)
                   : is_regularized ? std::log(t) / 2 - tail
                                    : 0;
    return log_evidence(terms) + rise - tail;
  }

  /// Twice the derivative in log t.
  [[nodiscard]] T slope(T t) const {
    const RidgeTerms<T> terms = problem.at(t);
    const T tail = is_regularized ? t / (1 + t) : 0;
    const T rise = adds_log_freedom ? 2 * terms.freedom_rate / terms.freedom
                   : is_regularized ? 1 - tail
                                    : 0;
    return evidence_slope(terms) + rise - tail;
  }

  [[nodiscard]] bool rises(T t) const { return slope(t) > 0; }

  [[nodiscard]] bool evidence_rises_from_zero() const {
    return evidence_slope(problem.at(epsilon_v<T>)) > 0;
  }

 private:
  [[nodiscard]] T evidence_slope(const RidgeTerms<T>& terms) const {
    return terms.penalty / noise_variance(terms) - terms.freedom;
  }
};

/// Outside this range of t every slope is within 1% of zero, or of least squares. There the
/// objective turns at most once on each side.
template <Real T>
struct Transition {
  T start;
  T end;

  explicit Transition(const RidgeProblem<T>& problem)
      : start(1 / (100 * static_cast<T>(std::max<Index>(problem.rank(), 1)))),
        end(100 * std::max(problem.reduced.inverse().trace, T{1})) {}
};

/// Between a t at which the objective rises and one at which it does not, by false position in
/// log t. An end that stays has its slope halved, so both close in (the Illinois rule).
template <Real T>
T refine_maximum(const RatioObjective<T>& objective, T low, T high) {
  T low_slope = objective.slope(low);
  T high_slope = objective.slope(high);
  std::optional<bool> last_rose;
  while (high - low > 64 * epsilon_v<T> * high) {
    // A share that is NaN, or next to an end, would make no progress.
    constexpr T least_share = T{1} / 1024;
    const T share = low_slope / (low_slope - high_slope);
    const T middle = low * std::pow(high / low, std::isnan(share) ? T{0.5}
                                                                  : std::clamp(share, least_share,
                                                                               1 - least_share));
    if (middle <= low || middle >= high) return middle;
    const T slope = objective.slope(middle);
    const bool rises = slope > 0;
    (rises ? low : high) = middle;
    (rises ? low_slope : high_slope) = slope;
    if (last_rose == rises) (rises ? high_slope : low_slope) /= 2;
    last_rose = rises;
  }
  return low;
}

/// Scans the slope's sign, refines every maximum and returns the best, or 0 for no signal. For an
/// exact fit the best is the last.
template <Real T>
T best_ratio(const RatioObjective<T>& objective, T largest) {
  // An eigenvalue's term changes over a factor of about 50 in t, so a fine step misses no maximum.
  constexpr T fine_step = T{1.25};
  constexpr T coarse_step = 16;
  const Transition<T> transition(objective.problem);
  T best = 0;
  T best_value = -std::numeric_limits<T>::infinity();
  const auto consider = [&](T t) {
    const T value = objective.value(t);
    if (value <= best_value && !objective.is_unbounded()) return;
    best = t;
    best_value = value;
  };

  T t = transition.start * std::sqrt(epsilon_v<T>);
  bool rising = objective.rises(t);
  if (!rising) consider(0);
  while (t < largest && (rising || t < transition.end)) {
    const T step = t < transition.end ? fine_step : coarse_step;
    const T next = std::clamp(t * step, transition.start, largest);
    const bool next_rising = objective.rises(next);
    if (rising && !next_rising) consider(refine_maximum(objective, t, next));
    t = next;
    rising = next_rising;
  }
  if (rising) consider(t);
  return best;
}

}  // namespace blr::detail
