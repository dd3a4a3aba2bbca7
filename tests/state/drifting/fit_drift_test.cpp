#include <fstream>
#include <string>

#include "joint_gaussian.hpp"

namespace drifting {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;

VectorXd nile_flows() {
  std::ifstream file(BLR_TEST_FIXTURES "/../../../examples/data/nile.csv");
  std::string text;
  std::getline(file, text);
  VectorXd flows(100);
  for (double& flow : flows) std::getline(file, text, ',') >> flow;
  REQUIRE(file.good());
  return flows;
}

/// Targets from weights that follow the process from 0, a step for each row.
VectorXd simulate(const MatrixXd& X, const MatrixXd& F, const VectorXd& variances, unsigned seed) {
  const MatrixXd shocks = normals(X.cols(), X.rows(), seed);
  VectorXd y = normals(X.rows(), 1, seed + 1);
  VectorXd weights = VectorXd::Zero(X.cols());
  for (Index i = 0; i < y.size(); ++i) {
    weights = times(F, weights) + variances.cwiseSqrt().cwiseProduct(shocks.col(i));
    y(i) += X.row(i).dot(weights);
  }
  return y;
}

// The values are those of statsmodels 0.15, with an exact diffuse start.
TEST_CASE("The Nile has its published evidence, path and variances") {
  const VectorXd y = nile_flows();
  const MatrixXd ones = MatrixXd::Ones(100, 1);
  Model model(prior::flat(), noise::variance(15099), drift::variance(1469.1), blr::Identity<>(1));
  const auto path = blr::weight_path(model, ones, y);
  CHECK_THAT(path.mean()(27, 0), WithinAbs(999.5852, 1e-4));
  CHECK_THAT(path.mean()(28, 0), WithinAbs(950.9301, 1e-4));
  CHECK_THAT(path.stddev()(28, 0), WithinRel(std::sqrt(2326.757), 1e-6));
  model.observe_series(ones, y);
  CHECK_THAT(model.log_evidence(), WithinAbs(-632.545625, 1e-6));
  CHECK_THAT(model.posterior().mean()(0), WithinAbs(798.3703, 1e-4));
  CHECK_THAT(model.posterior().variance()(0), WithinAbs(4032.158, 1e-3));

  const double unit = GENERATE(1.0, 1e-9, 1e9);
  const auto fitted = blr::fit_drift(blr::Identity<>(1), MatrixXd(ones / unit), VectorXd(unit * y),
                                     VectorXd(unit * VectorXd::LinSpaced(100, 1871, 1970)));
  CHECK(fitted.status == blr::FitStatus::ok);
  CHECK_THAT(fitted.noise_variance / unit / unit, WithinAbs(15098.5, 0.05));
  CHECK_THAT(fitted.drift_variance(0) / unit / unit / unit, WithinAbs(1469.18, 0.01));
}

TEST_CASE("fit_drift finds the maximum of the joint Gaussian's evidence") {
  const MatrixXd identity = MatrixXd::Identity(2, 2);
  const MatrixXd F = GENERATE(true, false) ? identity : level_and_slope;
  const MatrixXd X = normals(30, 2, 20);
  const VectorXd y = simulate(X, F, VectorXd{{0.5, 0.2}}, 21);
  const VectorXd t = whole_times(30);
  const auto fitted =
      blr::fit_drift(blr::Identity<>(2), X, y, t, noise::variance(0.9), drift::transition(F));
  const auto evidence = [&](const VectorXd& q) {
    return JointGaussian({F, q.asDiagonal(), 0 * identity, identity, 0.9}, X, y, t).log_evidence;
  };
  CHECK_THAT(fitted.log_evidence, WithinAbs(evidence(fitted.drift_variance), 1e-8));
  for (const double change : {-1e-3, 1e-3}) {
    for (Index k = 0; k < 2; ++k) {
      const VectorXd q = (fitted.drift_variance + change * identity.col(k)).cwiseMax(0);
      CHECK(evidence(q) <= fitted.log_evidence + 1e-8);
    }
  }
}

TEST_CASE("The smoother's gradient is that of the evidence, for steps of any length") {
  const MatrixXd F =
      GENERATE(MatrixXd(), MatrixXd(level_and_slope), MatrixXd{{0.8, 0.3}, {-0.4, 0.9}});
  const double spacing = GENERATE(1.0, 0.7);
  const MatrixXd X = normals(16, 2, 22);
  const VectorXd weights = normals(16, 1, 23).cwiseMax(0);
  const auto series = blr::detail::read_timed_rows<double>(
      "", blr::Identity<>(2), X, VectorXd(normals(16, 1, 24)), VectorXd(spacing * whole_times(16)),
      blr::precision_weight(weights));
  blr::detail::DriftEvidence<double> evidence(series, F, 0);
  const VectorXd q{{0.3, 0.05}};
  evidence.value(q);
  const VectorXd gradient = evidence.score(q, 1 / evidence.noise_variance()).gradient;
  for (Index k = 0; k < 2; ++k) {
    const VectorXd step = 1e-6 * VectorXd::Unit(2, k);
    CHECK_THAT(gradient(k),
               WithinAbs((evidence.value(q + step) - evidence.value(q - step)) / 2e-6, 1e-6));
  }
}

TEST_CASE("The covariance filter has the joint Gaussian's evidence, or declines") {
  const Index size = GENERATE(1, 3, 5);
  const MatrixXd identity = MatrixXd::Identity(size, size);
  const MatrixXd X = normals(14, size, 30).array() + 2;
  const VectorXd y = normals(14, 1, 31);
  const VectorXd t = whole_times(14);
  const auto series = blr::detail::read_timed_rows<double>("", blr::Identity<>(size), X, y, t,
                                                           blr::detail::Unweighted{1});
  const auto joint = [&](const VectorXd& q) {
    return JointGaussian({identity, q.asDiagonal(), 0 * identity, identity, 1}, X, y, t)
        .log_evidence;
  };
  blr::detail::DriftEvidence<double> evidence(series, {}, 1);
  const VectorXd q = VectorXd::LinSpaced(size, 0.02, 0.3);
  for (const double scale : {0.0, 1e2, 1e6}) {
    CHECK_THAT(evidence.value(scale * q) - evidence.value(q),
               WithinAbs(joint(scale * q) - joint(q), 1e-7));
  }
  const VectorXd step = 1e-5 * VectorXd::Unit(size, size - 1);
  CHECK_THAT(evidence.score(q, 1).gradient(size - 1),
             WithinAbs((joint(q + step) - joint(q - step)) / 2e-5, 1e-6));

  blr::detail::WalkFilter<double> filter(series, blr::detail::Triangle<double>(size + 1).view());
  CHECK(filter.score(q, 1));
  CHECK(!filter.run(1e6 * q));
}

TEST_CASE("A long pause does not hide the drift of the other steps") {
  const MatrixXd ones = MatrixXd::Ones(200, 1);
  const VectorXd y = simulate(ones, MatrixXd::Identity(1, 1), VectorXd{{0.1}}, 32);
  VectorXd t = VectorXd::LinSpaced(200, 0, 199);
  t.tail(100).array() += 1e9;
  Model truth(prior::flat(), noise::variance(1), drift::variance(0.1), blr::Identity<>(1));
  truth.observe_series(ones, y, t);
  CHECK(blr::fit_drift(blr::Identity<>(1), ones, y, t, noise::variance(1)).log_evidence >=
        truth.log_evidence());
}

TEST_CASE("fit_drift finds the drift of a weight that decays over many rows") {
  const MatrixXd ones = MatrixXd::Ones(120, 2);
  const MatrixXd F{{1, 0}, {0, 0.4}};
  const VectorXd q{{0, 4}};
  const VectorXd y = simulate(ones, F, q, 35);
  Model truth(prior::flat(), noise::variance(1), drift::transition(F, MatrixXd(q.asDiagonal())),
              blr::Identity<>(2));
  truth.observe_series(ones, y);
  CHECK(blr::fit_drift(blr::Identity<>(2), ones, y, noise::variance(1), drift::transition(F))
            .log_evidence >= truth.log_evidence());
}

TEST_CASE("The path of a fit allows for a drift that was tuned to zero") {
  const MatrixXd ones = MatrixXd::Ones(30, 1);
  double covered = 0;
  int fits = 0;
  for (unsigned seed = 0; seed < 80; seed += 2) {
    const VectorXd y = simulate(ones, MatrixXd::Identity(1, 1), VectorXd{{0.02}}, seed);
    const auto fitted = blr::fit_drift(blr::Identity<>(1), ones, y);
    if (fitted.drift_variance(0) > 0) continue;
    const VectorXd level = y - normals(30, 1, seed + 1);
    const auto [lower, upper] = blr::weight_path(fitted, ones, y).interval(0.95);
    const auto inside = lower.array() < level.array() && level.array() < upper.array();
    covered += (inside.cast<double>().mean() - covered) / ++fits;
  }
  CHECK(fits >= 8);
  CHECK(covered > 0.88);
}

TEST_CASE("The path of a fit follows the units, and gives no drift to a feature of one row") {
  MatrixXd X = normals(40, 3, 33);
  X.col(2) = VectorXd::Unit(40, 11);
  const VectorXd y = simulate(X, MatrixXd::Identity(3, 3), VectorXd{{0.1, 0, 0}}, 34);
  const auto path_of = [](const MatrixXd& inputs, const VectorXd& targets) {
    return blr::weight_path(blr::fit_drift(blr::Identity<>(3), inputs, targets), inputs, targets);
  };
  const MatrixXd stddev = path_of(X, y).stddev();
  CHECK(stddev.col(2).maxCoeff() < 5);
  const MatrixXd other = path_of(1e3 * X.rowwise().reverse(), 1e-3 * y).stddev();
  CHECK((1e6 * other.rowwise().reverse()).isApprox(stddev, 1e-3));
}

TEST_CASE("fit_drift tells a fast weight from a constant one") {
  const MatrixXd X = normals(400, 2, 25);
  const auto fitted = blr::fit_drift(blr::Identity<>(2), X,
                                     simulate(X, MatrixXd::Identity(2, 2), VectorXd{{0.1, 0}}, 26));
  CHECK_THAT(std::log(fitted.drift_variance(0) / 0.1), WithinAbs(0, 0.7));
  CHECK(fitted.drift_variance(1) < 1e-3);
  CHECK_THAT(fitted.noise_variance, WithinAbs(1, 0.25));
  CHECK(blr::compare_models(fitted, fitted.model).probabilities(0) == 0.5);
}

TEST_CASE("fit_drift keeps the noise off zero, unless constant weights fit exactly") {
  const MatrixXd ones = MatrixXd::Ones(8, 1);
  const blr::Identity<> map(1);
  // Steps that are positively correlated put the plain maximum at no noise.
  const auto smooth = blr::fit_drift(map, ones, VectorXd{{0, 1, 2.2, 3, 3.5, 3, 2, 0.7}});
  CHECK(smooth.status == blr::FitStatus::interpolating);
  CHECK(smooth.noise_variance > 0.02 * smooth.drift_variance(0));
  const auto constant = blr::fit_drift(map, ones, VectorXd(VectorXd::Constant(8, 0.1)));
  CHECK(constant.status == blr::FitStatus::constant_target);
  CHECK(constant.drift_variance(0) == 0);
  CHECK(blr::weight_path(constant, ones, VectorXd(VectorXd::Constant(8, 0.1))).stddev().isZero());
  CHECK_REFUSED(undetermined, "blr::weight_path",
                blr::weight_path(smooth, MatrixXd(ones.topRows(1)), VectorXd{{1}}));
  CHECK_REFUSED(undetermined, "more rows",
                blr::fit_drift(map, MatrixXd(ones.topRows(1)), VectorXd{{1}}));
  CHECK_REFUSED(undetermined, "rank-deficient",
                blr::fit_drift(blr::Identity<>(2), MatrixXd(MatrixXd::Ones(8, 2)),
                               VectorXd(normals(8, 1, 27))));
}

}  // namespace
}  // namespace drifting
