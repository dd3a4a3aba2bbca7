#pragma once

// Coordinate ascent of the evidence: M. E. Tipping and A. C. Faul (2003), "Fast marginal likelihood
// maximisation for sparse Bayesian models". Each step gives one feature its best prior variance,
// which has a closed form and is often exactly 0; then σ² follows.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/tuning/ard/ard_problem.hpp"
#include "blr/tuning/ard/ard_tableau.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class ArdAscent {
 public:
  struct Move {
    Index feature = -1;
    T ratio = 0;
    T gain = -std::numeric_limits<T>::infinity();  ///< in log evidence, with σ² held
  };

  /// With `may_leave_signal`, a known noise is only the least that σ² can be: the rest of the
  /// misfit may come from pruned features.
  ArdAscent(const ArdProblem<T>& problem, std::int64_t max_steps, bool may_leave_signal)
      : problem_(problem),
        tableau_(problem.rows, problem.most_kept()),
        steps_left_(max_steps),
        estimates_noise_(may_leave_signal || !problem.known_noise) {}

  [[nodiscard]] const ArdTableau<T>& tableau() const { return tableau_; }
  [[nodiscard]] Index kept_count() const { return std::ssize(tableau_.kept()); }
  [[nodiscard]] bool ran_out() const { return ran_out_; }
  [[nodiscard]] bool is_exact() const { return tableau_.misfit() <= 2 * least_misfit_; }

  /// The evidence of an exact fit would grow without bound, so σ² stops at the rounding.
  [[nodiscard]] T noise_variance() const {
    const T least = least_misfit_ / problem_.count();
    const T estimate = estimates_noise_ ? tableau_.misfit() / problem_.count() : 0;
    return std::max({problem_.known_noise.value_or(0), estimate, least});
  }

  /// In the units of y.
  [[nodiscard]] T log_evidence() const {
    const T unit = problem_.multipliers(problem_.slopes());
    const T misfit = std::max(tableau_.misfit(), least_misfit_) / unit / unit;
    const T log_determinant = tableau_.log_determinant();
    if (!problem_.known_noise) return problem_.evidence.with_unknown_noise(log_determinant, misfit);
    return problem_.evidence.with_known_noise(log_determinant, misfit,
                                              noise_variance() / unit / unit);
  }

  void reset(const Vector<T>& ratios) {
    tableau_.reset(ratios);
    T rounding = problem_.rounding(problem_.slopes());
    for (const Index j : tableau_.kept()) {
      rounding = std::max(rounding, std::abs(tableau_.mean(j)) * problem_.rounding(j));
    }
    least_misfit_ = rounding * rounding;
  }

  /// With z² = explained / σ², the best ratio is (z² - 1) / precision, or 0.
  [[nodiscard]] BLR_INLINE T best_ratio(Index j, Relevance<T> relevance, T noise) const {
    // Near the rounding, copies of a column would raise each other's variance without end.
    const T rounding = 256 * problem_.rounding(j);
    const bool is_rounding = relevance.precision <= rounding * rounding;
    if (is_rounding || !problem_.is_candidate(j) || relevance.explained <= noise) return 0;
    return (relevance.explained / noise - 1) / relevance.precision;
  }

  /// The step that gains most, if adding has a cost and pruning a refund, in log evidence. Of equal
  /// features it takes the first, and it adds none while a kept one can gain nearly as much: so
  /// rounding error does not choose between duplicate columns.
  [[nodiscard]] Move best_move(T cost_to_add, T refund) const {
    constexpr T tie = static_cast<T>(1.000001L);
    const T noise = noise_variance();
    Move best{.gain = 0};
    for (const Index j : tableau_.kept()) {
      const Relevance<T> relevance = tableau_.relevance(j);
      const T ratio = best_ratio(j, relevance, noise);
      if (ratio == 0) return {j, 0, std::numeric_limits<T>::infinity()};
      const T gain = gain_of(j, relevance, ratio, noise);
      if (gain > best.gain) best = {j, ratio, gain};
      if (refund == 0) continue;
      const T gain_if_pruned = gain_of(j, relevance, 0, noise) + refund;
      if (gain_if_pruned > best.gain) best = {j, 0, gain_if_pruned};
    }
    if (kept_count() == problem_.most_kept()) return best;

    // The gain of an addition grows with what it explains.
    Index newcomer = -1;
    T explained = noise;
    for (Index j = 0; j < problem_.slopes(); ++j) {
      if (tableau_.ratios()(j) > 0) continue;
      const Relevance<T> relevance = tableau_.relevance(j);
      if (relevance.explained > tie * explained && best_ratio(j, relevance, noise) > 0) {
        newcomer = j;
        explained = relevance.explained;
      }
    }
    if (newcomer < 0) return best;
    const Relevance<T> relevance = tableau_.relevance(newcomer);
    const T ratio = best_ratio(newcomer, relevance, noise);
    const T gain = gain_of(newcomer, relevance, ratio, noise) - cost_to_add;
    return gain > 2 * best.gain ? Move{newcomer, ratio, gain} : best;
  }

  /// Prunes the feature whose removal costs the least evidence.
  [[nodiscard]] Move cheapest_pruning() const {
    Move best;
    for (const Index j : tableau_.kept()) {
      const T gain = gain_of(j, tableau_.relevance(j), 0, noise_variance());
      if (best.feature < 0 || gain > best.gain) best = {j, 0, gain};
    }
    return best;
  }

  /// Returns false, and does nothing, if no step is left.
  bool make(const Move& move) {
    ran_out_ = steps_left_ == 0;
    if (ran_out_) return false;
    --steps_left_;
    const bool is_lost = tableau_.relevance(move.feature).precision <= 0;
    tableau_.set_ratio(move.feature, move.ratio);
    if (is_lost || tableau_.is_stale()) reset(tableau_.ratios());
    return true;
  }

 private:
  [[nodiscard]] BLR_INLINE T gain_of(Index j, Relevance<T> relevance, T ratio, T noise) const {
    const T before = tableau_.ratios()(j) * relevance.precision;
    const T after = ratio * relevance.precision;
    const T growth = (after - before) / (1 + before);
    const T logarithm = ratio == 0 ? -std::log1p(before) : std::log1p(growth);
    return (relevance.explained / noise * growth / (1 + after) - logarithm) / 2;
  }

  const ArdProblem<T>& problem_;
  ArdTableau<T> tableau_;
  std::int64_t steps_left_;
  bool estimates_noise_;
  bool ran_out_ = false;
  T least_misfit_ = 0;
};

}  // namespace blr::detail
