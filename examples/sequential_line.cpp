// A line learnt one point at a time: each posterior is the prior for the next point.

#include <blr/blr.hpp>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

using example::Colour;
using example::print;

int main() try {
  const Eigen::Vector2d truth(-0.3, 0.5);
  const auto true_line = [&](double x) { return truth(0) + truth(1) * x; };
  const auto [x, y] = example::Simulator(3).observe(true_line, 20, {-1, 1}, 0.2);

  blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(
      blr::prior::isotropic_precision(2.0), blr::noise::precision(25.0));

  std::cout << "A line learnt one point at a time (alpha = 2, beta = 25)\n";
  print("true intercept and slope", truth);
  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(41, -1, 1);
  std::mt19937 rng(1);
  std::vector<example::Panel> panels;
  blr::Index seen = 0;
  for (const blr::Index count : {0, 1, 2, 20}) {
    for (; seen < count; ++seen) model.update(x(seen), y(seen));
    const auto posterior = model.posterior();
    const std::string stage = "N = " + std::to_string(count);
    print("mean, " + stage, posterior.mean(), 6);
    print("standard deviation, " + stage, posterior.stddev(), 6);

    Eigen::MatrixXd lines(grid.size(), 6);
    for (auto line : lines.colwise()) line = model.sample_function(rng)(grid);
    panels
        .emplace_back(example::Axes{.title = "Weights, " + stage,
                                    .x_label = "intercept",
                                    .y_label = "slope",
                                    .x_range = {{-3.2, 3.2}},
                                    .y_range = {{-2.2, 2.2}}})
        .ellipses(posterior.mean(), posterior.covariance())
        .point(truth, {"truth", Colour::red, 0.7});
    panels
        .emplace_back(example::Axes{.title = "Functions, " + stage,
                                    .y_range = {{-2.2, 2.8}},
                                    .legend = "top right horizontal"})
        .band(grid, model.latent_batch(grid).interval(0.95), {"95% of f"})
        .lines(grid, lines, {.label = "draws", .size = 0.5})
        .points(x.head(count), y.head(count), {.colour = Colour::black});
  }
  example::draw("example_sequential_line", panels);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_sequential_line
// > mean, N = 1: -0.498279, -0.0506231
// > standard deviation, N = 1: 0.203518, 0.703752
// > mean, N = 2: -0.390891, 0.7275
// > standard deviation, N = 2: 0.19402, 0.544986
// > mean, N = 20: -0.344029, 0.561141
// > standard deviation, N = 20: 0.0461488, 0.0849779
