#pragma once

#include <cmath>
#include <limits>
#include <random>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/variates/ziggurat.hpp"

namespace blr::inline BLR_ABI {

/// The distribution of location + scale * Z, where Z has the shape S. See `Normal` and `StudentT`.
///
/// A zero scale is a point mass. No call allocates. Arguments and arithmetic are at least double,
/// so a float distribution can be asked about a probability of 1 - 1e-12. NaN as an argument, or a
/// probability outside [0, 1], is an error.
template <Real Scalar, Shape S>
class Univariate {
  using Work = typename S::Scalar;

 public:
  /// Both numbers must be finite, and the squared scale not negative.
  BLR_INLINE Univariate(Scalar location, Work squared_scale, S shape = {})
      : location_(location), squared_scale_(squared_scale), shape_(shape) {
    detail::require("Univariate", detail::check_finite("the location", location));
    detail::require("Univariate", detail::check_not_negative("the squared scale", squared_scale));
  }

  /// What `observe` returns where nothing could be predicted yet. Its variance is infinite, and it
  /// has unit density everywhere, as a flat prior has in the evidence.
  [[nodiscard]] static Univariate improper(Scalar location, S shape = {}) {
    Univariate flat(location, 0, shape);
    flat.squared_scale_ = std::numeric_limits<Work>::infinity();
    return flat;
  }
  [[nodiscard]] bool is_proper() const { return !std::isinf(squared_scale_); }

  /// The centre, which is also the median and the mode. It is returned even for a Student-t with
  /// at most one degree of freedom, which has no expectation.
  [[nodiscard]] Scalar mean() const { return location_; }

  /// scale² for a Normal. For a Student-t, scale² ν / (ν - 2), or infinity if ν <= 2.
  [[nodiscard]] Scalar variance() const { return static_cast<Scalar>(wide_variance()); }
  [[nodiscard]] Scalar stddev() const { return static_cast<Scalar>(std::sqrt(wide_variance())); }
  [[nodiscard]] Scalar scale() const { return static_cast<Scalar>(wide_scale()); }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// The central interval that holds this probability.
  [[nodiscard]] Interval<Scalar> interval(Work probability) const {
    detail::require("interval", detail::check_probability(probability));
    const Work half_width = shape_.half_width(probability);
    return {from_standard(-half_width), from_standard(half_width)};
  }

  /// P(X <= x).
  [[nodiscard]] Scalar cdf(Work x) const {
    detail::require("cdf", detail::check_not_nan("x", x));
    if (squared_scale_ == 0) return x < location_ ? Scalar{0} : Scalar{1};
    if (!is_proper()) return Scalar{0.5};
    return static_cast<Scalar>(shape_.cdf(to_standard(x)));
  }

  /// The inverse of `cdf`; infinite at 0, at 1 and past the scalar's range.
  [[nodiscard]] Scalar quantile(Work probability) const {
    detail::require("quantile", detail::check_probability(probability));
    return from_standard(shape_.quantile(probability));
  }

  /// For a point mass, infinity at the point and minus infinity elsewhere.
  [[nodiscard]] Scalar log_pdf(Work x) const {
    constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();
    detail::require("log_pdf", detail::check_not_nan("x", x));
    if (squared_scale_ == 0) return x == location_ ? infinity : -infinity;
    if (!is_proper()) return 0;
    return static_cast<Scalar>(shape_.log_pdf(to_standard(x)) - std::log(wide_scale()));
  }

  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Scalar sample(Rng& rng) const {
    const Work normal = detail::standard_normal(rng);
    return from_standard(detail::scale_keeping_zero(normal, shape_.draw_scale(rng)));
  }

 private:
  [[nodiscard]] Work wide_scale() const { return std::sqrt(squared_scale_); }

  [[nodiscard]] Work wide_variance() const {
    return detail::scale_keeping_zero(squared_scale_, shape_.variance_factor());
  }

  [[nodiscard]] Work to_standard(Work x) const { return (x - location_) / wide_scale(); }

  [[nodiscard]] Scalar from_standard(Work z) const {
    if (z == 0) return location_;
    return static_cast<Scalar>(location_ + detail::scale_keeping_zero(wide_scale(), z));
  }

  Scalar location_;
  Work squared_scale_;  // a float can hold a scale whose square it cannot
  [[no_unique_address]] S shape_;
};

}  // namespace blr
