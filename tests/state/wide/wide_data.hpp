#pragma once

#include <Eigen/Core>
#include <random>

#include "blr/features/bases/linear.hpp"
#include "blr/models/wide_regression.hpp"
#include "support/dense.hpp"

namespace wide_data {

using blr::Affine;
using blr::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

template <class Noise = blr::KnownNoise>
using Dual = blr::WideRegression<double, Affine<>, Noise>;
template <class Noise = blr::KnownNoise>
using Primal = blr::BayesianLinearRegression<double, Affine<>, Noise>;

/// Values in (-1, 1), with all their digits.
inline MatrixXd uniform(Index rows, Index columns, std::mt19937_64& rng) {
  MatrixXd values(rows, columns);
  for (Index i = 0; i < values.size(); ++i) {
    values.data()[i] = static_cast<double>(rng() >> 11) * 0x1p-52 - 1;
  }
  return values;
}

inline VectorXd positive(Index size, std::mt19937_64& rng) {
  return (2 * uniform(size, 1, rng)).array().exp();
}

inline dense::Exact gap(const MatrixXd& actual, const MatrixXd& expected) {
  return dense::error(actual, expected);
}

inline dense::Exact gap(double actual, double expected) { return dense::error(actual, expected); }

}  // namespace wide_data
