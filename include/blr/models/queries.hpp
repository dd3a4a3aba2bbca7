#pragma once

// From inputs to what a factor says of them: the steps that all of a model's queries share.

#include <cmath>

#include "blr/distributions/joint.hpp"
#include "blr/features/single_input.hpp"
#include "blr/linalg/projection.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/models/function.hpp"
#include "blr/models/sources.hpp"

namespace blr::detail {

template <Real Scalar, FeatureMap Map>
using RowFor = RowBuffer<Scalar, add_sizes(fixed_size<Map>, 1)>;

/// Leaves z = U⁻ᵀ(φ(x), 0) in `row.wide()`, and returns φᵀA⁻¹φ.
template <Real Scalar, FeatureMap Map, InputFor<Map> X>
BLR_INLINE Wide<Scalar> solve_at(const char* function, const Map& map,
                                 ConstTriangleView<Wide<Scalar>> factor, const X& x,
                                 RowFor<Scalar, Map>& row) {
  const Index size = feature_count(map);
  require(function, evaluate_one(map, x, row.values()));
  row.values()[size] = 0;
  const Wide<Scalar> form = solve_forward(factor, row.values(), row.wide(), size);
  if (!std::isfinite(form)) blame_query<Map>(function, row.values(), size);
  return form;
}

template <Real Scalar>
struct Moments {
  Vector<Scalar> mean;
  Vector<Scalar> spread;
};

/// For each input, the fitted value and scale · (φᵀA⁻¹φ + offset).
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
Moments<Scalar> moments_at(const char* function, const Map& map, ConstTriangleView<T> factor,
                           const X& inputs, T scale, T offset) {
  const QuerySource<Scalar, Map, FeaturesOf<Map, X>> source(function, map, inputs);
  Moments<Scalar> result{Vector<Scalar>(source.rows()), Vector<Scalar>(source.rows())};
  project(factor, source, [&](Index first, const Block<T>& z, const ConstValues<T>& forms) {
    auto mean = result.mean.segment(first, z.rows()).array();
    auto spread = result.spread.segment(first, z.rows()).array();
    mean = (T{0} - z.col(z.cols() - 1).array()).template cast<Scalar>();
    spread = (scale * (forms.array() + offset)).template cast<Scalar>();
    if ((mean * Scalar{0} + spread * Scalar{0}).sum() == 0) return;
    source.blame_features();
    raise(function, result_overflow);
  });
  return result;
}

/// At most `max_dimension` inputs.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
Projection<T> projection_at(const char* function, const Map& map, ConstTriangleView<T> factor,
                            const X& inputs, T scale) {
  const QuerySource<Scalar, Map, FeaturesOf<Map, X>> source(function, map, inputs);
  require(function, check_count("the number of points", source.rows(), 0, max_dimension));
  Projection<T> projection = project_jointly(factor, source, scale);
  if (!projection.root.allFinite()) {
    source.blame_features();
    raise(function, result_overflow);
  }
  return projection;
}

}  // namespace blr::detail
