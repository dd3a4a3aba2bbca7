// A large factor is eliminated level by level. The same columns as a custom term are not.

#include <vector>

#include "blr/models/custom_term.hpp"
#include "tuning/terms/mixed_data.hpp"

namespace mixed {
namespace {

constexpr Index levels = 70;

/// Indicators of the levels of column 1 but the first, with a flat prior.
blr::Term indicators() {
  const auto map = blr::feature_map<double>(levels - 1, [](double level) {
    VectorXd features = VectorXd::Zero(levels);
    features(static_cast<Index>(level)) = 1;
    return VectorXd(features.tail(levels - 1));
  });
  return term::custom(map, {1}, MatrixXd::Zero(levels - 1, levels - 1));
}

}  // namespace

TEST_CASE("A large factor gives the within estimator") {
  Sample data(3 * levels, levels);
  const VectorXd y = 2 * data.inputs.col(0) + data.intercepts + data.noise;
  const auto within = [](VectorXd values) {
    Eigen::Map<MatrixXd> table(values.data(), levels, 3);
    table.colwise() -= VectorXd(table.rowwise().mean());
    return values;
  };
  const VectorXd x = within(data.inputs.col(0));
  const double slope = x.dot(y) / x.squaredNorm();
  const double noise = (within(y) - slope * x).squaredNorm() / (2 * levels - 1);

  // Column 2 is constant within levels, so they explain it.
  data.inputs.col(2) = 1e3 + data.inputs.col(1).array().sqrt();
  const blr::Terms terms(data.inputs, {term::linear(0), term::factor(1), term::linear(2)});
  blr::Summary<double, blr::Terms> summary(terms);
  summary.update_batch(data.inputs, y);
  for (const Fitted& fitted : {blr::fit(terms, data.inputs, y), blr::fit(summary)}) {
    const auto effect = fitted.effect(0, MatrixXd{{1, 0, 0, 0}});
    CHECK_THAT(fitted.noise_variance, WithinRel(noise, 1e-9));
    CHECK_THAT(fitted.effective_parameters, WithinAbs(levels, 1e-9));
    CHECK_THAT(effect.mean()(0), WithinRel(slope, 1e-9));
    CHECK_THAT(effect.scale()(0), WithinRel(std::sqrt(noise) / x.norm(), 1e-9));
  }
}

TEST_CASE("A large factor beside tuned terms equals its indicators, also if a level has no rows") {
  const Sample data(3 * levels, levels);
  const VectorXd y = data.wave + data.intercepts + data.crossed + data.noise;
  const auto fit_with = [&](const blr::Term& groups, const VectorXd& weights) {
    return blr::fit(blr::Terms(data.inputs, {term::smooth(0, 6), groups, term::random(3)}),
                    data.inputs, y, blr::precision_weight(weights));
  };
  VectorXd weights = data.inputs.col(2).array() + 0.5;
  for (Index i = 7; i < weights.size(); i += levels) weights(i) = 0;
  const Fitted fitted = fit_with(term::factor(1), weights);
  const Fitted dense = fit_with(indicators(), weights);
  const MatrixXd Q = data.inputs.topRows(20);
  check_same(fitted.model.latent_batch(Q.bottomRows(12)),
             dense.model.latent_batch(Q.bottomRows(12)), 1e-5);
  CHECK_THAT(fitted.effective_parameters, WithinAbs(dense.effective_parameters, 1e-4));
  CHECK_THAT(fitted.noise_variance, WithinRel(dense.noise_variance, 1e-6));
  CHECK(fitted.effect(1, Q).scale()(7) > 1);
}

}  // namespace mixed
