#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "blr/core/scratch.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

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

  /// Locality 2 is the second-level cache, and 3 the first.
  template <int Locality = 2>
  BLR_INLINE void advance() {
#if defined(__GNUC__)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Locality);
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

  [[nodiscard]] bool is_idle() const { return present_.runs == 0 && later_.runs == 0; }

  /// Spreads the memory over about this many loops of `turns` turns. A loop stays in one run.
  void pace(Index loops, Index turns) {
    if (present_.runs == 0) return;
    const Index loops_for_run = std::max<Index>(1, (loops - later_.runs) / present_.runs);
    step_ = std::min(Index{cache_line},
                     (present_.run_bytes - offset_ - 1) / (loops_for_run * turns) + 1);
  }

  /// The stream for a loop of `turns` turns. With nothing left to fetch it stays at `idle`.
  BLR_INLINE PrefetchStream take(Index turns, const void* idle) {
    if (present_.runs == 0 && later_.runs > 0) {
      present_ = std::exchange(later_, Region());
      pace(1, turns);
    }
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
