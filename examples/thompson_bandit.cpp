// A contextual bandit: each round shows a context x, and only the chosen arm's reward is seen.
// Thompson sampling draws weights for every arm, and plays the arm that is best under the draws.

#include <array>
#include <blr/blr.hpp>
#include <cstddef>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

namespace {

using example::Colour;
using example::print;
using Model = blr::BayesianLinearRegression<double, blr::Polynomial<1>>;

constexpr int arm_count = 4;
constexpr int rounds = 2000;
constexpr unsigned runs = 100;
constexpr double noise_stddev = 0.5;

struct Policy {
  std::string name;
  Colour colour;
  bool draws;          // scores by a draw, and not by the mean
  double exploration;  // the share of rounds with an arm picked at random
};

struct Run {
  std::vector<Model> arms;
  Eigen::VectorXd regret;  // the mean reward lost so far, after each round
};

/// `truth` has an intercept and a slope for each arm.
Run play(const Policy& policy, const Eigen::Matrix<double, arm_count, 2>& truth, unsigned seed) {
  example::Simulator simulator(seed);
  std::mt19937 rng(runs + seed);
  const Model empty(blr::prior::isotropic_variance(1.0), blr::noise::stddev(noise_stddev));
  Run run{std::vector(arm_count, empty), Eigen::VectorXd(rounds)};
  double regret = 0;
  for (double& regret_so_far : run.regret) {
    const double x = simulator.uniform(-1, 1);
    const Eigen::Vector2d features(1, x);
    Eigen::Vector<double, arm_count> scores;
    for (blr::Index arm = 0; const Model& model : run.arms) {
      scores(arm++) =
          policy.draws ? model.sample_weights(rng).dot(features) : model.latent(x).mean();
    }
    blr::Index chosen = 0;
    scores.maxCoeff(&chosen);
    if (simulator.uniform(0, 1) < policy.exploration) {
      chosen = static_cast<blr::Index>(simulator.uniform(0, arm_count));
    }
    const Eigen::Vector<double, arm_count> rewards = truth * features;
    run.arms[static_cast<std::size_t>(chosen)].update(
        x, rewards(chosen) + simulator.noise(noise_stddev));
    regret += rewards.maxCoeff() - rewards(chosen);
    regret_so_far = regret;
  }
  return run;
}

example::Panel beliefs(const Run& run, const Eigen::Matrix<double, arm_count, 2>& truth) {
  const Eigen::VectorXd grid = Eigen::VectorXd::LinSpaced(41, -1, 1);
  const std::array colours{Colour::purple, Colour::green, Colour::orange, Colour::grey};
  example::Panel panel({.title = "Truth and 95% bands after one Thompson run",
                        .x_label = "context",
                        .y_label = "mean reward",
                        .y_range = {{-1.8, 1.8}},
                        .legend = "top center"});
  // The last arm's band is the widest, so it goes underneath.
  for (std::size_t arm = arm_count; arm-- > 0;) {
    panel.band(grid, run.arms[arm].latent_batch(grid).interval(0.95), {.colour = colours.at(arm)});
  }
  for (std::size_t arm = 0; const auto& line : truth.rowwise()) {
    panel.lines(grid, line(0) + line(1) * grid.array(),
                {std::to_string(run.arms[arm].count()) + " plays", colours.at(arm)});
    ++arm;
  }
  return panel;
}

}  // namespace

int main() try {
  const Eigen::Matrix<double, arm_count, 2> truth{{0.1, -0.8}, {0.4, 0}, {0.1, 0.8}, {-0.3, 0.2}};
  const std::array policies{Policy{"greedy", Colour::red, false, 0},
                            Policy{"10% random", Colour::black, false, 0.1},
                            Policy{"Thompson", Colour::blue, true, 0}};

  std::cout << "A bandit with " << arm_count << " arms: the mean regret of " << runs << " runs\n";
  example::Panel regrets({.title = "Mean regret", .x_label = "round", .y_label = "reward lost"});
  Eigen::Vector3d totals;
  for (blr::Index i = 0; const Policy& policy : policies) {
    Eigen::VectorXd regret = Eigen::VectorXd::Zero(rounds);
    for (unsigned seed = 0; seed < runs; ++seed) regret += play(policy, truth, seed).regret / runs;
    totals(i++) = regret(rounds - 1);
    print(policy.name + ", rounds 1000 and 2000",
          Eigen::Vector2d(regret(rounds / 2 - 1), regret(rounds - 1)), 4);
    const auto shown = Eigen::seq(9, rounds - 1, 10);
    regrets.lines(Eigen::VectorXd::LinSpaced(rounds, 1, rounds)(shown), regret(shown),
                  {policy.name, policy.colour});
  }
  std::size_t winner = 0;
  totals.minCoeff(&winner);
  print("least regret", policies.at(winner).name);
  example::draw("example_thompson_bandit",
                {regrets, beliefs(play(policies.back(), truth, 0), truth)});
} catch (const std::exception& error) {
  return example::fail(error);
}

// Thompson's own figures may depend on the standard library.
// $ example_thompson_bandit
// > greedy, rounds 1000 and 2000: 100.4, 195.4
// > 10% random, rounds 1000 and 2000: 70.53, 121.2
// > least regret: Thompson
