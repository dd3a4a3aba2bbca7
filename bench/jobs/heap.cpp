// Counts the bytes in use by standing in for malloc, which Eigen and operator new both call.

#include "heap.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>

namespace {

struct HeapCount {
  bool is_on = false;
  double held = 0;
  double peak = 0;
} heap_count;

void* count_block(void* block, double sign) {
  if (heap_count.is_on) {
    heap_count.held += sign * static_cast<double>(malloc_usable_size(block));
    heap_count.peak = std::max(heap_count.peak, heap_count.held);
  }
  return block;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void __libc_free(void* block);

void* malloc(std::size_t bytes) noexcept { return count_block(__libc_malloc(bytes), 1); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return count_block(__libc_calloc(count, bytes), 1);
}
void* realloc(void* block, std::size_t bytes) noexcept {
  return count_block(__libc_realloc(count_block(block, -1), bytes), 1);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return count_block(__libc_memalign(alignment, bytes), 1);
}
void free(void* block) noexcept { __libc_free(count_block(block, -1)); }
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#endif

blr::bench::Task blr::bench::with_heap(Task task) {
#ifdef __GLIBC__
  task.heap = [run = task.run] {
    heap_count = {true};
    run();
    heap_count.is_on = false;
    return heap_count.peak;
  };
#endif
  return task;
}
