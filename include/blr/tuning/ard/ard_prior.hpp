#pragma once

// The prior variances of a sparse fit. Those that the search ends with treat its subset as certain,
// and 95% intervals from them may cover half of the new rows. These allow for the other subsets
// that the data leave plausible, and for the noise that the choice has fitted.
//
// Here the slopes are on the scale that `fit` chose, on which they can share a variance. As in the
// tableau, a ratio is a prior variance over σ², and z is a weight's estimate over its standard
// error.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/tuning/ard/ard_ascent.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class ArdPrior {
 public:
  ArdPrior(const ArdProblem<T>& problem, const ArdAscent<T>& ascent)
      : problem_(problem),
        tableau_(ascent.tableau()),
        noise_(ascent.noise_variance()),
        is_exact_(ascent.is_exact()),
        squares_(
            problem.shared_multipliers.cwiseQuotient(problem.multipliers.head(problem.slopes()))
                .cwiseAbs2()),
        ratios_(Vector<T>::Zero(problem.slopes())) {
    const auto candidates = static_cast<T>(problem.is_candidate.count());
    const T mean_square = problem.is_candidate.select(squares_.array(), 0).sum() / candidates;
    squares_ /= mean_square;
    multipliers_ = problem.shared_multipliers / std::sqrt(mean_square);
    for (Index j = 0; j < ratios_.size(); ++j) {
      if (tableau_.ratios()(j) > 0) {
        ratios_(j) = tableau_.ratios()(j) / squares_(j);
      } else {
        pruned_.push_back(j);
      }
    }
    // As if one more had been kept, at about the least ratio that is, since there may be none.
    const auto kept = static_cast<T>(tableau_.kept().size());
    slab_ = (ratios_.sum() + 4) / (kept + 1);

    for (const Index j : tableau_.kept()) allow_for_swaps(j);
    for (const Index j : pruned_) allow_for_addition(j, (kept + 1) / (candidates - kept + 1));
    const T inflation = return_fitted_noise();
    // What the search took for noise beyond a known noise is the pruned features' signal. The kept
    // ones have fitted its smooth part, and on correlated columns new rows see about 3 times the
    // rest.
    const T excess = noise_ / problem.known_noise.value_or(noise_);
    ratios_ *= excess;
    share_remainder(inflation * (1 + 3 * (excess - 1)), slab_ * excess);
  }

  /// In the units of the summary's columns.
  [[nodiscard]] Vector<T> ratios() const {
    return ratios_.cwiseProduct(multipliers_).cwiseProduct(multipliers_);
  }

 private:
  /// Of giving a pruned feature this ratio, from the product of its residual with y's.
  [[nodiscard]] T log_bayes_factor(T ratio, T precision, T product) const {
    const T gain = ratio * std::max(precision, T{0});
    return (product * product / noise_ * ratio / (1 + gain) - std::log1p(gain)) / 2;
  }

  /// Once the kept columns explain y or column j exactly, a large variance would only fit rounding.
  [[nodiscard]] bool is_redundant(Index j) const {
    return problem_.is_candidate(j) &&
           (is_exact_ || tableau_.relevance(j).precision < epsilon_v<T>);
  }

  /// A pruned feature gets the variance of kept feature j, times the probability that it belongs in
  /// j's place. That keeps the interval of a weight wide when a correlated column may be the cause.
  void allow_for_swaps(Index j) {
    const auto rivals = tableau_.without(j);
    const auto log_factor = [&](Index i) {
      return log_bayes_factor(ratios_(j) * squares_(i), rivals.first(i), rivals.second(i));
    };
    const T own = log_factor(j);
    Vector<T> odds = Vector<T>::Zero(ratios_.size());
    for (const Index i : pruned_) {
      if (!is_redundant(i)) odds(i) = std::exp(std::min(log_factor(i) - own, T{0}));
    }
    ratios_ += ratios_(j) / (1 + odds.sum()) * odds;
  }

  /// A pruned weight has a spike-and-slab prior. It gets the ratio at which a normal prior gives
  /// the same posterior second moment, as in expectation propagation. Where the data say nothing,
  /// as in a gap, that is the slab's ratio times the share of features that were kept.
  void allow_for_addition(Index j, T prior_odds) {
    if (is_redundant(j)) return;
    const T precision = std::max(tableau_.relevance(j).precision, T{0}) * squares_(j);
    const T product = tableau_.product(j) * std::sqrt(squares_(j));
    const T probability =
        prior_odds / (prior_odds + std::exp(-log_bayes_factor(slab_, precision, product)));
    // A normal prior that leaves the variance v gives the second moment v + v² · signal.
    const T signal = product * product / noise_;
    const T in_slab = slab_ / (1 + slab_ * precision);
    const T moment = probability * in_slab * (1 + in_slab * signal);
    const T variance = 2 * moment / (1 + std::sqrt(1 + 4 * moment * signal));
    ratios_(j) += variance / std::max(1 - variance * precision, variance / slab_);
  }

  /// The winner's curse. The best of m columns of noise has a z² of about 2 log m, so a subset
  /// hides up to 2 log C(D, k) σ² of the misfit. Dividing a ratio by 1 + c shrinks its weight by c
  /// / z², and puts c σ² back. Returns the factor by which the estimate of σ² grows.
  T return_fitted_noise() {
    // The z² at which half is put back, since a very strong feature has no selection bias. With
    // slopes that fall as 1 / j on correlated columns, coverage is 88% at worst for 100, and 92%
    // for 400.
    const T beyond_chance = 400;
    const Index kept = std::ssize(tableau_.kept());
    const T by_chance = 2 * problem_.log_subsets(kept) / static_cast<T>(std::max<Index>(kept, 1));
    T returned = 0;
    for (const Index j : tableau_.kept()) {
      const T z_squared = tableau_.relevance(j).explained / noise_;
      const T curse = by_chance / (1 + z_squared / beyond_chance);
      ratios_(j) /= 1 + curse;
      returned += curse / (1 + curse / z_squared);
    }
    return 1 + returned / problem_.count();
  }

  /// Many weights may each be too small to keep. So the pruned ones share a further variance: the
  /// moment estimate from their mean z², but at least its standard error. That adds the error of
  /// about one parameter, and lets later rows move every weight.
  void share_remainder(T inflation, T most) {
    T precision = 0;
    T explained = 0;
    for (const Index j : pruned_) {
      precision += (is_redundant(j) ? 1 : tableau_.relevance(j).precision) * squares_(j);
      explained += tableau_.product(j) * tableau_.product(j) * squares_(j) / noise_;
    }
    if (precision <= 0) return;
    const T directions = std::min(static_cast<T>(pruned_.size()), problem_.count());
    const T surplus = explained / precision * inflation - 1;
    const T ratio = std::max(directions * surplus, std::sqrt(directions)) / precision;
    for (const Index j : pruned_) ratios_(j) += std::min(ratio, most);
  }

  const ArdProblem<T>& problem_;
  const ArdTableau<T>& tableau_;
  T noise_;
  bool is_exact_;
  Vector<T> squares_;      ///< the columns' squared lengths on the shared scale, with the mean 1
  Vector<T> multipliers_;  ///< from the summary's columns to that scale
  Vector<T> ratios_;
  std::vector<Index> pruned_;
  T slab_;  ///< the ratio of a feature that matters
};

}  // namespace blr::detail
