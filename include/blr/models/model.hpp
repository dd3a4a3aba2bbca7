#pragma once

// The front end of every model. It checks the arguments, maps the inputs, and asks its state.

#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/distributions/batch.hpp"
#include "blr/distributions/inverse_gamma.hpp"
#include "blr/distributions/weights.hpp"
#include "blr/models/function.hpp"
#include "blr/models/kernel.hpp"
#include "blr/models/learner.hpp"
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
class Model : public Learner<Scalar, Map, State> {
  using T = Wide<Scalar>;
  using Base = Learner<Scalar, Map, State>;
  friend Access;
  template <Windowable>
  friend class blr::SlidingWindow;
  using S = typename State::S;
  using One = BracedInput<Map, Scalar>;
  using Many = BracedBatch<Map, Scalar>;
  using Target = TargetState<State>;
  using Gaussian = typename Target::Gaussian;
  using ModelKernel = Kernel<Scalar, Map, Gaussian>;
  static constexpr bool has_several = HasSeveralTargets<State>;

  template <std::movable Answer>
  using PerTarget = std::conditional_t<has_several, std::vector<Answer>, Answer>;

 public:
  using Prediction = std::conditional_t<has_several, Batch<Scalar, S>, Univariate<Scalar, S>>;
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

  /// A new observation at x, with the variance φᵀSNφ + σ². O(D²) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction predict(const X& x) const {
    return at_one("predict", x, 1);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_predict(const X& x, std::optional<Prediction>& result) const {
    return status_of(at_one(x, 1, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] PerTarget<Batch<Scalar, S>> predict_batch(const X& inputs) const {
    return at_each("predict_batch", inputs, 1);
  }
  /// With the covariance between the points, of which there may be `max_dimension`.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] PerTarget<Joint<Scalar, S>> predict_joint(const X& inputs) const {
    return at_all("predict_joint", inputs, 1);
  }

  /// The same for the noise-free value f(x), with the variance φᵀSNφ.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction latent(const X& x) const {
    return at_one("latent", x, 0);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_latent(const X& x, std::optional<Prediction>& result) const {
    return status_of(at_one(x, 0, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] PerTarget<Batch<Scalar, S>> latent_batch(const X& inputs) const {
    return at_each("latent_batch", inputs, 0);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] PerTarget<Joint<Scalar, S>> latent_joint(const X& inputs) const {
    return at_all("latent_joint", inputs, 0);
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

  void predict(const NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void latent(const NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void information_gain(const NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void predict_batch(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void predict_joint(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_batch(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_joint(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void information_gain_batch(const NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 protected:
  using Base::Base;
  using Base::state;

  /// A view of the weights that needs no estimate of the noise.
  template <ModelState Any>
  static auto determined(const char* function, const Any& any) {
    require(function, any.check_determined());
    return any.gaussian();
  }

 private:
  /// Collects `answer(k)` over the targets.
  template <std::invocable<Index> Answer>
  [[nodiscard]] BLR_INLINE auto per_index(const Answer& answer) const {
    if constexpr (has_several) {
      std::vector<decltype(answer(0))> answers;
      answers.reserve(static_cast<std::size_t>(state().targets()));
      for (Index k = 0; k < state().targets(); ++k) answers.push_back(answer(k));
      return answers;
    } else {
      return answer(0);
    }
  }

  template <std::invocable<const Target&> Answer>
  [[nodiscard]] BLR_INLINE auto per_target(const Answer& answer) const {
    return per_index([&](Index k) { return answer(target_of(state(), k)); });
  }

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

  [[nodiscard]] BLR_INLINE Index target_count() const {
    return has_several ? state().targets() : 1;
  }

  [[nodiscard]] BLR_INLINE MaybeFault check_posteriors() const {
    for (Index k = 0; k < target_count(); ++k) {
      if (const MaybeFault fault = state().check_posterior(k)) return fault;
    }
    return std::nullopt;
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

  /// An observation has the tails of the noise too.
  [[nodiscard]] BLR_INLINE S predictive_shape(const S& shape,
                                              [[maybe_unused]] T noise_share) const {
    if constexpr (requires { state().noise().observation_shape(shape); }) {
      if (noise_share > 0) return state().noise().observation_shape(shape);
    }
    return shape;
  }

  // `noise_share` is 1 for an observation and 0 for the function.
  template <InputFor<Map> X>
  BLR_INLINE MaybeFault at_one(const X& x, T noise_share, std::optional<Prediction>& result) const {
    if (const MaybeFault fault = check_posteriors()) return fault;
    const auto [gaussian, squared_scale, shape] = state().posterior();
    typename State::Row row(size() + target_count());
    T quadratic_form = 0;
    if (const MaybeFault fault = project_input(feature_map(), gaussian, x, row, quadratic_form)) {
      return fault;
    }
    if constexpr (has_several) {
      BatchMoments<Scalar> moments(target_count(), 1, 0);
      for (Index k = 0; k < target_count(); ++k) {
        const T mean = gaussian.fitted(row, k);
        const T total_squared_scale =
            state().posterior(k).squared_scale * (quadratic_form + noise_share);
        moments.write(0, k, 1, &mean, ConstValues<T>(&total_squared_scale, 1));
      }
      if (const MaybeFault fault = moments.check()) return fault;
      result.emplace(std::move(moments.means(0)), std::move(moments.squared_scales(0)), shape);
    } else {
      const auto mean = static_cast<Scalar>(gaussian.fitted(row, 0));
      const T total_squared_scale = squared_scale * (quadratic_form + noise_share);
      if (!std::isfinite(mean) || !std::isfinite(static_cast<Scalar>(total_squared_scale))) {
        return result_overflow;
      }
      result.emplace(mean, total_squared_scale, predictive_shape(shape, noise_share));
    }
    return std::nullopt;
  }

  template <InputFor<Map> X>
  [[nodiscard]] BLR_INLINE Prediction at_one(const char* function, const X& x,
                                             T noise_share) const {
    std::optional<Prediction> result;
    require(function, at_one(x, noise_share, result));
    return *std::move(result);
  }

  template <BatchFor<Map> X>
  [[nodiscard]] PerTarget<Batch<Scalar, S>> at_each(const char* function, const X& inputs,
                                                    T noise_share) const {
    require(function, check_posteriors());
    const QuerySourceOf<T, Map, X> rows(function, feature_map(), inputs);
    BatchMoments<Scalar> moments(rows.rows(), target_count(), noise_share);
    for (Index k = 0; k < target_count(); ++k) {
      moments.scale(k) = state().posterior(k).squared_scale;
    }
    const auto posterior = state().posterior();
    require_projected(function, posterior.gaussian.project(rows, moments), rows);
    return per_index([&](Index k) {
      return Batch<Scalar, S>(std::move(moments.means(k)), std::move(moments.squared_scales(k)),
                              predictive_shape(posterior.shape, noise_share));
    });
  }

  template <BatchFor<Map> X>
  [[nodiscard]] PerTarget<Joint<Scalar, S>> at_all(const char* function, const X& inputs,
                                                   T noise_share) const {
    require(function, check_posteriors());
    const QuerySourceOf<T, Map, X> rows(function, feature_map(), inputs);
    require(function, check_joint_size(rows.rows()));
    return per_target([&](const Target& one) {
      const auto [gaussian, squared_scale, shape] = one.posterior();
      Projection<T> projection;
      require_projected(function,
                        gaussian.project_jointly(rows, std::sqrt(squared_scale), projection), rows);
      return Joint<Scalar, S>(std::move(projection), noise_share * squared_scale,
                              predictive_shape(shape, noise_share));
    });
  }
};

}  // namespace blr::detail
