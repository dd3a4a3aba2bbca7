#pragma once

// A user's batch as the kernels read it. They notice NaN in a sum that they need anyway; only then
// is the batch read again, to find the bad value.

#include <limits>
#include <type_traits>
#include <utility>

#include "blr/models/sources/query_source.hpp"
#include "blr/models/sources/training_source.hpp"

namespace blr::inline BLR_ABI::detail {

template <FeatureMap Map, BatchFor<Map> X>
using FeaturesOf = decltype(read_features(std::declval<const Map&>(), std::declval<const X&>()));

/// The scalar in which a batch is read. Float is faster, but must not round what the user gave or
/// what a map computes: a double timestamp, or the square of a year.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Table Y>
constexpr auto batch_scalar() {
  if constexpr (KeepsInputs<Map>) {
    constexpr bool is_exact =
        std::same_as<ElementOf<X>, Scalar> && std::same_as<ElementOf<Y>, Scalar>;
    return std::conditional_t<is_exact, Scalar, Wide<Scalar>>{};
  } else {
    return Wide<Scalar>{};
  }
}

/// A batch for a model of this Scalar, read as `Read`. A value that only a wider scalar can hold is
/// refused, because it would make every later result overflow.
template <Real Scalar, Real Read = Wide<Scalar>, FeatureMap Map, BatchFor<Map> X, Table Y, class W>
requires Number<W> || Numbers<W>
auto training_source(const char* function, const Map& map, const X& inputs, const Y& targets,
                     const W& weights, Index outputs = 1) {
  constexpr Read largest = std::same_as<Read, Scalar> ? std::numeric_limits<Read>::infinity()
                                                      : std::numeric_limits<Scalar>::max();
  return TrainingSource<Read, Map, FeaturesOf<Map, X>, ReaderOf<Y>,
                        decltype(read_weights<Wide<Read>>(weights))>(function, map, inputs, targets,
                                                                     weights, outputs, largest);
}

}  // namespace blr::detail
