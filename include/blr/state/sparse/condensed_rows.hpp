#pragma once

// Many rows over few features have the same sums of products as the rows of their sparse Cholesky
// factor, which are one for each feature. So a long stream need not be kept. The factor is made in
// pairs of scalars and then rounded, which is as accurate as QR.

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "blr/state/sparse/sparse_solver.hpp"
#include "blr/state/sparse/supernodal_factor.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows of D½Lᵀ, for a factor of the sums of `data`, and one more with the residual. Nothing,
/// if a pivot is lost.
template <Real T>
std::optional<SparseBatch<T>> rows_of_factor(const SparseSystem<T>& data,
                                             const SupernodalFactor<Doubled<T>>& factor) {
  const FactorPattern<>& pattern = factor.pattern();
  List<Doubled<T>> products;
  Doubled<T> residual = data.misfit(List<Doubled<T>>(data.size()), products);
  List<Doubled<T>> side(data.size());
  List<int> features(data.size());
  for (Index j = 0; j < data.size(); ++j) {
    side[pattern.position[j]] = products[j];
    features[pattern.position[j]] = data.slots()[j].feature;
  }
  factor.forward(side.data());
  SparseBatch<T> rows;
  for (Index j = 0; j < data.size(); ++j) {
    if (!(leading(factor.pivots()[j]) >= min_reliable<T>)) return std::nullopt;
    const T root = std::sqrt(leading(factor.pivots()[j]));
    const Supernode& node = pattern.supernodes[pattern.owner[j]];
    const Doubled<T>* const column = factor.column(node, j - node.first);
    rows.add(features[j], root);
    for (Index i = j - node.first + 1; i < node.height; ++i) {
      rows.add(features[pattern.rows_of(node)[i]], leading(column[i] * root));
    }
    rows.end_row();
    rows.targets.push_back(leading(side[j]) / root);
    residual = residual + -(side[j] * (side[j] * factor.inverse_pivots()[j]));
  }
  rows.end_row();
  rows.targets.push_back(std::sqrt(std::max(leading(residual), T{0})));
  rows.weights.resize(rows.rows(), 1);
  return rows;
}

/// Rows that stand for the system's observations. Nothing, unless they take under a quarter of the
/// memory, and about as long to factor at most.
template <Real T>
std::optional<SparseBatch<T>> condensed_rows(const SparseSystem<T>& system, Index fill_limit) {
  // This share of the diagonal is added to it, so that dependent columns have a pivot.
  constexpr T shift = T{0x1p24} * doubled_epsilon<T>;
  const Index non_zeros = system.rows().values.size();
  const Index limit = std::min(non_zeros, fill_limit) / 4;
  const auto prior = std::make_shared<SparsePrior<T>>();
  prior->add(system.prior().size(), 1);
  SparseSystem<T> data(prior);
  data.append(system.observations());

  const auto lower = lower_triangle<Doubled<T>>(data, {}, limit);
  const auto pattern = lower ? pattern_of(data, *lower, limit) : std::nullopt;
  if (!pattern || pattern->multiplications > 16 * static_cast<double>(non_zeros)) {
    return std::nullopt;
  }
  const List<T> squares = data.column_squares();
  List<T> diagonal(data.size());
  for (Index j = 0; j < data.size(); ++j) diagonal[pattern->position[j]] = shift * squares[j];
  return rows_of_factor<T>(data, {*pattern, permuted(*lower, pattern->position), diagonal});
}

/// Whether the answers keep nine digits when each column moves by ε of its length. That costs the
/// root of the variance inflation factors, whose sum one random probe estimates, and the misfit
/// loses the root of what cancels in it.
template <Real T>
bool survives_rounding(const SparseSystem<T>& system, const SparseSolver<T>& solver) {
  constexpr T most_inflation = 1e12;
  const List<T> squares = system.column_squares(system.penalty_rows());
  const List<Doubled<T>> mean = solver.mean();
  List<Doubled<T>> probe(system.size());
  T cancelled = squares.back();
  for (Index j = 0; j < system.size(); ++j) {
    probe[j] = {std::sqrt(squares[j]) * fixed_uniform<T>(j)};
    cancelled += squares[j] * leading(mean[j]) * leading(mean[j]);
  }
  const QuadraticForm<T> inflation = solver.solve(probe, 0);
  return inflation.is_accurate() && inflation.value <= most_inflation &&
         cancelled <= most_inflation * solver.misfit();
}

}  // namespace blr::detail
