#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr std::size_t cache_line = 64;

/// Gives containers storage that starts on a cache line, so that no vector load spans two.
template <Real T>
struct LineAllocator {
  using value_type = T;

  LineAllocator() = default;
  template <Real Other>
  explicit LineAllocator(const LineAllocator<Other>& /*other*/) {}

  static T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{cache_line}));
  }
  static void deallocate(T* data, std::size_t /*count*/ = 0) {
    ::operator delete (data, std::align_val_t{cache_line});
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
