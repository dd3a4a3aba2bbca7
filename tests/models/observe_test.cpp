// `observe` against `predict` and `update`, and its guard against simulated spikes and jumps.

#include <random>

#include "blr/models/multi_output_regression.hpp"
#include "blr/models/sliding_window.hpp"
#include "blr/models/wide_regression.hpp"
#include "blr/tuning/tune_parameter.hpp"
#include "support/regression.hpp"

namespace observing {
namespace {

using namespace regression;
using blr::frequency_weight, blr::precision_weight, blr::Status;
using Eigen::VectorXd;

constexpr double infinite = std::numeric_limits<double>::infinity();

template <class Forecast>
void check_forecast(const Forecast& actual, const Forecast& expected) {
  CHECK(std::abs(actual.mean() - expected.mean()) <
        1e-10 * (expected.scale() + std::abs(expected.mean())));
  CHECK(error(actual.interval(0.9).upper - actual.mean(),
              expected.interval(0.9).upper - expected.mean()) < 1e-6);
  CHECK(error(actual.scale(), expected.scale()) < 1e-10);
}

StudentModel student(Index size, double variance = 4) {
  return {blr::prior::isotropic_variance(variance), blr::noise::inverse_gamma(2, 3),
          blr::Affine<>(size)};
}

TEST_CASE("observe returns the prediction, and learns the row to the last bit as update does") {
  // The sizes put the target in each lane, and the variances and weights reach each rotation.
  for (const Index size : {1, 2, 7, 17, 18, 69, 71}) {
    for (const auto& [variance, unit] : {std::pair(4.0, 1.0), {1e12, 1.0}, {1e40, 1e-40}}) {
      CAPTURE(size, variance);
      dense::Random random(3);
      auto model = student(size, variance);
      auto twin = model;
      for (int step = 0; step < 14; ++step) {
        const VectorXd x = as<double>(random.normal(size));
        const double y = step == 12 ? 1e30 : static_cast<double>(random.normal(1)(0));
        const auto weight = precision_weight(unit * (1 + step % 3));
        check_forecast(model.observe(x, y, weight), twin.predict(x, weight));
        twin.update(x, y, weight);
      }
      CHECK(state_of(model) == state_of(twin));
    }
  }
}

TEST_CASE("The log densities of the forecasts sum to the evidence") {
  const Problem<> data(25);
  const auto sum_for = [&](auto model) {
    double sum = 0;
    for (Index i = 0; i < 25; ++i) {
      sum += model.observe(data.input(i), data.y(i), precision_weight(data.weights(i)))
                 .log_pdf(data.y(i));
    }
    return sum;
  };
  const Exact evidence = data.marginal().log_pdf(as<Exact>(data.y));
  CHECK(error(sum_for(data.empty_model()), evidence) < 1e-12);
  CHECK(error(sum_for(blr::SlidingWindow(data.empty_model(), 25)), evidence) < 1e-12);

  const blr::WideRegression<double, blr::Affine<>> wide(
      blr::prior::isotropic_variance(2), blr::noise::variance(Problem<>::noise_variance),
      Problem<>::map());
  const dense::Gaussian prior{Vec::Zero(features), 2 * dense::identity(features)};
  CHECK(error(sum_for(wide), prior.observed(Problem<>::design(data.X), data.noise_variances())
                                 .log_pdf(as<Exact>(data.y))) < 1e-12);
}

TEST_CASE("observe serves counts, a full window, and several targets") {
  Problem<> data(14);
  auto counted = data.empty_model();
  blr::SlidingWindow window(data.empty_model(), 5);
  for (Index i = 0; i < 14; ++i) {
    const auto before = counted.predict(data.input(i));
    check_forecast(counted.observe(data.input(i), data.y(i), frequency_weight(3)), before);
    const auto in_window = window.model().predict(data.input(i));
    check_forecast(window.observe(data.input(i), data.y(i)), in_window);
  }
  CHECK(counted.count() == 42);
  CHECK(window.model().count() == 5);

  for (const Index size : {2, 7, 20}) {
    blr::MultiOutputRegression<double, blr::Affine<>> several(
        11, blr::prior::flat(), blr::noise::stddev(1), blr::Affine<>(size));
    for (Index i = 0; i < size + 8; ++i) {
      const VectorXd x = as<double>(data.random.normal(size));
      const auto before = several;
      const auto forecasts = several.observe(x, VectorXd(as<double>(data.random.normal(11))));
      REQUIRE(forecasts[10].is_proper() == (i > size));
      if (i <= size) continue;
      CHECK(error(forecasts.mean(), before.predict(x).mean()) < 1e-10);
      CHECK(error(forecasts.variance(), before.predict(x).variance()) < 1e-10);
    }
    CHECK_REFUSED(size_mismatch, "the size of y is 2",
                  several.observe(VectorXd::Ones(size).eval(), {1, 2}));
  }
}

TEST_CASE("The first forecasts of an improper prior are improper, and score 0") {
  const Problem<> data(12);
  StudentModel model(blr::prior::flat(), blr::noise::jeffreys(), Problem<>::map());
  for (Index i = 0; i < 12; ++i) {
    const auto forecast = model.observe(data.input(i), data.y(i));
    CHECK(forecast.is_proper() == (i > features));
    if (forecast.is_proper()) continue;
    CHECK(forecast.log_pdf(data.y(i)) == 0);
    CHECK(forecast.variance() == infinite);
    CHECK(forecast.interval(0.95).lower == -infinite);
    CHECK(forecast.quantile(0.5) == forecast.mean());
  }
  CHECK(model.count() == 12);
  CHECK(!model.observe(data.input(0), infinite, precision_weight(0.0)).is_proper());
  CHECK(model.count() == 12);

  // Equal targets say nothing of the scale of the noise.
  StudentModel stuck(blr::prior::isotropic_variance(1).with_flat_intercept(),
                     blr::noise::jeffreys(), Problem<>::map());
  for (const double y : {5, 5, 5, 6}) CHECK(stuck.observe({0, 0, 0}, y).log_pdf(y) == 0);
}

TEST_CASE("A refused observe changes neither the model, the guard nor the result") {
  const Problem<> data(11);
  auto model = data.model();
  const auto before = state_of(model);
  blr::OutlierGuard guard;
  std::optional<blr::Normal<double>> result;
  CHECK_REFUSED(not_finite, "blr::observe: y is inf",
                model.observe(data.input(0), infinite, guard));
  CHECK_REFUSED(not_finite, "x(1)", model.observe({0, infinite, 0}, 1.0));
  CHECK(model.try_observe(data.input(0), 1e200, guard, result) == Status::overflow);
  CHECK(model.try_observe(data.input(0), 1.0, precision_weight(-1.0), result) ==
        Status::out_of_range);
  CHECK_REFUSED(out_of_range, "the threshold is 0.5", blr::OutlierGuard(0.5));
  CHECK(!result);
  CHECK(guard.last_weight() == 1);
  CHECK(state_of(model) == before);
}

/// y = 1 + 2 x + unit noise, to which `disturb(step, x)` is added.
struct Tracked {
  double coverage = 0;  ///< of undisturbed rows, by 95% intervals
  int down_weighted = 0;
  StudentModel plain{blr::prior::isotropic_variance(100), blr::noise::jeffreys(), blr::Affine<>(1)};
  StudentModel guarded = plain;

  template <class Disturb>
  Tracked(int rows, const Disturb& disturb) {
    dense::Random random(5);
    blr::OutlierGuard guard;
    int clean = 0;
    for (int step = 0; step < rows; ++step) {
      const VectorXd draws = as<double>(random.normal(2));
      const double extra = disturb(step, draws(0));
      const double y = 1 + 2 * draws(0) + draws(1) + extra;
      plain.update({draws(0)}, y);
      const auto [lower, upper] = guarded.observe({draws(0)}, y, guard).interval(0.95);
      down_weighted += guard.last_weight() < 0.1 ? 1 : 0;
      if (extra != 0) continue;
      coverage += ((lower < y && y < upper ? 1 : 0) - coverage) / ++clean;
    }
  }

  /// In the plain model's standard errors.
  [[nodiscard]] double gap() const {
    return (guarded.posterior().mean() - plain.posterior().mean()).norm() /
           plain.posterior().stddev()(0);
  }
};

TEST_CASE("A guard leaves clean rows alone, and spikes out") {
  const Tracked clean(3000, [](int, double) { return 0.0; });
  CHECK(clean.gap() < 0.4);
  CHECK(std::abs(clean.coverage - 0.95) < 0.012);

  const Tracked spiky(3000, [](int step, double) { return step % 10 == 9 ? 1000.0 : 0.0; });
  CHECK(spiky.down_weighted >= 299);
  CHECK((spiky.guarded.posterior().mean() - Eigen::Vector2d(1, 2)).norm() < 0.08);
  CHECK(std::abs(spiky.guarded.noise_variance() - 1) < 0.1);
  CHECK(std::abs(spiky.coverage - 0.95) < 0.012);
}

TEST_CASE("A guard does not take frequent spikes for a jump, and still follows one") {
  for (const unsigned percent : {20U, 35U}) {
    std::minstd_rand coin(percent);
    const auto spike = [&](int step, double) {
      return step > 20 && coin() % 100 < percent ? 1e4 : 0;
    };
    const Tracked spiky(3000, spike);
    CHECK((spiky.guarded.posterior().mean() - Eigen::Vector2d(1, 2)).norm() < 0.1);
    CHECK(std::abs(spiky.guarded.noise_variance() - 1) < 0.1);
    const Tracked jump(1000, [&](int step, double x) { return step < 500 ? spike(step, x) : 50; });
    CHECK(jump.guarded.posterior().mean()(0) > 25);
  }
}

TEST_CASE("A guard follows a real jump, with no forgetting") {
  for (const double size : {30.0, 1e3, 1e9}) {
    const Tracked level(1000, [=](int step, double) { return step >= 500 ? size : 0; });
    CHECK(level.down_weighted == 8);
    CHECK(std::abs(level.guarded.posterior().mean()(0) / level.plain.posterior().mean()(0) - 1) <
          0.02);
    const Tracked slope(1000, [=](int step, double x) { return step >= 500 ? size * x : 0; });
    CHECK(std::abs(slope.guarded.posterior().mean()(1) / slope.plain.posterior().mean()(1) - 1) <
          0.05);
  }
}

TEST_CASE("The summed log densities choose a forgetting factor") {
  // For a level that drifts by the variance q a step, in unit noise, the best exponential smoother
  // has the factor 1 + q / 2 - √(q + q² / 4): Muth (1960).
  constexpr double drift = 0.01;
  dense::Random random(2);
  VectorXd y = as<double>(random.normal(3000));
  double level = 0;
  for (double& value : y) {
    value += level += std::sqrt(drift) * static_cast<double>(random.normal(1)(0));
  }
  const auto score = [&](double factor) {
    StudentModel model(blr::prior::isotropic_variance(1).with_flat_intercept(),
                       blr::noise::jeffreys(), blr::Affine<>(1));
    double sum = 0;
    for (const double value : y) {
      model.forget(factor);
      sum += model.observe({0}, value).log_pdf(value);
    }
    return sum;
  };
  // Below 1/2 the noise has no degree of freedom, which must not look like a good score.
  CHECK(score(0.3) < score(0.9));
  const double best = 1 + drift / 2 - std::sqrt(drift + drift * drift / 4);
  CHECK(std::abs(blr::tune_parameter(0.2, 1.0, score).parameter - best) < 0.04);
}

}  // namespace
}  // namespace observing
