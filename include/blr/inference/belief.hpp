#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/checks.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/inference/information_factor.hpp"
#include "blr/inference/noise_readings.hpp"
#include "blr/inference/prior_forms.hpp"
#include "blr/linalg/conditioning.hpp"

namespace blr::detail {

/// A factor with what turns it into a distribution: the weights have the scale matrix
/// noise_variance · A⁻¹.
template <Shape S>
struct Reading {
  ConstTriangleView<typename S::Scalar> factor;
  typename S::Scalar noise_variance;
  S shape;
};

/// A prior, a noise model and all the rows so far.
template <Real Scalar, int Size, NoiseModel Noise>
class Belief {
  using T = Wide<Scalar>;
  using Factor = InformationFactor<Scalar, Size>;

 public:
  using Row = typename Factor::Row;
  using S = typename NoiseReading<T, Noise>::Shape;

  template <class Prior>
  requires PriorForm<Prior> || is_posterior<Prior, HasDegreesOfFreedom<S>> Belief(
      Index features, const Prior& prior, const Noise& noise, const char* function)
      : noise_(function, noise), factor_(features), prior_(features + 1) {
    require(function, write_prior(prior, prior_.view(), noise_.prior_scale()));
    if (!recompute_trace(prior_.view())) {
      raise(function, {Status::overflow, "the prior overflows the scalar type", std::nullopt,
                       "choose units nearer to 1"});
    }
    copy_triangle(prior_.view(), factor_.triangle());
    flat_count_ = std::count(prior_.view().pivots(), prior_.view().pivots() + features, T{0});
    is_determined_ = flat_count_ == 0;
  }

  [[nodiscard]] Index size() const { return factor_.size(); }
  [[nodiscard]] std::int64_t count() const { return factor_.count(); }
  [[nodiscard]] const Factor& factor() const { return factor_; }
  [[nodiscard]] ConstTriangleView<T> prior_factor() const { return prior_.view(); }
  [[nodiscard]] const NoiseReading<T, Noise>& noise() const { return noise_; }
  [[nodiscard]] Index flat_count() const { return flat_count_; }

  /// As in InformationFactor.
  template <class... Data>
  requires requires(Factor factor, Data&&... data) { factor.absorb(data...); }
  [[nodiscard]] BLR_INLINE bool absorb(Data&&... data) {
    if (!factor_.absorb(data...)) return false;
    if (!is_determined_) [[unlikely]] {
      review();
    }
    return true;
  }

  [[nodiscard]] BLR_INLINE ConstTriangleView<T> determined_factor(const char* function) const {
    if (!is_determined_) raise_undetermined(function);
    return factor_.triangle();
  }

  [[nodiscard]] BLR_INLINE Reading<S> posterior(const char* function) const {
    const ConstTriangleView<T> factor = determined_factor(function);
    const Residuals<T> seen = residuals();
    require(function, noise_.check(seen));
    const T variance = noise_.variance(seen);
    if (variance < std::numeric_limits<Scalar>::min()) [[unlikely]] {
      require_negligible(variance, function);
    }
    return {factor, variance, noise_.shape(seen)};
  }

  [[nodiscard]] Reading<S> prior(const char* function) const {
    const NoiseReading<T, Noise> noise = noise_.undiscounted();
    if (flat_count_ > 0 || noise.check({})) {
      raise(function, {Status::undetermined, "the prior is improper", std::nullopt,
                       "a flat prior, a flat intercept or noise::jeffreys has no distribution"});
    }
    return {prior_.view(), noise.variance({}), noise.shape({})};
  }

  [[nodiscard]] T noise_variance(const char* function) const {
    return HasDegreesOfFreedom<S> ? posterior(function).noise_variance : noise_.prior_scale();
  }

  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const requires
      HasDegreesOfFreedom<S> {
    static_cast<void>(posterior(function));
    return noise_.template distribution<Scalar>(residuals());
  }

  void discount(T degrees, const char* function) requires HasDegreesOfFreedom<S> {
    require(function, check_not_negative("the discount", degrees));
    const T available = posterior(function).shape.degrees_of_freedom();
    if (degrees >= available) {
      raise(function, {Status::out_of_range, "the discount", degrees,
                       "it must be below the degrees of freedom,", available});
    }
    noise_.discount(degrees);
  }

  /// log p(y) = the noise's part + (Σ log w + log det A0 - log det AN) / 2. Only an intercept may
  /// be flat.
  [[nodiscard]] T log_evidence(bool has_intercept, const char* function) const {
    if (flat_count_ > (has_intercept ? 1 : 0)) {
      raise(function, {Status::undetermined, "the prior is flat", std::nullopt,
                       "the evidence needs a proper prior on every weight but the intercept"});
    }
    const ConstTriangleView<T> factor = posterior(function).factor;
    T logs = factor_.log_weight_sum();
    for (Index i = 0; i < size(); ++i) {
      const T before = prior_.view().pivots()[i];
      if (!factor.is_exact(i)) {
        logs += (before > 0 ? std::log(before) : 0) - std::log(factor.pivots()[i]);
      }
    }
    return noise_.log_evidence(residuals()) + logs / 2;
  }

 private:
  [[nodiscard]] BLR_INLINE Residuals<T> residuals() const {
    return {factor_.effective_count() - static_cast<T>(flat_count_),
            factor_.triangle().pivots()[size()]};
  }

  // The flat directions come first. Once they are determined, more rows cannot undo it.
  BLR_NOINLINE void review() {
    is_determined_ = has_full_rank<Scalar, T>(factor_.triangle(), flat_count_, count());
  }

  // A noise variance may underflow only if it is also lost in the rounding of the targets.
  BLR_COLD void require_negligible(T variance, const char* function) const {
    const ConstTriangleView<T> factor = factor_.triangle();
    T target_norm = std::sqrt(variance);
    for (Index i = 0; i < size(); ++i) {
      if (factor.is_exact(i)) continue;
      target_norm = std::hypot(target_norm, std::sqrt(factor.pivots()[i]) * factor.row(i)[size()]);
    }
    const T rounding = target_norm * std::numeric_limits<Scalar>::epsilon();
    if (target_norm > 0 && rounding * rounding < std::numeric_limits<Scalar>::min()) {
      raise(function, {Status::overflow, "the noise variance underflows the scalar type",
                       std::nullopt, "choose units nearer to 1"});
    }
  }

  [[noreturn]] BLR_COLD void raise_undetermined(const char* function) const {
    if (count() < flat_count_) {
      raise(function,
            {Status::undetermined, "the weights are undetermined: the number of rows",
             reported(count()), "use a proper prior, or as many rows as it has flat weights,",
             reported(flat_count_)});
    }
    raise(function, {Status::undetermined, "the weights are undetermined", std::nullopt,
                     "under a flat prior no feature may be, within rounding, a combination of the "
                     "others, so add varied rows, centre the inputs or use a proper prior"});
  }

  NoiseReading<T, Noise> noise_;
  Index flat_count_ = 0;
  bool is_determined_ = false;
  Factor factor_;
  Triangle<T, add_sizes(Size, 1)> prior_;
};

}  // namespace blr::detail
