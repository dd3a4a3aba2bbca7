#pragma once

// A few rows of a matrix, for a map that keeps its inputs, cost less than a RowSource does to set
// up. They take a direct way, which gives up at anything unusual: the general one then explains it.

#include <array>
#include <concepts>
#include <cstddef>

#include "blr/batch/dense/few_rows.hpp"
#include "blr/factor/unrolled_rotations.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/state/state.hpp"

namespace blr::inline BLR_ABI::detail {

/// A table in memory, whose values cannot pass the range of Scalar unnoticed.
template <class X, class Scalar>
concept TableInMemory =
    !is_microcontroller && Table<X> && std::same_as<ReaderOf<X>, StridedReader<ElementOf<X>>> &&
    (std::same_as<ElementOf<X>, Scalar> || std::same_as<Wide<Scalar>, Scalar>);

template <class X, class Map, class Scalar>
concept InputsInMemory = KeepsInputs<Map> && TableInMemory<X, Scalar>;

template <FeatureMap Map, Number Value, Real T>
BLR_INLINE void copy_features(const StridedReader<Value>& inputs, Index i, Index features, T* to) {
  if constexpr (has_intercept<Map>) *to++ = 1;
  const Index count = features - intercepts<Map>;
  const Value* const from = inputs.column(0) + i * inputs.row_step();
  if (count > 2 * row_group && inputs.column(1) == inputs.column(0) + 1) {
    Eigen::Map<Vector<T>>(to, count) =
        Eigen::Map<const Eigen::Vector<Value, Dynamic>>(from, count).template cast<T>();
  } else {
    for_each_pack<Pack<T, 1>, is_unrolled<T, fixed_size<Map>> ? fixed_size<Map> : Dynamic>(
        0, count, [&](Index j) BLR_INLINE_LAMBDA { to[j] = static_cast<T>(inputs(i, j)); });
  }
}

template <FeatureMap Map, Number Value>
BLR_INLINE bool is_short(const StridedReader<Value>& inputs, Index features, Index most) {
  return inputs.rows() > 0 && inputs.rows() <= most && inputs.cols() + intercepts<Map> == features;
}

template <class State>
concept LearnsFewRows =
    !HasSeveralTargets<State> && requires(State state, FewRows<typename State::T>& rows) {
  state.try_learn(rows);
};

/// Returns false with nothing changed, or learns the rows with the weight 1.
template <FeatureMap Map, LearnsFewRows State, Number X, Number Y>
[[nodiscard]] BLR_INLINE bool try_learn_short(State& state, const StridedReader<X>& inputs,
                                              const StridedReader<Y>& targets) {
  using T = typename State::T;
  constexpr int size = add_sizes(fixed_size<Map>, 1);
  const Index features = state.size();
  // Unrolled rotations stay ahead of a panel for longer.
  const Index most = most_rotated_rows(features + 1) + (is_unrolled<T, size> ? 6 : 0);
  if (!is_short<Map>(inputs, features, most) || targets.rows() != inputs.rows() ||
      targets.cols() != 1) {
    return false;
  }
  const auto fill = [&](Index i, T* to) BLR_INLINE_LAMBDA {
    copy_features<Map>(inputs, i, features, to);
    to[features] = static_cast<T>(targets(i, 0));
  };
  if constexpr (is_unrolled<T, size>) {
    T squares = 0;
    for (Index i = 0; i < inputs.rows(); ++i) {
      std::array<T, std::size_t{size}> values;
      fill(i, values.data());
      T sum = 0;
      BLR_UNROLL
      for (int j = 0; j < size; ++j) sum += values.data()[j] * values.data()[j];
      squares += sum;
    }
    if (!state.has_room(inputs.rows(), squares)) return false;
    typename State::Row row(size);
    for (Index i = 0; i < inputs.rows(); ++i) {
      fill(i, row.values());
      static_cast<void>(state.learn(row, T{1}));
    }
    return true;
  } else {
    FewRows<T> rows(inputs.rows(), features + 1, fill);
    return state.try_learn(rows);
  }
}

/// Sets the fitted values and the quadratic forms from a factor with one target, if the batch is
/// short. They may not be finite.
template <FeatureMap Map, Real T, Number X>
[[nodiscard]] bool try_project_short(ConstTriangleView<T> factor, const StridedReader<X>& inputs,
                                     T* fitted, T* quadratic_forms) {
  const Index features = factor.size() - 1;
  if (!is_short<Map>(inputs, features, most_solved_rows(features + 1))) return false;
  FewRows<T> rows(inputs.rows(), features + 1, [&](Index i, T* to) BLR_INLINE_LAMBDA {
    copy_features<Map>(inputs, i, features, to);
  });
  solve_rows(factor, rows.row(0), rows.count(), features, quadratic_forms);
  for (Index i = 0; i < rows.count(); ++i) fitted[i] = 0 - rows.row(i)[features];
  return true;
}

}  // namespace blr::detail
