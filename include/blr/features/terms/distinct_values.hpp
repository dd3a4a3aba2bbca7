#pragma once

// The distinct values of a column, and their quantiles, in O(1) for each row and with no sort.

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/simd/prefetch.hpp"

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

  BLR_INLINE void prefetch(std::uint64_t hash) const {
    PrefetchStream{reinterpret_cast<std::uintptr_t>(&slots_[home(hash)]), 0}.template advance<3>();
  }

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

  [[nodiscard]] BLR_INLINE std::size_t home(std::uint64_t hash) const {
    return static_cast<std::size_t>(hash >> 32) & (slots_.size() - 1);
  }

  [[nodiscard]] BLR_INLINE std::size_t slot(T value, std::uint64_t hash) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = home(hash);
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

/// All the distinct values, or past a limit those whose hash ends in enough zeros: Wegman's
/// adaptive sampling. So memory is bounded, and neither order nor repeats change the sample.
template <std::same_as<double> T>
class DistinctSample {
 public:
  /// With half as many values, a quantile's rank has a standard error of at most 0.2%.
  static constexpr std::size_t limit = (1 << 17) - 1;

  void add(std::span<const T> values) {
    // Listing the sampled values first needs no branch, and lets their slots be fetched together.
    chosen_.resize(values.size());
    auto end = chosen_.begin();
    for (const T value : values) {
      *end = {value, hash_of(value)};
      end += (end->second & mask_) == 0 ? 1 : 0;
    }
    for (auto one = chosen_.begin(); one != end; ++one) index_.prefetch(one->second);
    for (auto one = chosen_.begin(); one != end; ++one) {
      if ((one->second & mask_) == 0) index_.insert(one->first, one->second);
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
  std::vector<std::pair<T, std::uint64_t>> chosen_;
};

/// Appends the distinct values that have these ascending ranks, counted from `below`. A histogram
/// finds the few bins that hold them, and only those are searched.
template <Real T>
void select_ranks(const std::vector<T>& values, std::span<const Index> ranks, Index below,
                  std::vector<T>& selected) {
  const Index bins = std::min<Index>(std::ssize(values) / 8, 2048);
  const Eigen::Map<const Vector<T>> all(values.data(), std::ssize(values));
  const T least = all.minCoeff();
  const T greatest = all.maxCoeff();
  const T scale = values.size() > 64 ? static_cast<T>(bins - 1) / (greatest - least) : 0;
  if (!std::isnormal(scale)) {
    std::vector<T> sorted = values;
    std::sort(sorted.begin(), sorted.end());
    for (const Index rank : ranks) selected.push_back(sorted.data()[rank - below]);
    return;
  }
  const auto bin_of = [&](T value) { return static_cast<int>((value - least) * scale); };
  std::vector<Index> starts(static_cast<std::size_t>(bins + 1));
  starts.front() = below;
  for (const T value : values) ++starts.data()[bin_of(value) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  // Each bin that holds a rank is listed under the first of them.
  std::vector<int> lists(static_cast<std::size_t>(bins), -1);
  const auto bin_with = [&](Index rank) {
    return std::upper_bound(starts.begin(), starts.end(), rank) - starts.begin() - 1;
  };
  for (auto k = static_cast<int>(ranks.size()) - 1; k >= 0; --k) {
    lists.data()[bin_with(ranks.data()[k])] = k;
  }
  std::vector<std::vector<T>> members(ranks.size());
  for (const T value : values) {
    if (const int k = lists.data()[bin_of(value)]; k >= 0) members.data()[k].push_back(value);
  }
  for (auto first = ranks.begin(); first != ranks.end();) {
    const Index* const start = starts.data() + bin_with(*first);
    const auto end = std::lower_bound(first, ranks.end(), start[1]);
    select_ranks<T>(members.data()[first - ranks.begin()], {first, end}, start[0], selected);
    first = end;
  }
}

/// `count` of these distinct values, from the least to the greatest, evenly spaced in rank.
template <Real T>
std::vector<T> quantiles_of(const std::vector<T>& values, Index count) {
  const std::int64_t last = std::ssize(values) - 1;
  const std::int64_t steps = std::max<Index>(count - 1, 1);
  std::vector<Index> ranks;
  ranks.reserve(static_cast<std::size_t>(count));
  for (Index k = 0; k < count; ++k) {
    ranks.push_back(static_cast<Index>((k * last + steps / 2) / steps));
  }
  std::vector<T> selected;
  select_ranks<T>(values, ranks, 0, selected);
  return selected;
}

}  // namespace blr::detail
