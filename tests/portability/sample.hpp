#pragma once

#include <Eigen/SparseCore>
#include <blr/blr.hpp>

#include "support/dense.hpp"

namespace portability {

using dense::as, dense::error, dense::Exact, dense::Index, dense::Mat, dense::Vec;
using Eigen::MatrixXd, Eigen::VectorXd;

template <class Scalar = double>
using Model = blr::BayesianLinearRegression<Scalar, blr::Affine<>>;
using SparseModel = blr::SparseRegression<double, blr::Affine<>>;
using WideModel = blr::WideRegression<double, blr::Affine<>>;

inline constexpr double prior_variance = 2;
inline constexpr double noise_variance = 0.25;

/// Seeded numbers that a float holds exactly. Only one input in `spacing` is not zero.
struct Sample {
  Sample(Index rows, Index inputs, Index spacing = 1) {
    dense::Random random(1);
    X = as<double>(random.normal(rows, inputs));
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < inputs; ++j) X(i, j) *= (i / 2 + j) % spacing == 0 ? 1 : 0;
    }
    y = as<double>(as<float>(random.normal(rows) + as<Exact>(X).col(0)));
    queries = as<double>(random.normal(19, inputs));
  }

  template <class M = Model<>>
  [[nodiscard]] M empty_model() const {
    return {blr::prior::isotropic_variance(prior_variance), blr::noise::variance(noise_variance),
            blr::Affine<>(X.cols())};
  }

  template <class M = Model<>>
  [[nodiscard]] M model() const {
    M result = empty_model<M>();
    result.update_batch(X, y);
    return result;
  }

  MatrixXd X;  // NOLINT(readability-identifier-naming)
  VectorXd y;
  MatrixXd queries;
};

}  // namespace portability
