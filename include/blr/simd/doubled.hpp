#pragma once

// Double-word ("double-double") arithmetic: a number is an unevaluated sum of two (Dekker, 1971).

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <utility>

#include "blr/simd/as_written.hpp"
#include "blr/simd/dispatch.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
inline constexpr T doubled_epsilon = epsilon_v<T>* epsilon_v<T>;

/// What `product`, the rounded a · b, has lost.
template <Real T>
BLR_INLINE T product_error(T a, T b, T product) {
  BLR_AS_WRITTEN
  if constexpr (Vectorizable<T>) {
    return fused_multiply_add(a, b, -product);
  } else {
    // A fused long double product is a slow library call, and products of halves are exact too.
    constexpr T splitter = (std::uint64_t{1} << (std::numeric_limits<T>::digits + 1) / 2) + 1;
    const T a_high = difference(splitter * a, difference(splitter * a, a));
    const T b_high = difference(splitter * b, difference(splitter * b, b));
    const T a_low = difference(a, a_high);
    const T b_low = difference(b, b_high);
    const T most = rounded_sum(difference(a_high * b_high, product), a_high * b_low);
    return rounded_sum(rounded_sum(most, a_low * b_high), a_low * b_low);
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
    const V rounded = barrier(a * b);
    return {rounded, product_error(a, b, rounded)};
  }

  BLR_INLINE friend Doubled operator+(const Doubled& a, const Doubled& b) {
    const V sum = rounded_sum(a.high, b.high);
    const V rest = rounded_sum(sum_error(a.high, b.high, sum), a.low + b.low);
    // GCC would copy a named pack through memory.
    return {rounded_sum(sum, rest), difference(rest, difference(rounded_sum(sum, rest), sum))};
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
    const V guess = barrier(1 / high);
    return Doubled{guess} + Doubled{guess * (Doubled{1} + *this * -guess).high};
  }
};

/// False where flags such as -ffast-math let the compiler simplify the low parts away.
template <Real T>
bool has_doubled_arithmetic() {
  return Fastest::run<T, 32>([]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    constexpr T epsilon = epsilon_v<T>;
    const volatile T factor = 1 + 2 * epsilon;
    const volatile T large = 16;
    const Doubled<T> sum = Doubled<T>{T{large}} + Doubled<T>::product(T{factor}, T{factor});
    const volatile T low = sum.low;
    return low == 4 * epsilon + 4 * doubled_epsilon<T>;
  });
}

}  // namespace blr::detail
