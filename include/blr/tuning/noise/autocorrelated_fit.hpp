#pragma once

// `fit` for noise with the correlation ρ^|Δt|. A forecast at the lead h uses the last residual:
// with c = ρ^h, it has the mean (φ - c φ')ᵀm + c y', and the variance (φ - c φ')ᵀS(φ - c φ') +
// σ² (1 - c²), where φ' and y' are those of the last row.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "blr/models/queries.hpp"
#include "blr/tuning/noise/correlation_search.hpp"
#include "blr/tuning/noise/noise_kinds.hpp"
#include "blr/tuning/noise/noise_trials.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// Satterthwaite's rule: a variance with d degrees of freedom has a logarithm of variance 2 / d.
/// Fewer than four would overstate the doubt, since the variances level off as ρ nears 1.
template <Real T>
T widened_degrees(T degrees, T log_spread) {
  return std::max(2 / (2 / degrees + log_spread), std::min(degrees, T{4}));
}

/// Query rows less a share of the last training row. Their zero targets get their share too, so
/// the projection gives the whole mean.
template <Real T>
class ForecastSource final : public RowSource<T> {
 public:
  ForecastSource(const RowSource<T>& rows, const Vector<T>& last, const Vector<T>& shares)
      : rows_(rows), last_(last), shares_(shares) {}

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_thread_safe() const override { return rows_.is_thread_safe(); }

  void read(Index first, Block<T> to, T* weights) const override {
    rows_.read(first, to, weights);
    for (Index j = 0; j < to.cols(); ++j) {
      add_scaled(&to(0, j), -last_(j), &shares_(first), to.rows());
    }
  }

 private:
  const RowSource<T>& rows_;
  const Vector<T>& last_;
  const Vector<T>& shares_;
};

/// What forecasts need beside the model.
template <Real T>
struct Series {
  TimeGaps times;
  CorrelationEstimate<T> estimate;
  T degrees_of_freedom;

  /// `leads` count from the last given row, which may have had no weight.
  template <Real Scalar>
  [[nodiscard]] MaybeFault forecast(ConstTriangleView<T> posterior, T noise_variance,
                                    const RowSource<T>& rows, const Vector<T>& leads,
                                    std::optional<StudentTBatch<Scalar>>& result) const {
    T skipped = 0;
    for (Index row = estimate.last_row + 1; row < times.count; ++row) {
      skipped += times.steps_before(row);
    }
    const auto steps_at = [&](Index i) { return skipped + leads(i) / times.step; };
    Vector<T> shares(leads.size());
    for (Index i = 0; i < leads.size(); ++i) shares(i) = estimate.correlation.at(steps_at(i));
    BatchMoments<Scalar> moments(rows.rows(), 1, 0);
    moments.scale(0) = noise_variance;
    write_dense_moments<Scalar>(posterior, posterior.size() - 1,
                                ForecastSource<T>(rows, estimate.last_values, shares), moments);
    if (const MaybeFault fault = moments.check()) return fault;
    for (Index i = 0; i < leads.size(); ++i) {
      moments.squared_scales(0)(i) +=
          static_cast<Scalar>(noise_variance * estimate.correlation.unexplained(steps_at(i)));
    }
    result.emplace(std::move(moments.means(0)), std::move(moments.squared_scales(0)),
                   StudentShape<T>(degrees_of_freedom));
    return std::nullopt;
  }
};

}  // namespace detail

/// What `fit` returns for `noise::autocorrelated`. `noise_variance` is the marginal variance, and
/// `model.predict` is for a row whose noise is unrelated to that of the data.
template <std::copy_constructible Base>
class AutocorrelatedFit : public NoiseFit<Base> {
  using Scalar = typename decltype(Base::model)::ScalarType;
  using Map = typename decltype(Base::model)::MapType;
  using T = Wide<Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;
  friend detail::Access;

 public:
  T correlation;       ///< ρ, for one unit of time
  T correlation_time;  ///< -1 / log |ρ|, in which the correlation falls by the factor e

  /// Of the noise of a row with that of the row before it; 0 for the first.
  [[nodiscard]] T lag_correlation(Index row) const {
    detail::require("lag_correlation", detail::check_index(row, series_.times.count));
    return row == 0 ? 0 : series_.estimate.correlation.at(series_.times.steps_before(row));
  }

  /// A new observation at x, `lead` units of time after the last row; by default, one mean gap
  /// after it. O(D²). The lead must be finite and not negative.
  template <InputFor<Map> X = detail::BracedInput<Map, Scalar>>
  [[nodiscard]] StudentT<Scalar> forecast(const X& x, std::optional<T> lead = {}) const {
    constexpr const char* function = "forecast";
    const Index size = this->model.size();
    const Vector<T> leads = Vector<T>::Constant(1, lead.value_or(mean_gap()));
    detail::require(function, detail::check_not_negative("the lead", leads(0)));
    detail::RowBuffer<T> row(size + 1);
    detail::require(function, detail::evaluate_one(this->model.feature_map(), x, row.values()));
    detail::require(function, detail::find_bad_feature<Map>(row.values(), size, 1));
    const Matrix<T> features = Eigen::Map<const Matrix<T>>(row.values(), 1, size);
    std::optional<StudentTBatch<Scalar>> result;
    detail::require(function, project(function, detail::MatrixSource<T>(features), leads, result));
    return (*result)[0];
  }

  /// The same for each row, at its own lead.
  template <BatchFor<Map> X = Many, Numbers Leads = std::initializer_list<double>>
  [[nodiscard]] StudentTBatch<Scalar> forecast_batch(const X& inputs, const Leads& leads) const {
    detail::require(batch_name, detail::check_is_vector("the lead", leads));
    Vector<T> values(detail::as_eigen(leads).size());
    detail::copy_vector(leads, values.data());
    return at_each(inputs, std::move(values));
  }

  /// The rows follow the data one after another, a mean gap apart.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] StudentTBatch<Scalar> forecast_batch(const X& inputs) const {
    return at_each(inputs, std::nullopt);
  }

 private:
  static constexpr const char* batch_name = "forecast_batch";

  AutocorrelatedFit(NoiseFit<Base> fitted, detail::Series<T> series)
      : NoiseFit<Base>(std::move(fitted)),
        correlation((series.estimate.correlation.alternates ? -1 : 1) *
                    std::exp(-series.estimate.correlation.decay / series.times.step)),
        correlation_time(series.times.step / series.estimate.correlation.decay),
        series_(std::move(series)) {}

  [[nodiscard]] T mean_gap() const {
    const detail::TimeGaps& times = series_.times;
    return times.step *
           (times.count > 1 ? times.total_steps() / static_cast<T>(times.count - 1) : 1);
  }

  template <BatchFor<Map> X>
  [[nodiscard]] StudentTBatch<Scalar> at_each(const X& inputs,
                                              std::optional<Vector<T>> leads) const {
    const detail::QuerySourceOf<T, Map, X> rows(batch_name, this->model.feature_map(), inputs);
    if (!leads) {
      leads.emplace(rows.rows());
      const T gap = mean_gap();
      for (Index i = 0; i < rows.rows(); ++i) (*leads)(i) = gap * static_cast<T>(i + 1);
    }
    detail::require(batch_name,
                    detail::check_size("the number of leads", leads->size(),
                                       "it must equal the number of inputs in X,", rows.rows()));
    detail::require(batch_name, detail::check_each("lead", *leads, detail::check_not_negative<T>));
    std::optional<StudentTBatch<Scalar>> result;
    detail::require_projected(batch_name, project(batch_name, rows, *leads, result), rows);
    return *std::move(result);
  }

  MaybeFault project(const char* function, const detail::RowSource<T>& rows, const Vector<T>& leads,
                     std::optional<StudentTBatch<Scalar>>& result) const {
    const auto& state = detail::state_of(this->model);
    detail::require(function, state.check_posterior());
    return series_.forecast(state.factor().triangle(), state.posterior().squared_scale, rows, leads,
                            result);
  }

  detail::Series<T> series_;
};

namespace detail {

template <Real Scalar, FeatureMap Map, Real T = Wide<Scalar>>
auto fit_noise(NoiseTrials<Scalar, Map>& trials, const NoiseProblem<T>& problem,
               const AutocorrelatedNoise& noise) {
  TimeGaps times = noise.times.value_or(TimeGaps{problem.rows.rows()});
  require("fit", check_size("the number of times", times.count,
                            "it must equal the number of inputs in X,", problem.rows.rows()));
  CorrelationEstimate<T> estimate = tune_correlation(problem, times);
  auto fitted = std::move(trials).finish(estimate.log_occam_factor);
  T degrees = state_of(fitted.model).posterior().shape.degrees_of_freedom();
  if (!problem.evidence_maximum) {
    fitted.model.discount_degrees_of_freedom(
        std::max(degrees - widened_degrees(degrees, estimate.weights_log_spread), T{0}));
    degrees = widened_degrees(degrees, estimate.noise_log_spread);
  }
  return Access::make<AutocorrelatedFit<typename NoiseTrials<Scalar, Map>::Result>>(
      std::move(fitted), Series<T>{std::move(times), std::move(estimate), degrees});
}

}  // namespace detail
}  // namespace blr
