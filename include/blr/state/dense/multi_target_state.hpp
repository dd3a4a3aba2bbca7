#pragma once

#include "blr/state/dense/dense_state.hpp"

namespace blr::inline BLR_ABI::detail {

/// A dense state with a column for each target, whose number is known only at run time. `Size` is
/// that of one target's state.
template <Real Scalar, int Size, NoiseModel Noise>
class MultiTargetState : public DenseState<Scalar, Dynamic, Noise> {
 public:
  using DenseState<Scalar, Dynamic, Noise>::DenseState;

  /// A copy, in O(D²).
  [[nodiscard]] DenseState<Scalar, Size, Noise> target(Index index) const {
    return {this->size(), *this, index};
  }
};

}  // namespace blr::detail
