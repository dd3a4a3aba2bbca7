#pragma once

// From inputs to their predictive moments. The Gaussian has no access to the map, so when a result
// is not finite, the feature that caused it is looked for here.

#include <concepts>
#include <utility>

#include "blr/distributions/gaussian_view.hpp"
#include "blr/features/single_input.hpp"
#include "blr/models/sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// Fills the row with φ(x), and projects it.
template <FeatureMap Map, GaussianView G, InputFor<Map> X>
BLR_INLINE MaybeFault project_input(const Map& map, const G& gaussian, const X& x,
                                    typename G::Row& row, typename G::Scalar& quadratic_form) {
  if (const MaybeFault fault = fill_row(map, x, row)) return fault;
  if (const MaybeFault fault = gaussian.project(row, quadratic_form)) {
    return find_bad_feature<Map>(row, gaussian.size()).value_or(*fault);
  }
  return std::nullopt;
}

template <Real T, FeatureMap Map, BatchFor<Map> X>
using QuerySourceOf = QuerySource<T, Map, FeaturesOf<Map, X>>;

/// Throws the fault, unless one of the sources has a feature that explains it.
template <Class... Sources>
void require_projected(const char* function, const MaybeFault& fault, const Sources&... sources) {
  if (!fault) return;
  (sources.blame_features(), ...);
  raise(function, *fault);
}

inline MaybeFault check_joint_size(Index points) {
  return check_count("the number of points", points, 0, max_dimension);
}

}  // namespace blr::detail
