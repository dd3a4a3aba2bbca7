// Whatever takes a batch gives the same for a sparse one as for its dense copy.

#include "batch/sparse/sparse_data.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace sparse_data {
namespace {

constexpr Exact agreement = 1e-10L;

template <class Learnt>
void check_same_posterior(const Learnt& actual, const Learnt& expected, Exact bound = agreement) {
  CHECK(actual.count() == expected.count());
  CHECK(error(actual.posterior().mean(), expected.posterior().mean()) <= bound);
  CHECK(error(actual.log_evidence(), expected.log_evidence()) <= bound);
}

template <class Predictions>
void check_same_predictions(const Predictions& actual, const Predictions& expected,
                            Exact bound = agreement) {
  CHECK(error(actual.mean(), expected.mean()) <= bound);
  CHECK(worst_error(actual.variance(), expected.variance()) <= bound);
}

TEST_CASE("Long and short sparse batches update and predict as dense ones do") {
  const MatrixXd X = with_one_hot(9);
  const ByColumns sparse = X.sparseView();
  const VectorXd y = targets_for(X);
  VectorXd weights = some_weights();
  weights(17) = 0;
  Model expected = empty_model();
  Model model = expected;
  for (const Index count : {rows, Index{30}, rows}) {
    const VectorXd some_y = y.head(count);
    const VectorXd some = weights.head(count);
    const MatrixXd part = X.topRows(count);
    expected.update_batch(part, some_y, blr::precision_weight(some));
    model.update_batch(sparse.topRows(count), some_y, blr::precision_weight(some));
    CHECK(updates_sparsely(model.feature_map(), sparse.topRows(count), some_y, some) ==
          (count == rows));
    check_same_posterior(model, expected);
    check_same_predictions(model.predict_batch(sparse.topRows(count)),
                           expected.predict_batch(part));
  }
  check_same_predictions(model.latent_batch(2 * sparse), expected.latent_batch(MatrixXd(2 * X)));
  CHECK(error(model.mean_function()(sparse), expected.mean_function()(X)) <= agreement);
  CHECK(error(model.predict_joint(sparse.topRows(9)).covariance(),
              expected.predict_joint(MatrixXd(X.topRows(9))).covariance()) <= agreement);
}

TEST_CASE("Weights that are known exactly stay so under a sparse batch") {
  const MatrixXd X = scattered();
  const ByRows sparse = X.sparseView();
  VectorXd variances = VectorXd::Constant(inputs + 1, 4);
  variances(3) = variances(40) = 0;
  Model expected(blr::prior::sparse_variance(variances), blr::noise::stddev(0.3),
                 blr::Affine<>(inputs));
  Model model = expected;
  expected.update_batch(X, targets_for(X));
  model.update_batch(sparse, targets_for(X));
  check_same_posterior(model, expected);
  CHECK(predicts_sparsely(model, sparse));
  check_same_predictions(model.latent_batch(sparse), expected.latent_batch(X));
}

TEST_CASE("A flat prior sees that sparse one-hot columns are collinear") {
  const MatrixXd X = with_one_hot(9);
  Model model(blr::prior::flat(), blr::noise::stddev(0.3), blr::Affine<>(inputs));
  model.update_batch(ByRows(X.sparseView()), targets_for(X), blr::precision_weight(0.1));
  CHECK_REFUSED(undetermined, "combination of the others", model.posterior());
}

TEST_CASE("Several targets, one a copy of another, share a sparse batch") {
  const MatrixXd X = scattered();
  const ByRows sparse = X.sparseView();
  MatrixXd Y = targets_for(X).replicate(1, 11);
  Y.col(1) = Y.col(9) = targets_for(X, 2, -some_slopes());
  blr::MultiOutputRegression<double, blr::Affine<>> all(
      11, blr::prior::isotropic_variance(4), blr::noise::stddev(0.3), blr::Affine<>(inputs));
  all.update_batch(sparse, Y);
  const auto predictions = all.predict_batch(sparse);
  for (const Index k : {1, 2, 9, 10}) {
    Model expected = empty_model();
    expected.update_batch(X, VectorXd(Y.col(k)));
    check_same_posterior(all.output(k), expected);
    check_same_predictions(predictions.at(static_cast<std::size_t>(k)), expected.predict_batch(X));
  }
}

TEST_CASE("Summaries, fits and leave-one-out take sparse batches") {
  MatrixXd X = with_one_hot(9);
  X.col(50).setZero();
  X(1500, 50) = 3;  // too much leverage for the closed form
  const ByRows sparse = X.sparseView();
  const VectorXd y = targets_for(X);
  const blr::Affine<> map(inputs);

  const auto expected = blr::fit(map, X, y);
  blr::Summary<double, blr::Affine<>> summary(map);
  summary.update_batch(sparse, y);
  CHECK(error(blr::fit(summary).log_evidence, expected.log_evidence) <= agreement);
  CHECK(error(blr::fit(map, sparse, y).noise_variance, expected.noise_variance) <= agreement);
  CHECK(blr::fit(map, sparse, targets_for(X, 0)).status == blr::FitStatus::exact_fit);
  CHECK(error(blr::fit_ard(map, sparse, y).log_evidence, blr::fit_ard(map, X, y).log_evidence) <=
        1e-7);

  Model model = empty_model();
  const auto weights = blr::precision_weight(some_weights());
  model.update_batch(sparse, y, weights);
  const auto held = blr::leave_one_out(model, sparse, y, weights);
  CHECK(held.leverages(1500) > 0.95);
  check_same_predictions(held.predictions, blr::leave_one_out(model, X, y, weights).predictions);
  CHECK_REFUSED(size_mismatch, "not the model's data",
                blr::leave_one_out(model, ByRows(2 * sparse), y, weights));
}

TEMPLATE_TEST_CASE("Sparse batches serve the other scalars", "", float, long double) {
  const MatrixXd X = with_one_hot(9);
  const Eigen::SparseMatrix<TestType> sparse = as<TestType>(X).sparseView();
  const VectorXd y = as<double>(as<float>(targets_for(X)));
  blr::BayesianLinearRegression<TestType, blr::Affine<>> model(
      blr::prior::isotropic_variance(4), blr::noise::stddev(0.3), blr::Affine<>(inputs));
  model.update_batch(sparse, as<TestType>(y));
  Model expected = empty_model();
  expected.update_batch(X, y);
  const Exact bound = std::max(agreement, 4 * dense::epsilon<TestType>);
  CHECK(error(model.posterior().mean(), expected.posterior().mean()) <= bound);
  CHECK(worst_error(model.latent_batch(sparse).variance(), expected.latent_batch(X).variance()) <=
        bound);
}

TEST_CASE("Any map of vectors takes a sparse batch") {
  struct Products {
    using Input = Eigen::VectorXd;
    [[nodiscard]] static Index size() { return 2; }
    Eigen::Vector2d operator()(const Input& x) const { return {std::cos(x.sum()), x(0) + x(9)}; }
  };
  const MatrixXd X = scattered(0, 600);
  const ByColumns sparse = X.sparseView();
  CHECK(blr::design_matrix(Products(), sparse) == blr::design_matrix(Products(), X));
}

TEST_CASE("A map with few non-zeros takes the sparse route") {
  const auto map = blr::BSpline<>::grid(0, 1, inputs - 2);
  const VectorXd x = VectorXd::LinSpaced(rows, -0.01, 1);
  const VectorXd y = (9 * x).array().sin();
  const VectorXd categories = (89 * x.array()).round().max(0);
  CHECK(updates_sparsely(map, x, y, VectorXd::Ones(rows)));
  CHECK(updates_sparsely(blr::with_intercept(blr::OneHot<>(90)), categories, y,
                         VectorXd::Ones(rows)));

  const auto prior = blr::prior::isotropic_variance(4);
  blr::BayesianLinearRegression<double, blr::BSpline<>> model(prior, blr::noise::stddev(0.3), map);
  blr::BayesianLinearRegression<double, blr::Identity<>> expected(prior, blr::noise::stddev(0.3),
                                                                  blr::Identity<>(inputs));
  const MatrixXd features = blr::design_matrix(map, x);
  model.update_batch(x, y);
  expected.update_batch(features, y);
  CHECK(error(model.log_evidence(), expected.log_evidence()) <= agreement);
  check_same_predictions(model.latent_batch(x), expected.latent_batch(features));
}

}  // namespace
}  // namespace sparse_data
