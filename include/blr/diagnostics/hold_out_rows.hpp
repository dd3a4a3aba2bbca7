#pragma once

// Leaves each of a model's rows out of its state, once they are known to be the rows that it
// learnt.

#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/diagnostics/held_out.hpp"
#include "blr/diagnostics/pooled_rows.hpp"
#include "blr/factor/reshape.hpp"
#include "blr/models/row_weights.hpp"
#include "blr/state/wide/wide_state.hpp"
#include "blr/tuning/model_or_fit.hpp"
#include "blr/tuning/same_data.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Fault other_rows{
    Status::size_mismatch, "these are not the model's data", std::nullopt,
    "pass all the rows that it has learnt, with their weights, in any order"};

template <Real T>
struct HoldOutRequest {
  const char* function;
  RowCounts<T> counts;        ///< of the given rows
  bool are_counts;            ///< whether their weights are frequencies
  const RowSource<T>& given;  ///< the rows before any change of basis
  Index given_features;
};

template <Real Scalar, int Size, NoiseModel Noise>
const auto& dense_part(const DenseState<Scalar, Size, Noise>& state) {
  return state;
}
template <Real Scalar, NoiseModel Noise>
const auto& dense_part(const WideState<Scalar, Noise>& state) {
  return state.inner;
}

template <class Model>
concept CanHoldOut = requires(const Model& model) {
  dense_part(state_of(model));
};

/// `hold_same_rows`, for each target.
template <Real Scalar, Real T>
bool hold_same_targets(ConstTriangleView<T> first, ConstTriangleView<T> second, Index features,
                       T rows, T coordinate_rounding) {
  const auto alone = [&](ConstTriangleView<T> factor, Index target) {
    Triangle<T> part(features + 1);
    Reshape<T>::marginalise(features, target).copy(factor, part.view());
    return part;
  };
  for (Index k = 0; features + k < first.size(); ++k) {
    if (!hold_same_rows<Scalar, T>(alone(first, k).view(), alone(second, k).view(), rows,
                                   coordinate_rounding)) {
      return false;
    }
  }
  return true;
}

/// Refits once more the listed rows whose predictions rest on the prior, with equal rows pooled.
template <Real Scalar, int Size, Real T>
void refit_pooled(const Refitter<Scalar, Size>& plain, std::vector<Index> list,
                  const HoldOutRequest<T>& request, HeldOut<T>& rows) {
  // Below this ratio of a prediction's variance to the noise's, equal rows cost it under four
  // digits.
  constexpr T broad = 10'000;
  std::erase_if(list,
                [&](Index i) { return !(rows.weights(i) * rows.quadratic_forms(i) > broad); });
  if (list.empty() || !rows.undetermined.empty()) return;
  const Index targets = rows.means.cols();
  const std::vector<Index> firsts = first_equals(request.given, request.given_features, targets);
  if (firsts.empty()) return;
  const PooledSource<T> pooled(plain.source, plain.features, targets, firsts);
  std::erase_if(list, [&](Index i) { return pooled.has_copy(i); });
  if (list.empty()) return;
  const Refitter<Scalar, Size> refitter{plain.function,   plain.features, pooled,
                                        plain.null_space, plain.prior,    plain.count};
  refitter.refit(
      refitter.with(plain.prior, IndexedSource<T>(pooled, rows_without(list, pooled.rows()))), list,
      rows);
  for (const Index i : list) rows.squares.row(i) += pooled.squares().transpose();
}

/// Empty if a row is not finite.
template <Real Scalar, int Size, NoiseModel Noise, Class Source, Real T>
std::optional<HeldOut<T>> hold_out_each(const DenseState<Scalar, Size, Noise>& state,
                                        const Source& source, const HoldOutRequest<T>& request,
                                        T coordinate_rounding = 0) {
  const char* const function = request.function;
  const RowCounts<T>& counts = request.counts;
  const ConstTriangleView<T> factor = state.determined_factor(function);
  HeldOut<T> rows = read_batch<T>(factor, state.size(), source);
  if (!rows.residuals.allFinite() || !rows.quadratic_forms.allFinite()) return std::nullopt;
  const std::vector<Index> ill_conditioned = hold_out(rows, request.are_counts);

  const Refitter<Scalar, Size> refitter{function,           state.size(),         source,
                                        state.null_space(), state.prior_factor(), counts.count()};
  const Triangle<T> others = refitter.without(state.prior_factor(), source, ill_conditioned);
  const Triangle<T> all = refitter.with(others.view(), IndexedSource<T>(source, ill_conditioned));
  const auto count = static_cast<T>(counts.count());
  if (!hold_same_targets<Scalar, T>(factor, all.view(), state.size(), count, coordinate_rounding) ||
      !measured_log_weights<Scalar>(counts.log_weight_sum(), count)
           .matches(measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), count))) {
    raise(function, other_rows);
  }
  if (!ill_conditioned.empty()) refitter.refit(others, ill_conditioned, rows);
  refit_pooled(refitter, ill_conditioned, request, rows);
  return rows;
}

/// The model's rows lie in the span of the basis, so the inner regression can leave them out.
template <Real Scalar, NoiseModel Noise, Real T>
std::optional<HeldOut<T>> hold_out_each(const WideState<Scalar, Noise>& state,
                                        const RowSource<T>& source,
                                        const HoldOutRequest<T>& request) {
  const Index size = state.inner.size();
  CoordinateRows<T> inside{Matrix<T>(source.rows(), size + 1), Vector<T>(source.rows()), {}};
  Vector<T> guesses(source.rows());
  const auto take = [&](LongRowReader<T>& reader, const Matrix<T>& rows,
                        const Vector<T>& expected) {
    for (Index i = 0, row = reader.first(); i < reader.count(); ++i, ++row) {
      inside.values.row(row) << rows.row(i), reader.target(i) - expected(i);
      inside.weights(row) = reader.weight(i);
      guesses(row) = expected(i);
      const T allowed = epsilon_v<Scalar> * rows.row(i).tail(state.space.rank()).squaredNorm();
      if (reader.weight(i) > 0 && reader.vectors()[i].squaredNorm() > allowed) {
        raise(request.function, other_rows);
      }
    }
  };
  if (!split_rows(state.whitening, state.space, source, take)) return std::nullopt;
  auto held = hold_out_each(state.inner, inside.source(), request, state.coordinate_rounding);
  if (held) held->means += guesses;
  return held;
}

/// The counts of a source's rows, which must be as many as the model has learnt.
template <IsModel Model, Class Source, RowWeights W>
auto count_learnt_rows(const char* function, const Model& model, const Source& source,
                       const W& weights) {
  if (state_of(model).row_counts().has_forgotten()) {
    raise(function, {Status::unsupported, "the model has forgotten part of its rows", std::nullopt,
                     "no row can be left out, so score each prediction before its update instead"});
  }
  const auto counts = count_rows(function, source, weights);
  if (counts.count() != model.count()) {
    raise(function, {Status::size_mismatch, "the number of rows", reported(counts.count()),
                     "it must equal the model's count,", reported(model.count())});
  }
  require(function, check_count("the number of rows", counts.count(), 1, max_count));
  return counts;
}

template <CanHoldOut Model, BatchFor<typename Model::MapType> X, Table Y, RowWeights W>
auto hold_out_rows(const char* function, const Model& model, const X& inputs, const Y& targets,
                   const W& weights) {
  using T = Wide<typename Model::ScalarType>;
  const auto source = training_source<T>(function, model.feature_map(), inputs, targets,
                                         weights.value, state_of(model).targets());
  const RowCounts<T> counts = count_learnt_rows(function, model, source, weights);
  auto held =
      hold_out_each(state_of(model), source,
                    HoldOutRequest<T>{function, counts, is_frequency<W>, source, model.size()});
  if (!held) source.blame();
  return *std::move(held);
}

}  // namespace blr::detail
