#pragma once

// Terms sends every unseen level of a random term to one spare weight, which must keep its prior.
// So rows are learnt through a copy of the map in which each Terms refuses such a level.

#include <concepts>
#include <memory>
#include <tuple>

#include "blr/features/terms/terms.hpp"
#include "blr/models/witnesses/own_maps.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Part>
inline constexpr bool holds_terms = std::same_as<Part, Terms>;

template <BuiltIn Map>
inline constexpr bool holds_terms<Map> = std::same_as<Map, Terms> || holds_terms<ArgumentsOf<Map>>;

template <class... Parts>
inline constexpr bool holds_terms<std::tuple<Parts...>> = (holds_terms<Parts> || ...);

/// The map itself, by reference, unless it is or holds a Terms.
template <class Part>
BLR_INLINE decltype(auto) learning_map(const Part& part) {
  if constexpr (std::same_as<Part, Terms>) {
    return part.for_learning();
  } else if constexpr (holds_terms<Part>) {
    return std::apply([](const auto&... arguments) { return Part(learning_map(arguments)...); },
                      Recipe<Part>::arguments(part));
  } else {
    return (part);
  }
}

/// Keeps that copy alive, if there is one, at an address that a move does not change.
template <FeatureMap Map>
class LearningMap {
 protected:
  const Map* keep(const Map* map) { return map; }
};

template <FeatureMap Map>
requires holds_terms<Map>
class LearningMap<Map> {
 protected:
  const Map* keep(const Map* map) {
    kept_ = std::make_shared<const Map>(learning_map(*map));
    return kept_.get();
  }

 private:
  std::shared_ptr<const Map> kept_;
};

}  // namespace blr::detail
