#pragma once

// How a model with Student-t noise learns later rows. Each becomes the Gaussian working row that
// the fit would have made of it: with the residual r at the posterior mode and w = (ν + 1) /
// (ν + r² / σ²), it has the weight κ w and the target f + r / κ, where κ = (ν + 1) / (ν + 3).
// ν and the weights of earlier rows stay as they were.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "blr/core/checks.hpp"
#include "blr/distributions/special/student_t_tails.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Fault needs_each_row{
    Status::unsupported, "the model has Student-t noise", std::nullopt,
    "each row's weight depends on its residual, so rows cannot be removed or added as a summary; "
    "call update_batch, or fit again"};

template <Real T>
struct WorkingRow {
  T precision;    ///< of each of the counted rows
  T offset;       ///< of its target from the forecast
  T squares;      ///< what it adds to the sum that estimates σ²
  T log_density;  ///< of the real targets, by Laplace's method
};

/// For a row that misses its forecast by `error`. The forecast's variance is σ² `quadratic_form`.
template <Real T>
WorkingRow<T> working_row(T inverse_degrees, T noise_variance, T error, T quadratic_form,
                          CountedWeight<T> given) {
  constexpr int steps = 8;
  constexpr T least_weight = static_cast<T>(1e-10);
  const T tau = inverse_degrees;
  const T doubt = given.total() * quadratic_form;
  const T surprise = given.precision * error * (error / noise_variance);
  T weight = (1 + tau) / (1 + tau * surprise / (1 + doubt));
  T left = 1;  // the share of the error that stays in the residual
  for (int count = 0; count < steps; ++count) {
    left = 1 / (1 + weight * doubt);
    weight = (1 + tau) / (1 + tau * surprise * left * left);
  }
  left = 1 / (1 + weight * doubt);
  const T raised = (1 + tau) / (1 + 3 * tau) * std::max(weight, least_weight);
  const T squares = static_cast<T>(given.count) * weight * surprise * left;
  const T each = student_log_peak(1 / tau, T{1}) + std::log(given.precision / noise_variance) / 2 -
                 (1 + tau) / (2 * tau) * std::log1p(tau * surprise * left * left);
  return {
      given.precision * raised, error * (1 - left + left * weight / raised),
      squares * noise_variance,
      static_cast<T>(given.count) * each - (squares * (1 - left) + std::log1p(raised * doubt)) / 2};
}

/// Calls `learn(row, weight)` for each row of positive weight, until one returns a fault.
template <class Row, Real T, Real Given, class Learn>
MaybeFault learn_in_turn(const RowSource<Given>& rows, Index size, const RowCounts<T>& counts,
                         const Learn& learn) {
  PanelReader<T, Given> reader(rows, size);
  // The weights are counts if they make more rows than there are.
  std::int64_t used = 0;
  for (Index first = 0; rows.is_weighted() && first < rows.rows();) {
    first += reader.read(first, rows.rows());
    used += (reader.weights().array() > 0).count();
  }
  const bool are_counts = rows.is_weighted() && counts.count() > used;
  Row row(size);
  for (Index first = 0; first < rows.rows();) {
    const Index count = reader.read(first, rows.rows());
    for (Index i = 0; i < count; ++i, ++first) {
      const T given = rows.is_weighted() ? reader.weights()(i) : 1;
      if (given == 0) continue;
      for (Index j = 0; j < size; ++j) row.values()[j] = reader.panel().columns()[j][i];
      const auto weight = are_counts ? CountedWeight<T>(1, static_cast<std::int64_t>(given))
                                     : CountedWeight<T>(given);
      if (const MaybeFault fault = learn(row, weight)) return fault;
    }
  }
  return std::nullopt;
}

}  // namespace blr::detail
