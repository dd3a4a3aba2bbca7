#pragma once

// The Thompson step that blr and its peers share, so that they see the same rows and variates.

#include <Eigen/Core>
#include <memory>
#include <random>
#include <vector>

#include "blr/bench/eigen_views.hpp"

namespace blr::bench {

inline constexpr Index bandit_count = 10'000;

/// The feature count of the target, which is also compiled as a fixed size.
inline constexpr int bandit_features = 16;

/// Every model starts with all the rows. A pass visits each once: it draws weights, scores four
/// rows with them, and learns the best. The answer is the best scores.
template <int Features, class Model>
Task thompson_task(const Regression<double>& data, Model start) {
  constexpr int candidates = 4;
  const auto x = features_of<Order::row_major, Features>(data);
  const auto y = targets_of(data);
  for (Index i = 0; i < x.rows(); ++i) start.update(x.row(i), y[i]);

  struct State {
    std::vector<Model> models;
    Answer scores = Answer(bandit_count);
    std::mt19937_64 rng{1};
    Index first = 0;
  };
  const auto state = std::make_shared<State>(State{std::vector<Model>(bandit_count, start)});
  return {[state, x, y] {
            auto score = state->scores.begin();
            Index& first = state->first;
            for (Model& model : state->models) {
              first = first + candidates < x.rows() ? first + 1 : 0;
              const auto& weights = model.sample_weights(state->rng);
              Index best = 0;
              *score++ =
                  x.template middleRows<candidates>(first).lazyProduct(weights).maxCoeff(&best);
              model.update(x.row(first + best), y[first + best]);
            }
          },
          [state] { return state->scores; }};
}

}  // namespace blr::bench
