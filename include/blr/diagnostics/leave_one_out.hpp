#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/diagnostics/hold_out_rows.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/state/state.hpp"
#include "blr/tuning/model_or_fit.hpp"

namespace blr::inline BLR_ABI {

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

inline constexpr const char* leave_one_out_name = "leave_one_out";

template <Real Scalar, ModelState State, Real T>
auto score(const char* function, const State& state, const HeldOut<T>& held, Index target,
           bool are_counts) {
  using S = typename State::S;
  const auto& noise = dense_part(state).noise();
  const auto spare_rows =
      static_cast<T>(state.row_counts().count() - 1 - dense_part(state).flat_count());
  require(function, noise.check({spare_rows, 0}));
  const S shape = noise.shape({spare_rows, 0});
  std::vector<Index> rows;
  for (Index i = 0; i < held.weights.size(); ++i) {
    if (held.weights(i) > 0) rows.push_back(i);
  }
  const Index count = std::ssize(rows);
  Vector<Scalar> means(count);
  Vector<Scalar> squared_scales(count);
  Vector<Scalar> residuals(count);
  Vector<Scalar> leverages(count);
  Vector<T> densities(count);
  T log_score = 0;
  T weighted_squares = 0;
  for (Index k = 0; const Index i : rows) {
    const T relative_variance = held.quadratic_forms(i) + 1 / held.precision(i, are_counts);
    const T squared_scale =
        noise.variance({spare_rows, held.squares(i, target)}) * relative_variance;
    const T residual = held.residuals(i, target);
    means(k) = static_cast<Scalar>(held.means(i, target));
    squared_scales(k) = static_cast<Scalar>(squared_scale);
    residuals(k) = static_cast<Scalar>(residual);
    leverages(k) = static_cast<Scalar>(held.quadratic_forms(i) / relative_variance);
    densities(k) = Univariate<T, S>(0, squared_scale, shape).log_pdf(residual);
    log_score += (are_counts ? held.weights(i) : 1) * densities(k++);
    weighted_squares += held.weights(i) * residual * residual;
  }
  if (!means.allFinite() || !squared_scales.allFinite()) raise(function, result_overflow);
  return LeaveOneOut<Scalar, S>{std::move(rows),
                                {std::move(means), std::move(squared_scales), shape},
                                std::move(residuals),
                                densities.template cast<Scalar>(),
                                std::move(leverages),
                                static_cast<Scalar>(log_score),
                                static_cast<Scalar>(weighted_squares / held.weights.sum())};
}

template <IsModel Model, BatchFor<typename Model::MapType> X, Table Y, RowWeights W>
auto leave_one_out_of(const Model& model, const X& inputs, const Y& targets, const W& weights) {
  using Scalar = typename Model::ScalarType;
  const auto& state = state_of(model);
  const auto held = hold_out_rows(leave_one_out_name, model, inputs, targets, weights);
  if (!held.undetermined.empty()) {
    raise(leave_one_out_name, Fault{Status::undetermined, "the prediction of y", std::nullopt,
                                    " is undetermined, because that row alone fixes a weight "
                                    "with a flat prior, so use a proper prior"}
                                  .at(held.undetermined.front()));
  }
  const auto score_target = [&](Index k) {
    return score<Scalar>(leave_one_out_name, state, held, k, is_frequency<W>);
  };
  if constexpr (HasSeveralTargets<std::remove_cvref_t<decltype(state)>>) {
    std::vector<decltype(score_target(0))> results;
    results.reserve(static_cast<std::size_t>(state.targets()));
    for (Index k = 0; k < state.targets(); ++k) results.push_back(score_target(k));
    return results;
  } else {
    return score_target(0);
  }
}

template <ModelOrFit Candidate>
using ModelOf = std::remove_cvref_t<decltype(model_of(std::declval<const Candidate&>()))>;

template <class Result>
concept IsAutocorrelatedFit = requires(const Result& fitted) {
  fitted.lag_correlation(0);
};

template <class Result>
concept IsStudentTFit = requires(const Result& fitted) {
  fitted.tail_degrees;
};

}  // namespace detail

/// Equals refitting N times with the model's prior, in O(N D²). A tuned prior is not tuned again.
/// Several targets give a std::vector, with a result for each. Of a row with a `frequency_weight`,
/// one copy is left out, and the two scores count every copy.
/// Errors: rows that are not those the model has learnt; a row without which a flat weight or the
/// noise is undetermined; a model that has forgotten; a fit with autocorrelated or Student-t noise;
/// and those of `update_batch`.
template <ModelOrFit Candidate, class X = std::initializer_list<double>,
          Table Y = std::initializer_list<double>, detail::RowWeights W = detail::Unweighted>
requires BatchFor<X, typename detail::ModelOf<Candidate>::MapType>
[[nodiscard]] auto leave_one_out(const Candidate& candidate, const X& inputs, const Y& targets,
                                 const W& weights = {1}) {
  static_assert(detail::CanHoldOut<detail::ModelOf<Candidate>>,
                "blr: leave_one_out needs a dense or a wide model. For a sparse one call diagnose, "
                "and for a drifting one score the forecasts of observe");
  if constexpr (detail::IsAutocorrelatedFit<Candidate> || detail::IsStudentTFit<Candidate>) {
    detail::raise(detail::leave_one_out_name,
                  {Status::unsupported, "the fit's noise is not independent and Gaussian",
                   std::nullopt, "no formula leaves a row out exactly, so call diagnose instead"});
  }
  return detail::leave_one_out_of(detail::model_of(candidate), inputs, targets, weights);
}

}  // namespace blr
