#pragma once

// Coordinate ascent of the evidence: M. E. Tipping and A. C. Faul (2003), "Fast marginal likelihood
// maximisation for sparse Bayesian models". Each step gives one feature its best prior variance,
// which has a closed form and is often exactly 0; then σ² follows.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/evidence/ard_tableau.hpp"
#include "blr/evidence/centred_data.hpp"

namespace blr::detail {

/// Centred data with every column scaled to length 1, so that no units are left.
template <Real T>
struct ArdProblem {
  Matrix<T> rows;
  Vector<T> multipliers;  ///< what each column, y's too, was multiplied by
  Vector<T> rounding;
  T count;  ///< n: the rows, less one for an intercept and, with unknown noise, less any copies
  Index max_rank;
  std::optional<T> known_noise;

  ArdProblem(const CentredData<T>& data, std::optional<T> noise)
      : count(data.evidence.rows), max_rank(data.max_rank), known_noise(noise) {
    const Vector<T> lengths = data.root.colwise().norm();
    multipliers = (lengths.array() > 0).select(lengths.cwiseInverse(), 1);
    std::vector<Index> filled;
    for (Index i = 0; i < data.root.rows(); ++i) {
      if (!data.root.row(i).isZero(0)) filled.push_back(i);
    }
    rows = data.root(filled, Eigen::indexing::all) * multipliers.asDiagonal();
    rounding = data.rounding.cwiseProduct(multipliers);
    if (known_noise) *known_noise *= multipliers(slopes()) * multipliers(slopes());
  }

  [[nodiscard]] Index slopes() const { return rows.cols() - 1; }
  [[nodiscard]] bool varies(Index j) const { return !rows.col(j).isZero(0); }

  /// A maximum needs no more features than rows, and unknown noise needs a row of its own.
  [[nodiscard]] Index most_kept() const {
    // After forgetting the count is not whole, and half a row must do.
    return std::min(slopes(), known_noise ? 2 * max_rank : static_cast<Index>(count - T{0.5}));
  }
};

template <Real T>
class ArdAscent {
 public:
  struct Move {
    Index feature = -1;
    T ratio = 0;
    T gain = -std::numeric_limits<T>::infinity();  ///< in log evidence, with σ² held
  };

  ArdAscent(const ArdProblem<T>& problem, std::int64_t max_steps)
      : problem_(problem), tableau_(problem.rows, problem.most_kept()), steps_left_(max_steps) {}

  [[nodiscard]] const ArdTableau<T>& tableau() const { return tableau_; }
  [[nodiscard]] Index kept_count() const { return std::ssize(tableau_.kept()); }
  [[nodiscard]] bool ran_out() const { return ran_out_; }
  [[nodiscard]] bool is_exact() const { return tableau_.misfit() <= 2 * least_misfit_; }

  /// The evidence of an exact fit would grow without bound, so σ² stops at the rounding.
  [[nodiscard]] T noise_variance() const {
    const T least = least_misfit_ / problem_.count;
    return std::max(problem_.known_noise.value_or(tableau_.misfit() / problem_.count), least);
  }

  /// Up to a constant.
  [[nodiscard]] T log_evidence() const {
    const T noise = noise_variance();
    return -(tableau_.log_determinant() + problem_.count * std::log(noise) +
             tableau_.misfit() / noise) /
           2;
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
    const bool is_rounding = relevance.precision <= problem_.rounding(j) * problem_.rounding(j);
    if (is_rounding || relevance.explained <= noise) return 0;
    return (relevance.explained / noise - 1) / relevance.precision;
  }

  /// The step that gains most, if adding has a cost and pruning a refund, in log evidence. Of equal
  /// features it takes the first, and it adds none while a kept one can gain nearly as much: so
  /// rounding does not choose between copies of a column.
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

  /// Prunes the feature that is missed least.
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
  bool ran_out_ = false;
  T least_misfit_ = 0;
};

}  // namespace blr::detail
