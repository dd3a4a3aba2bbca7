#pragma once

// From inputs to what a factor says of them: the steps that all of a model's queries share.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>
#include <utility>
#include <vector>

#include "blr/distributions/batch.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/features/single_input.hpp"
#include "blr/inference/belief.hpp"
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

/// Sets result[k] to the fitted values of target k, and scales[k] · (φᵀA⁻¹φ + offset).
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
void find_moments(const char* function, const Map& map, ConstTriangleView<T> factor,
                  const X& inputs, const T* scales, T offset, Moments<Scalar>* result) {
  const Index size = feature_count(map);
  const QuerySource<T, Map, FeaturesOf<Map, X>> source(function, map, inputs);
  for (Index k = 0; size + k < factor.size(); ++k) {
    result[k].mean.resize(source.rows());
    result[k].spread.resize(source.rows());
  }
  const auto take = [&](Index first, const auto& fitted, const auto& forms) {
    for (Index k = 0; k < fitted.cols(); ++k) {
      auto mean = result[k].mean.segment(first, forms.size()).array();
      auto spread = result[k].spread.segment(first, forms.size()).array();
      mean = fitted.col(k).array().template cast<Scalar>();
      spread = (scales[k] * (forms.array() + offset)).template cast<Scalar>();
      // The sum is the quick test, but finite terms can overflow it.
      if (std::isfinite((mean + spread).sum())) continue;
      if (!mean.allFinite() || !spread.allFinite()) source.blame_result();
    }
  };
  if (source.try_project(factor, take)) return;
  project(factor, size, source, [&](Index first, const Block<T>& z, const ConstValues<T>& forms) {
    take(first, T{0} - z.rightCols(z.cols() - size).array(), forms);
  });
}

/// The same for a factor with one target.
template <Real Scalar, FeatureMap Map, BatchFor<Map> X, Real T>
Moments<Scalar> moments_at(const char* function, const Map& map, ConstTriangleView<T> factor,
                           const X& inputs, T scale, T offset) {
  Moments<Scalar> result;
  find_moments(function, map, factor, inputs, &scale, offset, &result);
  return result;
}

template <Real Scalar, int Size, NoiseModel Noise>
BLR_INLINE MaybeFault check_posteriors(const Belief<Scalar, Size, Noise>& belief, Index targets) {
  for (Index k = 0; k < targets; ++k) {
    if (const MaybeFault fault = belief.check_posterior(k)) return fault;
  }
  return std::nullopt;
}

/// Calls `take(k, mean, spread, shape)` for each of the belief's targets at x. `noise_share` is 1
/// for an observation and 0 for the function.
template <FeatureMap Map, InputFor<Map> X, Real Scalar, int Size, NoiseModel Noise, Class Take>
BLR_INLINE MaybeFault predict_one(const Map& map, const Belief<Scalar, Size, Noise>& belief,
                                  Index targets, const X& x, Wide<Scalar> noise_share,
                                  const Take& take) {
  using T = Wide<Scalar>;
  if (const MaybeFault fault = check_posteriors(belief, targets)) return fault;
  typename Belief<Scalar, Size, Noise>::Row row(belief.size() + targets);
  T form = 0;
  if (const MaybeFault fault = solve_at(map, belief.factor().triangle(), x, row, form)) {
    return fault;
  }
  for (Index k = 0; k < targets; ++k) {
    const auto reading = belief.reading(k);
    const auto mean = static_cast<Scalar>(0 - row.wide()[belief.size() + k]);
    const T spread = reading.noise_variance * (form + noise_share);
    if (!std::isfinite(mean) || !std::isfinite(static_cast<Scalar>(spread))) return result_overflow;
    take(k, mean, spread, reading.shape);
  }
  return std::nullopt;
}

/// The same at each input, with a Batch for each target.
template <FeatureMap Map, BatchFor<Map> X, Real Scalar, int Size, NoiseModel Noise>
auto predict_each(const char* function, const Map& map, const Belief<Scalar, Size, Noise>& belief,
                  const X& inputs, Wide<Scalar> noise_share) {
  require(function, check_posteriors(belief, belief.targets()));
  Scratch<Wide<Scalar>> variances(belief.targets());
  for (Index k = 0; k < belief.targets(); ++k) {
    variances.data()[k] = belief.reading(k).noise_variance;
  }
  const auto reading = belief.reading();
  std::vector<Batch<Scalar, typename Belief<Scalar, Size, Noise>::S>> result;
  std::vector<Moments<Scalar>> moments(static_cast<std::size_t>(belief.targets()));
  find_moments(function, map, reading.factor, inputs, variances.data(), noise_share,
               moments.data());
  result.reserve(moments.size());
  for (auto& [mean, spread] : moments) {
    result.emplace_back(std::move(mean), std::move(spread), reading.shape);
  }
  return result;
}

/// The sum over the belief's targets.
template <FeatureMap Map, Real Scalar, int Size, NoiseModel Noise>
MaybeFault sum_evidence(const Belief<Scalar, Size, Noise>& belief, std::optional<Scalar>& result) {
  Wide<Scalar> sum = 0;
  for (Index k = 0; k < belief.targets(); ++k) {
    if (const MaybeFault fault = belief.check_evidence(has_intercept<Map>, k)) return fault;
    sum += belief.log_evidence(k);
  }
  result = static_cast<Scalar>(sum);
  return std::nullopt;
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
