// Example 5.7. Each draw of the weights is a whole function, free of noise.

#include <blr/blr.hpp>
#include <iostream>
#include <random>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/textbook.hpp"

using example::Colour;
using example::print;
using example::textbook::x, example::textbook::y;

int main(int argc, char** argv) try {
  const double noise_variance = example::number_argument(argc, argv, "noise variance", 1);
  const auto model = example::textbook::polynomial(1, noise_variance);
  const double query = 1.5;
  const auto value = model.latent(query);
  const auto [lower, upper] = value.interval(0.95);

  std::mt19937 rng(1);
  Eigen::ArrayXd draws(10'000);
  for (double& draw : draws) draw = model.sample_function(rng)(query);

  std::cout << "Example 5.7: the noise-free value f(" << query << ")\n";
  print("noise variance", noise_variance);
  print("mean of f", value.mean());
  print("variance of f", value.variance());
  print("95% interval", Eigen::Vector2d(lower, upper));
  print("mean of 10,000 drawn functions", draws.mean(), 3);
  print("variance of 10,000 drawn functions", (draws - draws.mean()).square().mean(), 3);

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(61, -2, 4);
  Eigen::MatrixXd functions(grid.size(), 12);
  for (auto f : functions.colwise()) f = model.sample_function(rng)(grid);

  example::Panel panel({.title = "Functions drawn from the posterior"});
  panel.band(grid, model.latent_batch(grid).interval(0.95), {"95% of f"})
      .lines(grid, functions, {.label = "draws of f", .size = 0.5})
      .lines(grid, model.mean_function()(grid), {"mean", Colour::red})
      .points(x, y, {"data", Colour::black});
  example::draw("example_5_7_functions", {panel});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_5_7_functions
// > mean of f: 1.7
// > variance of f: 0.4
// > 95% interval: 0.4604099354, 2.939590065
// $ example_5_7_functions 0.25
// > mean of f: 1.860465116
// > variance of f: 0.1104651163
// > 95% interval: 1.209045747, 2.511884486
