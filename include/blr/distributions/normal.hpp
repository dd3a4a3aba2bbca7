#pragma once

#include <random>

#include "blr/core/types.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/distributions/special/normal_tails.hpp"
#include "blr/distributions/special/tails.hpp"
#include "blr/distributions/univariate.hpp"

namespace blr::inline BLR_ABI {

/// The standard normal distribution, as a `Shape`.
template <Real T>
struct NormalShape {
  using Scalar = T;

  [[nodiscard]] static T cdf(T z) { return detail::normal_cdf(z); }

  [[nodiscard]] static T quantile(T probability) {
    return detail::symmetric_quantile(probability, detail::normal_magnitude<T>);
  }

  [[nodiscard]] static T half_width(T mass) {
    return detail::normal_magnitude(detail::Split<T>::from_below(mass));
  }

  [[nodiscard]] static constexpr T variance_factor() { return 1; }

  /// -(squared_distance + dimension log 2π) / 2.
  [[nodiscard]] static constexpr T log_density(T squared_distance, Index dimension) {
    return -(squared_distance + static_cast<T>(dimension) * detail::log_two_pi<T>) / 2;
  }

  [[nodiscard]] static constexpr T log_pdf(T z) { return log_density(z * z, 1); }

  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] static constexpr T draw_scale(Rng& /*rng*/) {
    return 1;
  }
};

/// `Normal<double>(mean, variance)`.
template <Real Scalar>
using Normal = Univariate<Scalar, NormalShape<Wide<Scalar>>>;

/// `NormalBatch<double>(means, variances)`.
template <Real Scalar>
using NormalBatch = Batch<Scalar, NormalShape<Wide<Scalar>>>;

}  // namespace blr
