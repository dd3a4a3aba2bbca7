// Along a direction that the rows leave open, the answer must be the prior's, or a refusal.

#include <cmath>
#include <optional>

#include "support/streams.hpp"

namespace broad_priors {
namespace {

using namespace streams;
using Plane = blr::BayesianLinearRegression<double, blr::Identity<>>;

/// Whole numbers times a power of two, so the third column is exactly the sum of the others.
MatrixXd collinear(Index rows, double unit) {
  MatrixXd X(rows, 3);
  for (Index i = 0; i < rows; ++i) {
    const auto a = static_cast<double>(i * i % 37 + 1);
    const auto b = static_cast<double>(i * 11 % 29 - 13);
    X.row(i) << a, b, a + b;
  }
  return unit * X;
}

TEST_CASE("Rounding never passes for data under a broad prior") {
  for (const Index rows : {12, 1100}) {
    for (const double unit : {0x1p-200, 1.0, 0x1p200}) {
      for (int decade = 0; decade <= 40; decade += decade < 10 || decade >= 20 ? 10 : 1) {
        CAPTURE(rows, unit, decade);
        const double spread = std::pow(10.0, decade) / unit;
        const MatrixXd X = collinear(rows, unit);
        const VectorXd y = VectorXd::LinSpaced(rows, -1, 1);
        Plane batch(blr::prior::isotropic_variance(spread * spread), blr::noise::variance(1),
                    blr::Identity<>(3));
        Plane stream = batch;
        batch.update_batch(X, y);
        for (Index i = 0; i < rows; ++i) stream.update(VectorXd(X.row(i)), y(i));
        for (const Plane& model : {batch, stream}) {
          std::optional<Plane::Prediction> open;
          if (const Status status = model.try_latent({1, 1, -1}, open); status == Status::ok) {
            CHECK(std::abs(open->stddev() / spread / std::sqrt(3) - 1) < 0.01);
            CHECK(std::abs(open->mean()) < 0.1 * open->stddev());
          } else {
            CHECK(status == Status::digits_lost);
            CHECK(decade >= 10);
          }
        }
      }
    }
  }
}

TEST_CASE("A large row does not hide the rounding of smaller ones") {
  for (const double large : {1e5, 1e9, 1e13}) {
    for (int multiple = 1; multiple <= 12; ++multiple) {
      CAPTURE(large, multiple);
      Plane model(blr::prior::isotropic_variance(1e40), blr::noise::variance(1),
                  blr::Identity<>(2));
      for (const double x : {large * multiple, 1.0, 5.0, 7.0}) model.update({x, 3 * x}, 0);
      double variance = 0;
      try {
        variance = model.posterior().variance()(0);
      } catch (const blr::Error& error) {
        CHECK(error.code() == Status::digits_lost);
        continue;
      }
      CHECK(variance == Catch::Approx(0.9e40).epsilon(0.02));
    }
  }
}

TEST_CASE("A prior far broader than rounding answers while the rows are independent") {
  Plane model(blr::prior::isotropic_variance(1e50), blr::noise::variance(1), blr::Identity<>(3));
  model.update({1, 2, 3}, 1);
  model.update({4, 5, 6}, 1);
  CHECK(model.latent({1, -2, 1}).variance() == Catch::Approx(6e50));
}

TEST_CASE("The refusal comes and goes with the rows, whatever the units of other columns") {
  for (const double target : {1.0, 1e60}) {
    Plane model(blr::prior::isotropic_variance(1), blr::noise::variance(1), blr::Identity<>(3));
    model.update({1, 2, 3}, target);
    const MatrixXd X = collinear(5, 0x1p50);
    for (Index i = 0; i < X.rows(); ++i) model.update(VectorXd(X.row(i)), target);
    CHECK_REFUSED(digits_lost, "rounding error dominates the prior", model.posterior());
    CHECK_REFUSED(digits_lost, "log_evidence", model.log_evidence());

    model.update({0, 0, 0x1p50}, target);
    CHECK(model.latent({0, 0, 0x1p50}).variance() == Catch::Approx(1));
    for (int step = 0; step < 250; ++step) {
      model.forget(0.5);
      model.update(VectorXd(X.row(step % X.rows())), target);
    }
    CHECK_REFUSED(digits_lost, "rounding error dominates the prior", model.posterior());
  }
}

}  // namespace
}  // namespace broad_priors
