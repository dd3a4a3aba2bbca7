#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// The most rows in a count. It leaves room to add a number of features.
inline constexpr std::int64_t max_count =
    std::numeric_limits<std::int64_t>::max() - std::numeric_limits<std::uint32_t>::max();

inline Fault count_overflow(long double rows) {
  return {Status::overflow, "the number of rows", rows, "it overflows the count, whose limit is",
          reported(max_count)};
}

/// The weight of a row that stands for `count` equal rows, each of this precision.
template <Real T>
struct CountedWeight {
  T precision;
  std::int64_t count;

  // NOLINTNEXTLINE(google-explicit-constructor)
  BLR_INLINE CountedWeight(T each, std::int64_t rows = 1) : precision(each), count(rows) {}

  [[nodiscard]] BLR_INLINE T total() const { return precision * static_cast<T>(count); }
};

/// The count of the rows and the sum of their log weights, which the evidence needs beside their
/// factor.
template <Real T>
class RowCounts {
 public:
  RowCounts() = default;

  /// Rows that share a weight.
  explicit RowCounts(std::int64_t count, T weight = 1)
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

  /// Ask before adding rows to a count that may be large.
  [[nodiscard]] BLR_INLINE bool has_room(std::int64_t rows) const {
    return count_ <= max_count - rows;
  }
  [[nodiscard]] MaybeFault check_room(std::int64_t rows) const {
    if (has_room(rows)) return std::nullopt;
    return count_overflow(reported(count_) + reported(rows));
  }

  BLR_INLINE void add(CountedWeight<T> weight) {
    if (weight.count != 1) return add(RowCounts(weight.count, weight.precision));
    if (weight.precision > 0) add_rows(1, weight.precision);
  }

  /// Adds weights up to the first that is negative or not finite, and returns how many those are.
  [[nodiscard]] Index add_valid(const T* weights, Index count) {
    constexpr Index group = 8;
    constexpr T limit = 1e30;
    for (Index i = 0; i < count;) {
      const Index end = std::min(i + group, count);
      T product = 1;
      Index moderate = i;
      for (; moderate < end && weights[moderate] > 1 / limit && weights[moderate] < limit;
           ++moderate) {
        product *= weights[moderate];
      }
      add_rows(moderate - i, product);
      i = moderate;
      if (i == end) continue;
      if (weights[i] < 0 || !std::isfinite(weights[i])) return i;
      add(weights[i++]);
    }
    return count;
  }

  void add(const RowCounts& other) {
    count_ += other.count_;
    effective_count_ += other.effective_count_;
    log_weights_ += other.log_weight_sum();
    has_forgotten_ = has_forgotten_ || other.has_forgotten_;
  }

  void remove(CountedWeight<T> weight) {
    const RowCounts removed(weight.count, weight.precision);
    count_ -= removed.count_;
    effective_count_ -= removed.effective_count_;
    log_weights_ -= removed.log_weights_;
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

  // A logarithm costs as much as a small update, so weights are multiplied while that is safe.
  BLR_INLINE void add_rows(Index rows, T product_of_weights) {
    constexpr T limit = 1e100;
    count_ += rows;
    effective_count_ += static_cast<T>(rows);
    if (product_of_weights == 1) return;
    if (const T product = pending_ * product_of_weights; product > 1 / limit && product < limit) {
      pending_ = product;
    } else {
      log_weights_ = log_weight_sum() + std::log(product_of_weights);
      pending_ = 1;
    }
  }

  std::int64_t count_ = 0;
  T effective_count_ = 0;
  T log_weights_ = 0;
  T pending_ = 1;
  bool has_forgotten_ = false;
};

}  // namespace blr::detail
