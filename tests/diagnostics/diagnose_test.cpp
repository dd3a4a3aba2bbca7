#include "blr/diagnostics/diagnose.hpp"

#include <cmath>
#include <fstream>
#include <iomanip>
#include <random>
#include <sstream>
#include <string>
#include <utility>

#include "support/regression.hpp"
#include "tuning/fit_data.hpp"

namespace diagnosed {
namespace {

using blr::Assumption, blr::Index;
using Catch::Matchers::ContainsSubstring, Catch::Matchers::WithinAbs, Catch::Matchers::WithinRel;
using Eigen::MatrixXd, Eigen::VectorXd;
using fit_data::fit_affine, fit_data::gaussian;

/// Sorted by the first input.
struct Sample {
  MatrixXd X;
  VectorXd noise;
  VectorXd weights;

  Sample(Index rows, Index columns, std::mt19937& rng)
      : X(gaussian(rows, columns, rng)),
        noise(gaussian(rows, 1, rng)),
        weights(VectorXd::Ones(rows)) {
    X.col(0).setLinSpaced(-2, 2);
  }

  [[nodiscard]] VectorXd y() const { return X.rowwise().sum() + noise; }

  template <class Noise>
  [[nodiscard]] blr::Diagnosis least_squares(const Noise& given) const {
    regression::Model<double, blr::Dynamic, Noise> model(blr::prior::flat(), given,
                                                         blr::Affine<>(X.cols()));
    model.update_batch(X, y(), blr::precision_weight(weights));
    return blr::diagnose(model, X, y(), blr::precision_weight(weights));
  }
  [[nodiscard]] blr::Diagnosis report() const { return least_squares(blr::noise::jeffreys()); }
};

void check_first(const blr::Diagnosis& report, Assumption assumption, const char* advice) {
  REQUIRE_FALSE(report.ok());
  CHECK(report.warnings.front().assumption == assumption);
  CHECK_THAT(report.warnings.front().message, ContainsSubstring(advice));
}

TEST_CASE("The diagnosis of a line has the figures of the textbook") {
  // Least squares gives 1.4 + 0.8 x, the residuals (-0.4, 0.8, -1, 1.2, -0.6), the leverages
  // (0.6, 0.3, 0.2, 0.3, 0.6) and the noise variance 1.2.
  std::mt19937 rng(1);
  Sample five(5, 1, rng);
  five.X = fit_data::five_x;
  five.noise = fit_data::five_y - five.X;
  const blr::Diagnosis report = five.report();
  const VectorXd held_out{{-1, 0.8 / 0.7, -1.25, 1.2 / 0.7, -1.5}};
  CHECK(report.count == 5);
  CHECK_THAT(report.effective_parameters, WithinRel(2, 1e-12));
  CHECK_THAT(report.r_squared, WithinRel(0.64, 1e-12));
  CHECK_THAT(report.leave_one_out_error, WithinRel(held_out.norm() / std::sqrt(5), 1e-12));
  CHECK_THAT(report.lag_one_correlation, WithinRel(-3.04 / 3.6, 1e-12));
  CHECK(report.influential_rows.front().row == 4);
  CHECK_THAT(report.influential_rows.front().cooks_distance, WithinRel(0.5625, 1e-12));
  CHECK_THAT(report.influential_rows.front().leverage, WithinRel(0.6, 1e-12));
  std::ostringstream out;
  out << std::setprecision(2) << report;
  CHECK_THAT(out.str(), ContainsSubstring("lag-one correlation   -0.84\n") &&
                            ContainsSubstring("No assumption"));
}

TEST_CASE("diagnose seldom warns of data that meet the assumptions") {
  std::mt19937 rng(1);
  const auto [rows, columns] = GENERATE(table<Index, Index>({{10, 1}, {20, 15}, {80, 2}}));
  int warned = 0;
  double coverage = 0;
  for (int run = 0; run < 150; ++run) {
    Sample sample(rows, columns, rng);
    if (run % 2 == 0) {
      sample.X.col(0) = (2 * sample.X.col(0)).array().exp();
      sample.weights = gaussian(rows, 1, rng).array().exp();
      sample.noise.array() /= sample.weights.array().sqrt();
    }
    const blr::Diagnosis report = sample.report();
    warned += report.ok() ? 0 : 1;
    coverage += report.leave_one_out_coverage / 150;
  }
  CHECK(warned <= 7);
  CHECK_THAT(coverage, WithinAbs(0.95, 0.025));
}

TEST_CASE("diagnose names the one cause first, in any units") {
  std::mt19937 rng(1);
  Sample sample(300, 2, rng);
  const double unit = GENERATE(1e-9, 1e9);
  const auto report = [&] {
    const MatrixXd X = unit * (sample.X.array() + 1000);
    const VectorXd y = sample.y() / unit;
    return blr::diagnose(fit_affine(X, y), X, y);
  };
  SECTION("autocorrelation") {
    for (Index i = 1; i < 300; ++i) sample.noise(i) += 0.7 * sample.noise(i - 1);
    check_first(report(), Assumption::independent_noise, "noise::autocorrelated");
  }
  SECTION("a curve, whose residuals are correlated too") {
    sample.noise += 20 * sample.X.col(0).cwiseAbs();
    check_first(report(), Assumption::right_mean, "term::smooth(0)");
  }
  SECTION("a curve in the second input") {
    sample.noise += sample.X.col(1).cwiseAbs2();
    check_first(report(), Assumption::right_mean, "term::smooth(1)");
  }
  SECTION("a run of outliers") {
    sample.noise.tail(20).array() += 100;
    check_first(report(), Assumption::gaussian_noise, "noise::student_t");
  }
  SECTION("a growing spread, which makes heavy tails too") {
    sample.noise.array() *= sample.X.col(0).array().exp();
    check_first(report(), Assumption::even_noise, "precision_weight");
    sample.weights = (-2 * sample.X.col(0)).array().exp();
    CHECK_FALSE(sample.report().fails(Assumption::even_noise));
  }
  SECTION("a wrong known noise") {
    check_first(sample.least_squares(blr::noise::variance(unit)), Assumption::noise_level,
                "noise::variance");
    CHECK_FALSE(sample.least_squares(blr::noise::variance(1)).fails(Assumption::noise_level));
  }
}

TEST_CASE("diagnose gives no NaN for exact fits, and passes over rows that it cannot judge") {
  std::mt19937 rng(1);
  Sample sample(30, 2, rng);
  for (const VectorXd& y : {VectorXd(sample.X.col(0)), VectorXd(VectorXd::Constant(30, 7)),
                            VectorXd(VectorXd::Zero(30))}) {
    const auto report = blr::diagnose(fit_affine(sample.X, y), sample.X, y);
    CHECK(report.ok());
    CHECK(report.r_squared == 1);
    CHECK_THAT(report.to_string(), !ContainsSubstring("nan"));
  }
  sample.noise.setZero();
  CHECK(sample.report().ok());

  sample.noise = gaussian(30, 1, rng);
  sample.X.col(1) = VectorXd::Unit(30, 4);
  sample.X(9, 0) = NAN;
  sample.weights(9) = 0;
  const blr::Diagnosis report = sample.report();
  CHECK(report.count == 29);
  CHECK_THAT(report.effective_parameters, WithinRel(3, 1e-10));
  CHECK_THAT(report.to_string(), !ContainsSubstring("nan"));
}

TEST_CASE("diagnose refuses other rows than the model's") {
  const auto fitted = fit_affine(fit_data::five_x, fit_data::five_y);
  CHECK_REFUSED(size_mismatch, "diagnose: these are not the model's data",
                blr::diagnose(fitted, fit_data::five_x, VectorXd(2 * fit_data::five_y)));
}

/// A table of one input and the target.
std::pair<MatrixXd, VectorXd> read_pairs(const std::string& name, Index rows) {
  std::ifstream file(std::string(BLR_REFERENCE_DATA) + "/" + name + ".csv");
  std::string heading;
  std::getline(file, heading);
  std::pair<MatrixXd, VectorXd> table{MatrixXd(rows, 1), VectorXd(rows)};
  char comma = 0;
  for (Index i = 0; i < rows; ++i) file >> table.first(i, 0) >> comma >> table.second(i);
  REQUIRE(file);
  return table;
}

TEST_CASE("diagnose finds what is known of three published tables", "[reference]") {
  const auto line = [](const std::string& name, Index rows) {
    const auto [X, y] = read_pairs(name, rows);
    return blr::diagnose(fit_affine(X, y), X, y);
  };
  check_first(line("lakehuron", 98), Assumption::independent_noise, "noise::autocorrelated");
  check_first(line("phones", 24), Assumption::gaussian_noise, "noise::student_t");
  check_first(line("mcycle", 133), Assumption::right_mean, "term::smooth(0)");
}

}  // namespace
}  // namespace diagnosed
