#pragma once

// Where the ascent starts, and how its maximum is thinned. Some subset always fits the noise: at 40
// rows and 100 features the maximum keeps 38, and with many rows it keeps a third of the irrelevant
// features. So the subsets are given a prior.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/tuning/ard/ard_ascent.hpp"

namespace blr::inline BLR_ABI::detail {

/// Entry k is the penalty in log evidence on a subset of k features. All sizes are equally likely,
/// which gives log C(D, k), capped at its peak so that it never falls. Each tuned variance
/// adds 1.
template <Real T>
Vector<T> subset_costs(const ArdProblem<T>& problem) {
  const auto columns = static_cast<T>(problem.is_candidate.count());
  Vector<T> costs = Vector<T>::Zero(problem.most_kept() + 1);
  for (Index k = 1; k < costs.size(); ++k) {
    const auto kept = static_cast<T>(k);
    costs(k) = costs(k - 1) + 1 + std::log(std::max((columns - kept + 1) / kept, T{1}));
  }
  return costs;
}

template <Real T>
class ArdSearch {
  static constexpr T infinity = std::numeric_limits<T>::infinity();
  /// Gains in log evidence below which a climb ends: among subsets, while exploring, and at last.
  static constexpr T coarse = T{0.25};
  static constexpr T rough = static_cast<T>(1e-2L);
  static constexpr T fine = static_cast<T>(1e-10L);

 public:
  /// Unless it may thin, the search ends at a plain maximum of the evidence.
  ArdSearch(const ArdProblem<T>& problem, std::int64_t max_steps, bool may_thin)
      : problem_(problem),
        ascent_(problem, max_steps, may_thin),
        may_thin_(may_thin),
        costs_(may_thin ? subset_costs(problem) : Vector<T>::Zero(problem.most_kept() + 1)) {
    explore();
    if (may_thin) thin();
    finish();
  }

  [[nodiscard]] const ArdAscent<T>& ascent() const { return ascent_; }

 private:
  using Move = typename ArdAscent<T>::Move;

  struct Candidate {
    Vector<T> ratios{};
    T score = -infinity;
  };

  /// Among duplicate columns, gains that are only rounding error may cycle. So a climb also ends
  /// when many steps have raised neither the evidence nor the subset's score.
  template <std::invocable NextMove>
  void climb(T tolerance, const NextMove& next_move) {
    const Index patience = 100 + problem_.slopes();
    T best_evidence = -infinity;
    T best_score = -infinity;
    for (Index idle = 0; idle < patience; ++idle) {
      const T evidence = ascent_.log_evidence();
      const T score = evidence - costs_(ascent_.kept_count());
      if (evidence > best_evidence || score > best_score) idle = 0;
      best_evidence = std::max(best_evidence, evidence);
      best_score = std::max(best_score, score);
      if (score > best_subset_.score) best_subset_ = {ascent_.tableau().ratios(), score};
      const Move move = next_move();
      if (!(move.gain > tolerance && ascent_.make(move))) return;
    }
  }

  /// Least squares is a quick start, and finds features that help only together. Correlated
  /// features make many local maxima, and then an empty start often finds a sparser one.
  void explore() {
    const auto next_move = [&] { return ascent_.best_move(0, 0); };
    // Near interpolation the ascent converges slowly, to a maximum that thinning will leave.
    const T tolerance = may_thin_ ? coarse : rough;
    Candidate from_all;
    if (problem_.most_kept() == problem_.slopes()) {
      const bool is_correlated = start_from_least_squares();
      climb(tolerance, next_move);
      if (!is_correlated) return;
      from_all = {ascent_.tableau().ratios(), ascent_.log_evidence()};
    }
    ascent_.reset(Vector<T>::Zero(problem_.slopes()));
    climb(tolerance, next_move);
    if (from_all.score > ascent_.log_evidence() + 10 * rough) ascent_.reset(from_all.ratios);
  }

  /// Returns whether the others explain more than 90% of some column.
  bool start_from_least_squares() {
    constexpr T nearly_flat = 1e10;
    Vector<T> ratios(problem_.slopes());
    for (Index j = 0; j < ratios.size(); ++j) {
      ratios(j) = problem_.is_candidate(j) ? nearly_flat : 0;
    }
    ascent_.reset(ratios);
    const T spare_rows = problem_.count() - static_cast<T>(ascent_.kept_count());
    const T noise =
        ascent_.noise_variance() * (problem_.known_noise ? 1 : problem_.count() / spare_rows);
    bool is_correlated = false;
    for (const Index j : ascent_.tableau().kept()) {
      const Relevance<T> relevance = ascent_.tableau().relevance(j);
      ratios(j) = ascent_.best_ratio(j, relevance, noise);
      is_correlated = is_correlated || 10 * relevance.precision < 1;
    }
    ascent_.reset(ratios);
    return is_correlated;
  }

  /// Backward elimination: prunes one feature at a time, then returns to the best subset seen.
  void thin() {
    while (ascent_.kept_count() > 0 && ascent_.log_evidence() > best_subset_.score &&
           ascent_.make(ascent_.cheapest_pruning())) {
      climb(coarse, [&] { return ascent_.best_move(infinity, 0); });
    }
    ascent_.reset(best_subset_.ratios);
  }

  /// Updates accumulate error when kept features are nearly collinear, so reset and repeat.
  void finish() {
    constexpr int most_climbs = 3;
    const auto is_collinear = [&](Index j) {
      return 1000 * ascent_.tableau().relevance(j).precision < 1;
    };
    for (int i = 0; i < most_climbs; ++i) {
      climb(fine, [&] { return priced_move(); });
      const auto& kept = ascent_.tableau().kept();
      if (std::none_of(kept.begin(), kept.end(), is_collinear)) return;
      ascent_.reset(ascent_.tableau().ratios());
    }
  }

  [[nodiscard]] Move priced_move() const {
    const Index kept = ascent_.kept_count();
    return ascent_.best_move(costs_(std::min(kept + 1, costs_.size() - 1)) - costs_(kept),
                             costs_(kept) - costs_(std::max<Index>(kept - 1, 0)));
  }

  const ArdProblem<T>& problem_;
  ArdAscent<T> ascent_;
  bool may_thin_;
  Vector<T> costs_;
  Candidate best_subset_;
};

}  // namespace blr::detail
