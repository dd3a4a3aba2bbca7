#pragma once

// The fields of a plain struct, by the technique of Boost.PFR: count them by aggregate
// initialisation, and reach them by a structured binding.

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace blr::inline BLR_ABI::detail {

template <std::size_t>
struct AnyField {
  template <class Field>
  operator Field() const;
};

/// Converts to what a structured binding cannot name: a base class, or an anonymous union.
template <class Struct>
struct UnnamedField {
  template <class Field>
  requires std::is_union_v<Field> || std::is_base_of_v<Field, Struct>
  operator Field() const;
};

// clang-format off
/// Up to eight. Empty braces fill one field each, even an array.
template <class T>
constexpr std::size_t field_count() {
  if constexpr (requires { T{{}, {}, {}, {}, {}, {}, {}, {}}; }) return 8;
  if constexpr (requires { T{{}, {}, {}, {}, {}, {}, {}}; }) return 7;
  if constexpr (requires { T{{}, {}, {}, {}, {}, {}}; }) return 6;
  if constexpr (requires { T{{}, {}, {}, {}, {}}; }) return 5;
  if constexpr (requires { T{{}, {}, {}, {}}; }) return 4;
  if constexpr (requires { T{{}, {}, {}}; }) return 3;
  if constexpr (requires { T{{}, {}}; }) return 2;
  return 1;
}

template <class T, std::size_t At, std::size_t... I>
constexpr bool is_unnamed(std::index_sequence<I...> /*fields*/) {
  return requires { T{std::conditional_t<I == At, UnnamedField<T>, AnyField<I>>{}...}; };
}

/// Whether it has just these fields.
template <class T, std::size_t... I>
constexpr bool has_named_fields(std::index_sequence<I...> fields) {
  return requires { T{AnyField<I>{}...}; } && !(is_unnamed<T, I>(fields) || ...) &&
         !requires { T{AnyField<I>{}..., {}}; } &&
         !requires { T{AnyField<I>{}..., AnyField<0>{}}; };
}

template <class T>
concept PlainStruct = std::is_class_v<T> && std::is_aggregate_v<T> && std::semiregular<T> &&
                      !requires { std::tuple_size<T>::value; } &&
                      has_named_fields<T>(std::make_index_sequence<field_count<T>()>());
// clang-format on

/// As std::apply.
template <PlainStruct T, class Visit>
auto apply_to_fields(const Visit& visit, const T& object) {
  constexpr std::size_t count = field_count<T>();
  if constexpr (count == 1) {
    const auto& [a] = object;
    return visit(a);
  } else if constexpr (count == 2) {
    const auto& [a, b] = object;
    return visit(a, b);
  } else if constexpr (count == 3) {
    const auto& [a, b, c] = object;
    return visit(a, b, c);
  } else if constexpr (count == 4) {
    const auto& [a, b, c, d] = object;
    return visit(a, b, c, d);
  } else if constexpr (count == 5) {
    const auto& [a, b, c, d, e] = object;
    return visit(a, b, c, d, e);
  } else if constexpr (count == 6) {
    const auto& [a, b, c, d, e, f] = object;
    return visit(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    const auto& [a, b, c, d, e, f, g] = object;
    return visit(a, b, c, d, e, f, g);
  } else {
    const auto& [a, b, c, d, e, f, g, h] = object;
    return visit(a, b, c, d, e, f, g, h);
  }
}

}  // namespace blr::detail
