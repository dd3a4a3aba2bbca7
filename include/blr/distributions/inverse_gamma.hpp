#pragma once

#include <cmath>
#include <limits>
#include <random>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/distributions/special/gamma_tails.hpp"
#include "blr/distributions/special/tails.hpp"
#include "blr/distributions/variates/gamma_variate.hpp"

namespace blr::inline BLR_ABI {

/// The distribution of an unknown noise variance. With shape a and scale b its density is
/// b^a x^(-a-1) exp(-b/x) / Γ(a).
///
/// A zero scale is a point mass at 0, which is what data without any noise give. No call allocates.
/// NaN as an argument, or a probability outside [0, 1], is an error.
template <Real Scalar>
class InverseGamma {
  using Work = Wide<Scalar>;
  using Split = detail::Split<Work>;
  static constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();

 public:
  /// Both must be finite, the shape positive and the scale not negative.
  InverseGamma(Work shape, Work scale) : shape_(shape), scale_(scale) {
    detail::require("InverseGamma", detail::check_positive("the shape", shape));
    detail::require("InverseGamma", detail::check_not_negative("the scale", scale));
  }

  [[nodiscard]] Scalar shape() const { return static_cast<Scalar>(shape_); }
  [[nodiscard]] Scalar scale() const { return static_cast<Scalar>(scale_); }

  /// b / (a - 1), or infinity if a <= 1.
  [[nodiscard]] Scalar mean() const { return scale_over(shape_ - 1); }

  /// b / (a + 1).
  [[nodiscard]] Scalar mode() const { return scale_over(shape_ + 1); }

  /// mean / √(a - 2), or infinity if a <= 2.
  [[nodiscard]] Scalar stddev() const {
    return scale_over(shape_ > 2 ? (shape_ - 1) * std::sqrt(shape_ - 2) : 0);
  }
  [[nodiscard]] Scalar variance() const { return stddev() * stddev(); }

  /// The interval that holds this probability, with equal tails.
  [[nodiscard]] Interval<Scalar> interval(Work probability) const {
    detail::require("interval", detail::check_probability(probability));
    const Work tail = (1 - probability) / 2;
    return {from_gamma(Split::from_above(tail)), from_gamma(Split::from_below(tail))};
  }

  /// P(X <= x).
  [[nodiscard]] Scalar cdf(Work x) const {
    detail::require("cdf", detail::check_not_nan("x", x));
    if (scale_ == 0) return x < 0 ? Scalar{0} : Scalar{1};
    if (x <= 0) return 0;
    return static_cast<Scalar>(detail::gamma_tails(shape_, scale_ / x).mass.above);
  }

  /// The inverse of `cdf`; infinite at 1 and past the scalar's range.
  [[nodiscard]] Scalar quantile(Work probability) const {
    detail::require("quantile", detail::check_probability(probability));
    return from_gamma(Split::from_above(probability));
  }

  /// For a point mass, infinity at 0 and minus infinity elsewhere.
  [[nodiscard]] Scalar log_pdf(Work x) const {
    detail::require("log_pdf", detail::check_not_nan("x", x));
    if (scale_ == 0 && x == 0) return infinity;
    if (scale_ == 0 || x <= 0) return -infinity;
    return static_cast<Scalar>(detail::gamma_log_peak(shape_) -
                               detail::gamma_deviance(shape_, scale_ / x) - std::log(x));
  }

  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Scalar sample(Rng& rng) const {
    const Work root = detail::root_over_gamma(scale_, shape_, rng);
    return scale_ == 0 ? 0 : static_cast<Scalar>(root * root);
  }

 private:
  [[nodiscard]] Scalar scale_over(Work divisor) const {
    if (scale_ == 0) return 0;
    return divisor > 0 ? static_cast<Scalar>(scale_ / divisor) : infinity;
  }

  // b / X has the gamma distribution, so X's lower tail is the gamma's upper one.
  [[nodiscard]] Scalar from_gamma(Split target) const {
    return scale_over(detail::gamma_quantile(shape_, target));
  }

  Work shape_;
  Work scale_;
};

}  // namespace blr
