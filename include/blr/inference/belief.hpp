#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/inference/directional.hpp"
#include "blr/inference/information_factor.hpp"
#include "blr/inference/noise_readings.hpp"
#include "blr/inference/prior_forms.hpp"
#include "blr/inference/resolution.hpp"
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

/// A prior, a noise model and all the rows so far. Each reading has a check that must pass first.
template <Real Scalar, int Size, NoiseModel Noise>
class Belief {
  using T = Wide<Scalar>;
  using Factor = InformationFactor<Scalar, Size>;
  template <Real, int, NoiseModel>
  friend class Belief;

 public:
  using Row = typename Factor::Row;
  using S = typename NoiseReading<T, Noise>::Shape;

  template <class Prior>
  requires PriorForm<Prior> || is_posterior<Prior, HasDegreesOfFreedom<S>> Belief(
      Index features, const Prior& prior, const Noise& noise, const char* function,
      Index targets = 1)
      : noise_(function, noise),
        resolution_(features),
        factor_(features, targets),
        prior_(features + targets) {
    if (targets == 1) {
      require(function, write_prior(prior, prior_.view(), noise_.prior_scale()));
    } else {
      Triangle<T> single(features + 1);
      require(function, write_prior(prior, single.view(), noise_.prior_scale()));
      copy_target<T>(single.view(), features, features, prior_.view());
    }
    if (!recompute_trace(prior_.view())) {
      raise(function, {Status::overflow, "the prior overflows the scalar type", std::nullopt,
                       "choose units nearer to 1"});
    }
    copy_triangle(prior_.view(), factor_.triangle());
    flat_count_ = std::count(prior_.view().pivots(), prior_.view().pivots() + features, T{0});
    review();
  }

  /// One target of a belief that has several.
  Belief(Index features, const Belief<Scalar, Dynamic, Noise>& all, Index target)
      : noise_(all.noise_),
        flat_count_(all.flat_count_),
        verdict_(all.verdict_),
        resolution_(features),
        factor_(all.factor_, target),
        prior_(features + 1) {
    copy_target(all.prior_factor(), features, features + target, prior_.view());
    prior_.view().trace() = all.prior_factor().trace();
  }

  /// A copy with more weights at the end, whose features were zero in every row so far. Each has
  /// the prior mean 0 and this pivot. There is one target. O(D²).
  [[nodiscard]] Belief widened(Index features, T pivot) const requires(Size == Dynamic) {
    Belief wider = *this;
    wider.factor_ = Factor(features);
    wider.factor_.tally() = tally();
    wider.prior_ = Triangle<T>(features + 1);
    copy_widened<T>(factor_.triangle(), pivot, wider.factor_.triangle());
    copy_widened<T>(prior_.view(), pivot, wider.prior_.view());
    wider.resolution_ = Resolution<T, Size>(features);
    return wider;
  }

  [[nodiscard]] Index size() const { return factor_.size(); }
  [[nodiscard]] Index targets() const { return factor_.targets(); }
  [[nodiscard]] const Tally<T>& tally() const { return factor_.tally(); }
  [[nodiscard]] const Factor& factor() const { return factor_; }
  [[nodiscard]] ConstTriangleView<T> prior_factor() const { return prior_.view(); }
  [[nodiscard]] const NoiseReading<T, Noise>& noise() const { return noise_; }
  [[nodiscard]] Index flat_count() const { return flat_count_; }

  /// As in InformationFactor.
  [[nodiscard]] BLR_INLINE bool absorb(Row& row, T weight) {
    if (!factor_.absorb(row, weight)) return false;
    if (!resolution_.survives_row(trace(), row.values(), weight)) review();
    return true;
  }

  template <class... Data>
  requires requires(Factor factor, const Data&... data) { factor.absorb(data...); }
  [[nodiscard]] bool absorb(const Data&... data) {
    if (!factor_.absorb(data...)) return false;
    if (!resolution_.survives_rows(trace())) review();
    return true;
  }

  /// A becomes kept · A + (1 - kept) · A0, in O(D³).
  void forget(T kept) {
    if (tally().count() == 0) return;
    factor_.forget(kept, prior_factor());
    noise_.forget(kept);
    review_loss(kept);
  }

  /// See directional.hpp. The residuals are discounted too, which keeps their mean square.
  void forget_along(T kept, Row& row) {
    if (tally().count() == 0) return;
    if (!history_) history_.emplace(std::as_const(factor_).triangle());
    forget_direction(factor_.triangle(), prior_factor(), history_->view(), kept, row);
    factor_.triangle().pivots()[size()] *= kept;
    flush_decayed(factor_.triangle());
    factor_.tally().forget(kept, static_cast<T>(flat_count_));
    noise_.forget(kept);
    review_loss(kept);
  }

  [[nodiscard]] MaybeFault remove(Row& row, T weight, RemovalLimits<T> limits) {
    limits.residual_floor = noise_.residual_floor();
    limits.least_pivots = prior_.view().pivots();
    T kept = 1;
    if (const MaybeFault fault = factor_.remove(row, weight, limits, &kept)) return fault;
    if (tally().count() == 0) factor_.restart(prior_factor());
    review_loss(kept);
    return std::nullopt;
  }
  void make_room_for_peaks() { factor_.make_room_for_peaks(); }

  [[nodiscard]] BLR_INLINE MaybeFault check_determined() const {
    if (verdict_ == Status::ok) return std::nullopt;
    return explain_verdict();
  }

  [[nodiscard]] BLR_INLINE MaybeFault check_posterior(Index target = 0) const {
    if (verdict_ != Status::ok) return explain_verdict();
    const Residuals<T> seen = residuals(target);
    if (const MaybeFault fault = noise_.check(seen)) return fault;
    if (noise_.variance(seen) >= std::numeric_limits<Scalar>::min()) return std::nullopt;
    return check_negligible(noise_.variance(seen), target);
  }

  [[nodiscard]] BLR_INLINE Reading<S> reading(Index target = 0) const {
    const Residuals<T> seen = residuals(target);
    return {factor_.triangle(), noise_.variance(seen), noise_.shape(seen)};
  }

  [[nodiscard]] ConstTriangleView<T> determined_factor(const char* function) const {
    require(function, check_determined());
    return factor_.triangle();
  }

  [[nodiscard]] Reading<S> posterior(const char* function, Index target = 0) const {
    require(function, check_posterior(target));
    return reading(target);
  }

  [[nodiscard]] Reading<S> prior(const char* function) const {
    const NoiseReading<T, Noise> noise = noise_.undiscounted();
    if (flat_count_ > 0 || noise.check({})) {
      raise(function, {Status::undetermined, "the prior is improper", std::nullopt,
                       "a flat prior, a flat intercept or noise::jeffreys has no distribution"});
    }
    return {prior_.view(), noise.variance({}), noise.shape({})};
  }

  [[nodiscard]] T noise_variance(const char* function, Index target = 0) const {
    return HasDegreesOfFreedom<S> ? posterior(function, target).noise_variance
                                  : noise_.prior_scale();
  }

  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const requires
      HasDegreesOfFreedom<S> {
    require(function, check_posterior());
    return noise_.template distribution<Scalar>(residuals(0));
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

  /// Only an intercept may be flat.
  [[nodiscard]] MaybeFault check_evidence(bool has_intercept, Index target = 0) const {
    if (flat_count_ > (has_intercept ? 1 : 0)) {
      return Fault{Status::undetermined, "the prior is flat", std::nullopt,
                   "the evidence needs a proper prior on every weight but the intercept"};
    }
    if (history_) {
      return Fault{Status::unsupported, "there is no evidence after forget_along", std::nullopt,
                   "what is left is not the posterior of any weighted rows"};
    }
    return check_posterior(target);
  }

  /// log p(y) = the noise's part + (Σ log w + log det A0 - log det AN) / 2.
  [[nodiscard]] T log_evidence(Index target = 0) const {
    const ConstTriangleView<T> factor = factor_.triangle();
    T logs = factor_.log_weight_sum();
    for (Index i = 0; i < size(); ++i) {
      const T before = prior_.view().pivots()[i];
      if (!factor.is_exact(i)) {
        logs += (before > 0 ? std::log(before) : 0) - std::log(factor.pivots()[i]);
      }
    }
    return noise_.log_evidence(residuals(target)) + logs / 2;
  }

 private:
  friend struct Layout;

  [[nodiscard]] BLR_INLINE Residuals<T> residuals(Index target) const {
    return {factor_.effective_count() - static_cast<T>(flat_count_),
            factor_.triangle().pivots()[size() + target]};
  }

  [[nodiscard]] BLR_INLINE T trace() const { return factor_.triangle().trace(); }

  // Rounding grows with the rows that are still remembered.
  [[nodiscard]] Index rounded_rows() const {
    return static_cast<Index>(std::min<T>(factor_.effective_count(), most_rounded_rows));
  }

  // The flat directions come first in the factor.
  [[nodiscard]] bool overcomes_flat_prior() const {
    return flat_count_ == 0 || (tally().count() >= flat_count_ &&
                                has_full_rank<Scalar, T>(factor_.triangle(), flat_count_,
                                                         std::max(rounded_rows(), flat_count_)) &&
                                !factor_.has_faded(flat_count_));
  }

  // More rows cannot undo the overcoming of a flat prior.
  BLR_NOINLINE void review() {
    if (verdict_ == Status::undetermined && !overcomes_flat_prior()) return resolution_.expire();
    verdict_ =
        resolution_.test(factor_.triangle(), rounded_rows()) ? Status::ok : Status::digits_lost;
  }

  void review_loss(T kept) {
    if (!overcomes_flat_prior()) verdict_ = Status::undetermined;
    if (verdict_ != Status::ok || !resolution_.survives_loss(trace(), kept)) review();
  }

  // A noise variance may underflow only if it is also lost in the rounding of the targets. Their
  // squares may underflow too, hence hypot.
  [[nodiscard]] BLR_COLD MaybeFault check_negligible(T variance, Index target) const {
    const ConstTriangleView<T> factor = factor_.triangle();
    T target_norm = std::sqrt(variance);
    for (Index i = 0; i < size(); ++i) {
      if (factor.is_exact(i)) continue;
      target_norm =
          std::hypot(target_norm, std::sqrt(factor.pivots()[i]) * factor.row(i)[size() + target]);
    }
    const T rounding = target_norm * std::numeric_limits<Scalar>::epsilon();
    if (target_norm == 0 || rounding * rounding >= std::numeric_limits<Scalar>::min()) {
      return std::nullopt;
    }
    return Fault{Status::overflow, "the noise variance underflows the scalar type", std::nullopt,
                 "choose units nearer to 1"};
  }

  [[nodiscard]] BLR_COLD Fault explain_verdict() const {
    if (verdict_ == Status::digits_lost) {
      return {Status::digits_lost, "rounding outweighs the prior in some direction", std::nullopt,
              "the data nearly leave it open, so use a narrower prior, less extreme weights or "
              "centred inputs, or drop a feature that is a combination of the others"};
    }
    if (tally().count() < flat_count_) {
      return {Status::undetermined, "the weights are undetermined: the number of rows",
              reported(tally().count()),
              "use a proper prior, or as many rows as it has flat weights,", reported(flat_count_)};
    }
    if (tally().has_forgotten()) {
      return {Status::undetermined, "the weights are undetermined", std::nullopt,
              "forgetting has left too little of some direction in which the prior is flat, so add "
              "varied rows or use a proper prior"};
    }
    return {Status::undetermined, "the weights are undetermined", std::nullopt,
            "under a flat prior no feature may be, within rounding, a combination of the "
            "others, so add varied rows, centre the inputs or use a proper prior"};
  }

  NoiseReading<T, Noise> noise_;
  Index flat_count_ = 0;
  Status verdict_ = Status::undetermined;  // on the weights
  Resolution<T, Size> resolution_;
  Factor factor_;
  Triangle<T, add_sizes(Size, 1)> prior_;
  std::optional<Triangle<T, add_sizes(Size, 1)>> history_;  // from the first forget_along on
};

}  // namespace blr::detail
