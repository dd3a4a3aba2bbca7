#pragma once

// The timed operations, for any model. A task refers to the inputs and targets; it copies a view,
// such as an Eigen::Map, that is passed as a temporary.

#include <benchmark/benchmark.h>

#include <Eigen/Core>
#include <memory>
#include <tuple>
#include <utility>

#include "blr/bench/task.hpp"

namespace blr::bench {
namespace detail {

/// A batch of vector inputs is a matrix with one in each row; any other batch is a sequence.
template <class Model, class Inputs>
void update_row(Model& model, const Inputs& inputs, Index i, auto target) {
  if constexpr (requires { requires Inputs::ColsAtCompileTime != 1; }) {
    model.update(inputs.row(i), target);
  } else {
    model.update(*(inputs.begin() + i), target);
  }
}

}  // namespace detail

/// A pass gives the rows to `update` one by one, and the model keeps them for the next pass.
template <class Model, class Inputs, class Targets>
Task update_task(Model start, Inputs&& inputs, Targets&& targets) {
  const auto model = std::make_shared<Model>(std::move(start));
  return {[model, rows = std::tuple<Inputs, Targets>(inputs, targets)] {
            const auto& [x, y] = rows;
            for (Index i = 0; i < y.size(); ++i) {
              detail::update_row(*model, x, i, y[i]);
            }
          },
          [model] { return to_answer(model->posterior().mean()); }};
}

/// A pass builds a model with `make_model()`, calls `update_batch` and reads the posterior mean.
template <class MakeModel, class Inputs, class Targets>
Task update_batch_task(const MakeModel& make_model, Inputs&& inputs, Targets&& targets) {
  const auto mean = std::make_shared<Answer>();
  return {[make_model, mean, rows = std::tuple<Inputs, Targets>(inputs, targets)] {
            auto model = make_model();
            model.update_batch(std::get<0>(rows), std::get<1>(rows));
            *mean = to_answer(model.posterior().mean());
          },
          [mean] { return *mean; }};
}

/// A pass calls `predict_batch`. The answer is the means, then the standard deviations, whose
/// square roots are timed only `WithStddev`.
template <bool WithStddev = false, class Model, class Inputs>
Task predict_batch_task(Model trained, Inputs&& inputs) {
  const auto predict = [model = std::make_shared<const Model>(std::move(trained)),
                        rows = std::tuple<Inputs>(inputs)] {
    return model->predict_batch(std::get<0>(rows));
  };
  return {[predict] {
            const auto predictions = predict();
            benchmark::DoNotOptimize(predictions);
            if constexpr (WithStddev) benchmark::DoNotOptimize(predictions.stddev());
          },
          [predict] {
            const auto predictions = predict();
            Answer answer = to_answer(predictions.mean());
            const Answer stddevs = to_answer(predictions.stddev());
            answer.insert(answer.end(), stddevs.begin(), stddevs.end());
            return answer;
          }};
}

}  // namespace blr::bench
