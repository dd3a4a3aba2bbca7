// The O(D³) calls on a trained model or summary, beside LAPACK on the same factor.

#include <memory>

#include "answer_task.hpp"
#include "blr/bench/eigen_views.hpp"
#include "identity_model.hpp"
#include "job.hpp"
#include "peers.hpp"

namespace blr::bench {
namespace {

auto posterior_of(const Regression<double>& data) {
  auto model = identity_model(data);
  model.update_batch(features_of<Order::row_major>(data), targets_of(data));
  return model.posterior();
}

Task covariance_task(const Regression<double>& data) {
  return answer_task(
      [weights = posterior_of(data)] { return Eigen::VectorXd(weights.covariance().diagonal()); });
}

Task stddev_task(const Regression<double>& data) {
  return answer_task([weights = posterior_of(data)] { return weights.stddev(); });
}

/// A pass merges the summary into a copy of itself. The answer is least squares.
Task merge_task(const Regression<double>& data) {
  const Identity<> map(data.size.features);
  Summary<double, Identity<>> all(map);
  all.update_batch(features_of<Order::row_major>(data), targets_of(data));
  const auto merged = std::make_shared<Summary<double, Identity<>>>(all);
  return {[=] { (*merged = all).merge(all); },
          [=] {
            BayesianLinearRegression<double, Identity<>> model(prior::flat(), noise::variance(1),
                                                               map);
            model.update(*merged);
            return to_answer(model.posterior().mean());
          }};
}

const Job large_factor_job([](Suite& suite) {
  for (const Index features : suite.features({333, 2000})) {
    const Size size{2 * features + 1, features};
    const auto add = [&](const char* job, auto task, const auto& lapack) {
      suite.add(fit_spec(job, size, 1e-9), [=] { return make_regression<double>(size); })
          .blr("double", task)
          .against("LAPACK", lapack, 1);
    };
    add("covariance", covariance_task, peers::lapack_covariance());
    add("stddev", stddev_task, peers::lapack_stddev());
    add("merge", merge_task, peers::lapack_merge());
  }
});

}  // namespace
}  // namespace blr::bench
