#pragma once

// Random sequences of calls. Each learner has oracles beside it, one for each target, which get
// every call that it accepts.

#include <Eigen/SparseCore>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "blr/blr.hpp"
#include "blr/io.hpp"
#include "blr/models/wide_regression.hpp"
#include "stress/queries.hpp"

namespace stress {

using Steps = std::vector<std::string>;

/// Calls `use` with the blr prior that has these values.
template <bool HasIntercept, class Use>
auto with_prior(PriorKind kind, const PriorValues& values, const Use& use) {
  const auto finish = [&](const auto& prior) {
    if constexpr (HasIntercept) {
      if (values.flat > 0) return use(prior.with_flat_intercept());
    }
    return use(prior);
  };
  const VectorXd diagonal = values.matrix.diagonal();
  switch (kind) {
    case PriorKind::covariance:
      return finish(blr::prior::covariance(values.mean, values.matrix));
    case PriorKind::precision:
      return finish(blr::prior::precision(values.mean, values.matrix));
    case PriorKind::diagonal:
      return finish(blr::prior::diagonal_variance(values.mean, diagonal));
    case PriorKind::sparse:
      return finish(blr::prior::sparse_variance(diagonal));
    case PriorKind::isotropic_variance:
      return finish(blr::prior::isotropic_variance(diagonal(0)));
    case PriorKind::isotropic_precision:
      return finish(blr::prior::isotropic_precision(diagonal(0)));
    default:
      return use(blr::prior::flat());
  }
}

/// A world, a prior and a noise for models of these types.
template <class Scalar, class Map, class Noise>
struct Setting {
  static constexpr bool has_intercept = blr::has_intercept<Map>;
  static constexpr bool is_float = std::same_as<Scalar, float>;

  Steps& steps;
  Random& random;
  Index targets = 1;
  PriorKind kind = static_cast<PriorKind>(random.between(0, 6));
  World world{random, any_size(), has_intercept, is_float, targets};
  Map map{world.size - (has_intercept ? 1 : 0)};
  NoiseValues noise = any_noise();
  PriorValues prior = world.prior(kind, noise.prior_scale());

  /// `leading` are the constructor's arguments before the prior.
  template <class Model, class... Leading>
  Model make(Leading... leading) {
    steps.push_back(text("D = ", world.size, ", prior ", static_cast<int>(kind), ", flat ",
                         prior.flat, ", hard ", world.is_hard, ", noise ", world.noise,
                         ", noise shape ", noise.shape, ", y in ", world.target_unit, ", x in ",
                         world.units.transpose()));
    return with_prior<has_intercept>(kind, prior, [&]<class Prior>(const Prior& given) -> Model {
      if constexpr (std::constructible_from<Model, Leading..., Prior, Noise, Map>) {
        return Model(leading..., given, blr_noise(), map);
      }
      throw std::logic_error("the model does not take this prior");
    });
  }

  [[nodiscard]] Oracle oracle() const { return {prior, noise.prior_scale()}; }

  Noise blr_noise() {
    if constexpr (std::same_as<Noise, blr::KnownNoise>) {
      return random.pick({blr::noise::variance(noise.variance),
                          blr::noise::stddev(std::sqrt(Exact{noise.variance})),
                          blr::noise::precision(1 / Exact{noise.variance})});
    } else {
      return noise.shape == 0 ? blr::noise::jeffreys()
                              : blr::noise::inverse_gamma(noise.shape, noise.scale);
    }
  }

  Index any_size() {
    if (blr::fixed_size<Map> != blr::Dynamic) return blr::fixed_size<Map>;
    const Index most = random.chance(0.9) ? 9 : random.pick({20, 20, 20, 36, 36, 70});
    return random.between(has_intercept ? 2 : 1, most);
  }

  NoiseValues any_noise() {
    const double variance = world.noise_variance();
    if (std::same_as<Noise, blr::KnownNoise>) return {true, variance};
    const double shape = random.chance(0.4) ? 0 : random.power_of_ten(-2, 2);
    return {false, 1, shape, shape * variance};
  }

  /// For rotations, reflections, one Gram matrix, and two or three stretches.
  Index any_batch_size() {
    const Index longest = world.size < 6 && random.chance(0.2) ? 9000 : 2000;
    const auto [least, most] = random.pick<std::pair<Index, Index>>(
        {{0, 13}, {0, 13}, {14, 240}, {14, 40}, {241, 959}, {960, longest}});
    return world.size > 20 && random.chance(0.7) ? least : random.between(least, most);
  }
};

/// A model, a summary or a window, with the calls that these share.
template <class Learner, class Scalar>
struct Tracked {
  Learner learner;
  std::vector<Oracle> oracles;
  const char* name;
  World& world;
  Steps& steps;
  NoiseValues noise;
  std::vector<Rows> removable = {};

  static constexpr bool has_many_targets = requires(Learner many) { many.output(0); };

  static constexpr bool is_wide = requires(Learner wide) { wide.rank(); };

  void note(const std::string& step) { steps.push_back(text(name, ": ", step)); }

  /// The call must fail with this status, and leave every bit as it was.
  void must_refuse(Status expected, const std::function<void()>& call) {
    const auto before = blr::to_bytes(learner);
    std::string message;
    const Status status = outcome(call, &message);
    // A wide model may meet unlike columns before it meets the bad value.
    demand(status == expected || (is_wide && status == Status::digits_lost),
           text("the status is ", blr::to_string(status), ", not ", blr::to_string(expected), ". ",
                message));
    demand(blr::to_bytes(learner) == before, "a refused call changed the state");
  }

  void give_row(const Rows& row) {
    const blr::Vector<Scalar> x = inputs_of<Scalar>(world, row.features).transpose();
    const auto y = targets_of(row);
    const auto weight = blr::precision_weight(row.weights(0));
    if (world.random.chance(0.5)) return learner.update(x, y, weight);
    const Status status = learner.try_update(x, y, weight);
    if (status != Status::ok) throw blr::Error(status, "try_update");
  }

  void give_batch(const Rows& rows) {
    const auto X = inputs_of<Scalar>(world, rows.features);
    const auto Y = all_targets_of(rows);
    const auto weights = blr::precision_weight(rows.weights);
    if constexpr (std::same_as<Scalar, double>) {
      if (world.random.chance(0.3)) {
        note("as a sparse matrix");
        return learner.update_batch(Eigen::SparseMatrix<double>(X.sparseView(0, 0)), Y, weights);
      }
    }
    if (rows.weights.isOnes(0)) {
      return learner.update_batch(X, Y);
    }
    learner.update_batch(X, Y, weights);
  }

  void record(const Rows& rows) {
    for (Index k = 0; Oracle & oracle : oracles) oracle.add(rows, k++);
    for (Index i = 0; i < std::min<Index>(rows.count(), 4); ++i) removable.push_back(rows.row(i));
  }

  void add_rows() {
    const auto count = world.random.pick<Index>({1, 1, 2, world.size + 2});
    note(text("update, ", count, " times"));
    for (Index i = 0; i < count; ++i) {
      const Rows row = world.rows(1);
      give_row(row);
      record(row);
    }
  }

  void add_batch(Index count) {
    note(text("update_batch of ", count));
    const Rows rows = world.rows(count);
    const bool is_first = learner.count() == 0;
    give_batch(rows);
    record(rows);
    // The Gram route squares the condition number, within limits that the manual gives.
    for (Oracle& oracle : oracles) {
      if (count > 240 && world.is_float) oracle.narrow();
      if (count > 240) oracle.promise_only(world.is_float ? 1.5e-5 : 2e-11);
      if (is_first && world.size >= 6 && 2 * count >= 3 * world.size) oracle.promise_only(2.2e-13);
    }
  }

  /// Spoils one value of these rows, and returns the status that they deserve.
  Status spoil(Rows& rows) {
    Random& random = world.random;
    const Index i = random.pick({Index{0}, random.between(0, rows.count() - 1), rows.count() - 1});
    const Index j = random.between(world.has_intercept ? 1 : 0, world.size - 1);
    double& value = *random.pick({&rows.features(i, j), &rows.targets(i, 0), &rows.weights(i)});
    const Index way = random.between(0, world.is_float ? 2 : 3);
    note(text("spoiled in way ", way, " at row ", i, " of ", rows.count()));
    rows.weights(i) = 1;
    if (way == 0) {
      value = random.pick({std::nan(""), HUGE_VAL, -HUGE_VAL});
      return Status::not_finite;
    }
    if (way == 1) {
      rows.weights(i) = -random.power_of_ten(-60, 60);
      return Status::out_of_range;
    }
    if (way == 2) {
      rows.features.conservativeResizeLike(MatrixXd::Ones(rows.count(), world.size + 1));
      return Status::size_mismatch;
    }
    // A wide model never squares a feature that its prior or its intercept takes up.
    const bool spoils_feature = random.chance(0.5) && !is_wide;
    (spoils_feature ? rows.features(i, j) : rows.targets(i, 0)) = 1e306;
    return Status::overflow;
  }

  void add_bad_row() {
    Rows row = world.rows(1);
    const Status status = spoil(row);
    must_refuse(status, [&] { give_row(row); });
  }

  void add_bad_batch(Index count) {
    Rows rows = world.rows(count + 1);
    const Status status = spoil(rows);
    must_refuse(status, [&] { give_batch(rows); });
  }

  double any_share() {
    return world.random.pick({1.0, 0.99, 0.9, 0.5, world.is_hard ? 1e-6 : 0.1});
  }

  void forget() {
    const double kept = any_share();
    note(text("forget ", kept));
    must_refuse(Status::out_of_range, [&] { learner.forget(world.random.pick({-1.0, 1.5})); });
    learner.forget(kept);
    for (Oracle& oracle : oracles) oracle.forget(kept);
  }

  void remove() {
    if (removable.empty()) return;
    const auto place = removable.begin() + world.random.between(0, std::ssize(removable) - 1);
    const Rows& row = *place;
    const blr::Vector<Scalar> x = inputs_of<Scalar>(world, row.features).transpose();
    const auto call = [&](double weight) {
      learner.remove(x, row.targets(0), blr::precision_weight(weight));
    };
    note("remove");
    if (row.weights(0) > 0 && oracles[0].counts().has_forgotten) {
      return must_refuse(Status::unsupported, [&] { call(row.weights(0)); });
    }
    Oracle after = oracles[0];
    after.remove(row);
    const auto before = blr::to_bytes(learner);
    std::string message;
    if (outcome([&] { call(row.weights(0)); }, &message) == Status::ok) {
      oracles[0] = after;
      removable.erase(place);
      return;
    }
    note("refused");
    demand(blr::to_bytes(learner) == before, "a refused removal changed the state");
    const Expected left(after, noise, range_of<double>);
    const Exact error =
        std::max(left.qr_error(), left.qr_error_of_squares(oracles[0].solve().solution.squares));
    ++census.refusals;
    demand(qr_multiple * error > 1e-6L,
           text("a removal was refused, though QR errs by ", error, ": ", message));
  }

  void save_and_load() {
    note("save and load");
    auto bytes = blr::to_bytes(learner);
    learner = blr::load<Learner>(bytes);
    demand(blr::to_bytes(learner) == bytes, "loading changed the state");
    bytes.begin()[world.random.between(0, std::ssize(bytes) - 1)] ^= std::byte{4};
    demand(outcome([&] { learner = blr::load<Learner>(bytes); }) != Status::ok,
           "damaged bytes were loaded");
  }

 private:
  static auto targets_of(const Rows& row) {
    if constexpr (has_many_targets) {
      return VectorXd(row.targets.transpose());
    } else {
      return row.targets(0);
    }
  }

  static auto all_targets_of(const Rows& rows) {
    using Targets = std::conditional_t<has_many_targets, blr::Matrix<Scalar>, blr::Vector<Scalar>>;
    return Targets(rows.targets.cast<Scalar>());
  }
};

}  // namespace stress
