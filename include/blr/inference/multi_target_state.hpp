#pragma once

#include "blr/inference/belief.hpp"

namespace blr::detail {

/// A dense state with a column for each target, whose number is known only at run time. `Size` is
/// that of one target's state.
template <Real Scalar, int Size, NoiseModel Noise>
class MultiTargetState : public Belief<Scalar, Dynamic, Noise> {
 public:
  using Belief<Scalar, Dynamic, Noise>::Belief;

  /// A copy, in O(D²).
  [[nodiscard]] Belief<Scalar, Size, Noise> target(Index index) const {
    return {this->size(), *this, index};
  }
};

}  // namespace blr::detail
