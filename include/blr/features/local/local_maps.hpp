#pragma once

// The compact map of a combinator is the same combinator, of the compact maps of its parts.

#include <tuple>

#include "blr/features/combinators/compose.hpp"
#include "blr/features/combinators/concatenate.hpp"
#include "blr/features/combinators/select_columns.hpp"
#include "blr/features/combinators/select_member.hpp"
#include "blr/features/local/local_bases.hpp"

namespace blr::inline BLR_ABI::detail {

template <bool Intercept, FeatureMap... Maps>
struct LocalForm<Concatenation<Intercept, Maps...>> {
  using Map = Concatenation<Intercept, Maps...>;
  static constexpr bool is_local = (LocalForm<Maps>::is_local || ...);

  static auto compact(const Map& map) {
    const auto join = [](const Maps&... parts) {
      return Concatenation<Intercept, CompactMap<Maps>...>(LocalForm<Maps>::compact(parts)...);
    };
    return std::apply(join, map.parts());
  }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    first += intercepts<Map>;
    const auto list_part = [&]<class Part>(const Part& part) {
      LocalForm<Part>::list(part, first - intercepts<Part>, layout);
      first += varying_count(part);
    };
    std::apply([&](const Maps&... parts) { (list_part(parts), ...); }, map.parts());
  }
};

template <NumericFeatureMap Part>
struct LocalForm<ColumnSelection<Part>> {
  static constexpr bool is_local = LocalForm<Part>::is_local;

  static auto compact(const ColumnSelection<Part>& map) {
    return ColumnSelection<CompactMap<Part>>(LocalForm<Part>::compact(map.map()), map.columns(),
                                             map.input_size());
  }

  template <Real T>
  static void list(const ColumnSelection<Part>& map, Index first, LocalLayout<T>& layout) {
    LocalForm<Part>::list(map.map(), first, layout);
  }
};

template <NumericFeatureMap Outer, FeatureMap Inner>
struct LocalForm<Composition<Outer, Inner>> {
  using Map = Composition<Outer, Inner>;
  static constexpr bool is_local = LocalForm<Outer>::is_local;

  static auto compact(const Map& map) {
    return compose(LocalForm<Outer>::compact(map.outer()), map.inner());
  }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    LocalForm<Outer>::list(map.outer(), first + map.size() - feature_count(map.outer()), layout);
  }
};

template <FeatureMap Part, std::destructible Record, std::destructible Member>
struct LocalForm<MemberSelection<Part, Record, Member>> {
  using Map = MemberSelection<Part, Record, Member>;
  static constexpr bool is_local = LocalForm<Part>::is_local;

  static auto compact(const Map& map) {
    return MemberSelection<CompactMap<Part>, Record, Member>(LocalForm<Part>::compact(map.map()),
                                                             map.member_);
  }

  template <Real T>
  static void list(const Map& map, Index first, LocalLayout<T>& layout) {
    LocalForm<Part>::list(map.map(), first, layout);
  }
};

/// A small map of fixed size has few zeros to skip, and a microcontroller no room for the code.
template <FeatureMap Map>
inline constexpr bool is_small = fixed_size<Map> != Dynamic &&
                                 (fixed_size<Map> <= 32 || is_microcontroller);

template <class Map>
concept HasLocalBasis = LocalForm<Map>::is_local && !is_small<Map>;

template <Real T, HasLocalBasis Map>
LocalLayout<T> local_layout(const Map& map, bool may_truncate = true) {
  LocalLayout<T> layout{feature_count(map), has_intercept<Map>, {}, may_truncate, {}};
  LocalForm<Map>::list(map, 0, layout);
  return layout;
}

}  // namespace blr::detail
