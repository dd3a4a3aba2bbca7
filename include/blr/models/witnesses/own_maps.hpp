#pragma once

// Which parts of a map are the user's own code.

#include <concepts>
#include <cstddef>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/models/recipes.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Map>
concept HasFingerprint = requires(const Map map) {
  { map.fingerprint() } -> std::convertible_to<std::string>;
};

template <BuiltIn Map>
using ArgumentsOf = decltype(Recipe<Map>::arguments(std::declval<const Map&>()));

/// Whether this is, or holds, a user's map with a `fingerprint()`, or one without.
template <class Part, bool Fingerprinted>
inline constexpr bool holds_own_map = FeatureMap<Part>&& HasFingerprint<Part> == Fingerprinted;

template <BuiltIn Map, bool Fingerprinted>
inline constexpr bool holds_own_map<Map, Fingerprinted> =
    holds_own_map<ArgumentsOf<Map>, Fingerprinted>;

template <class... Parts, bool Fingerprinted>
inline constexpr bool holds_own_map<std::tuple<Parts...>, Fingerprinted> =
    (holds_own_map<Parts, Fingerprinted> || ...);

/// Compares all that can be compared without calling the maps.
template <class Part>
bool look_alike(const Part& a, const Part& b) {
  if constexpr (BuiltIn<Part> && holds_own_map<Part, true>) {
    return [ first = Recipe<Part>::arguments(a),
             second = Recipe<Part>::arguments(b) ]<std::size_t... I>(std::index_sequence<I...>) {
      return (look_alike(std::get<I>(first), std::get<I>(second)) && ...);
    }
    (std::make_index_sequence<std::tuple_size_v<ArgumentsOf<Part>>>());
  } else if constexpr (EigenDense<Part>) {
    return a.size() == b.size() && a == b;
  } else {
    if constexpr (HasFingerprint<Part>) {
      if (std::string(a.fingerprint()) != std::string(b.fingerprint())) return false;
    }
    if constexpr (std::equality_comparable<Part>) return a == b;
    return true;
  }
}

}  // namespace blr::detail
