#pragma once

// All use of OpenMP. Work is cut up by its size alone, and the pieces are combined in order, so a
// result does not depend on the number of threads, nor on whether there is OpenMP at all.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>

#include "blr/core/types.hpp"

#if defined(_OPENMP) && defined(__cpp_exceptions)
#define BLR_THREADS
#include <omp.h>

#include <atomic>
#include <exception>
#include <memory>
#endif

namespace blr::inline BLR_ABI::detail {

/// Less work than this many multiply-adds, some 100 µs, does not pay for waking a thread.
inline constexpr Index least_shared_work = Index{1} << 21;

/// Rows `first` to `end` - 1 in equal runs of whole units, none much below `shortest`. Their number
/// is a power of two, which most numbers of cores divide.
class Chunks {
 public:
  /// All in one.
  Chunks(Index first, Index end) : first_(first), end_(end), units_(1), unit_(end - first) {}

  Chunks(Index first, Index end, Index shortest, Index unit)
      : first_(first),
        end_(end),
        units_((end - first + unit - 1) / unit),
        unit_(unit),
        count_(static_cast<Index>(std::bit_floor(static_cast<std::size_t>(
            std::clamp((end - first) / std::max(shortest, unit), Index{1}, most))))) {}

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index first(Index chunk) const { return first_ + units_ * chunk / count_ * unit_; }
  [[nodiscard]] Index end(Index chunk) const { return std::min(first(chunk + 1), end_); }

 private:
  static constexpr Index most = 1024;

  Index first_;
  Index end_;
  Index units_;
  Index unit_;
  Index count_ = 1;
};

#if defined(BLR_THREADS)

/// Inside a team, OpenMP would start a team of one, at a price.
inline int threads_for(Index tasks) {
  if (tasks < 2 || omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  return static_cast<int>(std::min<Index>(tasks, omp_get_max_threads()));
}

/// An exception must not leave an OpenMP construct.
template <std::invocable Action>
std::exception_ptr exception_from(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

#endif

/// Calls `work(state, i)` for each task, on any thread, and then `combine(state, i)`, one at a time
/// and in order. Each thread has a state from `make()`. The exception of the first task that throws
/// reaches the caller. Without `may_share`, the calling thread does it all.
template <std::invocable Make, Class Work, Class Combine>
void run_in_order(Index tasks, const Make& make, const Work& work, const Combine& combine,
                  [[maybe_unused]] bool may_share = true) {
#if defined(BLR_THREADS)
  if (const int threads = threads_for(may_share ? tasks : 1); threads > 1) {
    std::exception_ptr failure;
    std::atomic<bool> has_failed = false;
#pragma omp parallel num_threads(threads)
    {
      std::unique_ptr<decltype(make())> state;
#pragma omp for ordered schedule(static, 1)
      for (Index i = 0; i < tasks; ++i) {
        const std::exception_ptr thrown = exception_from([&] {
          if (has_failed) return;
          // NOLINTNEXTLINE(modernize-make-unique): a state is made in place, not moved.
          if (!state) state.reset(new auto(make()));
          work(*state, i);
        });
#pragma omp ordered
        if (!has_failed) {
          failure = thrown ? thrown : exception_from([&] { combine(*state, i); });
          has_failed = failure != nullptr;
        }
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  auto state = make();
  for (Index i = 0; i < tasks; ++i) {
    work(state, i);
    combine(state, i);
  }
}

/// Calls `body(i)`, which must not throw, for each task, on any thread and in any order. `work` is
/// the number of multiply-adds in all.
template <std::invocable<Index> Body>
void run_each(Index tasks, [[maybe_unused]] Index work, const Body& body) {
#if defined(BLR_THREADS)
  if (const int threads = threads_for(std::min(tasks, work / least_shared_work)); threads > 1) {
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (Index i = 0; i < tasks; ++i) body(i);
    return;
  }
#endif
  for (Index i = 0; i < tasks; ++i) body(i);
}

}  // namespace blr::detail
