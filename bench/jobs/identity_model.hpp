#pragma once

#include "blr/bench/regression.hpp"
#include "blr/blr.hpp"

namespace blr::bench {

/// The model of a Regression, before it has seen any rows.
template <int Features = Dynamic, Real Scalar>
auto identity_model(const Regression<Scalar>& data) {
  using Model = BayesianLinearRegression<Scalar, Identity<Features>>;
  const auto weights = prior::isotropic_precision(data.prior_precision);
  if constexpr (Features == Dynamic) {
    return Model(weights, noise::variance(Scalar{1}), Identity<>(data.size.features));
  } else {
    return Model(weights, noise::variance(Scalar{1}));
  }
}

}  // namespace blr::bench
