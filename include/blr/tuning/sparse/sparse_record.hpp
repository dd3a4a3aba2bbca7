#pragma once

// What `compare_models` needs of a sparse model. It has its rows, so the sums come from them.

#include <cmath>
#include <limits>

#include "blr/state/sparse/sparse_state.hpp"
#include "blr/tuning/evidence_record.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real Scalar, NoiseModel Noise>
EvidenceRecord record_of_state(const char* function, const SparseState<Scalar, Noise>& state,
                               bool has_intercept) {
  using T = Wide<Scalar>;
  const SparseSystem<T>& system = state.system();
  const bool is_centred = has_intercept && system.prior().at(0).precision == 0;
  if (state.flat_count() > (is_centred ? 1 : 0)) {
    raise(function, {Status::unsupported, "a sparse model has flat weights beside the intercept",
                     std::nullopt,
                     "if the candidates have the same ones, compare their log_evidence() yourself"});
  }
  require(function, state.check_evidence(has_intercept));
  T weight = 0;
  T mean = 0;
  T squares = 0;
  for (Index i = system.penalty_rows(); i < system.rows().rows(); ++i) {
    const T before = std::exchange(weight, weight + system.weight(i));
    const T gap = system.rows().targets[i] - mean;
    mean += system.weight(i) / weight * gap;
    squares += before / weight * system.weight(i) * gap * gap;
  }
  const T rows = state.row_counts().effective_count();
  const T whole = std::sqrt(squares + weight * mean * mean);
  const auto [length, error] = measured<Scalar>(is_centred ? std::sqrt(squares) : whole, whole, rows);
  const Measured<T> log_weights =
      measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), rows);
  EvidenceRecord record{
      .log_evidence = static_cast<double>(state.log_evidence()),
      .count = state.row_counts().count(),
      .has_flat_intercept = is_centred,
      .has_jeffreys_noise = state.noise().check({}).has_value(),
      .flat_count = state.flat_count(),
      .flat_information = {is_centred ? std::log(weight) : 0, std::sqrt(epsilon_v<Scalar>)},
      .log_weights = {log_weights.value, log_weights.error},
      .targets = {{{length * length, error * (2 * length + error)}}},
      .free_weights = state.size() - state.flat_count()};
  if (has_intercept) record.targets.front().total = {weight * mean, error * std::sqrt(weight)};
  if (record.log_evidence == std::numeric_limits<double>::infinity()) {
    record.exact_parameters = record.free_weights;
  }
  return record;
}

}  // namespace blr::detail
