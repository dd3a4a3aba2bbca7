// A sensor's voltage is calibrated against 30 reference temperatures. The evidence picks the degree
// of the polynomial; the error on those same rows could not, because it keeps falling.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/scores.hpp"
#include "support/simulator.hpp"

using example::Colour;
using example::print;

int main() try {
  const auto true_celsius = [](double v) { return -20 + v * (38 + v * (-9 + v * 1.2)); };
  const Eigen::VectorXd volts = Eigen::VectorXd::LinSpaced(30, 0, 5);
  const Eigen::VectorXd celsius =
      example::Simulator(1).add_noise(volts.unaryExpr(true_celsius), 1.5);

  // Unlike powers of the voltage, these are nearly uncorrelated, as independent priors assume.
  std::vector<blr::Legendre<>> maps;
  for (int degree = 0; degree <= 8; ++degree) maps.emplace_back(0, 5, degree);
  const auto comparison = blr::compare_maps(maps, volts, celsius);
  const auto& model = comparison.best_fit().model;

  std::cout << "A sensor calibration that picks its degree\n";
  Eigen::MatrixXd errors(maps.size(), 2);
  for (blr::Index degree = 0; const auto& fitted : comparison.fits) {
    errors(degree, 0) = example::rms_error(fitted.model.predict_batch(volts).mean(), celsius);
    errors(degree, 1) = std::sqrt(blr::leave_one_out(fitted, volts, celsius).mean_squared_error);
    print("probability of degree " + std::to_string(degree), comparison.probabilities(degree), 3);
    ++degree;
  }
  print("chosen degree", static_cast<double>(comparison.best));
  print("noise sd", std::sqrt(model.noise_variance()), 3);
  const auto [lower, upper] = model.latent(3.3).interval(0.95);
  print("95% interval at 3.3 V", Eigen::RowVector2d(lower, upper), 4);
  print("truth at 3.3 V", true_celsius(3.3), 4);
  std::vector<std::string> names(static_cast<std::size_t>(model.size()));
  for (std::size_t k = 0; k < names.size(); ++k) names[k] = "V^" + std::to_string(k);
  std::cout << blr::weight_table(blr::monomial_coefficients(model), names).to_string(4);

  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(101, 0, 5);
  const Eigen::VectorXd degrees = Eigen::VectorXd::LinSpaced(errors.rows(), 0, 8);
  const auto prediction = model.predict_batch(grid);
  example::Panel curve({.title = "The chosen calibration", .x_label = "volts", .y_label = "°C"});
  curve.band(grid, prediction.interval(0.95), {"95% of readings"})
      .lines(grid, prediction.mean(), {"mean"})
      .points(volts, celsius, {.label = "reference", .colour = Colour::black});
  example::Panel choice({.title = "Probability of each degree",
                         .x_label = "degree",
                         .y_label = "probability",
                         .y_range = {{-0.05, 1.05}}});
  choice.lines(degrees, comparison.probabilities).points(degrees, comparison.probabilities);
  example::Panel error({.title = "Root mean squared error",
                        .x_label = "degree",
                        .y_label = "°C",
                        .y_range = {{0, 8}},
                        .legend = "top right"});
  error
      .lines(degrees, errors.col(0),
             {.label = "on the fitted rows", .colour = Colour::grey, .dashed = true})
      .lines(degrees, errors.col(1), {.label = "leave-one-out", .colour = Colour::red});
  example::draw("example_calibration", {curve, choice, error}, 3);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_calibration
// > chosen degree: 3
// > truth at 3.3 V: 50.51
