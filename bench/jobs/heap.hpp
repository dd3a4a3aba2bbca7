#pragma once

#include "blr/bench/task.hpp"

namespace blr::bench {

/// The same task, which also reports its peak heap if the C library is glibc. One thread only.
Task with_heap(Task task);

}  // namespace blr::bench
