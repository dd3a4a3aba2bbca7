#include <Eigen/LU>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "blr/blr.hpp"
#include "features/map_checks.hpp"

using namespace map_checks;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

template <class Map>
auto flat_model(const Map& map) {
  return blr::BayesianLinearRegression<double, Map>(blr::prior::flat(), blr::noise::variance(0.25),
                                                    map);
}

/// The reported weights are those of least squares on the plain features.
template <class Weights>
void check_least_squares(const Weights& weights, const MatrixXd& plain, const VectorXd& y) {
  const blr::Matrix<Exact> features = plain.cast<Exact>();
  const blr::Matrix<Exact> inverse = (features.transpose() * features).inverse();
  const blr::Vector<Exact> mean = inverse * (features.transpose() * y.cast<Exact>());
  CHECK(distance(weights.mean(), mean) <= 1e-12 * mean.norm());
  CHECK(distance(weights.covariance(), 0.25L * inverse) <= 1e-12 * inverse.norm());
}

}  // namespace

TEST_CASE("a model reports weights in original units") {
  const MatrixXd X = (scatter(40, 2) * Eigen::Vector2d(3, 0.5).asDiagonal()).array() + 2;
  const VectorXd y = scatter(40, 3).col(2) + X.col(0);
  MatrixXd plain(40, 3);
  plain << VectorXd::Ones(40), X;
  auto model = flat_model(blr::standardize(blr::Affine<>(2), X));
  model.update_batch(X, y);
  check_least_squares(blr::original_weights(model), plain, y);

  // With no intercept, the reported constant is the one that the shift implies.
  auto bare = flat_model(blr::standardize(blr::Identity<>(2), X));
  bare.update_batch(X, y);
  const auto weights = blr::original_weights(bare);
  const auto latent = bare.latent_batch(X);
  CHECK(distance(VectorXd(plain * weights.mean()), latent.mean()) < 1e-13);
  CHECK(distance(MatrixXd(plain * weights.covariance() * plain.transpose()).diagonal(),
                 latent.variance()) < 1e-14);
}

TEST_CASE("a model reports monomial coefficients about any origin") {
  const double origin = GENERATE(0.0, 2020.0, timestamp);
  const VectorXd x = 2 * scatter(40, 1).array() + (origin + 1);
  const VectorXd y = scatter(40, 2).col(1);
  MatrixXd powers(40, 4);
  for (Index k = 0; k < 4; ++k) powers.col(k) = (x.array() - origin).pow(static_cast<double>(k));
  auto model = flat_model(blr::Legendre<3>(origin - 1, origin + 3));
  model.update_batch(x, y);
  check_least_squares(blr::monomial_coefficients(model, origin), powers, y);
  if (origin == 0) check_least_squares(blr::original_weights(model), powers, y);
}

TEST_CASE("a failure in a user's map leaves the model unchanged") {
  const auto model_with = [](double limit) {
    return flat_model(blr::with_intercept(blr::feature_map<double>(1, [limit](double x) {
      if (x > limit) throw std::domain_error("past the limit");
      return x == 0 ? std::vector{x, x} : std::vector{std::sqrt(x)};
    })));
  };
  auto model = model_with(100);
  model = model_with(10);
  model.update_batch({1, 4, 9}, {1, 3, 2});
  const VectorXd mean = model.posterior().mean();
  const MatrixXd covariance = model.posterior().covariance();

  const Index rows = GENERATE(3, 2000);
  VectorXd x = VectorXd::LinSpaced(rows, 1, 9);
  const VectorXd y = x;
  x(rows - 1) = 11;
  CHECK_THROWS_AS(model.update_batch(x, y), std::domain_error);
  CHECK_THROWS_AS(model.update(11, 1), std::domain_error);
  x(rows - 1) = 0;
  CHECK_REFUSED(size_mismatch, "is 2; it must equal the map's size, 1", model.update_batch(x, y));
  CHECK_REFUSED(size_mismatch, "returned is 2", model.update(0, 1));
  x(rows - 1) = -1;
  CHECK_REFUSED(not_finite, "feature(" + std::to_string(rows - 1) + ", 1)",
                model.update_batch(x, y));
  CHECK_REFUSED(not_finite, "feature(1)", model.update(-1, 1));
  CHECK_REFUSED(not_finite, "feature(1)", model.predict(-1));

  CHECK(model.count() == 3);
  CHECK(model.posterior().mean() == mean);
  CHECK(model.posterior().covariance() == covariance);
}
