// Fits with autocorrelated and with heavy-tailed noise, beside nlme and MASS.

#include "answer_task.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"
#include "simulated.hpp"

namespace blr::bench {
namespace {

/// Slopes of 1, and the noise `draw_noise(draws)`.
Regression<double> plane_with_noise(Size size, auto draw_noise) {
  return simulate(size, [&](std::span<double> row, Draws& draws) {
    double target = draw_noise(draws);
    for (double& x : row) target += x = draws.normal();
    return target;
  });
}

Task noisy_task(const Regression<double>& data, Order order, auto noise) {
  return with_features(data, order, [&](auto x) {
    return answer_task([x, y = targets_of(data), noise] {
      return fit(Affine<>(x.cols()), x, y, noise).model.posterior().mean().eval();
    });
  });
}

Task autocorrelated_task(const Regression<double>& data, Order order) {
  return noisy_task(data, order, noise::autocorrelated());
}

Task student_task(const Regression<double>& data, Order order) {
  return noisy_task(data, order, noise::student_t());
}

const Job autocorrelated_job([](Suite& suite) {
  for (const Size size : suite.sizes({{150, 2}, {2000, 10}}, {{150, 2}})) {
    if (size.rows > 10'000 || size.rows < 4 * size.features) continue;  // nlme keeps N² numbers.
    const auto make_data = [=] {
      return plane_with_noise(size, [last = 0.0](Draws& draws) mutable {
        return last = 0.75 * last + draws.normal() / 2;
      });
    };
    // nlme does not shrink the slopes.
    in_both_orders(suite.add(fit_spec("autocorrelated", size, 1e-2), make_data),
                   autocorrelated_task)
        .against("nlme", peers::scripted(peers::Script::r, "gls"), 20);
  }
});

const Job student_job([](Suite& suite) {
  for (const Size size : suite.sizes({{150, 2}, {2000, 10}, {50'000, 20}}, {{2000, 10}})) {
    if (size.features > 100 || size.rows < 4 * size.features) continue;
    const auto make_data = [=] {
      return plane_with_noise(
          size, [](Draws& draws) { return draws.normal() * (draws.uniform() < 0.1 ? 10 : 0.3); });
    };
    // The two weigh the rows differently, by a part of the standard error.
    in_both_orders(suite.add(fit_spec("student_t", size, 5e-2), make_data), student_task)
        .against("MASS", peers::scripted(peers::Script::r, "rlm"), 5);
  }
});

}  // namespace
}  // namespace blr::bench
