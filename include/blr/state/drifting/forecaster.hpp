#pragma once

// f at the features φ, a time h ahead, is (Fₕᵀφ)ᵀθ for today's weights θ, plus noise of the
// variance φᵀQₕφ. So a forecast is a prediction at other features, and takes no step.

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/distributions/univariate.hpp"
#include "blr/state/drifting/drifting_state.hpp"

namespace blr::inline BLR_ABI::detail {

/// The state must outlive it, and have passed `check_posterior`.
template <Real Scalar, int Size, NoiseModel Noise>
class Forecaster {
  using State = DriftingState<Scalar, Size, Noise>;
  using T = Wide<Scalar>;
  using Square = SquareMatrix<T, Size>;

 public:
  struct Moments {
    Scalar mean = 0;
    T squared_scale = 0;
  };

  explicit Forecaster(const State& state) : state_(state) {}

  /// O(D²); under a transition, a horizon that differs from the last costs O(D³ log h).
  [[nodiscard]] MaybeFault look_ahead(T horizon) {
    if (const MaybeFault fault = check_not_negative("the horizon", horizon)) return fault;
    if (horizon == horizon_) return std::nullopt;
    horizon_ = horizon;
    step_.reset();
    if (!state_.dynamics.has_transition() || horizon == 0) return std::nullopt;
    if (const MaybeFault fault = state_.dynamics.check_step(horizon)) return fault;
    const LinearStep<Square> step = state_.dynamics.transition().over(horizon);
    if (!step.transition.allFinite() || !step.covariance.allFinite()) return drift_overflow;
    step_.emplace(Step{step.transition, NoiseRoot<Square>(step.covariance)});
    return std::nullopt;
  }

  /// `noise_share` is 1 / w for an observation of weight w, and 0 for f.
  [[nodiscard]] MaybeFault project(const T* features, T noise_share, Moments& result) const {
    const Index size = state_.size();
    typename State::Row row(size + 1);
    std::copy_n(features, size, row.values());
    T gained = 0;
    if (step_) {
      gained = step_->noise.variance_along(features);
      for (Index j = 0; j < size; ++j) {
        row.values()[j] = dot(&step_->transition(0, j), features, size);
      }
    } else if (horizon_ > 0) {
      gained = horizon_ * state_.dynamics.variance_along(features);
    }
    const auto posterior = state_.posterior();
    T quadratic_form = 0;
    if (const MaybeFault fault = posterior.gaussian.project(row, quadratic_form)) return fault;
    result = {static_cast<Scalar>(posterior.gaussian.fitted(row, 0)),
              posterior.squared_scale * (quadratic_form + gained + noise_share)};
    const bool is_finite =
        std::isfinite(result.mean) && std::isfinite(static_cast<Scalar>(result.squared_scale));
    return is_finite ? std::nullopt : MaybeFault(result_overflow);
  }

 private:
  struct Step {
    Square transition;
    NoiseRoot<Square> noise;
  };

  const State& state_;
  T horizon_ = 0;
  std::optional<Step> step_;
};

/// What `observe` returns for this row: improper where there is no prediction yet.
template <Real Scalar, int Size, NoiseModel Noise>
auto one_step_forecast(const DriftingState<Scalar, Size, Noise>& state,
                       const Wide<Scalar>* features, Wide<Scalar> precision) {
  using S = typename DriftingState<Scalar, Size, Noise>::S;
  typename Forecaster<Scalar, Size, Noise>::Moments moments;
  if (precision > 0 && !state.check_posterior() &&
      !Forecaster<Scalar, Size, Noise>(state).project(features, 1 / precision, moments) &&
      moments.squared_scale > 0) {
    return Univariate<Scalar, S>(moments.mean, moments.squared_scale, state.posterior().shape);
  }
  const Scalar mean = std::isfinite(moments.mean) ? moments.mean : 0;
  if constexpr (HasDegreesOfFreedom<S>) {
    return Univariate<Scalar, S>::improper(mean, S(1));
  } else {
    return Univariate<Scalar, S>::improper(mean, S());
  }
}

}  // namespace blr::detail
