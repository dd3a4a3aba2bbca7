#pragma once

// The scale on which the slopes share their prior: standardised, unless the given one has far more
// evidence and hides no slope.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>
#include <utility>

#include "blr/tuning/ridge/shared_prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// The posterior of each slope by itself.
template <Real T, Shape S>
struct SlopeMarginals {
  Vector<T> means;
  Vector<T> squared_scales;
  S shape;
};

/// Of the last `slopes` weights. Empty if the state has no posterior. O(D³).
template <ModelState State, Real T = typename State::T>
std::optional<SlopeMarginals<T, typename State::S>> slope_marginals(const char* function,
                                                                    const State& state,
                                                                    Index slopes) {
  if (state.check_posterior()) return std::nullopt;
  const auto [gaussian, squared_scale, shape] = state.posterior();
  return {{gaussian.mean().tail(slopes), gaussian.variances(function, squared_scale).tail(slopes),
           shape}};
}

/// Whether the unscaled prior shrinks away a slope that the scaled one shows. One long column that
/// matters can win it the evidence, while a short one matters too. By Bonferroni's bound, chance
/// shows one in under 1% of fits. The m slopes whose intervals it cuts to a quarter are at most
/// risk, and to free them costs about m parameters, so for them that share may be 0.1 / m.
template <Real T, Shape S>
bool hides_a_slope(const SlopeMarginals<T, S>& shrunk, const SlopeMarginals<T, S>& shown) {
  const Index slopes = shown.means.size();
  const Flags is_held = 16 * shrunk.squared_scales.array() < shown.squared_scales.array();
  const auto held = static_cast<T>(std::max<Index>(is_held.count(), 1));
  const T level = T{0.01} / static_cast<T>(slopes + 1);
  const T critical = shown.shape.half_width(1 - level);
  const T critical_if_held = shown.shape.half_width(1 - std::max(level, T{0.1} / held / held));
  for (Index j = 0; j < slopes; ++j) {
    const T excess = std::abs(shown.means(j)) - std::abs(shrunk.means(j));
    const T scale = std::sqrt(shown.squared_scales(j) + shrunk.squared_scales(j));
    if (excess > (is_held(j) ? critical_if_held : critical) * scale) return true;
  }
  return false;
}

/// That test for two tunings, given their `slope_marginals`. A tuning that has none loses.
template <Class MarginalsAt>
auto hides_by_marginals(MarginalsAt marginals_at) {
  return [marginals_at](const auto& unscaled, const auto& scaled) {
    const auto shown = marginals_at(scaled);
    const auto shrunk = marginals_at(unscaled);
    return !shrunk || (shown && hides_a_slope(*shrunk, *shown));
  };
}

/// Calls `tune_at(standardized, is_last)` for each scaling that is worth a try, and returns the one
/// to keep: a Tuning, or a type derived from it. `may_reach` says whether the unscaled prior
/// might have a given log evidence, and `hides(unscaled, scaled)` whether it hides a slope.
template <Real T, std::invocable<bool, bool> TuneAt, std::predicate<T> MayReach, Class Hides>
auto choose_scaling(const ColumnSizes<T>& columns, Index max_rank, std::optional<bool> standardize,
                    const TuneAt& tune_at, const MayReach& may_reach, const Hides& hides) {
  if (!standardize.value_or(columns.has_units.any())) return tune_at(false, true);
  const bool is_settled = standardize || columns.are_alike(max_rank);
  auto scaled = tune_at(true, is_settled);
  scaled.standardized = true;
  const T needed = scaled.log_evidence + decisive_evidence;
  // With no noise the evidence is set by rounding error.
  if (is_settled || is_noise_free(scaled.status) || !may_reach(needed)) return scaled;
  auto plain = tune_at(false, true);
  if (!plain.is_in_range || !(plain.log_evidence > needed)) return scaled;
  return hides(plain, scaled) ? std::move(scaled) : std::move(plain);
}

}  // namespace blr::detail
