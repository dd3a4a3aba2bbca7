#pragma once

// The three points of examples 5.5 to 5.8, and the model that 5.5 makes of them.

#include <Eigen/Core>

#include "blr/blr.hpp"

namespace example::textbook {

inline const Eigen::Vector3d x(0, 1, 2);
inline const Eigen::Vector3d y(1, 2, 2);

/// A polynomial with the prior N(0, I), after those points.
inline auto polynomial(blr::Index degree, double noise_variance) {
  blr::BayesianLinearRegression<double, blr::Polynomial<>> model(
      blr::prior::isotropic_variance(1.0), blr::noise::variance(noise_variance),
      blr::Polynomial<>(degree));
  model.update_batch(x, y);
  return model;
}

}  // namespace example::textbook
