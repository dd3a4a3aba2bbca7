#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

#include "blr/tuning/fit.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

namespace {

using blr::FitStatus;
using blr::Index;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::fit_textbook;
using fit_data::gaussian;

/// The textbook formula, through the N x N covariance of y, in long double.
blr::EvidencePoint<double> dense_point(const MatrixXd& X, const VectorXd& y, double ratio) {
  using Wide = blr::Matrix<long double>;
  const Wide features = X.cast<long double>().rowwise() - X.cast<long double>().colwise().mean();
  const Wide target = y.cast<long double>().array() - y.cast<long double>().mean();
  const Wide identity = Wide::Identity(X.rows(), X.rows());
  const Eigen::LLT<Wide> covariance(identity + ratio * features * features.transpose());
  const Wide inverse = covariance.solve(identity);
  const auto misfit = static_cast<double>((target.transpose() * inverse * target)(0));
  const auto log_root = static_cast<double>(covariance.matrixLLT().diagonal().array().log().sum());
  const auto n = static_cast<double>(X.rows() - 1);
  return {ratio, ratio * misfit / n, misfit / n, static_cast<double>((identity - inverse).trace()),
          std::lgamma(n / 2) - n / 2 * std::log(std::numbers::pi * misfit) - log_root -
              std::log(n + 1) / 2};
}

/// Orthogonal columns of the given lengths; y has the given component along each, and a residual.
std::pair<MatrixXd, VectorXd> orthogonal_design(const VectorXd& lengths, const VectorXd& components,
                                                Index rows) {
  std::mt19937 rng(4);
  const MatrixXd basis = gaussian(rows, rows, rng).householderQr().householderQ();
  VectorXd y = VectorXd::Ones(rows);
  y.head(components.size()) = components;
  return {basis.leftCols(lengths.size()) * lengths.asDiagonal(), basis * y};
}

}  // namespace

TEST_CASE("The curve is the dense formula, and the model lies on it") {
  std::mt19937 rng(5);
  for (const auto& [rows, columns] : {std::pair{30, 4}, {13, 11}, {12, 11}, {6, 17}, {60, 35}}) {
    for (const bool is_collinear : {false, true}) {
      CAPTURE(rows, columns, is_collinear);
      MatrixXd X = gaussian(rows, columns, rng).array() + 3;
      if (is_collinear) X.col(2) = X.col(0) - 2 * X.col(1);
      const VectorXd y = X * gaussian(columns, 1, rng) + 0.5 * gaussian(rows, 1, rng);
      const auto fitted = fit_textbook(X, y);
      CHECK(fitted.curve.rank() == std::min(rows - 1, is_collinear ? columns - 1 : columns));
      CHECK_THAT(fitted.model.log_evidence(), WithinRel(fitted.log_evidence, 1e-10));
      CHECK_THAT(fitted.model.noise_variance(), WithinRel(fitted.noise_variance, 1e-10));
      for (const auto& point : fitted.curve.points(4)) {
        const auto exact = dense_point(X, y, point.variance_ratio);
        CHECK_THAT(point.log_evidence, WithinRel(exact.log_evidence, 1e-9));
        CHECK_THAT(point.noise_variance, WithinRel(exact.noise_variance, 1e-9));
        CHECK_THAT(point.prior_variance, WithinRel(exact.prior_variance, 1e-9));
        CHECK_THAT(point.effective_parameters, WithinRel(exact.effective_parameters, 1e-9));
      }
    }
  }
}

TEST_CASE("fit finds the highest of several maxima, in any mixture of units") {
  const VectorXd lengths{{1e-9, 1e12, 1, 1e-4}};
  const double n = 12;
  for (const VectorXd& components : {VectorXd{{3, 30, 4, 1}}, VectorXd{{1, 900, 400, 9}},
                                     VectorXd{{1e5, 1e6, 3, 1e4}}, VectorXd{{1, 1, 1, 1}}}) {
    const auto [X, y] = orthogonal_design(lengths, components, 12);
    // With orthogonal columns the evidence is a sum over them.
    const auto log_evidence = [&](double ratio) {
      const Eigen::ArrayXd spread = 1 + ratio * lengths.array().square();
      const double misfit = n - 4 + (components.array().square() / spread).sum();
      return std::lgamma(n / 2) - n / 2 * std::log(std::numbers::pi * misfit) -
             spread.log().sum() / 2;
    };
    double highest = log_evidence(0);
    for (int step = -80000; step < 80000; step += 2) {
      highest = std::max(highest, log_evidence(std::exp(step / 1000.0)));
    }
    const auto fitted = blr::fit(blr::Identity<>(4), X, y, fit_data::textbook);
    CAPTURE(components, fitted.curve.best().variance_ratio);
    CHECK_THAT(fitted.log_evidence, WithinRel(highest, 1e-7));
    CHECK_THAT(fitted.log_evidence,
               WithinRel(log_evidence(fitted.curve.best().variance_ratio), 1e-10));
  }
}

TEST_CASE("The maximum satisfies MacKay's equations, also for nearly exact data") {
  std::mt19937 rng(6);
  for (const double noise : {1e-8, 1e-3, 2.0}) {
    for (const double spread : {1.0, 1e-3}) {
      // Powers of one input, which are nearly collinear and of very different sizes.
      const Eigen::ArrayXd x = spread * gaussian(40, 1, rng);
      MatrixXd X(40, 5);
      for (Index j = 0; j < 5; ++j) {
        X.col(j) = (x + spread).pow(static_cast<double>(j + 1)) / spread;
      }
      const VectorXd y = X * gaussian(5, 1, rng) + noise * gaussian(40, 1, rng);
      const auto fitted = fit_textbook(X, y);
      const VectorXd slopes = fit_data::slopes_of(fitted);
      const VectorXd errors = y - X * slopes;
      const double gamma = fitted.effective_parameters;
      CAPTURE(noise, spread);
      CHECK(fitted.status == FitStatus::ok);
      CHECK_THAT(fitted.prior_variance, WithinRel(slopes.squaredNorm() / gamma, 1e-7));
      // The errors are differences of numbers 1 / noise times as large.
      CHECK_THAT(
          fitted.noise_variance,
          WithinRel((errors.array() - errors.mean()).square().sum() / (39 - gamma), 1e-12 / noise));
    }
  }
}

TEST_CASE("Where the features interpolate, a half-Cauchy prior sets the ratio") {
  std::mt19937 rng(7);
  for (const auto& [rows, columns] : {std::pair{2, 1}, {9, 8}, {10, 30}}) {
    const MatrixXd X = gaussian(rows, columns, rng);
    const VectorXd y = X * gaussian(columns, 1, rng);
    const auto fitted = fit_textbook(X, y);
    CHECK(fitted.status == FitStatus::interpolating);
    CHECK(fitted.model.predict(VectorXd(X.row(0))).degrees_of_freedom() == rows - 1);

    const double eigenvalue = (X.rowwise() - X.colwise().mean()).squaredNorm() / (rows - 1);
    const auto objective = [&](double ratio) {
      return dense_point(X, y, ratio).log_evidence +
             std::log(std::sqrt(ratio) / (1 + ratio * eigenvalue));
    };
    const double best = fitted.curve.best().variance_ratio;
    for (const double factor : {1e-3, 0.9999, 1.0001, 1e3}) {
      CHECK(objective(best) > objective(factor * best));
    }
  }
}

TEST_CASE("By default the ratio maximises the dense formula plus log γ") {
  std::mt19937 rng(8);
  for (const auto& [rows, columns] : {std::pair{30, 4}, {13, 11}, {9, 8}, {10, 30}}) {
    for (const double signal : {0.0, 0.3, 10.0}) {
      CAPTURE(rows, columns, signal);
      const MatrixXd X = gaussian(rows, columns, rng) * gaussian(columns, columns, rng);
      const VectorXd y = signal * X * gaussian(columns, 1, rng) + gaussian(rows, 1, rng);
      const double eigenvalue = (X.rowwise() - X.colwise().mean()).squaredNorm() / (rows - 1);
      const double tail = columns >= rows - 1 ? 0.5 : 0;
      const auto objective = [&](double ratio) {
        const auto point = dense_point(X, y, ratio);
        return point.log_evidence + std::log(point.effective_parameters) -
               tail * std::log1p(ratio * eigenvalue);
      };
      const auto fitted = fit_data::fit_affine(X, y, {.standardize = false});
      const double best = fitted.curve.best().variance_ratio;
      for (const double factor : {1e-3, 0.1, 0.9999, 1.0001, 10.0, 1e3}) {
        CHECK(objective(best) > objective(factor * best));
      }
    }
  }
}

TEST_CASE("The curve spans the whole transition, and refuses bad arguments") {
  const auto curve = fit_textbook(fit_data::five_x, fit_data::five_y).curve;
  const auto points = curve.points(50);
  CHECK(points.size() == 50);
  CHECK(points.front().effective_parameters < 0.01);
  CHECK(points.back().effective_parameters > 0.99);
  CHECK_THAT(curve.at(0).noise_variance, WithinRel(2.5, 1e-12));
  CHECK_THROWS_AS(curve.at(-1), blr::Error);
  CHECK_THROWS_AS(curve.at(1e308), blr::Error);
  CHECK_THROWS_AS(curve.points(1), blr::Error);
}
