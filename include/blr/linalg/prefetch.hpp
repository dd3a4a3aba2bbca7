#pragma once

#include <cstddef>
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

  [[nodiscard]] Index lines() const { return runs * (run_bytes / Index{cache_line} + 1); }
};

/// Fetches the next rows a few cache lines at a time while a kernel works on the present ones, so
/// that a pass takes the longer of its arithmetic and its reading, not their sum.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Region& first, const Region& second) : present_(first), later_(second) {}

  [[nodiscard]] Index lines() const { return present_.lines() + later_.lines(); }

  BLR_INLINE void fetch(Index lines) {
    while (lines > 0) {
      if (present_.runs == 0) {
        if (later_.runs == 0) return;
        present_ = std::exchange(later_, Region());
      }
      for (; lines > 0 && offset_ < present_.run_bytes; --lines, offset_ += Index{cache_line}) {
#if defined(__GNUC__)
        __builtin_prefetch(present_.start + offset_, 0, 2);
#endif
      }
      if (lines == 0) return;
      offset_ = 0;
      if (--present_.runs > 0) present_.start += present_.stride_bytes;
    }
  }

 private:
  Region present_;
  Region later_;
  Index offset_ = 0;
};

}  // namespace blr::detail
