#pragma once

// The times of a series, as the gaps between them. Differences are taken in long double, which
// holds 64-bit timestamps where the processor has it.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"

namespace blr::inline BLR_ABI::detail {

struct TimeGaps {
  Index count = 0;
  double step = 1;                  ///< the least gap
  std::vector<double> multiples{};  ///< each gap over `step`; empty if the times are even
  bool is_on_grid = true;           ///< each gap is a whole number of steps, and most are short

  /// From row `row` - 1 to that row.
  [[nodiscard]] double steps_before(Index row) const {
    return multiples.empty() ? 1 : multiples.data()[row - 1];
  }

  /// From the first row to the last.
  [[nodiscard]] double total_steps() const {
    return multiples.empty() ? static_cast<double>(count - 1)
                             : std::accumulate(multiples.begin(), multiples.end(), 0.0);
  }

  /// The same times, for these ascending rows alone.
  [[nodiscard]] TimeGaps of_rows(std::span<const Index> rows) const {
    TimeGaps chosen{static_cast<Index>(rows.size()), step, {}, is_on_grid};
    for (std::size_t k = 1; k < rows.size(); ++k) {
      double steps = 0;
      for (Index row = rows[k - 1] + 1; row <= rows[k]; ++row) steps += steps_before(row);
      chosen.multiples.push_back(steps);
    }
    return chosen;
  }

  /// Makes whole numbers of the multiples, if all are within the rounding of the times.
  void snap_to_grid(double rounding) {
    const auto is_whole = [=](double multiple) {
      return std::abs(multiple - std::round(multiple)) <= std::min(rounding * multiple, 0.01);
    };
    const double total = total_steps();
    is_on_grid = total <= 2 * static_cast<double>(count) &&
                 std::all_of(multiples.begin(), multiples.end(), is_whole);
    if (!is_on_grid) return;
    for (double& multiple : multiples) multiple = std::round(multiple);
    step *= total / total_steps();
    if (total_steps() == static_cast<double>(count - 1)) multiples = std::vector<double>();
  }
};

template <Numbers Times>
TimeGaps gaps_between(const char* function, const Times& times) {
  require(function, check_is_vector("the time", times));
  const auto& values = as_eigen(times);
  const auto time_at = [&](Index i) {
    const auto time = static_cast<long double>(values.cols() > 1 ? values(0, i) : values(i, 0));
    if (const MaybeFault fault = check_finite("time", time)) raise(function, fault->at(i));
    return time;
  };
  TimeGaps gaps{values.size()};
  if (gaps.count == 0) return gaps;
  const long double first = time_at(0);
  long double last = first;
  for (Index i = 1; i < gaps.count; ++i) {
    const long double time = time_at(i);
    if (time <= last) {
      raise(function, Fault{Status::out_of_range, "time", time,
                            time == last ? "times must not repeat, so average the rows that share "
                                           "one; the time before it is also"
                                         : "times must increase, so sort the rows by time; the "
                                           "time before it is",
                            last}
                          .at(i));
    }
    gaps.multiples.push_back(static_cast<double>(time - last));
    last = time;
  }
  if (gaps.count == 1) return gaps;
  gaps.step = *std::min_element(gaps.multiples.begin(), gaps.multiples.end());
  for (double& multiple : gaps.multiples) multiple /= gaps.step;
  require(function, check_representable("the least gap between times", gaps.step));
  require(function, check_no_overflow("the span of the times over their least gap",
                                      gaps.total_steps() * gaps.total_steps()));
  using Rounded = std::conditional_t<Real<ElementOf<Times>>, ElementOf<Times>, long double>;
  const long double largest = std::max(std::abs(first), std::abs(last));
  gaps.snap_to_grid(static_cast<double>(4 * epsilon_v<Rounded> * largest / gaps.step));
  return gaps;
}

}  // namespace blr::detail
