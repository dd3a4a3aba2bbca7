#pragma once

#include <cstddef>
#include <initializer_list>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/diagnostics/held_out.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/models/precision_weight.hpp"
#include "blr/state/state.hpp"
#include "blr/state/wide/wide_state.hpp"
#include "blr/tuning/model_or_fit.hpp"
#include "blr/tuning/same_data.hpp"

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

template <Real Scalar, Real T, NoiseModel Noise>
auto score(const HeldOut<T>& held, const NoisePosterior<T, Noise>& noise, T spare_rows) {
  using S = typename NoisePosterior<T, Noise>::Shape;
  require(leave_one_out_name, noise.check({spare_rows, 0}));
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
  T weighted_squares = 0;
  for (Index k = 0; const Index i : rows) {
    const T relative_variance = held.quadratic_forms(i) + 1 / held.weights(i);
    const T squared_scale = noise.variance({spare_rows, held.squares(i)}) * relative_variance;
    const T residual = held.residuals(i);
    means(k) = static_cast<Scalar>(held.means(i));
    squared_scales(k) = static_cast<Scalar>(squared_scale);
    residuals(k) = static_cast<Scalar>(residual);
    leverages(k) = static_cast<Scalar>(held.quadratic_forms(i) / relative_variance);
    densities(k++) = Univariate<T, S>(0, squared_scale, shape).log_pdf(residual);
    weighted_squares += held.weights(i) * residual * residual;
  }
  if (!means.allFinite() || !squared_scales.allFinite()) raise(leave_one_out_name, result_overflow);
  return LeaveOneOut<Scalar, S>{std::move(rows),
                                {std::move(means), std::move(squared_scales), shape},
                                std::move(residuals),
                                densities.template cast<Scalar>(),
                                std::move(leverages),
                                static_cast<Scalar>(densities.sum()),
                                static_cast<Scalar>(weighted_squares / held.weights.sum())};
}

template <Real Scalar, int Size, NoiseModel Noise>
const auto& dense_part(const DenseState<Scalar, Size, Noise>& state) {
  return state;
}
template <Real Scalar, NoiseModel Noise>
const auto& dense_part(const WideState<Scalar, Noise>& state) {
  return state.inner;
}

/// `source` has the state's rows, and `counts` their weights. Empty if a row is not finite.
template <Real Scalar, int Size, NoiseModel Noise, Class Source, Real T = Wide<Scalar>>
std::optional<HeldOut<T>> hold_out_each(const DenseState<Scalar, Size, Noise>& state,
                                        const Source& source, const RowCounts<T>& counts,
                                        bool is_rotated = false) {
  const ConstTriangleView<T> factor = state.determined_factor(leave_one_out_name);
  HeldOut<T> rows = read_batch<T>(factor, source);
  if (!rows.residuals.allFinite() || !rows.quadratic_forms.allFinite()) return std::nullopt;
  const std::vector<Index> ill_conditioned = hold_out(rows);

  const Refitter<Scalar, Size> refitter{source, state.null_space(), state.prior_factor(), counts.count()};
  const Triangle<T> others = refitter.without(state.prior_factor(), source, ill_conditioned);
  const Triangle<T> all = refitter.with(others.view(), IndexedSource<T>(source, ill_conditioned));
  const auto count = static_cast<T>(counts.count());
  if (!hold_same_rows<Scalar, T>(factor, all.view(), count, is_rotated) ||
      !measured_log_weights<Scalar>(counts.log_weight_sum(), count)
           .matches(measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), count))) {
    raise(leave_one_out_name,
          {Status::size_mismatch, "these are not the model's data", std::nullopt,
           "pass all the rows that it has learnt, with their weights, in any order"});
  }
  if (!ill_conditioned.empty()) refitter.refit(others, ill_conditioned, rows);
  return rows;
}

/// The rows lie in the span of the basis, so the inner regression can leave them out.
template <Real Scalar, NoiseModel Noise, Real T>
std::optional<HeldOut<T>> hold_out_each(const WideState<Scalar, Noise>& state,
                                        const RowSource<T>& source, const RowCounts<T>& counts) {
  const Index size = state.inner.size();
  CoordinateRows<T> inside{Matrix<T>(source.rows(), size + 1), Vector<T>(source.rows()), {}};
  Vector<T> guesses(source.rows());
  const auto take = [&](LongRowReader<T>& reader, const Matrix<T>& rows,
                        const Vector<T>& expected) {
    for (Index i = 0, row = reader.first(); i < reader.count(); ++i, ++row) {
      inside.values.row(row) << rows.row(i), reader.target(i) - expected(i);
      inside.weights(row) = reader.weight(i);
      guesses(row) = expected(i);
    }
  };
  if (!split_rows(state.whitening, state.space, source, take)) return std::nullopt;
  auto held = hold_out_each(state.inner, inside.source(), counts, true);
  if (held) held->means += guesses;
  return held;
}

template <IsModel Model, BatchFor<typename Model::MapType> X, Table Y, class W>
auto leave_one_out_of(const Model& model, const X& inputs, const Y& targets,
                      const PrecisionWeight<W>& weights) {
  using Scalar = typename Model::ScalarType;
  using T = Wide<Scalar>;
  constexpr const char* function = leave_one_out_name;
  const auto& state = state_of(model);
  if (state.row_counts().has_forgotten()) {
    raise(function, {Status::unsupported, "the model has forgotten part of its rows", std::nullopt,
                     "no row can be left out, so score each prediction before its update instead"});
  }
  const auto source = training_source<T>(function, model.feature_map(), inputs, targets,
                                         weights.value, state.targets());
  const RowCounts<T> counts = source.row_counts();
  require(function, check_size("the number of rows", counts.count(),
                               "it must equal the model's count,", model.count()));
  require(function,
          check_count("the number of rows", counts.count(), 1, std::numeric_limits<Index>::max()));

  const auto score_target = [&](const auto& target, const auto& rows) {
    const auto held = hold_out_each(target, rows, counts);
    if (!held) source.blame();
    const auto& dense = dense_part(target);
    return score<Scalar>(*held, dense.noise(),
                         static_cast<T>(counts.count() - 1 - dense.flat_count()));
  };
  if constexpr (HasSeveralTargets<std::remove_cvref_t<decltype(state)>>) {
    Matrix<T> columns(source.rows(), state.targets());
    require(function,
            make_reader(targets, state.targets() == 1)
                .read(0, block_at(columns.data(), columns.rows(), columns.cols(), columns.rows())));
    const auto score_column = [&](Index k) {
      const Vector<T> column = columns.col(k);
      return score_target(state.target(k), training_source<T>(function, model.feature_map(), inputs,
                                                              column, weights.value));
    };
    std::vector<decltype(score_column(0))> results;
    results.reserve(static_cast<std::size_t>(state.targets()));
    for (Index k = 0; k < state.targets(); ++k) results.push_back(score_column(k));
    return results;
  } else {
    return score_target(state, source);
  }
}

}  // namespace detail

/// Equals refitting N times with the model's prior, in O(N D²). A tuned prior is not tuned again.
/// Several targets give a std::vector, with a result for each.
/// Errors: rows that are not those the model has learnt; a row without which a flat weight or the
/// noise is undetermined; a model that has forgotten; and those of `update_batch`.
template <ModelOrFit Candidate, class X = std::initializer_list<double>,
          Table Y = std::initializer_list<double>, class W = int>
requires BatchFor<
    X, std::remove_cvref_t<decltype(detail::model_of(std::declval<Candidate>()).feature_map())>>
[[nodiscard]] auto leave_one_out(const Candidate& candidate, const X& inputs, const Y& targets,
                                 const PrecisionWeight<W>& weights = {1}) {
  return detail::leave_one_out_of(detail::model_of(candidate), inputs, targets, weights);
}

}  // namespace blr
