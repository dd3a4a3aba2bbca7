#pragma once

// `observe`: a forecast, and then the update. Where the state can, its rotations report the
// forecast as they go; otherwise the row is projected first.

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>

#include "blr/factor/innovation.hpp"
#include "blr/models/forecast.hpp"
#include "blr/models/observe_calls.hpp"
#include "blr/models/predictor.hpp"

namespace blr::inline BLR_ABI::detail {

template <class State>
concept ReportsInnovation = requires(State state, typename State::Row& row,
                                     typename State::T weight,
                                     Innovation<typename State::T> innovation) {
  state.can_report_innovation();
  state.learn(row, weight, innovation);
};

template <Real Scalar, FeatureMap Map, ModelState State>
class Observer : public Predictor<Scalar, Map, State>,
                 public ObserveCalls<Observer<Scalar, Map, State>, Scalar, Map,
                                     typename Predictor<Scalar, Map, State>::Prediction,
                                     HasSeveralTargets<State>> {
  using T = Wide<Scalar>;
  using Base = Predictor<Scalar, Map, State>;
  using S = typename State::S;
  using Forecast = typename Base::Prediction;
  static constexpr bool has_several = HasSeveralTargets<State>;
  friend ObserveCalls<Observer, Scalar, Map, Forecast, has_several>;

 protected:
  using Row = typename State::Row;
  using Base::Base;
  using Base::state;
  using Base::target_count;

  /// `learn_filled(row, weight)` takes the place of the state's own update.
  template <InputFor<Map> X, class Y, OneWeight W, std::copyable Guard, Class Learn>
  MaybeFault observe_by(const X& x, const Y& y, W weight, Guard guard,
                        std::optional<Forecast>& result, const Learn& learn_filled) {
    return with_row(x, y, weight, result, [&](Row& row, auto counted) {
      return forecast_then_learn(row, counted, guard, result, learn_filled);
    });
  }

 private:
  using Moments = ForecastMoments<Scalar, S, has_several>;

  template <InputFor<Map> X, class Y, OneWeight W, std::copyable Guard>
  BLR_INLINE MaybeFault observe_row(const X& x, const Y& y, W weight, Guard guard,
                                    std::optional<Forecast>& result) {
    return with_row(x, y, weight, result, [&](Row& row, auto counted) BLR_INLINE_LAMBDA {
      if constexpr (std::same_as<Guard, NoGuard> && ReportsInnovation<State>) {
        if (state().can_report_innovation() && !this->check_posteriors()) [[likely]] {
          Moments moments(target_count());
          moments.set_noise(state());
          if (has_moderate_targets(row, moments)) [[likely]] {
            return learn_with_innovation(row, counted, moments, result);
          }
        }
      }
      return forecast_then_learn(row, counted, guard, result, [this](Row& filled, auto given) {
        return learn_row(state(), filled, given);
      });
    });
  }

  /// Checks and fills a row, and calls `take(row, weight)` unless its weight is 0.
  template <InputFor<Map> X, class Y, OneWeight W, Class Take>
  BLR_INLINE MaybeFault with_row(const X& x, const Y& y, W weight, std::optional<Forecast>& result,
                                 const Take& take) {
    Row row(this->row_size());
    const auto refuse = [](const Fault& fault) { return MaybeFault(fault); };
    const auto absorb = [&](auto counted) BLR_INLINE_LAMBDA { return take(row, counted); };
    if constexpr (has_several) {
      if (const MaybeFault fault = this->check_targets(y)) return fault;
      if (const MaybeFault fault = this->learn(x, y, weight, row, refuse, absorb)) return fault;
    } else {
      const auto target = Base::single(static_cast<T>(y));
      if (const MaybeFault fault = this->learn(x, target, weight, row, refuse, absorb)) {
        return fault;
      }
    }
    if (static_cast<T>(weight.value) == 0) result = Moments(target_count()).distribution();
    return std::nullopt;
  }

  [[nodiscard]] BLR_INLINE T target_in(Row& row, [[maybe_unused]] Index k) const {
    if constexpr (IsSparseRow<Row>) {
      return row.target;
    } else {
      return row.values()[this->size() + k];
    }
  }

  // The mean is then y less its innovation, and so has the rounding of y: here under 2⁻³⁴ σ.
  [[nodiscard]] BLR_INLINE bool has_moderate_targets(Row& row, const Moments& moments) const {
    constexpr T most = 0x1p36;
    for (Index k = 0; k < target_count(); ++k) {
      const T target = target_in(row, k);
      if (!(target * target < most * moments.noise_variances(k))) return false;
    }
    return true;
  }

  BLR_INLINE MaybeFault learn_with_innovation(Row& row, CountedWeight<T> weight, Moments& moments,
                                              std::optional<Forecast>& result) {
    const Innovation<T> innovation{this->size(), moments.means.data(), &moments.variance};
    if (const MaybeFault fault = state().learn(row, weight, innovation)) return fault;
    for (Index k = 0; k < target_count(); ++k) {
      moments.means(k) = target_in(row, k) - moments.means(k);
    }
    // The forecast is for one of the rows that are counted, and not for their mean.
    if (weight.count > 1) moments.variance += 1 / weight.precision - 1 / weight.total();
    result = moments.distribution();
    return std::nullopt;
  }

  template <std::copyable Weight, std::copyable Guard, Class Learn>
  MaybeFault forecast_then_learn(Row& row, Weight weight, [[maybe_unused]] Guard guard,
                                 std::optional<Forecast>& result, const Learn& learn_filled) {
    Moments moments(target_count());
    const MaybeFault unanswered = project_before(row, 1 / precision_of(weight), moments);
    if (unanswered && !is_passing(unanswered->status)) return unanswered;
    if constexpr (std::same_as<Guard, NoGuard>) {
      if (const MaybeFault fault = learn_filled(row, weight)) return fault;
    } else {
      const OutlierWeighing weighing = weigh(*guard, row, moments);
      if (weighing.weight < 1) {
        // The whole variance of the forecast grows, since the weights may be most of it.
        const T share = 1 / precision_of(weight) + moments.variance * (1 / T{weighing.weight} - 1);
        precision_of(weight) = std::max(1 / share, std::numeric_limits<T>::min());
      }
      if (const MaybeFault fault = learn_filled(row, weight)) return fault;
      weighing.commit(*guard);
    }
    result = moments.distribution();
    return std::nullopt;
  }

  static T& precision_of(T& weight) { return weight; }
  static T& precision_of(CountedWeight<T>& weight) { return weight.precision; }

  /// More rows may mend these, so they must not stop the update. It refuses a bad row itself.
  static bool is_passing(Status status) {
    return status == Status::undetermined || status == Status::digits_lost ||
           status == Status::overflow;
  }

  /// Sets as much of the moments as is known.
  MaybeFault project_before(Row& row, T noise_share, Moments& moments) const {
    if (const MaybeFault fault = state().check_determined()) return fault;
    const auto gaussian = state().gaussian();
    // A projection overwrites its row.
    Row copy(this->row_size());
    if constexpr (IsSparseRow<Row>) {
      copy = row;
    } else {
      std::copy_n(row.values(), this->row_size(), copy.values());
    }
    T quadratic_form = 0;
    if (const MaybeFault fault = gaussian.project(copy, quadratic_form)) return fault;
    const MaybeFault fault = this->check_posteriors();
    if (!fault) {
      moments.set_noise(state());
    } else if (fault->status == Status::undetermined) {
      moments.set_forgotten_noise(state());
    }
    for (Index k = 0; k < target_count(); ++k) moments.means(k) = gaussian.fitted(copy, k);
    moments.variance = quadratic_form + noise_share;
    return fault;
  }

  /// With several targets, the wildest decides.
  OutlierWeighing weigh(const OutlierGuard& guard, Row& row, const Moments& moments) const {
    T largest = 0;
    for (Index k = 0; k < target_count(); ++k) {
      const T residual = target_in(row, k) - moments.means(k);
      largest = std::max(largest, residual / moments.squared_scale(k) * residual);
    }
    T degrees = Moments::infinity;
    if constexpr (HasDegreesOfFreedom<S>) degrees = moments.shape.degrees_of_freedom();
    return OutlierWeighing::of(guard, static_cast<double>(largest), static_cast<double>(degrees));
  }
};

}  // namespace blr::detail
