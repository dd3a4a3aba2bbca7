#pragma once

#include <concepts>
#include <random>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// The standard form of a symmetric family: a standard normal vector times a random scale.
/// Location and scale are added by `Univariate`, `Batch` and the multivariate distributions, which
/// also check the arguments: a shape takes them on trust.
template <class S>
concept Shape = std::copyable<S> && Real<typename S::Scalar> &&
    requires(const S shape, typename S::Scalar value, Index dimension, std::mt19937& rng) {
  { shape.cdf(value) } -> std::same_as<typename S::Scalar>;
  { shape.quantile(value) } -> std::same_as<typename S::Scalar>;
  // The z for which [-z, z] holds the given mass.
  { shape.half_width(value) } -> std::same_as<typename S::Scalar>;
  // The variance at unit scale; it may be infinite.
  { shape.variance_factor() } -> std::same_as<typename S::Scalar>;
  // Of the spherical form, at a squared distance from its centre.
  { shape.log_density(value, dimension) } -> std::same_as<typename S::Scalar>;
  // log_density(z * z, 1), also where that square overflows.
  { shape.log_pdf(value) } -> std::same_as<typename S::Scalar>;
  // The factor by which a vector of standard normal draws is multiplied.
  { shape.draw_scale(rng) } -> std::same_as<typename S::Scalar>;
};

template <class S>
concept HasDegreesOfFreedom = requires(const S shape) {
  shape.degrees_of_freedom();
};

namespace detail {

/// size * factor, with 0 * infinity = 0, so that a point mass stays one under heavy tails.
template <Real T>
constexpr T scale_keeping_zero(T size, T factor) {
  return size == 0 ? T{0} : size * factor;
}

}  // namespace detail
}  // namespace blr
