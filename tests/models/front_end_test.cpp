// Every model answers the same queries. The dense model, which other tests hold to the formulas, is
// the reference here.

#include <cstddef>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "blr/blr.hpp"
#include "support/regression.hpp"

namespace front_end {
namespace {

using blr::Index, blr::Status, dense::error;
using Eigen::MatrixXd, Eigen::VectorXd;
using Dense = regression::StudentModel;
using Wide = blr::WideRegression<double, blr::Affine<>, blr::UnknownNoise>;
using Several = blr::MultiOutputRegression<double, blr::Affine<>, blr::UnknownNoise>;

constexpr double tolerance = 1e-10;

/// Fewer rows than features, with an offset, weights and a prior mean that is not zero.
struct Rows {
  static constexpr Index count = 9;
  static constexpr Index inputs = 14;

  dense::Random random{5};
  MatrixXd table = dense::as<double>(random.normal(count, inputs).array() + 3);
  MatrixXd targets = dense::as<double>(random.normal(count, 2).array() + 1);
  VectorXd weights = dense::as<double>(random.weights(count));
  MatrixXd queries = dense::as<double>(random.normal(5, inputs));
  VectorXd prior_mean = dense::as<double>(random.normal(inputs + 1));
  VectorXd prior_variances = dense::as<double>(random.weights(inputs + 1));
  blr::UnknownNoise noise = blr::noise::inverse_gamma(3, 2);

  [[nodiscard]] auto prior() const {
    return blr::prior::diagonal_variance(prior_mean, prior_variances);
  }

  template <class Model, class Prior>
  [[nodiscard]] Model learnt(const Prior& with, Index target = 0) const {
    Model model(with, noise, blr::Affine<>(inputs));
    model.update_batch(table, VectorXd(targets.col(target)), blr::precision_weight(weights));
    return model;
  }

  [[nodiscard]] Several several() const {
    Several model(2, prior(), noise, blr::Affine<>(inputs));
    model.update_batch(table, targets, blr::precision_weight(weights));
    return model;
  }

  template <class Kernel>
  [[nodiscard]] MatrixXd values_of(const Kernel& kernel) const {
    MatrixXd values = kernel.matrix(queries, table);
    CHECK(error(kernel(VectorXd(queries.row(1)), VectorXd(table.row(2))), values(1, 2)) <
          tolerance);
    return values;
  }
};

template <class Result>
void check_same_scores(const Result& actual, const Result& expected) {
  CHECK(actual.rows == expected.rows);
  CHECK(error(actual.predictions.mean(), expected.predictions.mean()) < tolerance);
  CHECK(error(actual.predictions.variance(), expected.predictions.variance()) < tolerance);
  CHECK(error(actual.residuals, expected.residuals) < tolerance);
  CHECK(error(actual.leverages, expected.leverages) < tolerance);
  CHECK(error(actual.log_score, expected.log_score) < tolerance);
}

TEST_CASE("A wide model's kernels are the dense model's") {
  const Rows rows;
  const auto wide = rows.learnt<Wide>(rows.prior());
  const auto full = rows.learnt<Dense>(rows.prior());
  CHECK(error(rows.values_of(wide.covariance_function()),
              rows.values_of(full.covariance_function())) < tolerance);
  CHECK(error(rows.values_of(wide.prior_covariance_function()),
              rows.values_of(full.prior_covariance_function())) < tolerance);
  CHECK(error(rows.values_of(wide.equivalent_kernel()), rows.values_of(full.equivalent_kernel())) <
        tolerance);
}

TEST_CASE("A wide model's try_ queries answer, or say why not") {
  const Rows rows;
  const auto wide = rows.learnt<Wide>(rows.prior());
  const auto full = rows.learnt<Dense>(rows.prior());
  VectorXd x = rows.queries.row(0);
  std::optional<Wide::Prediction> prediction;
  std::optional<Wide::Posterior> posterior;
  std::optional<double> evidence;
  REQUIRE(wide.try_latent(x, prediction) == Status::ok);
  CHECK(error(prediction.value().variance(), full.latent(x).variance()) < tolerance);
  REQUIRE(wide.try_posterior(posterior) == Status::ok);
  CHECK(error(posterior.value().mean(), full.posterior().mean()) < tolerance);
  REQUIRE(wide.try_log_evidence(evidence) == Status::ok);
  CHECK(error(evidence.value(), full.log_evidence()) < tolerance);

  prediction.reset();
  const Wide empty(rows.prior().with_flat_intercept(), rows.noise, blr::Affine<>(Rows::inputs));
  CHECK(empty.try_predict(x, prediction) == Status::undetermined);
  x(3) = std::numeric_limits<double>::quiet_NaN();
  CHECK(wide.try_predict(x, prediction) == Status::not_finite);
  CHECK(!prediction);
}

TEST_CASE("A wide model is compared, cross-validated and tabulated as the dense one is") {
  Rows rows;
  rows.weights(4) = 0;
  const auto check = [&](const auto& prior) {
    const auto wide = rows.learnt<Wide>(prior);
    const auto full = rows.learnt<Dense>(prior);
    CHECK(error(blr::compare_models(wide, full).probabilities(0), 0.5) < tolerance);
    CHECK_REFUSED(size_mismatch, "its targets or weights",
                  blr::compare_models(wide, rows.learnt<Wide>(prior, 1)));

    VectorXd y = rows.targets.col(0);
    const auto weights = blr::precision_weight(rows.weights);
    check_same_scores(blr::leave_one_out(wide, rows.table, y, weights),
                      blr::leave_one_out(full, rows.table, y, weights));
    y(0) += 1;
    CHECK_REFUSED(size_mismatch, "not the model's data",
                  blr::leave_one_out(wide, rows.table, y, weights));
    CHECK(blr::weight_table(wide).to_string() == blr::weight_table(full).to_string());
  };
  check(rows.prior());
  check(rows.prior().with_flat_intercept());
}

TEST_CASE("Several targets answer each query as their own models do") {
  const Rows rows;
  const Several several = rows.several();
  const auto scores =
      blr::leave_one_out(several, rows.table, rows.targets, blr::precision_weight(rows.weights));
  const auto table = blr::weight_table(several);
  std::optional<std::vector<Several::Posterior>> posteriors;
  REQUIRE(several.try_posterior(posteriors) == Status::ok);
  REQUIRE(table.rows.size() == 2 * (Rows::inputs + 1));
  std::mt19937_64 rng(1);
  std::mt19937_64 same_rng(1);
  const auto draws = several.sample_weights(rng);
  for (std::size_t k = 0; k < 2; ++k) {
    const auto own = rows.learnt<Dense>(rows.prior(), static_cast<Index>(k));
    const VectorXd y = rows.targets.col(static_cast<Index>(k));
    CHECK(error(posteriors.value()[k].covariance(), own.posterior().covariance()) < tolerance);
    CHECK(error(several.noise_variance()[k], own.noise_variance()) < tolerance);
    CHECK(error(draws[k], own.sample_weights(same_rng)) < tolerance);
    CHECK(error(several.predict_joint(rows.queries)[k].covariance(),
                own.predict_joint(rows.queries).covariance()) < tolerance);
    CHECK(error(rows.values_of(several.covariance_function()[k]),
                rows.values_of(own.covariance_function())) < tolerance);
    CHECK(error(rows.values_of(several.equivalent_kernel()),
                rows.values_of(own.equivalent_kernel())) < tolerance);
    CHECK(error(several.information_gain_batch(rows.queries),
                own.information_gain_batch(rows.queries)) < tolerance);
    check_same_scores(scores[k],
                      blr::leave_one_out(own, rows.table, y, blr::precision_weight(rows.weights)));
    const auto& intercept = table.rows[k * (Rows::inputs + 1)];
    CHECK(intercept.name == "y" + std::to_string(k) + ":intercept");
    CHECK(error(intercept.stddev, own.posterior().stddev()(0)) < tolerance);
  }
}

TEST_CASE("Models of several targets compare only on the same targets") {
  Rows rows;
  const Several first = rows.several();
  rows.prior_variances *= 4;
  const Several second = rows.several();
  const auto comparison = blr::compare_models(first, second);
  CHECK(error(comparison.log_evidence(1), rows.learnt<Dense>(rows.prior(), 0).log_evidence() +
                                              rows.learnt<Dense>(rows.prior(), 1).log_evidence()) <
        tolerance);
  CHECK_REFUSED(size_mismatch, "its targets or weights",
                blr::compare_models(first, first.output(0)));
  rows.targets(2, 1) += 1;
  CHECK_REFUSED(size_mismatch, "its targets or weights",
                blr::compare_models(first, rows.several()));
}

TEST_CASE("A target that is fitted exactly does not decide a comparison of several") {
  Rows rows;
  rows.targets.col(1).setConstant(0.3);
  Several model(2, blr::prior::isotropic_variance(1).with_flat_intercept(), blr::noise::jeffreys(),
                blr::Affine<>(Rows::inputs));
  model.update_batch(rows.table, rows.targets);
  CHECK_REFUSED(undetermined, "target(1) is fitted exactly", blr::compare_models(model, model));
}

TEST_CASE("A wide model knows its own rows when one is far longer than the others") {
  Rows rows;
  for (int trial = 0; trial < 5; ++trial) {
    rows.table = dense::as<double>(rows.random.normal(Rows::count, Rows::inputs));
    rows.table.row(2) *= 1e5;
    const auto wide = rows.learnt<Wide>(blr::prior::isotropic_variance(1e8));
    CHECK_NOTHROW(blr::leave_one_out(wide, rows.table, VectorXd(rows.targets.col(0)),
                                     blr::precision_weight(rows.weights)));
  }
}

TEST_CASE("An evidence below the scalar's range is an overflow") {
  const Rows rows;
  regression::Model<> model(blr::prior::isotropic_variance(1e-200), blr::noise::stddev(1e-100),
                            blr::Affine<>(Rows::inputs));
  model.update_batch(rows.table, VectorXd(1e100 * rows.targets.col(0)));
  CHECK_REFUSED(overflow, "overflows", model.log_evidence());
  CHECK_REFUSED(overflow, "overflows", blr::compare_models(model, model));
}

}  // namespace
}  // namespace front_end
