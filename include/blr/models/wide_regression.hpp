#pragma once

// The model of bayesian_linear_regression.hpp in dual form, for far more features than rows. It
// keeps a basis of the rows' span, so N rows cost O(N² D) time and O(N D) memory.
//
//   blr::WideRegression<double, blr::Affine<>> model(
//       blr::prior::isotropic_variance(0.01).with_flat_intercept(), blr::noise::stddev(0.5),
//       blr::Affine<>(X.cols()));
//   model.update_batch(X, y);

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <random>
#include <utility>

#include "blr/inference/wide_weights.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

namespace blr {

/// An isotropic or diagonal prior, with or without a flat intercept.
template <class Prior>
concept IndependentPrior = requires(const Prior& prior) {
  detail::frame_of("", prior, Index{1}, 1.0);
};

namespace detail {

template <FeatureMap Map>
Index wide_size(const char* function, const Map& map) {
  const Index size = feature_count(map);
  require(function, check_count("the number of features", size, 1, max_wide_dimension));
  return size;
}

/// A batch, read in the wide scalar. A value that Scalar cannot hold is refused.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Numbers Y, class W>
auto wide_source(const char* function, const Map& map, const X& inputs, const Y& targets,
                 const PrecisionWeight<W>& weights) {
  return training_source<Scalar>(function, map, inputs, targets, weights.value);
}

}  // namespace detail

/// Its calls, answers and errors are those of BayesianLinearRegression. In the costs, N is
/// `rank()`. A call that fails changes nothing, and const calls are safe from many threads.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class WideRegression : public detail::Witnessed<Map> {
  using T = Wide<Scalar>;
  using Belief = detail::DualBelief<Scalar, Noise>;
  using S = typename Belief::Inner::S;
  using One = detail::BracedInput<Map, Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;

  static constexpr const char* name = "WideRegression";

 public:
  using ScalarType = Scalar;
  using Prediction = Univariate<Scalar, S>;
  using Posterior = WideWeights<Scalar, S>;

  /// Errors: more than `max_wide_dimension` features; `prior::flat()`; a prior of another size than
  /// the map; a prior variance too far from the noise variance for the scalar type.
  template <IndependentPrior Prior>
  WideRegression(const Prior& prior, const Noise& noise, Map map)
      : map_(std::move(map)), belief_(start(prior, noise, detail::wide_size(name, map_))) {
    detail::check_prior_suits<Prior, Map>();
  }

  template <IndependentPrior Prior>
  requires std::default_initializable<Map> WideRegression(const Prior& prior, const Noise& noise)
      : WideRegression(prior, noise, Map()) {}

  /// For blr's own use, as is `belief()`.
  WideRegression(Map map, Belief belief) : map_(std::move(map)), belief_(std::move(belief)) {}

  /// One observation, in O(N D).
  template <InputFor<Map> X = One, Number W = int>
  void update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    detail::require("update", learn(x, y, static_cast<T>(weight.value)));
  }
  template <InputFor<Map> X = One, Number W = int>
  [[nodiscard]] Status try_update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    return detail::status_of(learn(x, y, static_cast<T>(weight.value)));
  }

  /// One observation for each row of X, each in O(N D). It is an error if the basis could grow past
  /// `max_dimension` vectors or 2³¹ numbers, or if features differ in size by over 1e21 and the
  /// prior heeds the small ones.
  template <BatchFor<Map> X = Many, Numbers Y = std::initializer_list<T>, class W = int>
  void update_batch(const X& inputs, const Y& targets, const PrecisionWeight<W>& weights = {1}) {
    constexpr const char* function = "update_batch";
    const auto source = detail::wide_source<Scalar>(function, map_, inputs, targets, weights);
    detail::require(function, detail::check_room(size(), rank(), source.rows()));
    const detail::Tally<T> tally = source.tally();
    if (source.rows() == 0) return;
    this->witness_batch(map_, inputs, weights.value, [&] {
      const MaybeFault fault = belief_.absorb(source, tally, detail::sums_overflow);
      if (detail::status_of(fault) == Status::overflow) source.blame();
      detail::require(function, fault);
    });
  }

  /// The observations so far, without those of weight 0.
  [[nodiscard]] std::int64_t count() const { return belief_.inner.tally().count(); }
  /// D, the number of features and of weights.
  [[nodiscard]] Index size() const { return belief_.frame.size(); }
  /// The vectors in the basis, each of D numbers. There is at most one for each observation.
  [[nodiscard]] Index rank() const { return belief_.space.rank(); }
  [[nodiscard]] const Map& feature_map() const { return map_; }
  [[nodiscard]] const Belief& belief() const { return belief_; }

  /// The weights after and before the data, in O(N D).
  [[nodiscard]] Posterior posterior() const {
    Posterior weights(reading("posterior"));
    if (!weights.mean().allFinite()) detail::raise("posterior", detail::result_overflow);
    return weights;
  }
  [[nodiscard]] Posterior prior() const {
    return Posterior({belief_.frame, belief_.space, belief_.inner.prior("prior")});
  }

  /// The draw that `posterior().sample(rng)` gives, in O(N D), without copying the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<Scalar> sample_weights(Rng& rng) const {
    Vector<Scalar> draw = reading("sample_weights").draw(rng).template cast<Scalar>();
    if (!draw.allFinite()) detail::raise("sample_weights", detail::result_overflow);
    return draw;
  }

  /// σ² if it is known, and otherwise its estimate bN / aN.
  [[nodiscard]] Scalar noise_variance() const {
    return static_cast<Scalar>(belief_.noise_variance("noise_variance"));
  }
  [[nodiscard]] InverseGamma<Scalar> noise_posterior() const requires HasDegreesOfFreedom<S> {
    return belief_.inner.noise_posterior("noise_posterior");
  }
  void discount_degrees_of_freedom(T degrees) requires HasDegreesOfFreedom<S> {
    belief_.inner.discount(degrees, "discount_degrees_of_freedom");
  }

  /// log p(y) of all the rows so far, in O(N).
  [[nodiscard]] Scalar log_evidence() const {
    detail::require("log_evidence", belief_.inner.check_evidence(has_intercept<Map>));
    return static_cast<Scalar>(belief_.log_evidence());
  }

  /// A new observation at x. O(N D) for each input.
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction predict(const X& x) const {
    return at_one("predict", x, 1);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batch<Scalar, S> predict_batch(const X& inputs) const {
    return at_each("predict_batch", inputs, 1);
  }
  /// With the covariance between the M points, in O(M (N + M) D).
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joint<Scalar, S> predict_joint(const X& inputs) const {
    return at_all("predict_joint", inputs, 1);
  }

  /// The same for the noise-free value f(x).
  template <InputFor<Map> X = One>
  [[nodiscard]] Prediction latent(const X& x) const {
    return at_one("latent", x, 0);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Batch<Scalar, S> latent_batch(const X& inputs) const {
    return at_each("latent_batch", inputs, 0);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Joint<Scalar, S> latent_joint(const X& inputs) const {
    return at_all("latent_joint", inputs, 0);
  }

  /// x ↦ φ(x)ᵀmN. It takes O(N D) to make, and O(D) for each input.
  [[nodiscard]] Function<Scalar, Map> mean_function() const {
    const auto factor = belief_.inner.determined_factor("mean_function");
    return {map_, detail::dual_mean(belief_.frame, belief_.space, factor)};
  }

  /// x ↦ φ(x)ᵀθ, with θ drawn from the posterior.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Function<Scalar, Map> sample_function(Rng& rng) const {
    return {map_, reading("sample_function").draw(rng)};
  }

  /// What an observation at x would tell of the weights, in nats. O(N D).
  template <InputFor<Map> X = One>
  [[nodiscard]] Scalar information_gain(const X& x) const {
    return static_cast<Scalar>(std::log1p(moments_at_one("information_gain", x).forms(0)) / 2);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Vector<Scalar> information_gain_batch(const X& inputs) const {
    const Vector<T> forms = moments_at_each("information_gain_batch", inputs).forms;
    return (forms.array().log1p() / 2).template cast<Scalar>();
  }

  void update(const detail::NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const detail::NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;
  void predict(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void latent(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void predict_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 private:
  template <IndependentPrior Prior>
  static Belief start(const Prior& prior, const Noise& noise, Index size) {
    const T scale = detail::NoiseReading<T, Noise>(name, noise).prior_scale();
    return Belief::start(name, detail::frame_of(name, prior, size, scale),
                         detail::RowSpace<T>(size), noise);
  }

  [[nodiscard]] detail::DualReading<S> reading(const char* function) const {
    return {belief_.frame, belief_.space, belief_.inner.posterior(function)};
  }

  // Fills a row with φ(x), and leaves its target.
  template <InputFor<Map> X>
  MaybeFault evaluate(const X& x, Matrix<T>& row) const {
    if (const MaybeFault fault = detail::evaluate_one(map_, x, row.data())) return fault;
    return detail::find_bad_feature<Map>(row.data(), size(), 1);
  }

  template <InputFor<Map> X>
  MaybeFault learn(const X& x, T y, T weight) {
    if (const MaybeFault fault = detail::check_not_negative("the weight", weight)) return fault;
    if (weight == 0) return detail::check_input_shape(map_, x);
    Matrix<T> row = Matrix<T>::Constant(1, size() + 1, y);
    if (const MaybeFault fault = evaluate(x, row)) return fault;
    if (const MaybeFault fault = detail::check_finite("y", y)) return fault;
    if (const MaybeFault fault = detail::check_room(size(), rank(), 1)) return fault;
    if (row.cwiseAbs().maxCoeff() > std::numeric_limits<Scalar>::max()) {
      return detail::sums_overflow;
    }
    const detail::WeightedRows<T> source(std::move(row), Vector<T>::Constant(1, weight));
    const MaybeFault fault =
        belief_.absorb(source, detail::Tally<T>(1, weight), detail::sums_overflow);
    if (!fault) witnesses_of(*this).add(x);
    return fault;
  }

  template <InputFor<Map> X>
  [[nodiscard]] detail::DualMoments<T> moments_at_one(const char* function, const X& x) const {
    const auto factor = belief_.inner.determined_factor(function);
    Matrix<T> row(1, size());
    detail::require(function, evaluate(x, row));
    return detail::or_overflow(function, detail::dual_moments(belief_.frame, belief_.space, factor,
                                                              detail::MatrixSource<T>(row)));
  }

  template <BatchFor<Map> X>
  [[nodiscard]] detail::DualMoments<T> moments_at_each(const char* function,
                                                       const X& inputs) const {
    const auto factor = belief_.inner.determined_factor(function);
    const detail::QuerySource<T, Map, detail::FeaturesOf<Map, X>> source(function, map_, inputs);
    auto moments = detail::dual_moments(belief_.frame, belief_.space, factor, source);
    if (!moments) source.blame_result();
    return std::move(*moments);
  }

  // `noise_share` is 1 for an observation and 0 for the function.
  template <InputFor<Map> X>
  [[nodiscard]] Prediction at_one(const char* function, const X& x, T noise_share) const {
    const detail::Reading<S> inner = belief_.inner.posterior(function);
    const auto [means, forms] = moments_at_one(function, x);
    const auto mean = static_cast<Scalar>(means(0));
    const T spread = inner.noise_variance * (forms(0) + noise_share);
    if (!std::isfinite(mean) || !std::isfinite(static_cast<Scalar>(spread))) {
      detail::raise(function, detail::result_overflow);
    }
    return {mean, spread, inner.shape};
  }

  template <BatchFor<Map> X>
  [[nodiscard]] Batch<Scalar, S> at_each(const char* function, const X& inputs,
                                         T noise_share) const {
    const detail::Reading<S> inner = belief_.inner.posterior(function);
    const auto [means, forms] = moments_at_each(function, inputs);
    Vector<Scalar> mean = means.template cast<Scalar>();
    Vector<Scalar> spread =
        (inner.noise_variance * (forms.array() + noise_share)).template cast<Scalar>();
    if (!mean.allFinite() || !spread.allFinite()) detail::raise(function, detail::result_overflow);
    return {std::move(mean), std::move(spread), inner.shape};
  }

  template <BatchFor<Map> X>
  [[nodiscard]] Joint<Scalar, S> at_all(const char* function, const X& inputs,
                                        T noise_share) const {
    const detail::DualReading<S> dual = reading(function);
    const detail::QuerySource<T, Map, detail::FeaturesOf<Map, X>> source(function, map_, inputs);
    detail::require(function, detail::check_points(belief_.space, source.rows()));
    auto projection = dual.jointly(source);
    if (!projection) source.blame_result();
    return {std::move(*projection), noise_share * dual.inner.noise_variance, dual.inner.shape};
  }

  [[no_unique_address]] Map map_;
  Belief belief_;
};

}  // namespace blr
