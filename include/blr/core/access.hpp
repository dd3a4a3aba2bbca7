#pragma once

#include <utility>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// The one friend of the public classes. Through it the fitters, the diagnostics and the file
/// format reach what users cannot.
struct Access {
  template <Class Object>
  auto operator()(Object& object) const -> decltype(object.state()) {
    return object.state();
  }

  template <Class Object, class... Parts>
  static Object make(Parts&&... parts) {
    return Object(std::forward<Parts>(parts)...);
  }
};

/// The internal state of a model, a summary or a distribution of weights. It is a function object,
/// so argument-dependent lookup from a user's call of the same name never finds it.
inline constexpr Access state_of;

}  // namespace blr::detail
