#pragma once

// A few sets of drift variances, equally likely, that stand for their posterior.
//
// Weight k has the coordinate v = asinh √(q / s), where s is the variance at which its drift begins
// to show. The prior is flat in v, and in an unknown σ. With the other weights held, the posterior
// of v is summed on a grid and replaced by two points, a standard deviation either side of its
// mean. The scenarios combine these points as a two-level factorial design does.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "blr/tuning/drift/drift_evidence.hpp"

namespace blr::inline BLR_ABI::detail {

/// The low and the high variance of weight k. `unit` is its s, and `step` the grid's first.
template <Real T>
std::pair<T, T> likely_variances(DriftEvidence<T>& evidence, Vector<T> q, Index k, T unit, T step) {
  constexpr T reach = 4;
  constexpr T widening = 1.25;
  constexpr T least_density = 1e-3;
  const T centre = std::asinh(std::sqrt(q(k) / unit));
  const auto variance_at = [&](T offset) { return unit * std::pow(std::sinh(centre + offset), 2); };
  const auto log_density = [&](T offset) {
    q(k) = variance_at(offset);
    const T value = evidence.value(q);
    return value + std::log(evidence.noise_variance()) / 2;
  };
  T top = log_density(0);
  const T at_centre = top;
  Eigen::Array<T, 3, 1> moments(0, 0, 0);  // of the offset, by trapezoids, over e^top
  for (const T end : {-std::min(centre, reach), reach}) {
    T offset = 0;
    T height = at_centre;
    const auto terms = [&] {
      return (std::exp(height - top) * Eigen::Array<T, 3, 1>(1, offset, offset * offset)).eval();
    };
    for (T width = step; offset != end && terms()(0) > least_density; width *= widening) {
      const T next = std::copysign(std::min(std::abs(offset) + width, std::abs(end)), end);
      const T half = std::abs(next - offset) / 2;
      moments += half * terms();
      offset = next;
      height = log_density(offset);
      if (!std::isfinite(height)) break;
      if (height > top) moments *= std::exp(std::exchange(top, height) - height);
      moments += half * terms();
    }
  }
  const T mean = moments(1) / moments(0);
  const T spread = std::sqrt(std::max(moments(2) / moments(0) - mean * mean, T{0}));
  return {variance_at(std::max(mean - spread, -centre)), variance_at(mean + spread)};
}

/// Around the tuned variances, in units of σ². Every combination for up to four weights, and
/// beyond that sixteen.
template <Real T>
std::vector<Vector<T>> drift_scenarios(DriftEvidence<T>& evidence, const Vector<T>& tuned) {
  // The columns of a Hadamard matrix, the least confounded first.
  constexpr std::array<unsigned, 15> columns{1, 2, 4, 8, 7, 11, 13, 14, 3, 5, 6, 9, 10, 12, 15};
  const Vector<T> units = evidence.least_visible_variances();
  const Vector<T> information = evidence.score(tuned, 0).information;
  std::vector<Vector<T>> scenarios(std::size_t{1} << std::min<Index>(tuned.size(), 4), tuned);
  for (Index k = 0; k < tuned.size(); ++k) {
    if (units(k) == 0) continue;
    // A random walk with γ effective parameters has the information γ on v.
    const T step = 1 / std::sqrt(std::max(T{4}, information(k) * tuned(k)));
    const auto [low, high] = likely_variances(evidence, tuned, k, units(k), step);
    const unsigned column = columns[static_cast<std::size_t>(k) % columns.size()];
    for (unsigned run = 0; run < scenarios.size(); ++run) {
      scenarios[run](k) = std::popcount(run & column) % 2 == 0 ? low : high;
    }
  }
  return scenarios;
}

}  // namespace blr::detail
