// Example 5.6. A prediction is uncertain for two reasons: the weights, and the noise.

#include <blr/blr.hpp>
#include <iostream>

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
  const auto prediction = model.predict(query);
  const auto [lower, upper] = prediction.interval(0.95);

  std::cout << "Example 5.6: a new observation at x = " << query << "\n";
  print("predictive mean", prediction.mean());
  print("variance from the weights", model.latent(query).variance());
  print("variance from the noise", noise_variance);
  print("predictive variance", prediction.variance());
  print("95% interval", Eigen::Vector2d(lower, upper));

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(61, -2, 4);
  const auto observation = model.predict_batch(grid);
  const auto function = model.latent_batch(grid);
  example::Panel bands({.title = "The 95% predictive band"});
  bands.band(grid, observation.interval(0.95), {"weights and noise", Colour::orange})
      .band(grid, function.interval(0.95), {"weights alone"})
      .lines(grid, observation.mean(), {"mean"})
      .points(x, y, {"data", Colour::black})
      .point({query, prediction.mean()}, {"prediction", Colour::red});

  const Eigen::VectorXd zero = Eigen::VectorXd::Zero(grid.size());
  const Eigen::VectorXd noise = Eigen::VectorXd::Constant(grid.size(), noise_variance);
  example::Panel parts({.title = "Its variance", .y_label = "variance", .legend = "top center"});
  parts.band(grid, {noise, observation.variance()}, {"from the weights"})
      .band(grid, {zero, noise}, {"from the noise", Colour::orange})
      .lines(grid, observation.variance(), {"total", Colour::black});
  example::draw("example_5_6_prediction", {bands, parts});
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_5_6_prediction
// > predictive mean: 1.7
// > variance from the weights: 0.4
// > predictive variance: 1.4
// > 95% interval: -0.6190606609, 4.019060661
// $ example_5_6_prediction 0.25
// > predictive mean: 1.860465116
// > variance from the weights: 0.1104651163
// > predictive variance: 0.3604651163
// > 95% interval: 0.6837272948, 3.037202938
