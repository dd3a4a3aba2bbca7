#include <numbers>

#include "blr/io.hpp"
#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

using blr::noise::student_t;

/// log p(y) for a line with a flat intercept, a slope of variance ratio · σ², and the Jeffreys
/// prior, by the midpoint rule on sinh-spaced grids about the estimate.
double evidence_by_quadrature(const VectorXd& x, const VectorXd& y, double nu, double ratio,
                              const VectorXd& centre, double variance) {
  constexpr int half = 12;
  constexpr double step = 0.3;
  const auto rows = static_cast<double>(y.size());
  const double log_peak =
      std::lgamma((nu + 1) / 2) - std::lgamma(nu / 2) - std::log(nu * std::numbers::pi) / 2;
  const double unit = std::sqrt(variance / rows);
  const std::vector<double> xs(x.begin(), x.end());
  const std::vector<double> ys(y.begin(), y.end());
  double sum = 0;
  for (int k = -half; k <= half; ++k) {
    const double squared_scale = variance * std::exp(step * k);
    for (int cell = 0; cell < (2 * half + 1) * (2 * half + 1); ++cell) {
      const int column = cell / (2 * half + 1);
      const double u = step * (column - half);
      const double v = step * (cell % (2 * half + 1) - half);
      const double intercept = centre(0) + unit * std::sinh(u);
      const double slope = centre(1) + unit * std::sinh(v);
      double logs = rows * (log_peak - std::log(squared_scale) / 2) -
                    (slope * slope / (ratio * squared_scale) +
                     std::log(2 * std::numbers::pi * ratio * squared_scale)) /
                        2;
      for (std::size_t i = 0; i < xs.size(); ++i) {
        const double residual = ys[i] - intercept - slope * xs[i];
        logs -= (nu + 1) / 2 * std::log1p(residual * residual / (nu * squared_scale));
      }
      sum += std::exp(logs) * std::cosh(u) * std::cosh(v);
    }
  }
  return std::log(sum * unit * unit * step * step * step);
}

TEST_CASE("A Student-t fit solves its equations, and has the evidence of quadrature") {
  const double nu = GENERATE(1.5, 4, 30);
  std::mt19937 rng(GENERATE(1U, 2U));
  const MatrixXd X = gaussian(25, 1, rng);
  const VectorXd y = 2 * X.col(0) + student_noise(25, nu, rng);
  const auto fitted = fit_with(X, y, student_t(nu), {.standardize = false});
  const VectorXd mean = mean_of(fitted);
  const VectorXd residuals = y - with_ones(X) * mean;
  const VectorXd weights = (nu + 1) / (nu + residuals.array().square() / fitted.noise_variance);
  const VectorXd pulls = weights.cwiseProduct(residuals);
  const double ratio = fitted.prior_variance / fitted.noise_variance;
  CHECK(fitted.tail_degrees == nu);
  CHECK(fitted.row_weights.isApprox(weights, 1e-5));
  CHECK_THAT(pulls.sum(), WithinAbs(0, 1e-4));
  CHECK_THAT(pulls.dot(X.col(0)), WithinAbs(mean(1) / ratio, 1e-4));
  CHECK_THAT(fitted.noise_variance,
             WithinRel((pulls.dot(residuals) + mean(1) * mean(1) / ratio) / 24, 1e-5));
  CHECK_THAT(fitted.log_evidence,
             WithinAbs(evidence_by_quadrature(X, y, nu, ratio, mean, fitted.noise_variance), 0.2));
  CHECK(fitted.model.log_evidence() == fitted.log_evidence);
}

TEST_CASE("With very many degrees of freedom, a Student-t fit is the Gaussian one") {
  std::mt19937 rng(2);
  const MatrixXd X = gaussian(200, 3, rng);
  const VectorXd y = X.rowwise().sum() + gaussian(200, 1, rng);
  const auto fitted = fit_with(X, y, student_t(1e9));
  CHECK(mean_of(fitted).isApprox(mean_of(fitted.gaussian), 1e-4));
  CHECK_THAT(fitted.log_evidence, WithinAbs(fitted.gaussian.log_evidence, 1e-3));
}

TEST_CASE("A third of the targets may be wild") {
  const auto [columns, size, is_bunched] = GENERATE(table<Index, double, bool>(
      {{1, 15, true}, {1, -1e12, true}, {10, 50, true}, {20, 30, false}, {20, 1e12, false}}));
  const auto noise = GENERATE(student_t(), student_t(4));
  std::mt19937 rng(3);
  constexpr Index rows = 150;
  MatrixXd X = gaussian(rows, columns, rng);
  if (is_bunched) X.col(0) = VectorXd::LinSpaced(rows, -2, 2);
  const VectorXd truth = X * (20 * gaussian(columns, 1, rng));
  VectorXd y = truth + gaussian(rows, 1, rng);
  y.tail(rows / 3).array() += size;
  const auto fitted = fit_with(X, y, noise);
  CHECK((with_ones(X) * mean_of(fitted) - truth).squaredNorm() / rows < 1);
  CHECK(fitted.row_weights.tail(rows / 3).maxCoeff() < 0.1);
  REQUIRE(fitted.outliers.size() >= rows / 3);
  CHECK(fitted.outliers.size() <= rows / 3 + 2);
  CHECK(fitted.outliers.end()[-rows / 3] == 2 * rows / 3);
}

TEST_CASE("Student-t fits lose little on clean data, and cover on heavy-tailed data") {
  std::mt19937 rng(4);
  constexpr int runs = 100;
  double error = 0;
  double gaussian_error = 0;
  int covered = 0;
  for (int run = 0; run < runs; ++run) {
    const MatrixXd X = gaussian(50, 2, rng);
    const VectorXd truth{{0, 1, 1}};
    const auto clean = fit_with(X, X.rowwise().sum() + gaussian(50, 1, rng), student_t());
    error += (mean_of(clean) - truth).squaredNorm();
    gaussian_error += (mean_of(clean.gaussian) - truth).squaredNorm();
    const auto heavy = fit_with(X, X.rowwise().sum() + student_noise(50, 2, rng), student_t());
    for (Index j = 0; j < 3; ++j) covered += covers(heavy, j, truth(j)) ? 1 : 0;
  }
  CHECK(error < 1.05 * gaussian_error);
  CHECK(covered >= 0.91 * 3 * runs);
  CHECK(covered <= 0.98 * 3 * runs);
}

TEST_CASE("New observations have the heavy tails, also after saving, and the weights do not") {
  std::mt19937 rng(5);
  const MatrixXd X = gaussian(2000, 1, rng);
  const auto fitted = fit_with(X, X + student_noise(2000, 3, rng), student_t());
  CHECK_THAT(fitted.tail_degrees, WithinRel(3, 0.2));
  // The 99.5% point of Student's t with 3 degrees of freedom.
  const auto prediction = fitted.model.predict(X.row(0));
  CHECK_THAT(prediction.interval(0.99).upper - X(0, 0), WithinRel(5.841, 0.15));
  CHECK_THAT(prediction.degrees_of_freedom(), WithinRel(fitted.tail_degrees, 0.01));
  CHECK(fitted.model.predict_batch(X).degrees_of_freedom() == prediction.degrees_of_freedom());
  CHECK(fitted.model.latent(X.row(0)).degrees_of_freedom() > 500);
  // The information of a row is (ν + 1) / (ν + 3).
  CHECK_THAT(fitted.model.posterior().stddev()(1), WithinRel(std::sqrt(1.5 / 2000), 0.08));

  const auto loaded = blr::load<decltype(fitted.model)>(blr::to_bytes(fitted.model));
  CHECK(loaded.predict(X.row(0)).quantile(0.99) == prediction.quantile(0.99));
  CHECK(loaded.log_evidence() == fitted.log_evidence);
}

TEST_CASE("Few rows do not collapse a Student-t fit") {
  const auto [rows, columns] = GENERATE(table<Index, Index>({{3, 1}, {4, 1}, {6, 3}, {15, 30}}));
  std::mt19937 rng(8);
  for (int run = 0; run < 5; ++run) {
    const MatrixXd X = gaussian(rows, columns, rng);
    const auto fitted = fit_with(X, X.col(0) + gaussian(rows, 1, rng), student_t());
    CHECK(fitted.noise_variance > 1e-3 * fitted.gaussian.noise_variance);
  }
}

TEST_CASE("Ten clean rows are seldom taken for heavy tails") {
  std::mt19937 rng(9);
  double error = 0;
  double gaussian_error = 0;
  for (int run = 0; run < 100; ++run) {
    const MatrixXd X = gaussian(10, 1, rng);
    const auto fitted = fit_with(X, X + gaussian(10, 1, rng), student_t());
    error += std::pow(mean_of(fitted)(1) - 1, 2);
    gaussian_error += std::pow(mean_of(fitted.gaussian)(1) - 1, 2);
  }
  CHECK(error < 1.05 * gaussian_error);
}

TEST_CASE("Counts, weights and units act on a Student-t fit as they should") {
  std::mt19937 rng(7);
  const MatrixXd X = (1024 * gaussian(40, 2, rng)).array().round();
  const VectorXd y = X.rowwise().sum() / 1024 + student_noise(40, 2, rng);
  const auto plain = fit_with(X, y, student_t());

  const auto shifted = fit_with(X.array() + 1.7e12, 1e-9 * y, student_t());
  CHECK(mean_of(shifted).tail(2).isApprox(1e-9 * mean_of(plain).tail(2), 1e-5));
  CHECK_THAT(shifted.tail_degrees, WithinRel(plain.tail_degrees, 1e-5));

  VectorXd weights = VectorXd::Constant(40, 4);
  const auto weighted =
      blr::fit(blr::Affine<>(2), X, y, blr::precision_weight(weights), student_t());
  CHECK_THAT(weighted.noise_variance, WithinRel(4 * plain.noise_variance, 1e-5));
  CHECK_THAT(weighted.log_evidence, WithinAbs(plain.log_evidence, 1e-5));

  std::vector<Index> repeated;
  for (Index i = 0; i < 40; ++i) {
    weights(i) = static_cast<double>(i % 4);
    repeated.insert(repeated.end(), static_cast<std::size_t>(i % 4), i);
  }
  const auto counted =
      blr::fit(blr::Affine<>(2), X, y, blr::frequency_weight(weights), student_t());
  const auto copied = fit_with(X(repeated, Eigen::seq(0, 1)), y(repeated), student_t());
  CHECK(mean_of(counted).isApprox(mean_of(copied), 1e-5));
  CHECK_THAT(counted.log_evidence, WithinAbs(copied.log_evidence, 1e-5));
  CHECK(counted.row_weights(0) == 0);
  CHECK_THAT(counted.row_weights(1), WithinRel(copied.row_weights(0), 1e-5));
}

TEST_CASE("The value at a rank is that of the sorted values") {
  std::mt19937 rng(10);
  VectorXd values = gaussian(GENERATE(7, 3001), 1, rng);
  if (GENERATE(false, true)) values = values.array().round();
  VectorXd sorted = values;
  std::sort(sorted.begin(), sorted.end());
  for (const Index rank : {Index{0}, values.size() / 3, values.size() / 2, values.size() - 1}) {
    CHECK(blr::detail::value_at_rank(values, rank) == sorted(rank));
  }
}

TEST_CASE("Bad arguments of a Student-t fit are refused") {
  CHECK_REFUSED(out_of_range, "degrees of freedom is 0", student_t(0));
  CHECK_REFUSED(not_finite, "degrees of freedom is inf", student_t(INFINITY));
  VectorXd y = fit_data::five_y;
  y(3) = NAN;
  CHECK_REFUSED(not_finite, "fit: y(3) is nan", fit_with(fit_data::five_x, y, student_t()));
}

// MASS 7.3 gives 1.101 by MM-estimation, and least squares gives 5.04.
TEST_CASE("A Student-t fit finds the trend of the phones table", "[reference]") {
  const MatrixXd phones = read_reference("phones.csv", 2);
  const auto fitted = fit_with(phones.col(0), phones.col(1), student_t());
  CHECK_THAT(mean_of(fitted)(1), WithinAbs(1.115, 0.015));
  CHECK(fitted.outliers == std::vector<Index>{14, 15, 16, 17, 18, 19, 20});
  CHECK_THAT(mean_of(fit_with(phones.col(0), phones.col(1), student_t(4)))(1),
             WithinAbs(1.101, 0.01));
}

}  // namespace
}  // namespace noise_data
