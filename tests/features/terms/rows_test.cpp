#include <algorithm>
#include <blr/io.hpp>
#include <cmath>
#include <limits>
#include <vector>

#include "features/terms/tables.hpp"

namespace term_tests {
namespace {

/// The factor of the rows, which must come by the route for runs.
blr::detail::Triangle<double> by_runs(const Terms& terms, const MatrixXd& X, const VectorXd& y,
                                      const VectorXd& weights) {
  const auto source = blr::detail::training_source<double>("test", terms, X, y, weights);
  blr::detail::Triangle<double> factor(terms.size() + 1);
  REQUIRE(blr::detail::absorb_runs<double>(factor.view(), blr::detail::TermRuns<double>(terms),
                                           source.inputs(), 1e300));
  return factor;
}

auto hinge_at(double knee) {
  return blr::feature_map<double>([knee](double x) { return std::max(0.0, x - knee); });
}

/// Every kind of term, over a table that needs no generator.
Terms every_term(MatrixXd& X) {
  X.resize(12, 3);
  for (int i = 0; i < 12; ++i) X.row(i) << 10 * i, i * i % 13, i % 3;
  return {X,
          {term::linear(0), term::factor(2), term::smooth(0, 5), term::cyclic(1, 4, 4),
           term::surface(0, 1, 4), term::random(2), term::random_slope(2, 1),
           term::random_line(2, 0), term::custom(hinge_at(20), 0)},
          {"a", "b", "g"}};
}

}  // namespace

TEST_CASE("runs give the Gram matrix of the features, and its exact rank") {
  MatrixXd X = grouped_table(700);
  const Terms terms(X, {term::smooth(0, 12), term::linear(0), term::surface(0, 1, 6),
                        term::cyclic(2, 0.3, 6), term::random_line(3, 1), term::factor(3)});
  VectorXd y = uniform(700, 1, 2);
  const VectorXd weights = (uniform(700, 1, 3).array() - 0.2).max(0);
  MatrixXd rows(700, terms.size() + 1);
  rows << blr::design_matrix(terms, X), y;
  rows = weights.cwiseSqrt().asDiagonal() * rows;
  for (Index i = 0; i < 700; ++i) {
    if (weights(i) == 0) y(i) = X(i, 3) = std::numeric_limits<double>::quiet_NaN();
  }
  const auto factor = by_runs(terms, X, y, weights);
  const MatrixXd root = blr::detail::dense_root(factor.view(), rows.cols());
  CHECK(largest(times(root.transpose(), root) - times(rows.transpose(), rows)) < 1e-10);
  // The linear term repeats the smooth's line. The surface repeats the cubics in a, and two more
  // splines on the knots that they share. The levels sum to 1, their slopes to b, two are spare,
  // and the factor repeats 11.
  CHECK((root.diagonal().array() == 0).count() == 1 + 3 + 2 + 2 + 2 + 11);
}

TEST_CASE("runs keep the digits of little noise, a large mean and timestamps") {
  constexpr Index rows = 17000;  // more than one chunk
  MatrixXd X = (1024 * uniform(rows, 2)).array().floor();
  const VectorXd noise = (1024 * uniform(rows, 1, 2)).array().floor() / 1024;
  const VectorXd ones = VectorXd::Ones(rows);
  const auto residual_squares = [&](const VectorXd& y) {
    const Terms terms(X, {term::smooth(0), term::linear(1)});
    return by_runs(terms, X, y, ones).view().pivots()[terms.size()];
  };
  // Each target is exact, and differs from a multiple of the noise by what the terms can fit.
  const double plain = residual_squares(noise);
  CHECK(std::abs(residual_squares(X.rowwise().sum() + 0x1p-20 * noise) * 0x1p40 / plain - 1) <
        1e-6);
  CHECK(std::abs(residual_squares(noise.array() + 0x1p40) / plain - 1) < 1e-12);
  X.array() += 1.7e15;
  CHECK(std::abs(residual_squares(noise) / plain - 1) < 1e-12);
}

TEST_CASE("a model on Terms learns and predicts a batch as it does single rows") {
  const MatrixXd X = grouped_table(300);
  const VectorXd y = uniform(300, 1, 2);
  const Terms terms(X,
                    {term::smooth(0, 12), term::linear(1), term::cyclic(2, 1, 8), term::random(3)});
  MatrixXd Q = 3 * grouped_table(300).array() - 1;
  // Under the broad prior, the terms of a quadratic form cancel.
  for (const double prior_variance : {2.0, 1e8}) {
    Model batch = model_of(terms, prior_variance);
    Model single = batch;
    batch.update_batch(X, y);
    for (Index i = 0; i < 300; ++i) single.update(X.row(i), y(i));
    CHECK(std::abs(batch.log_evidence() - single.log_evidence()) < 1e-9);
    const auto all = batch.latent_batch(Q);
    for (Index i = 0; i < 300; i += 7) {
      const auto one = single.latent(Q.row(i));
      CHECK(std::abs(all.mean()(i) - one.mean()) < 1e-9 * one.stddev());
      CHECK(std::abs(all.variance()(i) / one.variance() - 1) < 1e-9);
    }
    Q = X;
  }
}

TEST_CASE("unseen levels are predicted from the prior, independently, and never learnt") {
  MatrixXd X = grouped_table(200);
  const VectorXd y = uniform(200, 1, 2);
  const Terms terms(X, {term::random_line(3, 0)}, {"x", "b", "c", "school"});
  Model model = model_of(terms);
  model.update_batch(X, y);
  const double shared = model.posterior().marginal(0).variance();
  const MatrixXd Q{{1, 0, 0, 50}, {3, 0, 0, 50}, {2, 0, 0, 60}};
  const MatrixXd expected = MatrixXd{{4, 8, 0}, {8, 20, 0}, {0, 0, 10}}.array() + shared;
  CHECK(largest(model.latent_batch(Q).variance() - expected.diagonal()) < 1e-12);
  CHECK(largest(model.latent_joint(Q).covariance() - expected) < 1e-12);
  CHECK(std::abs(model.covariance_function()(Q.row(0), Q.row(2)) - shared) < 1e-12);

  const auto before = blr::to_bytes(model);
  X(150, 3) = 50;
  CHECK_REFUSED(out_of_range, "level(150) is 50; random_line(school, x)", model.update_batch(X, y));
  CHECK_REFUSED(out_of_range, "holds every level", model.update(X.row(150), 1));
  CHECK(blr::to_bytes(model) == before);
  CHECK(blr::load<Model>(before).latent_batch(Q).variance() == model.latent_batch(Q).variance());

  const auto nested = blr::detail::learning_map(blr::with_intercept(terms));
  CHECK_REFUSED(out_of_range, "is 50", blr::design_matrix(nested, Q));
  const Model fixed = model_of(Terms(grouped_table(200), {term::factor(3)}));
  CHECK_REFUSED(out_of_range, "level(150) is 50; factor(3) has no such", fixed.latent_batch(X));
}

TEST_CASE("unseen levels stay independent inside combinators") {
  const Terms terms(grouped_table(40), {term::random_line(3, 0)});
  const MatrixXd padded{{7, 1, 0, 0, 50}, {7, 3, 0, 0, 50}, {7, 2, 0, 0, 60}};
  // Under the prior: the intercept, the first column, and a line for each level that is halved.
  const MatrixXd expected = MatrixXd{{2, 4, 0}, {4, 10, 0}, {0, 0, 5}}.array() / 4 + 1 + 49;
  const Index count = terms.size() - 1;
  const blr::Standardized halved(terms, VectorXd::Zero(count), VectorXd::Constant(count, 2));
  const auto map =
      blr::concatenate(blr::select_columns(blr::Identity<>(1), {0}),
                       blr::compose(halved, blr::select_columns(blr::Affine<>(4), {1, 2, 3, 4})));
  const blr::BayesianLinearRegression<double, std::remove_const_t<decltype(map)>> model(
      blr::prior::isotropic_variance(1), blr::noise::variance(1), map);
  CHECK(largest(model.latent_joint(padded).covariance() - expected) < 1e-12);
  CHECK(std::abs(model.covariance_function()(padded.row(0), padded.row(2)) - 50) < 1e-12);
}

TEST_CASE("a saved Terms loads whole, and its custom map is checked") {
  MatrixXd X;
  const Terms terms = every_term(X);
  Model model = model_of(terms);
  model.update_batch(X, VectorXd(X.col(1)));
  const auto bytes = blr::to_bytes(model);
  CHECK(blr::to_bytes(blr::load<Model>(bytes, terms)) == bytes);
  CHECK(blr::to_bytes(blr::load<Model>(bytes, hinge_at(20))) == bytes);
  CHECK_REFUSED(type_mismatch, "term 8 is custom", blr::load<Model>(bytes));
  CHECK_REFUSED(type_mismatch, "in custom(a)", blr::load<Model>(bytes, hinge_at(70)));
  CHECK_REFUSED(type_mismatch, "differs", blr::load<Model>(bytes, Terms::additive(X)));
  CHECK(Terms(X, {term::custom(hinge_at(20), 0)}) == Terms(X, {term::custom(hinge_at(20), 0)}));
  CHECK(Terms(X, {term::custom(hinge_at(20), 0)}) != Terms(X, {term::custom(hinge_at(70), 0)}));

  const auto kept = blr::load<Model>(BLR_TEST_FIXTURES "/terms_3.blr", hinge_at(20));
  CHECK(kept.feature_map().label(1) == "a");
  CHECK(largest(kept.latent_batch(X).mean() - model.latent_batch(X).mean()) < 1e-9);
}

}  // namespace term_tests
