#pragma once

// A user's code runs on the calling thread, unless its type says that threads may share it:
//
//   static constexpr bool thread_safe = true;

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace blr::inline BLR_ABI {

/// Whether a map or a callable says that its const calls may run on several threads at once.
template <class T>
inline constexpr bool is_thread_safe = requires {
  requires T::thread_safe;
};

/// What `thread_safe` returns.
template <std::move_constructible Callable>
class ThreadSafeCallable {
 public:
  static constexpr bool thread_safe = true;

  explicit ThreadSafeCallable(Callable callable) : callable_(std::move(callable)) {}

  template <class... Arguments>
  std::invoke_result_t<const Callable&, Arguments...> operator()(Arguments&&... arguments) const {
    return std::invoke(callable_, std::forward<Arguments>(arguments)...);
  }

  bool operator==(const ThreadSafeCallable& other) const
      requires(std::equality_comparable<Callable> && !std::is_empty_v<Callable>) {
    return callable_ == other.callable_;
  }

 private:
  [[no_unique_address]] Callable callable_;
};

/// The callable, with your promise that it writes to nothing shared. Pass it to `feature_map`, or
/// to Eigen's `NullaryExpr`, `unaryExpr` or `binaryExpr`.
template <std::move_constructible Callable>
[[nodiscard]] ThreadSafeCallable<Callable> thread_safe(Callable callable) {
  return ThreadSafeCallable<Callable>(std::move(callable));
}

}  // namespace blr
