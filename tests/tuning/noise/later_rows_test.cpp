#include <filesystem>

#include "blr/io.hpp"
#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

using blr::noise::student_t;
using TailedModel = blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise>;

TEST_CASE("A model with Student-t noise learns later rows as a fit to all of them would") {
  const double nu = GENERATE(1, 3);
  std::mt19937 rng(1);
  const MatrixXd X = gaussian(1000, 1, rng);
  VectorXd y = 2 * X + student_noise(1000, nu, rng);
  y(500) = 1e12;
  const auto all = fit_with(X, y, student_t(nu));
  TailedModel model = fit_with(X.topRows(100), y.head(100), student_t(nu)).model;
  TailedModel observing = model;
  model.update_batch(X.bottomRows(900), y.tail(900));
  const VectorXd errors = all.model.posterior().scale();
  CHECK((model.posterior().mean() - mean_of(all)).cwiseQuotient(errors).norm() < 1);
  CHECK(model.posterior().scale().isApprox(errors, 0.15));
  CHECK_THAT(model.log_evidence(), WithinRel(all.log_evidence, 0.005));
  CHECK(model.count() == 1000);

  for (Index i = 100; i < 1000; ++i) static_cast<void>(observing.observe(X.row(i), y(i)));
  CHECK(observing.posterior().mean().isApprox(model.posterior().mean(), 1e-12));
}

TEST_CASE("A model with Student-t noise takes weights, and refuses what needs Gaussian noise") {
  std::mt19937 rng(2);
  const MatrixXd X = gaussian(50, 1, rng);
  VectorXd y = X + student_noise(50, 3, rng);
  TailedModel model = fit_with(X, y, student_t(3)).model;
  TailedModel single = model;
  model.update_batch(X.topRows(2), y.head(2), blr::frequency_weight(std::vector{0, 3}));
  model.update_batch(X.topRows(1), y.head(1), blr::precision_weight(5));
  single.update(X.row(1), y(1), blr::frequency_weight(3));
  single.update(X.row(0), y(0), blr::precision_weight(5));
  CHECK(model.count() == 54);
  const auto before = blr::to_bytes(model);
  CHECK((before == blr::to_bytes(single)));

  blr::Summary<double, blr::Affine<>> summary(blr::Affine<>(1));
  summary.update_batch(X, y);
  CHECK_REFUSED(unsupported, "Student-t noise", model.update(summary));
  CHECK_REFUSED(unsupported, "Student-t noise", model.remove(X.row(0), y(0)));
  y(9) = INFINITY;
  CHECK_REFUSED(not_finite, "y(9) is inf", model.update_batch(X, y));
  CHECK_REFUSED(not_finite, "y is inf", model.update(X.row(9), y(9)));
  CHECK((before == blr::to_bytes(model)));
}

TEST_CASE("A model with Student-t noise gives a wild row of a short batch no weight") {
  std::mt19937 rng(3);
  const MatrixXd X = gaussian(200, 1, rng);
  VectorXd y = 2 * X + student_noise(200, 3, rng);
  TailedModel model = fit_with(X, y, student_t(3)).model;
  TailedModel single = model;
  y(1) = 1e6;
  model.update_batch(X.topRows(3), y.head(3));
  for (Index i = 0; i < 3; ++i) single.update(X.row(i), y(i));
  CHECK_THAT(model.posterior().mean()(1), WithinAbs(2, 0.4));
  CHECK(model.posterior().mean().isApprox(single.posterior().mean(), 1e-12));
}

// The file holds a fit with ν = 3 to the line 1 + 2x on [0, 1]. The noise of its 3,000 rows is the
// quantiles of that Student-t, whose 99.5% point is 5.841.
TEST_CASE("A saved model keeps its heavy tails") {
  auto model = blr::load<TailedModel>(std::filesystem::path(BLR_TEST_FIXTURES "/student_t_3.blr"));
  model.update({0.5}, 1e9);
  const auto prediction = model.predict({0.5});
  CHECK_THAT(prediction.mean(), WithinAbs(2, 0.01));
  CHECK_THAT(prediction.degrees_of_freedom(), WithinRel(3, 0.01));
  CHECK_THAT(prediction.quantile(0.995), WithinRel(2 + 5.841, 0.01));
}

}  // namespace
}  // namespace noise_data
