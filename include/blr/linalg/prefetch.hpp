#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/core/types.hpp"

namespace blr::detail {

/// Equally spaced runs of memory: some rows of a matrix in either storage order.
struct Region {
  const char* start = nullptr;
  Index run_bytes = 0;
  Index runs = 0;
  Index stride_bytes = 0;
};

/// Asks for one address on each turn of a kernel's inner loop. It may run past the end of the
/// data, which is harmless for a prefetch but not for a pointer.
struct PrefetchStream {
  std::uintptr_t address = 0;
  std::uintptr_t step = 0;

  BLR_INLINE void advance() {
#if defined(__GNUC__)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
#endif
    address += step;
  }
};

/// Fetches the next rows while a kernel works on the present ones, so that a pass takes the
/// longer of its arithmetic and its reading, not their sum.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Region& first, const Region& second) : present_(first), later_(second) {}

  /// Spreads the memory evenly over about this many turns.
  void pace(Index turns) {
    const Index bytes = present_.runs * present_.run_bytes + later_.runs * later_.run_bytes;
    step_ = std::min(Index{cache_line}, bytes / turns + 1);
  }

  /// The stream for a loop of `turns` turns. With nothing left to fetch it stays at `idle`.
  BLR_INLINE PrefetchStream take(Index turns, const void* idle) {
    if (present_.runs == 0) present_ = std::exchange(later_, Region());
    if (present_.runs == 0) return {reinterpret_cast<std::uintptr_t>(idle), 0};
    const PrefetchStream stream{reinterpret_cast<std::uintptr_t>(present_.start + offset_),
                                static_cast<std::uintptr_t>(step_)};
    offset_ += step_ * turns;
    if (offset_ >= present_.run_bytes) {
      offset_ = 0;
      if (--present_.runs > 0) present_.start += present_.stride_bytes;
    }
    return stream;
  }

 private:
  Region present_;
  Region later_;
  Index offset_ = 0;
  Index step_ = cache_line;
};

}  // namespace blr::detail
