#pragma once

#include <Eigen/Core>
#include <blr/blr.hpp>
#include <random>

#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace term_tests {

namespace term = blr::term;
using blr::Index;
using blr::Terms;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Model = blr::BayesianLinearRegression<double, Terms>;

/// In [0, 1), and the same on every platform.
inline MatrixXd uniform(Index rows, Index columns, unsigned seed = 1) {
  std::mt19937_64 rng(seed);
  MatrixXd values(rows, columns);
  for (double& value : values.reshaped()) value = static_cast<double>(rng() >> 11) * 0x1p-53;
  return values;
}

/// Three continuous columns, and a group from 0 to 11.
inline MatrixXd grouped_table(Index rows) {
  MatrixXd table = uniform(rows, 4);
  table.col(3) = (12 * table.col(3)).array().floor();
  return table;
}

inline double largest(const MatrixXd& values) { return values.cwiseAbs().maxCoeff(); }

inline MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return blr::detail::multiply(a, b); }

inline Model model_of(const Terms& terms, double prior_variance = 2) {
  return {blr::prior::isotropic_variance(prior_variance), blr::noise::variance(0.25), terms};
}

}  // namespace term_tests
