#pragma once

#include <algorithm>
#include <cmath>

#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// A change in the columns of a factor: all targets but one are marginalised, and features that
/// were zero in every row may be appended.
template <Real T>
struct Reshape {
  Index old_features;
  Index features;
  Index target;
  T new_pivot;

  static Reshape marginalise(Index features, Index kept_target) {
    return {features, features, kept_target, 0};
  }
  static Reshape append(Index old_features, Index features, T new_pivot) {
    return {old_features, features, 0, new_pivot};
  }

  /// `to` is empty, and each of its targets becomes the chosen one. O(D²).
  void copy(ConstTriangleView<T> from, TriangleView<T> to) const {
    const Index column = old_features + target;
    for (Index i = 0; i < old_features; ++i) {
      to.pivots()[i] = from.pivots()[i];
      to.tail(i, old_features) = from.tail(i, old_features);
      std::fill(to.row(i) + features, to.row(i) + to.size(), from.row(i)[column]);
    }
    std::fill(to.pivots() + old_features, to.pivots() + features, new_pivot);
    std::fill(to.pivots() + features, to.pivots() + to.size(), from.pivots()[column]);
    to.trace() = from.trace() +
                 (std::isinf(new_pivot) ? 0 : new_pivot * static_cast<T>(features - old_features));
  }
};

}  // namespace blr::detail
