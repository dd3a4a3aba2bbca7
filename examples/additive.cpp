// An additive model finds the shape of each input's effect, and tunes how much each one bends.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <numbers>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

namespace {

/// Each has the mean 0 over [0, 1]. The last input does not matter.
Eigen::MatrixXd true_effects(const Eigen::MatrixXd& X) {
  Eigen::MatrixXd effects = Eigen::MatrixXd::Zero(X.rows(), 4);
  effects.col(0) = (4 * std::numbers::pi * X.col(0)).array().sin();
  effects.col(1) = 3 * X.col(1).array().pow(4) - 0.6;
  effects.col(2) = 1 - 2 * X.col(2).array();
  return effects;
}

}  // namespace

int main() try {
  example::Simulator simulator(1);
  Eigen::MatrixXd X(400, 4);
  for (double& value : X.reshaped()) value = simulator.uniform(0, 1);
  const Eigen::VectorXd y = simulator.add_noise(true_effects(X).rowwise().sum(), 0.5);

  const auto terms = blr::Terms::additive(X, {"wave", "bend", "line", "nothing"});
  const auto fitted = blr::fit(terms, X, y);

  std::cout << "An additive model: four smooths from 400 noisy rows\n";
  example::print("noise sd", std::sqrt(fitted.noise_variance), 2);
  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(100, 0, 1);
  const Eigen::MatrixXd Q = grid.replicate(1, 4);
  const Eigen::MatrixXd truth = true_effects(Q).rowwise() - true_effects(X).colwise().mean();
  std::vector<example::Panel> panels;
  for (blr::Index k = 0; const auto& term : fitted.terms) {
    const std::string& name = terms.info(k).name;
    example::print("parameters of " + name, term.effective_parameters, 2);
    const auto effect = fitted.effect(k, Q);
    panels.emplace_back(example::Axes{.title = name, .y_label = "effect", .y_range = {{-1.5, 2.6}}})
        .band(grid, effect.interval(0.95), {.label = "95% band"})
        .lines(grid, effect.mean())
        .lines(grid, truth.col(k++),
               {.label = "truth", .colour = example::Colour::black, .dashed = true});
  }
  example::draw("example_additive", panels);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_additive
// > noise sd: 0.51
// > parameters of smooth(wave): 12
// > parameters of smooth(nothing): 2.1
