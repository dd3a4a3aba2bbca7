#pragma once

// A few scalars that move through one register. Everything here is inlined into a function that
// dispatch.hpp compiles for one instruction set. Pass a pack by reference: passing by value has
// an ABI that depends on the instruction set, and compilers warn of it.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

template <Number T, int Lanes>
struct NativePack {
#if defined(__GNUC__)
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
#endif
};

template <Number T>
struct NativePack<T, 1> {
  using Type = T;
};

template <Number T, int Lanes>
struct Pack {
  using Scalar = T;
  using Native = typename NativePack<T, Lanes>::Type;
  static constexpr int lanes = Lanes;

  Native value;

  BLR_INLINE static Pack zero() { return {Native{}}; }

  /// GCC builds the plainer spellings of this one lane at a time.
  BLR_INLINE static Pack broadcast(T scalar) {
    return Pack{Native{scalar}}.template broadcast_lane<0>();
  }

  /// broadcast(*from) in one load, for inner loops. On x86, GCC finds that only for integers.
  BLR_INLINE static Pack broadcast_from(const T* from) {
#if defined(__SSE2__)
    constexpr bool as_integer = Lanes > 1;
#else
    constexpr bool as_integer = false;
#endif
    if constexpr (!as_integer) {
      return broadcast(*from);
    } else {
      using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
      static_assert(sizeof(Bits) == sizeof(T), "blr: a pack holds numbers of 4 or 8 bytes");
      Bits bits;
      std::memcpy(&bits, from, sizeof bits);
      return {reinterpret_cast<Native>(typename NativePack<Bits, Lanes>::Type{} + bits)};
    }
  }

  BLR_INLINE static Pack load(const T* from) {
    Native loaded;
    std::memcpy(&loaded, from, sizeof loaded);
    return {loaded};
  }

  BLR_INLINE void store(T* to) const {
    const Native stored = value;
    std::memcpy(to, &stored, sizeof stored);
  }

  BLR_INLINE T operator[]([[maybe_unused]] int lane) const {
    if constexpr (Lanes == 1) {
      return value;
    } else {
      return value[lane];
    }
  }

  /// Lane i of the result is lane `Source(i)` of this pack followed by `other`.
  template <int (*Source)(int)>
  [[nodiscard]] BLR_INLINE Pack shuffle(const Pack& other) const {
    if constexpr (Lanes == 1) {
      return Source(0) == 0 ? *this : other;
    } else {
      return shuffle<Source>(other, std::make_integer_sequence<int, Lanes>());
    }
  }

  /// One lane, copied to all.
  template <int Lane>
  [[nodiscard]] BLR_INLINE Pack broadcast_lane() const {
    return shuffle<always<Lane>>(*this);
  }

  /// Moves each lane up by `Count`; the top lanes of `fill` come in at the bottom.
  template <int Count>
  [[nodiscard]] BLR_INLINE Pack shift_up(const Pack& fill) const {
    return fill.template shuffle<plus<Lanes - Count>>(*this);
  }

  /// Lane i holds the sum of lanes 0 to i.
  template <int Step = 1>
  [[nodiscard]] BLR_INLINE Pack running_sum() const {
    if constexpr (Step >= Lanes) {
      return *this;
    } else {
      return (*this + shift_up<Step>(zero())).template running_sum<2 * Step>();
    }
  }

  template <int Step = Lanes / 2>
  [[nodiscard]] BLR_INLINE T sum() const {
    if constexpr (Step == 0) {
      return (*this)[0];
    } else {
      return (*this + shuffle<partner<Step>>(*this)).template sum<Step / 2>();
    }
  }

  BLR_INLINE friend Pack operator+(const Pack& a, const Pack& b) { return {a.value + b.value}; }
  BLR_INLINE friend Pack operator-(const Pack& a, const Pack& b) { return {a.value - b.value}; }
  BLR_INLINE friend Pack operator*(const Pack& a, const Pack& b) { return {a.value * b.value}; }
  BLR_INLINE friend Pack operator/(const Pack& a, const Pack& b) { return {a.value / b.value}; }

  // Clang fuses a product and a sum only when they share an expression.
  BLR_INLINE friend Pack add_product(const Pack& sum, const Pack& a, const Pack& b) {
    return {sum.value + a.value * b.value};
  }
  BLR_INLINE friend Pack subtract_product(const Pack& sum, const Pack& a, const Pack& b) {
    return {sum.value - a.value * b.value};
  }

 private:
  template <int Lane>
  static constexpr int always(int /*lane*/) {
    return Lane;
  }
  template <int Offset>
  static constexpr int plus(int lane) {
    return lane + Offset;
  }
  template <int Step>
  static constexpr int partner(int lane) {
    return lane ^ Step;
  }

#if defined(__GNUC__)
  template <int (*Source)(int), int... Lane>
  [[nodiscard]] BLR_INLINE Pack shuffle(const Pack& other,
                                        std::integer_sequence<int, Lane...>) const {
#if defined(__clang__) || __GNUC__ >= 12
    return {__builtin_shufflevector(value, other.value,
                                    std::integral_constant<int, Source(Lane)>::value...)};
#else
    using Mask = decltype(value < other.value);
    return {__builtin_shuffle(value, other.value,
                              Mask{std::integral_constant<int, Source(Lane)>::value...})};
#endif
  }
#endif
};

/// A few packs that stay in registers, as long as every loop over them has BLR_UNROLL.
template <Class Value, int Count>
struct Several {
  Value values[std::size_t{Count}];  // NOLINT(modernize-avoid-c-arrays): quicker to compile

  BLR_INLINE Value& operator[](Index i) { return values[i]; }
  BLR_INLINE const Value& operator[](Index i) const { return values[i]; }
};

/// Calls body(std::integral_constant<int, i>()) for i from 0 to Count - 1. Where i need not be a
/// constant, a loop with BLR_UNROLL gives the same code, and compiles faster.
template <int Count, Class Body>
BLR_INLINE void unrolled(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) BLR_INLINE_LAMBDA {
    (body(std::integral_constant<int, I>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

}  // namespace blr::detail
