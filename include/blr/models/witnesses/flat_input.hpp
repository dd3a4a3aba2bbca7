#pragma once

// An input that is neither a number nor a vector, as a fixed count of doubles. Each Flat<T> has
// that `width`, and `write` and `read`, which advance a pointer. `write` says whether the value
// fits. `read` takes any doubles at all, since they may come from a file.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/models/witnesses/aggregate_fields.hpp"

namespace blr::inline BLR_ABI::detail {

template <class T>
struct Flat {};

inline constexpr int max_flat_width = 32;

template <class T>
concept Flattens = std::same_as<T, std::remove_cv_t<T>> &&
    (Flat<T>::width > 0 && Flat<T>::width <= max_flat_width);

inline std::int64_t whole_number(double value) {
  return value > -0x1p53 && value < 0x1p53 ? static_cast<std::int64_t>(value) : 0;
}

template <Real T>
struct Flat<T> {
  static constexpr int width = 1;
  static bool write(T value, double*& to) {
    *to++ = static_cast<double>(value);
    return true;
  }
  static T read(const double*& from) { return static_cast<T>(*from++); }
};

/// A 64-bit integer is its nearest double, which orders it, and then its exact halves.
template <class T>
requires(std::integral<T> || std::is_enum_v<T>) && (sizeof(T) <= 8) struct Flat<T> {
  static constexpr int width = sizeof(T) <= 4 ? 1 : 3;

  static bool write(T value, double*& to) {
    const auto whole = static_cast<std::int64_t>(value);
    *to++ = static_cast<double>(whole);
    if constexpr (width == 3) {
      *to++ = static_cast<double>(whole >> 32);
      *to++ = static_cast<double>(whole & 0xffffffff);
    }
    return true;
  }
  static T read(const double*& from) {
    from += width;
    const std::int64_t last = whole_number(from[-1]);
    return static_cast<T>(width == 1 ? last : whole_number(from[-2]) << 32 | last);
  }
};

/// The length and the bytes, six to a number. A long text is not cut short, since a map may rely on
/// its length.
template <>
struct Flat<std::string> {
  static constexpr int width = 6;
  static constexpr std::size_t longest = 35;

  static bool write(std::string_view text, double*& to) {
    if (text.size() > longest) return false;
    std::array<unsigned char, longest + 1> bytes{};
    bytes[0] = static_cast<unsigned char>(text.size());
    std::copy_n(text.begin(), bytes[0], bytes.begin() + 1);
    for (std::size_t first = 0; first < bytes.size(); first += 6) {
      std::int64_t packed = 0;
      for (std::size_t k = 0; k < 6; ++k) packed = packed << 8 | bytes[first + k];
      *to++ = static_cast<double>(packed);
    }
    return true;
  }
  static std::string read(const double*& from) {
    std::array<char, longest + 1> bytes{};
    for (std::size_t k = 0; k < bytes.size(); ++k) {
      bytes[k] = static_cast<char>(whole_number(from[k / 6]) >> (8 * (5 - k % 6)));
    }
    from += width;
    return {bytes.data() + 1, std::min<std::size_t>(static_cast<unsigned char>(bytes[0]), longest)};
  }
};

template <RealVector T>
requires(T::SizeAtCompileTime > 0) &&
    std::derived_from<T, Eigen::PlainObjectBase<T>> struct Flat<T> {
  static constexpr int width = T::SizeAtCompileTime;

  static bool write(const T& values, double*& to) {
    for (const auto value : values) *to++ = static_cast<double>(value);
    return true;
  }
  static T read(const double*& from) {
    T values;
    for (auto& value : values) value = Flat<typename T::Scalar>::read(from);
    return values;
  }
};

/// An object that is made of these parts, in braces.
template <class T, class... Parts>
struct FlatParts {};

template <class T, Flattens... Parts>
struct FlatParts<T, Parts...> {
  static constexpr int width = (0 + ... + Flat<Parts>::width);

  static bool write(const T& object, double*& to) {
    const auto write_parts = [&](const Parts&... parts) {
      return (Flat<Parts>::write(parts, to) && ...);
    };
    if constexpr (PlainStruct<T>) {
      return apply_to_fields(write_parts, object);
    } else {
      return std::apply(write_parts, object);
    }
  }
#if defined(__GNUC__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"  // A part may be a bit-field.
#endif
  static T read(const double*& from) { return T{Flat<Parts>::read(from)...}; }
#if defined(__GNUC__)
#pragma GCC diagnostic pop
#endif
};

template <class T>
struct PartsOf {
  template <class... Parts>
  FlatParts<T, Parts...> operator()(const Parts&... /*parts*/) const {
    return {};
  }
};

template <PlainStruct T>
struct Flat<T> : decltype(apply_to_fields(PartsOf<T>(), std::declval<const T&>())) {};

template <class... Parts>
struct Flat<std::tuple<Parts...>> : FlatParts<std::tuple<Parts...>, Parts...> {};

template <class First, class Second>
struct Flat<std::pair<First, Second>> : FlatParts<std::pair<First, Second>, First, Second> {};

template <class Part, std::size_t Size>
requires(Size <= max_flat_width) struct Flat<std::array<Part, Size>>
    : decltype(std::apply(PartsOf<std::array<Part, Size>>(),
                          std::declval<const std::array<Part, Size>&>())) {
};

}  // namespace blr::detail
