#pragma once

// `fit` for each column of Y. The pass over the rows and every O(D³) step are shared.
//
//   auto fitted = blr::fit_targets(blr::Affine<>(X.cols()), X, Y);
//   auto predictions = fitted.predict_batch(Q);  // a batch for each target

#include <cmath>
#include <utility>
#include <vector>

#include "blr/models/multi_output_summary.hpp"
#include "blr/tuning/ridge/fit.hpp"
#include "blr/tuning/ridge/tuned_targets.hpp"

namespace blr::inline BLR_ABI {

/// What `fit_targets` returns, in O(D² + D K) memory. `noise_variance`, `prior_variance`,
/// `effective_parameters`, `log_evidence`, `status` and `standardized` are as in Fit, with an
/// element for each target. Const calls are safe from many threads.
template <Real Scalar, FeatureMap Map, NoiseModel Noise = UnknownNoise>
class TargetsFit : public detail::TargetReports<Scalar> {
  using T = Wide<Scalar>;
  using Many = detail::BracedBatch<Map, Scalar>;
  friend detail::Access;

 public:
  using Output = BayesianLinearRegression<Scalar, Map, Noise>;
  using Predictions = std::vector<Batch<Scalar, typename detail::NoisePosterior<T, Noise>::Shape>>;

  [[nodiscard]] Index targets() const { return summary_.targets(); }

  /// The model that `fit` gives for one target, built in O(D³).
  [[nodiscard]] Output output(Index target) const {
    detail::require("output", detail::check_index(target, targets()));
    auto fitted = tuned_.fit_of(detail::state_of(summary_), target);
    return detail::with_map(summary_, fitted).model;
  }

  /// D × K: the posterior mean of each target's weights.
  [[nodiscard]] Matrix<Scalar> mean() const {
    Matrix<Scalar> means = tuned_.means(detail::state_of(summary_)).template cast<Scalar>();
    if (!means.allFinite()) detail::raise("mean", detail::result_overflow);
    return means;
  }

  /// A batch of new observations for each target, in O(D² + D K) for each input.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Predictions predict_batch(const X& inputs) const {
    return at_each("predict_batch", inputs, 1);
  }

  /// The same for the noise-free values.
  template <BatchFor<Map> X = Many>
  [[nodiscard]] Predictions latent_batch(const X& inputs) const {
    return at_each("latent_batch", inputs, 0);
  }

  void predict_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;
  void latent_batch(const detail::NotBatchFor<Map> auto&) const BLR_WRONG_BATCH;

 private:
  TargetsFit(MultiOutputSummary<Scalar, Map> summary, const Noise& noise, FitOptions options,
             double input_epsilon)
      : summary_(std::move(summary)),
        tuned_(detail::state_of(summary_), detail::traits_of(summary_.feature_map(), input_epsilon),
               noise, options, *this) {}

  template <BatchFor<Map> X>
  [[nodiscard]] Predictions at_each(const char* function, const X& inputs, T noise_share) const {
    const detail::QuerySourceOf<T, Map, X> rows(function, summary_.feature_map(), inputs);
    Predictions batches;
    detail::require_projected(
        function, tuned_.predict(detail::state_of(summary_), rows, noise_share, batches), rows);
    return batches;
  }

  MultiOutputSummary<Scalar, Map> summary_;
  detail::TunedTargets<Scalar, Noise> tuned_;
};

namespace detail {

/// As `check_not_wide`, where a wide fit of each target would be the quicker.
inline MaybeFault check_not_wide(Index rows, Index features, Index targets) {
  const double like_rows = static_cast<double>(rows) * std::sqrt(static_cast<double>(targets));
  if (like_rows >= static_cast<double>(features) ||
      !check_not_wide(static_cast<Index>(like_rows), features)) {
    return std::nullopt;
  }
  return Fault{Status::too_large, "the number of features", reported(features),
               "call blr::fit_wide for each target, or blr::fit_sparse if most features of a row "
               "are 0, since neither needs a D × D matrix and the number of rows is only",
               reported(rows)};
}

template <FeatureMap Map, BatchFor<Map> X, Table Y>
auto target_table(const Map& map, const X& inputs, const Y& targets) {
  // With several inputs, a row vector holds one target.
  return make_reader(targets, read_features(map, inputs).rows() != 1);
}

struct TargetsSummarizer {
  static constexpr const char* default_name = "fit_targets";

  template <FeatureMap Map, BatchFor<Map> X, Table Y, BatchWeights W>
  static auto read(const char* function, Map map, const X& inputs, const Y& targets,
                   const W& weights) {
    const Index columns = target_table(map, inputs, targets).cols();
    MultiOutputSummary<DataScalar<X, Y>, Map> summary(function, columns, std::move(map));
    summary.learn_batch(function, inputs, targets, weights);
    return summary;
  }
};

struct FitTargets {
  using Options = FitOptions;
  static constexpr const char* function = "fit_targets";

  template <Real Scalar, FeatureMap Map, NoiseModel Noise>
  static TargetsFit<Scalar, Map, Noise> from_summary(MultiOutputSummary<Scalar, Map> summary,
                                                     const Noise& noise, Options options,
                                                     double input_epsilon = 0) {
    return Access::make<TargetsFit<Scalar, Map, Noise>>(std::move(summary), noise, options,
                                                        input_epsilon);
  }

  template <FeatureMap Map, BatchFor<Map> X, Table Y, RowWeights W, NoiseModel Noise>
  static auto from_rows(Map map, const X& inputs, const Y& targets, const W& weights,
                        const Noise& noise, Options options) {
    const auto table = target_table(map, inputs, targets);
    require(function, check_not_wide(table.rows(), feature_count(map), table.cols()));
    return from_summary(TargetsSummarizer::read(function, std::move(map), inputs, targets, weights),
                        noise, options, input_epsilon<X>());
  }
};

}  // namespace detail

/// `fit_targets(map, X, Y)`, with a column of Y for each target, or `fit_targets(summary)` for a
/// MultiOutputSummary. It has the optional arguments and the errors of `fit`, and returns a
/// TargetsFit. The cost is O(N D (D + K)), and then O(D³ + D² K).
inline constexpr detail::Fitter<detail::FitTargets, MultiOutputSummary, detail::TargetsSummarizer>
    fit_targets;

}  // namespace blr
