#include <filesystem>

#include "blr/models/custom_term.hpp"
#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

namespace term = blr::term;

// nlme 3.1-162: gls(level ~ year, correlation = corAR1()).
TEST_CASE("Autocorrelated noise reproduces nlme on Lake Huron", "[reference]") {
  const MatrixXd table = read_reference("lakehuron.csv", 2);
  const MatrixXd X = table.col(0);
  const VectorXd y = table.col(1);
  const auto fitted =
      blr::fit(blr::Terms(X, {term::linear(0)}), X, y, blr::noise::autocorrelated(), maximum);
  CHECK_THAT(fitted.correlation, WithinAbs(0.824767, 2e-6));
  CHECK_THAT(mean_of(fitted)(1), WithinAbs(-0.0194346, 1e-7));
  CHECK_THAT(fitted.model.posterior().scale()(1), WithinAbs(0.0126641, 2e-7));
  CHECK(blr::compare_models(fitted.gaussian, fitted).probabilities(1) > 0.999);
}

// The maximum of the likelihood, by expectation and maximisation.
TEST_CASE("Student-t noise reproduces maximum likelihood on the stack loss data") {
  const MatrixXd table = read_table(
      std::filesystem::path(__FILE__).parent_path() / "../../../examples/data/stackloss.csv", 4);
  const MatrixXd X = table.leftCols(3);
  const VectorXd y = table.col(3);
  const blr::Terms terms(X, {term::linear(0), term::linear(1), term::linear(2)});
  const VectorXd mean = mean_of(blr::fit(terms, X, y, blr::noise::student_t(4), maximum));
  const VectorXd expected{{-40.0681, 0.857091, 0.745269, -0.115125}};
  for (Index j = 0; j < 4; ++j) CHECK_THAT(mean(j), WithinRel(expected(j), 1e-5));
}

TEST_CASE("A smooth is told from each kind of noise") {
  std::mt19937 rng(1);
  const MatrixXd X = counting(300);
  const blr::Terms terms(X, {term::smooth(0, 12)});
  const VectorXd truth = 4 * (X / 30).array().sin();
  const auto error_of = [&](const auto& fitted) {
    const VectorXd centred = truth.array() - truth.mean();
    return (fitted.effect(0, X).mean() - centred).squaredNorm() / 300;
  };
  SECTION("autocorrelated") {
    const double rho = GENERATE(0.0, 0.6);
    const VectorXd y = truth + markov_noise(X, rho, rng);
    const auto fitted = blr::fit(terms, X, y, blr::noise::autocorrelated());
    CHECK_THAT(fitted.correlation, WithinAbs(rho, 0.15));
    CHECK(error_of(fitted) < 0.3);
    CHECK(fitted.terms[0].effective_parameters > 5);
    if (rho > 0) CHECK(blr::compare_models(fitted.gaussian, fitted).best == 1);
  }
  SECTION("wild") {
    VectorXd y = truth + gaussian(300, 1, rng);
    y(Eigen::seq(1, 299, 3)).array() += 1e12;
    const auto fitted = blr::fit(terms, X, y, blr::noise::student_t());
    CHECK(error_of(fitted) < 0.15);
    CHECK(blr::compare_models(fitted.gaussian, fitted).best == 1);
  }
}

// A custom term with the same features and prior is not eliminated, so it takes the dense route.
TEST_CASE("Eliminating the levels does not change a Student-t fit") {
  constexpr Index levels = 64;
  constexpr Index rows = 4 * levels;
  std::mt19937 rng(2);
  MatrixXd X = gaussian(rows, 2, rng);
  X.col(0).array() += 1000;
  VectorXd y = X.col(0) + student_noise(rows, 3, rng);
  const VectorXd effects = 3 * gaussian(levels, 1, rng);
  VectorXd weights(rows);
  for (Index i = 0; i < rows; ++i) {
    X(i, 1) = static_cast<double>(i % levels);
    y(i) += effects(i % levels);
    weights(i) = i == 5 ? 0 : static_cast<double>(1 + i % 3);
  }
  y(7) = 1e6;
  const auto with = [&](const blr::Term& groups) {
    return blr::fit(blr::Terms(X, {term::linear(0), groups}), X, y, blr::precision_weight(weights),
                    blr::noise::student_t(4));
  };
  const auto grouped = with(term::random(1));
  const auto dense = with(term::custom(blr::OneHot<>(levels), {1}));
  CHECK((grouped.model.latent_batch(X).mean() - dense.model.latent_batch(X).mean()).norm() < 1e-2);
  CHECK_THAT(grouped.noise_variance, WithinRel(dense.noise_variance, 1e-3));
  CHECK_THAT(grouped.model.posterior().scale()(1),
             WithinRel(dense.model.posterior().scale()(1), 1e-3));
  CHECK_THAT(grouped.log_evidence, WithinRel(dense.log_evidence, 1e-2));
  CHECK(grouped.outliers == dense.outliers);
}

}  // namespace
}  // namespace noise_data
