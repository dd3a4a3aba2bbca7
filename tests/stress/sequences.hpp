#pragma once

// A random sequence of calls for each kind of model.

#include <deque>
#include <functional>
#include <vector>

#include "stress/fits.hpp"
#include "stress/tracked.hpp"

namespace stress {

using Action = std::function<void()>;

/// Takes random actions, and looks after each. Large models take fewer.
inline void wander(World& world, std::initializer_list<Action> actions, const Action& look) {
  look();
  for (Index left = world.random.between(4, world.size > 20 ? 8 : 24); left > 0; --left) {
    world.random.pick(actions)();
    look();
  }
}

/// The rows are well conditioned, so their sums of products keep nine digits.
template <class Summary, class Scalar>
void start_from_moments(Tracked<Summary, Scalar>& summary) {
  summary.note("from_moments");
  Rows rows = summary.world.rows(3 * summary.world.size + 20);
  rows.weights.setOnes();
  const MatrixXd gram = rows.features.transpose().lazyProduct(rows.features);
  const VectorXd cross = rows.features.transpose().lazyProduct(rows.targets);
  summary.learner = Summary::from_moments(summary.learner.feature_map(), gram, cross,
                                          rows.targets.squaredNorm(), rows.count());
  summary.record(rows);
  summary.oracles[0].allow(0, 1e-9);
}

template <class Scalar, class Map, class Noise>
auto any_summary(Setting<Scalar, Map, Noise>& setting, bool forgets) {
  using Summary = blr::Summary<Scalar, Map>;
  World& world = setting.world;
  Random& random = setting.random;
  Tracked<Summary, Scalar> summary{
      Summary(setting.map), {Oracle(world.size)}, "summary", world, setting.steps};
  if (!world.is_hard && random.chance(0.2)) start_from_moments(summary);
  for (Index left = random.between(1, 4); left > 0; --left) {
    random.pick<Action>({[&] { summary.add_rows(); },
                         [&] { summary.add_batch(setting.any_batch_size()); },
                         [&] { summary.add_batch(setting.any_batch_size()); },
                         [&] { summary.add_bad_batch(setting.any_batch_size()); },
                         [&] { forgets ? summary.forget() : summary.remove(); },
                         [&] { summary.save_and_load(); }})();
  }
  return summary;
}

template <class Scalar, class Map, class Noise>
void model_sequence(Random& random, Steps& steps) {
  using Model = blr::BayesianLinearRegression<Scalar, Map, Noise>;
  Setting<Scalar, Map, Noise> setting{steps, random};
  World& world = setting.world;
  Tracked<Model, Scalar> model{
      setting.template make<Model>(), {setting.oracle()}, "model", world, steps};
  Oracle& oracle = model.oracles[0];
  Oracle without_data = oracle;
  // Forgetting ends removal, so half of the sequences go without it.
  const bool forgets = random.chance(0.5);

  const auto merge = [&] {
    auto summary = any_summary(setting, forgets);
    if (random.chance(0.5)) {
      const auto other = any_summary(setting, forgets);
      summary.note("merge");
      summary.learner.merge(other.learner);
      summary.oracles[0].merge(other.oracles[0]);
    }
    model.note("update with the summary");
    model.learner.update(summary.learner);
    oracle.merge(summary.oracles[0]);
    for (const Rows& row : summary.removable) model.removable.push_back(row);
    if constexpr (std::same_as<Scalar, double>) {
      if (world.size <= 20) examine_fit<Noise>(summary.learner, summary.oracles[0], world, steps);
    }
  };
  const auto is_plain = [&] {
    const Expected expected(oracle, setting.noise, range_of<Scalar>);
    return expected.on_posterior() == Duty::answer && expected.solution().relative_error < 1e-8L &&
           expected.noise_error() < 1e-8L * expected.noise_variance();
  };
  const auto forget_along = [&] {
    if (!is_plain()) return;
    const Rows row = world.rows(1);
    const double kept = std::max(model.any_share(), 0.1);
    model.note(text("forget_along ", kept));
    const blr::Vector<Scalar> x = inputs_of<Scalar>(world, row.features).transpose();
    model.must_refuse(Status::out_of_range, [&] { model.learner.forget_along(x, 0); });
    model.learner.forget_along(x, kept);
    oracle.forget_along(row.features.transpose(), kept);
    model.give_row(row);
    model.record(row);
  };
  const auto start_from_posterior = [&] {
    if (!is_plain()) return;
    model.note("the posterior becomes the prior");
    if constexpr (std::same_as<Noise, blr::UnknownNoise>) {
      setting.noise.shape = model.learner.noise_posterior().shape();
      setting.noise.scale = model.learner.noise_posterior().scale();
    }
    model.learner = Model(model.learner.posterior(), setting.blr_noise(), setting.map);
    oracle.make_posterior_the_prior();
    without_data = oracle;
    model.removable.clear();
  };
  const auto look_at_prior = [&] {
    model.note("prior");
    const Expected expected(without_data, setting.noise, range_of<Scalar>);
    const Vec x = Vec::Unit(world.size, random.between(0, world.size - 1));
    expected.ask("prior", expected.on_posterior(), x.transpose(), [&] {
      const auto weight =
          model.learner.prior().transformed(x.transpose().cast<double>()).marginal(0);
      expected.check_mean("prior", x, weight.mean());
      expected.check_spread("prior", x, x, 0, square(weight.scale()));
    });
  };

  wander(world,
         {[&] { model.add_rows(); }, [&] { model.add_rows(); }, [&] { model.add_rows(); },
          [&] { model.add_batch(setting.any_batch_size()); },
          [&] { model.add_batch(setting.any_batch_size()); }, [&] { model.add_bad_row(); },
          [&] { model.add_bad_batch(setting.any_batch_size()); }, [&] { model.remove(); },
          [&] { forgets ? model.forget() : model.remove(); },
          [&] { forgets ? forget_along() : model.remove(); }, [&] { model.save_and_load(); }, merge,
          start_from_posterior, look_at_prior},
         [&] { examine<Scalar>(model.learner, oracle, setting.noise, world); });
}

template <class Map, class Noise>
void many_targets_sequence(Random& random, Steps& steps) {
  using Model = blr::MultiOutputRegression<double, Map, Noise>;
  Setting<double, Map, Noise> setting{steps, random, random.pick({1, 2, 3, 10})};
  World& world = setting.world;
  Tracked<Model, double> model{
      setting.template make<Model>(setting.targets),
      std::vector<Oracle>(static_cast<std::size_t>(setting.targets), setting.oracle()), "model",
      world, steps};
  const auto batch_size = [&] { return std::min<Index>(setting.any_batch_size(), 1100); };
  const auto look = [&] {
    const Index k = random.between(0, setting.targets - 1);
    const Oracle& oracle = model.oracles.begin()[k];
    examine<double>(model.learner.output(k), oracle, setting.noise, world);
    const Expected expected(oracle, setting.noise, range_of<double>);
    const MatrixXd features = world.rows(2).features;
    const MatrixXd inputs = inputs_of<double>(world, features);
    const Vec x = features.row(1).cast<Exact>();
    expected.ask("predict", expected.on_posterior(), features.cast<Exact>(), [&] {
      for (const auto& next : {model.learner.predict(VectorXd(inputs.row(1)))[k],
                               model.learner.predict_batch(inputs).begin()[k][1]}) {
        expected.check_mean("predict", x, next.mean());
        expected.check_spread("predict", x, x, 1, square(next.scale()));
      }
      expected.check_mean("mean", Vec::Unit(world.size, 0), model.learner.mean()(0, k));
    });
  };
  wander(
      world,
      {[&] { model.add_rows(); }, [&] { model.add_rows(); }, [&] { model.add_batch(batch_size()); },
       [&] { model.add_bad_row(); }, [&] { model.add_bad_batch(batch_size()); },
       [&] { model.forget(); }, [&] { model.save_and_load(); }},
      look);
}

template <class Map, class Noise>
void wide_sequence(Random& random, Steps& steps) {
  using Model = blr::WideRegression<double, Map, Noise>;
  const auto kind = random.pick({PriorKind::diagonal, PriorKind::sparse,
                                 PriorKind::isotropic_variance, PriorKind::isotropic_precision});
  Setting<double, Map, Noise> setting{steps, random, 1, kind};
  World& world = setting.world;
  Tracked<Model, double> model{
      setting.template make<Model>(), {setting.oracle()}, "model", world, steps};
  model.oracles[0].allow_rotation();
  const auto batch_size = [&] {
    return random.between(0, random.pick<Index>({2, world.size, 70}));
  };
  // It may refuse columns whose sizes are too far apart for one basis, and under a flat intercept a
  // row that is 1e9 times the earlier ones.
  const auto learn = [&](Index count) {
    model.note(text("update with ", count, " rows"));
    const Rows rows = world.rows(count);
    Oracle after = model.oracles[0];
    after.add(rows);
    const auto before = blr::to_bytes(model.learner);
    const Status status =
        outcome([&] { count == 1 ? model.give_row(rows) : model.give_batch(rows); });
    if (status == Status::ok) return model.record(rows);
    const Solution solution = after.solve();
    const Exact limit = after.flat() > 0 ? 1e8L : 1e15L;
    demand(status == Status::digits_lost && (solution.is_singular || solution.condition > limit),
           text("valid rows were refused with ", blr::to_string(status)));
    demand(blr::to_bytes(model.learner) == before, "refused rows changed the state");
  };
  wander(world,
         {[&] { learn(1); }, [&] { learn(1); }, [&] { learn(batch_size()); },
          [&] { model.add_bad_row(); }, [&] { model.add_bad_batch(batch_size()); },
          [&] { model.save_and_load(); }},
         [&] { examine<double>(model.learner, model.oracles[0], setting.noise, world); });
}

template <class Scalar, class Map, class Noise>
void window_sequence(Random& random, Steps& steps) {
  using Model = blr::BayesianLinearRegression<Scalar, Map, Noise>;
  Setting<Scalar, Map, Noise> setting{steps, random};
  World& world = setting.world;
  const auto length = random.pick<Index>({1, world.size, world.size + 1, 3 * world.size + 5});
  Tracked<blr::SlidingWindow<Model>, Scalar> window{
      {setting.template make<Model>(), length}, {}, "window", world, steps};
  std::deque<Rows> held;
  const auto slide = [&] {
    const Index count = random.between(1, length + 1);
    window.note(text("update, ", count, " times, at length ", length));
    for (Index i = 0; i < count; ++i) {
      const Rows row = world.rows(1);
      window.give_row(row);
      if (row.weights(0) > 0) held.push_back(row);
      if (std::ssize(held) > length) held.pop_front();
    }
  };
  const Oracle empty = setting.oracle();
  wander(world,
         {slide, slide, slide, [&] { window.add_bad_row(); }, [&] { window.save_and_load(); }},
         [&] {
           Oracle oracle = empty;
           for (const Rows& row : held) oracle.add(row);
           // A window refits before its removals have cost three digits, also of the noise's prior.
           // The losses of several directions may multiply, within the promised 1e-8.
           NoiseValues noise = setting.noise;
           noise.scale_error = 1e-9L;
           oracle.allow(1000 * range_of<double>.epsilon, 1e-9);
           examine<Scalar>(window.learner.model(), oracle, noise, world);
         });
}

}  // namespace stress
