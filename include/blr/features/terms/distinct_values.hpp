#pragma once

// The distinct values of a column, and their quantiles, in O(1) for each row and with no sort.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Every bit of the result depends on every bit of the value. 0 and -0 agree.
BLR_INLINE std::uint64_t hash_of(double value) {
  constexpr std::uint64_t multiplier = 0xd6e8feb86659fd93;
  auto bits = value == 0 ? 0 : std::bit_cast<std::uint64_t>(value);
  bits = (bits ^ bits >> 32) * multiplier;
  bits = (bits ^ bits >> 32) * multiplier;
  return bits ^ bits >> 32;
}

/// A list of distinct values, with a hash table of their places in it.
template <std::same_as<double> T>
class ValueIndex {
 public:
  static constexpr int absent = -1;

  ValueIndex() = default;
  explicit ValueIndex(std::vector<T> distinct) : values_(std::move(distinct)) {
    rehash(std::bit_ceil(slots_per_value * (values_.size() + 1)));
  }

  [[nodiscard]] const std::vector<T>& values() const { return values_; }
  [[nodiscard]] BLR_INLINE int find(T value) const { return slots_[slot(value, hash_of(value))]; }

  BLR_INLINE void insert(T value, std::uint64_t hash) {
    int& place = slots_[slot(value, hash)];
    if (place != absent) return;
    place = static_cast<int>(values_.size());
    values_.push_back(value);
    if (slots_per_value * values_.size() <= slots_.size()) return;
    // While memory is no concern, large steps save most of the work of rehashing.
    rehash(slots_.size() * (slots_.size() < 1 << 18 ? 8 : 2));
  }

  template <std::predicate<T> Condition>
  void erase_if(const Condition& condition) {
    std::erase_if(values_, condition);
    rehash(slots_.size());
  }

 private:
  static constexpr std::size_t slots_per_value = 4;

  [[nodiscard]] BLR_INLINE std::size_t slot(T value, std::uint64_t hash) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = static_cast<std::size_t>(hash >> 32) & mask;
    while (slots_[at] != absent && values_.data()[slots_[at]] != value) at = (at + 1) & mask;
    return at;
  }

  BLR_NOINLINE void rehash(std::size_t slots) {
    slots_.assign(slots, absent);
    for (int place = 0; const T value : values_) slots_[slot(value, hash_of(value))] = place++;
  }

  std::vector<T> values_;
  std::vector<int> slots_ = std::vector<int>(128, absent);
};

/// All the distinct values, or past a limit those whose hash ends in enough zeros: Wegman's adaptive
/// sampling. So memory is bounded, and neither order nor repeats change the sample.
template <std::same_as<double> T>
class DistinctSample {
 public:
  /// With half as many values, a quantile's rank has a standard error of at most 0.2%.
  static constexpr std::size_t limit = (1 << 17) - 1;

  void add(std::span<const T> values) {
    for (const T value : values) {
      const std::uint64_t hash = hash_of(value);
      if ((hash & mask_) != 0) continue;
      index_.insert(value, hash);
      while (index_.values().size() > limit) halve();
    }
  }

  [[nodiscard]] const std::vector<T>& values() const { return index_.values(); }

 private:
  BLR_NOINLINE void halve() {
    mask_ = 2 * mask_ + 1;
    index_.erase_if([this](T value) { return (hash_of(value) & mask_) != 0; });
  }

  ValueIndex<T> index_;
  std::uint64_t mask_ = 0;
};

/// Appends the distinct values that have these ascending ranks, counted from `below`. A histogram
/// finds the few bins that hold them, and only those are searched.
template <Real T>
void select_ranks(const std::vector<T>& values, std::span<const Index> ranks, Index below,
                  std::vector<T>& selected) {
  constexpr int bins = 512;
  T least = values.front();
  T greatest = least;
  for (const T value : values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const T scale = values.size() > 64 ? (bins - 1) / (greatest - least) : 0;
  if (!std::isnormal(scale)) {
    std::vector<T> sorted = values;
    std::sort(sorted.begin(), sorted.end());
    for (const Index rank : ranks) selected.push_back(sorted.data()[rank - below]);
    return;
  }
  const auto bin_of = [&](T value) { return static_cast<int>((value - least) * scale); };
  std::vector<Index> starts(bins + 1);
  starts.front() = below;
  for (const T value : values) ++starts.data()[bin_of(value) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<std::span<const Index>> wanted(bins);
  for (Index bin = 0; bin < bins; ++bin) {
    wanted.data()[bin] = {std::lower_bound(ranks.begin(), ranks.end(), starts.data()[bin]),
                          std::lower_bound(ranks.begin(), ranks.end(), starts.data()[bin + 1])};
  }
  std::vector<std::vector<T>> members(bins);
  for (const T value : values) {
    if (!wanted.data()[bin_of(value)].empty()) members.data()[bin_of(value)].push_back(value);
  }
  for (Index bin = 0; bin < bins; ++bin) {
    if (wanted.data()[bin].empty()) continue;
    select_ranks(members.data()[bin], wanted.data()[bin], starts.data()[bin], selected);
  }
}

/// `count` of these distinct values, from the least to the greatest, evenly spaced in rank.
template <Real T>
std::vector<T> quantiles_of(const std::vector<T>& values, Index count) {
  const std::int64_t last = std::ssize(values) - 1;
  const std::int64_t steps = std::max<Index>(count - 1, 1);
  std::vector<Index> ranks;
  for (Index k = 0; k < count; ++k) {
    ranks.push_back(static_cast<Index>((k * last + steps / 2) / steps));
  }
  std::vector<T> selected;
  select_ranks<T>(values, ranks, 0, selected);
  return selected;
}

}  // namespace blr::detail
