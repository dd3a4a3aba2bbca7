// Very many features, and very many targets.

#include <benchmark/benchmark.h>

#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <vector>

#include "answer_task.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"
#include "simulated.hpp"

namespace blr::bench {
namespace {

constexpr Index hashed_non_zeros = 20;

/// Under Zipf's law, the feature of rank k has a frequency in proportion to 1 / k.
peers::SparseRows hashed_rows(Size size, bool is_zipf) {
  peers::SparseRows data{size, {}, {}};
  Draws draws;
  const auto features = static_cast<double>(size.features);
  for (Index i = 0; i < size.rows; ++i) {
    std::vector<int> row;
    double target = draws.normal();
    while (std::ssize(row) < hashed_non_zeros) {
      const double place = draws.uniform();
      const auto rank = static_cast<Index>(is_zipf ? std::pow(features, place) : place * features);
      const auto column = static_cast<int>(rank * 40503 % size.features);
      if (std::ranges::count(row, column) > 0) continue;
      row.push_back(column);
      target += std::sin(column);
    }
    std::ranges::sort(row);
    data.columns.insert(data.columns.end(), row.begin(), row.end());
    data.targets.push_back(target);
  }
  return data;
}

/// The answer is the mean at the rows.
Task sparse_model_task(const peers::SparseRows& data) {
  Eigen::SparseMatrix<double, Eigen::RowMajor> X(data.size.rows, data.size.features);
  X.reserve(Eigen::VectorXi::Constant(X.rows(), hashed_non_zeros));
  for (Index k = 0; const int column : data.columns) X.insert(k++ / hashed_non_zeros, column) = 1;
  X.makeCompressed();
  return answer_task([X, &data] {
    SparseRegression<double, Identity<>> model(prior::isotropic_variance(1), noise::variance(1),
                                               Identity<>(X.cols()));
    model.update_batch(X, data.targets);
    Draws draws;
    benchmark::DoNotOptimize(model.sample_weights(draws.rng));
    return model.mean_function().batch(X);
  });
}

const Job hashed_job([](Suite& suite) {
  constexpr Index million = Index{1} << 20;
  const auto add = [&](const char* job, Size size, bool is_zipf) {
    if (size.features < 4 * hashed_non_zeros) return;
    auto timed = suite.add(fit_spec(job, size, 1e-7), [=] { return hashed_rows(size, is_zipf); });
    timed.blr("row-major", sparse_model_task);
    // Beyond this, the factor would fill the memory.
    if (size.rows <= 20'000) timed.against("CHOLMOD", peers::cholmod(), 1);
  };
  for (const Size size : suite.sizes({{1000, million}, {10'000, million}}, {{1000, million}})) {
    add("hashed", size, false);
    add("hashed_zipf", size, true);
  }
  if (suite.uses_defaults() && !suite.options().quick) {
    add("hashed_zipf", {1'000'000, million}, true);
  }
});

constexpr Index tuned_targets = 128;

/// The data's own target, with more and more noise.
Eigen::MatrixXd noisier_targets(const Regression<double>& data) {
  Draws draws;
  Eigen::MatrixXd Y(data.size.rows, tuned_targets);
  for (Index k = 0; k < tuned_targets; ++k) {
    Y.col(k) = targets_of(data);
    for (double& y : Y.col(k)) y += draws.normal() * static_cast<double>(k) / 16;
  }
  return Y;
}

Task fit_targets_task(const Regression<double>& data, Order order) {
  return with_features(data, order, [&](auto x) {
    return answer_task([x, Y = noisier_targets(data)] {
      return fit_targets(Affine<>(x.cols()), x, Y).noise_variance;
    });
  });
}

Task loop_over_fit(const Regression<double>& data) {
  return answer_task([x = features_of<Order::column_major>(data), Y = noisier_targets(data)] {
    Answer variances;
    for (Index k = 0; k < Y.cols(); ++k) {
      const Eigen::Map<const Eigen::VectorXd> y(Y.col(k).data(), Y.rows());
      variances.push_back(fit(Affine<>(x.cols()), x, y).noise_variance);
    }
    return variances;
  });
}

const Job fit_targets_job([](Suite& suite) {
  for (const Size size : suite.sizes({{1000, 10}, {10'000, 256}}, {{1000, 10}})) {
    if (size.features > 1024 || size.rows < 2 * size.features) continue;
    in_both_orders(suite.add(fit_spec("fit_targets", size, 1e-9),
                             [=] { return make_regression<double>(size); }),
                   fit_targets_task)
        .against("blr's fit in a loop", {{"loop", loop_over_fit}},
                 size.features >= 256 ? Target(10) : Target());
  }
});

}  // namespace
}  // namespace blr::bench
