#pragma once

// The forms of `observe`, for a model and for a window on one.

#include <concepts>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>

#include "blr/models/outlier_guard.hpp"
#include "blr/models/row_weights.hpp"
#include "blr/models/wrong_inputs.hpp"

namespace blr::inline BLR_ABI::detail {

struct NoGuard {};

/// A number, or a vector of them if there are several targets.
template <class Y, bool Several>
concept TargetsOfRow = (Several && Numbers<Y>) ||
                       (!Several && std::convertible_to<const Y&, double>);

/// `Self` has `observe_row(x, y, weight, guard, result)`, which returns a MaybeFault.
template <class Self, Real Scalar, FeatureMap Map, std::movable Prediction, bool Several>
class ObserveCalls {
  using One = BracedInput<Map, Scalar>;
  using Braced = std::conditional_t<Several, std::initializer_list<Wide<Scalar>>, Wide<Scalar>>;
  using Result = std::optional<Prediction>;

 public:
  /// Learns the row as `update` does, with its errors, and returns what `predict` gave before it,
  /// at the row's precision. Where there was no prediction yet, and for a weight of 0, the forecast
  /// is improper: its variance is infinite and its `log_pdf` is 0.
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced, OneWeight W = UnitWeight>
  Prediction observe(const X& x, const Y& y, W weight = {}) {
    return observed(x, y, weight, NoGuard());
  }

  /// The same, but a spike gets little weight.
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced>
  Prediction observe(const X& x, const Y& y, OutlierGuard& guard) {
    return observed(x, y, UnitWeight(), &guard);
  }
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced, OneWeight W>
  Prediction observe(const X& x, const Y& y, W weight, OutlierGuard& guard) {
    return observed(x, y, weight, &guard);
  }

  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced>
  [[nodiscard]] Status try_observe(const X& x, const Y& y, Result& result) {
    return try_observe(x, y, UnitWeight(), result);
  }
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced, OneWeight W>
  [[nodiscard]] Status try_observe(const X& x, const Y& y, W weight, Result& result) {
    return status_of(self().observe_row(x, y, weight, NoGuard(), result));
  }
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced>
  [[nodiscard]] Status try_observe(const X& x, const Y& y, OutlierGuard& guard, Result& result) {
    return try_observe(x, y, UnitWeight(), guard, result);
  }
  template <InputFor<Map> X = One, TargetsOfRow<Several> Y = Braced, OneWeight W>
  [[nodiscard]] Status try_observe(const X& x, const Y& y, W weight, OutlierGuard& guard,
                                   Result& result) {
    return status_of(self().observe_row(x, y, weight, &guard, result));
  }

  void observe(const NotInputFor<Map> auto&, const auto&...) BLR_WRONG_INPUT;

 private:
  Self& self() { return static_cast<Self&>(*this); }

  template <InputFor<Map> X, TargetsOfRow<Several> Y, OneWeight W, std::copyable Guard>
  BLR_INLINE Prediction observed(const X& x, const Y& y, W weight, Guard guard) {
    Result result;
    require("observe", self().observe_row(x, y, weight, guard, result));
    return *std::move(result);
  }
};

}  // namespace blr::detail
