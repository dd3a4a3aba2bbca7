#pragma once

#include <Eigen/Core>
#include <cmath>

#include "blr/distributions/interval.hpp"

namespace example {

inline double rms_error(const Eigen::VectorXd& forecast, const Eigen::VectorXd& actual) {
  return std::sqrt((forecast - actual).array().square().mean());
}

/// The share of the values that lie inside their intervals.
inline double coverage(const blr::Interval<Eigen::VectorXd>& band, const Eigen::VectorXd& actual) {
  return (band.lower.array() <= actual.array() && actual.array() <= band.upper.array())
      .cast<double>()
      .mean();
}

}  // namespace example
