#pragma once

// The front end of every model. It checks the arguments, maps the inputs, and asks its state.
// The updates are in learner.hpp, the predictions in predictor.hpp, and `observe` in observer.hpp.

#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <random>
#include <utility>

#include "blr/distributions/inverse_gamma.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/models/function.hpp"
#include "blr/models/kernel.hpp"
#include "blr/models/observer.hpp"
#include "blr/models/queries.hpp"
#include "blr/models/wrong_inputs.hpp"
#include "blr/state/state.hpp"

namespace blr::inline BLR_ABI::detail {

/// With no data every query answers from the prior. A query is an error if its input or its result
/// is not finite, or if a flat prior and the data leave the answer undetermined. A `try_` query
/// returns what the plain one would throw, and sets its result only with Status::ok. Const calls
/// are safe from many threads.
///
/// Costs are those of the dense state. With several targets, an answer that differs among them
/// comes as a std::vector with an element for each; but a prediction at one input is a Batch.
template <Real Scalar, FeatureMap Map, ModelState State>
class Model : public Observer<Scalar, Map, State> {
  using T = Wide<Scalar>;
  using Base = Observer<Scalar, Map, State>;
  friend Access;
  template <Windowable>
  friend class blr::SlidingWindow;
  using S = typename State::S;
  using One = BracedInput<Map, Scalar>;
  using Many = BracedBatch<Map, Scalar>;
  using Target = TargetState<State>;
  using Gaussian = typename Target::Gaussian;
  using ModelKernel = Kernel<Scalar, Map, Gaussian>;

  template <std::movable Answer>
  using PerTarget = ForEachTarget<State, Answer>;

 public:
  using Posterior = Weights<Scalar, Gaussian::fixed_size, S, Gaussian>;

  using Base::feature_map;
  using Base::size;

  /// The weights after and before the data, in O(D²). An improper prior has no distribution.
  [[nodiscard]] PerTarget<Posterior> posterior() const {
    return per_target(
        [](const Target& one) { return weights(checked_posterior("posterior", one)); });
  }
  [[nodiscard]] Status try_posterior(std::optional<PerTarget<Posterior>>& result) const {
    if (const MaybeFault fault = check_posteriors()) return fault->status;
    bool is_finite = true;
    PerTarget<Posterior> posteriors = per_target([&](const Target& one) {
      auto posterior = Access::make<Posterior>(one.posterior());
      is_finite = is_finite && posterior.mean().allFinite();
      return posterior;
    });
    if (is_finite) result = std::move(posteriors);
    return is_finite ? Status::ok : Status::overflow;
  }
  [[nodiscard]] PerTarget<Posterior> prior() const {
    return per_target([](const Target& one) { return weights(one.prior("prior"), "prior"); });
  }

  /// The draw that `posterior().sample(rng)` gives, in O(D²), without copying the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] PerTarget<Vector<Scalar, Gaussian::fixed_size>> sample_weights(Rng& rng) const {
    return per_target([&](const Target& one) {
      constexpr const char* function = "sample_weights";
      auto draw = narrowed<Scalar>(checked_posterior(function, one).draw(rng));
      if (!draw.allFinite()) raise(function, result_overflow);
      return draw;
    });
  }

  /// σ² if it is known, and otherwise its estimate bN / aN.
  [[nodiscard]] PerTarget<Scalar> noise_variance() const {
    return per_target([](const Target& one) {
      if constexpr (HasDegreesOfFreedom<S>) require("noise_variance", one.check_posterior(0));
      return static_cast<Scalar>(one.posterior().squared_scale);
    });
  }

  /// The distribution of σ².
  [[nodiscard]] PerTarget<InverseGamma<Scalar>> noise_posterior() const requires
      HasDegreesOfFreedom<S> {
    return per_target([](const Target& one) { return one.noise_posterior("noise_posterior"); });
  }

  /// Widens all later answers by taking this many degrees of freedom from their Student-t, to
  /// allow for a prior that was tuned on the same data. The means, the scales and the evidence
  /// stay.
  void discount_degrees_of_freedom(T degrees) requires HasDegreesOfFreedom<S> {
    state().discount(degrees, "discount_degrees_of_freedom");
  }

  /// log p(y) of all the rows and targets so far, in O(D). A flat intercept and the Jeffreys prior
  /// count with unit density; any other flat direction is an error.
  [[nodiscard]] Scalar log_evidence() const {
    std::optional<Scalar> result;
    require("log_evidence", sum_evidence(result));
    return *result;
  }
  [[nodiscard]] Status try_log_evidence(std::optional<Scalar>& result) const {
    return status_of(sum_evidence(result));
  }

  /// x ↦ φ(x)ᵀmN.
  [[nodiscard]] PerTarget<Function<Scalar, Map>> mean_function() const {
    return per_target([&](const Target& one) {
      return Function<Scalar, Map>(feature_map(), determined("mean_function", one).mean());
    });
  }

  /// x ↦ φ(x)ᵀθ, with θ drawn from the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] PerTarget<Function<Scalar, Map>> sample_function(Rng& rng) const {
    return per_target([&](const Target& one) {
      return Function<Scalar, Map>(feature_map(),
                                   checked_posterior("sample_function", one).draw(rng));
    });
  }

  /// k(x, x') = φ(x)ᵀSNφ(x'), the covariance of f(x) and f(x'); and the same with S0.
  [[nodiscard]] PerTarget<ModelKernel> covariance_function() const {
    constexpr const char* function = "covariance_function";
    return per_target(
        [&](const Target& one) { return kernel(function, checked_posterior(function, one)); });
  }
  [[nodiscard]] PerTarget<ModelKernel> prior_covariance_function() const {
    constexpr const char* function = "prior_covariance_function";
    return per_target([&](const Target& one) { return kernel(function, one.prior(function)); });
  }

  /// k(x, x') = φ(x)ᵀSNφ(x') / σ². With a prior mean of zero, the mean at x is Σ w k(x, x') y over
  /// the observations.
  [[nodiscard]] ModelKernel equivalent_kernel() const {
    return Access::make<ModelKernel>(feature_map(),
                                     determined("equivalent_kernel", target_of(state(), 0)), T{1});
  }

  /// What an observation at x would tell of the weights, in nats: log(1 + φᵀSNφ / σ²) / 2. It does
  /// not depend on y, or with unknown noise on σ². O(D²) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Scalar information_gain(const X& x) const {
    constexpr const char* function = "information_gain";
    typename State::Row row(this->row_size());
    T quadratic_form = 0;
    require(function,
            project_input(feature_map(), determined(function, state()), x, row, quadratic_form));
    return static_cast<Scalar>(std::log1p(quadratic_form) / 2);
  }

  /// For each candidate, if it alone were observed.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Vector<Scalar> information_gain_batch(const X& inputs) const {
    constexpr const char* function = "information_gain_batch";
    const auto gaussian = determined(function, state());
    const QuerySourceOf<T, Map, X> rows(function, feature_map(), inputs);
    BatchMoments<Scalar> moments(rows.rows(), state().targets(), 0);
    require_projected(function, gaussian.project(rows, moments), rows);
    return moments.squared_scales(0).array().log1p() / 2;
  }

  void information_gain(const NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void information_gain_batch(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 protected:
  using Base::Base;
  using Base::check_posteriors;
  using Base::per_target;
  using Base::state;
  using Base::target_count;

  /// A view of the weights that needs no estimate of the noise.
  template <ModelState Any>
  static auto determined(const char* function, const Any& any) {
    require(function, any.check_determined());
    return any.gaussian();
  }

 private:
  static ScaledGaussian<Gaussian, S> checked_posterior(const char* function, const Target& one) {
    require(function, one.check_posterior(0));
    return one.posterior();
  }

  static Posterior weights(const ScaledGaussian<Gaussian, S>& view,
                           const char* function = "posterior") {
    auto result = Access::make<Posterior>(view);
    if (!result.mean().allFinite()) raise(function, result_overflow);
    return result;
  }

  [[nodiscard]] ModelKernel kernel(const char* function,
                                   const ScaledGaussian<Gaussian, S>& view) const {
    if (std::isinf(view.shape.variance_factor())) {
      raise(function,
            {Status::undetermined, "the covariance is infinite", std::nullopt,
             "a Student-t needs more than 2 degrees of freedom for one, so add rows or use "
             "noise::inverse_gamma with a shape above 1"});
    }
    return Access::make<ModelKernel>(feature_map(), view.gaussian,
                                     view.squared_scale * view.shape.variance_factor());
  }

  MaybeFault sum_evidence(std::optional<Scalar>& result) const {
    T sum = 0;
    for (Index k = 0; k < target_count(); ++k) {
      if (const MaybeFault fault = state().check_evidence(has_intercept<Map>, k)) return fault;
      sum += state().log_evidence(k);
    }
    // An exact fit has infinite evidence, but no data are impossible.
    if (!(static_cast<Scalar>(sum) > -std::numeric_limits<Scalar>::infinity())) {
      return result_overflow;
    }
    result = static_cast<Scalar>(sum);
    return std::nullopt;
  }
};

}  // namespace blr::detail
