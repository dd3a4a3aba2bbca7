#pragma once

#include <cmath>
#include <cstdint>

#include "blr/core/types.hpp"

namespace blr::detail {

/// What the evidence needs to know of the rows, beyond their factor.
template <Real T>
class Tally {
 public:
  Tally() = default;

  /// Rows that share a weight.
  explicit Tally(std::int64_t count, T weight = 1)
      : count_(weight > 0 ? count : 0),
        log_weights_(weight > 0 && weight != 1 ? static_cast<T>(count) * std::log(weight) : 0) {}

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] T log_weight_sum() const { return log_weights_ + std::log(pending_); }

  /// A logarithm costs as much as a small update, so weights are multiplied while that is safe.
  BLR_INLINE void add(T weight) {
    constexpr T reach = 1e100;
    if (weight == 0) return;
    ++count_;
    if (weight == 1) return;
    if (const T product = pending_ * weight; product > 1 / reach && product < reach) {
      pending_ = product;
    } else {
      log_weights_ = log_weight_sum() + std::log(weight);
      pending_ = 1;
    }
  }

  void add(const Tally& other) {
    count_ += other.count_;
    log_weights_ += other.pending_ == 1 ? other.log_weights_ : other.log_weight_sum();
  }

 private:
  std::int64_t count_ = 0;
  T log_weights_ = 0;
  T pending_ = 1;
};

}  // namespace blr::detail
