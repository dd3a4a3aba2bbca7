#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// A change in the columns of a factor: all targets but one may be marginalised, and features that
/// were zero in every row may be appended.
template <Real T>
struct Reshape {
  Index old_features;
  Index features;
  Index target;  ///< the first that is kept
  T new_pivot;
  Index targets = 1;  ///< how many are kept
  /// The factor of the new weights' prior, with one target. It takes the place of `new_pivot`.
  std::optional<ConstTriangleView<T>> new_prior{};

  static Reshape marginalise(Index features, Index kept_target) {
    return {features, features, kept_target, 0};
  }
  static Reshape append(Index old_features, Index features, T new_pivot) {
    return {old_features, features, 0, new_pivot};
  }
  /// Keeps every target.
  static Reshape extend(Index old_features, Index features, Index targets,
                        std::optional<ConstTriangleView<T>> new_prior = {}) {
    return {old_features, features, 0, 0, targets, new_prior};
  }

  /// `to` is empty. If one target is kept, each of those in `to` becomes that one. O(D²).
  void copy(ConstTriangleView<T> from, TriangleView<T> to) const {
    for (Index i = 0; i < old_features; ++i) {
      to.pivots()[i] = from.pivots()[i];
      to.tail(i, old_features) = from.tail(i, old_features);
      copy_targets(from.row(i), to.row(i), to.size());
    }
    std::fill(to.pivots() + old_features, to.pivots() + features, new_pivot);
    copy_targets(from.pivots(), to.pivots(), to.size());
    to.trace() = from.trace() +
                 (std::isinf(new_pivot) ? 0 : new_pivot * static_cast<T>(features - old_features));
    if (new_prior) write_new_prior(*new_prior, to);
  }

 private:
  void copy_targets(const T* from, T* to, Index end) const {
    if (targets == 1) {
      std::fill(to + features, to + end, from[old_features + target]);
    } else {
      std::copy_n(from + old_features + target, targets, to + features);
    }
  }

  // No old row touches the new weights, so their block of the factor is their prior's.
  void write_new_prior(ConstTriangleView<T> prior, TriangleView<T> to) const {
    const Index added = features - old_features;
    for (Index k = 0, i = old_features; k < added; ++k, ++i) {
      to.pivots()[i] = prior.pivots()[k];
      to.tail(i, features) = prior.tail(k, added);
      std::fill(to.row(i) + features, to.row(i) + to.size(), prior.row(k)[added]);
    }
    to.trace() += static_cast<T>(targets) * prior.trace();
  }
};

}  // namespace blr::detail
