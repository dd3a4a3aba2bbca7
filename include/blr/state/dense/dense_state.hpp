#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/distributions/dense_gaussian.hpp"
#include "blr/distributions/inverse_gamma.hpp"
#include "blr/factor/posterior_factor.hpp"
#include "blr/state/dense/factor_state.hpp"
#include "blr/state/dense/heavy_tailed_rows.hpp"
#include "blr/state/noise_posterior.hpp"
#include "blr/state/prior_forms.hpp"

namespace blr::inline BLR_ABI::detail {

/// The ModelState of a dense Cholesky factor and a noise model.
template <Real Scalar, int Size, NoiseModel Noise>
class DenseState : public FactorState<PosteriorFactor<Scalar, Size>> {
  using Base = FactorState<PosteriorFactor<Scalar, Size>>;
  template <Real, int, NoiseModel>
  friend class DenseState;

 public:
  using T = Wide<Scalar>;
  using Gaussian = DenseGaussian<T, Size>;
  using S = typename NoisePosterior<T, Noise>::Shape;
  using Base::check_determined;
  using Base::factor;
  using Base::flat_count;
  using Base::prior_factor;
  using Base::row_counts;
  using Base::size;
  using typename Base::Row;

  template <class Prior>
  requires PriorForm<Prior> || is_posterior<Prior, HasDegreesOfFreedom<S>> DenseState(
      Index features, const Prior& prior, const Noise& noise, const char* function,
      Index targets = 1)
      : Base(features, targets,
             [&](TriangleView<T> to) {
               const T scale = NoisePosterior<T, Noise>(function, noise).prior_scale();
               require(function, write_for_each_target(prior, features, to, scale));
             }),
        noise_(function, noise) {}

  /// One target of a state that has several.
  DenseState(Index features, const DenseState<Scalar, Dynamic, Noise>& all, Index target)
      : DenseState(all, Reshape<T>::marginalise(features, target)) {}

  /// With more features, which were zero in every row so far, and a prior for their weights.
  template <int OtherSize, class Prior>
  DenseState(const DenseState<Scalar, OtherSize, Noise>& other, Index features, const Prior& prior)
      : DenseState(other,
                   Reshape<T>::extend(other.size(), features, other.targets(),
                                      other.factor_of_new(prior, features - other.size()).view())) {
  }

  /// A copy with more weights at the end, whose features were zero in every row so far. Each has
  /// the prior mean 0 and this positive pivot. There is one target. O(D²).
  [[nodiscard]] DenseState appended(Index features, T pivot) const requires(Size == Dynamic) {
    return {*this, Reshape<T>::append(size(), features, pivot)};
  }

  [[nodiscard]] const NoisePosterior<T, Noise>& noise() const { return noise_; }
  [[nodiscard]] NoisePosterior<T, Noise>& noise() { return noise_; }

  [[nodiscard]] BLR_INLINE bool can_report_innovation() const {
    return Base::can_report_innovation() && !has_heavy_tails();
  }

  template <InnovationReport<T> Report = NoInnovation>
  [[nodiscard]] BLR_INLINE MaybeFault learn(Row& row, CountedWeight<T> weight,
                                            Report innovation = {}) {
    if constexpr (HasDegreesOfFreedom<S>) {
      if (has_heavy_tails()) return learn_heavy_tailed(row, weight);
    }
    return Base::learn(row, weight, innovation);
  }

  template <Real Given>
  [[nodiscard]] MaybeFault learn(const RowSource<Given>& rows, const RowCounts<T>& counts) {
    if constexpr (HasDegreesOfFreedom<S>) {
      if (has_heavy_tails()) return learn_heavy_tailed(rows, counts);
    }
    return Base::learn(rows, counts);
  }

  /// Short batches skip `learn`, so those with heavy tails must take the general way.
  [[nodiscard]] BLR_INLINE bool try_learn(FewRows<T>& rows) {
    return !has_heavy_tails() && Base::try_learn(rows);
  }
  [[nodiscard]] BLR_INLINE bool has_room(Index rows, T squares) const {
    return !has_heavy_tails() && Base::has_room(rows, squares);
  }

  [[nodiscard]] MaybeFault learn(const auto& summary) {
    if (has_heavy_tails()) return needs_each_row;
    return Base::learn(summary);
  }

  void forget(T kept) {
    if (row_counts().count() == 0) return;
    this->scale(kept);
    noise_.forget(kept);
  }

  /// The weights must be determined.
  void forget_along(T kept, Row& row) {
    if (row_counts().count() == 0) return;
    this->scale_along(kept, row);
    noise_.forget(kept);
  }

  [[nodiscard]] MaybeFault remove(Row& row, CountedWeight<T> weight, RemovalLimits<T> limits = {}) {
    if (has_heavy_tails()) return needs_each_row;
    limits.residual_floor = noise_.residual_floor();
    return this->downdate(row, weight, limits);
  }

  [[nodiscard]] BLR_INLINE MaybeFault check_posterior(Index target = 0) const {
    if (const MaybeFault fault = check_determined()) return fault;
    const Residuals<T> seen = residuals(target);
    if (const MaybeFault fault = noise_.check(seen)) return fault;
    if (noise_.variance(seen) >= least_variance) return std::nullopt;
    return check_negligible(noise_.variance(seen), target);
  }

  [[nodiscard]] BLR_INLINE Gaussian gaussian() const {
    return Gaussian(factor().triangle(), this->targets(), factor().can_solve_in_pairs());
  }

  [[nodiscard]] BLR_INLINE ScaledGaussian<Gaussian, S> posterior(Index target = 0) const {
    const Residuals<T> seen = residuals(target);
    return {gaussian(), noise_.variance(seen), noise_.shape(seen)};
  }

  [[nodiscard]] BLR_INLINE Residuals<T> residuals(Index target) const {
    const T count = row_counts().effective_count() - static_cast<T>(flat_count());
    const T squares = factor().triangle().pivots()[size() + target];
    if (HasDegreesOfFreedom<S> && squares < 2 * least_variance * static_cast<T>(max_count)) {
      [[unlikely]] { return {count, std::max(squares, underflow_floor(count, target))}; }
    }
    return {count, squares};
  }

  [[nodiscard]] ScaledGaussian<Gaussian, S> prior(const char* function) const {
    const NoisePosterior<T, Noise> noise = noise_.undiscounted();
    if (flat_count() > 0 || noise.check({})) raise(function, improper_prior);
    return {Gaussian(prior_factor(), this->targets()), noise.variance({}), noise.shape({})};
  }

  [[nodiscard]] InverseGamma<Scalar> noise_posterior(const char* function) const requires
      HasDegreesOfFreedom<S> {
    require(function, check_posterior());
    return noise_.template distribution<Scalar>(residuals(0));
  }

  void discount(T degrees, const char* function) requires HasDegreesOfFreedom<S> {
    require(function, check_not_negative("the discount", degrees));
    require(function, check_posterior());
    require(function, check_discount(degrees, posterior().shape.degrees_of_freedom()));
    noise_.discount(degrees);
  }

  /// A prior that is flat in every direction has no evidence, unless it is a lone intercept's.
  [[nodiscard]] MaybeFault check_evidence(bool has_intercept, Index target = 0) const {
    if (flat_count() == size() && size() > (has_intercept ? 1 : 0)) {
      return Fault{Status::undetermined, "the prior is flat", std::nullopt,
                   "the evidence needs a proper prior, or a penalty, on at least some weights"};
    }
    if (this->has_forgotten_directionally()) {
      return Fault{Status::unsupported, "there is no evidence after forget_along", std::nullopt,
                   "the result is not the posterior of any weighted rows, so use forget instead"};
    }
    return check_posterior(target);
  }

  /// log p(y) = the noise's part + (Σ log w + log det⁺ A0 - log det AN) / 2.
  [[nodiscard]] T log_evidence(Index target = 0) const {
    const ConstTriangleView<T> after = factor().triangle();
    T logs = row_counts().log_weight_sum() + this->null_space().log_gram_determinant();
    for (Index i = 0; i < size(); ++i) {
      const T before = prior_factor().pivots()[i];
      if (!after.is_exact(i)) {
        logs += (before > 0 ? std::log(before) : 0) - std::log(after.pivots()[i]);
      }
    }
    return noise_.log_evidence(residuals(target)) + logs / 2;
  }

 private:
  friend struct Layout;

  static constexpr T least_variance = std::numeric_limits<Scalar>::min();
  static constexpr T epsilon = epsilon_v<Scalar>;

  template <int OtherSize>
  DenseState(const DenseState<Scalar, OtherSize, Noise>& other, const Reshape<T>& reshape)
      : Base(other, reshape), noise_(other.noise_) {}

  [[nodiscard]] BLR_INLINE bool has_heavy_tails() const {
    if constexpr (HasDegreesOfFreedom<S>) {
      return noise_.tails().inverse_degrees > 0 && this->targets() == 1;
    } else {
      return false;
    }
  }

  BLR_NOINLINE MaybeFault learn_heavy_tailed(Row& row, CountedWeight<T> weight) {
    const Residuals<T> seen = residuals(0);
    // Without a forecast, no row is wild.
    if (check_posterior() || !(noise_.variance(seen) > 0)) return Base::learn(row, weight);
    T& target = row.values()[size()];
    const T given = target;
    T quadratic_form = 0;
    const MaybeFault overflow = gaussian().project(row, quadratic_form);
    const T forecast = gaussian().fitted(row, 0);
    const T tau = noise_.tails().inverse_degrees;
    const WorkingRow<T> working =
        working_row(tau, noise_.variance(seen), given - forecast, quadratic_form, weight);
    const T evidence = log_evidence() + working.log_density;
    target = forecast + working.offset;
    const MaybeFault fault = overflow || !std::isfinite(working.log_density)
                                 ? sums_overflow
                                 : Base::learn(row, {working.precision, weight.count});
    target = given;
    if (fault) return fault;
    this->evolve([&](auto& changed) {
      changed.triangle().pivots()[size()] = seen.squares + working.squares;
      changed.triangle().trace() += working.squares;
      return T{1};
    });
    // A row tells ν / (ν + 3) as much of σ as a Gaussian one would.
    noise_.discount(static_cast<T>(weight.count) * 3 * tau / (1 + 3 * tau));
    noise_.shift_log_evidence(evidence - log_evidence());
    return std::nullopt;
  }

  template <Real Given>
  BLR_NOINLINE MaybeFault learn_heavy_tailed(const RowSource<Given>& rows,
                                             const RowCounts<T>& counts) {
    DenseState next = *this;
    const MaybeFault fault = learn_in_turn<Row>(
        rows, size() + 1, counts,
        [&](Row& row, CountedWeight<T> weight) { return next.learn_heavy_tailed(row, weight); });
    if (fault) return fault;
    // Rows that were decorrelated have their Jacobian in the counts alone.
    if (!rows.is_weighted()) next.noise_.shift_log_evidence(counts.log_weight_sum() / 2);
    *this = std::move(next);
    return std::nullopt;
  }

  template <class Prior>
  [[nodiscard]] Triangle<T> factor_of_new(const Prior& prior, Index added) const {
    Triangle<T> written(added + 1);
    MaybeFault fault = write_for_each_target(prior, added, written.view(), noise_.prior_scale());
    if (status_of(fault) == Status::size_mismatch) {
      fault->rule = "it must equal the number of new features,";
    }
    require("extended", fault);
    return written;
  }

  // Under forgetting, a stuck sensor takes the residuals to zero in any units. They stop at the
  // least variance that Scalar holds, provided that this is far below their peak.
  [[nodiscard]] BLR_COLD T underflow_floor(T count, Index target) const {
    const T least = 2 * least_variance * std::max(count, T{1});
    const T peak = factor().peak(size() + target);
    return row_counts().has_forgotten() && peak * epsilon * epsilon >= least ? least : 0;
  }

  // A noise variance may underflow only if it is also lost in the rounding of the targets. Their
  // squares may underflow too, hence hypot.
  [[nodiscard]] BLR_COLD MaybeFault check_negligible(T variance, Index target) const {
    const ConstTriangleView<T> after = factor().triangle();
    T target_norm = std::sqrt(variance);
    for (Index i = 0; i < size(); ++i) {
      if (after.is_exact(i)) continue;
      target_norm =
          std::hypot(target_norm, std::sqrt(factor().peak(i)) * after.row(i)[size() + target]);
    }
    const T rounding = target_norm * epsilon;
    if (target_norm == 0 || rounding * rounding >= least_variance) return std::nullopt;
    return Fault{Status::overflow, "the noise variance underflows the scalar type", std::nullopt,
                 "choose units nearer to 1"};
  }

  NoisePosterior<T, Noise> noise_;
};

}  // namespace blr::detail
