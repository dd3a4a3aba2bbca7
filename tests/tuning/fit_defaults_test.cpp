// What `fit` does with no options on the tables that people have: weak signals, raw units, constant
// and dependent columns, rounding, and values that must be ignored.

#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/features/maps.hpp"
#include "blr/tuning/ridge/fit_wide.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

namespace fit_defaults {
namespace {

using blr::FitStatus;
using blr::Index;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::fit_affine;
using fit_data::five_x;
using fit_data::five_y;
using fit_data::gaussian;
using fit_data::slopes_of;

MatrixXd one_hot_groups(Index rows, Index groups, Index levels, std::mt19937& rng) {
  MatrixXd X = MatrixXd::Zero(rows, groups * levels);
  std::uniform_int_distribution<Index> level(0, levels - 1);
  for (Index i = 0; i < rows; ++i) {
    for (Index group = 0; group < groups; ++group) {
      X(i, group * levels + (i < levels ? i : level(rng))) = 1;
    }
  }
  return X;
}

TEST_CASE("log γ keeps a weak slope free") {
  // γ solves 12.8 / (10 - 6.4 γ) + 1 / γ = 1 / (2 - 2 γ), and the slope is 0.8 γ.
  const auto five = fit_affine(five_x, five_y);
  CHECK(five.status == FitStatus::ok);
  CHECK_THAT(slopes_of(five)(0), WithinAbs(0.701408, 1e-6));
  CHECK_THAT(five.noise_variance, WithinAbs(1.097184, 1e-6));
  CHECK_THAT(five.effective_parameters, WithinAbs(0.876760, 1e-6));

  // With y orthogonal to x, 1 / γ = 1 / (2 - 2 γ).
  const auto level = fit_affine(five_x, VectorXd{{1, -1, 0, -1, 1}});
  CHECK(level.status == FitStatus::no_signal);
  CHECK_THAT(slopes_of(level)(0), WithinAbs(0, 1e-15));
  CHECK_THAT(level.effective_parameters, WithinRel(2.0 / 3, 1e-12));
  CHECK_THAT(level.model.posterior().marginal(1).scale(), WithinRel(std::sqrt(1.0 / 15), 1e-12));
}

TEST_CASE("A fitted model learns later rows, whatever its status") {
  constexpr Index rows = 100'000;
  std::mt19937 rng(1);
  MatrixXd X = gaussian(20, 3, rng);
  VectorXd y = gaussian(20, 1, rng);
  MatrixXd later = gaussian(rows, 3, rng);
  SECTION("noise") {}
  SECTION("a constant target") { y.setConstant(GENERATE(0.0, 7.1)); }
  SECTION("a constant column") {
    X.col(0).setConstant(GENERATE(0.0, 1e-3, 2024.0));
    later.col(0).array() += X(0, 0);
  }
  SECTION("only constant columns") { X.setZero(); }
  SECTION("an exact fit of columns that stay dependent") {
    X.col(2) = GENERATE(0, 1) * X.col(1).array() + 0.1;
    y = X.col(1);
    later.col(2) = (X(0, 2) == 0.1 ? 0 : 1) * later.col(1).array() + 0.1;
  }
  for (const bool standardize : {false, true}) {
    auto model = fit_affine(X, y, {.standardize = standardize}).model;
    const VectorXd targets = later.col(0).array() - later.col(0).mean();
    model.update_batch(later, VectorXd(targets + 0.1 * gaussian(rows, 1, rng)));
    CHECK_THAT(model.posterior().mean()(1), WithinAbs(1, 0.01));
  }
}

TEST_CASE("The units of one column change only the units of its slope") {
  std::mt19937 rng(2);
  MatrixXd X = gaussian(30, 5, rng);
  X.col(3) = X.col(0) - X.col(1);
  X.col(4).setConstant(3);
  const VectorXd y = X.rowwise().sum() + GENERATE(0.0, 0.5) * gaussian(30, 1, rng);
  const auto plain = fit_affine(X, y);
  for (Index j = 0; j < 5; ++j) {
    for (const double unit : {1e-100, 1e-7, 1e3, 1e100}) {
      CAPTURE(j, unit);
      VectorXd units = VectorXd::Ones(5);
      units(j) = unit;
      const auto fitted = fit_affine(X * units.asDiagonal(), y);
      CHECK(fitted.status == plain.status);
      CHECK(fitted.curve.rank() == 3);
      CHECK(slopes_of(fitted).cwiseProduct(units).isApprox(slopes_of(plain), 1e-9));
      CHECK_THAT(fitted.model.posterior().marginal(j + 1).scale() * unit,
                 WithinRel(plain.model.posterior().marginal(j + 1).scale(), 1e-6));
    }
  }
}

TEST_CASE("The unscaled prior is taken only where it has far more evidence") {
  std::mt19937 rng(3);
  const double decay = GENERATE(0.97, 0.9, 0.7);
  const VectorXd scales = Eigen::pow(decay, Eigen::ArrayXd::LinSpaced(40, 0, 39));
  const MatrixXd X = gaussian(60, 40, rng) * scales.asDiagonal();
  for (const double power : {0.0, 0.3, 0.5, 1.0}) {
    CAPTURE(decay, power);
    const VectorXd slopes = gaussian(40, 1, rng).array() / scales.array().pow(power);
    const VectorXd y = X * slopes + 0.1 * gaussian(60, 1, rng);
    const auto scaled = fit_affine(X, y, {.standardize = true});
    const auto plain = fit_affine(X, y, {.standardize = false});
    const auto fitted = fit_affine(X, y);
    CHECK(scaled.standardized);
    CHECK_FALSE(plain.standardized);
    // 3.67 is the normal quantile for 1% over 41 weights, and the Student-t's is larger.
    const auto [shown, shrunk] = std::pair(scaled.model.posterior(), plain.model.posterior());
    const bool may_hide_a_slope =
        ((shown.mean() - shrunk.mean()).array().abs() > 3.67 * shown.scale().array()).any();
    const bool has_far_more = plain.log_evidence > scaled.log_evidence + 7;
    if (!has_far_more || !may_hide_a_slope) CHECK(fitted.standardized == !has_far_more);
    CHECK(fitted.log_evidence == (fitted.standardized ? scaled : plain).log_evidence);
    if (power == 0 && decay < 0.95) CHECK_FALSE(fitted.standardized);
  }
}

TEST_CASE("One long column that matters does not hide a short one") {
  std::mt19937 rng(6);
  MatrixXd X = gaussian(50, 12, rng);
  const VectorXd y = 100 * X.col(0) + X.col(1) + gaussian(50, 1, rng);
  X.col(0) *= 300;
  X.col(1) *= 0.01;
  const auto scaled = fit_affine(X, y, {.standardize = true});
  REQUIRE(fit_affine(X, y, {.standardize = false}).log_evidence > scaled.log_evidence + 7);
  // The slope is 100, and its standard error about 100 / √38.
  CHECK_THAT(slopes_of(fit_affine(X, y))(1), WithinAbs(100, 50));
  CHECK_THAT(blr::fit_wide(blr::Affine<>(12), X, y).model.posterior().mean()(2),
             WithinAbs(100, 50));
}

TEST_CASE("An exact fit is as unsure of an unseen group as a nearly exact one") {
  constexpr Index rows = 600;
  std::mt19937 rng(7);
  MatrixXd X = MatrixXd::Zero(rows, 4);
  VectorXd y(rows);
  for (Index i = 0; i < rows; ++i) {
    X(i, i % 3) = 1;
    y(i) = 10 * static_cast<double>(i % 3);
  }
  const VectorXd unseen = VectorXd::Unit(4, 3);
  const auto exact = fit_affine(X, y);
  const auto noisy = fit_affine(X, VectorXd(y + 1e-3 * gaussian(rows, 1, rng)));
  REQUIRE(exact.status == blr::FitStatus::exact_fit);
  CHECK_THAT(exact.model.latent(unseen).scale() / noisy.model.latent(unseen).scale(),
             WithinAbs(1, 0.2));
}

TEST_CASE("Constant and dependent timestamps leave the other slopes alone") {
  constexpr Index rows = 1000;
  std::mt19937 rng(4);
  const double spread = GENERATE(1e4, 1e9);
  MatrixXd X = gaussian(rows, 6, rng);
  X.col(2) = (spread * X.col(2).array()).round() + 1.7e12;
  X.col(3) = (1e3 * X.col(3).array()).round() + 5e3;
  X.col(4) = X.col(2) + X.col(3);
  X.col(3).swap(X.col(4));
  X.col(5).setConstant(1.7e12);
  const VectorXd truth = X.col(0) - 2 * X.col(1) + 1e-3 * X.col(4);
  for (const double noise : {0.0, 1e-3, 0.5}) {
    const VectorXd y = truth + noise * gaussian(rows, 1, rng);
    for (const auto standardize : {std::optional<bool>(), {true}, {false}}) {
      CAPTURE(spread, noise, standardize.value_or(true), standardize.has_value());
      const auto fitted = fit_affine(X, y, {.standardize = standardize});
      const auto without = fit_affine(X.leftCols(5), y, {.standardize = standardize});
      CHECK(fitted.curve.rank() == 4);
      CHECK(slopes_of(fitted).head(2).isApprox(slopes_of(without).head(2), 1e-9));
      // Four standard errors, and the shrinkage of an exact fit.
      const double tolerance = 4 * noise / std::sqrt(rows) + 1e-7;
      CHECK_THAT(slopes_of(fitted)(0), WithinAbs(1, tolerance));
      CHECK_THAT(slopes_of(fitted)(3) + slopes_of(fitted)(4), WithinAbs(1e-3, 1e-3 * tolerance));
    }
  }
}

TEST_CASE("Large offsets do not narrow the prior of more columns than rows") {
  std::mt19937 rng(8);
  const MatrixXd X = (100 * gaussian(10, 30, rng)).array().round();
  const VectorXd y = X * gaussian(30, 1, rng);
  const VectorXd near = fit_affine(X, y).model.posterior().scale();
  const VectorXd far = fit_affine(X.array() + 1.7e12, y).model.posterior().scale();
  // Means near 1.7e12 are rounded to 2e-4, which is 2e-6 of the columns' sd.
  CHECK(far.tail(30).isApprox(near.tail(30), 1e-4));
}

TEST_CASE("Full one-hot groups have the right rank, with or without noise") {
  std::mt19937 rng(5);
  const MatrixXd X = one_hot_groups(1500, 5, 60, rng);
  const VectorXd f = X * gaussian(300, 1, rng);
  for (const double noise : {0.0, 1e-11, 0.3}) {
    CAPTURE(noise);
    const auto fitted = fit_affine(X, f + noise * gaussian(1500, 1, rng));
    CHECK(fitted.status == (noise == 0 ? FitStatus::exact_fit : FitStatus::ok));
    CHECK(fitted.curve.rank() == 295);
    CHECK((fitted.model.predict_batch(X).mean() - f).norm() < (noise + 1e-13) * std::sqrt(1500));
  }
}

TEST_CASE("One row of a huge weight does not make the other floats constant") {
  const Eigen::MatrixXf x = Eigen::VectorXf{{1, 2, 3, 4, 5}};
  const Eigen::VectorXf y = Eigen::VectorXf{{2, 4.125F, 5.875F, 8.125F, 10}}.array() + 1000;
  for (const float heavy : {1e6F, 1e10F, 1e14F}) {
    const Eigen::VectorXf weights{{heavy, 1, 1, 1, 1}};
    const auto fitted = blr::fit(blr::Affine<>(1), x, y, blr::precision_weight(weights));
    CHECK(fitted.status == FitStatus::ok);
    // The least-squares line through the first point has the slope 60.25 / 30.
    CHECK_THAT(fitted.model.posterior().mean()(1), WithinAbs(2.008, 1e-3));
  }
}

TEST_CASE("A wave that is constant but for the rounding of its input is not magnified") {
  constexpr double week = 7 / 365.25;
  const VectorXd steps = VectorXd::LinSpaced(8, 0, 7);
  const VectorXd x = 2024 + week * steps.array();
  const VectorXd noise = 0.1 * VectorXd{{1, -1, 1, -1, 1, -1, 1, -1}};
  const VectorXd y = 10 + (steps + noise).array();
  const double next_day = x(7) + week / 7;
  const auto map = blr::concatenate(blr::Polynomial<1>(), blr::Fourier<1>(week));
  const double line = blr::fit(blr::Polynomial<1>(), x, y).model.predict(next_day).mean();
  CHECK_THAT(line, WithinAbs(17.12, 0.03));
  CHECK_THAT(blr::fit(map, x, y, {.standardize = true}).model.predict(next_day).mean(),
             WithinAbs(line, 1e-6));
  CHECK_THAT(blr::fit(blr::standardize(map, x), x, y).model.predict(next_day).mean(),
             WithinAbs(line, 1e-6));
  CHECK(blr::standardize(map, Eigen::VectorXf(x.cast<float>())).scale().tail(2).isOnes(0));

  const auto alone = blr::fit(blr::Fourier<1>(week), x, noise);
  CHECK(std::abs(alone.model.predict(next_day).mean()) < 0.1);
}

TEST_CASE("A float column that varies in its last digit is constant") {
  std::mt19937 rng(6);
  Eigen::MatrixXf X = gaussian(40, 2, rng).cast<float>();
  const VectorXd y = X.col(0).cast<double>() + 0.1 * gaussian(40, 1, rng);
  const float value = GENERATE(1.0F, 0.3F, -2e6F);
  X.col(1).setConstant(value);
  const VectorXd query{{0.5, 0.999 * value}};
  const double expected = fit_affine(X.cast<double>(), y).model.predict(query).mean();
  X.col(1).head(15).setConstant(std::nextafter(value, 0.0F));
  CHECK_THAT(blr::fit(blr::Affine<>(2), X, y).model.predict(query).mean(),
             WithinAbs(expected, 1e-9));
  CHECK_THAT(blr::standardize(blr::Affine<>(2), X).scale()(1), WithinRel(std::abs(value), 1e-6F));
}

TEST_CASE("Rows of weight 0, and columns that no map reads, may hold anything") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  std::mt19937 rng(7);
  MatrixXd X = gaussian(12, 3, rng);
  VectorXd y = X.col(0) + gaussian(12, 1, rng);
  VectorXd w = VectorXd::Ones(12);
  w(0) = w(7) = 0;
  const std::vector maps{blr::select_columns(blr::Affine<>(2), {0, 2})};
  const auto scores = [&] {
    const auto fitted = blr::compare_maps(maps, X, y, blr::precision_weight(w)).best_fit();
    return Eigen::Vector2d(fitted.log_evidence,
                           blr::leave_one_out(fitted, X, y, blr::precision_weight(w)).log_score);
  };
  const Eigen::Vector2d expected = scores();
  X.col(1).setConstant(nan);
  X(0, 0) = y(7) = nan;
  X(7, 2) = y(0) = std::numeric_limits<double>::lowest();
  CHECK(scores().isApprox(expected, 1e-13));
}

}  // namespace
}  // namespace fit_defaults
