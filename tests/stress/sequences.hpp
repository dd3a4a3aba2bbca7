#pragma once

// A random sequence of calls for each kind of model.

#include <algorithm>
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

/// The rows are well conditioned, so their sums of products keep the digits of a Gram matrix.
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
  summary.oracles[0].promise_only(2e-11);
}

template <class Scalar, class Map, class Noise>
auto any_summary(Setting<Scalar, Map, Noise>& setting, bool forgets) {
  using Summary = blr::Summary<Scalar, Map>;
  World& world = setting.world;
  Random& random = setting.random;
  Tracked<Summary, Scalar> summary{
      Summary(setting.map), {Oracle(world.size)}, "summary", world, setting.steps, {false}};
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
      setting.template make<Model>(), {setting.oracle()}, "model", world, steps, setting.noise};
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
    return Expected(oracle, setting.noise, range_of<Scalar>).is_plain();
  };
  const auto forget_along = [&] {
    if (!is_plain()) return;
    const Rows row = world.rows(1);
    const double kept = std::max(model.any_share(), 0.1);
    // Where the data know next to nothing beside the prior, a model may forget less.
    Oracle after = oracle;
    if (after.forget_along(row.features.transpose(), kept) < 1e-6L) return;
    model.note(text("forget_along ", kept));
    const blr::Vector<Scalar> x = inputs_of<Scalar>(world, row.features).transpose();
    model.must_refuse(Status::out_of_range, [&] { model.learner.forget_along(x, -1); });
    model.learner.forget_along(x, kept);
    oracle = after;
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
    model.noise = setting.noise;
    model.removable.clear();
  };
  const auto look_at_prior = [&] {
    model.note("prior");
    const Expected expected(without_data, setting.noise, range_of<Scalar>);
    const VectorXd x = VectorXd::Unit(world.size, random.between(0, world.size - 1));
    expected.ask("prior", expected.on_posterior(), x.transpose(), [&] {
      const auto weight = model.learner.prior().transformed(x.transpose()).marginal(0);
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
      std::vector<Oracle>(static_cast<std::size_t>(setting.targets), setting.oracle()),
      "model",
      world,
      steps,
      setting.noise};
  const auto batch_size = [&] { return std::min<Index>(setting.any_batch_size(), 1100); };
  const auto look = [&] {
    const Index k = random.between(0, setting.targets - 1);
    const Oracle& oracle = model.oracles.begin()[k];
    examine<double>(model.learner.output(k), oracle, setting.noise, world);
    const Expected expected(oracle, setting.noise, range_of<double>);
    const MatrixXd features = world.rows(2).features;
    const MatrixXd inputs = inputs_of<double>(world, features);
    const VectorXd x = features.row(1);
    expected.ask("predict", expected.on_posterior(), features, [&] {
      for (const auto& next : {model.learner.predict(VectorXd(inputs.row(1)))[k],
                               model.learner.predict_batch(inputs).begin()[k][1]}) {
        expected.check_mean("predict", x, next.mean());
        expected.check_spread("predict", x, x, 1, square(next.scale()));
      }
      expected.check_mean("mean", VectorXd::Unit(world.size, 0), model.learner.mean()(0, k));
    });
  };
  wander(
      world,
      {[&] { model.add_rows(); }, [&] { model.add_rows(); }, [&] { model.add_batch(batch_size()); },
       [&] { model.add_bad_row(); }, [&] { model.add_bad_batch(batch_size()); },
       [&] { model.forget(); }, [&] { model.save_and_load(); }},
      look);
}

/// The sizes on which the manual's limits for a wide model depend.
struct Imbalance {
  double of_rows = 1;     ///< the most that an entry exceeds the median of its column
  double of_columns = 1;  ///< the largest column over the smallest, in units of their priors

  Imbalance(const std::vector<Rows>& rows, const PriorValues& prior) {
    std::vector<double> reaches;
    for (Index j = prior.flat; j < prior.mean.size(); ++j) {
      std::vector<double> sizes;
      for (const Rows& batch : rows) {
        for (const double value : batch.features.col(j)) sizes.push_back(std::abs(value));
      }
      std::erase(sizes, 0);
      if (sizes.empty() || prior.matrix(j, j) == 0) continue;
      std::ranges::sort(sizes);
      of_rows = std::max(of_rows, sizes.back() / sizes[(sizes.size() - 1) / 2]);
      reaches.push_back(sizes.back() *
                        std::pow(prior.matrix(j, j), prior.is_precision ? -0.5 : 0.5));
    }
    if (!reaches.empty()) of_columns = std::ranges::max(reaches) / std::ranges::min(reaches);
  }
};

template <class Map, class Noise>
void wide_sequence(Random& random, Steps& steps) {
  using Model = blr::WideRegression<double, Map, Noise>;
  const auto kind = random.pick({PriorKind::diagonal, PriorKind::sparse,
                                 PriorKind::isotropic_variance, PriorKind::isotropic_precision});
  Setting<double, Map, Noise> setting{steps, random, 1, kind};
  World& world = setting.world;
  Tracked<Model, double> model{
      setting.template make<Model>(), {setting.oracle()}, "model", world, steps, setting.noise};
  const auto batch_size = [&] {
    return random.between(0, random.pick<Index>({2, world.size, 70}));
  };
  std::vector<Rows> given;
  const auto learn = [&](Index count) {
    model.note(text("update with ", count, " rows"));
    const Rows rows = world.rows(count);
    // A basis cannot put a late row before those of earlier updates, as pivoting would. The manual
    // promises 12 digits, less k where one row is 10ᵏ times the others.
    given.push_back(rows);
    const Imbalance imbalance(given, setting.prior);
    model.oracles[0].coarsen(std::max(1e-12 / qr_multiple, 0x1p-52 * imbalance.of_rows));
    Oracle after = model.oracles[0];
    after.add(rows);
    const auto before = blr::to_bytes(model.learner);
    std::string message;
    const Status status =
        outcome([&] { count == 1 ? model.give_row(rows) : model.give_batch(rows); }, &message);
    if (status == Status::ok) return model.record(rows);
    const Exact error = Expected(after, setting.noise, range_of<double>).qr_error(rows.features);
    // The documented limits are 3e21 and 1e9, once a flat intercept has taken up any offsets.
    const bool is_past_limits = imbalance.of_columns > (setting.prior.flat > 0 ? 1e16 : 3e21) ||
                                (setting.prior.flat > 0 && imbalance.of_rows > 1e4);
    ++(has_failed(error) ? census.refusals : census.limits);
    demand(status == Status::digits_lost && (is_past_limits || has_failed(error)),
           text("valid rows were refused, though QR errs by ", error, ": ", message));
    demand(blr::to_bytes(model.learner) == before, "refused rows changed the state");
    given.pop_back();
  };
  wander(world,
         {[&] { learn(1); }, [&] { learn(1); }, [&] { learn(batch_size()); },
          [&] { model.add_bad_row(); }, [&] { model.add_bad_batch(batch_size()); },
          [&] { model.save_and_load(); }},
         [&] { examine<double>(model.learner, model.oracles[0], setting.noise, world); });
}

/// Adds and removes the rows that a window may have downdated. A row that dwarfs those that are
/// left gets no such allowance: the window must have been fitted afresh without it.
inline void pass_through(const std::vector<Rows>& dropped, Oracle& oracle,
                         const NoiseValues& noise) {
  const Expected left(oracle, noise, range_of<double>);
  if (left.truth().is_singular) return;
  const Solution& is = left.truth().solution;
  const Exact squares = left.count() == 0 ? left.truth().target_squares
                                          : is.squares + square(64 * range_of<double>.epsilon) *
                                                             left.truth().target_squares;
  const Exact most = 1e6L * (squares + (noise.is_known ? noise.variance : 2 * noise.scale));
  for (const Rows& row : dropped) {
    const VectorXd x = row.features.transpose();
    const Exact weight = row.weights(0);
    if (weight * is.whiten(x).squaredNorm() > 1e6L) continue;
    if (weight * square(row.targets(0) - is.fitted(x)) > most) continue;
    oracle.add(row);
    oracle.remove(row);
  }
}

template <class Scalar, class Map, class Noise>
void window_sequence(Random& random, Steps& steps) {
  using Model = blr::BayesianLinearRegression<Scalar, Map, Noise>;
  Setting<Scalar, Map, Noise> setting{steps, random};
  World& world = setting.world;
  const auto length = random.pick<Index>({1, world.size, world.size + 1, 3 * world.size + 5});
  Tracked<blr::SlidingWindow<Model>, Scalar> window{
      {setting.template make<Model>(), length}, {}, "window", world, steps, setting.noise};
  std::deque<Rows> held;
  std::vector<Rows> dropped;  // since the last refit that is certain
  const auto slide = [&] {
    const Index count = random.between(1, length + 1);
    window.note(text("update, ", count, " times, at length ", length));
    for (Index i = 0; i < count; ++i) {
      const Rows row = world.rows(1);
      window.give_row(row);
      if (row.weights(0) > 0) held.push_back(row);
      if (std::ssize(held) <= length) continue;
      dropped.push_back(held.front());
      held.pop_front();
      if (std::ssize(dropped) == length) dropped.clear();
    }
  };
  const Oracle empty = setting.oracle();
  wander(world,
         {slide, slide, slide, [&] { window.add_bad_row(); }, [&] { window.save_and_load(); }},
         [&] {
           Oracle oracle = empty;
           for (const Rows& row : held) oracle.add(row);
           pass_through(dropped, oracle, setting.noise);
           examine<Scalar>(window.learner.model(), oracle, setting.noise, world);
         });
}

}  // namespace stress
