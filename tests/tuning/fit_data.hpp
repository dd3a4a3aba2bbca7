#pragma once

#include <Eigen/Core>
#include <random>

#include "blr/features/bases/linear.hpp"
#include "blr/tuning/fit.hpp"

namespace fit_data {

using Eigen::MatrixXd;
using Eigen::VectorXd;

inline MatrixXd gaussian(blr::Index rows, blr::Index columns, std::mt19937& rng) {
  std::normal_distribution<double> normal;
  return MatrixXd::NullaryExpr(rows, columns, [&] { return normal(rng); });
}

inline const MatrixXd five_x = VectorXd{{0, 1, 2, 3, 4}};
inline const VectorXd five_y{{1, 3, 2, 5, 4}};

inline auto fit_affine(const MatrixXd& X, const VectorXd& y, blr::FitOptions options = {}) {
  return blr::fit(blr::Affine<>(X.cols()), X, y, options);
}

inline constexpr blr::FitOptions textbook{.standardize = false, .evidence_maximum = true};

inline auto fit_textbook(const MatrixXd& X, const VectorXd& y) {
  return fit_affine(X, y, textbook);
}

template <class Result>
VectorXd slopes_of(const Result& fitted) {
  const VectorXd weights = fitted.model.posterior().mean();
  return weights.tail(weights.size() - 1);
}

}  // namespace fit_data
