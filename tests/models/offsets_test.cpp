// Large offsets and exact zeros, where a rounding that seems harmless changes the answer.

#include <cmath>
#include <utility>
#include <vector>

#include "blr/blr.hpp"
#include "support/catch.hpp"

namespace offsets {
namespace {

using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::VectorXd;

TEST_CASE("A float model keeps the digits of double timestamps") {
  for (const int rows : {60, 3000}) {
    const VectorXd y = VectorXd::LinSpaced(rows, 0, rows - 1);
    const VectorXd t = y.array() + 1.7e9;
    blr::BayesianLinearRegression<float, blr::Affine<>> batch(
        blr::prior::isotropic_variance(1).with_flat_intercept(), blr::noise::stddev(0.01),
        blr::Affine<>(1));
    auto stream = batch;
    batch.update_batch(t, y);
    for (int i = 0; i < rows; ++i) stream.update(t(i), y(i));
    for (const auto& model : {batch, stream}) {
      CHECK_THAT(model.posterior().mean()(1), WithinAbs(1, 1e-6));
      CHECK_THAT(model.predict(1.7e9 + 7).mean(), WithinAbs(7, 1e-4));
      CHECK_THAT(model.predict_batch(t).mean()(9), WithinAbs(9, 1e-4));
      CHECK_THAT(model.mean_function()(1.7e9 + 7), WithinAbs(7, 1e-4));
    }
  }
}

TEST_CASE("A batch of floats keeps a residual that is as small as their last digits") {
  constexpr int rows = 4000;
  const Eigen::VectorXf x = Eigen::VectorXf::LinSpaced(rows, 0, rows - 1);
  const Eigen::VectorXf y = (0.7 * x.cast<double>()).cast<float>();
  blr::BayesianLinearRegression<float, blr::Affine<>> model(
      blr::prior::flat(), blr::noise::stddev(1e-4), blr::Affine<>(1));
  model.update_batch(x, y);

  const VectorXd centred = x.cast<double>().array() - (rows - 1) / 2.0;
  const double slope = centred.dot(y.cast<double>()) / centred.squaredNorm();
  const double squares =
      ((y.cast<double>() - slope * centred).array() - y.cast<double>().mean()).square().sum();
  CHECK_THAT(blr::detail::state_of(model).factor().triangle().pivots()[2],
             WithinRel(squares, 1e-6));
}

// Rounding 1.7e9 against a spread of 1 allows about 4e-7 on any path.
TEST_CASE("One heavy row at the end of a batch of timestamps costs no digits") {
  for (const int rows : {100, 240, 1000}) {
    for (double heavy = 10; heavy < 2e9; heavy *= 10) {
      CAPTURE(rows, heavy);
      const VectorXd offset =
          VectorXd::NullaryExpr(rows, [](blr::Index i) { return static_cast<double>(i % 4); });
      VectorXd weights = VectorXd::Ones(rows);
      weights(rows - 1) = heavy;
      blr::BayesianLinearRegression<double, blr::Affine<>> model(
          blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(1));
      model.update_batch(VectorXd(offset.array() + 1.7e9), VectorXd(2 * offset),
                         blr::precision_weight(weights));
      CHECK_THAT(model.posterior().mean()(1) / 2, WithinAbs(1, 4e-6));
    }
  }
}

// The times are whole, so the shifted model sees exactly the same differences.
TEST_CASE("Row by row, the origin of time changes no slope, also with forgetting and removal") {
  using Line = blr::BayesianLinearRegression<double, blr::Affine<>, blr::UnknownNoise>;
  for (const double origin : {1.7e9, 1.7e12}) {
    for (const double kept : {1.0, 0.9}) {
      CAPTURE(origin, kept);
      Line raw(blr::prior::flat(), blr::noise::jeffreys(), blr::Affine<>(1));
      Line shifted = raw;
      const auto target = [](int t) { return 0.3 * t + std::sin(t); };
      const auto weight = [](int t) { return blr::precision_weight(std::pow(3, t % 5) / 7); };
      for (int t = 0; t < 100; ++t) {
        for (const auto& [model, start] : {std::pair{&raw, origin}, std::pair{&shifted, 0.0}}) {
          model->forget(kept);
          model->update(start + t, target(t), weight(t));
          if (kept == 1 && t >= 50) model->remove(start + t - 50, target(t - 50), weight(t - 50));
        }
      }
      CHECK_THAT(raw.posterior().mean()(1), WithinRel(shifted.posterior().mean()(1), 1e-12));
      CHECK_THAT(raw.noise_variance(), WithinRel(shifted.noise_variance(), 1e-12));
    }
  }
}

TEST_CASE("The last digits of an old offset do not outlive it") {
  blr::BayesianLinearRegression<double, blr::Affine<>> model(
      blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(1));
  for (const double t : {1.7e9, 1.7e9 + 1, 1.7e9 + 3}) model.update(t, 2 * t);
  const VectorXd x = VectorXd::LinSpaced(3, 0, 2);
  model.update_batch(x, VectorXd(2 * x), blr::precision_weight(1e30));
  model.update(3.0, 6, blr::precision_weight(1e30));
  CHECK_THAT(model.posterior().mean()(0), WithinAbs(0, 1e-12));
}

TEST_CASE("A harmonic that vanishes at every input is exactly zero, also for months in years") {
  for (const double start : {0.0, 2000.0}) {
    std::vector<double> starts;
    std::vector<double> middles;
    for (int month = 0; month < 48; ++month) {
      starts.push_back(start + month / 12.0);
      middles.push_back(start + (month + 0.5) / 12);
    }
    const blr::Fourier<> waves(1, 6);
    CHECK(blr::design_matrix<double>(waves, starts).col(11).isZero(0));
    CHECK(blr::design_matrix<double>(waves, middles).col(10).isZero(0));
  }
}

}  // namespace
}  // namespace offsets
