#pragma once

// The weights of `fit_ard` as a table shows them.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "blr/diagnostics/weight_rows.hpp"
#include "blr/tuning/effective_parameters.hpp"
#include "blr/tuning/model_or_fit.hpp"

namespace blr::inline BLR_ABI::detail {

/// Sets a row's mean, and multiplies its standard deviation and its interval's width.
template <Real Scalar, Real T, Shape S>
void widen(WeightRow<Scalar>& row, T mean, T factor, T scale, const S& shape) {
  const T reach = factor * (T{row.interval.upper} - T{row.interval.lower}) / 2;
  row.mean = static_cast<Scalar>(mean);
  row.stddev = static_cast<Scalar>(factor * row.stddev);
  row.interval = {static_cast<Scalar>(mean - reach), static_cast<Scalar>(mean + reach)};
  row.probability_positive = probability_positive(row.mean, factor * scale, shape);
}

/// Corrects for selection bias: a prior variance that was tuned for one slope overstates what is
/// known of it. So each slope is estimated given the others, with its own prior variance a thousand
/// times as large. That is nearly flat where the data determine the slope, and proper where they do
/// not. The intercept is the mean of y less the slopes times their features' means, so it inherits
/// their variance.
template <Real Scalar, IsFit Result>
void allow_for_selection(std::vector<WeightRow<Scalar>>& rows, const Result& fitted, Index first) {
  using T = Wide<Scalar>;
  const auto factor = state_of(fitted.model).factor().triangle();
  const Vector<T> shares = determined_shares<T>(state_of(fitted.model).prior_factor(), factor);
  const Vector<T> scales = fitted.model.posterior().scale().template cast<T>();
  const auto shape = state_of(fitted.model).posterior().shape;
  T inherited = 0;
  for (Index j = first; j < shares.size(); ++j) {
    WeightRow<Scalar>& row = rows[static_cast<std::size_t>(j)];
    const T growth = 1 / (shares(j) + (1 - shares(j)) / 1000);
    if (first == 1 && scales(0) > 0) {
      const T lever = factor.row(0)[j] / scales(0);
      inherited += (growth - 1) * (Eigen::numext::abs2(lever * scales(j)) +
                                   (growth - 1) * Eigen::numext::abs2(lever * row.mean));
    }
    widen(row, growth * row.mean, std::sqrt(growth), scales(j), shape);
    row.pruned = !std::binary_search(fitted.kept.begin(), fitted.kept.end(), j);
  }
  if (first == 1) {
    widen(rows.front(), T{rows.front().mean}, std::sqrt(1 + inherited), scales(0), shape);
  }
}

}  // namespace blr::detail
