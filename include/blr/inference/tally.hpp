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
        effective_count_(static_cast<T>(count_)),
        log_weights_(weight > 0 && weight != 1 ? effective_count_ * std::log(weight) : 0) {}

  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Each row counts as much as forgetting has left of it, here and in the sum of log weights.
  [[nodiscard]] T effective_count() const { return effective_count_; }
  [[nodiscard]] T log_weight_sum() const {
    return pending_ == 1 ? log_weights_ : log_weights_ + std::log(pending_);
  }
  [[nodiscard]] bool has_forgotten() const { return has_forgotten_; }

  /// A logarithm costs as much as a small update, so weights are multiplied while that is safe.
  BLR_INLINE void add(T weight) {
    constexpr T reach = 1e100;
    if (weight == 0) return;
    ++count_;
    ++effective_count_;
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
    effective_count_ += other.effective_count_;
    log_weights_ += other.log_weight_sum();
    has_forgotten_ = has_forgotten_ || other.has_forgotten_;
  }

  void remove(T weight) {
    --count_;
    --effective_count_;
    if (weight != 1) log_weights_ -= std::log(weight);
  }

  /// Keeps this share of the rows beyond the first `spared`.
  void forget(T kept, T spared = 0) {
    effective_count_ = spared + kept * (effective_count_ - spared);
    log_weights_ = kept * log_weight_sum();
    pending_ = 1;
    has_forgotten_ = has_forgotten_ || count_ > 0;
  }

 private:
  friend struct Layout;

  std::int64_t count_ = 0;
  T effective_count_ = 0;
  T log_weights_ = 0;
  T pending_ = 1;
  bool has_forgotten_ = false;
};

}  // namespace blr::detail
