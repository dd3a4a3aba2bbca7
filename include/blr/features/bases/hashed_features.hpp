#pragma once

// The hashing trick (Weinberger and others, 2009). An input is a list of keys, and each adds its
// value, with a sign, to the feature that its hash picks. So no list of all keys is needed.
//
//   blr::HashedFeatures map(1 << 20);
//   blr::Keys x{"mobile", blr::Key("user") * 42, {"price", 0.7}};
//
// Saved models depend on the hash, which uses only integers of fixed width. It never changes.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/mix_bits.hpp"
#include "blr/features/non_zeros.hpp"

namespace blr::inline BLR_ABI {

/// A string or an integer, of which only the hash is kept, and a value.
class Key {
 public:
  /// FNV-1a over the bytes.
  template <std::convertible_to<std::string_view> Text>
  constexpr Key(const Text& text, double value = 1) : hash_(0xcbf29ce484222325), value_(value) {
    for (const char letter : std::string_view(text)) {
      hash_ = (hash_ ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    }
    hash_ = detail::mix_bits(hash_);
  }

  /// Equal numbers of any integer type are the same key. A char has no sign that all agree on.
  template <std::integral Integer>
  requires(!std::same_as<Integer, char>) constexpr Key(Integer number, double value = 1)
      : hash_(detail::mix_bits(static_cast<std::uint64_t>(number))), value_(value) {}

  [[nodiscard]] constexpr std::uint64_t hash() const { return hash_; }
  [[nodiscard]] constexpr double value() const { return value_; }

  /// The interaction: a new key, which depends on the order, with the product of the values.
  friend constexpr Key operator*(const Key& a, const Key& b) {
    return {detail::mix_bits(a.hash_) + b.hash_, a.value_ * b.value_};
  }

 private:
  std::uint64_t hash_;
  double value_;
};

/// One input of HashedFeatures. A container of strings or of integers converts to it.
struct Keys : std::vector<Key> {
  Keys() = default;
  Keys(std::initializer_list<Key> keys) : std::vector<Key>(keys) {}

  template <std::ranges::input_range Range>
  requires std::convertible_to<std::ranges::range_reference_t<const Range>, Key> Keys(
      const Range& keys) {
    for (const auto& key : keys) emplace_back(key);
  }
};

/// Cost: O(keys), whatever the size. Keys that share a feature add up. Errors: a size below 1 or
/// above `max_sparse_dimension`; a value that is not finite.
class HashedFeatures {
 public:
  using Input = Keys;
  static constexpr bool thread_safe = true;
  static constexpr bool unitless = true;

  explicit HashedFeatures(Index size) : size_(size) {
    detail::require("HashedFeatures",
                    detail::check_count("the number of features", size, 1, max_sparse_dimension));
  }

  [[nodiscard]] Index size() const { return size_; }

  /// The feature that a key adds to, and whether it adds 1 or -1 times its value.
  [[nodiscard]] Index index(const Key& key) const {
    return static_cast<Index>((key.hash() >> 1) % static_cast<std::uint64_t>(size_));
  }
  [[nodiscard]] static int sign(const Key& key) { return (key.hash() & 1) == 0 ? 1 : -1; }

  template <Real T>
  MaybeFault list_non_zeros(std::span<const Keys> inputs, NonZeros<T>& features) const {
    for (Index row = 0; const Keys& keys : inputs) {
      for (const Key& key : keys) {
        if (const MaybeFault fault = detail::check_finite("the value of a key", key.value())) {
          return inputs.size() > 1 ? fault->at(row) : fault;
        }
        features.add(row, index(key), static_cast<T>(sign(key) * key.value()));
      }
      ++row;
    }
    return std::nullopt;
  }

  bool operator==(const HashedFeatures&) const = default;

 private:
  Index size_;
};

}  // namespace blr
