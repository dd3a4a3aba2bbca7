#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Equal rows have equal hashes, and others almost never.
template <Real T>
std::uint64_t hash_row(const T* row, Index size, Index stride) {
  std::uint64_t hash = 0;
  const auto mix = [&](double value) {
    // Adding 0 turns −0 into 0. The constant is that of SplitMix64.
    hash = (hash ^ std::bit_cast<std::uint64_t>(value + 0.0)) * 0xbf58476d1ce4e5b9;
    hash ^= hash >> 32;
  };
  for (Index j = 0; j < size; ++j) {
    const auto leading = static_cast<double>(row[j * stride]);
    mix(leading);
    if constexpr (std::same_as<T, long double>) mix(static_cast<double>(row[j * stride] - leading));
  }
  return hash;
}

}  // namespace blr::detail
