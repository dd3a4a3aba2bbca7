#pragma once

// The weight of a row that lies z scales from its forecast. It is 1 up to the threshold c, so clean
// rows lose almost nothing. Beyond, it is (1 + (c² - 1) c⁴ / z⁴) / z². That falls as 1 / z², as it
// does under Student-t noise, and a wild row adds to the residual squares what a typical one would,
// so the noise estimate keeps its level.
//
// After a real jump every row is far from its forecast. So z is measured against the spread of
// the last 15 rows, if their median |z| is above 1: the ninth row after a jump of any size is
// learnt in full. With one row in ten wild, 8 of 15 are so with a probability of 3e-5.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "blr/core/checks.hpp"

namespace blr::inline BLR_ABI {
namespace detail {
struct OutlierWeighing;
}  // namespace detail

/// Makes `observe` give little weight to spikes. It remembers the last few errors, to tell a spike
/// from a jump, so keep one for each stream. It does not allocate.
class OutlierGuard {
 public:
  OutlierGuard() = default;

  /// A row keeps its full weight up to this many standard deviations from its forecast, or as far
  /// into the tail of a Student-t forecast. It must be at least 1.
  explicit OutlierGuard(double threshold) : threshold_(threshold) {
    detail::require("OutlierGuard", detail::check_finite("the threshold", threshold));
    if (threshold >= 1) return;
    detail::raise("OutlierGuard",
                  {Status::out_of_range, "the threshold", threshold, "it must be at least", 1});
  }

  /// The share of its weight that the last row kept: 1 for a clean row, and near 0 for a spike.
  [[nodiscard]] double last_weight() const { return last_weight_; }

 private:
  friend detail::OutlierWeighing;

  static constexpr std::size_t memory = 15;

  double threshold_ = 3;
  double last_weight_ = 1;
  std::array<double, memory> squares_{};  // a ring of z²
  std::size_t next_ = 0;
};

namespace detail {

/// What a guard makes of one row. The guard changes only by `commit`.
struct OutlierWeighing {
  double square = 0;
  double weight = 1;

  /// `degrees` are those of the forecast, and infinite for a normal one. A square that is not
  /// finite keeps its weight, so that the update refuses the row.
  static OutlierWeighing of(const OutlierGuard& guard, double square, double degrees) {
    double gate = guard.threshold_ * guard.threshold_;
    if (!std::isfinite(square)) return {};
    if (square <= gate || degrees <= 0.5) return {square};
    // Wallace (1959): t is as far into its tail as z, if z² = (ν - 1/2) log(1 + t² / ν).
    if (std::isfinite(degrees)) gate = degrees * std::expm1(gate / (degrees - 0.5));
    auto recent = guard.squares_;
    const auto middle = recent.begin() + OutlierGuard::memory / 2;  // NOLINT(*-qualified-auto)
    std::nth_element(recent.begin(), middle, recent.end());
    // A normal z² has the median 0.455. Up to 1, a median is taken as chance.
    const double relative = square / (1 + std::max(*middle - 1, 0.0) / 0.455);
    if (relative <= gate) return {square};
    const double share = gate / relative;
    return {square, (1 + (gate - 1) * share * share) / relative};
  }

  void commit(OutlierGuard& guard) const {
    guard.last_weight_ = weight;
    guard.squares_[guard.next_] = square;
    guard.next_ = (guard.next_ + 1) % OutlierGuard::memory;
  }
};

}  // namespace detail
}  // namespace blr
