#include <cmath>
#include <vector>

#include "tuning/terms/mixed_data.hpp"

namespace mixed {

TEST_CASE("Terms that repeat a flat direction change nothing") {
  Sample data(100, 8);
  const VectorXd y = data.wave + data.intercepts + data.noise;
  data.inputs.col(2) = 1.7e12 + 0x1p40 * data.inputs.col(0).array();
  data.inputs.col(3) = data.inputs.col(1).array().square();
  const Fitted plain = fit({term::smooth(0, 8), term::factor(1)}, data.inputs, y);
  const std::vector<std::vector<blr::Term>> models{
      {term::smooth(0, 8), term::factor(1), term::linear(0)},
      {term::linear(0), term::linear(2), term::smooth(0, 8), term::factor(1)},
      {term::smooth(0, 8), term::random(1), term::factor(1)},
      {term::smooth(3, 5), term::smooth(0, 8), term::factor(1)}};
  for (const auto& model : models) {
    const Fitted fitted = fit(model, data.inputs, y);
    CHECK(fitted.status == blr::FitStatus::ok);
    CHECK_THAT(fitted.effective_parameters, WithinAbs(plain.effective_parameters, 1e-4));
    check_same(fitted.model.latent_batch(data.inputs), plain.model.latent_batch(data.inputs), 1e-4);
  }
}

TEST_CASE("A random line stays off singular, in any units and origin") {
  for (const Index levels : {8, 40}) {
    const Sample data(5 * levels, levels);
    const VectorXd y = data.intercepts + data.noise;
    const std::vector<blr::Term> model{term::linear(0), term::smooth(2, 6),
                                       term::random_line(1, 0)};
    const Fitted plain = fit(model, data.inputs, y);
    const MatrixXd& covariance = plain.terms[2].covariance;
    CHECK(covariance(0, 1) * covariance(0, 1) < 0.95 * covariance(0, 0) * covariance(1, 1));
    for (const double unit : {1e-9, 1e9}) {
      MatrixXd X = data.inputs;
      X.col(0) = unit * (X.col(0).array() + 1e7);
      X.col(2) *= unit;
      const Fitted moved = fit(model, X, y / unit);
      CHECK_THAT(moved.noise_variance * unit * unit, WithinRel(plain.noise_variance, 1e-5));
      CHECK_THAT(moved.terms[2].variances(1) * std::pow(unit, 4),
                 WithinRel(covariance(1, 1), 1e-3));
      CHECK(error_of(moved, X, plain.model.latent_batch(data.inputs).mean() / unit) * unit < 1e-5);
    }
  }
}

TEST_CASE("A long summary keeps the slopes of levels on a second of timestamps") {
  Sample data(6000, 100);
  const VectorXd y = data.intercepts + data.slopes + data.noise;
  data.inputs.col(0) = (1e3 * data.inputs.col(0)).array().floor();
  const std::vector<blr::Term> model{term::linear(0), term::random_line(1, 0)};
  const Fitted plain = fit(model, data.inputs, y);
  data.inputs.col(0).array() += 1.7e12;
  blr::Summary<double, blr::Terms> summary(blr::Terms(data.inputs, model));
  summary.update_batch(data.inputs, y);
  CHECK_THAT(blr::fit(summary).noise_variance, WithinRel(plain.noise_variance, 1e-2));
}

TEST_CASE("Terms fit tiny noise, none, and a constant target") {
  for (const Index levels : {8, 70}) {
    const Sample data(4 * levels, levels);
    const std::vector<blr::Term> model{term::random(1), term::smooth(0, 6)};
    const VectorXd truth = data.intercepts + data.inputs.col(0);
    const VectorXd effects = data.intercepts.head(levels);
    const double variance =
        (effects.array() - effects.mean()).square().sum() / static_cast<double>(levels - 1);

    const Fitted tiny = fit(model, data.inputs, truth + 1e-8 * data.noise);
    CHECK(tiny.status == blr::FitStatus::ok);
    CHECK_THAT(tiny.noise_variance, WithinRel(0.09e-16, 0.5));
    CHECK_THAT(tiny.terms[0].prior_variance, WithinRel(variance, 1e-3));

    const Fitted exact = fit(model, data.inputs, truth);
    CHECK(exact.status == blr::FitStatus::exact_fit);
    CHECK(error_of(exact, data.inputs, truth) < 1e-10);
    CHECK_THAT(exact.terms[0].prior_variance, WithinRel(variance, 1e-3));
    CHECK(fit(model, data.inputs, data.inputs.col(0)).status == blr::FitStatus::exact_fit);

    const VectorXd constant = VectorXd::Constant(4 * levels, 3.7);
    Fitted level = fit(model, data.inputs, constant);
    CHECK(level.status == blr::FitStatus::constant_target);
    CHECK(error_of(level, data.inputs, constant) < 1e-13);
    level.model.forget(0);
    level.model.update_batch(data.inputs, truth);
    CHECK(error_of(level, data.inputs, truth) < 0.4 * std::sqrt(variance));
  }
}

TEST_CASE("Terms that could fit any target still leave noise") {
  const Sample single(70, 70);
  const Fitted one_row_each = fit({term::random(1)}, single.inputs, single.noise);
  CHECK(one_row_each.status == blr::FitStatus::interpolating);
  // Only the sum of the two variances is determined.
  const double variance = (single.noise.array() - single.noise.mean()).square().sum() / 69;
  CHECK_THAT(one_row_each.noise_variance + one_row_each.terms[0].prior_variance,
             WithinRel(variance, 1e-8));
  CHECK_THAT(one_row_each.noise_variance, WithinRel(variance / 3, 1e-3));

  // At 3 rows there are more flat directions than rows.
  for (const Index rows : {3, 20}) {
    const Sample data(rows, 2);
    const Fitted fitted = fit({term::smooth(0), term::smooth(2), term::factor(1)}, data.inputs,
                              data.wave + data.noise);
    CHECK(fitted.status == blr::FitStatus::interpolating);
    CHECK(fitted.noise_variance > 0.009);
    CHECK(error_of(fitted, data.inputs, data.wave) < 0.5);
  }
}

TEST_CASE("Fifty terms converge, and those that do not matter stay small") {
  constexpr Index rows = 400;
  MatrixXd X(rows, 50);
  VectorXd truth = VectorXd::Zero(rows);
  std::vector<blr::Term> model;
  for (Index j = 0; j < 50; ++j) {
    const Sample column(rows, 2, 2, static_cast<unsigned>(j + 2));
    X.col(j) = column.inputs.col(0);
    if (j < 5) truth += column.wave;
    model.push_back(term::smooth(j, j < 5 ? 8 : 4));
  }
  const Fitted fitted = fit(model, X, truth + Sample(rows, 2).noise);
  CHECK(fitted.status == blr::FitStatus::ok);
  CHECK_THAT(fitted.noise_variance, WithinRel(0.09, 0.3));
  for (Index j = 0; j < 50; ++j) {
    CHECK((fitted.terms.data()[j].effective_parameters > 4) == (j < 5));
  }
}

TEST_CASE("A larger basis changes a smooth little, and skewed knots are no obstacle") {
  Sample data(150, 2);
  const VectorXd y = data.wave + data.noise;
  check_same(fit({term::smooth(0, 60)}, data.inputs, y).model.latent_batch(data.inputs),
             fit({term::smooth(0, 20)}, data.inputs, y).model.latent_batch(data.inputs), 0.2);

  data.inputs.col(2) = (25 * data.inputs.col(2)).array().exp();
  CHECK(error_of(fit({term::smooth(0), term::smooth(2)}, data.inputs, y), data.inputs, data.wave) <
        0.12);
}

TEST_CASE("The bands of a smooth cover the true function") {
  for (const double strength : {0.1, 1.0}) {
    constexpr unsigned runs = 100;
    double covered = 0;
    for (unsigned seed = 0; seed < runs; ++seed) {
      const Sample data(60, 2, 2, seed);
      const VectorXd truth = strength * data.wave;
      const Fitted fitted = fit({term::smooth(0, 10)}, data.inputs, truth + data.noise);
      const auto band = fitted.model.latent_batch(data.inputs).interval(0.95);
      for (Index i = 0; i < 60; ++i) {
        covered += band.lower(i) <= truth(i) && truth(i) <= band.upper(i) ? 1 : 0;
      }
    }
    CHECK_THAT(covered / (60 * runs), WithinAbs(0.955, 0.025));
  }
}

}  // namespace mixed
