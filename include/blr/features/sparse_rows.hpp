#pragma once

// Shared by the maps that look an input up in a sorted list, and set only a few features.

#include <algorithm>
#include <concepts>

#include "blr/core/block.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
BLR_INLINE void clear(Block<T> features) {
  if (features.outerStride() == features.rows()) {
    std::fill_n(features.data(), features.size(), T{0});
  } else {
    for (Index j = 0; j < features.cols(); ++j) std::fill_n(&features(0, j), features.rows(), T{0});
  }
}

/// The last of `count` sorted entries that is not above the input, or else the first. Unlike
/// std::upper_bound it has no branch that random inputs would mispredict.
template <std::destructible Entry, std::predicate<const Entry&> NotAbove>
BLR_INLINE const Entry* last_not_above(const Entry* first, Index count, const NotAbove& not_above) {
  for (; count > 1; count -= count / 2) {
    first += (count / 2) * static_cast<Index>(not_above(first[count / 2]));
  }
  return first;
}

}  // namespace blr::detail
