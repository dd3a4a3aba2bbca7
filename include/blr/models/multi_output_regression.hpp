#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "blr/models/bayesian_linear_regression.hpp"

namespace blr {

/// K regressions on the same inputs, with the same prior, that share one factor. Each equals a
/// BayesianLinearRegression of its own target; with UnknownNoise each has its own σ². A row costs
/// O((D + K)²), not O(K D²). Errors are as for that model.
template <Real Scalar, FeatureMap Map, NoiseModel Noise>
class MultiOutputRegression
    : public detail::MappedState<Scalar, Map, detail::Belief<Scalar, Dynamic, Noise>> {
  using T = Wide<Scalar>;
  using Belief = detail::Belief<Scalar, Dynamic, Noise>;
  using Base = detail::MappedState<Scalar, Map, Belief>;
  using One = detail::BracedInput<Map, Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;
  using Values = std::initializer_list<T>;
  using Base::state;

  static constexpr const char* name = "MultiOutputRegression";

 public:
  using Output = BayesianLinearRegression<Scalar, Map, Noise>;
  using Predictions = Batch<Scalar, typename Belief::S>;

  using Base::feature_map;
  using Base::size;

  /// There may be `max_dimension` targets.
  template <PriorFor<Noise> Prior>
  MultiOutputRegression(Index targets, const Prior& prior, const Noise& noise, Map map = Map())
      : Base(name, std::move(map), prior, noise, name, checked(targets)) {
    detail::check_prior_suits<Prior, Map>();
  }

  [[nodiscard]] Index targets() const { return state().targets(); }

  /// One input with its K targets.
  template <InputFor<Map> X = One, Numbers Y = Values, Number W = int>
  void update(const X& x, const Y& y, PrecisionWeight<W> weight = {1}) {
    detail::require("update", learn_one(x, y, static_cast<T>(weight.value)));
  }

  template <InputFor<Map> X = One, Numbers Y = Values, Number W = int>
  [[nodiscard]] Status try_update(const X& x, const Y& y, PrecisionWeight<W> weight = {1}) {
    return detail::status_of(learn_one(x, y, static_cast<T>(weight.value)));
  }

  /// Y has a row for each input and a column for each target. A weight is for a whole row.
  template <BatchFor<Map> X = Many, Table Y = std::initializer_list<Values>, class W = int>
  void update_batch(const X& inputs, const Y& targets, const PrecisionWeight<W>& weights = {1}) {
    this->learn_batch("update_batch", inputs, targets, weights);
  }

  /// A copy of one target's model, in O(D²), for every other query.
  [[nodiscard]] Output output(Index target) const {
    detail::require("output", detail::check_index(target, targets()));
    Output model(feature_map(), state(), target);
    witnesses_of(model) = witnesses_of(*this);
    return model;
  }

  /// D x K: the posterior mean of each target's weights.
  [[nodiscard]] Matrix<Scalar> mean() const {
    const auto factor = state().determined_factor("mean");
    Matrix<T> means(size(), targets());
    for (Index k = 0; k < targets(); ++k) detail::regress(factor, size() + k, &means(0, k), size());
    Matrix<Scalar> result = means.template cast<Scalar>();
    if (!result.allFinite()) detail::raise("mean", detail::result_overflow);
    return result;
  }

  /// The sum over the targets.
  [[nodiscard]] Scalar log_evidence() const {
    std::optional<Scalar> result;
    detail::require("log_evidence", detail::sum_evidence<Map>(state(), result));
    return *result;
  }
  [[nodiscard]] Status try_log_evidence(std::optional<Scalar>& result) const {
    return detail::status_of(detail::sum_evidence<Map>(state(), result));
  }

  /// Element k is target k at x: a new observation, or the noise-free value.
  template <InputFor<Map> X = One>
  [[nodiscard]] Predictions predict(const X& x) const {
    return at_one("predict", x, 1);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_predict(const X& x, std::optional<Predictions>& result) const {
    return detail::status_of(at_one(x, 1, result));
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Predictions latent(const X& x) const {
    return at_one("latent", x, 0);
  }
  template <InputFor<Map> X = One>
  [[nodiscard]] Status try_latent(const X& x, std::optional<Predictions>& result) const {
    return detail::status_of(at_one(x, 0, result));
  }

  /// Element k is target k at every input.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] std::vector<Predictions> predict_batch(const X& inputs) const {
    return detail::predict_each("predict_batch", feature_map(), state(), inputs, 1);
  }
  template <BatchFor<Map> X = Many>
  [[nodiscard]] std::vector<Predictions> latent_batch(const X& inputs) const {
    return detail::predict_each("latent_batch", feature_map(), state(), inputs, 0);
  }

  void update(const detail::NotInputFor<Map> auto&, const auto&...) BLR_WRONG_INPUT;
  void predict(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void latent(const detail::NotInputFor<Map> auto&) const BLR_WRONG_INPUT;
  void update_batch(const detail::NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;
  void predict_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 private:
  static Index checked(Index targets) {
    detail::require(name, detail::check_count("the number of targets", targets, 1, max_dimension));
    return targets;
  }

  template <InputFor<Map> X, Numbers Y>
  MaybeFault learn_one(const X& x, const Y& y, T weight) {
    MaybeFault refusal = detail::check_is_vector("y", y);
    if (!refusal) {
      refusal = detail::check_size("the size of y", detail::as_eigen(y).size(),
                                   "it must equal the number of targets,", targets());
    }
    if (refusal) return refusal;
    typename Belief::Row row(this->row_size());
    this->learn(x, y, weight, row, [&](const Fault& fault) { refusal = fault; });
    return refusal;
  }

  template <InputFor<Map> X>
  MaybeFault at_one(const X& x, T noise_share, std::optional<Predictions>& result) const {
    Vector<Scalar> means(targets());
    Vector<Scalar> spreads(targets());
    const auto take = [&](Index k, Scalar mean, T spread, const auto& /*shape*/) {
      means(k) = mean;
      spreads(k) = static_cast<Scalar>(spread);
    };
    const MaybeFault fault =
        detail::predict_one(feature_map(), state(), targets(), x, noise_share, take);
    if (!fault) result.emplace(std::move(means), std::move(spreads), state().reading().shape);
    return fault;
  }

  template <InputFor<Map> X>
  [[nodiscard]] Predictions at_one(const char* function, const X& x, T noise_share) const {
    std::optional<Predictions> result;
    detail::require(function, at_one(x, noise_share, result));
    return *std::move(result);
  }
};

}  // namespace blr
