// Whether fit_ard knows what it does not know: on new rows, in its table, and in a gap of the data.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "blr/diagnostics/weight_table.hpp"
#include "blr/features/maps.hpp"
#include "blr/tuning/ard/fit_ard.hpp"
#include "blr/tuning/fit.hpp"
#include "support/catch.hpp"

namespace ard_coverage {
namespace {

using blr::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Standard normal, by Box and Muller: the standard library's draws differ between vendors.
MatrixXd normals(Index rows, Index columns, std::mt19937& rng) {
  const auto uniform = [&] { return (static_cast<double>(rng()) + 0.5) / 0x1p32; };
  MatrixXd values(rows, columns);
  for (double& value : values.reshaped()) {
    value = std::sqrt(-2 * std::log(uniform()));
    value *= std::cos(2 * std::numbers::pi * uniform());
  }
  return values;
}

struct Design {
  Index rows;
  Index columns;
  Index relevant;      ///< slopes that are N(0, 1), evenly spaced; the others are 0
  double correlation;  ///< of neighbouring columns
  double noise;
  int trials;
};

struct Score {
  double coverage = 0;  ///< of new rows, by 95% intervals
  double error = 0;     ///< the geometric mean of the function's root mean square error
};

template <class Fitter>
Score simulate(const Fitter& fitter, const Design& design) {
  constexpr Index queries = 40;
  std::mt19937 rng(1);
  Score score;
  for (int trial = 0; trial < design.trials; ++trial) {
    MatrixXd X = normals(design.rows + queries, design.columns, rng);
    const double fresh = std::sqrt(1 - design.correlation * design.correlation);
    for (Index j = 1; j < X.cols(); ++j) {
      X.col(j) = design.correlation * X.col(j - 1) + fresh * X.col(j);
    }
    const VectorXd slopes = normals(design.relevant, 1, rng);
    VectorXd f = VectorXd::Zero(X.rows());
    for (Index k = 0; k < slopes.size(); ++k) f += slopes(k) * X.col(k * X.cols() / slopes.size());
    const VectorXd y = f + design.noise * normals(X.rows(), 1, rng);

    const auto fitted = fitter(blr::Affine<>(X.cols()), MatrixXd(X.topRows(design.rows)),
                               VectorXd(y.head(design.rows)));
    const auto prediction = fitted.model.predict_batch(MatrixXd(X.bottomRows(queries)));
    const auto [lower, upper] = prediction.interval(0.95);
    const auto truth = y.tail(queries).array();
    score.coverage +=
        (lower.array() <= truth && truth <= upper.array()).template cast<double>().mean();
    score.error += std::log((prediction.mean() - f.tail(queries)).squaredNorm() / queries) / 2;
  }
  return {score.coverage / design.trials, std::exp(score.error / design.trials)};
}

TEST_CASE("fit_ard's 95% intervals cover new rows at any shape, correlation, sparsity and noise") {
  const Design design = GENERATE(
      Design{4, 1, 1, 0, 1, 300}, Design{7, 5, 1, 0.98, 0.01, 300}, Design{7, 5, 5, 0.9, 3, 300},
      Design{12, 10, 10, 0.98, 0.5, 150}, Design{12, 10, 2, 0, 0.5, 150},
      Design{10, 30, 30, 0.98, 0.5, 80}, Design{10, 30, 2, 0.9, 3, 80},
      Design{20, 20, 20, 0.9, 0.5, 50}, Design{20, 20, 5, 0.98, 0.01, 50},
      Design{30, 60, 60, 0.98, 0.01, 20}, Design{30, 60, 7, 0.9, 0.5, 20},
      Design{60, 8, 2, 0.98, 3, 30}, Design{100, 300, 300, 0.9, 1, 4});
  CAPTURE(design.rows, design.columns, design.relevant, design.correlation, design.noise);
  const double coverage = simulate(blr::fit_ard, design).coverage;
  CHECK(coverage >= 0.88);
  CHECK(coverage <= 0.995);
}

TEST_CASE("fit_ard predicts a sparse truth far better than fit") {
  const Design design = GENERATE(Design{30, 60, 3, 0, 0.3, 10}, Design{30, 60, 3, 0.9, 0.1, 10},
                                 Design{100, 30, 2, 0, 0.3, 10});
  CAPTURE(design.rows, design.correlation);
  CHECK(simulate(blr::fit_ard, design).error < 0.6 * simulate(blr::fit, design).error);
}

TEST_CASE("The table of fit_ard covers weak slopes, pruned or not, and the intercept") {
  constexpr int trials = 60;
  const double slope = GENERATE(0.3, 0.2, 0.1);
  std::mt19937 rng(2);
  int covered = 0;
  int intercepts = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const MatrixXd X = normals(100, 20, rng).array() + 10;
    const VectorXd y = slope * X.leftCols(4).rowwise().sum() + normals(100, 1, rng);
    const auto rows = blr::weight_table(blr::fit_ard(blr::Affine<>(20), X, y)).rows;
    for (std::size_t j = 0; j <= 4; ++j) {
      const double truth = j == 0 ? 0 : slope;
      const bool holds = rows[j].interval.lower <= truth && truth <= rows[j].interval.upper;
      (j == 0 ? intercepts : covered) += holds ? 1 : 0;
    }
  }
  CHECK(covered >= 0.85 * 4 * trials);
  CHECK(intercepts >= 0.85 * trials);
}

auto trend_and_season(double first, double last, Index knots) {
  return blr::with_intercept(
      blr::concatenate(blr::BSpline<>::grid(first, last, knots), blr::Fourier<4>(1.0)));
}

TEST_CASE("A sparse fit of local bases is neither sure of itself in a gap, nor wild") {
  // A few splines make the truth, one of them in the gap from 4 to 6. Its edges graze others.
  const auto map = trend_and_season(0, 10, 41);
  const auto bump = [](double x) { return std::pow(std::max(1 - std::abs(x) * 2, 0.0), 2); };
  const auto truth = [&](double x) {
    return 3 * (bump(x - 1) - bump(x - 3) + bump(x - 5) / 2 + bump(x - 8));
  };
  VectorXd x(200);
  x << VectorXd::LinSpaced(100, 0, 4.003), VectorXd::LinSpaced(100, 5.997, 10);
  const VectorXd inside = VectorXd::LinSpaced(41, 4, 6);
  std::mt19937 rng(3);
  for (int trial = 0; trial < 5; ++trial) {
    VectorXd y = x.unaryExpr(truth) + 0.2 * normals(200, 1, rng);
    y(99) += 1;  // an outlier that only a magnified tail could fit
    const auto fitted = blr::fit_ard(map, x, y);
    CHECK(fitted.selection == blr::ArdSelection::thinned);
    const auto gap = fitted.model.predict_batch(inside);
    CHECK(gap.mean().cwiseAbs().maxCoeff() < 3);
    CHECK(gap.stddev().maxCoeff() < 6);
    CHECK(gap.stddev()(20) > 2 * fitted.model.predict(2.0).stddev());
  }
}

TEST_CASE("fit_ard is unsure of four missing years of CO2", "[reference]") {
  std::ifstream file(std::string(BLR_REFERENCE_DATA) + "/co2_monthly.csv");
  std::string heading;
  REQUIRE(std::getline(file, heading));
  std::vector<double> times;
  std::vector<double> levels;
  char comma = 0;
  for (double time = 0, level = 0; file >> time >> comma >> level;) {
    if (time >= 1989 && time < 1993) continue;
    times.push_back(time);
    levels.push_back(level);
  }
  const Index splines = GENERATE(50, 150);
  const auto fitted = blr::fit_ard(trend_and_season(1959, 1998, splines - 2),
                                   VectorXd(VectorXd::Map(times.data(), std::ssize(times))),
                                   VectorXd(VectorXd::Map(levels.data(), std::ssize(levels))));
  const auto [lower, upper] = fitted.model.predict(1991.0).interval(0.95);
  CHECK(lower < 354.6);
  CHECK(354.6 < upper);
  // The record itself runs from 313 to 367.
  const auto gap = fitted.model.predict_batch(VectorXd(VectorXd::LinSpaced(49, 1989, 1993)));
  CHECK(gap.mean().minCoeff() > 313);
  CHECK(gap.mean().maxCoeff() < 367);
  CHECK(gap.stddev().maxCoeff() < 54);
}

}  // namespace
}  // namespace ard_coverage
