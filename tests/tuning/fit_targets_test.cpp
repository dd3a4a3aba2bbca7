// Each target of `fit_targets` is held to `fit` on that column alone, which builds its posterior
// from a factor and not from the shared rotation.

#include "blr/tuning/ridge/fit_targets.hpp"

#include <cstddef>
#include <limits>
#include <random>

#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

namespace fit_targets {
namespace {

using blr::FitStatus;
using blr::Index;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;
using Affine = blr::Affine<>;

/// Weak and strong signals, tiny noise, none, a constant, zeros, a copy, and other units.
MatrixXd varied_targets(const MatrixXd& X, std::mt19937& rng) {
  const MatrixXd centred = X.rowwise() - X.row(0);
  const VectorXd scales = centred.colwise().norm().cwiseMax(1e-300);
  const VectorXd raw = centred * gaussian(X.cols(), 1, rng);
  const VectorXd even = centred * scales.cwiseInverse().asDiagonal() * gaussian(X.cols(), 1, rng);
  const MatrixXd noise = gaussian(X.rows(), 6, rng);
  MatrixXd Y(X.rows(), 11);
  Y << noise.col(0), even + 0.1 * noise.col(1), raw + 0.1 * noise.col(2),
      even + 1e-6 * noise.col(3), even, VectorXd::Constant(X.rows(), 7), VectorXd::Zero(X.rows()),
      noise.col(0), 1e9 * (even + noise.col(4)), 1e-9 * (raw + noise.col(5)),
      (even + 0.1 * noise.col(1)).array() + 1e4;
  return Y;
}

template <class All, class One>
void check_target(const All& all, Index k, const One& one, const MatrixXd& queries) {
  const auto place = static_cast<std::size_t>(k);
  CAPTURE(k, one.status);
  CHECK(all.status[place] == one.status);
  CHECK(all.standardized[place] == one.standardized);
  const auto model = all.output(k);
  const auto own = model.predict_batch(queries);
  const auto shared = all.predict_batch(queries)[place];
  const auto expected = one.model.predict_batch(queries);
  CHECK(shared.mean().isApprox(expected.mean(), 1e-7));
  CHECK(own.mean().isApprox(expected.mean(), 1e-7));
  CHECK(all.mean().col(k).isApprox(model.posterior().mean(), 1e-7));
  CHECK_THAT(all.noise_variance(k), WithinRel(model.noise_variance(), 1e-7));
  CHECK(shared.interval(0.9).upper.isApprox(own.interval(0.9).upper, 1e-7));
  CHECK(
      all.latent_batch(queries)[place].scale().isApprox(model.latent_batch(queries).scale(), 1e-7));
  // With no noise, the rest reflects rounding.
  if (one.status == FitStatus::exact_fit || one.status == FitStatus::constant_target) return;
  CHECK(shared.scale().isApprox(expected.scale(), 1e-7));
  CHECK_THAT(all.noise_variance(k), WithinRel(one.noise_variance, 1e-7));
  CHECK_THAT(all.prior_variance(k), WithinRel(one.prior_variance, 1e-7));
  CHECK_THAT(all.effective_parameters(k), WithinAbs(one.effective_parameters, 1e-7));
  CHECK_THAT(all.log_evidence(k), WithinAbs(one.log_evidence, 1e-5));
}

TEST_CASE("Each target gets the fit that it would get alone") {
  const Index rows = GENERATE(9, 70, 700);
  std::mt19937 rng(1);
  MatrixXd X = gaussian(rows + 5, 13, rng);
  SECTION("plain columns") {}
  SECTION("a decaying spectrum") {
    X *= Eigen::pow(0.5, Eigen::ArrayXd::LinSpaced(13, 0, 12)).matrix().asDiagonal();
  }
  SECTION("raw units") {
    X.col(1) *= 1e3;
    X.col(2) *= 1e-9;
    X.col(3).array() += 2024;
  }
  SECTION("constant and dependent columns") {
    X.col(4).head(rows) = X.col(0).head(rows) - X.col(1).head(rows);
    X.col(5).head(rows).setConstant(3);
    X.col(6).head(rows).setZero();
  }
  SECTION("a copied row") { X.row(1) = X.row(0); }
  const MatrixXd queries = X.bottomRows(5);
  X = X.topRows(rows).eval();
  MatrixXd Y = varied_targets(X, rng);
  if (X.row(1) == X.row(0)) Y.row(1) = Y.row(0);
  const auto all = blr::fit_targets(Affine(13), X, Y);
  REQUIRE(all.targets() == Y.cols());
  for (Index k = 0; k < Y.cols(); ++k) {
    CAPTURE(rows);
    check_target(all, k, fit_data::fit_affine(X, Y.col(k)), queries);
  }
}

TEST_CASE("fit_targets takes weights, a known noise, options and merged summaries") {
  std::mt19937 rng(2);
  const MatrixXd X = gaussian(40, 6, rng);
  const MatrixXd Y =
      X * gaussian(6, 5, rng) * VectorXd{{0, 0.01, 0.2, 1, 30}}.asDiagonal() + gaussian(40, 5, rng);
  const VectorXd w = gaussian(40, 1, rng).cwiseAbs();
  const MatrixXd queries = gaussian(300, 6, rng);
  const auto noise = blr::noise::stddev(1.5);
  const auto known =
      blr::fit_targets(Affine(6), X, Y, blr::precision_weight(w), noise, fit_data::textbook);

  blr::MultiOutputSummary<double, Affine> several(5, Affine(6));
  auto shard = several;
  several.update_batch(X.topRows(39), Y.topRows(39));
  shard.update(X.row(39), Y.row(39));
  several.merge(shard);
  several.forget(0.8);
  const auto merged = blr::fit_targets(several);
  for (Index k = 0; k < Y.cols(); ++k) {
    const VectorXd y = Y.col(k);
    check_target(known, k,
                 blr::fit(Affine(6), X, y, blr::precision_weight(w), noise, fit_data::textbook),
                 queries);
    blr::Summary<double, Affine> summary(Affine(6));
    summary.update_batch(X, y);
    summary.forget(0.8);
    check_target(merged, k, blr::fit(summary), queries);
  }
}

TEST_CASE("fit_targets says what is wrong, and fit names it") {
  std::mt19937 rng(3);
  const MatrixXd X = gaussian(8, 2, rng);
  MatrixXd Y = gaussian(8, 3, rng);
  const auto fitted = blr::fit_targets(Affine(2), X, Y);
  CHECK_REFUSED(size_mismatch, "blr::fit_targets", blr::fit(Affine(2), X, Y));
  CHECK_REFUSED(out_of_range, "output", fitted.output(3));
  CHECK_REFUSED(size_mismatch, "predict_batch", fitted.predict_batch(Y));
  CHECK_REFUSED(not_finite, "predict_batch", fitted.predict_batch(MatrixXd(X / 0.0)));
  CHECK_REFUSED(size_mismatch, "fit_targets",
                blr::fit_targets(Affine(2), X, MatrixXd(Y.topRows(7))));
  CHECK_REFUSED(too_large, "fit_wide for each target",
                blr::fit_targets(Affine(20000), gaussian(8, 20000, rng), Y));
  Y.col(1) *= 1e-170;
  CHECK_REFUSED(overflow, "fit_targets: target 1", blr::fit_targets(Affine(2), X, Y));
  Y(5, 2) = std::numeric_limits<double>::quiet_NaN();
  CHECK_REFUSED(not_finite, "y(5, 2)", blr::fit_targets(Affine(2), X, Y));
}

}  // namespace
}  // namespace fit_targets
