#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/univariate.hpp"

namespace blr::inline BLR_ABI {

/// Many `Univariate` distributions of one shape, with nothing said about how they covary. See
/// `NormalBatch` and `StudentTBatch`.
///
/// `mean()`, `variance()` and `operator[]` cost O(1). `stddev()`, `scale()` and `interval(p)` build
/// new vectors in O(size), so call them outside a loop.
template <Real Scalar, Shape S>
class Batch {
  using Work = typename S::Scalar;
  using Values = Vector<Scalar>;

 public:
  /// The sizes must agree. The caller guarantees that the locations are finite, and the squared
  /// scales not negative. An infinite one is that of an improper forecast.
  Batch(Values location, Values squared_scale, S shape = {})
      : location_(std::move(location)), squared_scale_(std::move(squared_scale)), shape_(shape) {
    detail::require("Batch",
                    detail::check_size("the number of squared scales", squared_scale_.size(),
                                       "it must equal the number of locations,", size()));
    if (variance_is_squared_scale()) return;
    if (const Work factor = shape_.variance_factor();
        std::same_as<Scalar, Work> && std::isfinite(factor)) {
      variance_ = squared_scale_ * static_cast<Scalar>(factor);
    } else {
      variance_ = wide_variance().template cast<Scalar>();
    }
  }

  [[nodiscard]] Index size() const { return location_.size(); }

  /// The centres, as in `Univariate::mean`. A temporary batch hands its vector over.
  [[nodiscard]] const Values& mean() const& { return location_; }
  [[nodiscard]] Values mean() && { return std::move(location_); }
  [[nodiscard]] Values mean() const&& { return location_; }

  [[nodiscard]] const Values& variance() const& {
    return variance_is_squared_scale() ? squared_scale_ : variance_;
  }
  [[nodiscard]] Values variance() && {
    return std::move(variance_is_squared_scale() ? squared_scale_ : variance_);
  }
  [[nodiscard]] Values variance() const&& { return variance(); }

  [[nodiscard]] Values stddev() const {
    if constexpr (std::same_as<Scalar, Work>) {
      return roots(variance());
    } else {
      return variance_is_squared_scale() ? scale() : roots(wide_variance());
    }
  }
  [[nodiscard]] Values scale() const { return roots(squared_scale_.template cast<Work>()); }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// Each element's own central interval, not a simultaneous band. A probability outside [0, 1] is
  /// an error.
  [[nodiscard]] Interval<Values> interval(Work probability) const {
    detail::require("interval", detail::check_probability(probability));
    const Work half_width = shape_.half_width(probability);
    Interval<Values> bounds{Values(size()), Values(size())};
    for (Index i = 0; i < size(); ++i) {
      const Work reach = detail::scale_keeping_zero(std::sqrt(Work{squared_scale_(i)}), half_width);
      bounds.lower(i) = static_cast<Scalar>(location_(i) - reach);
      bounds.upper(i) = static_cast<Scalar>(location_(i) + reach);
    }
    return bounds;
  }

  /// An index outside the batch is an error.
  [[nodiscard]] Univariate<Scalar, S> operator[](Index index) const {
    detail::require("Batch::operator[]", detail::check_index(index, size()));
    if (std::isinf(squared_scale_(index))) {
      return Univariate<Scalar, S>::improper(location_(index), shape_);
    }
    return {location_(index), squared_scale_(index), shape_};
  }

 private:
  [[nodiscard]] bool variance_is_squared_scale() const { return shape_.variance_factor() == 1; }

  [[nodiscard]] auto wide_variance() const {
    return squared_scale_.unaryExpr([factor = shape_.variance_factor()](Scalar squared_scale) {
      return detail::scale_keeping_zero(Work{squared_scale}, factor);
    });
  }

  // Taken in the working type: Eigen's float root is approximate and flushes tiny values to zero.
  template <class Derived>
  [[nodiscard]] static Values roots(const Eigen::MatrixBase<Derived>& squares) {
    return squares.cwiseSqrt().template cast<Scalar>();
  }

  Values location_;
  Values squared_scale_;
  Values variance_;  // empty where it would repeat squared_scale_
  [[no_unique_address]] S shape_;
};

}  // namespace blr
