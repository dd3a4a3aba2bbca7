#pragma once

// Statistics of residuals, each of which may stand for several rows.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>
#include <vector>

#include "blr/distributions/normal.hpp"

namespace blr::inline BLR_ABI::detail {

/// `counts` is empty if each is 1.
template <Real T, std::convertible_to<Vector<T>> Values>
T counted_sum(const Values& values, const Vector<T>& counts) {
  return counts.size() == 0 ? values.sum() : values.dot(counts);
}

/// The value with `rank` others below it. Two values of a sample bracket it, as in Floyd and
/// Rivest's method, so that one pass without branches leaves few to be searched.
template <Real T>
T value_at_rank(const Vector<T>& values, Index rank) {
  const auto select = [](T* first, Index count, Index at) {
    std::nth_element(first, first + at, first + count);
    return first[at];
  };
  constexpr Index fewest_to_sample = 512;
  const Index size = values.size();
  Vector<T> work(size);
  if (size >= fewest_to_sample) {
    const auto stride = static_cast<Index>(std::cbrt(static_cast<double>(size))) | 1;
    const Index samples = size / stride;
    const auto margin = static_cast<Index>(1.25 * std::sqrt(static_cast<double>(samples)));
    for (Index i = 0; i < samples; ++i) work(i) = values(i * stride);
    const auto sampled = [&](Index offset) {
      return select(work.data(), samples,
                    std::clamp<Index>(rank / stride + offset, 0, samples - 1));
    };
    const T lower = sampled(-margin);
    const T upper = sampled(margin);
    Index below = 0;
    Index within = 0;
    for (const T value : values) {
      work(within) = value;
      const Index is_below = value < lower ? 1 : 0;
      below += is_below;
      within += (value <= upper ? 1 : 0) - is_below;
    }
    if (below <= rank && rank < below + within) return select(work.data(), within, rank - below);
  }
  work = values;
  return select(work.data(), size, rank);
}

/// The least value that more than this share of the rows do not exceed. O(N) without counts.
template <Real T>
T counted_quantile(const Vector<T>& values, const Vector<T>& counts, T share) {
  if (counts.size() == 0) {
    const auto rank = static_cast<Index>(share * static_cast<T>(values.size()));
    return value_at_rank(values, std::min(rank, values.size() - 1));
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
