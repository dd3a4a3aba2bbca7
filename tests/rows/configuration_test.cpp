// Every model and fit against the normal equations, to be built under Eigen's configuration macros.

#include <Eigen/Cholesky>
#include <Eigen/SparseCore>
#include <blr/blr.hpp>
#include <blr/io.hpp>
#include <cmath>
#include <random>

#include "support/catch.hpp"

namespace configuration_test {
namespace {

using blr::Index;
using Eigen::MatrixXd, Eigen::VectorXd;
using Map = blr::Affine<>;
using Model = blr::BayesianLinearRegression<double, Map>;

bool near(const MatrixXd& value, const MatrixXd& expected, double tolerance = 1e-9) {
  return value.rows() == expected.rows() && value.isApprox(expected, tolerance);
}

/// y = 1 + 2 x₀ - 3 x₁ + noise, and its posterior for unit noise and a unit prior.
struct Plane {
  Plane(Index rows, Index inputs)
      : map(inputs),
        x(rows, inputs),
        y(rows),
        features(rows, inputs + 1),
        truth(VectorXd::Zero(inputs + 1)) {
    std::mt19937 rng(1);
    const auto uniform = [&rng] { return static_cast<double>(rng()) * 0x1p-31 - 1; };
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < inputs; ++j) x(i, j) = uniform();
      y(i) = 1 + 2 * x(i, 0) - 3 * x(i, 1) + 1e-3 * uniform();
    }
    truth.head(3) << 1, 2, -3;
    features << VectorXd::Ones(rows), x;
    const MatrixXd identity = MatrixXd::Identity(inputs + 1, inputs + 1);
    covariance = MatrixXd(identity + features.transpose() * features).llt().solve(identity);
    mean = covariance * (features.transpose() * y);
  }

  [[nodiscard]] Model empty() const {
    return {blr::prior::isotropic_variance(1), blr::noise::variance(1), map};
  }

  template <class Learnt>
  void check(const Learnt& model) const {
    const MatrixXd at = features.topRows(5);
    const MatrixXd joint = at * covariance * at.transpose();
    CHECK(near(model.posterior().mean(), mean));
    CHECK(near(model.posterior().covariance(), covariance));
    CHECK(near(model.posterior().transformed(at).covariance(), joint));
    CHECK(near(model.latent_joint(x.topRows(5)).covariance(), joint));
    CHECK(near(model.latent_batch(x.topRows(5)).variance(), joint.diagonal()));
    CHECK(near(model.mean_function()(x), features * mean));
  }

  Map map;
  MatrixXd x;
  VectorXd y;
  MatrixXd features;
  VectorXd truth;
  MatrixXd covariance;
  VectorXd mean;
};

TEST_CASE("Rows, batches, summaries, priors and files hold under Eigen's configuration") {
  const Plane plane(600, 9);
  Model model = plane.empty();
  model.update_batch(plane.x, plane.y);
  plane.check(model);
  plane.check(blr::load<Model>(blr::to_bytes(model)));
  CHECK(near(model.covariance_function().matrix(plane.x.topRows(3), plane.x.topRows(5)),
             plane.features.topRows(3) * plane.covariance * plane.features.topRows(5).transpose()));

  Model first = plane.empty();
  first.update_batch(Eigen::SparseMatrix<double>(plane.x.topRows(20).sparseView()),
                     plane.y.head(20));
  Model second(blr::prior::covariance(first.posterior().mean(), first.posterior().covariance()),
               blr::noise::variance(1), plane.map);
  for (Index i = 20; i < 600; ++i) second.update(plane.x.row(i), plane.y(i));
  plane.check(second);

  Model merged = plane.empty();
  merged.update(blr::Summary<double, Map>::from_moments(
      plane.map, MatrixXd(plane.features.transpose() * plane.features),
      VectorXd(plane.features.transpose() * plane.y), plane.y.squaredNorm(), 600));
  plane.check(merged);

  blr::SlidingWindow window(plane.empty(), 600);
  for (Index i = -7; i < 600; ++i) window.update(plane.x.row(std::abs(i)), plane.y(std::abs(i)));
  plane.check(window.model());
}

TEST_CASE("Wide models and several targets hold under Eigen's configuration") {
  const Plane few(11, 30);
  blr::WideRegression<double, Map> wide(blr::prior::isotropic_variance(1), blr::noise::variance(1),
                                        few.map);
  wide.update_batch(few.x, few.y);
  few.check(wide);

  blr::MultiOutputRegression<double, Map> many(2, blr::prior::isotropic_variance(1),
                                               blr::noise::variance(1), few.map);
  many.update_batch(few.x, MatrixXd(few.y * Eigen::RowVector2d(-2, 1)));
  CHECK(near(many.mean(), few.mean * Eigen::RowVector2d(-2, 1)));
  few.check(many.output(1));
}

TEST_CASE("Fits hold under Eigen's configuration") {
  const Plane plane(300, 12);
  CHECK(near(blr::fit(plane.map, plane.x, plane.y).model.posterior().mean(), plane.truth, 1e-3));
  CHECK(
      near(blr::fit_ard(plane.map, plane.x, plane.y).model.posterior().mean(), plane.truth, 1e-3));
  CHECK(
      near(blr::fit_wide(plane.map, plane.x, plane.y).model.posterior().mean(), plane.truth, 1e-3));

  Model model = plane.empty();
  model.update_batch(plane.x, plane.y);
  const VectorXd leverages =
      (plane.features * plane.covariance * plane.features.transpose()).diagonal();
  CHECK(near(blr::leave_one_out(model, plane.x, plane.y).residuals,
             (plane.y - plane.features * plane.mean).array() / (1 - leverages.array())));
}

TEST_CASE("Sparse and drifting models hold under Eigen's configuration") {
  const Plane plane(40, 4);
  const auto prior = blr::prior::isotropic_variance(1);
  blr::SparseRegression<double, Map> sparse(prior, blr::noise::variance(1), plane.map);
  sparse.update_batch(plane.x, plane.y);
  CHECK(near(sparse.posterior().mean(), plane.mean));
  CHECK(near(sparse.posterior().variance(), plane.covariance.diagonal()));

  MatrixXd shear = MatrixXd::Identity(5, 5);
  shear(0, 3) = 0.5;
  blr::DriftingRegression<double, Map> drifting(
      prior, blr::noise::variance(1), blr::drift::transition(shear, plane.covariance), plane.map);
  drifting.update_batch(plane.x, plane.y);
  drifting.advance();
  CHECK(near(drifting.posterior().mean(), shear * plane.mean));
  CHECK(near(drifting.posterior().covariance(),
             shear * plane.covariance * shear.transpose() + plane.covariance));
}

TEST_CASE("Fits of terms, noise, drift and targets hold under Eigen's configuration") {
  Plane plane(300, 3);
  plane.x.col(2) = (4 * plane.x.col(2)).array().floor();
  const VectorXd truth = plane.features * plane.truth;
  const auto check = [&](const auto& model) {
    CHECK(near(model.latent_batch(plane.x).mean(), truth, 1e-3));
  };
  const blr::Terms terms(plane.x, {blr::term::surface(0, 1, 5), blr::term::random_line(2, 0)});
  check(blr::fit(terms, plane.x, plane.y).model);
  check(blr::fit(plane.map, plane.x, plane.y, blr::noise::autocorrelated()).model);
  check(blr::fit(plane.map, plane.x, plane.y, blr::noise::student_t()).model);
  check(blr::fit_drift(plane.map, plane.x, plane.y).model);
  check(blr::fit_targets(plane.map, plane.x, MatrixXd(plane.y * Eigen::RowVector2d(-2, 1)))
            .output(1));
}

TEST_CASE("Maps with tables of parameters hold under Eigen's configuration") {
  const MatrixXd x{{1, 2}, {3, 6}};
  const MatrixXd centres{{0, 2}, {1, 0}, {3, 3}};
  const MatrixXd squared_distances{{1, 4, 5}, {25, 40, 9}};
  CHECK(near(blr::design_matrix(blr::RadialBasis<>(centres, 2.0), x),
             (squared_distances / -8).array().exp()));
  const auto scaled = blr::standardize(Map(2), x);
  CHECK(near(blr::design_matrix(scaled, x), MatrixXd{{1, -1, -1}, {1, 1, 1}}));
  CHECK(near(blr::weight_transform(scaled), MatrixXd{{1, -2, -2}, {0, 1, 0}, {0, 0, 0.5}}));
}

}  // namespace
}  // namespace configuration_test
