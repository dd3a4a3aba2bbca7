#pragma once

#include "blr/bench/case.hpp"

namespace blr::bench {

/// What one core can do.
struct Hardware {
  double flops_per_second;  ///< In double; a vector holds twice as many floats.
  double bytes_per_second;  ///< Read from memory.

  /// The least time for a pass: max(bytes / bandwidth, flops / peak).
  [[nodiscard]] double limit_seconds(const Spec& spec) const;
};

/// Takes about a second, and 512 MB.
Hardware measure_hardware();

}  // namespace blr::bench
