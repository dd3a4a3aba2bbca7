#pragma once

// Where a smooth's knots go: at quantiles of its column's distinct values, and across any gap.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "blr/features/terms/distinct_values.hpp"

namespace blr::inline BLR_ABI::detail {

/// Drops knots that differ by little more than the rounding of a user's arithmetic, as 0.3 and
/// 0.1 + 0.2 do. The yardstick is the interquartile range, which an outlier does not move.
template <Real T>
void merge_close_knots(std::vector<T>& knots) {
  const std::size_t quarter = knots.size() / 4;
  const T least_gap = 1e-9 * (knots[knots.size() - 1 - quarter] - knots[quarter]);
  const T greatest = knots.back();
  const auto are_close = [&](T a, T b) { return b - a <= least_gap; };
  knots.erase(std::unique(knots.begin(), knots.end(), are_close), knots.end());
  knots.back() = greatest;
}

/// The width of each interval over that of its wider neighbour; 0 for the two at the ends. In a
/// long tail, where each is wider than the last, it is below 1.
template <Real T>
std::vector<T> relative_widths(const std::vector<T>& knots) {
  std::vector<T> widths(knots.size() - 1);
  for (std::size_t k = 1; k + 2 < knots.size(); ++k) {
    widths[k] =
        (knots[k + 1] - knots[k]) / std::max(knots[k] - knots[k - 1], knots[k + 2] - knots[k + 1]);
  }
  return widths;
}

/// Spends `extra` knots on evenly dividing the intervals that are relatively widest.
template <Real T>
std::vector<T> divide_gaps(const std::vector<T>& knots, Index extra) {
  const std::vector<T> widths = relative_widths(knots);
  std::vector<T> left = widths;
  std::vector<int> pieces(widths.size(), 1);
  for (; extra > 0; --extra) {
    const auto k = std::max_element(left.begin(), left.end()) - left.begin();
    left.data()[k] = widths.data()[k] / ++pieces.data()[k];
  }
  std::vector<T> divided;
  for (std::size_t k = 0; k < widths.size(); ++k) {
    for (int piece = 0; piece < pieces[k]; ++piece) {
      divided.push_back(knots[k] + (knots[k + 1] - knots[k]) / pieces[k] * piece);
    }
  }
  divided.push_back(knots.back());
  return divided;
}

/// At most `count` knots from `least` to `greatest`, for two distinct values or more. With all of
/// them as knots the spline is the exact smoothing spline, so it never needs more. Quantiles alone
/// would bridge a gap in the data with one cubic, whose band is too narrow, so an interval that is
/// several times as wide as its neighbours gets their spacing, for up to a quarter of the knots.
template <Real T>
std::vector<T> place_knots(const std::vector<T>& distinct, T least, T greatest, Index count) {
  constexpr T least_gap = 2.4;  // not a ratio that values on a grid are likely to hit
  const auto quantiles = [&](Index number) {
    std::vector<T> knots = quantiles_of(distinct, number);
    knots.front() = least;
    knots.back() = greatest;
    merge_close_knots(knots);
    return knots;
  };
  std::vector<T> knots = quantiles(std::min<Index>(count, std::ssize(distinct)));
  if (count >= std::ssize(distinct)) return knots;
  T wanted = 0;
  for (const T width : relative_widths(knots)) wanted += width > least_gap ? width - 1 : 0;
  const Index most = count / 4;
  const auto extra = static_cast<Index>(std::min(wanted + T{0.49}, static_cast<T>(most)));
  if (extra == 0) return knots;
  knots = divide_gaps(quantiles(count - extra), extra);
  merge_close_knots(knots);
  return knots;
}

}  // namespace blr::detail
