#pragma once

// A model with no hyper-parameters to guess.
//
//   auto fitted = blr::fit(blr::Affine<>(X.cols()), X, y);
//   auto [lower, upper] = fitted.model.predict_batch(Q).interval(0.95);

#include <utility>

#include "blr/tuning/fit_method.hpp"
#include "blr/tuning/fitter.hpp"
#include "blr/tuning/terms/fit.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

struct FitByMap {
  using Options = FitOptions;

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static auto from_summary(const Summary<Scalar, Map>& summary, const Noise& noise,
                           Options options) {
    return FitMethod<Map>::from_summary(summary, noise, options);
  }

  template <FeatureMap Map>
  static auto from_rows(Map map, const auto&... arguments) {
    return FitMethod<Map>::from_rows(std::move(map), arguments...);
  }
};

}  // namespace detail

/// `fit(map, X, y)` or `fit(summary)`, which return a Fit. Rows may be followed by
/// `precision_weight(w)`; then either form by a known noise level, such as `noise::stddev(0.1)`,
/// which makes the model Gaussian; and then by FitOptions.
///
/// The model's Student-t has n - γ degrees of freedom, where n is the effective count less one for
/// an intercept; n if `interpolating`. From rows, it has the widest scalar of X and y, or double
/// for integers. The cost is one pass of O(N D²), and then O(D³).
///
/// Errors: those of `update_batch`; n ≤ 0; variances outside the scalar's range; and more than
/// 4,096 features with fewer than half as many rows, which is the work of `fit_wide`.
inline constexpr detail::Fitter<detail::FitByMap> fit;

}  // namespace blr
