#pragma once

// Compiles a kernel once for each instruction set, and picks one when it runs:
//
//   Backend::template run<T>([&]<class P>(Registers<P> set) BLR_INLINE_LAMBDA { kernel<P>(...); });
//
// P is the widest Pack of T in that set, up to `run`'s optional second argument in bytes. Only
// inlined code gets the wider instructions, so mark all that a kernel calls BLR_INLINE. Keep
// Eigen's arithmetic out of kernels.

#include <algorithm>
#include <concepts>
#include <cstddef>

#include "blr/core/types.hpp"
#include "blr/simd/pack.hpp"

namespace blr::inline BLR_ABI::detail {

template <class P>
concept Packed = std::same_as<P, Pack<typename P::Scalar, P::lanes>>;

/// Tells a kernel its pack.
template <Packed P>
struct Registers {};

template <class B>
concept KernelBackend = requires {
  { B::is_supported() } -> std::same_as<bool>;
};

/// Long double has no vector instructions.
template <class T>
concept Vectorizable = std::same_as<T, float> || std::same_as<T, double>;

template <Real T, int Bytes>
using RegistersOf = Registers<Pack<T, Vectorizable<T> && Bytes != 0 ? Bytes / int{sizeof(T)} : 1>>;

/// Packs of this many bytes, in the instructions that the program is compiled for.
template <int Bytes>
struct Generic {
  static bool is_supported() { return true; }

  template <Real T, int MaxBytes = 64, Class Kernel>
  BLR_NOINLINE static auto run(const Kernel& kernel) {
    return kernel(RegistersOf<T, std::min(Bytes, MaxBytes)>());
  }
};

/// One scalar at a time, in standard C++.
using Portable = Generic<0>;

#if defined(__GNUC__) && (defined(__SSE2__) || defined(__aarch64__)) && \
    !defined(BLR_MICROCONTROLLER)
using Baseline = Generic<16>;
#else
using Baseline = Portable;
#endif

#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32) && !defined(BLR_MICROCONTROLLER)

struct Avx2 {
  static bool is_supported() {
    return static_cast<bool>(__builtin_cpu_supports("avx2")) &&
           static_cast<bool>(__builtin_cpu_supports("fma"));
  }

  template <Real T, int MaxBytes = 64, Class Kernel>
  [[gnu::target("avx2,fma")]] BLR_NOINLINE static auto run(const Kernel& kernel) {
    return kernel(RegistersOf<T, std::min(32, MaxBytes)>());
  }
};

struct Avx512 {
  static bool is_supported() {
    return static_cast<bool>(__builtin_cpu_supports("avx512vl")) &&
           static_cast<bool>(__builtin_cpu_supports("avx512dq"));
  }

  template <Real T, int MaxBytes = 64, Class Kernel>
  [[gnu::target("avx512f,avx512vl,avx512dq,avx2,fma")]] BLR_NOINLINE static auto run(
      const Kernel& kernel) {
    return kernel(RegistersOf<T, MaxBytes>());
  }
};

/// The widest instruction set that this processor has.
struct Fastest {
  static bool is_supported() { return true; }

  template <Real T, int MaxBytes = 64, Class Kernel>
  BLR_INLINE static auto run(const Kernel& kernel) {
    if constexpr (Vectorizable<T>) {
      if constexpr (MaxBytes > 32) {
        if (Avx512::is_supported()) return Avx512::run<T>(kernel);
      }
      if (Avx2::is_supported()) return Avx2::run<T, std::min(32, MaxBytes)>(kernel);
    }
    return Baseline::run<T>(kernel);
  }
};

#else

using Fastest = Baseline;

#endif

}  // namespace blr::detail
