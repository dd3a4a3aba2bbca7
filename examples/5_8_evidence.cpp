// Example 5.8. The evidence compares models, and charges for flexibility that the data do not need.

#include <blr/blr.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/textbook.hpp"

using example::Colour;
using example::print;
using example::textbook::x, example::textbook::y;

int main(int argc, char** argv) try {
  const double noise_variance = example::number_argument(argc, argv, "noise variance", 1);
  const int max_degree = 5;
  std::vector models{example::textbook::polynomial(0, noise_variance)};
  for (int d = 1; d <= max_degree; ++d) {
    models.push_back(example::textbook::polynomial(d, noise_variance));
  }
  // Each model's log_evidence(), and from them the probabilities.
  const auto [log_evidence, probabilities, best] = blr::compare_models(models);

  std::cout << "Example 5.8: the evidence for polynomials of each degree\n";
  print("noise variance", noise_variance);
  for (int d = 0; d <= max_degree; ++d) {
    print("log evidence, degree " + std::to_string(d), log_evidence(d));
  }
  print("probability of each degree", probabilities, 3);
  print("most probable degree", static_cast<double>(best));

  const Eigen::VectorXd degrees = Eigen::VectorXd::LinSpaced(max_degree + 1, 0, max_degree);
  example::Panel scores({.title = "Evidence by degree",
                         .x_label = "degree",
                         .y_label = "log evidence",
                         .x_range = {{-0.4, max_degree + 0.4}},
                         .legend = "top right"});
  scores.lines(degrees, log_evidence)
      .points(degrees, log_evidence)
      .point({degrees(best), log_evidence(best)}, {"most probable", Colour::red, 1.3});

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(81, -0.5, 2.5);
  const auto mean = [&](std::size_t degree) { return models[degree].latent_batch(grid).mean(); };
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
