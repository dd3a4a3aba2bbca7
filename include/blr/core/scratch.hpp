#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr std::size_t cache_line = 64;

/// Gives containers storage that starts on a cache line, so that no vector load spans two.
template <Real T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::size_t largest_small = is_microcontroller ? 0 : 4096;

  LineAllocator() = default;
  template <Real Other>
  explicit LineAllocator(const LineAllocator<Other>& /*other*/) {}

  // The aligned `new` bypasses the C library's cache of small blocks, and costs several times as
  // much. So those are aligned here. The byte before the data holds their offset, or else 0.
  static T* allocate(std::size_t count) {
    const std::size_t bytes = count * sizeof(T) + cache_line;
    const bool is_small = largest_small > 0 && bytes <= largest_small;
    auto* const block = static_cast<unsigned char*>(
        is_small ? ::operator new(bytes) : ::operator new (bytes, std::align_val_t{cache_line}));
    const std::size_t offset = cache_line - reinterpret_cast<std::uintptr_t>(block) % cache_line;
    block[offset - 1] = static_cast<unsigned char>(is_small ? offset : 0);
    return reinterpret_cast<T*>(block + offset);
  }
  static void deallocate(T* data, std::size_t /*count*/ = 0) {
    auto* const start = reinterpret_cast<unsigned char*>(data);
    if (largest_small > 0 && start[-1] != 0) return ::operator delete(start - start[-1]);
    ::operator delete (start - cache_line, std::align_val_t{cache_line});
  }
  void operator()(T* data) const { deallocate(data); }
  bool operator==(const LineAllocator&) const = default;
};

/// Uninitialised working memory: on the stack up to `InlineCount` values, on the heap beyond.
template <Real T, int InlineCount = 256>
class Scratch {
 public:
  BLR_INLINE explicit Scratch(Index count)
      : heap_(count > InlineCount ? LineAllocator<T>::allocate(static_cast<std::size_t>(count))
                                  : nullptr) {}

  [[nodiscard]] BLR_INLINE T* data() { return heap_ ? heap_.get() : inline_.data(); }

 private:
  alignas(cache_line) std::array<T, std::size_t{InlineCount}> inline_;
  std::unique_ptr<T, LineAllocator<T>> heap_;
};

}  // namespace blr::detail
