// Weights that drift: a step of the filter, and tuning the drift.

#include <benchmark/benchmark.h>

#include <memory>
#include <vector>

#include "answer_task.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"
#include "simulated.hpp"

namespace blr::bench {
namespace {

template <int Features>
Task filter_steps(const Regression<double>& data) {
  using Model = DriftingRegression<double, Identity<Features>>;
  const auto model = std::make_shared<Model>(
      prior::isotropic_precision(data.prior_precision), noise::variance(1.0),
      drift::variance(peers::stream_drift), Identity<Features>(data.size.features));
  return {[model, x = features_of<Order::row_major, Features>(data), y = targets_of(data)] {
            for (Index i = 0; i < y.size(); ++i) {
              model->advance();
              benchmark::DoNotOptimize(model->observe(x.row(i), y[i]));
            }
          },
          [model] { return to_answer(model->posterior().mean()); }};
}

const Job drift_job([](Suite& suite) {
  for (const Index features : suite.features({3, 8, 16, 32})) {
    if (features > 256) continue;
    const Size size = stream_size(features);
    const auto fixed_size = static_cast<int>(features);
    auto timed = suite.add(stream_spec<double>("drift", size),
                           [=] { return make_regression<double>(size); });
    // The peers are of fixed size at these two.
    if (features == 3) {
      timed.blr("fixed", filter_steps<3>);
    } else if (features == 8) {
      timed.blr("fixed", filter_steps<8>);
    } else {
      timed.blr("dynamic", filter_steps<Dynamic>);
    }
    timed.against("a square-root filter", peers::square_root_filter(fixed_size), 2)
        .against("a Kalman filter", peers::kalman_filter(fixed_size));
  }
});

/// Each weight walks at a rate of its own.
Regression<double> walking_data(Size size) {
  std::vector<double> weights(static_cast<std::size_t>(size.features), 1);
  return simulate(size, [&](std::span<double> row, Draws& draws) {
    double target = draws.normal();
    for (std::size_t j = 0; j < row.size(); ++j) {
      row[j] = j == 0 ? 1 : draws.normal();
      weights[j] += draws.normal() * 0.3 / static_cast<double>(j + 1);
      target += row[j] * weights[j];
    }
    return target;
  });
}

Task fit_drift_task(const Regression<double>& data, Order order) {
  return with_features(data, order, [y = targets_of(data)](auto x) {
    return answer_task([x, y] {
      const auto fitted = fit_drift(Identity<>(x.cols()), x, y);
      Eigen::VectorXd variances(x.cols() + 1);
      variances << fitted.noise_variance, fitted.drift_variance;
      return variances;
    });
  });
}

const Job fit_drift_job([](Suite& suite) {
  for (const Size size : suite.sizes({{100, 1}, {1000, 3}, {3000, 8}}, {{1000, 3}})) {
    if (size.features > 32 || size.rows > 100'000) continue;  // statsmodels would take an hour.
    in_both_orders(suite.add(fit_spec("fit_drift", size, 1e-2), [=] { return walking_data(size); }),
                   fit_drift_task)
        .against("statsmodels", peers::scripted(peers::Script::statsmodels, "random_walks"), 20);
  }
});

}  // namespace
}  // namespace blr::bench
