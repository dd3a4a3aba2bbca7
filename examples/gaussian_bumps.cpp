// Nine Gaussian bumps learn a noisy sine. The band is narrow only where there are data.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

using example::Colour;
using example::print;

int main() try {
  const auto sine = [](double x) { return std::sin(2 * std::numbers::pi * x); };
  const auto [x, y] = example::Simulator(1).observe(sine, 25, {0, 1}, 0.2);

  using Bumps = blr::GaussianBasis<>;
  const Bumps bumps = Bumps::grid(0, 1, 9);

  std::cout << "Nine Gaussian bumps and a noisy sine (alpha = 2, beta = 25)\n";
  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(101, 0, 1);
  const Eigen::VectorXd truth = grid.unaryExpr(sine);
  std::mt19937 rng(1);
  std::vector<example::Panel> panels;
  for (const blr::Index count : {1, 2, 4, 25}) {
    blr::BayesianLinearRegression<double, Bumps> model(blr::prior::isotropic_precision(2.0),
                                                       blr::noise::precision(25.0), bumps);
    model.update_batch(x.head(count), y.head(count));
    const auto prediction = model.predict_batch(grid);
    const std::string stage = "N = " + std::to_string(count);
    print("mean distance from the sine, " + stage, (prediction.mean() - truth).cwiseAbs().mean(),
          4);
    print("mean predictive sd, " + stage, prediction.stddev().mean(), 4);

    Eigen::MatrixXd functions(grid.size(), 5);
    for (auto f : functions.colwise()) f = model.sample_function(rng)(grid);
    example::Axes axes{.title = "Prediction, " + stage, .y_range = {{-2.5, 3}}};
    axes.legend = "top right horizontal";
    panels.emplace_back(axes)
        .band(grid, prediction.interval(0.95), {"95% of y"})
        .lines(grid, prediction.mean(), {"mean"})
        .lines(grid, truth, {.label = "truth", .colour = Colour::red, .dashed = true})
        .points(x.head(count), y.head(count), {.colour = Colour::black});
    axes.title = "Drawn functions, " + stage;
    panels.emplace_back(axes)
        .lines(grid, functions, {.size = 0.6})
        .lines(grid, truth, {.colour = Colour::red, .dashed = true})
        .points(x.head(count), y.head(count), {.colour = Colour::black});
  }
  example::draw("example_gaussian_bumps", panels);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_gaussian_bumps
// > mean distance from the sine, N = 1: 0.6386
// > mean predictive sd, N = 1: 0.773
// > mean distance from the sine, N = 4: 0.3214
// > mean predictive sd, N = 4: 0.4238
// > mean distance from the sine, N = 25: 0.109
// > mean predictive sd, N = 25: 0.2275
