#pragma once

// A model's weights in the terms that a report or firmware needs. Each function returns their joint
// posterior, with mean(), covariance(), stddev() and marginal(i). Cost: O(D³).

#include <type_traits>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class Model>
concept HasWeights = requires(const Model& model) {
  requires FeatureMap<std::remove_cvref_t<decltype(model.feature_map())>>;
  model.posterior().mean();
};

template <HasWeights Model>
using WeightScalar =
    typename std::remove_cvref_t<decltype(std::declval<const Model&>().posterior().mean())>::Scalar;

}  // namespace detail

/// The weights with every `standardize` undone, and with powers of x in place of orthogonal
/// polynomials. If features were shifted and the model has no intercept, the constant that the
/// shift implies comes first. Errors: those of `posterior()` and `weight_transform`.
template <detail::HasWeights Model>
[[nodiscard]] auto original_weights(const Model& model) {
  using T = Wide<detail::WeightScalar<Model>>;
  return model.posterior().transformed(weight_transform<T>(model.feature_map()));
}

/// For a model on Chebyshev or Legendre, the c in f(x) = c_0 + c_1 (x - origin) + c_2 (x - origin)²
/// + ... If the interval is far from 0, choose an origin inside it, or the terms will cancel.
/// Errors: those of `posterior()`, and coefficients that leave the scalar's range.
template <detail::HasWeights Model>
requires requires(const Model& model) { model.feature_map().weight_transform(0.0); }
[[nodiscard]] auto monomial_coefficients(const Model& model,
                                         Wide<detail::WeightScalar<Model>> origin = 0) {
  using T = decltype(origin);
  return model.posterior().transformed(model.feature_map().template weight_transform<T>(origin));
}

}  // namespace blr
