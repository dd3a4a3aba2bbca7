#pragma once

#include <utility>

#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/multi_output_summary.hpp"

namespace blr::inline BLR_ABI {

/// K regressions on the same inputs, with the same prior, that share one factor. Each equals a
/// BayesianLinearRegression of its own target; with UnknownNoise each has its own σ². A row costs
/// O(D² + D K), not O(K D²). The queries are in model.hpp.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = KnownNoise>
class MultiOutputRegression
    : public detail::MultiOutputLearner<
          detail::Model<Scalar, Map, detail::MultiTargetState<Scalar, fixed_size<Map>, Noise>>> {
  using Base = typename MultiOutputRegression::MultiOutputLearner;
  friend detail::Access;

  static constexpr const char* name = "MultiOutputRegression";

 public:
  using Output = BayesianLinearRegression<Scalar, Map, Noise>;
  using Predictions = typename Base::Prediction;

  /// There may be 2²⁴ targets, and 2³⁰ weights in all.
  template <PriorFor<Noise> Prior>
  MultiOutputRegression(Index targets, const Prior& prior, const Noise& noise, Map map = Map())
      : Base(name, std::move(map), prior, noise, name, targets) {
    detail::check_prior_suits<Prior, Map>();
  }

  using Base::update;

  /// The rows of a summary with the same map and targets, in O(D³ + D² K).
  void update(const MultiOutputSummary<Scalar, Map>& summary) {
    this->learn_targets_of("update", summary);
  }

  /// A copy of one target's model, in O(D²).
  [[nodiscard]] Output output(Index target) const {
    detail::require("output", detail::check_index(target, this->targets()));
    auto model = detail::Access::make<Output>(this->feature_map(), this->state().target(target));
    witnesses_of(model) = witnesses_of(*this);
    return model;
  }

  /// D × K: the posterior mean of each target's weights.
  [[nodiscard]] Matrix<Scalar> mean() const {
    const auto gaussian = Base::determined("mean", this->state());
    Matrix<Scalar> means(this->size(), this->targets());
    for (Index k = 0; k < means.cols(); ++k) {
      means.col(k) = gaussian.mean(k).template cast<Scalar>();
    }
    if (!means.allFinite()) detail::raise("mean", detail::result_overflow);
    return means;
  }

  /// As in BayesianLinearRegression, in O(D² + D K).
  template <FeatureMap Larger, detail::PriorOfNewWeights<Noise> Prior>
  [[nodiscard]] auto extended(Larger map, const Prior& prior) const {
    return detail::extend<MultiOutputRegression<Scalar, Larger, Noise>>(*this, std::move(map),
                                                                        prior);
  }

 private:
  MultiOutputRegression(Map map, detail::MultiTargetState<Scalar, fixed_size<Map>, Noise> state)
      : Base(std::move(map), std::move(state)) {}
};

}  // namespace blr
