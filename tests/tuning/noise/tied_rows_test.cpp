#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

using blr::noise::student_t;

Index predicted_rows(const auto& fitted, const MatrixXd& X, const VectorXd& y) {
  const auto [lower, upper] = fitted.model.predict_batch(X).interval(0.95);
  return (lower.array() < y.array() && y.array() < upper.array()).count();
}

TEST_CASE("Rounded or mostly zero targets get the slope and the doubt of least squares") {
  std::mt19937 rng(1);
  const MatrixXd X = gaussian(200, 1, rng);
  const VectorXd latent = 0.3 * X + 0.3 * gaussian(200, 1, rng);
  VectorXd y = GENERATE(true, false) ? VectorXd(latent.array().round())
                                     : VectorXd((latent.array() - 0.3).max(0));
  REQUIRE((y.array() == 0).count() > 140);
  const MatrixXd features = with_ones(X);
  const MatrixXd gram = features.transpose() * features;
  const VectorXd expected = gram.llt().solve(features.transpose() * y);
  const double error = (y - features * expected).norm() / std::sqrt(198 * gram(1, 1));

  const Index wild = GENERATE(0, 4);
  y.head(wild).setConstant(9999);
  const auto fitted = fit_with(X, y, student_t());
  CHECK(fitted.status == blr::FitStatus::ok);
  CHECK_THAT(mean_of(fitted)(1), WithinAbs(expected(1), error / 2));
  CHECK_THAT(fitted.model.posterior().scale()(1), WithinRel(error, 0.1));
  CHECK(std::ssize(fitted.outliers) == wild);
  CHECK(predicted_rows(fitted, X, y) >= 180);
}

TEST_CASE("Rows that lie exactly on a line leave the noise of the others") {
  const Index noisy = GENERATE(25, 50);
  std::mt19937 rng(6);
  const MatrixXd X = gaussian(100, 1, rng);
  VectorXd y = 2 * (X.array() + 1);
  y.tail(noisy) += gaussian(noisy, 1, rng);
  const auto fitted = fit_with(X, y, student_t());
  CHECK(fitted.status == blr::FitStatus::ok);
  CHECK(predicted_rows(fitted, X, y) >= 90);
  CHECK_THAT(mean_of(fitted)(1), WithinAbs(2, 0.05));
  CHECK(fitted.model.posterior().scale().minCoeff() > 1e-3);
}

TEST_CASE("An exact line with gross errors is an exact fit") {
  std::mt19937 rng(6);
  const MatrixXd X = gaussian(100, 1, rng);
  VectorXd y = 2 * (X.array() + 1);
  y.tail(25) += 1e6 * gaussian(25, 1, rng);
  const auto fitted = fit_with(X, y, GENERATE(student_t(), student_t(4)));
  CHECK(fitted.status == blr::FitStatus::exact_fit);
  CHECK_THAT(mean_of(fitted)(1), WithinAbs(2, 1e-9));
  CHECK(fitted.outliers.size() == 25);
  CHECK(fitted.noise_variance > 0);
}

}  // namespace
}  // namespace noise_data
