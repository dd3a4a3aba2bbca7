#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

TEST_CASE("compare_models picks the true kind of noise") {
  const Index kind = GENERATE(0, 1, 2);
  std::mt19937 rng(1);
  int right = 0;
  for (int run = 0; run < 25; ++run) {
    const MatrixXd X = gaussian(150, 2, rng);
    const VectorXd y =
        X.col(0) + (kind == 2 ? student_noise(150, 2.5, rng)
                              : markov_noise(counting(150), kind == 1 ? 0.5 : 0, rng));
    const auto comparison = blr::compare_models(fit_data::fit_affine(X, y),
                                                fit_with(X, y, blr::noise::autocorrelated()),
                                                fit_with(X, y, blr::noise::student_t()));
    right += comparison.best == kind ? 1 : 0;
  }
  CHECK(right >= 22);
}

TEST_CASE("compare_models rejects Gaussian noise if a third of the targets are bunched") {
  const double shift = GENERATE(12, 30);
  const Index stride = GENERATE(1, 3);
  std::mt19937 rng(3);
  const MatrixXd X = VectorXd::LinSpaced(60, 0, 1);
  for (int run = 0; run < 5; ++run) {
    VectorXd y = 5 * X + gaussian(60, 1, rng);
    y(Eigen::seqN(0, 20, stride)).array() += shift;
    const auto fitted = fit_with(X, y, blr::noise::student_t());
    CHECK(blr::compare_models(fitted.gaussian, fitted).probabilities(1) > 0.99);
  }
}

TEST_CASE("compare_models refuses fits with tuned noise of other data") {
  std::mt19937 rng(2);
  const MatrixXd X = gaussian(40, 1, rng);
  const VectorXd y = X + markov_noise(counting(40), 0.7, rng);
  auto correlated = fit_with(X, y, blr::noise::autocorrelated());
  const auto plain = fit_data::fit_affine(X, y);
  CHECK(blr::compare_models(plain, correlated).log_evidence(1) ==
        correlated.log_evidence + correlated.log_occam_factor);
  CHECK_REFUSED(size_mismatch, "differs from the first in its targets",
                blr::compare_models(correlated, fit_with(X, 1.001 * y, blr::noise::student_t())));
  CHECK_REFUSED(size_mismatch, "not its model", blr::compare_models(plain, correlated.model));
  correlated.model.update(X.row(0), y(0));
  CHECK_REFUSED(size_mismatch, "so fit again", blr::compare_models(plain, correlated));
}

}  // namespace
}  // namespace noise_data
