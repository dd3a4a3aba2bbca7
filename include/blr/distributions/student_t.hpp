#pragma once

#include <cmath>
#include <limits>
#include <random>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/distributions/special/student_t_tails.hpp"
#include "blr/distributions/special/tails.hpp"
#include "blr/distributions/univariate.hpp"
#include "blr/distributions/variates/gamma_variate.hpp"

namespace blr::inline BLR_ABI {

/// The standard Student-t distribution with ν degrees of freedom, as a `Shape`.
template <Real T>
class StudentShape {
 public:
  using Scalar = T;

  /// ν need not be whole, but it must be positive and finite.
  BLR_INLINE explicit StudentShape(T degrees_of_freedom) : nu_(degrees_of_freedom) {
    detail::require("StudentShape", detail::check_positive("the degrees of freedom", nu_));
  }

  [[nodiscard]] T degrees_of_freedom() const { return nu_; }

  [[nodiscard]] T cdf(T z) const {
    return detail::symmetric_cdf(z, detail::StudentTails<T>(nu_)(std::abs(z)).mass);
  }

  [[nodiscard]] T quantile(T probability) const {
    return detail::symmetric_quantile(probability, [this](detail::Split<T> target) {
      return detail::StudentTails<T>(nu_).magnitude(target);
    });
  }

  [[nodiscard]] T half_width(T mass) const {
    return detail::StudentTails<T>(nu_).magnitude(detail::Split<T>::from_below(mass));
  }

  [[nodiscard]] T variance_factor() const {
    return nu_ > 2 ? nu_ / (nu_ - 2) : std::numeric_limits<T>::infinity();
  }

  /// With d the dimension: log Γ((ν + d)/2) - log Γ(ν/2) - d/2 log νπ
  /// - (ν + d)/2 log(1 + squared_distance / ν).
  [[nodiscard]] T log_density(T squared_distance, Index dimension) const {
    return log_density_at(std::sqrt(squared_distance), static_cast<T>(dimension));
  }

  [[nodiscard]] T log_pdf(T z) const { return log_density_at(z, 1); }

  /// The root of ν / χ², for a draw χ² with ν degrees of freedom.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] T draw_scale(Rng& rng) const {
    return detail::root_over_gamma(nu_ / 2, nu_ / 2, rng);
  }

 private:
  [[nodiscard]] T log_density_at(T distance, T dimension) const {
    return detail::student_log_peak(nu_, dimension) -
           (nu_ + dimension) / 2 * detail::log1p_square(distance, nu_);
  }

  T nu_;
};

/// `StudentT<double>(centre, squared_scale, StudentShape(degrees_of_freedom))`.
template <Real Scalar>
using StudentT = Univariate<Scalar, StudentShape<Wide<Scalar>>>;

/// `StudentTBatch<double>(centres, squared_scales, StudentShape(degrees_of_freedom))`.
template <Real Scalar>
using StudentTBatch = Batch<Scalar, StudentShape<Wide<Scalar>>>;

}  // namespace blr
