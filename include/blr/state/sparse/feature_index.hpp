#pragma once

// From a feature to its slot, which numbers the features that have been seen.
// It is a hash table with linear probing, until a plain array would be no larger.

#include <bit>
#include <cstdint>
#include <utility>

#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

template <std::signed_integral Slot = int>
class FeatureIndex {
 public:
  explicit FeatureIndex(Index features) : features_(features) {}

  /// -1 if the feature has no slot.
  [[nodiscard]] BLR_INLINE Slot find(int feature) const {
    if (!direct_.empty()) return direct_[feature];
    return hashed_.empty() ? -1 : hashed_[place_of(feature)].slot;
  }

  /// After `reserve`, it cannot fail.
  BLR_INLINE void add(int feature, Slot slot) {
    if (direct_.empty()) {
      hashed_[place_of(feature)] = {feature, slot};
    } else {
      direct_[feature] = slot;
    }
  }

  /// Room for so many slots in all.
  BLR_INLINE void reserve(Index slots) {
    if (direct_.empty() && 2 * slots > hashed_.size()) grow(slots);
  }

  [[nodiscard]] bool is_array_smaller(Index slots) const { return features_ / 8 <= slots; }

 private:
  struct Cell {
    int feature = -1;
    Slot slot = -1;
  };

  /// Fibonacci hashing, which scatters runs and strides.
  [[nodiscard]] BLR_INLINE Index place_of(int feature) const {
    auto place =
        static_cast<Index>((static_cast<std::uint64_t>(feature) * 0x9e3779b97f4a7c15) >> shift_);
    while (hashed_[place].slot >= 0 && hashed_[place].feature != feature) {
      place = (place + 1) & (hashed_.size() - 1);
    }
    return place;
  }

  void grow(Index slots) {
    FeatureIndex larger(features_);
    if (is_array_smaller(slots)) {
      larger.direct_.resize(features_, -1);
    } else {
      const std::uint64_t cells = std::bit_ceil(2 * static_cast<std::uint64_t>(slots) + 16);
      larger.hashed_.resize(static_cast<Index>(cells));
      larger.shift_ = 64 - std::countr_zero(cells);
    }
    for (const Cell& cell : hashed_) {
      if (cell.slot >= 0) larger.add(cell.feature, cell.slot);
    }
    *this = std::move(larger);
  }

  Index features_;
  int shift_ = 0;
  List<Cell> hashed_;
  List<Slot> direct_;
};

}  // namespace blr::detail
