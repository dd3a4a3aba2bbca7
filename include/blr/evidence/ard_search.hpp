#pragma once

// Where the ascent starts, and what is done when its maximum cannot be trusted. With few rows for
// each feature, some subset always fits the noise: at 40 rows and 100 features the maximum keeps
// 38, and its 95% intervals cover almost nothing. There the subsets are given a prior.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/evidence/ard_ascent.hpp"

namespace blr::detail {

/// How many unrelated columns would offer as much choice: D over the number of copies that a column
/// has, which is the sum of its squared correlations, less twice what chance gives.
template <Real T>
T distinct_columns(const ArdProblem<T>& problem) {
  const auto features = problem.rows.leftCols(problem.slopes());
  const T columns = std::max(features.squaredNorm(), T{1});
  const T copies = Matrix<T>(features * features.transpose()).squaredNorm() / columns;
  return columns / std::max(copies - 2 * (columns - 1) / problem.count, T{1});
}

/// Entry k is minus the log prior of one subset of k features. All sizes are equally likely, so it
/// is log C(D, k), held at its peak lest it favour keeping more. With unknown noise, feature k
/// also pays -2 log(1 - k / n), the optimism that generalised cross-validation allows for.
template <Real T>
Vector<T> subset_costs(const ArdProblem<T>& problem) {
  const T columns = distinct_columns(problem);
  Vector<T> costs = Vector<T>::Zero(problem.most_kept() + 1);
  for (Index k = 1; k < costs.size(); ++k) {
    const auto kept = static_cast<T>(k);
    costs(k) = costs(k - 1) + std::log(std::max((columns - kept + 1) / kept, T{1}));
    if (!problem.known_noise) costs(k) -= 2 * std::log1p(-kept / problem.count);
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
  /// With either many rows the plain maximum predicts well, and stands.
  static constexpr T rows_for_each_slope = 3;
  static constexpr T rows_for_each_kept = 6;

 public:
  ArdSearch(const ArdProblem<T>& problem, std::int64_t max_steps, bool may_thin)
      : problem_(problem), ascent_(problem, max_steps) {
    if (may_thin && problem.count < rows_for_each_slope * static_cast<T>(problem.slopes())) {
      costs_ = subset_costs(problem);
    }
    explore();
    is_thinned_ = is_crowded();
    if (is_thinned_) thin();
    finish();
  }

  [[nodiscard]] const ArdAscent<T>& ascent() const { return ascent_; }
  [[nodiscard]] bool is_thinned() const { return is_thinned_; }

  /// Of the kept subset; 0 where rows are plentiful.
  [[nodiscard]] T cost() const { return costs_.size() > 0 ? costs_(ascent_.kept_count()) : 0; }

 private:
  using Move = typename ArdAscent<T>::Move;

  struct Candidate {
    Vector<T> ratios{};
    T score = -infinity;
  };

  [[nodiscard]] bool is_crowded() const {
    return costs_.size() > 0 &&
           static_cast<T>(ascent_.kept_count()) * rows_for_each_kept > problem_.count;
  }

  /// Near interpolation the ascent crawls, and that maximum will not be used.
  [[nodiscard]] Move exploring_move() const {
    const Move move = ascent_.best_move(0, 0);
    return is_crowded() && move.gain < coarse ? Move{} : move;
  }

  template <std::invocable NextMove>
  void climb(T tolerance, const NextMove& next_move) {
    remember();
    for (Move move = next_move(); move.gain > tolerance && ascent_.make(move); move = next_move()) {
      remember();
    }
  }

  void remember() {
    if (costs_.size() == 0) return;
    const T score = ascent_.log_evidence() - cost();
    if (score > best_subset_.score) best_subset_ = {ascent_.tableau().ratios(), score};
  }

  /// Least squares is a quick start, and sees features that help only together. Correlated features
  /// make many maxima, and then a start from nothing often finds a sparser one.
  void explore() {
    const auto next_move = [&] { return exploring_move(); };
    Candidate from_all;
    if (problem_.most_kept() == problem_.slopes()) {
      const bool is_correlated = start_from_least_squares();
      climb(rough, next_move);
      if (!is_correlated) return;
      from_all = {ascent_.tableau().ratios(), ascent_.log_evidence()};
    }
    ascent_.reset(Vector<T>::Zero(problem_.slopes()));
    climb(rough, next_move);
    if (from_all.score > ascent_.log_evidence() + 10 * rough) ascent_.reset(from_all.ratios);
  }

  /// Returns whether the others explain more than 90% of some column.
  bool start_from_least_squares() {
    constexpr T nearly_flat = 1e10;
    Vector<T> ratios(problem_.slopes());
    for (Index j = 0; j < ratios.size(); ++j) ratios(j) = problem_.varies(j) ? nearly_flat : 0;
    ascent_.reset(ratios);
    const T spare_rows = problem_.count - static_cast<T>(ascent_.kept_count());
    const T noise =
        ascent_.noise_variance() * (problem_.known_noise ? 1 : problem_.count / spare_rows);
    bool is_correlated = false;
    for (const Index j : ascent_.tableau().kept()) {
      const Relevance<T> relevance = ascent_.tableau().relevance(j);
      ratios(j) = ascent_.best_ratio(j, relevance, noise);
      is_correlated = is_correlated || 10 * relevance.precision < 1;
    }
    ascent_.reset(ratios);
    return is_correlated;
  }

  /// Prunes one feature after another, and returns to the best subset that any step has seen.
  void thin() {
    while (ascent_.kept_count() > 0 && ascent_.make(ascent_.cheapest_pruning())) {
      climb(coarse, [&] { return ascent_.best_move(infinity, 0); });
    }
    ascent_.reset(best_subset_.ratios);
  }

  /// Updates drift when kept features are nearly collinear, so there the end is climbed again.
  void finish() {
    constexpr int most_climbs = 3;
    const auto is_collinear = [&](Index j) {
      return 1000 * ascent_.tableau().relevance(j).precision < 1;
    };
    for (int i = 0; i < most_climbs; ++i) {
      climb(fine, [&] { return is_thinned_ ? priced_move() : ascent_.best_move(0, 0); });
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
  Vector<T> costs_;
  Candidate best_subset_;
  bool is_thinned_ = false;
};

}  // namespace blr::detail
