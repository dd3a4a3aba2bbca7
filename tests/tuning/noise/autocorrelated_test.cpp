#include <cstdint>
#include <numbers>

#include "tuning/noise/noise_data.hpp"

namespace noise_data {
namespace {

using blr::noise::autocorrelated;

MatrixXd correlations(const VectorXd& left, const VectorXd& right, double rho) {
  return MatrixXd::NullaryExpr(left.size(), right.size(), [&](Index i, Index j) {
    return std::pow(rho, std::abs(left(i) - right(j)));
  });
}

/// Generalised ridge regression on N × N matrices, with a flat intercept and the Jeffreys prior.
struct DenseSeries {
  MatrixXd features;
  MatrixXd noise_precision;
  MatrixXd covariance;  // of the weights, over σ²
  VectorXd mean;
  double noise_variance;
  double log_evidence;

  DenseSeries(const MatrixXd& X, const VectorXd& y, const MatrixXd& noise, double ratio)
      : features(with_ones(X)) {
    const Eigen::LLT<MatrixXd> root(noise);
    noise_precision = root.solve(MatrixXd::Identity(y.size(), y.size()));
    MatrixXd precision = features.transpose() * MatrixXd(noise_precision * features);
    precision.diagonal().tail(X.cols()).array() += 1 / ratio;
    const Eigen::LLT<MatrixXd> posterior(precision);
    covariance = posterior.solve(MatrixXd::Identity(X.cols() + 1, X.cols() + 1));
    mean = covariance * VectorXd(features.transpose() * VectorXd(noise_precision * y));
    const VectorXd residuals = y - features * mean;
    const double squares =
        residuals.dot(noise_precision * residuals) + mean.tail(X.cols()).squaredNorm() / ratio;
    const double half = static_cast<double>(y.size() - 1) / 2;
    noise_variance = squares / (2 * half);
    log_evidence = std::lgamma(half) - half * std::log(std::numbers::pi * squares) -
                   root.matrixLLT().diagonal().array().log().sum() -
                   posterior.matrixLLT().diagonal().array().log().sum() -
                   static_cast<double>(X.cols()) * std::log(ratio) / 2;
  }
};

TEST_CASE("An autocorrelated fit is generalised least squares at the best correlation") {
  const auto [rows, rho, is_even] = GENERATE(table<Index, double, bool>(
      {{60, 0.8, true}, {60, -0.6, true}, {14, 0.7, true}, {60, 0.8, false}, {260, 0.5, false}}));
  std::mt19937 rng(1);
  VectorXd times = counting(rows);
  if (!is_even) times += 0.4 * gaussian(rows, 1, rng).array().sin().matrix();
  const MatrixXd X = gaussian(rows, 2, rng);
  const VectorXd y = X.col(0) - X.col(1) + markov_noise(times, rho, rng);
  const auto fitted = fit_with(X, y, autocorrelated(times), fit_data::textbook);
  const auto dense_at = [&](double correlation) {
    return DenseSeries(X, y, correlations(times, times, correlation),
                       fitted.prior_variance / fitted.noise_variance);
  };
  const DenseSeries dense = dense_at(fitted.correlation);
  CHECK_THAT(fitted.log_evidence, WithinAbs(dense.log_evidence, 1e-9));
  CHECK(fitted.model.log_evidence() == fitted.log_evidence);
  CHECK_THAT(fitted.noise_variance, WithinRel(dense.noise_variance, 1e-10));
  CHECK(mean_of(fitted).isApprox(dense.mean, 1e-10));
  CHECK(fitted.correlation * rho > 0);
  CHECK_THAT(fitted.correlation_time, WithinRel(-1 / std::log(std::abs(fitted.correlation)), 1e-9));
  CHECK_THAT(fitted.lag_correlation(5),
             WithinRel(std::pow(fitted.correlation, times(5) - times(4)), 1e-12));
  if (rows > 100) return;
  CHECK(dense_at(fitted.correlation + 1e-4).log_evidence < dense.log_evidence);
  CHECK(dense_at(fitted.correlation - 1e-4).log_evidence < dense.log_evidence);

  // Universal kriging conditions on every row, and not only on the last.
  const MatrixXd Q = gaussian(3, 2, rng);
  const VectorXd leads{{1, 2, 30}};
  const MatrixXd cross = correlations(times, leads.array() + times(rows - 1), fitted.correlation);
  const MatrixXd shares = dense.noise_precision * cross;
  const MatrixXd open = with_ones(Q) - shares.transpose() * dense.features;
  const auto forecasts = fitted.forecast_batch(Q, leads);
  for (Index k = 0; k < 3; ++k) {
    const VectorXd phi = open.row(k);
    const double variance = phi.dot(dense.covariance * phi) + 1 - shares.col(k).dot(cross.col(k));
    CHECK_THAT(forecasts.mean()(k), WithinAbs(phi.dot(dense.mean) + shares.col(k).dot(y), 1e-9));
    CHECK_THAT(forecasts.scale()(k), WithinRel(std::sqrt(dense.noise_variance * variance), 1e-9));
  }
  CHECK_THAT(fitted.forecast(Q.row(1), 2).mean(), WithinRel(forecasts.mean()(1), 1e-12));
  if (is_even) CHECK(fitted.forecast_batch(Q).mean()(1) == forecasts.mean()(1));
}

TEST_CASE("Weights scale autocorrelated noise, and a weight of 0 leaves a gap") {
  std::mt19937 rng(2);
  const VectorXd times = counting(50);
  MatrixXd X = gaussian(50, 1, rng);
  VectorXd weights = gaussian(50, 1, rng).array().exp();
  VectorXd y = X.col(0) + markov_noise(times, -0.7, rng).cwiseQuotient(weights.cwiseSqrt());
  std::vector<Index> kept;
  for (Index i = 0; i < 50; ++i) {
    if (i % 7 != 0) kept.push_back(i);
    if (i % 7 == 0) weights(i) = 0, y(i) = X(i, 0) = NAN;
  }
  const auto fitted = blr::fit(blr::Affine<>(1), X, y, blr::precision_weight(weights),
                               autocorrelated(), fit_data::textbook);
  const VectorXd scales = VectorXd(weights(kept)).cwiseSqrt().cwiseInverse();
  const MatrixXd noise = correlations(times(kept), times(kept), fitted.correlation)
                             .cwiseProduct(MatrixXd(scales * scales.transpose()));
  const DenseSeries dense(X.col(0)(kept), y(kept), noise,
                          fitted.prior_variance / fitted.noise_variance);
  CHECK(fitted.correlation < -0.5);
  CHECK_THAT(fitted.log_evidence, WithinAbs(dense.log_evidence, 1e-9));
  const double residual =
      (y(48) - dense.mean(0) - dense.mean(1) * X(48, 0)) / scales(kept.size() - 1);
  CHECK_THAT(fitted.forecast(X.row(1)).mean(),
             WithinAbs(dense.mean(0) + dense.mean(1) * X(1, 0) +
                           std::pow(fitted.correlation, 2) * residual,
                       1e-9));
}

TEST_CASE("Timestamps and offsets change an autocorrelated fit only by their units") {
  const bool is_even = GENERATE(true, false);
  std::mt19937 rng(3);
  VectorXd seconds = 8 * counting(120);
  if (!is_even) seconds += (3 * gaussian(120, 1, rng).array().sin()).round().matrix();
  const VectorXd y = (64 * (0.01 * seconds + markov_noise(seconds, 0.98, rng))).array().round();
  std::vector<std::int64_t> nanoseconds;
  for (const double time : seconds) {
    nanoseconds.push_back((1'700'000'000 + static_cast<std::int64_t>(time)) * 1'000'000'000);
  }
  const auto plain = fit_with(seconds, y, autocorrelated(seconds));
  const auto stamped =
      fit_with(seconds.array() + 1.7e12, y.array() + 1e10, autocorrelated(nanoseconds));
  CHECK_THAT(stamped.correlation_time, WithinRel(1e9 * plain.correlation_time, 1e-6));
  CHECK_THAT(mean_of(stamped)(1), WithinRel(mean_of(plain)(1), 1e-6));
  CHECK_THAT(stamped.log_evidence, WithinAbs(plain.log_evidence, 1e-6));
}

TEST_CASE("Trends are covered under autocorrelated noise, also weak ones") {
  std::mt19937 rng(4);
  const VectorXd times = counting(150);
  // The standard error is 0.0047, and shrinkage costs most at two or three of them.
  const double slope = GENERATE(0.012, 0.1);
  int covered = 0;
  constexpr int runs = 400;
  for (int run = 0; run < runs; ++run) {
    const VectorXd y = slope * times + markov_noise(times, 0.75, rng);
    covered += covers(fit_with(times, y, autocorrelated()), 1, slope) ? 1 : 0;
  }
  CHECK(covered >= 0.9 * runs);
  CHECK(covered <= 0.985 * runs);
}

TEST_CASE("Autocorrelated fits of few rows, or of no noise, stay finite") {
  const MatrixXd X = counting(6);
  const auto exact = fit_with(X, 2 * X.array() + 1, autocorrelated());
  CHECK(exact.status == blr::FitStatus::exact_fit);
  CHECK(exact.correlation == 0);
  CHECK_THAT(exact.forecast(X.row(3)).mean(), WithinRel(7, 1e-9));
  for (const Index rows : {2, 3, 5}) {
    const auto fitted = fit_with(X.topRows(rows), fit_data::five_y.head(rows), autocorrelated());
    CHECK(std::abs(fitted.correlation) < 1);
    CHECK(std::isnormal(fitted.forecast(X.row(5)).scale()));
  }
}

TEST_CASE("Bad times and leads are refused") {
  CHECK_REFUSED(out_of_range, "time(2) is 1; times must increase", autocorrelated({0, 2, 1}));
  CHECK_REFUSED(out_of_range, "time(2) is 2; times must not repeat", autocorrelated({0, 2, 2}));
  CHECK_REFUSED(not_finite, "time(1) is nan", autocorrelated({0, NAN, 2}));
  const MatrixXd& X = fit_data::five_x;
  CHECK_REFUSED(size_mismatch, "the number of times is 3",
                fit_with(X, fit_data::five_y, autocorrelated({0, 1, 2})));
  const auto fitted = fit_with(X, fit_data::five_y, autocorrelated());
  CHECK_REFUSED(out_of_range, "the lead is -1", fitted.forecast(X.row(0), -1));
  CHECK_REFUSED(size_mismatch, "the number of leads is 2", fitted.forecast_batch(X, counting(2)));
  CHECK_REFUSED(not_finite, "forecast_batch", fitted.forecast_batch(MatrixXd(X * NAN)));
}

}  // namespace
}  // namespace noise_data
