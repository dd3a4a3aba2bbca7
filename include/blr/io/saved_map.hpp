#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/io/archive.hpp"
#include "blr/io/fingerprint.hpp"
#include "blr/io/saved_terms.hpp"
#include "blr/models/custom_term.hpp"
#include "blr/models/witnesses/own_maps.hpp"

namespace blr::inline BLR_ABI::detail {

/// Writes the map, or checks that it is the saved one.
template <Archive A, FeatureMap Map>
void match_map(A& archive, const Map& map) {
  if constexpr (std::same_as<Map, Terms>) {
    match_terms(archive, map);
  } else if constexpr (BuiltIn<Map>) {
    archive.label("map", Recipe<Map>::name());
    const auto match_argument = [&]<class Argument>(const Argument& argument) {
      if constexpr (FeatureMap<Argument>) {
        match_map(archive, argument);
      } else {
        match(archive, "the parameters of " + Recipe<Map>::name(), argument);
      }
    };
    std::apply([&](const auto&... arguments) { (match_argument(arguments), ...); },
               Recipe<Map>::arguments(map));
  } else {
    match_fingerprint(archive, map);
  }
}

/// Rebuilds a saved map. Each given map stands for the next part, or the whole, of its own type.
template <FeatureMap... Given>
class MapReader {
 public:
  explicit MapReader(Reader& reader, const Given&... given) : reader_(reader), given_(given...) {}

  template <FeatureMap Map>
  [[nodiscard]] Map read_whole() {
    Map map = read<Map>();
    for (std::size_t i = 0; i < sizeof...(Given); ++i) {
      if (!is_used_[i]) {
        refuse("load", Status::type_mismatch, "given map " + std::to_string(i + 1) + " is not used",
               "it must have the type of the object's map, or of a part of that");
      }
    }
    return map;
  }

 private:
  template <std::copy_constructible Part>
  Part read() {
    if constexpr (!FeatureMap<Part>) {
      return reader_.read<Part>();
    } else if constexpr ((std::same_as<Part, Given> || ...)) {
      return checked(take<Part>());
    } else if constexpr (std::same_as<Part, Terms>) {
      reader_.label("map", Recipe<Part>::name());
      return TermsReader<Reader>(reader_, [this](Index term) { return take_custom(term); }).read();
    } else if constexpr (BuiltIn<Part>) {
      return rebuild<Part>(std::type_identity<ArgumentsOf<Part>>());
    } else {
      static_assert(std::is_empty_v<Part> && std::default_initializable<Part>,
                    "blr: your own map is not saved, so pass it, as in load<Model>(input, map)");
      return checked(Part());
    }
  }

  template <FeatureMap Map>
  Map checked(const Map& map) {
    match_map(reader_, map);
    return map;
  }

  template <FeatureMap Map, std::size_t Position = 0>
  const Map& take() {
    if constexpr (Position == sizeof...(Given)) {
      refuse("load", Status::type_mismatch, "too few maps are given",
             "give the whole map, or one for each part of that type");
    } else {
      if constexpr (std::same_as<Map, std::tuple_element_t<Position, std::tuple<Given...>>>) {
        if (!std::exchange(is_used_[Position], true)) return std::get<Position>(given_);
      }
      return take<Map, Position + 1>();
    }
  }

  /// The first given map that is still unused.
  template <std::size_t Position = 0>
  std::shared_ptr<const CustomMap> take_custom([[maybe_unused]] Index term) {
    if constexpr (Position == sizeof...(Given)) {
      refuse(
          "load", Status::type_mismatch,
          "term " + std::to_string(term) + " is custom, and its map is not saved",
          "pass the Terms, or the map of each custom term in order, as in load<Model>(input, map)");
    } else {
      using Map = std::tuple_element_t<Position, std::tuple<Given...>>;
      if constexpr (NumericFeatureMap<Map>) {
        if (!std::exchange(is_used_[Position], true)) {
          return std::make_shared<const ErasedMap<Map>>(std::get<Position>(given_));
        }
      }
      return take_custom<Position + 1>(term);
    }
  }

  template <FeatureMap Map, std::copy_constructible... Arguments>
  Map rebuild(std::type_identity<std::tuple<Arguments...>> /*types*/) {
    static_assert(std::constructible_from<Map, Arguments...>,
                  "blr: select_member is not saved, so pass it, as in load<Model>(input, map)");
    reader_.label("map", Recipe<Map>::name());
    std::tuple<Arguments...> arguments{read<Arguments>()...};  // Braces fix the order.
    if constexpr (requires { Recipe<Map>::table_size; }) {
      // A model that has this many features saves more than a number for each.
      const Index entries = std::apply(Recipe<Map>::table_size, arguments);
      if (entries > max_dimension) reader_.expect<double>(entries);
    }
    try {
      return std::make_from_tuple<Map>(std::move(arguments));
    } catch (const Error& error) {
      refuse("load",
             error.code() == Status::size_mismatch ? Status::type_mismatch : Status::corrupt,
             "the saved map cannot be rebuilt", error.what());
    }
  }

  Reader& reader_;
  std::tuple<const Given&...> given_;
  std::array<bool, sizeof...(Given)> is_used_{};
};

}  // namespace blr::detail
