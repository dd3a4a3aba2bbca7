// fit and fit_ard, from the rows to the posterior mean of the slopes, and the fitted predictions.

#include <random>

#include "answer_task.hpp"
#include "blr/bench/eigen_views.hpp"
#include "blr/bench/model_tasks.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"

namespace blr::bench {
namespace {

/// What the peers compute.
constexpr FitOptions textbook{.standardize = false, .evidence_maximum = true};

/// A pass calls `tune(map, X, y)`.
Task tuning_task(const Regression<double>& data, Order order, auto tune) {
  return with_features(data, order, [&](auto x) {
    return answer_task([x, y = targets_of(data), tune] {
      const auto fitted = tune(Affine<>(x.cols()), x, y);
      return fitted.model.posterior().mean().tail(x.cols()).eval();
    });
  });
}

Task textbook_task(const Regression<double>& data, Order order) {
  return tuning_task(data, order, [](const auto&... all) { return fit(all..., textbook); });
}

Task ard_task(const Regression<double>& data, Order order) {
  return tuning_task(data, order, [](const auto&... all) { return fit_ard(all...); });
}

Task wide_task(const Regression<double>& data, Order order) {
  return tuning_task(data, order, [](const auto&... all) { return fit_wide(all..., textbook); });
}

/// New targets with these weights, and noise of variance 1.
Regression<double> with_weights(Regression<double> data, const Eigen::VectorXd& weights) {
  std::mt19937_64 rng(1);
  std::normal_distribution<double> noise;
  const Eigen::VectorXd signal = features_of<Order::row_major>(data) * weights;
  for (Index i = 0; double& target : data.targets) target = signal(i++) + noise(rng);
  return data;
}

/// Beyond this size, scikit-learn's fits would add most of a minute to a run.
Contenders<Regression<double>> scikit_learn_if_small(const char* job, Size size) {
  return size.features <= 512 ? peers::scripted(peers::Script::scikit_learn, job)
                              : Contenders<Regression<double>>();
}

const Job fit_job([](Suite& suite) {
  for (const Size size : batch_sizes(suite)) {
    const auto make_data = [=] { return make_regression<double>(size); };
    Spec spec = batch_spec<double>("fit", size);
    // The peers stop iterating early, and count N degrees of freedom where blr counts N - 1.
    spec.tolerance = 1e-5;
    in_both_orders(suite.add(spec, make_data), textbook_task)
        .against("mlpack", peers::mlpack_train(), by_features(size, {25, 16, 7.5, 3, 3}))
        .against("scikit-learn", scikit_learn_if_small("bayesian_ridge", size));
    spec.job = "predict_batch";
    // Their standard deviations leave out the doubt about the intercept and the noise.
    spec.tolerance = 1e-3;
    in_both_orders(suite.add(spec, make_data), predict_task)
        .against("mlpack", peers::mlpack_predict(), by_features(size, {10, 10, 7, 3.8, 2.6}))
        .against("scikit-learn", scikit_learn_if_small("bayesian_ridge_predict", size));
  }
});

const Job ard_job([](Suite& suite) {
  for (const Size size :
       suite.sizes({{1'000'000, 8}, {500'000, 32}, {20'000, 256}, {20'000, 512}})) {
    Spec spec = batch_spec<double>("fit_ard", size);
    spec.tolerance = 2e-2;  // The two prune different weights among those lost in the noise.
    const auto make_data = [=] {
      Eigen::VectorXd weights = Eigen::VectorXd::Zero(size.features);
      for (Index j = 0; j < size.features; j += 8) weights(j) = 1;
      return with_weights(make_regression<double>(size), weights);
    };
    in_both_orders(suite.add(spec, make_data), ard_task)
        .against("scikit-learn", peers::scripted(peers::Script::scikit_learn, "ard"), 3);
  }
});

/// Columns of falling scale, without which so few rows could not tell the noise from the signal.
Regression<double> wide_data(Size size) {
  Regression<double> data = make_regression<double>(size);
  const Eigen::VectorXd scales =
      1 / Eigen::ArrayXd::LinSpaced(size.features, 1, static_cast<double>(size.features));
  Eigen::Map<Eigen::MatrixXd>(data.row_major.data(), size.features, size.rows).array().colwise() *=
      scales.array();
  Eigen::Map<Eigen::MatrixXd>(data.column_major.data(), size.rows, size.features) =
      features_of<Order::row_major>(data);
  return with_weights(data, Eigen::VectorXd::Ones(size.features));
}

const Job wide_job([](Suite& suite) {
  for (const Size size : suite.sizes({{500, 8000}}, {{250, 2000}})) {
    if (size.rows >= size.features) continue;
    Spec spec = batch_spec<double>("fit_wide", size);
    spec.cost.flops = one_pass<double>({size.features, size.rows}).flops;
    spec.tolerance = 5e-2;  // Here blr puts a weak prior on the ratio of the two variances.
    in_both_orders(suite.add(spec, [=] { return wide_data(size); }), wide_task)
        .against("scikit-learn", peers::scripted(peers::Script::scikit_learn, "bayesian_ridge"),
                 size.features >= 8000 ? Target(50) : Target());
  }
});

}  // namespace

Task fit_task(const Regression<double>& data, Order order) {
  return tuning_task(data, order, [](const auto&... all) { return fit(all...); });
}

Task predict_task(const Regression<double>& data, Order order) {
  return with_features(data, order, [&](auto x) {
    auto fitted = fit(Affine<>(x.cols()), x, targets_of(data), textbook);
    return predict_batch_task<true>(std::move(fitted.model), decltype(x)(x));
  });
}

}  // namespace blr::bench
