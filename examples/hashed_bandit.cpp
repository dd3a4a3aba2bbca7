// A bandit on hashed keys. Each round a reader comes, and one of five articles is shown. No list of
// readers or articles exists: their names are hashed to a million features. Thompson sampling draws
// the five rewards jointly, which costs by their keys and not by the million.

#include <blr/blr.hpp>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "support/console.hpp"
#include "support/plot.hpp"
#include "support/simulator.hpp"

namespace {

using blr::Key;
using example::Colour;

constexpr int readers = 30;
constexpr int topics = 4;
constexpr int articles = 60;
constexpr int offered = 5;
constexpr int rounds = 1500;
constexpr double noise_stddev = 0.5;

blr::Keys keys_of(int reader, int article, bool is_personal) {
  const std::string topic = "topic " + std::to_string(article % topics);
  blr::Keys keys{topic, Key("article") * article};
  if (is_personal) keys.push_back(Key("reader") * reader * topic);
  return keys;
}

/// The mean reward lost so far, after each round.
Eigen::VectorXd play(bool is_personal) {
  example::Simulator world(1);
  Eigen::MatrixXd taste(readers, topics);
  Eigen::VectorXd quality(articles);
  for (double& value : taste.reshaped()) value = world.noise(0.5);
  for (double& value : quality) value = world.noise(0.3);

  blr::SparseRegression<double, blr::HashedFeatures> model(blr::prior::isotropic_variance(0.2),
                                                           blr::noise::stddev(noise_stddev),
                                                           blr::HashedFeatures(1 << 20));
  std::mt19937_64 rng(1);
  Eigen::VectorXd regret(rounds);
  double lost = 0;
  for (double& so_far : regret) {
    const auto reader = static_cast<int>(world.uniform(0, readers));
    std::vector<blr::Keys> candidates;
    Eigen::VectorXd rewards(offered);
    for (double& reward : rewards) {
      const auto article = static_cast<int>(world.uniform(0, articles));
      candidates.push_back(keys_of(reader, article, is_personal));
      reward = quality(article) + taste(reader, article % topics);
    }
    blr::Index chosen = 0;
    model.latent_joint(candidates).sample(rng).maxCoeff(&chosen);
    model.update(candidates.data()[chosen], rewards(chosen) + world.noise(noise_stddev));
    so_far = lost += rewards.maxCoeff() - rewards(chosen);
  }
  return regret;
}

}  // namespace

int main() try {
  const Eigen::VectorXd shared = play(false);
  const Eigen::VectorXd personal = play(true);
  std::cout << "Thompson sampling on 2^20 hashed features: the regret of " << rounds << " rounds\n";
  example::print("article and topic", shared(rounds - 1), 3);
  example::print("with reader x topic", personal(rounds - 1), 3);
  example::print("least regret", personal(rounds - 1) < shared(rounds - 1) ? "personal" : "shared");

  const auto shown = Eigen::seq(9, rounds - 1, 10);
  const Eigen::VectorXd round = Eigen::VectorXd::LinSpaced(rounds, 1, rounds)(shown);
  example::Panel panel({.title = "Regret of Thompson sampling on hashed keys",
                        .x_label = "round",
                        .y_label = "reward lost"});
  panel.lines(round, shared(shown), {"article and topic", Colour::red});
  panel.lines(round, personal(shown), {"with reader × topic", Colour::blue});
  example::draw("example_hashed_bandit", {panel});
} catch (const std::exception& error) {
  return example::fail(error);
}

// The figures may depend on the standard library.
// $ example_hashed_bandit
// > least regret: personal
