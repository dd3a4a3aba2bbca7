// Data on which ΦΦᵀ loses every digit in double, against the same formulas in 100 digits.

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "blr/tuning/ridge/fit_wide.hpp"
#include "state/wide/kernel_form.hpp"
#include "state/wide/wide_data.hpp"
#include "support/refusal.hpp"

namespace {

using namespace wide_data;
using kernel_form::Problem;

constexpr Index hard_rows = 10;
constexpr Index hard_inputs = 23;

Problem plain_problem(std::mt19937_64& rng) {
  return {uniform(hard_rows, hard_inputs, rng),
          uniform(hard_rows, 1, rng),
          positive(hard_rows, rng),
          uniform(hard_inputs + 1, 1, rng),
          positive(hard_inputs + 1, rng),
          0.3};
}

Dual<> learned(const Problem& problem, bool is_flat, bool row_by_row) {
  const auto prior = blr::prior::diagonal_variance(problem.prior_mean, problem.prior_variances);
  const auto noise = blr::noise::variance(problem.noise_variance);
  const Affine<> map(hard_inputs);
  Dual<> model =
      is_flat ? Dual<>(prior.with_flat_intercept(), noise, map) : Dual<>(prior, noise, map);
  if (!row_by_row) {
    model.update_batch(problem.inputs, problem.targets, blr::precision_weight(problem.weights));
  }
  for (Index i = 0; row_by_row && i < hard_rows; ++i) {
    model.update(VectorXd(problem.inputs.row(i)), problem.targets(i),
                 blr::precision_weight(problem.weights(i)));
  }
  return model;
}

/// At two training points and a new one, and for every weight. Each variance is held to its own
/// size.
void check_against_kernel_form(Problem problem, bool is_flat, double tolerance) {
  const Problem given = problem;
  if (is_flat) problem.prior_variances(0) = kernel_form::vast_variance;
  const kernel_form::Posterior exact(problem);

  MatrixXd points = problem.inputs.topRows(3);
  points.row(2) = problem.inputs.row(3).cwiseMax(problem.inputs.row(4));
  MatrixXd features = MatrixXd::Ones(hard_inputs + 1, 3);
  features.bottomRows(hard_inputs) = points.transpose();
  VectorXd means(3);
  MatrixXd covariance(3, 3);
  for (Index i = 0; i < 3; ++i) {
    means(i) = exact.mean(features.col(i));
    for (Index j = 0; j < 3; ++j) {
      covariance(i, j) = exact.covariance(features.col(i), features.col(j));
    }
  }
  VectorXd weights(hard_inputs + 1);
  VectorXd variances(hard_inputs + 1);
  for (Index j = 0; j <= hard_inputs; ++j) {
    const VectorXd unit = VectorXd::Unit(hard_inputs + 1, j);
    weights(j) = exact.mean(unit);
    variances(j) = exact.covariance(unit, unit);
  }

  for (const bool row_by_row : {false, true}) {
    CAPTURE(is_flat, row_by_row);
    const Dual<> model = learned(given, is_flat, row_by_row);
    const auto batch = model.latent_batch(points);
    const auto joint = model.latent_joint(points);
    const VectorXd ones = VectorXd::Ones(3);
    CHECK(gap(batch.mean(), means) < tolerance);
    CHECK(gap(joint.mean(), means) < tolerance);
    CHECK(gap(batch.variance().cwiseQuotient(covariance.diagonal()), ones) < tolerance);
    CHECK(gap(joint.variance().cwiseQuotient(covariance.diagonal()), ones) < tolerance);
    CHECK(gap(joint.covariance(), covariance) < tolerance);
    CHECK(gap(model.latent(VectorXd(points.row(0))).variance(), covariance(0, 0)) < tolerance);
    CHECK(gap(model.log_evidence(), exact.log_evidence()) < tolerance);

    const auto posterior = model.posterior();
    const VectorXd all_ones = VectorXd::Ones(hard_inputs + 1);
    CHECK(gap(posterior.mean().tail(hard_inputs), weights.tail(hard_inputs)) < tolerance);
    CHECK(gap(posterior.mean(), weights) < tolerance);
    CHECK(gap(posterior.variance().cwiseQuotient(variances), all_ones) < tolerance);
    CHECK(gap(posterior.covariance().diagonal().cwiseQuotient(variances), all_ones) < tolerance);
  }
}

}  // namespace

TEST_CASE("the wide model keeps its digits") {
  std::mt19937_64 rng(1);
  Problem problem = plain_problem(rng);

  SECTION("plain data") {
    for (const bool is_flat : {false, true}) check_against_kernel_form(problem, is_flat, 1e-12);
  }
  SECTION("tiny noise, where a training point's variance is 1e-21 of the prior's") {
    problem.noise_variance = 1e-20;
    for (const bool is_flat : {false, true}) check_against_kernel_form(problem, is_flat, 1e-10);
  }
  SECTION("repeated rows with tiny noise") {
    problem.noise_variance = 1e-16;
    for (const Index copy : {5, 8}) {
      problem.inputs.row(copy) = problem.inputs.row(0);
      problem.targets(copy) = problem.targets(0) + 1e-8 * static_cast<double>(copy - 6);
    }
    check_against_kernel_form(problem, true, 1e-7);
  }
  SECTION("rows that agree to six digits") {
    problem.noise_variance = 1e-14;
    problem.inputs.row(6) = problem.inputs.row(1) + 1e-6 * problem.inputs.row(6);
    check_against_kernel_form(problem, false, 1e-8);
  }
  SECTION("an offset of 1e12 costs nothing with a flat intercept") {
    problem.inputs.array() += 1e12;
    check_against_kernel_form(problem, true, 1e-11);
  }
  SECTION("an offset of 1e6 costs six digits, not twelve, with a proper one") {
    problem.inputs.array() += 1e6;
    problem.prior_mean.setZero();
    check_against_kernel_form(problem, false, 1e-8);
  }
  SECTION("one weight with a very broad prior") {
    problem.prior_variances(GENERATE(0, 7)) = 1e36;
    check_against_kernel_form(problem, false, 1e-10);
  }
  SECTION("two columns in other units") {
    problem.inputs.middleCols(3, 2) *= GENERATE(1e8, 1e14, 1e16, 1e20);
    problem.prior_mean.setZero();
    for (const bool is_flat : {false, true}) check_against_kernel_form(problem, is_flat, 1e-10);
  }
  SECTION("columns too unlike for one basis") {
    problem.inputs.middleCols(3, 2) *= 1e40;
    CHECK_REFUSED(digits_lost, "standardize the columns", learned(problem, true, false));
    CHECK_REFUSED(digits_lost, "standardize the columns", learned(problem, false, true));
  }
  SECTION("weights that a row measures alone") {
    problem.noise_variance = 1e-16;
    problem.inputs.row(7).setZero();
    problem.inputs.row(9) = VectorXd::Unit(hard_inputs, 4);
    check_against_kernel_form(problem, true, 1e-10);
  }
}

TEST_CASE("weights that the rows pin down keep their correlations") {
  std::mt19937_64 rng(1);
  Problem problem = plain_problem(rng);
  problem.prior_mean.setZero();
  problem.noise_variance = 1e-24;
  problem.inputs.row(7).setZero();
  problem.inputs.row(9) = VectorXd::Unit(hard_inputs, 3);
  const kernel_form::Posterior exact(problem);
  const MatrixXd covariance = learned(problem, false, false).posterior().covariance();
  const MatrixXd units = MatrixXd::Identity(hard_inputs + 1, hard_inputs + 1);
  for (const Index j : {0, 1, 4, 5, 9}) {
    CAPTURE(j);
    CHECK(std::abs(covariance(4, j) - exact.covariance(units.col(4), units.col(j))) <
          1e-10 * std::sqrt(covariance(4, 4) * covariance(j, j)));
  }
}

TEST_CASE("a row of huge weight costs the others nothing") {
  std::mt19937_64 rng(1);
  Problem problem = plain_problem(rng);
  problem.weights(0) = 1e44;
  const kernel_form::Posterior exact(problem);
  const VectorXd features =
      (VectorXd(hard_inputs + 1) << 1, uniform(hard_inputs, 1, rng)).finished();
  const auto latent = learned(problem, false, false).latent(VectorXd(features.tail(hard_inputs)));
  CHECK(gap(latent.mean(), exact.mean(features)) < 1e-10);
  CHECK(gap(latent.variance(), exact.covariance(features, features)) < 1e-10);
}

TEST_CASE("equal columns of times give the right variance or a refusal") {
  const double now = GENERATE(1.7e9, 1.7e12, 1.7e15, 1.7e18);
  const double moved = GENERATE(0.0, 1.0, 256.0, 1e6);
  const bool is_flat = GENERATE(false, true);
  // Either the query or the last row moves one of the columns.
  const bool moves_row = GENERATE(false, true);
  CAPTURE(now, moved, is_flat, moves_row);
  std::mt19937_64 rng(1);
  Problem problem = plain_problem(rng);
  problem.prior_mean.setZero();
  problem.prior_variances.setOnes();
  problem.inputs.setZero();
  problem.inputs.leftCols(2) =
      (now + 1e6 * uniform(hard_rows, 1, rng).array()).round().replicate(1, 2);
  if (moves_row) problem.inputs(hard_rows - 1, 0) += moved;
  VectorXd features =
      (VectorXd(hard_inputs + 1) << 1, problem.inputs.row(0).transpose()).finished();
  features(1) += moved;

  Problem vast = problem;
  if (is_flat) vast.prior_variances(0) = kernel_form::vast_variance;
  const double variance = kernel_form::Posterior(vast).covariance(features, features);
  const MatrixXd point = features.tail(hard_inputs).transpose();
  for (const int way : {0, 1, 2}) {
    try {
      const Dual<> model = learned(problem, is_flat, way == 0);
      const VectorXd given =
          way == 2 ? model.latent_joint(point).variance() : model.latent_batch(point).variance();
      CHECK(std::abs(given(0) / variance - 1) < 0.01);
    } catch (const blr::Error& error) {
      CHECK(error.code() == blr::Status::digits_lost);
      CHECK((now > 1e15 && !is_flat));
    }
  }
}

TEST_CASE("an outlying cell costs a batch nothing, in whichever row it stands") {
  std::mt19937_64 rng(1);
  Problem problem = plain_problem(rng);
  problem.prior_mean.setZero();
  const MatrixXd points = problem.inputs.topRows(1) / 2;
  const Index row = GENERATE(1, 6, 9);
  problem.inputs(row, 5) = GENERATE(1e12, 1e20);
  problem.inputs(8, 11) = -1e10;
  const Dual<> model = learned(problem, true, false);
  if (row > 1) CHECK_REFUSED(digits_lost, "first batch", learned(problem, true, true));

  const auto fitted = blr::fit_wide(Affine<>(hard_inputs), problem.inputs, problem.targets);
  CHECK(fitted.curve.rank() == hard_rows - 1);

  problem.prior_variances(0) = kernel_form::vast_variance;
  const kernel_form::Posterior exact(problem);
  VectorXd features = VectorXd::Ones(hard_inputs + 1);
  features.tail(hard_inputs) = points.transpose();
  CHECK(gap(model.latent_batch(points).mean()(0), exact.mean(features)) < 1e-10);
  CHECK(gap(model.latent_batch(points).variance()(0), exact.covariance(features, features)) <
        1e-10);
  CHECK(gap(model.log_evidence(), exact.log_evidence()) < 1e-10);
}

TEST_CASE("repeated rows with tiny noise usually keep 8 digits of a wide model's mean") {
  std::mt19937_64 rng(2);
  std::vector<double> errors;
  for (int trial = 0; trial < 101; ++trial) {
    Problem copies = plain_problem(rng);
    copies.noise_variance = 1e-16;
    copies.inputs.row(5) = copies.inputs.row(0);
    copies.targets(5) = copies.targets(0) + 1e-8;
    // Copies act as one row with their total weight and their mean target.
    Problem merged = copies;
    merged.weights(0) += std::exchange(merged.weights(5), 0);
    merged.targets(0) += 1e-8 * copies.weights(5) / merged.weights(0);
    const VectorXd x = copies.inputs.row(3).cwiseMax(copies.inputs.row(4));
    errors.push_back(std::abs(learned(copies, true, false).latent(x).mean() -
                              learned(merged, true, false).latent(x).mean()));
  }
  std::sort(errors.begin(), errors.end());
  CHECK(errors[50] < 1e-8);
}
