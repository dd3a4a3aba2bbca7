#pragma once

#include <cmath>
#include <utility>

#include "blr/linalg/product.hpp"
#include "blr/linalg/triangle.hpp"
#include "blr/models/queries.hpp"

namespace blr {

/// k(x, x') = scale · φ(x)ᵀA⁻¹φ(x'): a covariance function, or the equivalent kernel. It holds
/// copies, so it outlives its model. An input or a result that is not finite is an error.
template <Real Scalar, FeatureMap Map>
class Kernel {
  using T = Wide<Scalar>;
  static constexpr const char* name = "Kernel";

 public:
  Kernel(Map map, detail::ConstTriangleView<T> factor, T scale)
      : map_(std::move(map)), factor_(factor), scale_(scale) {}

  /// O(D²).
  template <InputFor<Map> A = detail::BracedInput<Map, Scalar>,
            InputFor<Map> B = detail::BracedInput<Map, Scalar>>
  [[nodiscard]] Scalar operator()(const A& x, const B& other) const {
    detail::RowFor<Scalar, Map> left(factor_.size());
    detail::RowFor<Scalar, Map> right(factor_.size());
    T form = 0;
    detail::require(name, detail::solve_at(map_, factor_.view(), x, left, form));
    detail::require(name, detail::solve_at(map_, factor_.view(), other, right, form));
    T sum = 0;
    for (Index i = 0; i + 1 < factor_.size(); ++i) {
      const T root = std::sqrt(factor_.view().pivots()[i]);
      sum += (left.wide()[i] / root) * (right.wide()[i] / root);
    }
    const auto value = static_cast<Scalar>(scale_ * sum);
    if (!std::isfinite(value)) detail::raise(name, detail::result_overflow);
    return value;
  }

  /// Entry (i, j) is k(rows[i], columns[j]). Each batch may hold `max_dimension` inputs.
  template <BatchFor<Map> A = detail::BracedBatch<Map, Scalar>,
            BatchFor<Map> B = detail::BracedBatch<Map, Scalar>>
  [[nodiscard]] Matrix<Scalar> matrix(const A& rows, const B& columns) const {
    const T root = std::sqrt(scale_);
    const auto left = detail::projection_at<Scalar>(name, map_, factor_.view(), rows, root);
    const auto right = detail::projection_at<Scalar>(name, map_, factor_.view(), columns, root);
    Matrix<Scalar> values =
        detail::multiply(left.root, right.root.transpose()).template cast<Scalar>();
    if (!values.allFinite()) detail::raise(name, detail::result_overflow);
    return values;
  }

 private:
  [[no_unique_address]] Map map_;
  detail::Triangle<T, detail::add_sizes(fixed_size<Map>, 1)> factor_;
  T scale_;
};

}  // namespace blr
