#pragma once

// One type of map for every function of a number, so that few models are compiled.

#include <algorithm>
#include <blr/blr.hpp>
#include <blr/io.hpp>
#include <functional>
#include <utility>

#include "support/refusal.hpp"

namespace own_maps {

inline auto line_of(std::function<double(double)> feature) {
  return blr::with_intercept(blr::feature_map<double>(std::move(feature)));
}

using Line = decltype(line_of({}));
using LineSummary = blr::Summary<double, Line>;

/// It is 0 at the trial inputs, for any knot from 1 on.
inline Line hinge(double knot) {
  return line_of([knot](double x) { return std::max(0.0, x - knot); });
}

inline Eigen::VectorXd grid(double first, double last, blr::Index count) {
  return Eigen::VectorXd::LinSpaced(count, first, last);
}

/// The object, and the one that is loaded from it, take the first map and refuse the second.
template <class Object, class Map>
void check_tells(const Object& object, const Map& same, const Map& other) {
  const auto bytes = blr::to_bytes(object);
  CHECK((blr::to_bytes(blr::load<Object>(bytes, same)) == bytes));
  CHECK_REFUSED(type_mismatch, "at a learnt input", blr::load<Object>(bytes, other));
}

}  // namespace own_maps
