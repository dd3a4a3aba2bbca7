#pragma once

#include <string>
#include <vector>

#include "blr/bench/case.hpp"

namespace blr::bench {

/// One of blr's variants beside the fastest of a group of peers.
struct Comparison {
  std::string label;  ///< Of the group.
  std::string peer;
  double peer_seconds;
  double ratio;  ///< Peer time / blr time.
  Target target;
  double distance;  ///< The largest over the group of |answer - blr's| / |blr's|.
  bool agrees;

  [[nodiscard]] bool meets_target() const { return target && agrees && ratio >= *target; }
};

/// One for each group in which a peer was timed. `variant` must have been timed.
std::vector<Comparison> compare(const Case& timed, const Entry& variant);

}  // namespace blr::bench
