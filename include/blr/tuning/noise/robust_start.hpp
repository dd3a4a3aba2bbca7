#pragma once

// A deterministic start that a third of the targets cannot carry away. Random subsets would need
// 1.5^D trials to find a clean one, so there are three starts for any D:
//
// - The median of y, which ignores wild values that lie outside the range of the signal.
// - A fit along the lower edge of the rows, and one along the upper edge. Wild values on one side
//   cannot tilt the opposite edge, even if they are bunched at one end.
//
// Each descends under weights that fall off as r⁻⁴, and the least robust scale wins.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "blr/tuning/noise/reweighting.hpp"

namespace blr::inline BLR_ABI::detail {

/// Geman and McClure's weights, as an expression that refers to the residuals.
template <Real T>
auto redescending_weights(const std::convertible_to<Vector<T>> auto& residuals, T width) {
  return (1 + (residuals.array() / width).square()).inverse().square().matrix();
}

template <Real T>
void tuned_step(const Reweighting<T>& rows, Iterate<T>& at,
                const std::convertible_to<Vector<T>> auto& weights) {
  // Under these weights the squares show about half of the noise that the estimate has.
  rows.read(at, weights);
  at.prior = rows.fits().tune(2 * rows.fits().misfit(), {});
  rows.step(at);
}

/// Steps while the robust scale falls, and returns it.
template <Real T>
T descend(const Reweighting<T>& rows, Iterate<T>& at) {
  constexpr int most_steps = 30;
  T scale = rows.robust_scale(at);
  for (int count = 0, stalls = 0; count < most_steps && stalls < 2; ++count) {
    tuned_step(rows, at, redescending_weights(at.residuals, T{1.3} * scale));
    const T before = std::exchange(scale, rows.robust_scale(at));
    stalls = scale < T{0.97} * before ? 0 : stalls + 1;
  }
  return scale;
}

/// Suspects only the rows on one side of the fit, and so sinks away from them. `side` is 1 for
/// those above. In simulations, half or twice this width lost the line far more often.
template <Real T>
void move_to_edge(const Reweighting<T>& rows, Iterate<T>& at, T scale, T side) {
  constexpr int steps = 8;
  const Vector<T> nearby = redescending_weights(at.residuals, 6 * scale);
  for (int count = 0; count < steps; ++count) {
    const auto suspect = (side * at.residuals).cwiseMax(T{0});
    const auto weights = redescending_weights(suspect, T{0.6} * scale).cwiseProduct(nearby);
    if (count % 2 == 0) {
      rows.read(at, weights);
      rows.step(at);
    } else {
      tuned_step(rows, at, weights);
    }
    scale = std::min(scale, rows.robust_scale(at));
  }
}

/// How far each target lies from the median of all.
template <Real T>
struct MedianDistances {
  Vector<T> distances;
  T median;
  T typical;

  explicit MedianDistances(const Reweighting<T>& rows) : distances(rows.unscaled(rows.targets())) {
    median = rows.quantile(distances, T{0.5});
    distances = (distances.array() - median).abs();
    typical = rows.quantile(distances, T{0.5});
  }
};

template <Real T>
Iterate<T> from_median(const Reweighting<T>& rows) {
  const MedianDistances<T> spread(rows);
  Iterate<T> at{Vector<T>::Zero(rows.features()), {}, rows.problem().plain};
  if (rows.problem().has_intercept) at.coefficients(0) = spread.median;
  at.residuals = rows.fits().residuals(at.coefficients);
  const T width = 3 * std::max(spread.typical, rows.resolution(at));
  tuned_step(rows, at, redescending_weights(spread.distances, width));
  return at;
}

template <Real T>
Iterate<T> robust_start(const Reweighting<T>& rows) {
  Iterate<T> central = from_median(rows);
  const T central_scale = descend(rows, central);
  // Starts in the same basin differ by chance, and the central one is the least overfitted.
  T least = T{0.8} * central_scale;
  Iterate<T> best = central;
  for (const T side : {T{-1}, T{1}}) {
    Iterate<T> edge = central;
    move_to_edge(rows, edge, central_scale, side);
    const T scale = descend(rows, edge);
    if (scale >= least) continue;
    least = scale;
    best = std::move(edge);
  }
  return best;
}

}  // namespace blr::detail
