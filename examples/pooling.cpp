// Partial pooling: a random term pulls each group towards the others, and small groups the most.

#include <blr/blr.hpp>
#include <cmath>
#include <iostream>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

int main() try {
  constexpr int groups = 80;
  example::Simulator simulator(1);
  const Eigen::VectorXd ids = Eigen::VectorXd::LinSpaced(groups, 1, groups);
  const Eigen::VectorXd truth = simulator.add_noise(Eigen::VectorXd::Constant(groups, 10), 1);
  std::vector<int> group;
  std::vector<double> y;
  for (int id = 1; id <= groups; ++id) {
    for (int row = 0; row <= id * id / 320; ++row) {
      group.push_back(id);
      y.push_back(truth(id - 1) + simulator.noise(2));
    }
  }

  const auto apart = blr::fit(blr::Terms(group, {blr::term::factor(0)}), group, y);
  const auto pooled = blr::fit(blr::Terms(group, {blr::term::random(0)}), group, y);
  const Eigen::VectorXd own_means = apart.model.latent_batch(ids).mean();
  const auto shrunk = pooled.model.latent_batch(ids);

  std::cout << "Partial pooling: 80 groups of 1 to 21 rows\n";
  example::print("sd between groups", std::sqrt(pooled.terms[0].prior_variance), 2);
  example::print("RMS error of each group's own mean",
                 (own_means - truth).norm() / std::sqrt(groups), 2);
  example::print("RMS error with pooling", (shrunk.mean() - truth).norm() / std::sqrt(groups), 2);
  example::print("sd of a new group's mean", pooled.model.latent(99).stddev(), 2);

  example::Panel panel({.title = "Small groups are pulled towards the others",
                        .x_label = "group, from 1 row to 21",
                        .y_label = "mean",
                        .x_range = {{0, groups + 1}},
                        .y_range = {{2, 18}},
                        .legend = "top right"});
  panel.band(ids, shrunk.interval(0.95), {.label = "95% interval"})
      .points(ids, own_means, {.label = "own mean", .colour = example::Colour::orange})
      .points(ids, shrunk.mean(), {.label = "pooled"})
      .points(ids, truth, {.label = "truth", .colour = example::Colour::black, .size = 0.6});
  example::draw("example_pooling", {panel}, 1);
} catch (const std::exception& error) {
  return example::fail(error);
}

// $ example_pooling
// > sd between groups: 0.96
// > RMS error of each group's own mean: 1.1
// > RMS error with pooling: 0.79
// > sd of a new group's mean: 0.98
