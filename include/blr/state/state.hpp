#pragma once

// What the front end asks of a state. A state sees rows of features and targets, and never a map.

#include <concepts>
#include <type_traits>
#include <utility>

#include "blr/core/error.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// It takes rows in. After a fault, and if a source throws, nothing has changed. A fault of
/// `overflow` may stem from a value that is not finite, which the caller then looks for.
template <class State, class T = typename State::T>
concept LearningState = Real<T> && std::is_copy_constructible_v<State> &&
    requires(State state, typename State::Row& row, T weight, const RowSource<T>& rows,
             const RowCounts<T>& counts) {
  { State::max_features } -> std::convertible_to<Index>;
  { state.size() } -> std::same_as<Index>;
  { state.targets() } -> std::same_as<Index>;
  { state.row_counts() } -> std::convertible_to<RowCounts<T>>;
  { state.learn(row, weight) } -> std::same_as<MaybeFault>;
  { state.learn(rows, counts) } -> std::same_as<MaybeFault>;
};

/// It holds a prior and a noise model too, so it answers queries. Each answer has a check that must
/// pass first: `check_determined` for `gaussian`, and `check_posterior` for `posterior`, which adds
/// the scale and the shape. `prior` throws if it is improper.
/// With unknown noise it also needs `noise_posterior` and `discount`.
template <class State>
concept ModelState = LearningState<State> && GaussianView<typename State::Gaussian> &&
    requires(const State state, Index target, bool has_intercept) {
  { state.check_determined() } -> std::same_as<MaybeFault>;
  { state.gaussian() } -> std::same_as<typename State::Gaussian>;
  { state.check_posterior(target) } -> std::same_as<MaybeFault>;
  {
    state.posterior(target)
    } -> std::same_as<ScaledGaussian<typename State::Gaussian, typename State::S>>;
  { state.prior("") } -> std::same_as<ScaledGaussian<typename State::Gaussian, typename State::S>>;
  { state.check_evidence(has_intercept, target) } -> std::same_as<MaybeFault>;
  { state.log_evidence(target) } -> std::same_as<typename State::T>;
};

template <class State>
concept HasSeveralTargets = requires(const State state) {
  state.target(Index{0});
};

// The front end offers these calls if the state has them.
template <class State>
concept CanForget = requires(State state) {
  state.forget(typename State::T{});
};
template <class State>
concept CanForgetAlong =
    !HasSeveralTargets<State> && requires(State state, typename State::Row& row) {
  state.forget_along(typename State::T{}, row);
};
template <class State>
concept CanRemove = !HasSeveralTargets<State> && requires(State state, typename State::Row& row) {
  state.remove(row, typename State::T{});
};

/// A state may read batches in a narrower scalar than its own, which is faster.
template <class State, class Given>
concept LearnsRowsOf = requires(State state, const RowSource<Given>& rows) {
  state.learn(rows, state.row_counts());
};

/// One row, whose weight is a T or a CountedWeight. A state that knows only the first takes the
/// second as a batch.
template <LearningState State, std::copyable Weight>
BLR_INLINE MaybeFault learn_row(State& state, typename State::Row& row, Weight weight) {
  using T = typename State::T;
  if constexpr (requires { state.learn(row, weight); }) {
    return state.learn(row, weight);
  } else {
    const T total = weight.total();
    const T* const values = row.values();
    return state.learn(
        MatrixSource<T>(block_at(values, 1, state.size() + state.targets(), 1), &total),
        RowCounts<T>(weight.count, weight.precision));
  }
}

/// The shape of a prediction, from that of the weights. An observation has the noise's tails too.
template <ModelState State, Shape S>
BLR_INLINE S predictive_shape([[maybe_unused]] const State& state, const S& shape,
                              [[maybe_unused]] bool has_noise) {
  if constexpr (requires { state.noise().observation_shape(shape); }) {
    if (has_noise) return state.noise().observation_shape(shape);
  }
  return shape;
}

/// The state of one target: a copy if there are several.
template <LearningState State>
BLR_INLINE decltype(auto) target_of(const State& state, [[maybe_unused]] Index target) {
  if constexpr (HasSeveralTargets<State>) {
    return state.target(target);
  } else {
    return state;
  }
}

template <LearningState State>
using TargetState = std::remove_cvref_t<decltype(target_of(std::declval<const State&>(), 0))>;

}  // namespace blr::detail
