#pragma once

// The weights at every row of a series, given all its rows: the later ones too.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "blr/tuning/drift/drift_scenarios.hpp"
#include "blr/tuning/drift/fit_drift.hpp"

namespace blr::inline BLR_ABI {

/// Each matrix has a row for each row of the series, and a column for each weight.
template <Real Scalar, Shape S>
class WeightPath {
  using T = typename S::Scalar;
  using Values = Matrix<Scalar>;
  friend detail::Access;

 public:
  [[nodiscard]] const Values& mean() const& { return mean_; }
  [[nodiscard]] Values mean() && { return std::move(mean_); }
  [[nodiscard]] Values mean() const&& { return mean_; }

  /// These build new matrices, so call them outside a loop.
  [[nodiscard]] Values stddev() const { return scaled(std::sqrt(shape_.variance_factor())); }
  [[nodiscard]] Interval<Values> interval(T probability) const {
    detail::require("interval", detail::check_probability(probability));
    const Values reach = scaled(shape_.half_width(probability));
    return {mean_ - reach, mean_ + reach};
  }

 private:
  WeightPath(Values mean, Values scale, S shape)
      : mean_(std::move(mean)), scale_(std::move(scale)), shape_(shape) {}

  [[nodiscard]] Values scaled(T factor) const {
    return scale_.unaryExpr([factor](Scalar scale) {
      return static_cast<Scalar>(detail::scale_keeping_zero(T{scale}, factor));
    });
  }

  Values mean_;
  Values scale_;
  [[no_unique_address]] S shape_;
};

namespace detail {

/// A factor as a prior.
template <Real Given>
struct FactorPrior {
  ConstTriangleView<Given> from;

  template <Real T>
  [[nodiscard]] MaybeFault write(TriangleView<T> factor, long double scale) const {
    return write_factor(from, factor, scale);
  }
};

template <Real T>
struct SmoothedWeights {
  Matrix<T> means;
  Matrix<T> variances;
};

/// The rows must determine the weights. The prior, the drift and the variances are in units of σ².
template <Real T>
SmoothedWeights<T> smooth_weights(const TimedRows<T>& series, ConstTriangleView<T> prior,
                                  const TransitionDrift<Matrix<T>>& drift) {
  constexpr const char* function = "weight_path";
  const Index size = series.features();
  Smoother<T> smoother(series, {size, FactorPrior<T>{prior}, noise::variance(1), drift, function});
  SmoothedWeights<T> path{Matrix<T>(series.length(), size), Matrix<T>(series.length(), size)};
  Triangle<T> both(size + 1);
  RowBuffer<T> unit(size + 1);
  const auto combine = [&](Index i, ConstTriangleView<T> before, ConstTriangleView<T> after) {
    copy_triangle(before, both.view());
    absorb_counted_triangle<Fastest>(both.view(), after, T{1});
    std::fill_n(unit.values(), size + 1, T{0});
    for (Index j = 0; j < size; ++j) {
      unit.values()[j] = 1;
      path.variances(i, j) =
          solve_forward<Fastest, T>(both.view(), unit.values(), unit.work(), size);
      path.means(i, j) = 0 - unit.work()[size];
      unit.values()[j] = 0;
    }
  };
  require(function, smoother.smooth(combine));
  return path;
}

/// The moments of the mixture over the drift's scenarios. The variances are squared scales.
template <Real T>
SmoothedWeights<T> smooth_over_scenarios(const TimedRows<T>& series, DriftEvidence<T>& evidence,
                                         const Vector<T>& tuned) {
  const Triangle<T> flat(series.features() + 1);
  const Matrix<T> zero = Matrix<T>::Zero(series.length(), series.features());
  SmoothedWeights<T> mixture{zero, zero};
  T count = 0;
  for (const Vector<T>& q : drift_scenarios(evidence, tuned)) {
    if (!std::isfinite(evidence.value(q))) raise("weight_path", drift_overflow);
    const SmoothedWeights<T> path = smooth_weights(series, flat.view(), evidence.drift(q));
    const Matrix<T> change = path.means - mixture.means;
    ++count;
    mixture.means += change / count;
    mixture.variances +=
        evidence.noise_variance() * path.variances + (1 - 1 / count) * change.cwiseAbs2();
  }
  mixture.variances /= count;
  return mixture;
}

/// The state after the rows, which must determine its posterior.
template <Class State, Real T>
State filtered_for_path(State state, const TimedRows<T>& series) {
  require("weight_path", learn_series(state, series));
  require("weight_path", state.check_posterior());
  return state;
}

template <Real Scalar, Real T, Shape S>
WeightPath<Scalar, S> make_path(SmoothedWeights<T> path, S shape) {
  path.variances = path.variances.cwiseSqrt();
  Matrix<Scalar> means = narrowed<Scalar>(std::move(path.means));
  Matrix<Scalar> scales = narrowed<Scalar>(std::move(path.variances));
  if (!means.allFinite() || !scales.allFinite()) raise("weight_path", result_overflow);
  return Access::make<WeightPath<Scalar, S>>(std::move(means), std::move(scales), shape);
}

}  // namespace detail

/// The model gives the map, the prior, the noise and the drift, and is not changed. The rows are as
/// in `observe_series`. O(N D³) time and O(N D) memory. Errors: those of `observe_series`; a model
/// that has learnt rows; rows that leave the weights or the noise undetermined.
template <Real Scalar, FeatureMap Map, NoiseModel Noise,
          BatchFor<Map> X = detail::BracedBatch<Map, Scalar>,
          Numbers Y = std::initializer_list<double>,
          detail::TimesOfRows<Wide<Scalar>> Times = std::initializer_list<double>,
          detail::RowWeights W = detail::Unweighted>
[[nodiscard]] auto weight_path(const DriftingRegression<Scalar, Map, Noise>& empty_model,
                               const X& inputs, const Y& targets, const Times& times,
                               const W& weights = {1}) {
  constexpr const char* function = "weight_path";
  if (empty_model.count() > 0) {
    detail::raise(function,
                  {Status::unsupported, "the model's count", detail::reported(empty_model.count()),
                   "it must be 0, or rows could count twice; pass the fit or its empty_model, or a "
                   "new model with this one's posterior as its prior"});
  }
  const auto series = detail::read_timed_rows<Scalar>(function, empty_model.feature_map(), inputs,
                                                      targets, times, weights);
  const auto& start = detail::state_of(empty_model);
  const auto last = detail::filtered_for_path(start, series);
  const auto posterior = last.posterior();
  auto path = detail::smooth_weights(series, start.dense.factor().triangle(),
                                     detail::side_by_side(start.dynamics));
  path.variances *= posterior.squared_scale;
  return detail::make_path<Scalar>(std::move(path), posterior.shape);
}

/// For the rows of a fit. It averages over the drifts that they leave plausible, so its intervals
/// allow for the error of the tuned one. That takes up to sixteen passes.
template <Real Scalar, FeatureMap Map, NoiseModel Noise,
          BatchFor<Map> X = detail::BracedBatch<Map, Scalar>,
          Numbers Y = std::initializer_list<double>,
          detail::TimesOfRows<Wide<Scalar>> Times = std::initializer_list<double>,
          detail::RowWeights W = detail::Unweighted>
[[nodiscard]] auto weight_path(
    const DriftFit<DriftingRegression<Scalar, Map, Noise>, Scalar>& fitted, const X& inputs,
    const Y& targets, const Times& times, const W& weights = {1}) {
  using T = Wide<Scalar>;
  constexpr const char* function = "weight_path";
  auto series = detail::read_timed_rows<Scalar>(function, fitted.model.feature_map(), inputs,
                                                targets, times, weights);
  const auto& start = detail::state_of(fitted.empty_model);
  if (start.dynamics.has_transition()) detail::round_nearly_whole(series.gaps.values);
  const auto last = detail::filtered_for_path(start, series);
  const auto posterior = last.posterior();
  detail::DriftEvidence<T> evidence(series, detail::side_by_side(start.dynamics).transition,
                                    std::same_as<Noise, KnownNoise> ? posterior.squared_scale : 0);
  if (detail::exactness(series, evidence, T{detail::epsilon_v<Scalar>}) != FitStatus::ok) {
    return weight_path(fitted.empty_model, inputs, targets, series.gaps, weights);
  }
  const T tuned_noise = detail::state_of(fitted.model).posterior().squared_scale;
  Vector<T> tuned = fitted.drift_variance.template cast<T>();
  if (tuned_noise > 0) tuned /= tuned_noise;
  return detail::make_path<Scalar>(detail::smooth_over_scenarios(series, evidence, tuned),
                                   posterior.shape);
}

template <Real Scalar, FeatureMap Map, NoiseModel Noise,
          BatchFor<Map> X = detail::BracedBatch<Map, Scalar>,
          Numbers Y = std::initializer_list<double>, detail::RowWeights W = detail::Unweighted>
[[nodiscard]] auto weight_path(
    const DriftFit<DriftingRegression<Scalar, Map, Noise>, Scalar>& fitted, const X& inputs,
    const Y& targets, const W& weights = {1}) {
  return weight_path(fitted, inputs, targets, detail::EvenTimes(), weights);
}

template <Real Scalar, FeatureMap Map, NoiseModel Noise,
          BatchFor<Map> X = detail::BracedBatch<Map, Scalar>,
          Numbers Y = std::initializer_list<double>, detail::RowWeights W = detail::Unweighted>
[[nodiscard]] auto weight_path(const DriftingRegression<Scalar, Map, Noise>& empty_model,
                               const X& inputs, const Y& targets, const W& weights = {1}) {
  return weight_path(empty_model, inputs, targets, detail::EvenTimes(), weights);
}

}  // namespace blr
