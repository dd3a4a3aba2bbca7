// Additive and mixed models, from the table to the tuned model, beside mgcv and lme4.

#include <cmath>
#include <numbers>
#include <vector>

#include "answer_task.hpp"
#include "blr/blr.hpp"
#include "job.hpp"
#include "peers.hpp"
#include "shared_tasks.hpp"
#include "simulated.hpp"

namespace blr::bench {
namespace {

/// Waves of several frequencies, and every fourth input without effect.
Regression<double> additive_data(Size size) {
  return simulate(size, [](std::span<double> row, Draws& draws) {
    double target = draws.normal();
    for (int j = 0; double& x : row) {
      x = draws.uniform();
      target += std::sin((++j % 4) * std::numbers::pi * x);
    }
    return target;
  });
}

Task additive_task(const Regression<double>& data, Order order) {
  return with_features(data, order, [y = targets_of(data)](auto x) {
    return answer_task([x, y] {
      const auto fitted = fit(Terms::additive(x), x, y);
      return fitted.model.latent_batch(x.topRows(100)).mean().eval();
    });
  });
}

const Job additive_job([](Suite& suite) {
  for (const Size size : suite.sizes({{1000, 8}, {100'000, 8}, {1'000'000, 8}}, {{1000, 8}})) {
    if (size.features > 50 || size.rows < 100) continue;
    // The splines and the rules for their variances differ, by a part of the standard error.
    in_both_orders(suite.add(fit_spec("additive", size, 5e-2), [=] { return additive_data(size); }),
                   additive_task)
        .against("mgcv", peers::scripted(peers::Script::r, "bam"), size.rows < 10'000 ? 4 : 8);
  }
});

/// Students who rate lecturers, in the shape of lme4's InstEval: a flag and two crossed factors.
/// Each student meets lecturers near a place of their own, and now and then any.
Regression<double> crossed_data(Size size) {
  const Index lecturers = size.features * 11 / 40;
  const Index students = size.features - lecturers;
  Draws levels;
  std::vector<double> effects(static_cast<std::size_t>(size.features));
  for (double& effect : effects) effect = levels.normal();
  return simulate({size.rows, 3}, [&](std::span<double> row, Draws& draws) {
    const double place = draws.uniform();
    const double near = std::fmod(place + draws.uniform() / 14, 1);
    const auto student = static_cast<Index>(place * static_cast<double>(students));
    const auto lecturer = static_cast<Index>((draws.uniform() < 0.8 ? near : draws.uniform()) *
                                             static_cast<double>(lecturers));
    row[0] = draws.uniform() < 0.4 ? 1 : 0;
    row[1] = static_cast<double>(student);
    row[2] = static_cast<double>(lecturer);
    return 3 - row[0] / 10 + effects.data()[student] / 3 + effects.data()[students + lecturer] / 2 +
           1.2 * draws.normal();
  });
}

Task crossed_task(const Regression<double>& data, Order order) {
  return with_features(data, order, [y = targets_of(data)](auto x) {
    return answer_task([x, y] {
      const Terms terms(x, {term::linear(0), term::random(1), term::random(2)});
      const auto fitted = fit(terms, x, y, {.evidence_maximum = true});
      return Answer{fitted.terms[1].prior_variance, fitted.terms[2].prior_variance,
                    fitted.noise_variance};
    });
  });
}

const Job crossed_job([](Suite& suite) {
  for (const Size size : suite.sizes({{10'000, 500}, {73'421, 4100}}, {{10'000, 500}})) {
    if (size.features < 20 || size.rows < 2 * size.features) continue;
    in_both_orders(suite.add(fit_spec("crossed", size, 1e-3), [=] { return crossed_data(size); }),
                   crossed_task)
        .against("lme4", peers::scripted(peers::Script::r, "lmer"), 2);
  }
});

}  // namespace
}  // namespace blr::bench
