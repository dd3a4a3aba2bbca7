#pragma once

// From one input, as the user holds it, to its features.

#include <cmath>
#include <initializer_list>
#include <span>
#include <type_traits>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/rows/sparse_reader.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// Cutting 2.5 to the category 2 would hide a mistake.
template <class From, class To>
concept ConvertsTo = std::convertible_to<const From&, To> && !(Real<From> && std::integral<To>);

/// What a braced list means as an input.
template <FeatureMap Map, Real Scalar>
using BracedInput = std::conditional_t<TakesVector<Map>, std::initializer_list<Wide<Scalar>>,
                                       RowInput<Map, Wide<Scalar>>>;

/// Holds a number of the user's without losing digits that the map could use.
template <Real Scalar, Number Given>
using InputScalar = std::common_type_t<Scalar, std::conditional_t<Real<Given>, Given, double>>;

template <FeatureMap Map>
BLR_INLINE MaybeFault check_input_size(const Map& map, const char* subject, Index size) {
  const Index expected = input_size(map);
  if (expected == Dynamic) return std::nullopt;
  return check_size(subject, size, "it must equal the map's input size,", expected);
}

}  // namespace detail

/// One input for this map: a number, a vector, or what converts to the map's own Input.
template <class X, class Map>
concept InputFor = (detail::TakesNumber<Map> && Number<X>) ||
                   (detail::TakesVector<Map> &&
                    (Numbers<X> || Number<X> || detail::SparseVector<X>)) ||
                   (detail::TakesObject<Map> && detail::ConvertsTo<X, typename Map::Input>);

namespace detail {

/// All that is asked of an input of weight 0, whose values are never read.
template <FeatureMap Map, InputFor<Map> X>
BLR_INLINE MaybeFault check_input_shape([[maybe_unused]] const Map& map,
                                        [[maybe_unused]] const X& x) {
  if constexpr (!TakesVector<Map>) {
    return std::nullopt;
  } else if constexpr (Number<X>) {
    return check_input_size(map, "the size of x", 1);
  } else if constexpr (SparseVector<X>) {
    return check_input_size(map, "the size of x", x.size());
  } else {
    if (const MaybeFault fault = check_is_vector("x", x)) return fault;
    return check_input_size(map, "the size of x", as_eigen(x).size());
  }
}

template <FeatureMap Map, Numbers X, Real T>
BLR_INLINE MaybeFault evaluate_vector(const Map& map, const X& x, T* features) {
  if (const MaybeFault fault = check_input_shape(map, x)) return fault;
  if constexpr (KeepsInputs<Map>) {
    if constexpr (has_intercept<Map>) *features++ = 1;
    copy_vector(x, features);
    return std::nullopt;
  } else {
    using In = InputScalar<T, ElementOf<X>>;
    const Index size = as_eigen(x).size();
    Scratch<In> memory(size);
    copy_vector(x, memory.data());
    const ConstBlock<In> input = read_only(block_at(memory.data(), 1, size, 1));
    for (Index j = 0; j < size; ++j) {
      if (!std::isfinite(input(0, j)) && reads_input(map, j)) {
        return check_finite("x", input(0, j))->at(j);
      }
    }
    return evaluate_block(map, input, block_at(features, 1, feature_count(map), 1));
  }
}

template <FeatureMap Map, InputFor<Map> X, Real T>
BLR_INLINE MaybeFault evaluate_input(const Map& map, const X& x, T* features) {
  const Block<T> row = block_at(features, 1, feature_count(map), 1);
  if constexpr (TakesObject<Map>) {
    if constexpr (std::same_as<X, typename Map::Input>) {
      return evaluate_block(map, std::span<const X>(&x, 1), row);
    } else {
      return evaluate_input(map, static_cast<typename Map::Input>(x), features);
    }
  } else if constexpr (TakesNumber<Map>) {
    const auto input = static_cast<InputScalar<T, X>>(x);
    if (!std::isfinite(input)) return check_finite("x", input);
    return evaluate_block(map, block_at(&input, 1, 1, 1), row);
  } else if constexpr (Number<X>) {
    return evaluate_vector(map, Eigen::Matrix<X, 1, 1>::Constant(x), features);
  } else if constexpr (SparseVector<X>) {
    if (const MaybeFault fault = check_input_shape(map, x)) return fault;
    const auto reader = make_reader(x, true);
    if (const MaybeFault fault = reader.check_indices("x")) return fault;
    return evaluate_vector(map, reader.dense_column(), features);
  } else {
    return evaluate_vector(map, x, features);
  }
}

/// Writes φ(x) to `features`. They may hold NaN or infinity: callers see that in a sum that they
/// need anyway, and then ask `find_bad_feature`.
template <FeatureMap Map, InputFor<Map> X, Real T>
BLR_INLINE MaybeFault evaluate_one(const Map& map, const X& x, T* features) {
  const MaybeFault fault = evaluate_input(map, x, features);
  if (!fault) return std::nullopt;
  // The row of a block of one says nothing.
  return fault->status == Status::not_finite ? fault : fault->at(-1);
}

/// The first feature that is not finite, named as the user knows it. `row` is its place in a batch.
template <FeatureMap Map, Real T>
BLR_COLD MaybeFault find_bad_feature(const T* features, Index size, Index step, Index row = -1) {
  constexpr Index skipped = KeepsInputs<Map> && has_intercept<Map> ? 1 : 0;
  const char* input_name = row < 0 ? "x" : "X";
  for (Index j = 0; j < size; ++j) {
    if (const auto fault =
            check_finite(KeepsInputs<Map> ? input_name : "feature", features[j * step])) {
      return row < 0 ? fault->at(j - skipped) : fault->at(row, j - skipped);
    }
  }
  return std::nullopt;
}

}  // namespace detail
}  // namespace blr
