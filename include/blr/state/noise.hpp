#pragma once

// The observation noise. Each function is named after its parameterisation, because a bare number
// could be any of three.

#include <concepts>

#include "blr/core/checks.hpp"
#include "blr/core/misuse.hpp"
#include "blr/core/types.hpp"
#include "blr/distributions/inverse_gamma.hpp"

namespace blr::inline BLR_ABI {

class UnknownNoise;

namespace detail {

/// Marks a number that has passed the checks of a function in blr::noise.
struct Checked {
  explicit Checked() = default;
};

template <Number Value>
long double positive(const char* function, const char* subject, Value value) {
  require(function, check_positive(subject, static_cast<long double>(value)));
  return static_cast<long double>(value);
}

}  // namespace detail

/// The noise variance σ² is given. Queries return normal distributions.
class KnownNoise {
 public:
  KnownNoise(detail::Checked /*tag*/, long double variance) : variance_(variance) {}

  KnownNoise(Number auto) BLR_MISUSE(
      "a bare number is ambiguous: write noise::variance(v), noise::stddev(s) or "
      "noise::precision(beta)");
  KnownNoise(const UnknownNoise&)
      BLR_MISUSE("this noise needs BayesianLinearRegression<Scalar, Map, UnknownNoise>");

  [[nodiscard]] long double variance() const { return variance_; }

 private:
  long double variance_;
};

/// σ² ~ InverseGamma(shape, scale), and the weights have the prior N(m0, σ² S0): **the prior
/// covariance is in units of σ²**. Queries return Student-t distributions.
class UnknownNoise {
 public:
  UnknownNoise(detail::Checked /*tag*/, long double shape, long double scale)
      : shape_(shape), scale_(scale) {}

  /// Another model's `noise_posterior()`, to go with its `posterior()` as the next prior.
  template <Real Scalar>
  UnknownNoise(const InverseGamma<Scalar>& distribution)
      : shape_(distribution.shape()),
        scale_(detail::positive("UnknownNoise", "the scale", distribution.scale())) {}

  UnknownNoise(Number auto) BLR_MISUSE("write noise::inverse_gamma(a0, b0) or noise::jeffreys()");
  UnknownNoise(const KnownNoise&)
      BLR_MISUSE("this noise needs BayesianLinearRegression<Scalar, Map, KnownNoise>");

  [[nodiscard]] long double shape() const { return shape_; }
  [[nodiscard]] long double scale() const { return scale_; }

 private:
  long double shape_;
  long double scale_;
};

template <class Noise>
concept NoiseModel = std::same_as<Noise, KnownNoise> || std::same_as<Noise, UnknownNoise>;

/// Every argument must be positive and finite.
namespace noise {

template <Number Value>
[[nodiscard]] KnownNoise variance(Value variance) {
  return {detail::Checked(), detail::positive("noise::variance", "the variance", variance)};
}

template <Number Value>
[[nodiscard]] KnownNoise stddev(Value stddev) {
  const long double value = detail::positive("noise::stddev", "the standard deviation", stddev);
  return {detail::Checked(), value * value};
}

/// σ² = 1 / beta.
template <Number Value>
[[nodiscard]] KnownNoise precision(Value beta) {
  return {detail::Checked(), 1 / detail::positive("noise::precision", "the precision", beta)};
}

/// As if 2 · shape earlier residuals had the mean square scale / shape.
template <Number A, Number B>
[[nodiscard]] UnknownNoise inverse_gamma(A shape, B scale) {
  return {detail::Checked(), detail::positive("noise::inverse_gamma", "the shape", shape),
          detail::positive("noise::inverse_gamma", "the scale", scale)};
}

/// p(σ²) ∝ 1 / σ²: the improper, scale-invariant prior.
[[nodiscard]] inline UnknownNoise jeffreys() { return {detail::Checked(), 0, 0}; }

}  // namespace noise
}  // namespace blr
