#pragma once

// A model with no hyper-parameters to guess.
//
//   auto fitted = blr::fit(blr::Affine<>(X.cols()), X, y);
//   auto [lower, upper] = fitted.model.predict_batch(Q).interval(0.95);

#include <concepts>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "blr/tuning/fit_method.hpp"
#include "blr/tuning/fitter.hpp"
#include "blr/tuning/noise/autocorrelated_fit.hpp"
#include "blr/tuning/noise/student_t_fit.hpp"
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
  static auto from_rows(Map&& map, const auto&... arguments) {
    return FitMethod<Map>::from_rows(std::forward<Map>(map), arguments...);
  }
};

/// Adds the forms that tune the noise too.
struct FitAnyNoise : Fitter<FitByMap> {
  using Fitter::operator();

  // Clang ignores constraints here: with `const Noise&`, this would hide the form with weights.
  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>,
            Numbers Y = std::initializer_list<double>, class Noise>
  requires TunedNoise<std::remove_cvref_t<Noise>>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets, Noise&& noise,
                                FitOptions options = {}) const {
    return (*this)(std::move(map), inputs, targets, precision_weight(1), noise, options);
  }

  template <FeatureMap Map, BatchFor<Map> X = BracedBatch<Map, double>,
            Numbers Y = std::initializer_list<double>, RowWeights W, TunedNoise Noise>
  [[nodiscard]] auto operator()(Map map, const X& inputs, const Y& targets, const W& weights,
                                const Noise& noise, FitOptions options = {}) const {
    static_assert(!is_frequency<W> || !std::same_as<Noise, AutocorrelatedNoise>,
                  "blr: equal rows would share a time, so autocorrelated noise takes no "
                  "frequency_weight; give the mean of several readings a precision_weight");
    if constexpr (std::same_as<Map, Terms> && std::same_as<Noise, StudentTNoise>) {
      if (const Index grouping = grouping_to_eliminate(map); grouping != no_grouping) {
        return fit_grouped_tails(map, grouping, inputs, targets, weights, noise, options);
      }
    }
    using Scalar = DataScalar<X, Y>;
    NoiseTrials<Scalar, Map> trials(
        Summarizer::read("fit", std::move(map), inputs, targets, weights), options,
        input_epsilon<X>());
    const auto rows =
        training_source<Scalar>("fit", trials.feature_map(), inputs, targets, weights.value);
    return fit_noise(trials, trials.problem(rows, is_frequency<W>), noise);
  }
};

}  // namespace detail

/// `fit(map, X, y)` or `fit(summary)`, which return a Fit. Rows may be followed by
/// `precision_weight(w)`; then either form by a known noise level, such as `noise::stddev(0.1)`,
/// which makes the model Gaussian; and then by FitOptions. In place of a noise level, rows may have
/// `noise::autocorrelated()` or `noise::student_t()`, which give an AutocorrelatedFit or a
/// StudentTFit.
///
/// The model's Student-t has n - γ degrees of freedom, where n is the effective count less one for
/// an intercept; n if `interpolating`. From rows, it has the widest scalar of X and y, or double
/// for integers. The cost is one pass of O(N D²), and then O(D³).
///
/// Errors: those of `update_batch`; n ≤ 0; variances outside the scalar's range; and more than
/// 4,096 features with fewer than half as many rows, which is the work of `fit_wide`.
inline constexpr detail::FitAnyNoise fit;

}  // namespace blr
