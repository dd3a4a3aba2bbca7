#pragma once

// From inputs to what a factor says of them: the steps that all of a model's queries share.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "blr/distributions/joint.hpp"
#include "blr/features/single_input.hpp"
#include "blr/linalg/projection.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/models/function.hpp"
#include "blr/models/sources.hpp"

namespace blr::detail {

template <Real Scalar, FeatureMap Map>
using RowFor = RowBuffer<Wide<Scalar>, add_sizes(fixed_size<Map>, 1)>;

/// Leaves z = U⁻ᵀ(φ(x), 0) in `row.wide()`, and φᵀA⁻¹φ in `form`.
template <FeatureMap Map, InputFor<Map> X, Real T, int Size>
BLR_INLINE MaybeFault solve_at(const Map& map, ConstTriangleView<T> factor, const X& x,
                               RowBuffer<T, Size>& row, T& form) {
  const Index size = feature_count(map);
  if (const MaybeFault fault = evaluate_one(map, x, row.values())) return fault;
  row.values()[size] = 0;
  if (factor.size() > size + 1) {
    std::fill(row.values() + size, row.values() + factor.size(), T{0});
  }
  form = solve_forward(factor, row.values(), row.wide(), size);
  if (std::isfinite(form)) return std::nullopt;
  return find_bad_feature<Map>(row.values(), size, 1).value_or(result_overflow);
}

template <Real Scalar>
struct Moments {
  Vector<Scalar> mean;
  Vector<Scalar> spread;
};

/// For each target k and each input, the fitted value and scales[k] · (φᵀA⁻¹φ + offset).
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
std::vector<Moments<Scalar>> moments_of_targets(const char* function, const Map& map,
                                                ConstTriangleView<T> factor, const X& inputs,
                                                const T* scales, T offset) {
  const Index size = feature_count(map);
  const QuerySource<T, Map, FeaturesOf<Map, X>> source(function, map, inputs);
  std::vector<Moments<Scalar>> result(static_cast<std::size_t>(factor.size() - size));
  for (Moments<Scalar>& target : result) {
    target = {Vector<Scalar>(source.rows()), Vector<Scalar>(source.rows())};
  }
  project(factor, size, source, [&](Index first, const Block<T>& z, const ConstValues<T>& forms) {
    for (Index k = 0; size + k < z.cols(); ++k) {
      auto mean = result.data()[k].mean.segment(first, z.rows()).array();
      auto spread = result.data()[k].spread.segment(first, z.rows()).array();
      mean = (T{0} - z.col(size + k).array()).template cast<Scalar>();
      spread = (scales[k] * (forms.array() + offset)).template cast<Scalar>();
      if ((mean * Scalar{0} + spread * Scalar{0}).sum() != 0) source.blame_result();
    }
  });
  return result;
}

/// The same for a factor with one target.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
Moments<Scalar> moments_at(const char* function, const Map& map, ConstTriangleView<T> factor,
                           const X& inputs, T scale, T offset) {
  return std::move(
      moments_of_targets<Scalar>(function, map, factor, inputs, &scale, offset).front());
}

/// At most `max_dimension` inputs.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
Projection<T> projection_at(const char* function, const Map& map, ConstTriangleView<T> factor,
                            const X& inputs, T scale) {
  const QuerySource<T, Map, FeaturesOf<Map, X>> source(function, map, inputs);
  require(function, check_count("the number of points", source.rows(), 0, max_dimension));
  Projection<T> projection = project_jointly(factor, source, scale);
  if (!projection.root.allFinite()) source.blame_result();
  return projection;
}

}  // namespace blr::detail
