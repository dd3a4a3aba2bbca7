#pragma once

// Where the search for each log variance starts, and how far it may go. All follow from the sums of
// squares of the term's own columns, so they move with the units.

#include <algorithm>
#include <cmath>

#include "blr/tuning/terms/grouped_data.hpp"
#include "blr/tuning/terms/term_prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// A variance that gives a γ below this is as good as 0.
template <Real T>
inline constexpr T least_freedom = static_cast<T>(1e-9L);

template <Real T>
struct VarianceRange {
  T start = 0;    ///< where the data and the prior weigh the same for a typical weight
  T neutral = 0;  ///< where the term varies as much as the noise does
  T lower = 0;
  T upper = 0;  ///< past it, the rounding of the columns would rival the prior
};

/// The prior variance of θ_i, and its precision given the others, at a variance of 1 for penalty m.
template <Real T>
std::pair<T, T> variance_and_precision(const TermPrior<T>& term, Index m, Index i) {
  const T* const penalty = term.penalties.col(m).data();
  if (!term.has_basis()) return {penalty[i] > 0 ? 1 / penalty[i] : 0, penalty[i]};
  std::pair<T, T> sums{0, 0};
  for (Index j = 0; j < term.width; ++j) {
    if (penalty[j] == 0) continue;
    sums.first += term.basis(i, j) * term.basis(i, j) / penalty[j];
    sums.second += term.coordinates(j, i) * term.coordinates(j, i) * penalty[j];
  }
  return sums;
}

/// The most of a column's squares times its weight's prior variance, at a variance of 1.
template <Real T>
T largest_signal(const GroupedData<T>& data, const TermPrior<T>& term, Index m) {
  T largest = min_reliable<T>;
  for (Index i = 0; i < term.width; ++i) {
    // The axes of a line turn, so either variance may come to lie along either.
    const T variance = variance_and_precision(term, m, i).first +
                       (term.is_line ? variance_and_precision(term, 1 - m, i).first : 0);
    for (Index r = 0; r < term.repeats; ++r) {
      largest = std::max(largest, data.squares(term.first + r * term.width + i) * variance);
    }
  }
  return largest;
}

/// `limit` is the most that `largest_signal` may become. Both coordinates of a standardised line
/// have about the squares of its intercept.
template <Real T>
VarianceRange<T> range_of(const GroupedData<T>& data, const TermPrior<T>& term, Index m, T limit) {
  List<T> balances;
  T information = 0;
  for (Index i = 0; i < (term.is_line ? 1 : term.width); ++i) {
    const auto [variance, precision] = variance_and_precision(term, term.is_line ? 0 : m, i);
    for (Index r = 0, j = term.first + i; r < term.repeats; ++r, j += term.width) {
      const bool is_centred = term.repeats == 1 && data.centred(j) > epsilon_v<T> * data.squares(j);
      const T squares = is_centred ? data.centred(j) : data.squares(j);
      if (squares == 0 || precision == 0) continue;
      information += squares * variance;
      balances.push_back(precision / squares);
    }
  }
  if (balances.empty()) return {0, 0, std::log(least_freedom<T>), 0};
  const auto median = balances.begin() + balances.size() / 2;
  std::nth_element(balances.begin(), median, balances.end());
  const T lower = std::log(least_freedom<T> / information);
  const T neutral = std::log(data.row_counts.effective_count() / information);
  const T upper = std::max(std::log(limit / largest_signal(data, term, m)), neutral);
  return {std::clamp(std::log(*median), lower, upper), neutral, lower, upper};
}

/// One for each parameter. The data were rounded by `epsilon`.
template <Real T>
List<VarianceRange<T>> ranges_of(const GroupedData<T>& data, const TermPriors<T>& priors,
                                 T epsilon) {
  // A model's condition monitor and its test of rank must still pass, with a margin.
  const T updates = data.row_counts.effective_count() + static_cast<T>(data.squares.size());
  const T limit =
      1 / std::max((1 << 16) * epsilon_v<T> * epsilon_v<T> * updates, 64 * epsilon * epsilon);
  List<VarianceRange<T>> ranges;
  for (const TermPrior<T>& term : priors.terms) {
    for (Index m = 0; m < term.penalties.cols(); ++m) {
      ranges.push_back(range_of(data, term, m, limit));
    }
    if (term.is_line) {
      // At equal variances the angle would have no effect.
      ranges.back().start -= 1;
      ranges.push_back({0, 0, -64, 64});
    } else if (term.parameters() == 3) {
      ranges.emplace_back();
    }
  }
  return ranges;
}

}  // namespace blr::detail
