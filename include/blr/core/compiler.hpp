#pragma once

#if __cplusplus < 202002L && !defined(_MSC_VER)
#error "blr needs C++20: compile with -std=c++20"
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "blr must see NaN and infinity to refuse them: add -fno-finite-math-only after -ffast-math"
#endif

#include <limits>

#include "blr/core/build.hpp"

#if defined(__GNUC__)
// Kernel code takes its instruction set from the function that it is inlined into.
#define BLR_INLINE [[gnu::always_inline]] inline
#define BLR_INLINE_LAMBDA __attribute__((always_inline))
#define BLR_NOINLINE [[gnu::noinline]]
#define BLR_COLD [[gnu::cold, gnu::noinline]]
#define BLR_UNROLL _Pragma("GCC unroll 32")
#else
#define BLR_INLINE inline
#define BLR_INLINE_LAMBDA
#define BLR_NOINLINE
#define BLR_COLD
#define BLR_UNROLL
#endif

namespace blr::inline BLR_ABI::detail {

#if defined(BLR_MICROCONTROLLER)
inline constexpr bool is_microcontroller = true;
#else
inline constexpr bool is_microcontroller = false;
#endif

/// The relative spacing of T's numbers. On POWER a long double is a pair of doubles, of which the
/// second may be tiny, so std::numeric_limits gives 5e-324: no measure of its rounding.
template <class T>
inline constexpr T epsilon_v = std::numeric_limits<T>::digits == 106
                                   ? static_cast<T>(0x1p-104)
                                   : std::numeric_limits<T>::epsilon();

}  // namespace blr::detail
