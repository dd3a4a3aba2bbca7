#include "blr/tuning/ridge/fit_wide.hpp"

#include <cmath>
#include <limits>

#include "blr/tuning/fit.hpp"
#include "state/wide/kernel_form.hpp"
#include "state/wide/wide_data.hpp"
#include "support/refusal.hpp"

namespace {

using namespace wide_data;
using blr::FitStatus;

/// Returns the status that the two fits share.
template <class Map, class... Arguments>
FitStatus same_fit(const Map& map, const MatrixXd& X, const VectorXd& y, double tolerance,
                   const Arguments&... arguments) {
  const auto dual = blr::fit_wide(map, X, y, arguments...);
  const auto primal = blr::fit(map, X, y, arguments...);
  CHECK(dual.status == primal.status);
  CHECK(dual.standardized == primal.standardized);
  CHECK(dual.curve.rank() == primal.curve.rank());
  CHECK(gap(dual.effective_parameters, primal.effective_parameters) < tolerance);
  const MatrixXd points = X.topRows(3).cwiseMax(X.bottomRows(3));
  const auto wide = dual.model.predict_batch(points);
  const auto plain = primal.model.predict_batch(points);
  CHECK(gap(wide.mean(), plain.mean()) < tolerance);
  CHECK(gap(dual.model.posterior().mean(), primal.model.posterior().mean()) < tolerance);
  if constexpr (requires { wide.degrees_of_freedom(); }) {
    CHECK(gap(wide.degrees_of_freedom(), plain.degrees_of_freedom()) < tolerance);
  }
  // With no noise, the rest is rounding.
  if (blr::detail::is_noise_free(primal.status)) {
    CHECK(std::sqrt(dual.noise_variance) < 1e-8 * y.norm());
    return dual.status;
  }
  CHECK(gap(wide.scale(), plain.scale()) < tolerance);
  CHECK(gap(dual.noise_variance, primal.noise_variance) < tolerance);
  CHECK(gap(dual.prior_variance, primal.prior_variance) < tolerance);
  CHECK(gap(dual.log_evidence, primal.log_evidence) < tolerance);
  CHECK(gap(dual.model.log_evidence(), primal.log_evidence) < tolerance);
  CHECK(gap(dual.curve.at(0.3).log_evidence, primal.curve.at(0.3).log_evidence) < tolerance);
  return dual.status;
}

FitStatus same_affine_fit(const MatrixXd& X, const VectorXd& y, double tolerance = 1e-9) {
  return same_fit(Affine<>(X.cols()), X, y, tolerance);
}

}  // namespace

TEST_CASE("fit_wide gives the known answer on five points") {
  const auto fitted =
      blr::fit_wide(Affine<>(1), MatrixXd(VectorXd{{0, 1, 2, 3, 4}}), VectorXd{{1, 3, 2, 5, 4}},
                    {.standardize = false, .evidence_maximum = true});
  CHECK(gap(fitted.model.posterior().mean()(1), 0.65) < 1e-12);
  CHECK(gap(fitted.noise_variance, 1.2) < 1e-12);
  CHECK(gap(fitted.prior_variance, 0.52) < 1e-12);
  CHECK(gap(fitted.model.predict(2.0).degrees_of_freedom(), 3.1875) < 1e-12);
}

TEST_CASE("fit_wide equals fit with every option") {
  std::mt19937_64 rng(6);
  const auto [rows, inputs] = GENERATE(table<Index, Index>({{12, 40}, {12, 11}, {30, 6}}));
  CAPTURE(rows, inputs);
  MatrixXd X = uniform(rows, inputs, rng) * positive(inputs, rng).asDiagonal();
  if (inputs != 11) X.col(1).setConstant(0.3);
  const VectorXd y = X * uniform(inputs, 1, rng) + uniform(rows, 1, rng);
  const Affine<> map(inputs);
  const blr::FitOptions scaled{.standardize = true};
  VectorXd w = positive(rows, rng);
  w(0) = 0;
  MatrixXd holed = X;
  holed(0, 2) = std::numeric_limits<double>::quiet_NaN();
  VectorXd wild = y;
  wild(0) = std::numeric_limits<double>::lowest();
  CHECK(blr::fit_wide(map, holed, wild, blr::precision_weight(w)).log_evidence ==
        blr::fit_wide(map, X, y, blr::precision_weight(w)).log_evidence);

  CHECK(same_affine_fit(X, y) == (rows == 30 ? FitStatus::ok : FitStatus::interpolating));
  same_fit(map, X, y, 1e-9, scaled);
  same_fit(map, X, y, 1e-9, blr::FitOptions{.standardize = false, .evidence_maximum = true});
  same_fit(map, X, y, 1e-9, blr::precision_weight(w), scaled);
  CHECK(same_fit(map, X, y, 1e-9, blr::precision_weight(w), blr::noise::stddev(0.2)) ==
        FitStatus::ok);
  same_fit(blr::Identity<>(inputs), X, y, 1e-9);
  same_fit(blr::Identity<>(inputs), X, y, 1e-9, scaled);
}

TEST_CASE("fit_wide equals fit on awkward data") {
  std::mt19937_64 rng(GENERATE(7U, 8U, 9U));
  MatrixXd X = uniform(16, 40, rng);
  const VectorXd slopes = uniform(40, 1, rng);
  const VectorXd noise = 0.1 * uniform(16, 1, rng);
  const MatrixXd low_rank = X.leftCols(3) * uniform(3, 40, rng);

  SECTION("copies of rows") {
    VectorXd y = X * slopes + noise;
    X.bottomRows(4) = X.topRows(4);
    y.tail(4) = y.head(4);
    CHECK(same_affine_fit(X, y) == FitStatus::interpolating);
  }
  SECTION("inputs that were measured twice") {
    X.bottomRows(4) = X.topRows(4);
    CHECK(same_affine_fit(X, X * slopes + noise) == FitStatus::ok);
  }
  SECTION("low rank") {
    CHECK(same_affine_fit(low_rank, low_rank * slopes + noise) == FitStatus::ok);
    CHECK(same_affine_fit(low_rank, low_rank * slopes) == FitStatus::exact_fit);
  }
  SECTION("low rank under an offset, whose rounding is not a feature") {
    X = low_rank.array() + 1e6;
    const VectorXd y = low_rank * slopes + noise;
    const auto fitted = blr::fit_wide(Affine<>(40), X, y, {.standardize = false});
    CHECK(fitted.status == FitStatus::ok);
    CHECK(fitted.curve.rank() == 3);
    CHECK(gap(fitted.prior_variance,
              blr::fit(Affine<>(40), low_rank, y, {.standardize = false}).prior_variance) < 1e-7);
    VectorXd variances = VectorXd::Constant(41, fitted.prior_variance);
    variances(0) = kernel_form::vast_variance;
    const kernel_form::Posterior exact(
        {X, y, VectorXd::Ones(16), VectorXd::Zero(41), variances, fitted.noise_variance});
    CHECK(gap(fitted.model.posterior().mean()(0), exact.mean(VectorXd::Unit(41, 0))) < 1e-9);
  }
  SECTION("a column in other units") {
    const VectorXd y = X * slopes + noise;
    X.col(5) *= 1e9;
    CHECK(same_affine_fit(X, y) == FitStatus::interpolating);
  }
  SECTION("nothing to learn") {
    CHECK(same_affine_fit(X, VectorXd::Constant(16, 7)) == FitStatus::constant_target);
    CHECK(same_affine_fit(MatrixXd::Constant(16, 40, 0.1), noise) == FitStatus::no_signal);
    CHECK(same_fit(Affine<>(40), X, noise, 1e-9, blr::noise::stddev(5)) == FitStatus::no_signal);
  }
}

TEST_CASE("fit sends wide data to fit_wide, which has the same errors") {
  std::mt19937_64 rng(10);
  MatrixXd X = uniform(4, 40'000, rng);
  const VectorXd y = uniform(4, 1, rng);
  const Affine<> map(X.cols());
  CHECK_REFUSED(too_large, "call blr::fit_wide with the same arguments", blr::fit(map, X, y));
  auto fitted = blr::fit_wide(map, X, y);
  CHECK(fitted.status == FitStatus::interpolating);
  CHECK(gap(fitted.model.log_evidence(), fitted.log_evidence) < 1e-10);

  const MatrixXd few = X.leftCols(9);
  CHECK_REFUSED(out_of_range, "fit_wide: the number of rows is 1",
                blr::fit_wide(Affine<>(9), MatrixXd(few.topRows(1)), VectorXd(y.head(1))));
  CHECK_REFUSED(overflow, "underflow", blr::fit_wide(Affine<>(9), MatrixXd(1e-170 * few), y));
  CHECK_REFUSED(overflow, "overflow", blr::fit_wide(Affine<>(9), MatrixXd(1e170 * few), y));
  X(3, 8) = std::numeric_limits<double>::infinity();
  CHECK_REFUSED(not_finite, "fit_wide: X(3, 8)", blr::fit_wide(map, X, y));
}

TEST_CASE("fit_wide's model learns the slope of a column that had not varied") {
  std::mt19937_64 rng(11);
  MatrixXd X = uniform(6, 9, rng);
  X.col(0).setConstant(GENERATE(0.0, 2024.0));
  const VectorXd y = GENERATE(0.0, 0.1) * uniform(6, 1, rng);
  auto model = blr::fit_wide(Affine<>(9), X, y).model;
  MatrixXd later = uniform(5000, 9, rng);
  const VectorXd targets = later.col(0) + 0.01 * uniform(5000, 1, rng);
  later.col(0).array() += X(0, 0);
  model.update_batch(later, targets);
  CHECK(gap(model.posterior().mean()(1), 1.0) < 0.02);
}
