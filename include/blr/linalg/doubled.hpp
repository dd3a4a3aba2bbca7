#pragma once

// Numbers with twice the digits of their scalar, as an unevaluated sum of two (Dekker, 1971).

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>

#include "blr/linalg/dispatch.hpp"
#include "blr/linalg/pack.hpp"

namespace blr::detail {

template <Real T>
inline constexpr T doubled_epsilon =
    std::numeric_limits<T>::epsilon() * std::numeric_limits<T>::epsilon();

/// What `product`, the rounded a · b, has lost.
template <Real T>
BLR_INLINE T product_error(T a, T b, T product) {
  if constexpr (Vectorizable<T>) {
    return std::fma(a, b, -product);
  } else {
    // A fused long double product is a slow library call, and products of halves are exact too.
    constexpr T splitter = (std::uint64_t{1} << (std::numeric_limits<T>::digits + 1) / 2) + 1;
    const T a_high = splitter * a - (splitter * a - a);
    const T b_high = splitter * b - (splitter * b - b);
    const T a_low = a - a_high;
    const T b_low = b - b_high;
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
  }
}

template <Packed P>
BLR_INLINE P product_error(const P& a, const P& b, const P& product) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) BLR_INLINE_LAMBDA {
    return P{typename P::Native{product_error(a[Lane], b[Lane], product[Lane])...}};
  }
  (std::make_integer_sequence<int, P::lanes>());
}

/// V is a scalar or a pack. After a sum, `high` is the nearest V to the whole.
template <class V>
requires Real<V> || Packed<V>
struct Doubled {
  V high{};
  V low{};

  BLR_INLINE static Doubled product(const V& a, const V& b) {
    const V rounded = a * b;
    return {rounded, product_error(a, b, rounded)};
  }

  BLR_INLINE friend Doubled operator+(const Doubled& a, const Doubled& b) {
    const V sum = a.high + b.high;
    const V from_b = sum - a.high;
    const V rest = ((a.high - (sum - from_b)) + (b.high - from_b)) + (a.low + b.low);
    // GCC would copy a named pack through memory.
    return {sum + rest, rest - ((sum + rest) - sum)};
  }

  BLR_INLINE friend Doubled operator*(const Doubled& a, const Doubled& b) {
    const Doubled leading = product(a.high, b.high);
    return {leading.high, leading.low + a.high * b.low + a.low * b.high};
  }

  BLR_INLINE friend Doubled operator*(const Doubled& a, const V& b) {
    const Doubled leading = product(a.high, b);
    return {leading.high, leading.low + a.low * b};
  }

  BLR_INLINE Doubled operator-() const { return {-high, -low}; }

  [[nodiscard]] Doubled reciprocal() const {
    const V guess = 1 / high;
    return Doubled{guess} + Doubled{guess * (Doubled{1} + *this * -guess).high};
  }
};

/// False where flags such as -ffast-math let the compiler simplify the low parts away.
template <Real T>
bool has_doubled_arithmetic() {
  return Fastest::run<T, 32>([]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    constexpr T epsilon = std::numeric_limits<T>::epsilon();
    const volatile T factor = 1 + 2 * epsilon;
    const volatile T large = 16;
    const Doubled<T> sum = Doubled<T>{T{large}} + Doubled<T>::product(T{factor}, T{factor});
    const volatile T low = sum.low;
    return low == 4 * epsilon + 4 * doubled_epsilon<T>;
  });
}

}  // namespace blr::detail
