#pragma once

// A lock from <atomic> alone, since firmware has no <mutex>. A waiting thread sleeps where the
// library can make it.

#include <atomic>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

using LockWord = std::atomic<int>;

/// Holds the lock while it lives.
template <std::same_as<LockWord> Word>
class Locked {
 public:
  explicit Locked(Word& word) : word_(word) {
    while (word_.exchange(1, std::memory_order_acquire) != 0) {
      if constexpr (can_sleep) word_.wait(1, std::memory_order_relaxed);
    }
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    word_.store(0);
    if constexpr (can_sleep) word_.notify_all();
  }

 private:
  static constexpr bool can_sleep = requires(Word word) { word.notify_all(); };

  Word& word_;
};

}  // namespace blr::detail
