// Example 5.8. The evidence compares models, and charges for flexibility that the data do not need.

#include <blr/blr.hpp>
#include <iostream>
#include <string>

#include "support/console.hpp"
#include "support/plot.hpp"

using example::Colour;
using example::print;

int main(int argc, char** argv) try {
  const double noise_variance = example::number_argument(argc, argv, "noise variance", 1);
  const Eigen::VectorXd x{{0, 1, 2}};
  const Eigen::VectorXd y{{1, 2, 2}};

  const auto fit_polynomial = [&](blr::Index degree) {
    blr::BayesianLinearRegression<double, blr::Polynomial<>> model(
        blr::prior::isotropic_variance(1.0), blr::noise::variance(noise_variance),
        blr::Polynomial<>(degree));
    model.update_batch(x, y);
    return model;
  };
  const int max_degree = 5;
  Eigen::VectorXd log_evidence(max_degree + 1);
  for (int d = 0; d <= max_degree; ++d) log_evidence(d) = fit_polynomial(d).log_evidence();
  int best = 0;
  const Eigen::VectorXd odds = (log_evidence.array() - log_evidence.maxCoeff(&best)).exp();

  std::cout << "Example 5.8: the evidence for polynomials of each degree\n";
  print("noise variance", noise_variance);
  for (int d = 0; d <= max_degree; ++d) {
    print("log evidence, degree " + std::to_string(d), log_evidence(d));
  }
  print("probability of each degree", odds / odds.sum(), 3);
  print("most probable degree", best);

  const Eigen::VectorXd degrees = Eigen::VectorXd::LinSpaced(max_degree + 1, 0, max_degree);
  example::Panel scores({.title = "Evidence by degree",
                         .x_label = "degree",
                         .y_label = "log evidence",
                         .x_range = {{-0.4, max_degree + 0.4}},
                         .legend = "top right"});
  scores.lines(degrees, log_evidence)
      .points(degrees, log_evidence)
      .point({best, log_evidence(best)}, {"most probable", Colour::red, 1.3});

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(81, -0.5, 2.5);
  const auto mean = [&](int degree) { return fit_polynomial(degree).latent_batch(grid).mean(); };
  example::Panel fits({.title = "Posterior means", .y_range = {{0, 3.5}}});
  fits.lines(grid, mean(0), {"degree 0", Colour::grey})
      .lines(grid, mean(1), {"degree 1", Colour::red})
      .lines(grid, mean(2), {"degree 2", Colour::green})
      .lines(grid, mean(5), {"degree 5", Colour::purple})
      .points(x, y, {.colour = Colour::black});
  example::draw("example_5_8_evidence", {scores, fits});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_5_8_evidence
// > log evidence, degree 0: -4.82496278
// > log evidence, degree 1: -4.8108407
// > log evidence, degree 5: -7.891223457
// > probability of each degree: 0.346, 0.351, 0.174, 0.0771, 0.0349, 0.0161
// > most probable degree: 1
// $ example_5_8_evidence 0.25
// > log evidence, degree 1: -4.177047702
// > log evidence, degree 2: -5.14480817
// > most probable degree: 1
