#pragma once

// What every page of the manual may take for granted.

#include <Eigen/Core>
#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <optional>
#include <random>
#include <vector>

#include "support/catch.hpp"

namespace docs {

struct Given {
  std::mt19937_64 rng{1};
  Eigen::MatrixXd X = uniform(60, 3);
  Eigen::VectorXd y = X * Eigen::Vector3d(2, -1, 0) + 0.1 * uniform(60, 1);
  Eigen::MatrixXd Q = uniform(5, 3);
  Eigen::VectorXd w = 0.5 + uniform(60, 1).array();
  Eigen::VectorXd xs = Eigen::VectorXd::LinSpaced(60, 0, 5);
  Eigen::VectorXd ys = xs.array().sin() + 0.1 * uniform(60, 1).array();

  Eigen::MatrixXd uniform(Eigen::Index rows, Eigen::Index columns) {
    Eigen::MatrixXd values(rows, columns);
    for (double& value : values.reshaped()) value = static_cast<double>(rng()) * 0x1p-64;
    return values;
  }
};

/// Whether a value agrees with a figure that a page prints to at least four digits.
inline bool near(double value, double printed) {
  return std::abs(value - printed) <= 5e-4 * std::abs(printed);
}

}  // namespace docs
