#pragma once

// States with a column for each target, whose number is known only at run time. They hold the
// features' triangle, a D × K block, and each target's residual sum of squares.

#include <algorithm>

#include "blr/state/dense/dense_state.hpp"

namespace blr::inline BLR_ABI::detail {

/// The limits are 2²⁴ targets, and 2³⁰ weights in all.
inline MaybeFault check_target_count(Index features, Index targets) {
  constexpr Index most_targets = 1 << 24;
  constexpr Index most_weights = 1 << 30;
  MaybeFault fault = check_count("the number of targets", targets, 1,
                                 std::min(most_targets, most_weights / features));
  if (status_of(fault) == Status::too_large) {
    fault->rule = "split them among several objects, since with these features the limit is";
  }
  return fault;
}

inline Index checked_targets(const char* function, Index features, Index targets) {
  require(function, check_target_count(features, targets));
  return targets;
}

inline Index checked_growth(Index features, Index targets) {
  require("extended", check_target_count(features, targets));
  return features;
}

/// `Size` is that of one target's state.
template <Real Scalar, int Size, NoiseModel Noise>
class MultiTargetState : public DenseState<Scalar, Dynamic, Noise> {
 public:
  template <class Prior>
  MultiTargetState(Index features, const Prior& prior, const Noise& noise, const char* function,
                   Index targets)
      : DenseState<Scalar, Dynamic, Noise>(features, prior, noise, function,
                                           checked_targets(function, features, targets)) {}

  /// With more features, as in DenseState.
  template <int OtherSize, class Prior>
  MultiTargetState(const MultiTargetState<Scalar, OtherSize, Noise>& other, Index features,
                   const Prior& prior)
      : DenseState<Scalar, Dynamic, Noise>(other, checked_growth(features, other.targets()),
                                           prior) {}

  /// A copy, in O(D²).
  [[nodiscard]] DenseState<Scalar, Size, Noise> target(Index index) const {
    return {this->size(), *this, index};
  }
};

template <Real Scalar>
class MultiTargetSummaryState : public SummaryState<Scalar, Dynamic> {
 public:
  MultiTargetSummaryState(Index features, const char* function, Index targets)
      : SummaryState<Scalar, Dynamic>(features, checked_targets(function, features, targets)) {}

  MultiTargetSummaryState(const MultiTargetSummaryState& other, Index features)
      : SummaryState<Scalar, Dynamic>(other, checked_growth(features, other.targets())) {}

  /// A copy, in O(D²).
  [[nodiscard]] SummaryState<Scalar, Dynamic> target(Index index) const {
    return {*this, Reshape<Wide<Scalar>>::marginalise(this->size(), index)};
  }
};

}  // namespace blr::detail
