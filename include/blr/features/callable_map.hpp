#pragma once

// A feature map made from a lambda, or from anything else that can be called.

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/core/types.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// Holds a callable so that copying and assigning always work and never throw, though a lambda that
/// captures cannot be assigned. Copies share a callable that owns memory.
template <std::move_constructible Callable>
class HeldCallable {
  static constexpr bool in_place = std::is_trivially_copy_constructible_v<Callable>;

 public:
  explicit HeldCallable(Callable callable) {
    if constexpr (in_place) {
      held_.emplace(callable);
    } else {
      held_ = std::make_shared<const Callable>(std::move(callable));
    }
  }

  HeldCallable(const HeldCallable&) = default;
  HeldCallable& operator=(const HeldCallable& other) noexcept {
    if (this == &other) return *this;
    if constexpr (in_place) {
      held_.emplace(other.get());
    } else {
      held_ = other.held_;
    }
    return *this;
  }

  [[nodiscard]] const Callable& get() const { return *held_; }

 private:
  std::conditional_t<in_place, std::optional<Callable>, std::shared_ptr<const Callable>> held_;
};

template <class Callable, class Input>
using CallResult = std::remove_cvref_t<std::invoke_result_t<const Callable&, const Input&>>;

/// How many numbers every value of this type holds, or Dynamic.
template <class Result>
constexpr int size_of_type() {
  if constexpr (Number<Result>) {
    return 1;
  } else if constexpr (EigenDense<Result>) {
    return Result::SizeAtCompileTime;
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    return static_cast<int>(std::tuple_size_v<Result>);
  } else {
    return Dynamic;
  }
}

/// Callable as a const object, which a mutable lambda is not: threads share a model's map.
template <class Callable, class Input>
concept FunctionOf =
    std::move_constructible<Callable> && std::invocable<const Callable&, const Input&>;

}  // namespace detail

/// What `feature_map` returns.
template <std::destructible In, detail::FunctionOf<In> Callable, int Size = Dynamic>
class CallableMap {
  using Result = detail::CallResult<Callable, In>;
  static_assert(detail::PlainFeatures<Result>,
                "blr: a feature map must return a number, a std::array, a std::vector or an Eigen "
                "vector. An Eigen expression may refer to dead variables: call .eval() on it");
  static_assert(Size == Dynamic || detail::size_of_type<Result>() == Dynamic ||
                    detail::size_of_type<Result>() == Size,
                "blr: the callable returns a different number of features");

 public:
  using Input = In;
  static constexpr bool thread_safe =
      is_thread_safe<Callable> || std::is_member_object_pointer_v<Callable>;
  static constexpr int fixed_size = Size;

  CallableMap(Index size, Callable callable)
      : size_("feature_map", "the number of features", size), callable_(std::move(callable)) {}

  [[nodiscard]] Index size() const { return size_.value(); }

  decltype(auto) operator()(const Input& input) const {
    return std::invoke(callable_.get(), input);
  }

  /// Most lambdas cannot be compared, and then only the sizes are.
  bool operator==(const CallableMap& other) const {
    if constexpr (std::equality_comparable<Callable> && !std::is_empty_v<Callable>) {
      if (callable_.get() != other.callable_.get()) return false;
    }
    return size_ == other.size_;
  }

 private:
  [[no_unique_address]] detail::FeatureExtent<Size> size_;
  detail::HeldCallable<Callable> callable_;
};

/// φ(x) = callable(x), which returns `size` numbers. `Input` is a floating-point type, an Eigen
/// vector or any other type. A result of another size, or one that is not finite, is an error in
/// the call that meets it. For an intercept, wrap the map in `with_intercept`. It is called from
/// one thread, unless it is wrapped in `thread_safe`.
template <std::destructible Input, detail::FunctionOf<Input> Callable>
[[nodiscard]] CallableMap<Input, Callable> feature_map(Index size, Callable callable) {
  return {size, std::move(callable)};
}

/// The same with a size that is fixed at compile time.
template <std::destructible Input, int Size, detail::FunctionOf<Input> Callable>
[[nodiscard]] CallableMap<Input, Callable, Size> feature_map(Callable callable) {
  return {Size, std::move(callable)};
}

/// The same with the fixed size of the result: a number, a std::array or an Eigen vector.
template <std::destructible Input, detail::FunctionOf<Input> Callable>
[[nodiscard]] auto feature_map(Callable callable) {
  constexpr int size = detail::size_of_type<detail::CallResult<Callable, Input>>();
  static_assert(size != Dynamic, "blr: give the size, as in feature_map<Input>(size, callable)");
  return feature_map<Input, size>(std::move(callable));
}

}  // namespace blr
