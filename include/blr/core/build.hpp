#pragma once

// A linker keeps one copy of each inline function, whatever flags its units were built with. So blr
// lives in the inline namespace BLR_ABI, which is named after the flags that change its code or its
// layout, such as sse2_omp_eigen4_align16_16.
//
// Define BLR_ABI yourself, as any name, to give units with different flags one copy of blr.

#include <Eigen/Core>

// -ffast-math, or its part -fassociative-math. GCC 11 has no macro of its own for it.
#if defined(__ASSOCIATIVE_MATH__) || (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0 && __GNUC__ < 12)
#define BLR_ASSOCIATIVE_MATH
#endif

// No vector registers, and little memory. Define it yourself to try the same code elsewhere.
#if !defined(BLR_MICROCONTROLLER) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define BLR_MICROCONTROLLER
#endif

#define BLR_JOIN_TOKENS(a, b) a##b
#define BLR_JOIN(a, b) BLR_JOIN_TOKENS(a, b)

#if !defined(BLR_ABI)

#if defined(BLR_MICROCONTROLLER)
#define BLR_ABI_VECTORS micro
#elif defined(__AVX512F__)
#define BLR_ABI_VECTORS avx512
#elif defined(__AVX2__)
#define BLR_ABI_VECTORS avx2
#elif defined(__AVX__)
#define BLR_ABI_VECTORS avx
#elif defined(__SSE4_2__)
#define BLR_ABI_VECTORS sse42
#elif defined(__SSE4_1__)
#define BLR_ABI_VECTORS sse41
#elif defined(__SSSE3__)
#define BLR_ABI_VECTORS ssse3
#elif defined(__SSE3__)
#define BLR_ABI_VECTORS sse3
#elif defined(__SSE2__)
#define BLR_ABI_VECTORS sse2
#elif defined(__ARM_FEATURE_SVE2)
#define BLR_ABI_VECTORS sve2
#elif defined(__ARM_FEATURE_SVE)
#define BLR_ABI_VECTORS sve
#elif defined(__ARM_NEON)
#define BLR_ABI_VECTORS neon
#elif defined(_ARCH_PWR10)
#define BLR_ABI_VECTORS power10
#elif defined(_ARCH_PWR9)
#define BLR_ABI_VECTORS power9
#elif defined(__wasm_simd128__)
#define BLR_ABI_VECTORS simd128
#else
#define BLR_ABI_VECTORS plain
#endif

#if defined(__FMA__)
#define BLR_ABI_FMA _fma
#else
#define BLR_ABI_FMA
#endif

// Clang shows -ffast-math -fno-finite-math-only by nothing but its -fno-math-errno.
#if defined(BLR_ASSOCIATIVE_MATH) || defined(__RECIPROCAL_MATH__) || \
    (defined(__clang__) && defined(__NO_MATH_ERRNO__))
#define BLR_ABI_MATH _relaxed
#else
#define BLR_ABI_MATH
#endif

// Threads need exceptions, so there are three cases.
#if !defined(__cpp_exceptions)
#define BLR_ABI_CONTROL _noexcept
#elif defined(_OPENMP)
#define BLR_ABI_CONTROL _omp
#else
#define BLR_ABI_CONTROL
#endif

#if defined(EIGEN_DEFAULT_TO_ROW_MAJOR)
#define BLR_ABI_ORDER _rowmajor
#else
#define BLR_ABI_ORDER
#endif

#if defined(BLR_HISTORY_ON_HEAP)
#define BLR_ABI_HISTORY _history
#else
#define BLR_ABI_HISTORY
#endif

#define BLR_ABI_PASTE(vectors, fma, math, control, order, history, eigen, heap, stack) \
  vectors##fma##math##control##order##history##_eigen##eigen##_align##heap##_##stack
#define BLR_ABI_EXPAND(...) BLR_ABI_PASTE(__VA_ARGS__)

#define BLR_ABI                                                                              \
  BLR_ABI_EXPAND(BLR_ABI_VECTORS, BLR_ABI_FMA, BLR_ABI_MATH, BLR_ABI_CONTROL, BLR_ABI_ORDER, \
                 BLR_ABI_HISTORY, EIGEN_MAJOR_VERSION, EIGEN_MAX_ALIGN_BYTES,                \
                 EIGEN_MAX_STATIC_ALIGN_BYTES)

#endif

namespace blr {
// The tag puts the name in the symbol of a variable, and of a function that returns a type of blr.
#if defined(__GNUC__)
inline namespace [[gnu::abi_tag]] BLR_ABI {}
#endif
}  // namespace blr
