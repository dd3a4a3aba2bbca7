#pragma once

// A feature map turns an input x into D numbers φ(x). It is a copyable type with:
//
//   using Input = ...;             a floating-point type, an Eigen vector of one, AnyNumber,
//                                  AnyVector, or any other type, such as int or a struct
//   static constexpr int fixed_size = D;    or    Index size() const;
//
// and at least one of three forms. The row form returns a plain vector of D numbers:
//
//   std::array<double, 3> operator()(const Input& x) const;
//
// The block form fills one row of `features` for each input, and can vectorise across rows. It
// returns nothing, or a MaybeFault whose row counts from the start of the block:
//
//   template <Real T> void evaluate(ConstBlock<T> inputs, Block<T> features) const;
//   template <Real T> void evaluate(std::span<const Input> inputs, Block<T> features) const;
//
// The first is for numbers (one column) and vectors, which arrive finite and of the right size; T
// is Input's scalar if it names one. The second is for every other Input. The sparse form takes
// the same inputs, and calls `features.add(row, column, value)` for what is not zero:
//
//   template <Real T> void list_non_zeros(ConstBlock<T> inputs, NonZeros<T>& features) const;
//
// Optional members:
//
//   static constexpr bool has_intercept = true;    feature 0 is the constant 1
//   static constexpr bool mostly_zero = true;      long batches should try the sparse route
//   static constexpr bool thread_safe = true;      several threads may call it at once
//   static constexpr bool unitless = true;         fits never rescale its features
//   Index input_size() const;                      the length of a vector input
//   bool reads_input(Index j) const;               if false, entry j may arrive as NaN or infinity
//
// `check_feature_map` in conformance.hpp tests a map against these rules.

#include <concepts>
#include <span>
#include <type_traits>

#include "blr/core/block.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/thread_safe.hpp"
#include "blr/core/types.hpp"
#include "blr/features/non_zeros.hpp"

namespace blr::inline BLR_ABI {

/// The Input of a map that works in the wider of the model's scalar and the data's.
struct AnyNumber {};
struct AnyVector {};

namespace detail {

template <class Input>
concept RealVector = EigenDense<Input> && Real<typename Input::Scalar> &&
    static_cast<bool>(Input::IsVectorAtCompileTime);

template <class Map>
concept TakesNumber = Real<typename Map::Input> || std::same_as<typename Map::Input, AnyNumber>;

template <class Map>
concept TakesVector =
    RealVector<typename Map::Input> || std::same_as<typename Map::Input, AnyVector>;

template <class Map>
concept TakesObject = !TakesNumber<Map> && !TakesVector<Map>;

template <class Input, Real Otherwise>
constexpr auto scalar_of_input() {
  if constexpr (Real<Input>) {
    return Input{};
  } else if constexpr (RealVector<Input>) {
    return typename Input::Scalar{};
  } else {
    return Otherwise{};
  }
}

/// The scalar in which a map works: its Input's, if that names one.
template <class Map, Real Otherwise>
using MapScalar = decltype(scalar_of_input<typename Map::Input, Otherwise>());

/// What the row form is called with.
template <class Map, Real T>
using RowInput = std::conditional_t<std::same_as<typename Map::Input, AnyNumber>, T,
                                    std::conditional_t<std::same_as<typename Map::Input, AnyVector>,
                                                       Vector<T>, typename Map::Input>>;

/// What the block form is called with.
template <class Map, Real T>
using BlockInput = std::conditional_t<TakesObject<Map>, std::span<const typename Map::Input>,
                                      ConstBlock<MapScalar<Map, T>>>;

/// An Eigen expression is not plain: it may refer to variables that died with the call.
template <class Result>
concept PlainFeatures = Number<Result> ||
    (EigenDense<Result> ? std::derived_from<Result, Eigen::PlainObjectBase<Result>>
                        : Numbers<Result>);

template <class Map, class T = double>
concept HasRowForm = std::invocable < const Map&,
        const RowInput<Map, T>
& > &&PlainFeatures<std::remove_cvref_t<std::invoke_result_t<const Map&, const RowInput<Map, T>&>>>;

template <class Map, class T = double>
concept HasBlockForm = requires(const Map map, BlockInput<Map, T> inputs,
                                Block<MapScalar<Map, T>> features) {
  map.evaluate(inputs, features);
};

template <class Map, class T = double>
concept HasSparseForm = requires(const Map map, BlockInput<Map, T> inputs,
                                 NonZeros<MapScalar<Map, T>> features) {
  map.list_non_zeros(inputs, features);
};

template <class Map>
concept HasInputType = requires {
  typename Map::Input;
};

template <class Map>
concept HasFixedSize = (Map::fixed_size != Dynamic);

template <class Map>
concept HasSize = HasFixedSize<Map> || requires(const Map map) {
  { map.size() } -> std::integral;
};

/// The features are the inputs, after the intercept if there is one, so no map need be called.
template <class Map>
concept KeepsInputs = Map::keeps_inputs;

template <class Map>
concept MostlyZero = Map::mostly_zero;

}  // namespace detail

template <class Map>
concept FeatureMap = std::is_copy_constructible_v<Map> && detail::HasInputType<Map> &&
    detail::HasSize<Map> &&
    (detail::HasRowForm<Map> || detail::HasBlockForm<Map> || detail::HasSparseForm<Map>);

/// A map of numbers or of vectors.
template <class Map>
concept NumericFeatureMap = FeatureMap<Map> && !detail::TakesObject<Map>;

template <FeatureMap Map>
inline constexpr bool has_intercept = requires {
  requires Map::has_intercept;
};

/// The number of features if it is known at compile time, or else Dynamic.
template <FeatureMap Map>
inline constexpr int fixed_size = [] {
  if constexpr (detail::HasFixedSize<Map>) {
    return static_cast<int>(Map::fixed_size);
  } else {
    return Dynamic;
  }
}();

template <FeatureMap Map>
constexpr Index feature_count(const Map& map) {
  if constexpr (detail::HasFixedSize<Map>) {
    return Map::fixed_size;
  } else {
    return static_cast<Index>(map.size());
  }
}

/// The numbers in one input, or Dynamic if the map does not say.
template <FeatureMap Map>
constexpr Index input_size(const Map& map) {
  if constexpr (detail::TakesNumber<Map>) {
    return 1;
  } else if constexpr (requires { map.input_size(); }) {
    return static_cast<Index>(map.input_size());
  } else if constexpr (detail::RealVector<typename Map::Input>) {
    return Map::Input::SizeAtCompileTime;
  } else {
    return Dynamic;
  }
}

namespace detail {

template <FeatureMap Map>
inline constexpr int intercepts = has_intercept<Map> ? 1 : 0;

/// Whether entry j of a vector input affects the features.
template <FeatureMap Map>
bool reads_input(const Map& map, [[maybe_unused]] Index j) {
  if constexpr (requires { map.reads_input(j); }) {
    return map.reads_input(j);
  } else {
    return true;
  }
}

/// The features other than the intercept.
template <FeatureMap Map>
constexpr Index varying_count(const Map& map) {
  return feature_count(map) - intercepts<Map>;
}

/// The Input of a map that wraps this one. It names no scalar, so nothing is rounded on the way.
template <FeatureMap Map>
using WrapperInput =
    std::conditional_t<TakesNumber<Map>, AnyNumber,
                       std::conditional_t<TakesVector<Map>, AnyVector, typename Map::Input>>;

/// The first argument of a wrapper's block form: a block of numbers, or a span of objects.
template <class Input, Real T>
using WrapperBlock =
    std::conditional_t<std::same_as<Input, AnyNumber> || std::same_as<Input, AnyVector>,
                       ConstBlock<T>, std::span<const Input>>;

}  // namespace detail
}  // namespace blr
