#pragma once

// How a built-in map splits into local bases and other features. A specialisation of LocalForm has
// `compact(map)`, the map that writes its compact rows, and `list(map, first, layout)`, which
// appends its bases given the place of its first feature. Both results refer to the map.

#include <algorithm>
#include <type_traits>
#include <utility>

#include "blr/features/feature_map.hpp"
#include "blr/rows/local_basis.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Map>
struct LocalForm {
  static constexpr bool is_local = false;

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass a map that they hold.
  static const Map& compact(const Map& map) { return map; }

  template <Real T>
  static void list(const Map& /*map*/, Index /*first*/, LocalLayout<T>& /*layout*/) {}
};

template <FeatureMap Map>
using CompactMap =
    std::remove_cvref_t<decltype(LocalForm<Map>::compact(std::declval<const Map&>()))>;

/// The compact map of a basis whose coordinate is its input.
struct InputCoordinate {
  using Input = AnyNumber;
  static constexpr int fixed_size = 1;

  template <Real T>
  void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    std::copy_n(inputs.data(), inputs.rows(), features.data());
  }
};

}  // namespace blr::detail
