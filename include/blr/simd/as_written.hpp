#pragma once

// Compensated arithmetic is right only if each operation is done as written, and rounded to its
// type. -ffast-math rearranges sums, and the x87 keeps extra digits in its registers. These
// functions prevent both, for scalars and packs, and cost nothing in other builds.

#include <cmath>

#include "blr/core/types.hpp"
#include "blr/simd/pack.hpp"

// First in the body of a function. Clang has no macro that shows reassociation, but obeys this.
#if defined(__clang__)
#define BLR_AS_WRITTEN _Pragma("clang fp reassociate(off)")
#else
#define BLR_AS_WRITTEN
#endif

#if defined(__GNUC__) && (__FLT_EVAL_METHOD__ == 2 || __FLT_EVAL_METHOD__ < 0)
#define BLR_BARRIER_CONSTRAINT "+m"
#elif defined(BLR_ASSOCIATIVE_MATH) && defined(__SSE2_MATH__)
#define BLR_BARRIER_CONSTRAINT "+xm"
#elif defined(BLR_ASSOCIATIVE_MATH)
#define BLR_BARRIER_CONSTRAINT "+m"
#endif

namespace blr::inline BLR_ABI::detail {

/// Rounds the value to its type, and hides from the optimiser where it came from.
template <Real T>
BLR_INLINE T barrier(T value) {
#if defined(BLR_BARRIER_CONSTRAINT)
  __asm__("" : BLR_BARRIER_CONSTRAINT(value));
#endif
  return value;
}

#if defined(BLR_BARRIER_CONSTRAINT)
template <Real T, int Lanes>
BLR_INLINE Pack<T, Lanes> barrier(const Pack<T, Lanes>& pack) {
  auto value = pack.value;
  __asm__("" : BLR_BARRIER_CONSTRAINT(value));
  return {value};
}
#else
template <Real T, int Lanes>
BLR_INLINE const Pack<T, Lanes>& barrier(const Pack<T, Lanes>& pack) {
  return pack;  // NOLINT(bugprone-return-const-ref-from-parameter): a copy may go through memory
}
#endif

/// a + b as written.
template <Real T>
BLR_INLINE T rounded_sum(T a, T b) {
  BLR_AS_WRITTEN
  return barrier(barrier(a) + barrier(b));
}

template <Real T, int Lanes>
BLR_INLINE Pack<T, Lanes> rounded_sum(const Pack<T, Lanes>& a, const Pack<T, Lanes>& b) {
  BLR_AS_WRITTEN
  return barrier(Pack<T, Lanes>{barrier(a).value + barrier(b).value});
}

/// a - b as written.
template <Real T>
BLR_INLINE T difference(T a, T b) {
  BLR_AS_WRITTEN
  return barrier(barrier(a) - barrier(b));
}

template <Real T, int Lanes>
BLR_INLINE Pack<T, Lanes> difference(const Pack<T, Lanes>& a, const Pack<T, Lanes>& b) {
  BLR_AS_WRITTEN
  return barrier(Pack<T, Lanes>{barrier(a).value - barrier(b).value});
}

/// a b + c with one rounding.
template <Real T>
BLR_INLINE T fused_multiply_add(T a, T b, T c) {
  BLR_AS_WRITTEN
  return std::fma(a, b, c);
}

/// What `sum`, the rounded_sum of a and b, has lost: Knuth's two-sum.
template <class V>
BLR_INLINE V sum_error(const V& a, const V& b, const V& sum) {
  const V from_b = difference(sum, a);
  return rounded_sum(difference(a, difference(sum, from_b)), difference(b, from_b));
}

}  // namespace blr::detail
