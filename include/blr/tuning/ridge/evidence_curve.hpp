#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "blr/core/access.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/tuning/ridge/ratio_search.hpp"

namespace blr::inline BLR_ABI {

template <Real T>
struct EvidencePoint {
  T variance_ratio;  ///< prior variance / noise variance: one over the ridge penalty
  T prior_variance;
  T noise_variance;  ///< the best at this ratio, unless it was given
  T effective_parameters;
  T log_evidence;
};

/// The evidence of one data set as a function of the variance ratio. It holds O(D) numbers, and a
/// point costs O(D).
template <Real T>
class EvidenceCurve {
 public:
  EvidenceCurve(detail::RatioObjective<T> objective, T best)
      : objective_(std::move(objective)), best_(best) {}

  /// Of the centred features. It is below the number of slopes when columns are constant or
  /// collinear, or rows are few.
  [[nodiscard]] Index rank() const { return objective_.problem.rank(); }

  /// The ratio must be finite and not negative.
  [[nodiscard]] EvidencePoint<T> at(T variance_ratio) const {
    constexpr const char* function = "EvidenceCurve::at";
    detail::require(function, detail::check_not_negative("the variance ratio", variance_ratio));
    const detail::RidgeTerms<T> terms = objective_.problem.at(variance_ratio * unit());
    detail::require(function,
                    detail::check_no_overflow("the log determinant", terms.log_determinant));
    const T noise = objective_.noise_variance(terms);
    return {variance_ratio, variance_ratio * noise, noise, terms.freedom,
            objective_.log_evidence(terms)};
  }

  /// The point that `fit` chose.
  [[nodiscard]] EvidencePoint<T> best() const { return at(best_ / unit()); }

  /// From 2 to a million points, evenly spaced in log ratio. They run from where the data determine
  /// almost no slope to where they determine all that they can, and past the best point.
  [[nodiscard]] std::vector<EvidencePoint<T>> points(Index count = 200) const {
    detail::require("EvidenceCurve::points",
                    detail::check_count("the number of points", count, 2, 1'000'000));
    const detail::Transition<T> transition(objective_.problem);
    const T start = best_ > 0 ? std::min(transition.start, best_ / 10) : transition.start;
    const T span = std::max(transition.end, 100 * best_) / start;
    std::vector<EvidencePoint<T>> result;
    result.reserve(static_cast<std::size_t>(count));
    for (Index i = 0; i < count; ++i) {
      result.push_back(
          at(start / unit() * std::pow(span, static_cast<T>(i) / static_cast<T>(count - 1))));
    }
    return result;
  }

 private:
  friend detail::Access;

  [[nodiscard]] T& state() { return best_; }
  [[nodiscard]] T unit() const { return objective_.problem.mean_eigenvalue; }

  detail::RatioObjective<T> objective_;
  T best_;
};

}  // namespace blr
