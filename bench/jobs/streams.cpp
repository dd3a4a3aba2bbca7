// What long streams do: forgetting, Thompson sampling, several targets and sliding windows.

#include <Eigen/Core>
#include <memory>
#include <string>
#include <utility>

#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "identity_model.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "thompson.hpp"

namespace blr::bench {
namespace {

using Data = Regression<double>;

/// A pass calls `step(state, x, i)` for each row i, whose features are x.
template <class State, class Step, class Mean>
Task stream_task(const Data& data, State start, const Step& step, Mean mean) {
  const auto state = std::make_shared<State>(std::move(start));
  return {[state, step, x = features_of<Order::row_major>(data)] {
            for (Index i = 0; i < x.rows(); ++i) step(*state, x.row(i), i);
          },
          [state, mean] { return to_answer(mean(*state)); }};
}

Task plain_updates(const Data& data) {
  return update_task(identity_model(data), features_of<Order::row_major>(data), targets_of(data));
}

constexpr double stream_forgetting = 0.999;

Task forget_and_update(const Data& data) {
  return stream_task(
      data, identity_model(data),
      [y = targets_of(data)](auto& model, const auto& x, Index i) {
        model.forget(stream_forgetting);
        model.update(x, y[i]);
      },
      [](const auto& model) { return model.posterior().mean(); });
}

const Job forget_job([](Suite& suite) {
  for (const Index features : suite.features({2, 8, 32, 128})) {
    if (features > 256) continue;  // dlib would take minutes.
    const Size size = stream_size(features);
    Spec spec = stream_spec<double>("forget", size);
    // dlib centres the prior that it restores on its last estimate, so the means differ in
    // proportion to the prior precision. This one is dlib's default.
    spec.tolerance = 1e-4;
    const auto make_data = [size] {
      Data data = make_regression<double>(size);
      data.prior_precision = 1e-3;
      return data;
    };
    suite.add(spec, make_data)
        .blr(name_of(Order::row_major), forget_and_update)
        .against("dlib", peers::dlib_rls(stream_forgetting), 3);
  }
});

template <int Features>
Task thompson_steps(const Data& data) {
  return thompson_task<Features>(data, identity_model<Features>(data));
}

const Job thompson_job([](Suite& suite) {
  for (const Index features : suite.features({8, bandit_features, 32})) {
    if (features > 64) continue;  // The models would take gigabytes.
    const bool has_target = features == bandit_features;
    auto timed = suite.add(stream_spec<double>("thompson", {bandit_count, features}),
                           [=] { return make_regression<double>(stream_size(features)); });
    timed.blr("dynamic", thompson_steps<Dynamic>);
    if (has_target) timed.blr("fixed", thompson_steps<bandit_features>);
    timed.against("a new LLT for each draw", peers::refactoring_thompson(features),
                  has_target ? Target(3) : Target());
  }
});

constexpr Index target_count = 16;

auto multi_output_model(const Data& data) {
  return MultiOutputRegression<double, Identity<>>(
      target_count, prior::isotropic_precision(data.prior_precision), noise::variance(1.0),
      Identity<>(data.size.features));
}

/// The data's own target comes last, and its weights are the answer.
template <Order Storage>
auto many_targets(const Data& data) {
  constexpr int options = Storage == Order::row_major ? Eigen::RowMajor : Eigen::ColMajor;
  using Targets = Eigen::Matrix<double, Dynamic, Dynamic, options>;
  Targets Y = Targets::Random(data.size.rows, target_count);
  Y.col(target_count - 1) = targets_of(data);
  return Y;
}

Eigen::VectorXd last_mean(const MultiOutputRegression<double, Identity<>>& model) {
  return model.mean().col(target_count - 1);
}

/// 16 targets may take 1.5 times as long as one, from D = 128.
Target targets_goal(Size size) { return size.features >= 128 ? Target(1 / 1.5) : Target(); }

template <Order Storage>
void add_targets_batch(Suite& suite, Size size) {
  const auto many = [](const Data& data) {
    const auto mean = std::make_shared<Answer>();
    return Task{[&data, mean, Y = many_targets<Storage>(data)] {
                  auto model = multi_output_model(data);
                  model.update_batch(features_of<Storage>(data), Y);
                  *mean = to_answer(last_mean(model));
                },
                [mean] { return *mean; }};
  };
  const auto one = [](const Data& data) {
    return update_batch_task([&data] { return identity_model(data); }, features_of<Storage>(data),
                             targets_of(data));
  };
  suite
      .add(batch_spec<double>("targets_batch", size), [=] { return make_regression<double>(size); })
      .blr(name_of(Storage), many)
      .against("blr with one target", {{"one-target-" + name_of(Storage), one}},
               targets_goal(size));
}

Task targets_by_row(const Data& data) {
  return stream_task(
      data, multi_output_model(data),
      [Y = many_targets<Order::row_major>(data)](auto& model, const auto& x, Index i) {
        model.update(x, Y.row(i));
      },
      last_mean);
}

const Job targets_job([](Suite& suite) {
  for (const Size size : suite.sizes({{200'000, 128}})) {
    add_targets_batch<Order::row_major>(suite, size);
    add_targets_batch<Order::column_major>(suite, size);
  }
  for (const Index features : suite.features({128})) {
    const Size size = stream_size(features);
    suite.add(stream_spec<double>("targets", size), [=] { return make_regression<double>(size); })
        .blr(name_of(Order::row_major), targets_by_row)
        .against("blr with one target", {{"one-target", plain_updates}}, targets_goal(size));
  }
});

/// The data are two windows long, so a pass has two refits. It ends half way between them.
Task window_steps(const Data& data) {
  const Index length = data.size.rows / 2;
  const auto step = [y = targets_of(data)](auto& window, const auto& x, Index i) {
    window.update(x, y[i]);
  };
  SlidingWindow full(identity_model(data), length);
  for (Index i = length / 2; i < data.size.rows; ++i) {
    step(full, features_of<Order::row_major>(data).row(i), i);
  }
  return stream_task(data, std::move(full), step,
                     [](const auto& window) { return window.model().posterior().mean(); });
}

/// Times plain updates, and answers with a fresh fit of the rows that the window should hold.
Task updates_beside_window(const Data& data) {
  return {plain_updates(data).run, [&data] {
            auto model = identity_model(data);
            for (Index i = data.size.rows / 2; i < data.size.rows; ++i) {
              model.update(features_of<Order::row_major>(data).row(i), targets_of(data)[i]);
            }
            return to_answer(model.posterior().mean());
          }};
}

const Job window_job([](Suite& suite) {
  for (const Index features : suite.features({8, 32, 128})) {
    for (const Index length : {features, 4 * features, 32 * features}) {
      const Size size{2 * length, features};
      const std::string suffix = "-" + std::to_string(length);
      Spec spec = stream_spec<double>("window", size);
      spec.brief = true;
      suite.add(spec, [=] { return make_regression<double>(size); })
          .blr("length" + suffix, window_steps)
          .against("blr's plain update", {{"update" + suffix, updates_beside_window}});
    }
  }
});

}  // namespace
}  // namespace blr::bench
