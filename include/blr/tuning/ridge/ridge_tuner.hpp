#pragma once

// The whole rule of `fit`, for any number of targets. Each O(D³) step depends only on the features
// and their scaling, so it is taken when a target first needs it, and kept for the others.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/ridge/evidence_bound.hpp"
#include "blr/tuning/ridge/scaling_choice.hpp"

namespace blr::inline BLR_ABI::detail {

/// A limit on each slope's ratio that keeps the rounding of dependent columns from dominating their
/// prior. One column of each dependent set gets it, and the others carry its effect.
template <Real T>
Vector<T> limits_of_dependent_columns(CentredData<T> data) {
  Vector<T> limits = Vector<T>::Constant(data.slopes(), std::numeric_limits<T>::max());
  const RevealedRank found = reveal_rank(data.root, data.rounding, data.max_rank, data.targets());
  for (Index k = found.rank; k < data.slopes(); ++k) {
    const Index j = found.order.data()[k];
    const T root = narrowing_margin(data.columns) * data.rounding(k) / data.multipliers(j);
    limits(j) = 1 / (static_cast<T>(found.rank) * root * root);
  }
  return limits;
}

/// The data under one scaling, with each target's reduced problem.
template <Real T>
struct ScaledProblems {
  CentredData<T> data;
  std::vector<RidgeProblem<T>> problems{};
  Vector<T> ratio_limits{};  ///< empty until a target needs them
};

template <Real Scalar>
class RidgeTuner {
  using T = Wide<Scalar>;

 public:
  /// The data are unscaled.
  RidgeTuner(CentredData<T> data, std::optional<T> known_noise, FitOptions options)
      : columns_(data.columns),
        data_(std::move(data)),
        known_noise_(known_noise),
        options_(options) {}

  /// Call it once for each target. `marginals_at` is as in `hides_by_marginals`.
  template <Class MarginalsAt>
  Tuning<T> tune_target(Index target, const MarginalsAt& marginals_at) {
    return choose_scaling(
        columns_, data_.max_rank, options_.standardize,
        [&](bool standardized, bool is_last) { return tune_at(target, standardized, is_last); },
        [&](T needed) { return may_reach(target, needed); }, hides_by_marginals(marginals_at));
  }

  /// A scaling that has been tried.
  [[nodiscard]] const ScaledProblems<T>& scaled(bool standardized) const {
    return *scaled_[standardized ? 1 : 0];
  }

 private:
  Tuning<T> tune_at(Index target, bool standardized, bool is_last) {
    auto& scaled = scaled_[standardized ? 1 : 0];
    if (!scaled) {
      scaled = ScaledProblems<T>{is_last && data_.targets() == 1 ? std::move(data_)
                                                                 : CentredData<T>(data_)};
      scaled->data.multiply_columns(columns_.multipliers(standardized));
      scaled->problems = reduce_targets(scaled->data);
    }
    const CentredData<T>& data = scaled->data;
    Tuning<T> tuning = tune<Scalar>(data, target, scaled->problems.data()[target], known_noise_,
                                    options_.evidence_maximum);
    tuning.ratios = columns_.slope_ratios(tuning.ratio, data.multipliers);
    // This narrows the intervals of some weights, so it is done only where a refusal is near.
    tuning.is_narrowed = tuning.curve.rank() < columns_.varying() &&
                         rounding_reach(data) * std::sqrt(tuning.ratio) > 1;
    if (tuning.is_narrowed) {
      if (scaled->ratio_limits.size() == 0) {
        scaled->ratio_limits = limits_of_dependent_columns(data);
      }
      tuning.ratios = tuning.ratios.cwiseMin(scaled->ratio_limits);
    }
    return tuning;
  }

  bool may_reach(Index target, T needed) {
    // Up to this ratio of lengths the reduction is quicker than the bound.
    constexpr T mild = 100;
    const Vector<T>& lengths = columns_.lengths;
    return (lengths.array() == 0 || mild * lengths.array() >= lengths.maxCoeff()).all() ||
           bound_.may_reach(data_, target, known_noise_, needed);
  }

  ColumnSizes<T> columns_;
  CentredData<T> data_;  // moved from, once a lone target has no more use for it
  std::optional<T> known_noise_;
  FitOptions options_;
  std::array<std::optional<ScaledProblems<T>>, 2> scaled_;
  EvidenceBound<T> bound_;
};

/// For one target. If choosing the scaling took the chosen tuning's state, that is left in `built`.
template <Real Scalar, NoiseModel Noise, Real T>
Tuning<T> tune_shared(const char* function, const SummaryState<Scalar, Dynamic>& summary,
                      CentredData<T> data, const Noise& noise, FitOptions options,
                      std::optional<TunedState<Scalar, Noise>>* built = nullptr) {
  std::array<std::optional<TunedState<Scalar, Noise>>, 2> states;
  RidgeTuner<Scalar> tuner(std::move(data), known_variance<T>(function, noise), options);
  Tuning<T> tuning = tuner.tune_target(0, [&](const Tuning<T>& tried) {
    auto& state = states[tried.standardized ? 1 : 0] = tuned_state(function, summary, tried, noise);
    return slope_marginals(function, *state, tried.ratios.size());
  });
  if (built) *built = std::move(states[tuning.standardized ? 1 : 0]);
  return tuning;
}

}  // namespace blr::detail
