#pragma once

// How `fit` tunes the prior of a map: one shared variance, unless the map has a method of its own.
// A method has `from_rows` and `from_summary`, as in fitter.hpp.

#include "blr/features/feature_map.hpp"
#include "blr/tuning/ridge/fit.hpp"

namespace blr::inline BLR_ABI::detail {

template <FeatureMap Map>
struct FitMethod : FitRidge {};

}  // namespace blr::detail
