#pragma once

#include <utility>

#include "blr/simd/arrays.hpp"
#include "blr/tuning/maximise.hpp"

namespace blr::inline BLR_ABI::detail {

/// Learns what a rough curvature lacks from the gradients along the way, by Powell's symmetric
/// update. Newton's method then keeps its fast end, where it would slow to a linear rate.
template <Real T>
class SecantCorrection {
 public:
  /// Call it with each point of the search in turn.
  void apply(const Vector<T>& point, Derivatives<T>& here) {
    const Index size = point.size();
    const Vector<T> step =
        point_.size() == size ? Vector<T>(point - point_) : Vector<T>::Zero(size);
    const T squares = dot(step.data(), step.data(), size);
    // Over a long step the curvature itself changes.
    if (squares > 0 && step.cwiseAbs().maxCoeff() < 1) {
      Vector<T> error = gradient_ - here.gradient;
      for (Index j = 0; j < size; ++j) {
        add_scaled(error.data(), -step(j), &here.curvature(0, j), size);
        add_scaled(error.data(), -step(j), &correction_(0, j), size);
      }
      add_scaled(error.data(), -dot(error.data(), step.data(), size) / (2 * squares), step.data(),
                 size);
      for (Index j = 0; j < size; ++j) {
        add_scaled(&correction_(0, j), step(j) / squares, error.data(), size);
        add_scaled(&correction_(0, j), error(j) / squares, step.data(), size);
      }
      here.curvature += correction_;
    } else {
      correction_.setZero(size, size);
    }
    point_ = point;
    gradient_ = here.gradient;
  }

 private:
  Vector<T> point_;
  Vector<T> gradient_;
  Matrix<T> correction_;
};

}  // namespace blr::detail
