#pragma once

// The factor holds A = σ² S0⁻¹ + ΦᵀWΦ, which gives the weights the covariance σ² A⁻¹. All that
// differs between known and unknown noise is what stands for σ², and is here.

#include <cmath>

#include "blr/core/checks.hpp"
#include "blr/distributions/normal.hpp"
#include "blr/distributions/special/log_gamma.hpp"
#include "blr/distributions/student_t.hpp"
#include "blr/state/noise.hpp"

namespace blr::inline BLR_ABI::detail {

/// The sufficient statistics of the noise variance.
template <Real T>
struct Residuals {
  T count = 0;    ///< the rows, less the flat directions of the prior
  T squares = 0;  ///< the least value of the weighted squared errors plus the prior's penalty
};

/// What a fit with Student-t noise adds to the Gaussian rows that stand for its data.
template <Real T>
struct HeavyTails {
  T inverse_degrees = 0;     ///< 1 / ν, which is 0 for Gaussian noise
  T log_evidence_shift = 0;  ///< from the evidence of those rows to that of the data
};

inline constexpr Fault improper_prior{
    Status::undetermined, "the prior is improper", std::nullopt,
    "it has no distribution, because it is flat in some direction or the noise is noise::jeffreys"};

template <Real T>
MaybeFault check_discount(T degrees, T available) {
  if (degrees < available) return std::nullopt;
  return Fault{Status::out_of_range, "the discount", degrees,
               "it must be below the degrees of freedom,", available};
}

template <Real T, NoiseModel Noise>
class NoisePosterior;

template <Real T>
class NoisePosterior<T, KnownNoise> {
 public:
  using Shape = NormalShape<T>;

  NoisePosterior(const char* function, const KnownNoise& noise)
      : variance_(static_cast<T>(noise.variance())) {
    require(function, check_representable("the noise variance", variance_));
  }

  [[nodiscard]] T prior_scale() const { return variance_; }
  [[nodiscard]] static MaybeFault check(Residuals<T> /*seen*/) { return std::nullopt; }
  [[nodiscard]] T variance(Residuals<T> /*seen*/) const { return variance_; }
  [[nodiscard]] static Shape shape(Residuals<T> /*seen*/) { return {}; }
  [[nodiscard]] NoisePosterior undiscounted() const { return *this; }
  static void forget(T /*kept*/) {}

  /// An error in the residual sum of squares matters only relative to that sum plus this.
  [[nodiscard]] T residual_floor() const { return variance_; }

  /// The part of the log evidence that depends on the noise.
  [[nodiscard]] T log_evidence(Residuals<T> seen) const {
    return -(seen.count * (log_two_pi<T> + std::log(variance_)) + seen.squares / variance_) / 2;
  }

 private:
  friend struct Layout;

  T variance_;
};

template <Real T>
class NoisePosterior<T, UnknownNoise> {
 public:
  using Shape = StudentShape<T>;

  NoisePosterior(const char* function, const UnknownNoise& noise)
      : shape_(static_cast<T>(noise.shape())), scale_(static_cast<T>(noise.scale())) {
    if (noise.shape() == 0) return;
    require(function, check_representable("the shape of the noise prior", shape_));
    require(function, check_representable("the scale of the noise prior", scale_));
  }

  [[nodiscard]] static T prior_scale() { return 1; }

  [[nodiscard]] BLR_INLINE MaybeFault check(Residuals<T> seen) const {
    if (degrees_of_freedom(seen) > 0) return std::nullopt;
    return Fault{Status::undetermined, "the noise is undetermined", std::nullopt,
                 "no residual degree of freedom is left, so add rows, forget less or use "
                 "noise::inverse_gamma"};
  }

  /// bN / aN, the reciprocal of the expected noise precision.
  [[nodiscard]] T variance(Residuals<T> seen) const {
    return scale_after(seen) / shape_after(seen);
  }
  [[nodiscard]] Shape shape(Residuals<T> seen) const { return Shape(degrees_of_freedom(seen)); }

  /// The shape of a new observation, from that of the weights. Each Student-t is a normal with a
  /// random log variance, whose own variance is about 2 (1/ν + 1/ν²), and these add.
  [[nodiscard]] BLR_INLINE Shape observation_shape(const Shape& weights) const {
    if (tails_.inverse_degrees == 0) return weights;
    const T own = 1 / weights.degrees_of_freedom();
    const T sum = own * (1 + own) + tails_.inverse_degrees * (1 + tails_.inverse_degrees);
    return Shape((1 + std::sqrt(1 + 4 * sum)) / (2 * sum));
  }
  [[nodiscard]] const HeavyTails<T>& tails() const { return tails_; }
  void set_tails(HeavyTails<T> tails) { tails_ = tails; }
  void shift_log_evidence(T change) {
    if (std::isfinite(change)) tails_.log_evidence_shift += change;
  }

  template <Real Scalar>
  [[nodiscard]] InverseGamma<Scalar> distribution(Residuals<T> seen) const {
    if (discount_ == 0) return {shape_after(seen), scale_after(seen)};
    return {degrees_of_freedom(seen) / 2, variance(seen) * degrees_of_freedom(seen) / 2};
  }

  /// The Jeffreys prior is taken to have the density 1 / σ². Under it, a perfect fit has infinite
  /// evidence.
  [[nodiscard]] T log_evidence(Residuals<T> seen) const {
    const T half = seen.count / 2;
    const T shared =
        tails_.log_evidence_shift - half * (log_two_pi<T> + std::log(scale_after(seen)));
    if (shape_ == 0) return shared + log_gamma_ratio(T{1}, half) - std::log(half);
    return shared + log_gamma_ratio(shape_, half) - shape_ * std::log1p(seen.squares / 2 / scale_);
  }

  [[nodiscard]] T degrees_of_freedom(Residuals<T> seen) const {
    return 2 * shape_ + seen.count - discount_;
  }
  void discount(T degrees) { discount_ += degrees; }
  void forget(T kept) {
    discount_ *= kept;
    tails_.log_evidence_shift *= kept;
  }
  [[nodiscard]] T residual_floor() const { return 2 * scale_; }

  [[nodiscard]] NoisePosterior undiscounted() const {
    NoisePosterior copy = *this;
    copy.discount_ = 0;
    return copy;
  }

 private:
  friend struct Layout;

  [[nodiscard]] T shape_after(Residuals<T> seen) const { return shape_ + seen.count / 2; }
  [[nodiscard]] T scale_after(Residuals<T> seen) const { return scale_ + seen.squares / 2; }

  T shape_;
  T scale_;
  T discount_ = 0;
  HeavyTails<T> tails_;
};

}  // namespace blr::detail
