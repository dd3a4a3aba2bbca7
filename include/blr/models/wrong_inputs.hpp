#pragma once

// For the overloads that turn an argument of the wrong type into a short compile error.

#include "blr/core/misuse.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/single_input.hpp"

#define BLR_WRONG_INPUT                                                                \
  BLR_MISUSE(                                                                          \
      "x is not one input of this feature map, which takes a number, a vector or its " \
      "own Input type; for many inputs, call the _batch function")

#define BLR_WRONG_BATCH                                                                  \
  BLR_MISUSE(                                                                            \
      "X is not a batch for this feature map: a vector of numbers, a matrix with a row " \
      "for each vector, or a sequence of the map's own Input type")

namespace blr::inline BLR_ABI::detail {

template <class X, class Map>
concept NotInputFor = !InputFor<X, Map>;

template <class X, class Map>
concept NotBatchFor = !BatchFor<X, Map>;

}  // namespace blr::detail
