#pragma once

// y = φ(x)ᵀθ + noise, where the weights θ move with time: a Kalman filter, in square-root
// information form.
//
//   blr::DriftingRegression<double, blr::Polynomial<1>> model(
//       blr::prior::flat(), blr::noise::stddev(0.1), blr::drift::variance({1e-4, 1e-7}));
//   model.advance(dt);
//   auto forecast = model.observe(x, y);

#include <concepts>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/state/drifting/forecaster.hpp"

namespace blr::inline BLR_ABI {

/// A time from now, or a vector with one for each row. It refers to a named vector, and keeps a
/// temporary one.
template <class Value>
requires Number<Value> || Numbers<std::remove_cvref_t<Value>>
struct Ahead {
  Value value;
};

/// Makes a drifting model's prediction that for so much later. It must not be negative.
template <Number Value>
[[nodiscard]] constexpr Ahead<Value> ahead(Value horizon) {
  return {horizon};
}

template <class Values>
requires Numbers<std::remove_cvref_t<Values>>
[[nodiscard]] Ahead<Values> ahead(Values&& horizons) { return {std::forward<Values>(horizons)}; }

[[nodiscard]] inline Ahead<std::vector<double>> ahead(std::initializer_list<double> horizons) {
  return {horizons};
}

namespace detail {

template <class Times, class T>
concept TimesOfRows =
    Numbers<Times> || std::same_as<Times, EvenTimes> || std::same_as<Times, Gaps<T>>;

/// The weight of a row, as a state takes it, from what its source gives.
template <Real T>
CountedWeight<T> counted_weight(T weight, bool is_count) {
  return is_count ? CountedWeight<T>(1, static_cast<std::int64_t>(weight))
                  : CountedWeight<T>(weight);
}

}  // namespace detail

/// Time passes only in `advance` and `observe_series`. Every other update learns rows of the
/// present instant, and every query is about the present weights unless it is given `ahead`.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class DriftingRegression
    : public detail::Model<Scalar, Map, detail::DriftingState<Scalar, fixed_size<Map>, Noise>> {
  using T = Wide<Scalar>;
  using State = detail::DriftingState<Scalar, fixed_size<Map>, Noise>;
  using Base = detail::Model<Scalar, Map, State>;
  using Forecaster = detail::Forecaster<Scalar, fixed_size<Map>, Noise>;
  using Predictions = Batch<Scalar, typename State::S>;
  using One = detail::BracedInput<Map, Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;
  friend detail::Access;

  static constexpr const char* name = "DriftingRegression";

 public:
  using Base::latent;
  using Base::latent_batch;
  using Base::predict;
  using Base::predict_batch;
  using Base::try_latent;
  using Base::try_predict;
  using typename Base::Prediction;

  /// The prior is that of the weights now. Errors: those of BayesianLinearRegression, and a drift
  /// of another size than the map.
  template <PriorFor<Noise> Prior, Drift Form>
  DriftingRegression(const Prior& prior, const Noise& noise, const Form& drift, Map map)
      : Base(name, std::move(map), prior, noise, drift, name) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <PriorFor<Noise> Prior, Drift Form>
  requires std::default_initializable<Map> DriftingRegression(const Prior& prior,
                                                              const Noise& noise, const Form& drift)
      : DriftingRegression(prior, noise, drift, Map()) {}

  /// Lets this much time pass, in O(D³), times log dt under a transition. Errors: a step that is
  /// negative or not finite; a fraction of a transition that has no real power; overflow.
  void advance(T dt = 1) { detail::require("advance", this->state().advance(dt)); }
  [[nodiscard]] Status try_advance(T dt = 1) {
    return detail::status_of(this->state().advance(dt));
  }

  /// `observe` for each row in turn, with `advance` between rows: by 1, or by the difference of
  /// their times. The first row is now. Returns each row's forecast. Errors: those of the two
  /// calls, and times that go back; no row is then learnt.
  template <BatchFor<Map> X = Many, Numbers Y = std::initializer_list<T>,
            detail::RowWeights W = detail::Unweighted>
  std::vector<Prediction> observe_series(const X& inputs, const Y& targets,
                                         const W& weights = {1}) {
    return observe_series(inputs, targets, detail::EvenTimes(), weights);
  }
  template <BatchFor<Map> X = Many, Numbers Y = std::initializer_list<T>,
            detail::TimesOfRows<T> Times = std::initializer_list<T>,
            detail::RowWeights W = detail::Unweighted>
  std::vector<Prediction> observe_series(const X& inputs, const Y& targets, const Times& times,
                                         const W& weights = {1}) {
    constexpr const char* function = "observe_series";
    const auto source = detail::training_source<Scalar>(function, this->feature_map(), inputs,
                                                        targets, weights.value);
    static_cast<void>(detail::count_rows(function, source, weights));
    const detail::Gaps<T> gaps = detail::gaps_of<T>(function, times, source.rows());
    std::vector<Prediction> forecasts;
    forecasts.reserve(static_cast<std::size_t>(source.rows()));
    State next = this->state();
    typename State::Row row(this->row_size());
    detail::visit_rows<T>(source, this->row_size(), row.values(), [&](Index i, T given) {
      detail::require(function, next.advance(gaps.values(i)));
      const auto weight = detail::counted_weight(given, detail::is_frequency<W>);
      forecasts.push_back(
          detail::one_step_forecast(next, row.values(), given > 0 ? weight.precision : 0));
      if (given > 0 && next.learn(row, weight)) source.blame();
    });
    this->witness_batch(this->feature_map(), inputs, weights.value,
                        [&] { this->state() = std::move(next); });
    return forecasts;
  }

  /// What `predict` and `latent` would give after `advance(horizon)`. O(D²) for each input, and
  /// under a transition O(D³ log h) for each horizon.
  template <InputFor<Map> X = One, Number H>
  [[nodiscard]] Prediction predict(const X& x, Ahead<H> horizon) const {
    return forecast("predict", x, static_cast<T>(horizon.value), 1);
  }
  template <InputFor<Map> X = One, Number H>
  [[nodiscard]] Prediction latent(const X& x, Ahead<H> horizon) const {
    return forecast("latent", x, static_cast<T>(horizon.value), 0);
  }
  template <InputFor<Map> X = One, Number H>
  [[nodiscard]] Status try_predict(const X& x, Ahead<H> horizon,
                                   std::optional<Prediction>& result) const {
    return detail::status_of(forecast(x, static_cast<T>(horizon.value), 1, result));
  }
  template <InputFor<Map> X = One, Number H>
  [[nodiscard]] Status try_latent(const X& x, Ahead<H> horizon,
                                  std::optional<Prediction>& result) const {
    return detail::status_of(forecast(x, static_cast<T>(horizon.value), 0, result));
  }
  /// With one horizon, or one for each row in any order.
  template <BatchFor<Map> X = Many, class H>
  [[nodiscard]] Predictions predict_batch(const X& inputs, const Ahead<H>& horizons) const {
    return forecast_each("predict_batch", inputs, horizons.value, 1);
  }
  template <BatchFor<Map> X = Many, class H>
  [[nodiscard]] Predictions latent_batch(const X& inputs, const Ahead<H>& horizons) const {
    return forecast_each("latent_batch", inputs, horizons.value, 0);
  }

  /// As in BayesianLinearRegression. The prior and the drift are for the new weights alone.
  template <FeatureMap Larger, detail::PriorOfNewWeights<Noise> Prior, Drift Form>
  [[nodiscard]] auto extended(Larger map, const Prior& prior, const Form& drift) const {
    return detail::extend<DriftingRegression<Scalar, Larger, Noise>>(*this, std::move(map), prior,
                                                                     drift);
  }

 private:
  DriftingRegression(Map map, State state) : Base(std::move(map), std::move(state)) {}

  template <InputFor<Map> X>
  MaybeFault forecast(const X& x, T horizon, T noise_share,
                      std::optional<Prediction>& result) const {
    if (const MaybeFault fault = this->state().check_posterior()) return fault;
    Forecaster forecaster(this->state());
    if (const MaybeFault fault = forecaster.look_ahead(horizon)) return fault;
    typename State::Row row(this->row_size());
    if (const MaybeFault fault = detail::evaluate_one(this->feature_map(), x, row.values())) {
      return fault;
    }
    typename Forecaster::Moments moments;
    if (const MaybeFault fault = forecaster.project(row.values(), noise_share, moments)) {
      return detail::find_bad_feature<Map>(row.values(), this->size(), 1).value_or(*fault);
    }
    result.emplace(moments.mean, moments.squared_scale, this->state().posterior().shape);
    return std::nullopt;
  }

  template <InputFor<Map> X>
  [[nodiscard]] Prediction forecast(const char* function, const X& x, T horizon,
                                    T noise_share) const {
    std::optional<Prediction> result;
    detail::require(function, forecast(x, horizon, noise_share, result));
    return *result;
  }

  template <BatchFor<Map> X, class H>
  [[nodiscard]] Predictions forecast_each(const char* function, const X& inputs, const H& given,
                                          T noise_share) const {
    detail::require(function, this->state().check_posterior());
    const detail::QuerySourceOf<T, Map, X> rows(function, this->feature_map(), inputs);
    const Vector<T> horizons = detail::horizons_of<T>(function, given, rows.rows());
    Forecaster forecaster(this->state());
    Vector<Scalar> means(rows.rows());
    Vector<Scalar> squared_scales(rows.rows());
    typename State::Row row(this->row_size());
    detail::visit_rows<T>(rows, this->size(), row.values(), [&](Index i, T /*weight*/) {
      detail::require(function, forecaster.look_ahead(horizons(i)));
      typename Forecaster::Moments moments;
      detail::require_projected(function, forecaster.project(row.values(), noise_share, moments),
                                rows);
      means(i) = moments.mean;
      squared_scales(i) = static_cast<Scalar>(moments.squared_scale);
    });
    return {std::move(means), std::move(squared_scales), this->state().posterior().shape};
  }
};

}  // namespace blr
