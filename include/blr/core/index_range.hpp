#pragma once

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// From `first` to `end` - 1.
struct IndexRange {
  Index first;
  Index end;
};

}  // namespace blr::detail
