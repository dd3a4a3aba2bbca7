#include "blr/tuning/ard/fit_ard.hpp"

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "blr/diagnostics/weight_table.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

using blr::ArdSelection;
using blr::FitStatus;
using blr::Index;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;
using fit_data::slopes_of;
using Indices = std::vector<Index>;

namespace {

auto ard(const MatrixXd& X, const VectorXd& y, blr::ArdOptions options = {}) {
  return blr::fit_ard(blr::Affine<>(X.cols()), X, y, options);
}

/// y = 5 + 3 x0 - 2 x1 + x2 + noise.
VectorXd sparse_targets(const MatrixXd& X, double noise, std::mt19937& rng) {
  const VectorXd y = 3 * X.col(0) - 2 * X.col(1) + X.col(2) + noise * gaussian(X.rows(), 1, rng);
  return y.array() + 5;
}

/// The evidence and the slopes through the N × N covariance, with the intercept integrated out.
struct Dense {
  double log_evidence;
  double misfit;
  double log_determinant;
  VectorXd slopes;

  Dense(const MatrixXd& X, const VectorXd& y, const VectorXd& ratios) {
    const MatrixXd centred = X.rowwise() - X.colwise().mean();
    const VectorXd z = y.array() - y.mean();
    const Eigen::LLT<MatrixXd> C(MatrixXd::Identity(y.size(), y.size()) +
                                 centred * ratios.asDiagonal() * centred.transpose());
    const VectorXd solved = C.solve(z);
    const auto n = static_cast<double>(y.size() - 1);
    misfit = z.dot(solved);
    log_determinant = 2 * C.matrixLLT().diagonal().array().log().sum() + std::log(n + 1);
    log_evidence =
        std::lgamma(n / 2) - (n * std::log(std::numbers::pi * misfit) + log_determinant) / 2;
    slopes = ratios.cwiseProduct(centred.transpose() * solved);
  }
};

template <class Result>
VectorXd ratios_of(const Result& fitted) {
  return fitted.prior_variance.tail(fitted.prior_variance.size() - 1) / fitted.noise_variance;
}

/// The largest value of `objective` after a change of one ratio.
template <class Objective>
double best_neighbour(const VectorXd& ratios, const Objective& objective) {
  double best = -HUGE_VAL;
  for (Index j = 0; j < ratios.size(); ++j) {
    for (const double ratio : {0.0, 0.999 * ratios(j), 1.001 * ratios(j), 1e-4, 1e-2, 1.0}) {
      VectorXd changed = ratios;
      changed(j) = ratio;
      best = std::max(best, objective(changed));
    }
  }
  return best;
}

}  // namespace

TEST_CASE("With one slope and no guard fit_ard gives the textbook's answer, in any units") {
  const double unit = GENERATE(1.0, 100.0, 1e-60);
  const auto fitted = ard(unit * fit_data::five_x, fit_data::five_y, {.guard_few_rows = false});
  CHECK_THAT(slopes_of(fitted)(0) * unit, WithinRel(0.65, 1e-9));
  CHECK_THAT(fitted.noise_variance, WithinRel(1.2, 1e-9));
  CHECK_THAT(fitted.prior_variance(1) * unit * unit, WithinRel(0.52, 1e-9));
  CHECK_THAT(fitted.effective_parameters, WithinRel(0.8125, 1e-9));
  CHECK(std::isinf(fitted.prior_variance(0)));
  CHECK(fitted.kept == Indices{1});
  CHECK(fitted.status == FitStatus::ok);
}

TEST_CASE("With no guard fit_ard ends where no single prior variance can raise the evidence") {
  const auto [columns, shared_part] =
      GENERATE(std::pair{12, 0.0}, std::pair{12, 8.0}, std::pair{24, 1.0});
  std::mt19937 rng(1);
  const MatrixXd X =
      gaussian(40, columns, rng).colwise() + shared_part * VectorXd(gaussian(40, 1, rng));
  const VectorXd y = sparse_targets(X, 1, rng);
  const auto fitted = ard(X, y, {.guard_few_rows = false});
  CHECK(fitted.converged);
  CHECK(fitted.selection == ArdSelection::evidence);
  const auto evidence = [&](const VectorXd& ratios) { return Dense(X, y, ratios).log_evidence; };
  CHECK(best_neighbour(ratios_of(fitted), evidence) < fitted.log_evidence + 1e-9);
}

TEST_CASE("fit_ard with known noise ends at a maximum of that evidence") {
  std::mt19937 rng(2);
  const MatrixXd X = gaussian(20, 30, rng);
  const VectorXd y = sparse_targets(X, 0.7, rng);
  const auto fitted =
      blr::fit_ard(blr::Affine<>(30), X, y, blr::noise::variance(0.3), {.guard_few_rows = false});
  const auto evidence = [&](const VectorXd& ratios) {
    const Dense dense(X, y, ratios);
    return -(19 * std::log(2 * std::numbers::pi * 0.3) + dense.log_determinant +
             dense.misfit / 0.3) /
           2;
  };
  CHECK(fitted.noise_variance == 0.3);
  CHECK_THAT(fitted.log_evidence, WithinAbs(evidence(ratios_of(fitted)), 1e-9));
  CHECK(best_neighbour(ratios_of(fitted), evidence) < fitted.log_evidence + 1e-9);
  CHECK(slopes_of(fitted).isApprox(Dense(X, y, ratios_of(fitted)).slopes, 1e-9));
}

TEST_CASE("fit_ard's model belongs to the variances that it reports, also when stopped early") {
  std::mt19937 rng(3);
  const MatrixXd X = gaussian(30, 60, rng);
  const bool is_dense = GENERATE(false, true);
  const VectorXd y = is_dense ? VectorXd(X * gaussian(60, 1, rng)) : sparse_targets(X, 0.3, rng);
  const bool stops = GENERATE(false, true);
  const auto fitted = ard(X, y, {.max_steps = stops ? 2 : 100'000});
  CHECK(fitted.converged == !stops);
  CHECK((fitted.status == blr::FitStatus::not_converged) == stops);
  if (!stops) CHECK(fitted.selection == (is_dense ? ArdSelection::shared : ArdSelection::thinned));
  const Dense dense(X, y, ratios_of(fitted));
  CHECK(slopes_of(fitted).isApprox(dense.slopes, 1e-9));
  CHECK_THAT(fitted.noise_variance, WithinRel(dense.misfit / 29, 1e-9));
  CHECK_THAT(fitted.log_evidence, WithinAbs(dense.log_evidence, 1e-8));
  CHECK_THAT(fitted.model.log_evidence(), WithinAbs(dense.log_evidence, 1e-8));
}

TEST_CASE("fit_ard finds three features among more than there are rows, and prunes the rest") {
  std::mt19937 rng(4);
  const auto [rows, noise] =
      GENERATE(std::pair{40, 0.0}, std::pair{40, 1e-9}, std::pair{40, 0.1}, std::pair{260, 0.1});
  const MatrixXd X = gaussian(rows, 300, rng);
  const auto fitted = ard(X, sparse_targets(X, noise, rng));
  CHECK(fitted.kept == Indices{1, 2, 3});
  CHECK(fitted.status == (noise == 0 ? FitStatus::exact_fit : FitStatus::ok));
  const VectorXd slopes = slopes_of(fitted);
  CHECK((slopes.head(3) - Eigen::Vector3d(3, -2, 1)).norm() < noise + 1e-13);
  // Together, the 297 add less error than one of the three has.
  CHECK(slopes.tail(297).norm() < 2 * noise / std::sqrt(rows) + 1e-13);
}

TEST_CASE("fit_ard does not depend on any column's units or origin") {
  const Index rows = GENERATE(12, 80);
  std::mt19937 rng(5);
  MatrixXd X = gaussian(rows, 16, rng);
  X.col(7) = -X.col(0);
  const VectorXd y = sparse_targets(X, 0.2, rng);
  const VectorXd units = (20 * gaussian(16, 1, rng)).array().exp();
  const auto plain = ard(X, y);
  const auto other = ard((X.array() + 100).matrix() * units.asDiagonal(), 1e7 * y);
  CHECK(other.kept == plain.kept);
  CHECK(slopes_of(other).cwiseProduct(units).isApprox(1e7 * slopes_of(plain), 1e-8));
  CHECK(plain.kept == Indices{1, 2, 3});
}

TEST_CASE("With no guard fit_ard keeps a full covariance when it prunes everything") {
  const MatrixXd X{{1, 7}, {-1, 7}, {1, 7}, {-1, 7}, {0, 7}};
  const auto fitted = ard(X, VectorXd{{1, 1, 3, 3, 2}}, {.guard_few_rows = false});
  CHECK(fitted.status == FitStatus::no_signal);
  CHECK(fitted.kept.empty());
  // The sample variance is 1, so the mean has the squared scale 1 / 5 and 4 degrees of freedom.
  CHECK(fitted.model.posterior().covariance().isApprox(
      MatrixXd(Eigen::Vector3d(0.4, 0, 0).asDiagonal())));

  const auto constant = ard(X, VectorXd::Constant(5, 7));
  CHECK(constant.status == FitStatus::constant_target);
  CHECK_THAT(constant.model.predict({3, 4}).mean(), WithinRel(7.0, 1e-15));
  CHECK(ard(X.topRows(2), VectorXd{{1, 2}}).prior_variance(1) > 0);
  CHECK(ard(MatrixXd(5, 0), VectorXd{{1, 1, 3, 3, 2}}).status == FitStatus::no_signal);
}

TEST_CASE("fit_ard picks the true powers of x from nearly collinear ones") {
  MatrixXd X(200, 9);
  for (Index k = 0; k < 9; ++k) X.col(k) = Eigen::ArrayXd::LinSpaced(200, 1, 3).pow(k + 1);
  const auto fitted = ard(X, 2 * X.col(1) - 0.5 * X.col(4));
  CHECK(fitted.status == FitStatus::exact_fit);
  CHECK(fitted.kept == Indices{2, 5});
}

TEST_CASE("fit_ard reports its model's evidence on overlapping bumps with almost no noise") {
  std::mt19937 rng(8);
  const VectorXd x = VectorXd::LinSpaced(200, -10, 10);
  const MatrixXd X = MatrixXd::NullaryExpr(
      200, 200, [&](Index i, Index j) { return std::exp(-std::pow(x(i) - x(j), 2) / 2); });
  const VectorXd y = x.array().sin() / x.array() + 1e-6 * gaussian(200, 1, rng).array();
  const auto fitted = ard(X, y, {.guard_few_rows = GENERATE(false, true)});
  CHECK(fitted.converged);
  CHECK_THAT(fitted.log_evidence, WithinAbs(fitted.model.log_evidence(), 1e-5));
}

TEST_CASE("fit_ard gives the same from merged summaries, and from rows of weight 0 and 4") {
  std::mt19937 rng(6);
  MatrixXd X = gaussian(60, 8, rng);
  VectorXd y = sparse_targets(X, 1, rng);
  blr::Summary<double, blr::Affine<>> summary(blr::Affine<>(8));
  auto shard = summary;
  summary.update_batch(MatrixXd(X.topRows(20)), VectorXd(y.head(20)));
  shard.update_batch(MatrixXd(X.middleRows(20, 30)), VectorXd(y.segment(20, 30)));
  summary.merge(shard);
  VectorXd weights = VectorXd::Constant(60, 4);
  weights.tail(10).setZero();
  X.row(55).setConstant(NAN);
  y(56) = -1.7e308;
  const auto merged = blr::fit_ard(summary);
  const auto weighted = blr::fit_ard(blr::Affine<>(8), X, y, blr::precision_weight(weights));
  CHECK(slopes_of(weighted).isApprox(slopes_of(merged), 1e-9));
  CHECK_THAT(weighted.noise_variance, WithinRel(4 * merged.noise_variance, 1e-9));
}

TEST_CASE("fit_ard refuses too few rows and no steps") {
  CHECK_THROWS_WITH(ard(MatrixXd{{1}}, VectorXd{{2}}),
                    ContainsSubstring("fit_ard: the number of rows is 1"));
  CHECK_THROWS_WITH(ard(fit_data::five_x, fit_data::five_y, {.max_steps = 0}),
                    ContainsSubstring("max_steps is 0"));
}

TEST_CASE("fit_ard refuses wide data before it reads them, and names fit_wide") {
  CHECK_REFUSED(too_large, "blr::fit_wide",
                ard(MatrixXd::Constant(50, 30'000, NAN), VectorXd::Zero(50)));
}

TEST_CASE("fit_ard never ends below fit's evidence, and leaves no slope at 0 ± 0") {
  const auto [rows, columns] =
      GENERATE(std::pair{5, 1}, std::pair{8, 6}, std::pair{10, 25}, std::pair{60, 6});
  std::mt19937 rng(9);
  for (const double signal : {0.0, 0.3, 1.0, 30.0}) {
    for (const int relevant : {1, columns}) {
      const MatrixXd X = gaussian(rows, columns, rng);
      const VectorXd y = signal * X.leftCols(relevant).rowwise().sum() + gaussian(rows, 1, rng);
      const auto fitted = ard(X, y);
      CHECK(fitted.log_evidence >= fit_data::fit_affine(X, y).log_evidence);
      CHECK_THAT(fitted.log_evidence, WithinAbs(Dense(X, y, ratios_of(fitted)).log_evidence, 1e-7));
      CHECK(fitted.model.posterior().scale().minCoeff() > 0);
    }
  }
}

TEST_CASE("fit_ard finds a parabola in the powers of years") {
  MatrixXd X(9, 3);
  for (Index k = 0; k < 3; ++k) X.col(k) = Eigen::ArrayXd::LinSpaced(9, 2010, 2018).pow(k + 1);
  const auto fitted = ard(X, VectorXd{{16, 9, 4, 1, 0, 1, 5, 10, 16}});
  CHECK(fitted.status == FitStatus::ok);
  CHECK(fitted.log_evidence >= -19.96);
  // The least-squares parabola gives 15.879 ± 0.3.
  CHECK_THAT(fitted.model.predict(X.row(0)).mean(), WithinAbs(15.86, 0.05));
}

TEST_CASE("Later rows teach the slopes that fit_ard pruned") {
  const auto [signal, noise] =
      GENERATE(std::pair{0.0, 1.0}, std::pair{3.0, 1.0}, std::pair{3.0, 0.0}, std::pair{0.0, 0.0});
  std::mt19937 rng(10);
  MatrixXd X = gaussian(40, 6, rng);
  X.col(5).setZero();
  auto model = ard(X, signal * X.col(0) + noise * gaussian(40, 1, rng)).model;
  const MatrixXd later = gaussian(20'000, 6, rng);
  model.update_batch(later, VectorXd(later.rowwise().sum() + signal * later.col(0)));
  CHECK((model.posterior().mean().tail(5).array() - 1).abs().maxCoeff() < 0.02);
}

TEST_CASE("fit_ard ends on copies of a column whose signal dwarfs a known noise") {
  std::mt19937 rng(11);
  for (int trial = 0; trial < 10; ++trial) {
    MatrixXd X = gaussian(30, 6, rng);
    X.col(0) = X.col(1) = 1.7e9 + 1e4 * X.col(0).array();
    const VectorXd y = X.col(0) + 1e3 * X.col(2) + 1e-6 * gaussian(30, 1, rng);
    const auto fitted = blr::fit_ard(blr::Affine<>(6), X, y, blr::noise::stddev(1e-6),
                                     {.max_steps = 5000, .guard_few_rows = trial % 2 == 0});
    CHECK(fitted.converged);
    CHECK_THAT(slopes_of(fitted)(2), WithinRel(1e3, 1e-8));
  }
}

TEST_CASE("fit_ard serves a start, a duration and an end in Unix milliseconds, with no noise") {
  std::mt19937 rng(12);
  for (int trial = 0; trial < 10; ++trial) {
    MatrixXd X = gaussian(20, 5, rng);
    X.col(0) = (1.7e12 + 1e6 * X.col(0).array()).round();
    X.col(1) = (1e4 * X.col(1)).array().round();
    X.col(2) = X.col(0) + X.col(1);
    const VectorXd y = X.leftCols(2) * gaussian(2, 1, rng);
    CHECK((ard(X, y).model.predict_batch(X).mean() - y).norm() < 1e-12 * y.norm());
  }
}

TEST_CASE("The table of fit_ard marks pruned weights, and judges each as least squares does") {
  // The columns are orthogonal, of squared length 64, so each estimate is 1 / 8 sure.
  const MatrixXd X =
      MatrixXd::NullaryExpr(64, 5, [](Index i, Index j) { return (i >> j) % 2 == 0 ? 1.0 : -1.0; });
  const VectorXd slopes{{4, 0.125, 0, -0.0625, 0}};
  const auto table = blr::weight_table(
      blr::fit_ard(blr::Affine<>(5), X, VectorXd(X * slopes), blr::noise::variance(1)));
  CHECK_FALSE(table.rows[0].pruned);
  for (Index j = 0; j < 5; ++j) {
    const auto& row = table.rows.at(static_cast<std::size_t>(j + 1));
    CHECK(row.pruned == (j > 0));
    CHECK_THAT(row.mean, WithinAbs(slopes(j), 1e-3));
    CHECK_THAT(row.stddev, WithinAbs(0.125, 1e-3));
    CHECK_THAT(row.interval.upper, WithinAbs(slopes(j) + 1.96 / 8, 1e-3));
  }
  CHECK_THAT(table.to_string(), ContainsSubstring("  pruned\nw3"));
  CHECK_THAT(table.to_string(), !ContainsSubstring("  pruned\nw2"));
}
