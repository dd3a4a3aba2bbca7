#pragma once

// What `compare_models` needs of a drifting model.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/state/drifting/drifting_state.hpp"
#include "blr/tuning/evidence_record.hpp"

namespace blr::inline BLR_ABI::detail {

/// A number that tells whether the flat weights act alike on the rows: the logarithms of their
/// features' sums of squares, and their columns of F - I with irrational multipliers. With one flat
/// weight that takes a random walk, it is the dense model's.
template <Real Scalar, int Size, NoiseModel Noise>
Wide<Scalar> flat_signature(const DriftingState<Scalar, Size, Noise>& state) {
  using T = Wide<Scalar>;
  const T* const pivots = state.dense.prior_factor().pivots();
  T sum = -state.dense.null_space().log_gram_determinant();
  for (Index j = 0, flat = 0; j < state.size(); ++j) {
    if (pivots[j] != 0) continue;
    ++flat;
    if (state.sums.feature_squares(j) > 0) sum += std::log(state.sums.feature_squares(j));
    for (Index i = 0; i < state.size(); ++i) {
      const T change = state.dynamics.transition(i, j) - static_cast<T>(i == j);
      sum += std::asinh(change) * std::sqrt(static_cast<T>(i) + pi_v<T> * static_cast<T>(flat));
    }
  }
  return sum;
}

template <Real Scalar, int Size, NoiseModel Noise>
EvidenceRecord record_of_state(const char* function,
                               const DriftingState<Scalar, Size, Noise>& state,
                               bool has_intercept) {
  using T = Wide<Scalar>;
  require(function, state.check_evidence(has_intercept));
  const T log_evidence = state.log_evidence();
  if (!(log_evidence > -std::numeric_limits<double>::max())) raise(function, result_overflow);
  const T rows = state.row_counts().effective_count();
  const auto log_weights = measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), rows);
  const Index flat = state.dense.flat_count();
  EvidenceRecord record{
      .log_evidence = static_cast<double>(log_evidence),
      .count = state.row_counts().count(),
      .has_flat_intercept = has_intercept && state.dense.prior_factor().pivots()[0] == 0,
      .has_jeffreys_noise = state.noise().check({}).has_value(),
      .flat_count = flat,
      .flat_information = {flat_signature(state),
                           static_cast<T>(flat) * std::sqrt(epsilon_v<Scalar>)},
      .log_weights = {log_weights.value, log_weights.error},
      .free_weights = state.size() - flat};
  if (std::isinf(log_evidence)) record.exact_parameters = record.free_weights;

  const auto& [origin, products, squares, feature_squares] = state.sums;
  const T weight = feature_squares(0);
  const T whole = std::max(squares + origin * (2 * products + origin * weight), T{0});
  const T spread =
      record.has_flat_intercept ? std::max(squares - products * (products / weight), T{0}) : whole;
  const auto [length, error] = measured<Scalar>(std::sqrt(spread), std::sqrt(whole), rows);
  record.targets = {{{length * length, error * (2 * length + error)}}};
  if (has_intercept) {
    record.targets[0].total = {products + origin * weight, error * std::sqrt(weight)};
  }
  return record;
}

}  // namespace blr::detail
