#pragma once

// Directional forgetting, after Cao and Schwartz (2000). Let B = A - A0 be the data's part of the
// precision. For a direction v, B loses a share of B v vᵀB / vᵀB v, which is all of its information
// along v and nothing else. So B stays positive semi-definite: the prior is never discounted.
//
// Their v = φ depends on units, and Kulhavý's v = A⁻¹φ never forgets the best-known direction. Here
// v = H⁻¹φ, where the metric H is a moving average of φφᵀ / φᵀA⁻¹φ that starts from A. Each term
// has the units of A and does not depend on the length of φ, as in Tyler's scatter estimator. So
// neither the scale of the weights nor an outlying input distorts it.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/factor/downdate.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// Turns a copy of A's factor into the first metric, which has no use for the targets.
template <Real T>
void start_metric(TriangleView<T> metric, Index features) {
  for (Index i = 0; i < features; ++i) {
    std::fill(metric.row(i) + features, metric.row(i) + metric.size(), T{0});
  }
  std::fill(metric.pivots() + features, metric.pivots() + metric.size(), T{1});
}

/// Discounts the metric, and returns the weight with which φ enters it. `leverage` is φᵀA⁻¹φ and
/// `metric_leverage` is φᵀH⁻¹φ.
template <Real T>
T discount_metric(TriangleView<T> metric, ConstTriangleView<T> factor, Index features, T kept,
                  T leverage, T metric_leverage) {
  // The average spans D + 8 of the memories 1 / (1 - kept), so it is steadier than A.
  const T rate = (1 - kept) / static_cast<T>(features + 8);
  // Bounded influence: no row raises H by more than a quarter in any direction.
  const T weight = std::min(static_cast<T>(features) * rate / leverage, 1 / (4 * metric_leverage));
  // Without excitation H would become singular, and v rounding error. So the discounting pauses.
  constexpr T least_share = T{1} / (1 << 24);
  Eigen::Map<Vector<T>> pivots(metric.pivots(), features);
  if ((pivots.array() < least_share * ConstValues<T>(factor.pivots(), features).array()).any()) {
    return metric_leverage > 2 * leverage ? weight : 0;
  }
  pivots *= 1 - rate;
  metric.trace() *= 1 - rate;
  return weight;
}

/// Adds sign · A v to `product`, and returns vᵀA v. Entries of v at infinite pivots are zero.
template <Real T>
T add_product_with(ConstTriangleView<T> factor, const Eigen::Map<Vector<T>>& v, T sign,
                   Eigen::Map<Vector<T>>& product) {
  const Index size = v.size();
  T quadratic_form = 0;
  for (Index i = 0; i < size; ++i) {
    if (factor.is_exact(i)) continue;
    const T along = v(i) + factor.tail(i, size).dot(v.tail(size - i - 1));
    const T scaled = factor.pivots()[i] * along;
    quadratic_form += scaled * along;
    product(i) += sign * scaled;
    product.tail(size - i - 1) += (sign * scaled) * factor.tail(i, size);
  }
  return quadratic_form;
}

/// One step, which also updates the metric. `row` starts with the `size` features, and is
/// destroyed. `kept` is in [0, 1). The mean stays.
template <Real T, int Size>
void forget_direction(TriangleView<T> factor, ConstTriangleView<T> prior, TriangleView<T> metric,
                      Index size, T kept, RowBuffer<T, Size>& row) {
  using Values = Eigen::Map<Vector<T>>;
  constexpr T epsilon = epsilon_v<T>;
  const auto solve = [&](ConstTriangleView<T> triangle) {
    return solve_forward(triangle, row.values(), row.work(), size);
  };
  const auto is_in_range = [](T value) {
    return value >= min_reliable<T> && value <= max_trace<T>;
  };
  std::fill(row.values() + size, row.values() + factor.size(), T{0});
  const T leverage = solve(factor);
  const T metric_leverage = solve(metric);
  if (!is_in_range(leverage) || !is_in_range(metric_leverage)) return;
  Values v(row.work(), size);
  v.array() /= Values(metric.pivots(), size).array();
  solve_backward<T>(metric, v.data(), size);
  v /= std::sqrt(metric_leverage);

  if (const T weight = discount_metric<T>(metric, factor, size, kept, leverage, metric_leverage);
      weight > 0) {
    // A metric that is about to overflow can stay as it is.
    RowBuffer<T, Size> work(factor.size());
    static_cast<void>(absorb_row(metric, row.values(), work.work(), weight));
  }

  // `information` is B v and `share` is vᵀB v, scaled so that vᵀA v = 1.
  Values information(row.values(), size);
  information.setZero();
  const T whole = add_product_with<T>(factor, v, 1, information);
  if (!(whole >= min_reliable<T>)) return;
  const T share = 1 - add_product_with<T>(prior, v, -1, information) / whole;
  information /= std::sqrt(whole);
  // A smaller share is the rounding of the prior.
  const T margin = std::max(std::sqrt(epsilon) * (1 - share), epsilon * epsilon);
  if (!(share > margin)) return;

  // The slack is share / (1 - kept) - removed, where removed <= share. With less than the margin
  // left, each step would magnify the rounding of the last, and erode the prior.
  const T removed = solve(factor);
  std::fill(row.work() + size, row.work() + factor.size(), T{0});
  const T slack = std::max(share * kept / (1 - kept), margin) + std::max(share - removed, T{0});
  downdate(factor, row.work(), size, slack, row.values());
}

}  // namespace blr::detail
