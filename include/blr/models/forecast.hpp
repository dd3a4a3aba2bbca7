#pragma once

// What is known of a row's targets before it is learnt, and the distribution that `observe` makes
// of that. Where too little is known, the distribution is improper.

#include <cmath>
#include <concepts>
#include <limits>
#include <utility>

#include "blr/distributions/batch.hpp"
#include "blr/distributions/univariate.hpp"
#include "blr/state/state.hpp"

namespace blr::inline BLR_ABI::detail {

template <class State>
concept EstimatesNoise = requires(const State state) {
  state.noise().degrees_of_freedom(state.residuals(0));
  state.flat_count();
};

template <Real Scalar, Shape S, bool Several>
struct ForecastMoments {
  using T = Wide<Scalar>;
  using Values = Vector<T, Several ? Dynamic : 1>;  ///< one for each target
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  Values means;
  Values noise_variances;
  T variance = infinity;  ///< in units of each noise variance
  S shape = any_shape();

  /// With nothing known.
  BLR_INLINE explicit ForecastMoments(Index targets)
      : means(Values::Zero(targets)), noise_variances(Values::Zero(targets)) {}

  /// From a state whose posteriors have passed their checks.
  template <ModelState State>
  BLR_INLINE void set_noise(const State& state) {
    const auto first = state.posterior(0);
    noise_variances(0) = first.squared_scale;
    shape = predictive_shape(state, first.shape, true);
    for (Index k = 1; k < means.size(); ++k) noise_variances(k) = state.posterior(k).squared_scale;
  }

  /// Forgetting may use up the noise's degrees of freedom, although the rows outnumber the flat
  /// directions. An improper forecast would then leave the row out of a score, and favour the
  /// factors that forget too much. So it is proper, with tails that claim almost nothing.
  template <ModelState State>
  void set_forgotten_noise([[maybe_unused]] const State& state) {
    if constexpr (EstimatesNoise<State>) {
      constexpr T degrees = 0.25;
      const auto& counts = state.row_counts();
      if (!counts.has_forgotten() || counts.count() <= state.flat_count()) return;
      for (Index k = 0; k < means.size(); ++k) {
        auto seen = state.residuals(k);
        seen.count += degrees - state.noise().degrees_of_freedom(seen);
        noise_variances(k) = state.noise().variance(seen);
      }
      shape = S(degrees);
    }
  }

  /// Infinite if it is unknown. Under the Jeffreys prior, rows that fit exactly leave the noise
  /// improper, and not at 0.
  [[nodiscard]] BLR_INLINE T squared_scale(Index k) const {
    const T product = noise_variances(k) * variance;
    const bool is_known = product > 0 && product <= T{std::numeric_limits<Scalar>::max()};
    return is_known && has_mean(k) ? product : infinity;
  }

  [[nodiscard]] BLR_INLINE auto distribution() const {
    if constexpr (Several) {
      Vector<Scalar> locations(means.size());
      Vector<Scalar> squared_scales(means.size());
      for (Index k = 0; k < means.size(); ++k) {
        locations(k) = location(k);
        squared_scales(k) = static_cast<Scalar>(squared_scale(k));
      }
      return Batch<Scalar, S>(std::move(locations), std::move(squared_scales), shape);
    } else {
      const T squared = squared_scale(0);
      return squared < infinity ? Univariate<Scalar, S>(location(0), squared, shape)
                                : Univariate<Scalar, S>::improper(location(0), shape);
    }
  }

 private:
  BLR_INLINE static S any_shape() {
    if constexpr (HasDegreesOfFreedom<S>) {
      return S(1);
    } else {
      return S();
    }
  }

  [[nodiscard]] BLR_INLINE bool has_mean(Index k) const {
    return std::isfinite(static_cast<Scalar>(means(k)));
  }
  [[nodiscard]] BLR_INLINE Scalar location(Index k) const {
    return has_mean(k) ? static_cast<Scalar>(means(k)) : 0;
  }
};

}  // namespace blr::detail
