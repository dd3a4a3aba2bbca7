#pragma once

// The weight of a row that lies z scales from its forecast. It is 1 up to the threshold c, so clean
// rows lose almost nothing. Beyond, it is (1 + (c² - 1) c⁴ / z⁴) / z². That falls as 1 / z², as it
// does under Student-t noise, and a wild row adds to the residual squares what a typical one would,
// so the noise estimate keeps its level.
//
// After a real jump every row is far from its forecast. A CUSUM tests that against spikes at the
// rate seen so far, and once it is sure, z is measured against the spread of the last rows. So a
// jump of any size costs eight rows while at most one row in ten is a spike, and sixteen at three
// in ten. Spikes at a steady rate pass the test about once in 10⁷ rows.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "blr/core/checks.hpp"

namespace blr::inline BLR_ABI {
namespace detail {
struct OutlierWeighing;

/// Tells a lasting rise of the errors from spikes.
class JumpDetector {
 public:
  /// What z² is to be divided by: 1, but for a while after a jump.
  [[nodiscard]] double spread() const { return 1 + excess_; }

  void add(double square, bool is_spike) {
    std::shift_right(squares_.begin(), squares_.end(), 1);
    squares_[0] = square;
    rows_ = std::min(rows_ + 1, rate_memory);
    rate_ += ((is_spike ? 1 : 0) - rate_) / rows_;
    // A run must not excuse itself, so it is judged by the rate before it.
    const double ratio = is_spike ? rate_after_jump / rate_before_run_
                                  : (1 - rate_after_jump) / (1 - rate_before_run_);
    odds_ = std::max(odds_ * ratio, 1.0);
    run_ = std::min(run_ + 1, memory);
    if (odds_ > sure) {
      since_jump_ = run_;
      ceiling_ = std::numeric_limits<double>::infinity();
      rate_ = rate_before_run_;
      odds_ = 1;
    } else {
      since_jump_ = std::min(since_jump_ + 1, memory);
    }
    if (odds_ == 1) {
      run_ = 0;
      rate_before_run_ = std::clamp(rate_, 1 - rate_after_jump, most_rate);
    }
    if (ceiling_ > 0) follow_errors();
  }

 private:
  static constexpr int memory = 15;
  static constexpr double rate_memory = 200;
  static constexpr double rate_after_jump = 0.9;
  static constexpr double most_rate = 0.5;
  static constexpr double sure = 1e7;

  void follow_errors() {
    auto recent = squares_;
    double* const middle = recent.data() + (since_jump_ - 1) / 2;
    std::nth_element(recent.data(), middle, recent.data() + since_jump_);
    // A normal z² has the median 0.455. Up to 1, a median is taken as chance.
    const double excess = std::max(*middle - 1, 0.0) / 0.455;
    // Spikes may take the median by chance, so only another jump raises the spread far.
    ceiling_ = std::min(ceiling_, 100 * excess);
    excess_ = std::min(excess, ceiling_);
  }

  std::array<double, memory> squares_{};  // z², the latest first
  double rows_ = 10;                      // the first rate counts as so many
  double rate_ = 1 - rate_after_jump;
  double rate_before_run_ = rate_;
  double odds_ = 1;  // of a jump at the start of the run
  double ceiling_ = 0;
  double excess_ = 0;
  int run_ = 0;
  int since_jump_ = 0;
};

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

  double threshold_ = 3;
  double last_weight_ = 1;
  detail::JumpDetector jumps_;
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
    const double relative = square / guard.jumps_.spread();
    if (relative <= gate) return {square};
    const double share = gate / relative;
    return {square, (1 + (gate - 1) * share * share) / relative};
  }

  void commit(OutlierGuard& guard) const {
    guard.last_weight_ = weight;
    guard.jumps_.add(square, weight < 1);
  }
};

}  // namespace detail
}  // namespace blr
