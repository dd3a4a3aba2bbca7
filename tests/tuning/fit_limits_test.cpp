#include <array>
#include <cmath>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/diagnostics/weight_table.hpp"
#include "blr/features/bases/bumps.hpp"
#include "blr/tuning/ard/fit_ard.hpp"
#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

namespace fit_limits {
namespace {

using blr::FitStatus;
using blr::Index;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::fit_affine;
using fit_data::five_x;
using fit_data::five_y;
using fit_data::gaussian;
using fit_data::slopes_of;
using Affine = blr::Affine<>;
using Summary = blr::Summary<double, Affine>;

auto ard(const MatrixXd& X, const VectorXd& y) { return blr::fit_ard(Affine(X.cols()), X, y); }

Summary summary_of(const MatrixXd& X, const VectorXd& y) {
  Summary summary(Affine(X.cols()));
  summary.update_batch(X, y);
  return summary;
}

/// Summed one row after another, as a database would.
Summary from_sums(const MatrixXd& X, const VectorXd& y) {
  const Index size = X.cols() + 1;
  MatrixXd rows(X.rows(), size + 1);
  rows << VectorXd::Ones(X.rows()), X, y;
  MatrixXd sums = MatrixXd::Zero(size + 1, size + 1);
  for (Index i = 0; i < X.rows(); ++i) sums += rows.row(i).transpose().lazyProduct(rows.row(i));
  return Summary::from_moments(Affine(X.cols()), MatrixXd(sums.topLeftCorner(size, size)),
                               VectorXd(sums.col(size).head(size)), sums(size, size), X.rows());
}

/// The rows (sin 2i, cos i²).
MatrixXd waves(Index rows) {
  return MatrixXd::NullaryExpr(rows, 2, [](Index row, Index column) {
    const auto i = static_cast<double>(row);
    return column == 0 ? std::sin(2 * i) : std::cos(i * i);
  });
}

template <class Result>
double coverage(const Result& fitted, const MatrixXd& X, const VectorXd& y) {
  const auto [lower, upper] = fitted.model.predict_batch(X).interval(0.95);
  return (lower.array() <= y.array() && y.array() <= upper.array()).template cast<double>().mean();
}

TEST_CASE("The rounding of a constant column's moments explains nothing") {
  const Index rows = GENERATE(200, 1000, 5000);
  MatrixXd X = waves(rows);
  const VectorXd y = X.rowwise().sum().array() + 2;
  const auto expected = fit_affine(X.leftCols(1), y);
  for (const double constant : {0.1, 0.3, 9.81}) {
    CAPTURE(rows, constant);
    X.col(1).setConstant(constant);
    const auto fitted = blr::fit(from_sums(X, y), {.standardize = true});
    CHECK(fitted.status == FitStatus::ok);
    CHECK_THAT(fitted.noise_variance, WithinRel(expected.noise_variance, 1e-9));
    CHECK_THAT(slopes_of(fitted)(0), WithinRel(slopes_of(expected)(0), 1e-9));
    CHECK(slopes_of(fitted)(1) == 0);
  }
}

TEST_CASE("Moments claim no exact fit that their rounding could hide") {
  const MatrixXd x = waves(1000).leftCols(1);
  const VectorXd noise = waves(1000).col(1);
  CHECK_REFUSED(digits_lost, "subtract large offsets", from_sums(x, (x + noise).array() + 1e8));
  CHECK_REFUSED(digits_lost, "subtract large offsets", from_sums(x.array() + 1e7, x + noise));
  const auto faint = blr::fit(from_sums(x, x + 1e-9 * noise));
  CHECK(faint.status == FitStatus::ok);
  CHECK(faint.noise_variance > 0.5e-18);
  CHECK(faint.noise_variance < 1e-12);
  CHECK_THAT(blr::fit(from_sums(x, VectorXd::Constant(1000, 0.3))).model.predict({1}).mean(),
             WithinRel(0.3, 1e-9));
  CHECK(blr::fit(from_sums(five_x, 2 * five_x.array() + 1)).status == FitStatus::exact_fit);
}

TEST_CASE("Rows and their summary give the same fit, with copies too") {
  const auto [rows, columns, copies] =
      GENERATE(std::array<Index, 3>{12, 10, 1}, std::array<Index, 3>{3, 1, 1},
               std::array<Index, 3>{10, 20, 1}, std::array<Index, 3>{24, 10, 8});
  std::mt19937 rng(1);
  MatrixXd X = gaussian(rows, columns, rng);
  VectorXd y = X * gaussian(columns, 1, rng) + 0.5 * gaussian(rows, 1, rng);
  X.bottomRows(copies) = X.topRows(copies);
  y.tail(copies) = y.head(copies);
  Summary summary{Affine(columns)};
  for (Index i = rows - 1; i >= 0; --i) summary.update(X.row(i), y(i));
  CHECK(blr::fit(summary).status == fit_affine(X, y).status);
  CHECK(slopes_of(blr::fit(summary)).isApprox(slopes_of(fit_affine(X, y)), 1e-9));

  const auto line = blr::fit(summary_of(VectorXd{{1, 2, 3}}, VectorXd{{3, 5, 7}}));
  CHECK(line.status == FitStatus::exact_fit);
  CHECK_THAT(slopes_of(line)(0), WithinRel(2, 1e-13));
}

TEST_CASE("A copied row does not make a fit exact") {
  const Index rows = GENERATE(12, 6);
  constexpr int trials = 40;
  std::mt19937 rng(4);
  double covered = 0;
  for (int trial = 0; trial < trials; ++trial) {
    MatrixXd X = gaussian(rows + 20, 10, rng);
    VectorXd y = X * gaussian(10, 1, rng) + 0.5 * gaussian(rows + 20, 1, rng);
    X.row(1) = X.row(0);
    y(1) = y(0);
    Summary summary = summary_of(X.middleRows(1, rows), y.segment(1, rows));
    summary.merge(summary_of(X.topRows(1), y.head(1)));
    const auto fitted = fit_affine(X.topRows(rows), y.head(rows));
    CHECK(fitted.status == FitStatus::interpolating);
    CHECK_THAT(fitted.model.posterior().degrees_of_freedom(),
               WithinRel(static_cast<double>(rows - 2), 1e-12));
    covered += coverage(fitted, X.bottomRows(20), y.tail(20)) / trials;
    if (rows == 12) continue;
    CHECK(blr::fit(summary).status == FitStatus::interpolating);
  }
  CHECK(covered > 0.88);

  const MatrixXd X = gaussian(12, 10, rng);
  CHECK(fit_affine(X, X.rowwise().sum()).status == FitStatus::exact_fit);
}

TEST_CASE("Twin columns share their slope, however small the noise") {
  std::mt19937 rng(5);
  const MatrixXd X = gaussian(100, 1, rng).replicate(1, 2);
  for (const double noise : {0.0, 1e-14, 1e-13, 1e-12, 1e-9}) {
    CAPTURE(noise);
    const auto weights =
        fit_affine(X, 2 * X.col(0) + noise * gaussian(100, 1, rng)).model.posterior();
    CHECK(weights.mean().tail(2).isApprox(VectorXd::Ones(2), 1e-3));
    CHECK(weights.scale()(2) > 0.5);
  }
}

TEST_CASE("Nearly collinear powers with no noise are fitted") {
  std::mt19937 rng(6);
  std::uniform_real_distribution<double> uniform(0.2, 0.45);
  for (int trial = 0; trial < 30; ++trial) {
    MatrixXd X(300, 11 + trial % 4);
    for (Index i = 0; i < X.rows(); ++i) {
      X.row(i) = Eigen::pow(uniform(rng),
                            Eigen::ArrayXd::LinSpaced(X.cols(), 1, static_cast<double>(X.cols())));
    }
    const VectorXd y = X * gaussian(X.cols(), 1, rng);
    CHECK(fit_affine(X, y).model.predict_batch(X).mean().isApprox(y, 1e-7));
  }
}

TEST_CASE("Many copies of a few rows are an exact fit") {
  const MatrixXd x = five_x.topRows(2).replicate(10, 1);
  CHECK(fit_affine(x, 2 * x).status == FitStatus::exact_fit);
}

TEST_CASE("fit_ard answers when forgetting has left less than one row for the noise") {
  std::mt19937 rng(3);
  for (int trial = 0; trial < 20; ++trial) {
    const MatrixXd X = gaussian(12, 1 + trial % 3, rng);
    Summary summary = summary_of(X, VectorXd(X.col(0) + gaussian(12, 1, rng)));
    summary.forget(0.1);
    const double freedom = blr::fit_ard(summary).model.posterior().degrees_of_freedom();
    CHECK((freedom > 0 && freedom < 0.201));
  }
}

TEST_CASE("Fits work from the effective count, and say when forgetting has left too little") {
  const double kept = GENERATE(0.95, 0.9, 0.7);
  std::mt19937 rng(2);
  constexpr int trials = 10;
  std::array<double, 2> covered{};
  for (int trial = 0; trial < trials; ++trial) {
    const MatrixXd X = gaussian(190, 10, rng);
    const VectorXd y = X * gaussian(10, 1, rng) + 0.5 * gaussian(190, 1, rng);
    Summary summary(Affine(10));
    for (Index i = 0; i < 150; ++i) {
      summary.forget(kept);
      summary.update(X.row(i), y(i));
    }
    covered[0] += coverage(blr::fit(summary), X.bottomRows(40), y.tail(40)) / trials;
    covered[1] += coverage(blr::fit_ard(summary), X.bottomRows(40), y.tail(40)) / trials;
  }
  CAPTURE(kept);
  CHECK(covered[0] > 0.9);
  CHECK(covered[1] > 0.9);

  Summary faded = summary_of(five_x, five_y);
  faded.forget(0.16);
  CHECK_REFUSED(undetermined, "fit: the effective count is 0.8", blr::fit(faded));
  CHECK_REFUSED(undetermined, "fit_ard: the effective count is 0.8", blr::fit_ard(faded));
  auto model = fit_affine(five_x, five_y).model;
  model.forget(kept);
  CHECK_REFUSED(unsupported, "has forgotten", blr::leave_one_out(model, five_x, five_y));
}

TEST_CASE("A million rows do not hide a signal in the last three digits of y") {
  const MatrixXd parts = waves(1000).replicate(1000, 1);
  const MatrixXd x = parts.leftCols(1);
  const auto fitted = fit_affine(x, 1.7e9 + 2e-4 * (x + parts.col(1)).array());
  const auto small = fit_affine(x, 2e-4 * (x + parts.col(1)));
  CHECK(fitted.status == FitStatus::ok);
  CHECK_THAT(slopes_of(fitted)(0), WithinRel(slopes_of(small)(0), 0.01));
  CHECK(fit_affine(x, VectorXd::Constant(x.rows(), 1.7e9 + 0.1)).status ==
        FitStatus::constant_target);
}

TEST_CASE("A fit with no noise agrees with its model") {
  const MatrixXd collinear = five_x * MatrixXd{{1, 3}};
  for (const VectorXd& y : {VectorXd(VectorXd::Constant(5, 0.7)), VectorXd(VectorXd::Zero(5)),
                            VectorXd(0.3 * five_x)}) {
    const auto check = [](const auto& fitted) {
      CHECK(fitted.noise_variance == fitted.model.noise_variance());
      CHECK(std::isfinite(fitted.log_evidence));
      if (fitted.noise_variance > 0) CHECK(fitted.log_evidence == fitted.model.log_evidence());
      CHECK(blr::compare_models(fitted, fitted.model).probabilities == Eigen::Vector2d(0.5, 0.5));
    };
    check(fit_affine(five_x, y));
    check(fit_affine(collinear, y));
    check(ard(collinear, y));
  }
  const auto comparison = blr::compare_models(fit_affine(five_x + 1e-11 * five_y, five_x),
                                              fit_affine(collinear, five_x));
  CHECK(comparison.best == 1);
  CHECK(comparison.log_evidence(1) > comparison.log_evidence(0));
}

TEST_CASE("A column that is all but zero is harmless") {
  for (const double unit : {1e-144, 1e-150, 1e-160, 1e-300}) {
    MatrixXd X(5, 2);
    X << five_x, unit * five_y;
    CHECK(
        slopes_of(fit_affine(X, five_y, {.evidence_maximum = true})).isApprox(VectorXd{{0.65, 0}}));
    CHECK(ard(X, five_y).kept == std::vector<Index>{1});
  }
  // The nearest input gives exp(-350).
  const blr::GaussianBasis<double> narrow({4 + std::sqrt(0.07)}, 0.01);
  CHECK(blr::fit(narrow, five_x, five_y, {.standardize = true}).status == FitStatus::no_signal);
}

TEST_CASE("Fits refuse in their own name") {
  const auto check = [](const std::string& name, const auto& fit) {
    CHECK_REFUSED(overflow, name, fit(1e-155 * five_x, five_y));
    CHECK_REFUSED(overflow, name, fit(five_x, 1e-170 * five_y));
    CHECK_REFUSED(size_mismatch, name, fit(five_x, five_y.head(4)));
    CHECK_REFUSED(not_finite, name, fit(five_x, five_y / 0.0));
  };
  check("blr::fit: ", [](const MatrixXd& X, const VectorXd& y) { return fit_affine(X, y); });
  check("blr::fit_ard: ", ard);
  CHECK_REFUSED(overflow, "blr::fit: ", fit_data::fit_textbook(1e100 * five_x, 1e-140 * five_y));
  CHECK_REFUSED(overflow, "blr::fit_ard: ", ard(1e100 * five_x, 1e-140 * five_y));
}

TEST_CASE("Options, names and statuses take their ordinary forms") {
  // Five's x has the variance 2, and its slope the prior variance 0.52.
  const std::vector maps{Affine(1)};
  constexpr blr::FitOptions scaled{.standardize = true, .evidence_maximum = true};
  CHECK_THAT(blr::compare_maps(maps, five_x, five_y, scaled).best_fit().prior_variance,
             WithinRel(1.04, 1e-11));
  const auto weights = blr::precision_weight(2);
  const auto noise = blr::noise::variance(0.5);
  CHECK_THAT(blr::compare_maps(maps, five_x, five_y, weights, scaled).best_fit().noise_variance,
             WithinRel(2.4, 1e-11));
  CHECK_THAT(
      blr::compare_maps(maps, five_x, five_y, weights, noise, scaled).best_fit().prior_variance,
      WithinRel(2 * 0.615, 1e-11));

  const auto fitted = fit_affine(five_x, five_y);
  CHECK(blr::weight_table(fitted, std::array<std::string, 2>{"a", "b"}).rows[1].name == "b");
  CHECK(blr::weight_table(fitted, std::vector<const char*>{"a", "b"}).rows[1].name == "b");
  CHECK(blr::weight_table(fitted, 0.9).probability == 0.9);
  std::ostringstream out;
  out << fitted.status << ' ' << to_string(FitStatus::exact_fit);
  CHECK(out.str() == "ok exact_fit");
}

}  // namespace
}  // namespace fit_limits
