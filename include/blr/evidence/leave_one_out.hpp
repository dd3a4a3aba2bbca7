#pragma once

#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/evidence/held_out.hpp"
#include "blr/evidence/model_or_fit.hpp"
#include "blr/evidence/same_data.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

namespace blr {

/// Each vector has an entry for each of `rows`.
template <Real Scalar, Shape S>
struct LeaveOneOut {
  std::vector<Index> rows;       ///< 0 to N - 1, without the rows of weight 0
  Batch<Scalar, S> predictions;  ///< of each y from all the other rows, with the noise σ² / w
  Vector<Scalar> residuals;      ///< y - the predicted mean
  Vector<Scalar> log_densities;  ///< of each y under its prediction
  Vector<Scalar> leverages;      ///< h: the share of its own fitted value that each y supplies
  Scalar log_score;              ///< the sum of the log densities; higher is better
  Scalar mean_squared_error;     ///< of the residuals, weighted by w
};

namespace detail {

template <Real Scalar, Real T, NoiseModel Noise>
auto score(const HeldOut<T>& held, const NoiseReading<T, Noise>& noise, T spare_rows) {
  using S = typename NoiseReading<T, Noise>::Shape;
  require(leave_one_out_name, noise.check({spare_rows, 0}));
  const S shape = noise.shape({spare_rows, 0});
  std::vector<Index> rows;
  for (Index i = 0; i < held.weights.size(); ++i) {
    if (held.weights(i) > 0) rows.push_back(i);
  }
  const Index count = std::ssize(rows);
  Vector<Scalar> means(count);
  Vector<Scalar> spreads(count);
  Vector<Scalar> residuals(count);
  Vector<Scalar> leverages(count);
  Vector<T> densities(count);
  T weighted_squares = 0;
  for (Index k = 0; const Index i : rows) {
    const T spread_share = held.forms(i) + 1 / held.weights(i);
    const T spread = noise.variance({spare_rows, held.squares(i)}) * spread_share;
    const T residual = held.residuals(i);
    means(k) = static_cast<Scalar>(held.means(i));
    spreads(k) = static_cast<Scalar>(spread);
    residuals(k) = static_cast<Scalar>(residual);
    leverages(k) = static_cast<Scalar>(held.forms(i) / spread_share);
    densities(k++) = Univariate<T, S>(0, spread, shape).log_pdf(residual);
    weighted_squares += held.weights(i) * residual * residual;
  }
  if (!means.allFinite() || !spreads.allFinite()) raise(leave_one_out_name, result_overflow);
  return LeaveOneOut<Scalar, S>{std::move(rows),
                                {std::move(means), std::move(spreads), shape},
                                std::move(residuals),
                                densities.template cast<Scalar>(),
                                std::move(leverages),
                                static_cast<Scalar>(densities.sum()),
                                static_cast<Scalar>(weighted_squares / held.weights.sum())};
}

template <Real Scalar, FeatureMap Map, NoiseModel Noise, BatchFor<Map> X, Numbers Y, class W>
auto leave_one_out_of(const BayesianLinearRegression<Scalar, Map, Noise>& model, const X& inputs,
                      const Y& targets, const PrecisionWeight<W>& weights) {
  using T = Wide<Scalar>;
  constexpr const char* function = leave_one_out_name;
  if (model.belief().tally().has_forgotten()) {
    raise(function, {Status::unsupported, "the model has forgotten part of its rows", std::nullopt,
                     "no row can be left out, so score each prediction before its update instead"});
  }
  const auto source =
      training_source<T>(function, model.feature_map(), inputs, targets, weights.value);
  const Tally<T> tally = source.tally();
  require(function, check_size("the number of rows", tally.count(),
                               "it must equal the model's count,", model.count()));
  require(function,
          check_count("the number of rows", tally.count(), 1, std::numeric_limits<Index>::max()));

  const auto& belief = model.belief();
  const ConstTriangleView<T> factor = belief.determined_factor(function);
  HeldOut<T> rows = read_batch<T>(factor, source);
  if (!rows.residuals.allFinite() || !rows.forms.allFinite()) source.blame();
  const std::vector<Index> delicate = hold_out(rows);

  const Refitter<Scalar, fixed_size<Map>> refitter{source, belief.null_space(), model.count()};
  Triangle<T> others(belief.prior_factor());
  if (!source.try_absorb_without(delicate, others.view())) {
    const std::vector<Index> rest = rows_without(delicate, source.rows());
    others = refitter.with(others.view(), IndexedSource<T>(source, rest));
  }
  const Triangle<T> all = refitter.with(others.view(), IndexedSource<T>(source, delicate));
  const auto count = static_cast<T>(model.count());
  if (!hold_same_rows<Scalar, T>(factor, all.view(), count) ||
      !measured_log_weights<Scalar>(tally.log_weight_sum(), count)
           .matches(measured_log_weights<Scalar>(belief.factor().log_weight_sum(), count))) {
    raise(function, {Status::size_mismatch, "these are not the model's data", std::nullopt,
                     "pass all the rows that it has learnt, with their weights, in any order"});
  }
  if (!delicate.empty()) refitter.refit(others, delicate, rows);
  return score<Scalar>(rows, belief.noise(), count - 1 - static_cast<T>(belief.flat_count()));
}

}  // namespace detail

/// Equals refitting N times with the model's prior, in O(N D²). A tuned prior is not tuned again.
/// Errors: rows that are not those the model has learnt; a row without which a flat weight or the
/// noise is undetermined; a model that has forgotten; and those of `update_batch`.
template <ModelOrFit Candidate, class X = std::initializer_list<double>,
          Numbers Y = std::initializer_list<double>, class W = int>
requires BatchFor<
    X, std::remove_cvref_t<decltype(detail::model_of(std::declval<Candidate>()).feature_map())>>
[[nodiscard]] auto leave_one_out(const Candidate& candidate, const X& inputs, const Y& targets,
                                 const PrecisionWeight<W>& weights = {1}) {
  return detail::leave_one_out_of(detail::model_of(candidate), inputs, targets, weights);
}

}  // namespace blr
