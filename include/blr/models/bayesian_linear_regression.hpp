#pragma once

// y = φ(x)ᵀθ + noise of variance σ², with the prior θ ~ N(m0, S0). After the rows Φ, y:
//
//   SN⁻¹ = S0⁻¹ + ΦᵀΦ / σ²        mN = SN (S0⁻¹ m0 + Φᵀy / σ²)
//
//   blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(
//       blr::prior::isotropic_variance(10), blr::noise::stddev(0.5));
//   model.update_batch(xs, ys);
//   auto [lower, upper] = model.predict(1.5).interval(0.95);

#include <cmath>
#include <concepts>
#include <optional>
#include <random>
#include <utility>

#include "blr/distributions/weights.hpp"
#include "blr/inference/belief.hpp"
#include "blr/inference/noise.hpp"
#include "blr/inference/prior.hpp"
#include "blr/models/function.hpp"
#include "blr/models/kernel.hpp"
#include "blr/models/learner.hpp"
#include "blr/models/queries.hpp"
#include "blr/models/summary.hpp"
#include "blr/models/wrong_inputs.hpp"

namespace blr {

/// The result of a function in blr::prior, or the posterior of a model with this kind of noise.
template <class Prior, class Noise>
concept PriorFor =
    detail::PriorForm<Prior> || detail::is_posterior<Prior, std::same_as<Noise, UnknownNoise>>;

namespace detail {

template <std::copy_constructible Prior, FeatureMap Map>
constexpr void check_prior_suits() {
  static_assert(
      has_intercept<Map> || !requires { Prior::needs_intercept; },
      "blr: with_flat_intercept() needs a map with has_intercept, such as Affine");
}

}  // namespace detail

template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class MultiOutputRegression;

/// With no data every query answers from the prior. A query is an error if its input or its result
/// is not finite, or if a flat prior and the data leave the answer undetermined. Const calls are
/// safe from many threads. The updates are in learner.hpp and mapped_state.hpp. A `try_` query
/// returns what the plain one would throw, and sets its result only with Status::ok.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class BayesianLinearRegression
    : public detail::Learner<Scalar, Map, detail::Belief<Scalar, fixed_size<Map>, Noise>> {
  using T = Wide<Scalar>;
  using Belief = detail::Belief<Scalar, fixed_size<Map>, Noise>;
  using Base = detail::Learner<Scalar, Map, Belief>;
  using S = typename Belief::S;
  using One = detail::BracedInput<Map, Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;
  using Base::state;
  friend class MultiOutputRegression<Scalar, Map, Noise>;
  template <detail::Windowable>
  friend class SlidingWindow;

  static constexpr const char* name = "BayesianLinearRegression";
  static constexpr bool has_unknown_noise = std::same_as<Noise, UnknownNoise>;

 public:
  using Prediction = Univariate<Scalar, S>;
  using Posterior = Weights<Scalar, fixed_size<Map>, S>;

  using Base::feature_map;
  using Base::size;
  using Base::update;

  /// Errors: more than `max_dimension` features; a prior of another size than the map; a prior
  /// variance too far from the noise variance for the scalar type.
  template <PriorFor<Noise> Prior>
  BayesianLinearRegression(const Prior& prior, const Noise& noise, Map map)
      : Base(name, std::move(map), prior, noise, name) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <PriorFor<Noise> Prior>
  requires std::default_initializable<Map> BayesianLinearRegression(const Prior& prior,
                                                                    const Noise& noise)
      : BayesianLinearRegression(prior, noise, Map()) {}

  /// All the rows of a summary that was made with the same map, in O(D³).
  void update(const Summary<Scalar, Map>& summary) {
    this->learn_factor("update", summary.feature_map(), summary.factor(), witnesses_of(summary));
  }

  /// Directional forgetting, in O(D²): discounts what the data know in the one direction that an
  /// observation at x would teach, by a factor in (0, 1]. Call it before `update(x, y)`. The mean
  /// stays, and the prior is never discounted. Afterwards there is no evidence and no `remove`.
  template <InputFor<Map> X = One>
  void forget_along(const X& x, T factor) {
    detail::require("forget_along", discount_along(x, factor));
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_forget_along(const X& x, T factor) {
    return detail::status_of(discount_along(x, factor));
  }

  /// The weights after and before the data, in O(D²). An improper prior has no distribution.
  [[nodiscard]] Posterior posterior() const {
    return weights("posterior", state().posterior("posterior"));
  }
  [[nodiscard]] Status try_posterior(std::optional<Posterior>& result) const {
    if (const MaybeFault fault = state().check_posterior()) return fault->status;
    Posterior posterior = unchecked_weights(state().reading());
    const Status status = detail::status_of(check_weights(posterior));
    if (status == Status::ok) result = std::move(posterior);
    return status;
  }
  [[nodiscard]] Posterior prior() const { return weights("prior", state().prior("prior")); }

  /// The draw that `posterior().sample(rng)` gives, in O(D²), without copying the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<Scalar, fixed_size<Map>> sample_weights(Rng& rng) const {
    constexpr const char* function = "sample_weights";
    auto draw = wide_sample(function, rng);
    if (!draw.template cast<Scalar>().allFinite()) detail::raise(function, detail::result_overflow);
    if constexpr (std::same_as<Scalar, T>) {
      return draw;
    } else {
      return draw.template cast<Scalar>();
    }
  }

  /// σ² if it is known, and otherwise its estimate bN / aN.
  [[nodiscard]] Scalar noise_variance() const {
    return static_cast<Scalar>(state().noise_variance("noise_variance"));
  }

  /// The distribution of σ².
  [[nodiscard]] InverseGamma<Scalar> noise_posterior() const requires has_unknown_noise {
    return state().noise_posterior("noise_posterior");
  }

  /// Widens all later answers by taking this many degrees of freedom from their Student-t, to
  /// allow for a prior that was tuned on the same data. The means, the scales and the evidence
  /// stay.
  void discount_degrees_of_freedom(T degrees) requires has_unknown_noise {
    state().discount(degrees, "discount_degrees_of_freedom");
  }

  /// log p(y) of all the rows so far, in O(D). A flat intercept and the Jeffreys prior count with
  /// unit density; any other flat direction is an error.
  [[nodiscard]] Scalar log_evidence() const {
    std::optional<Scalar> result;
    detail::require("log_evidence", detail::sum_evidence<Map>(state(), result));
    return *result;
  }
  [[nodiscard]] Status try_log_evidence(std::optional<Scalar>& result) const {
    return detail::status_of(detail::sum_evidence<Map>(state(), result));
  }

  /// A new observation at x, with the variance φᵀSNφ + σ². O(D²) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction predict(const X& x) const {
    return at_one("predict", x, 1);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_predict(const X& x, std::optional<Prediction>& result) const {
    return detail::status_of(at_one(x, 1, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batch<Scalar, S> predict_batch(const X& inputs) const {
    return at_each("predict_batch", inputs, 1);
  }
  /// With the covariance between the points, of which there may be `max_dimension`.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joint<Scalar, S> predict_joint(const X& inputs) const {
    return at_all("predict_joint", inputs, 1);
  }

  /// The same for the noise-free value f(x), with the variance φᵀSNφ.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction latent(const X& x) const {
    return at_one("latent", x, 0);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_latent(const X& x, std::optional<Prediction>& result) const {
    return detail::status_of(at_one(x, 0, result));
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batch<Scalar, S> latent_batch(const X& inputs) const {
    return at_each("latent_batch", inputs, 0);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joint<Scalar, S> latent_joint(const X& inputs) const {
    return at_all("latent_joint", inputs, 0);
  }

  /// x ↦ φ(x)ᵀmN.
  [[nodiscard]] Function<Scalar, Map> mean_function() const {
    Vector<T, fixed_size<Map>> mean = Vector<T, fixed_size<Map>>::Zero(size());
    detail::regress(state().determined_factor("mean_function"), size(), mean.data(), size());
    return {feature_map(), std::move(mean)};
  }

  /// x ↦ φ(x)ᵀθ, with θ drawn from the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Function<Scalar, Map> sample_function(Rng& rng) const {
    return {feature_map(), wide_sample("sample_function", rng)};
  }

  /// k(x, x') = φ(x)ᵀSNφ(x'), the covariance of f(x) and f(x'); and the same with S0.
  [[nodiscard]] Kernel<Scalar, Map> covariance_function() const {
    return kernel("covariance_function", state().posterior("covariance_function"));
  }
  [[nodiscard]] Kernel<Scalar, Map> prior_covariance_function() const {
    return kernel("prior_covariance_function", state().prior("prior_covariance_function"));
  }

  /// k(x, x') = φ(x)ᵀSNφ(x') / σ². With a prior mean of zero, the mean at x is Σ w k(x, x') y over
  /// the observations.
  [[nodiscard]] Kernel<Scalar, Map> equivalent_kernel() const {
    return {feature_map(), state().determined_factor("equivalent_kernel"), 1};
  }

  /// What an observation at x would tell of the weights, in nats: log(1 + φᵀSNφ / σ²) / 2. It does
  /// not depend on y, or with unknown noise on σ². O(D²) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Scalar information_gain(const X& x) const {
    constexpr const char* function = "information_gain";
    typename Belief::Row row(size() + 1);
    T form = 0;
    detail::require(function, detail::solve_at(feature_map(), state().determined_factor(function),
                                               x, row, form));
    return static_cast<Scalar>(std::log1p(form) / 2);
  }

  /// For each candidate, if it alone were observed.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Vector<Scalar> information_gain_batch(const X& inputs) const {
    constexpr const char* function = "information_gain_batch";
    const auto factor = state().determined_factor(function);
    return detail::moments_at<Scalar>(function, feature_map(), factor, inputs, T{1}, T{0})
               .spread.array()
               .log1p() /
           2;
  }

  /// For blr's own use.
  [[nodiscard]] const Belief& belief() const { return state(); }

  void predict(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void latent(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void information_gain(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void predict_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void predict_joint(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_joint(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void information_gain_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 private:
  BayesianLinearRegression(const Map& map, const detail::Belief<Scalar, Dynamic, Noise>& all,
                           Index target)
      : Base(name, map, all, target) {}

  static Posterior unchecked_weights(const detail::Reading<S>& reading) {
    return {reading.factor, reading.noise_variance, reading.shape};
  }

  static MaybeFault check_weights(const Posterior& weights) {
    return weights.mean().allFinite() ? std::nullopt : MaybeFault(detail::result_overflow);
  }

  static Posterior weights(const char* function, const detail::Reading<S>& reading) {
    Posterior result = unchecked_weights(reading);
    detail::require(function, check_weights(result));
    return result;
  }

  template <std::uniform_random_bit_generator Rng>
  Vector<T, fixed_size<Map>> wide_sample(const char* function, Rng& rng) const {
    const auto [factor, variance, shape] = state().posterior(function);
    return detail::draw_weights<fixed_size<Map>>(factor, variance, shape, rng);
  }

  template <InputFor<Map> X>
  MaybeFault discount_along(const X& x, T factor) {
    if (const MaybeFault fault = detail::check_forgetting(factor)) return fault;
    typename Belief::Row row(size() + 1);
    if (const MaybeFault fault = detail::evaluate_one(feature_map(), x, row.values())) return fault;
    row.values()[size()] = 0;
    if (!(detail::ConstValues<T>(row.values(), size()).squaredNorm() <= detail::max_trace<T>)) {
      return detail::find_bad_feature<Map>(row.values(), size(), 1).value_or(detail::sums_overflow);
    }
    // Until a flat prior is overcome, there is no estimate to keep and nothing to discount.
    if (factor < 1 && !state().check_determined()) state().forget_along(factor, row);
    return std::nullopt;
  }

  [[nodiscard]] Kernel<Scalar, Map> kernel(const char* function,
                                           const detail::Reading<S>& reading) const {
    if (std::isinf(reading.shape.variance_factor())) {
      detail::raise(function, {Status::undetermined, "the covariance is infinite", std::nullopt,
                               "it needs more than 2 degrees of freedom"});
    }
    return {feature_map(), reading.factor,
            reading.noise_variance * reading.shape.variance_factor()};
  }

  template <InputFor<Map> X>
  BLR_INLINE MaybeFault at_one(const X& x, T noise_share, std::optional<Prediction>& result) const {
    return detail::predict_one(feature_map(), state(), 1, x, noise_share,
                               [&](Index /*target*/, Scalar mean, T spread, const S& shape)
                                   BLR_INLINE_LAMBDA { result.emplace(mean, spread, shape); });
  }

  template <InputFor<Map> X>
  [[nodiscard]] BLR_INLINE Prediction at_one(const char* function, const X& x,
                                             T noise_share) const {
    std::optional<Prediction> result;
    detail::require(function, at_one(x, noise_share, result));
    return *result;
  }

  template <BatchFor<Map> X>
  [[nodiscard]] Batch<Scalar, S> at_each(const char* function, const X& inputs,
                                         T noise_share) const {
    const auto reading = state().posterior(function);
    auto [mean, spread] = detail::moments_at<Scalar>(function, feature_map(), reading.factor,
                                                     inputs, reading.noise_variance, noise_share);
    return {std::move(mean), std::move(spread), reading.shape};
  }

  template <BatchFor<Map> X>
  [[nodiscard]] Joint<Scalar, S> at_all(const char* function, const X& inputs,
                                        T noise_share) const {
    const detail::Reading<S> reading = state().posterior(function);
    const T scale = std::sqrt(reading.noise_variance);
    return {detail::projection_at<Scalar>(function, feature_map(), reading.factor, inputs, scale),
            noise_share * reading.noise_variance, reading.shape};
  }
};

}  // namespace blr
