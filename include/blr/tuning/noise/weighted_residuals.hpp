#pragma once

// Statistics of residuals, each of which may stand for several rows.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "blr/distributions/normal.hpp"

namespace blr::inline BLR_ABI::detail {

/// `counts` is empty if each is 1.
template <Real T>
T counted_sum(const Vector<T>& values, const Vector<T>& counts) {
  return counts.size() == 0 ? values.sum() : values.dot(counts);
}

/// The least value that more than this share of the rows do not exceed. O(N) without counts.
template <Real T>
T counted_quantile(Vector<T> values, const Vector<T>& counts, T share) {
  if (counts.size() == 0) {
    const auto rank = static_cast<Index>(share * static_cast<T>(values.size()));
    T* const chosen = values.data() + std::min(rank, values.size() - 1);
    std::nth_element(values.data(), chosen, values.data() + values.size());
    return *chosen;
  }
  std::vector<std::pair<T, T>> sorted;
  sorted.reserve(static_cast<std::size_t>(values.size()));
  for (Index i = 0; i < values.size(); ++i) sorted.emplace_back(values(i), counts(i));
  std::sort(sorted.begin(), sorted.end());
  const T needed = share * counts.sum();
  T passed = 0;
  for (const auto& [value, count] : sorted) {
    passed += count;
    if (passed > needed) return value;
  }
  return sorted.back().first;
}

/// The rows whose residuals are no larger than a limit.
template <Real T>
struct Inliers {
  T count = 0;
  T squares = 0;

  Inliers(const Vector<T>& residuals, const Vector<T>& counts, T limit) {
    for (Index i = 0; i < residuals.size(); ++i) {
      if (std::abs(residuals(i)) > limit) continue;
      const T rows = counts.size() == 0 ? 1 : counts(i);
      count += rows;
      squares += rows * residuals(i) * residuals(i);
    }
  }
};

/// The residuals that could all be Gaussian noise.
template <Real T>
struct Bulk {
  T stddev;
  T limit;  ///< which the largest of them would pass in one data set in twenty
};

/// Grows the bulk from a robust guess of its standard deviation, until it takes in no more rows.
/// That undoes what overfitting took from the guess. `least` bounds the standard deviation.
template <Real T>
Bulk<T> find_bulk(const Vector<T>& residuals, const Vector<T>& counts, T guess, T least,
                  T parameters) {
  constexpr int most_rounds = 8;
  const T rows = counts.size() == 0 ? static_cast<T>(residuals.size()) : counts.sum();
  const T width = NormalShape<T>().half_width(1 - T{0.05} / rows);
  Bulk<T> bulk{guess, T{2.5} * std::max(guess, least)};
  T before = 0;
  for (int round = 0; round < most_rounds; ++round) {
    const Inliers<T> inliers(residuals, counts, bulk.limit);
    if (inliers.count == std::exchange(before, inliers.count)) break;
    const T degrees = std::max(inliers.count - parameters, T{1});
    bulk.stddev = std::max(std::sqrt(inliers.squares / degrees), least);
    bulk.limit = width * bulk.stddev;
  }
  return bulk;
}

}  // namespace blr::detail
