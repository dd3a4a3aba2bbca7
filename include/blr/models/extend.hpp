#pragma once

// A model or a summary on a larger map. The new features count as zero in the rows so far, so the
// factor gains a block of its own for the new weights, and all else is copied.

#include <type_traits>
#include <utility>

#include "blr/core/access.hpp"
#include "blr/models/witnesses/first_features.hpp"

namespace blr::inline BLR_ABI::detail {

/// `Result` has a constructor from a map and a state, and its state one from the old state, the
/// number of features, and the arguments.
template <Class Result, Class Old, class... Arguments>
Result extend(const Old& old, typename Result::MapType map, const Arguments&... arguments) {
  using State = std::remove_cvref_t<decltype(state_of(std::declval<const Result&>()))>;
  constexpr const char* function = "extended";
  const Index features = feature_count(map);
  require(function, check_count("the number of features of the larger map", features,
                                old.size() + 1, State::max_features));
  Witnesses<typename Result::MapType> witnesses;
  const FirstFeatures first(old.feature_map(), map, witnesses_of(old), witnesses);
  if (first.difference()) {
    raise(function,
          first.difference()->fault(
              Status::size_mismatch,
              "the larger map does not start with the old features: at a trial input, its feature",
              "put the new features and inputs last, as concatenate(old_map, more) does, since the "
              "old map gives"));
  }
  auto result = Access::make<Result>(std::move(map), State(state_of(old), features, arguments...));
  witnesses_of(result) = std::move(witnesses);
  return result;
}

}  // namespace blr::detail
