#pragma once

#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// A number, or a vector with one number for each row. It refers to a named vector, and keeps a
/// temporary one.
template <class Value>
requires Number<Value> || Numbers<std::remove_cvref_t<Value>>
struct PrecisionWeight {
  Value value;
};

/// Gives an observation the noise variance σ² / weight. It is not a count of repeats: the row is
/// one row to `count()` and to the evidence. A weight of 0 skips the row.
template <Number Value>
[[nodiscard]] constexpr PrecisionWeight<Value> precision_weight(Value weight) {
  return {weight};
}

template <class Values>
requires Numbers<std::remove_cvref_t<Values>>
[[nodiscard]] PrecisionWeight<Values> precision_weight(Values&& weights) {
  return {std::forward<Values>(weights)};
}

[[nodiscard]] inline PrecisionWeight<std::vector<double>> precision_weight(
    std::initializer_list<double> weights) {
  return {weights};
}

}  // namespace blr
