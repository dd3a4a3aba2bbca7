// Example 5.4. A prior over an intercept and a slope is a distribution over lines.

#include <blr/blr.hpp>
#include <iostream>
#include <random>

#include "support/console.hpp"
#include "support/plot.hpp"

using example::Colour;
using example::print;

int main(int argc, char** argv) try {
  const double noise_variance = example::number_argument(argc, argv, "noise variance", 1);

  // With no data, every query answers from the prior.
  const blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(
      blr::prior::isotropic_variance(1.0), blr::noise::variance(noise_variance));

  const Eigen::VectorXd x{{0, 1, 1.5, 3}};
  std::cout << "Example 5.4: the prior N(0, I) as a distribution over lines\n";
  print("noise variance", noise_variance);
  print("x", x);
  print("mean of f", model.latent_batch(x).mean());
  print("variance of f, 1 + x^2", model.latent_batch(x).variance());
  print("variance of y, 1 + x^2 + noise", model.predict_batch(x).variance());

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(81, -4, 4);
  std::mt19937 rng(1);
  Eigen::MatrixXd lines(grid.size(), 10);
  for (auto line : lines.colwise()) line = model.sample_function(rng)(grid);

  example::Panel panel({.title = "Lines drawn from the prior", .legend = "top center"});
  panel.band(grid, model.predict_batch(grid).interval(0.95), {"95% of y", Colour::orange})
      .band(grid, model.latent_batch(grid).interval(0.95), {"95% of f"})
      .lines(grid, lines, {.label = "draws of f", .size = 0.5})
      .lines(grid, model.latent_batch(grid).mean(), {"mean", Colour::black});
  example::draw("example_5_4_prior", {panel});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_5_4_prior
// > mean of f: 0, 0, 0, 0
// > variance of f, 1 + x^2: 1, 2, 3.25, 10
// > variance of y, 1 + x^2 + noise: 2, 3, 4.25, 11
// $ example_5_4_prior 0.25
// > variance of f, 1 + x^2: 1, 2, 3.25, 10
// > variance of y, 1 + x^2 + noise: 1.25, 2.25, 3.5, 10.25
// $ example_5_4_prior 0,25
// ! the noise variance is "0,25"
// $ example_5_4_prior -1
// ! is -1
