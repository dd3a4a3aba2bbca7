#pragma once

// What `compare_models` needs of a sparse model. It has its rows, so the sums come from them.

#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "blr/state/sparse/sparse_state.hpp"
#include "blr/tuning/evidence_record.hpp"

namespace blr::inline BLR_ABI::detail {

/// An orthonormal basis of the directions in which the prior is flat: for each slot, its entries.
template <Real T>
MatrixLines<T> flat_basis(const SparseSystem<T>& system) {
  MatrixLines<T> basis;
  int direction = 0;
  const auto add_units = [&](Index end) {
    for (Index j = basis.size(); j < end; ++j) {
      if (system.slots()[j].precision == 0) basis.items.push_back({direction++, 1});
      basis.end_group();
    }
  };
  for (const auto& blocks : system.prior().blocks) {
    add_units(system.find(static_cast<int>(blocks.first)));
    const Matrix<T> null_space = blocks.null_space();
    for (Index group = 0; group < blocks.repeats; ++group) {
      for (Index j = 0; j < null_space.rows(); ++j) {
        for (int k = 0; k < null_space.cols(); ++k) {
          basis.items.push_back({direction + k, null_space(j, k)});
        }
        basis.end_group();
      }
      direction += static_cast<int>(null_space.cols());
    }
  }
  add_units(system.size());
  return basis;
}

/// As in NullSpace: the log determinant of a regression of the same rows on that basis.
template <Real T>
T log_flat_information(const char* function, const SparsePosterior<T>& posterior) {
  const SparseSystem<T>& system = posterior.system();
  const SparseBatch<T>& rows = system.rows();
  const MatrixLines<T> basis = flat_basis(system);
  SparseBatch<T> projected;
  List<T> sums(system.flat_count());
  for (Index i = system.penalty_rows(); i < rows.rows(); ++i) {
    const auto [first, end] = rows.row(i);
    for (Index k = first; k < end; ++k) {
      for (const auto& entry : basis[rows.columns[k]]) {
        sums[entry.index] += rows.values[k] * entry.value;
      }
    }
    for (Index k = first; k < end; ++k) {
      for (const auto& entry : basis[rows.columns[k]]) {
        projected.add(entry.index, std::exchange(sums[entry.index], T{0}));
      }
    }
    projected.end_row();
    projected.targets.push_back(0);
    projected.weights.push_back(system.weight(i));
  }
  const auto prior = std::make_shared<SparsePrior<T>>();
  prior->add(system.flat_count(), 0);
  SparsePosterior<T> flat(SparseSystem<T>(prior), max_fill_limit);
  flat.append(std::move(projected));
  require(function, flat.ask([](const SparseSolver<T>& /*solver*/) { return true; }));
  return flat.first_solver().log_determinant();
}

template <Real Scalar, NoiseModel Noise>
EvidenceRecord record_of_state(const char* function, const SparseState<Scalar, Noise>& state,
                               bool has_intercept) {
  using T = Wide<Scalar>;
  const SparseSystem<T>& system = state.system();
  const bool is_centred = has_intercept && system.prior().at(0).precision == 0;
  const int intercept = has_intercept ? system.find(0) : -1;
  const SparseBatch<T>& data = system.rows();
  // Condensed rows have other values than 1 for the intercept.
  const auto one = [&](Index i) {
    for (Index k = data.starts[i]; k < data.starts[i + 1]; ++k) {
      if (data.columns[k] == intercept) return data.values[k];
    }
    return T{0};
  };
  T weight = 0;
  T mean = 0;
  T squares = 0;
  for (Index i = system.penalty_rows(); i < data.rows(); ++i) {
    const T value = one(i);
    const T before = std::exchange(weight, weight + system.weight(i) * value * value);
    const T gap = data.targets[i] - mean * value;
    if (weight > 0) mean += system.weight(i) * value / weight * gap;
    squares += (weight > 0 ? before / weight : 1) * system.weight(i) * gap * gap;
  }
  const T rows = state.row_counts().effective_count();
  const T whole = std::sqrt(squares + weight * mean * mean);
  const auto [length, error] =
      measured<Scalar>(is_centred ? std::sqrt(squares) : whole, whole, rows);
  const Measured<T> log_weights =
      measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), rows);
  EvidenceRecord record{
      .log_evidence = static_cast<double>(state.log_evidence()),
      .count = state.row_counts().count(),
      .has_flat_intercept = is_centred,
      .has_jeffreys_noise = state.noise().check({}).has_value(),
      .flat_count = state.flat_count(),
      .flat_information = {log_flat_information(function, state.solvers()),
                           static_cast<T>(state.flat_count()) * std::sqrt(epsilon_v<Scalar>)},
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
