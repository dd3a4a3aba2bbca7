#include "blr/tuning/tune_parameters.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "blr/tuning/tune_parameter.hpp"
#include "support/regression.hpp"

namespace tuned_parameters {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::VectorXd;

double square(double x) { return x * x; }

TEST_CASE("tune_parameter takes a plain score, and avoids where it is NaN") {
  const auto tuned = blr::tune_parameter(-5, 5, [](double p) { return std::log(p) - p / 2; });
  CHECK_THAT(tuned.parameter, WithinRel(2, 1e-5));
  CHECK_THAT(tuned.best, WithinRel(std::log(2) - 1, 1e-10));
  CHECK(tuned.log_evidence == tuned.best);
  CHECK(tuned.curve.front().log_evidence == -std::numeric_limits<double>::infinity());
  CHECK_REFUSED(not_finite, "every score", blr::tune_parameter(1, 2, [](double) { return NAN; }));
}

TEST_CASE("tune_parameters follows Rosenbrock's valley, whatever the units of the score") {
  const double unit = GENERATE(1e-18, 1.0, 1e18);
  const auto tuned = blr::tune_parameters({-2, -1}, {2, 5}, [&](const std::vector<double>& p) {
    return -unit * (square(1 - p[0]) + 100 * square(p[1] - square(p[0])));
  });
  CHECK(tuned.parameters.isApprox(VectorXd::Ones(2), 1e-3));
  CHECK(tuned.converged);
  CHECK_FALSE(tuned.at_boundary);
}

TEST_CASE("tune_parameters is trapped by neither plateaus, lower peaks nor NaN") {
  const VectorXd centre{{-4, 3, 0.5, 5, -2}};
  const auto bumps = [&](const auto& p) {
    if (p(0) > 100) return std::nan("");
    const Eigen::ArrayXd logs = p.array().log();
    return (-(logs - centre.array()).square()).exp().sum() + (-(logs + 7).square()).exp().sum() / 2;
  };
  const auto tuned =
      blr::tune_parameters(VectorXd::Constant(5, 1e-4), std::vector<float>(5, 1e4), bumps);
  CHECK((tuned.parameters.array().log() - centre.array()).abs().maxCoeff() < 1e-3);

  // Branin's function has three equal minima of 5 / (4 π); the tilt prefers that at (-π, 12.275).
  const auto branin = blr::tune_parameters({-5, 0}, {10, 15}, [](const VectorXd& p) {
    const double pi = std::acos(-1);
    return -square(p(1) - 5.1 * square(p(0) / 2 / pi) + 5 * p(0) / pi - 6) -
           10 * (1 - 1 / (8 * pi)) * std::cos(p(0)) - 10 - 0.01 * p(0);
  });
  CHECK_THAT(branin.parameters(0), WithinAbs(-3.1416, 0.01));
}

TEST_CASE("tune_parameters finds the prior variances of orthogonal features") {
  // Each weight is seen once, with unit noise, so its best variance is y² - 1.
  const auto make = [](const VectorXd& variances, double unit = 1) {
    regression::Model<> model(blr::prior::sparse_variance({0.0, variances(0), variances(1)}),
                              blr::noise::variance(1), blr::Affine<>(2));
    model.update_batch(Eigen::MatrixXd(Eigen::MatrixXd::Identity(2, 2)), VectorXd{{3, 20 * unit}});
    return model;
  };
  const auto tuned = blr::tune_parameters({0.01, 0.01}, {1e4, 1e4}, make);
  CHECK_THAT(tuned.parameters(0), WithinRel(8, 1e-4));
  CHECK_THAT(tuned.parameters(1), WithinRel(399, 1e-4));
  CHECK(tuned.log_evidence == tuned.best.log_evidence());

  const auto limited = blr::tune_parameters(std::array{1, 1}, std::array{100, 100}, make);
  CHECK(limited.parameters(1) == 100);
  CHECK(limited.at_boundary);
  CHECK_REFUSED(
      size_mismatch, "made for (2, 2), and the first for (1, 1)",
      blr::tune_parameters({1, 1}, {4, 4}, [&](const VectorXd& p) { return make(p, p(0)); }, {3}));
  CHECK_REFUSED(size_mismatch, "upper ends is 1", blr::tune_parameters({1, 1}, {2}, make));
  CHECK_REFUSED(out_of_range, "the upper end(1) is 1", blr::tune_parameters({1, 1}, {2, 1}, make));
}

}  // namespace
}  // namespace tuned_parameters
