#pragma once

#include <cmath>
#include <optional>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// The ends of an interval, or of one interval per element of a batch.
template <class Bound>
struct Interval {
  Bound lower;
  Bound upper;
};

namespace detail {

template <Real T>
BLR_INLINE MaybeFault check_probability(T value) {
  if (value >= 0 && value <= 1) return std::nullopt;
  if (!std::isfinite(value)) return check_finite("the probability", value);
  return Fault{Status::out_of_range, "the probability", value,
               "it must be from 0 to 1, so write 95% as 0.95"};
}

}  // namespace detail
}  // namespace blr
