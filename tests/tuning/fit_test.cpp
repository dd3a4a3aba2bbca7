#include "blr/tuning/fit.hpp"

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "blr/features/bases/polynomial.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

using blr::FitStatus;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::fit_affine;
using fit_data::fit_textbook;
using fit_data::five_x;
using fit_data::five_y;
using fit_data::gaussian;
using fit_data::slopes_of;
using fit_data::textbook;

TEST_CASE("fit gives the exact answer on five points, wherever they lie") {
  for (const double offset : {0.0, 1000.0}) {
    const auto fitted = fit_textbook(five_x.array() + offset, five_y);
    CHECK(fitted.status == FitStatus::ok);
    CHECK_THAT(slopes_of(fitted)(0), WithinRel(0.65, 1e-11));
    CHECK_THAT(fitted.noise_variance, WithinRel(1.2, 1e-11));
    CHECK_THAT(fitted.prior_variance, WithinRel(0.52, 1e-11));
    CHECK_THAT(fitted.effective_parameters, WithinRel(0.8125, 1e-11));
    const auto prediction = fitted.model.predict(VectorXd{{2 + offset}});
    CHECK_THAT(prediction.degrees_of_freedom(), WithinRel(3.1875, 1e-11));
    CHECK_THAT(prediction.mean(), WithinRel(3, 1e-11));
    CHECK_THAT(prediction.scale(), WithinRel(1.2, 1e-11));
  }
  // Doubles near 1e9 are 1e-7 apart.
  CHECK_THAT(slopes_of(fit_textbook(five_x.array() + 1e9, five_y.array() + 1e9))(0),
             WithinRel(0.65, 1e-6));
}

TEST_CASE("fit does not depend on units") {
  for (const double y_unit : {1e-100, 1e-6, 1e6, 1e100}) {
    for (const double x_unit : {1e-40, 1.0, 1e40}) {
      const auto fitted = fit_textbook(x_unit * five_x, y_unit * five_y);
      CHECK_THAT(slopes_of(fitted)(0), WithinRel(0.65 * y_unit / x_unit, 1e-12));
      CHECK_THAT(fitted.noise_variance, WithinRel(1.2 * y_unit * y_unit, 1e-12));
    }
  }
}

TEST_CASE("Precision weights do not change the number of rows") {
  const VectorXd weights = VectorXd::Constant(5, 0.2);
  const auto fitted =
      blr::fit(blr::Affine<>(1), five_x, five_y, blr::precision_weight(weights), textbook);
  CHECK_THAT(slopes_of(fitted)(0), WithinRel(0.65, 1e-12));
  CHECK_THAT(fitted.noise_variance, WithinRel(0.2 * 1.2, 1e-12));
  CHECK_THAT(fitted.log_evidence, WithinRel(fitted.model.log_evidence(), 1e-12));
}

TEST_CASE("fit gives the known answer on three inputs") {
  const MatrixXd X{{1, 0, 2}, {2, 1, 0}, {3, -1, 1}, {4, 2, -1},
                   {5, 0, 3}, {6, 3, 1}, {7, -2, 0}, {8, 1, 2}};
  const auto fitted = fit_textbook(X, VectorXd{{3, 2, 7, 2, 10, 5, 11, 10}});
  CHECK(slopes_of(fitted).isApprox(VectorXd{{1.11762451007, -1.211617641214, 0.915014022005}},
                                   1e-10));
  CHECK_THAT(fitted.noise_variance, WithinRel(0.478084773802, 1e-10));
  const auto prediction = fitted.model.predict(VectorXd{{9, 0, 1}});
  CHECK_THAT(prediction.mean(), WithinRel(11.88511911592, 1e-10));
  CHECK_THAT(prediction.scale(), WithinRel(0.882533711191, 1e-10));
}

TEMPLATE_TEST_CASE("fit takes its scalar from the data", "", float, long double) {
  const std::vector<TestType> x{0, 1, 2, 3, 4};
  const std::vector<TestType> y{1, 3, 2, 5, 4};
  const auto fitted = blr::fit(blr::Polynomial<1>(), x, y, textbook);
  STATIC_REQUIRE(std::is_same_v<decltype(fitted.noise_variance), TestType>);
  const auto epsilon = std::numeric_limits<TestType>::epsilon();
  CHECK(std::abs(fitted.model.posterior().mean()(1) - 0.65L) < 64 * epsilon);
}

TEST_CASE("A fitted model goes on learning") {
  auto model = fit_textbook(five_x, five_y).model;
  model.update(VectorXd{{5}}, 7.0);
  // Ridge regression on all six points, with the penalty 1.2 / 0.52 from the first five.
  CHECK_THAT(model.posterior().mean()(1), WithinRel(18 / (17.5 + 1.2 / 0.52), 1e-12));
  CHECK_THAT(model.predict(VectorXd{{2}}).degrees_of_freedom(), WithinRel(4.1875, 1e-12));
}

TEST_CASE("A known noise level is held") {
  // For one feature the best prior variance is (least-squares slope)² - σ² / Σ(x - mean)².
  const auto fitted = blr::fit(blr::Affine<>(1), five_x, five_y, blr::noise::stddev(0.5), textbook);
  CHECK(fitted.noise_variance == 0.25);
  CHECK_THAT(fitted.prior_variance, WithinRel(0.615, 1e-12));
  CHECK_THAT(slopes_of(fitted)(0), WithinRel(0.8 * 0.615 / 0.64, 1e-12));
  CHECK_THAT(fitted.model.predict(VectorXd{{2}}).variance(), WithinRel(0.3, 1e-12));
  CHECK_THAT(fitted.log_evidence, WithinRel(fitted.model.log_evidence(), 1e-12));
  CHECK(blr::fit(blr::Affine<>(1), five_x, five_y, blr::noise::variance(7.0)).status ==
        FitStatus::no_signal);
}

TEST_CASE("Standardising equals fitting standardised columns") {
  std::mt19937 rng(1);
  MatrixXd Z = gaussian(20, 3, rng);
  Z.rowwise() -= Z.colwise().mean().eval();
  Z = std::sqrt(20.0) * Z.colwise().normalized().eval();
  const VectorXd y = Z * VectorXd{{1, -2, 0.5}} + gaussian(20, 1, rng);
  const VectorXd units{{1e-12, 3, 1e15}};
  MatrixXd X(20, 4);
  X << (Z.array() + 2).matrix() * units.asDiagonal(), VectorXd::Constant(20, 0.1);

  const auto plain = fit_affine(Z, y, {.standardize = false});
  const auto fitted = fit_affine(X, y, {.standardize = true});
  CHECK(slopes_of(fitted).head(3).cwiseProduct(units).isApprox(slopes_of(plain), 1e-12));
  CHECK(slopes_of(fitted)(3) == 0);
  CHECK_THAT(fitted.prior_variance, WithinRel(plain.prior_variance, 1e-12));
  CHECK_THAT(fitted.model.log_evidence(), WithinRel(plain.log_evidence, 1e-12));
}

TEST_CASE("With no signal the maximum of the evidence is the sample mean") {
  const VectorXd y{{1, 5, 2, 5, 1.5}};
  for (const MatrixXd& X : {five_x, MatrixXd(MatrixXd::Constant(5, 2, 0.1))}) {
    const auto fitted = fit_textbook(X, y);
    CHECK(fitted.status == FitStatus::no_signal);
    CHECK(fitted.prior_variance == 0);
    CHECK(fitted.effective_parameters == 0);
    CHECK(slopes_of(fitted).isZero(0));
    CHECK_THAT(fitted.log_evidence, WithinRel(fitted.model.log_evidence(), 1e-12));
    const auto prediction = fitted.model.predict(VectorXd::Constant(X.cols(), 50).eval());
    CHECK(prediction.degrees_of_freedom() == 4);
    CHECK_THAT(prediction.mean(), WithinRel(2.9, 1e-12));
    CHECK_THAT(prediction.scale(), WithinRel(std::sqrt(3.8 * 1.2), 1e-12));
  }
}

TEST_CASE("A constant target is predicted, and named") {
  std::mt19937 rng(2);
  for (const blr::Index rows : {2, 5, 3000}) {
    for (const double constant : {0.0, 7.0, 1e9 + 0.1}) {
      CAPTURE(rows, constant);
      const auto fitted = fit_affine(gaussian(rows, 2, rng), VectorXd::Constant(rows, constant));
      CHECK(fitted.status == FitStatus::constant_target);
      CHECK(std::isfinite(fitted.log_evidence));
      const auto [lower, upper] = fitted.model.predict(VectorXd{{9, 1}}).interval(0.95);
      CHECK_THAT(lower, WithinRel(constant, 1e-13));
      CHECK_THAT(upper, WithinRel(constant, 1e-13));
    }
  }
}

TEST_CASE("An exact fit is least squares, of least norm if columns are collinear") {
  std::mt19937 rng(3);
  for (const MatrixXd& x : {five_x, gaussian(7, 1, rng), gaussian(5000, 1, rng)}) {
    const auto line = fit_affine(x, 0.3 * x.array() + 2);
    CHECK(line.status == FitStatus::exact_fit);
    CHECK_THAT(slopes_of(line)(0), WithinRel(0.3, 1e-13));
    CHECK(line.noise_variance < 1e-26);
    CHECK(std::isfinite(line.log_evidence));

    const auto collinear = fit_textbook(x * MatrixXd{{1, 3}}, 1e4 * x);
    CHECK(collinear.status == FitStatus::exact_fit);
    CHECK(collinear.curve.rank() == 1);
    CHECK(slopes_of(collinear).isApprox(VectorXd{{1000, 3000}}, 1e-11));
    // A prior that outlasts the rounding of later rows leaves a noise of about √ε / 16.
    CHECK(std::sqrt(collinear.noise_variance) < 1e-8 * 1e4);
  }
}

TEST_CASE("A collinear exact fit is sure only where the data speak") {
  std::mt19937 rng(4);
  const MatrixXd mixing = gaussian(4, 9, rng);
  const MatrixXd X = gaussian(50, 4, rng) * mixing;
  // Slopes in the span of the rows are those of least norm.
  const VectorXd slopes = mixing.transpose() * gaussian(4, 1, rng);
  const VectorXd y = X * slopes;
  auto fitted = fit_textbook(X.topRows(40), y.head(40));
  CHECK(fitted.status == FitStatus::exact_fit);
  CHECK(slopes_of(fitted).isApprox(slopes, 1e-12));
  const auto known = fitted.model.predict(VectorXd(X.row(49)));
  CHECK(known.scale() < 1e-9 * y.norm());
  CHECK(std::abs(known.mean() - y(49)) < 3 * known.scale());
  CHECK(fitted.model.predict(VectorXd(VectorXd::Unit(9, 0))).scale() > 0.01 * slopes.norm());

  fitted.model.update_batch(MatrixXd(X.bottomRows(10)), VectorXd(y.tail(10)));
  CHECK(slopes_of(fitted).isApprox(slopes, 1e-11));
}

TEST_CASE("A constant column changes nothing, and keeps its prior") {
  MatrixXd X(5, 2);
  X << VectorXd::Constant(5, 0.1), five_x;
  const auto fitted = fit_textbook(X, five_y);
  CHECK(fitted.curve.rank() == 1);
  CHECK(slopes_of(fitted).isApprox(VectorXd{{0, 0.65}}, 1e-12));
  CHECK_THAT(fitted.model.posterior().marginal(1).scale(), WithinRel(std::sqrt(0.52), 1e-12));
}

TEST_CASE("fit refuses too few rows and bad data") {
  CHECK_THROWS_WITH(fit_affine(five_x.topRows(1), five_y.head(1)),
                    "blr::fit: the number of rows is 1; it must be at least 2");
  CHECK_THROWS_AS(fit_affine(MatrixXd(0, 1), VectorXd()), blr::Error);
  CHECK_THROWS_AS(fit_affine(five_x, five_y.head(4)), blr::Error);
  VectorXd y = five_y;
  y(3) = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_WITH(fit_affine(five_x, y), ContainsSubstring("y(3) is nan"));
  CHECK_THROWS_WITH(fit_textbook(1e-100 * five_x, 1e100 * five_y),
                    ContainsSubstring("choose units"));
}

TEST_CASE("An exact fit is found however small a column that it needs") {
  std::mt19937 rng(9);
  const MatrixXd Z = gaussian(8, 6, rng);
  const VectorXd units{{1e6, 1e-6, 1e-5, 1e-6, 1e-4, 1e-6}};
  const auto fitted = fit_affine(Z * units.asDiagonal(), Z * VectorXd{{9, 1, 1, 1, 1, 1}});
  CHECK(fitted.status == FitStatus::exact_fit);
  CHECK(slopes_of(fitted).cwiseProduct(units).isApprox(VectorXd{{9, 1, 1, 1, 1, 1}}, 1e-11));
}

TEST_CASE("Merged summaries give the fit of all their rows") {
  blr::Summary<double, blr::Affine<>> first(blr::Affine<>(1));
  auto second = first;
  for (blr::Index i = 0; i < 5; ++i) (i % 2 == 0 ? first : second).update(five_x.row(i), five_y(i));
  first.merge(second);
  CHECK_THAT(blr::fit(first, textbook).prior_variance, WithinRel(0.52, 1e-12));
}
