// Batches on which a Gram matrix loses its digits. docs/accuracy.md has the results.

#include <algorithm>
#include <string>

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"

namespace large_batches {
namespace {

using namespace dense;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr Index rows = 100'003;
constexpr Index inputs = 10;
constexpr double fewest_digits = 7;

enum class Prior { flat, flat_intercept, proper };

struct Problem {
  MatrixXd inputs;
  VectorXd targets;
  double noise_variance;
  double prior_variance;
};

Problem with_targets(const Mat& X, const Vec& slopes, double noise, double prior_variance) {
  const MatrixXd rounded = as<double>(X);
  const Mat y = product(as<Exact>(rounded), slopes) + Exact{noise} * Random(2).normal(rows);
  return {rounded, as<double>(y.array() + 3), noise * noise, prior_variance};
}

/// Modified Gram-Schmidt, whose R is as accurate as that of Householder QR (Björck and Paige 1992).
Mat triangular_factor(Mat& columns) {
  Mat root = Mat::Zero(columns.cols(), columns.cols());
  for (Index i = 0; i < columns.cols(); ++i) {
    root(i, i) = columns.col(i).norm();
    columns.col(i) /= root(i, i);
    for (Index j = i + 1; j < columns.cols(); ++j) {
      root(i, j) = columns.col(i).dot(columns.col(j));
      columns.col(j) -= root(i, j) * columns.col(i);
    }
  }
  return root;
}

struct Answer {
  Vec slopes;
  Exact score;  // the log evidence, or under a flat prior, which has none, the noise variance
};

Answer by_long_double_qr(const Problem& problem, const VectorXd& weights, Prior prior) {
  const Index size = problem.inputs.cols() + 1;
  const Index flat = prior == Prior::flat ? size : Index{prior == Prior::flat_intercept ? 1 : 0};
  const Vec scales = (as<Exact>(weights) / Exact{problem.noise_variance}).cwiseSqrt();
  Mat stacked = Mat::Zero(rows + size, size + 1);
  stacked.topLeftCorner(rows, size) = scales.asDiagonal() * with_ones(as<Exact>(problem.inputs));
  stacked.col(size).head(rows) = scales.asDiagonal() * as<Exact>(problem.targets);
  const Exact prior_root = 1 / std::sqrt(Exact{problem.prior_variance});
  for (Index j = flat; j < size; ++j) stacked(rows + j, j) = prior_root;

  const Mat root = triangular_factor(stacked);
  Vec mean = Vec::Zero(size + 1);
  mean(size) = -1;
  for (Index i = size - 1; i > 0; --i) mean(i) = -root.row(i).dot(mean) / root(i, i);
  const Vec slopes = mean.segment(1, size - 1);
  const Exact squares = root(size, size) * root(size, size);
  if (prior == Prior::flat) return {slopes, squares * problem.noise_variance / (rows - size)};
  return {slopes, scales.array().log().sum() + (size - flat) * std::log(prior_root) -
                      root.diagonal().head(size).array().log().sum() -
                      ((rows - flat) * std::log(2 * pi) + squares) / 2};
}

template <class Inputs>
Answer by_model(const Problem& problem, const Inputs& X, const VectorXd* weights, Prior prior) {
  const blr::Affine<> map(X.cols());
  const auto slopes_of = [&](auto& model) -> Vec {
    if (weights) {
      model.update_batch(X, problem.targets, blr::precision_weight(*weights));
    } else {
      model.update_batch(X, problem.targets);
    }
    return as<Exact>(model.posterior().mean().tail(X.cols()));
  };
  if (prior == Prior::flat) {
    blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise> model(
        blr::prior::flat(), blr::noise::jeffreys(), map);
    return {slopes_of(model), model.noise_variance()};
  }
  using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;
  const auto proper = blr::prior::isotropic_variance(problem.prior_variance);
  const auto noise = blr::noise::variance(problem.noise_variance);
  Model model = prior == Prior::proper ? Model(proper, noise, map)
                                       : Model(proper.with_flat_intercept(), noise, map);
  return {slopes_of(model), model.log_evidence()};
}

void check_digits(const Answer& actual, const Answer& expected) {
  REQUIRE(actual.slopes.allFinite());
  const Vec errors = (actual.slopes - expected.slopes).cwiseQuotient(expected.slopes).cwiseAbs();
  const Exact slope_digits = -std::log10(errors.maxCoeff());
  const Exact score_digits = -std::log10(error(actual.score, expected.score));
  CHECK(slope_digits >= fewest_digits);
  CHECK(score_digits >= fewest_digits);
}

void check_problem(const Problem& problem, std::initializer_list<Prior> priors = {
                                               Prior::flat, Prior::flat_intercept, Prior::proper}) {
  const RowMajor row_major = problem.inputs;
  const VectorXd weights = as<double>(Random(3).weights(rows));
  for (const Prior prior : priors) {
    for (const bool weighted : {false, true}) {
      CAPTURE(prior, weighted);
      const Answer expected =
          by_long_double_qr(problem, weighted ? weights : VectorXd::Ones(rows), prior);
      const VectorXd* given = weighted ? &weights : nullptr;
      check_digits(by_model(problem, problem.inputs, given, prior), expected);
      check_digits(by_model(problem, row_major, given, prior), expected);
    }
  }
}

Vec some_slopes() { return Vec::LinSpaced(inputs, 0.7L, 2.3L); }

TEST_CASE("A large batch keeps 7 digits at condition number 1e7") {
  Random random(1);
  Mat rotation = random.normal(inputs, inputs);
  triangular_factor(rotation);
  for (Index i = 0; i < inputs; ++i) rotation.row(i) *= std::pow(1e-7L, i / Exact{inputs - 1});
  const Mat X = product(random.normal(rows, inputs), rotation);
  check_problem(with_targets(X, some_slopes(), 1e-4, 1e6));
}

TEST_CASE("A large batch keeps 7 digits with Unix timestamps as an input") {
  Mat X = Random(1).normal(rows, inputs);
  for (Index i = 0; i < rows; ++i) X(i, 2) = 1.7e9L + i / 10.0L;
  Vec slopes = some_slopes();
  slopes(2) = 1e-3L;
  Problem problem = with_targets(X, slopes, 0.3, 1e12);
  problem.targets.array() -= 1.7e6;
  check_problem(problem);
}

TEST_CASE("A large batch keeps 7 digits with noise at 1e-7 of the signal") {
  const Vec slopes = some_slopes();
  const auto noise = static_cast<double>(1e-7L * slopes.norm());
  check_problem(with_targets(Random(1).normal(rows, inputs), slopes, noise, 4));
}

TEST_CASE("A large batch keeps 7 digits when its last rows are huge and collinear") {
  Random random(1);
  Mat X = random.normal(rows, inputs);
  X.bottomRows(3) += 1e8L * product(random.weights(3), random.normal(1, inputs));
  check_problem(with_targets(X, some_slopes(), 0.3, 4));
}

TEST_CASE("A large batch keeps 7 digits with sorted one-hot columns beside an intercept") {
  Mat X = Mat::Zero(rows, inputs);
  for (Index i = 0; i < rows; ++i) X(i, i * inputs / rows) = 1;
  Problem problem = with_targets(X, some_slopes(), 0.3, 4);
  check_problem(problem, {Prior::flat_intercept, Prior::proper});
  // The columns sum to the intercept, so a flat prior needs one of them left out.
  problem.inputs = problem.inputs.rightCols(inputs - 1).eval();
  check_problem(problem, {Prior::flat});
}

}  // namespace
}  // namespace large_batches
