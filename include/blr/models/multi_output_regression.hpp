#pragma once

#include <initializer_list>
#include <utility>

#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/state/dense/multi_target_state.hpp"

namespace blr::inline BLR_ABI {

/// K regressions on the same inputs, with the same prior, that share one factor. Each equals a
/// BayesianLinearRegression of its own target; with UnknownNoise each has its own σ². A row costs
/// O((D + K)²), not O(K D²). The queries are in model.hpp.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class MultiOutputRegression
    : public detail::Model<Scalar, Map, detail::MultiTargetState<Scalar, fixed_size<Map>, Noise>> {
  using T = Wide<Scalar>;
  using State = detail::MultiTargetState<Scalar, fixed_size<Map>, Noise>;
  using Base = detail::Model<Scalar, Map, State>;
  using One = detail::BracedInput<Map, Scalar>;
  using Values = std::initializer_list<T>;
  friend detail::Access;

  static constexpr const char* name = "MultiOutputRegression";

 public:
  using Output = BayesianLinearRegression<Scalar, Map, Noise>;
  using Predictions = typename Base::Prediction;

  /// There may be `max_dimension` targets.
  template <PriorFor<Noise> Prior>
  MultiOutputRegression(Index targets, const Prior& prior, const Noise& noise, Map map = Map())
      : Base(name, std::move(map), prior, noise, name, checked(targets)) {
    detail::check_prior_suits<Prior, Map>();
  }

  [[nodiscard]] Index targets() const { return this->state().targets(); }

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
  template <BatchFor<Map> X = detail::BracedBatch<Map, Scalar>,
            Table Y = std::initializer_list<Values>, class W = int>
  void update_batch(const X& inputs, const Y& targets, const PrecisionWeight<W>& weights = {1}) {
    this->learn_batch("update_batch", inputs, targets, weights);
  }

  /// A copy of one target's model, in O(D²).
  [[nodiscard]] Output output(Index target) const {
    detail::require("output", detail::check_index(target, targets()));
    auto model = detail::Access::make<Output>(this->feature_map(), this->state().target(target));
    witnesses_of(model) = witnesses_of(*this);
    return model;
  }

  /// D × K: the posterior mean of each target's weights.
  [[nodiscard]] Matrix<Scalar> mean() const {
    const auto gaussian = Base::determined("mean", this->state());
    Matrix<Scalar> means(this->size(), targets());
    for (Index k = 0; k < targets(); ++k) means.col(k) = gaussian.mean(k).template cast<Scalar>();
    if (!means.allFinite()) detail::raise("mean", detail::result_overflow);
    return means;
  }

  void update(const detail::NotInputFor<Map> auto&, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const detail::NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;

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
    typename State::Row row(this->row_size());
    this->learn(x, y, weight, row, [&](const Fault& fault) { refusal = fault; });
    return refusal;
  }
};

}  // namespace blr
