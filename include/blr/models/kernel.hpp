#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/batch/dense/product.hpp"
#include "blr/core/access.hpp"
#include "blr/distributions/dense_gaussian.hpp"
#include "blr/models/queries.hpp"
#include "blr/models/unseen_levels.hpp"

namespace blr::inline BLR_ABI {

/// k(x, x') = scale · φ(x)ᵀA⁻¹φ(x'): a covariance function, or the equivalent kernel. It holds
/// copies, so it outlives its model. An input or a result that is not finite is an error.
template <Real Scalar, FeatureMap Map,
          detail::GaussianView Gaussian = detail::DenseGaussian<Wide<Scalar>, fixed_size<Map>>>
class Kernel {
  using T = Wide<Scalar>;
  friend detail::Access;
  static constexpr const char* name = "Kernel";

 public:
  /// O(D²).
  template <InputFor<Map> A = detail::BracedInput<Map, Scalar>,
            InputFor<Map> B = detail::BracedInput<Map, Scalar>>
  [[nodiscard]] Scalar operator()(const A& x, const B& other) const {
    const Gaussian gaussian = gaussian_.view();
    typename Gaussian::Row left(gaussian.size() + 1);
    typename Gaussian::Row right(gaussian.size() + 1);
    T quadratic_form = 0;
    detail::require(name, detail::project_input(map_, gaussian, x, left, quadratic_form));
    detail::require(name, detail::project_input(map_, gaussian, other, right, quadratic_form));
    // Only a joint query tells two unseen levels apart.
    if constexpr (detail::holds_terms<Map> && NumericFeatureMap<Map>) {
      return matrix(as_row(x), as_row(other))(0, 0);
    }
    detail::require(name, gaussian.bilinear_form(left, right, quadratic_form));
    const auto value = static_cast<Scalar>(scale_ * quadratic_form);
    if (!std::isfinite(value)) detail::raise(name, detail::result_overflow);
    return value;
  }

  /// Entry (i, j) is k(rows[i], columns[j]). Each batch may hold `max_dimension` inputs.
  template <BatchFor<Map> A = detail::BracedBatch<Map, Scalar>,
            BatchFor<Map> B = detail::BracedBatch<Map, Scalar>>
  [[nodiscard]] Matrix<Scalar> matrix(const A& rows, const B& columns) const {
    const detail::QuerySourceOf<T, Map, A> left(name, map_, rows);
    const detail::QuerySourceOf<T, Map, B> right(name, map_, columns);
    detail::require(name, detail::check_joint_size(std::max(left.rows(), right.rows())));
    // Together, so that their roots refer to one basis.
    detail::Projection<T> both;
    detail::require_projected(
        name,
        detail::project_together(gaussian_.view(), map_, std::sqrt(scale_), both, left, right),
        left, right);
    Matrix<Scalar> values = detail::multiply(both.root.topRows(left.rows()),
                                             both.root.bottomRows(right.rows()).transpose())
                                .template cast<Scalar>();
    if (!values.allFinite()) detail::raise(name, detail::result_overflow);
    return values;
  }

 private:
  template <InputFor<Map> X>
  [[nodiscard]] Matrix<T> as_row(const X& x) const {
    Matrix<T> row(1, 1);
    if constexpr (Number<X>) {
      row(0, 0) = static_cast<T>(x);
    } else if constexpr (detail::SparseVector<X>) {
      row.resize(1, x.size());
      detail::copy_vector(detail::make_reader(x, true).dense_column(), row.data());
    } else {
      row.resize(1, detail::length_of(name, "x", x));
      detail::copy_vector(x, row.data());
    }
    return row;
  }

  Kernel(Map map, const Gaussian& gaussian, T scale)
      : map_(std::move(map)), gaussian_(gaussian), scale_(scale) {}

  [[no_unique_address]] Map map_;
  typename Gaussian::Copy gaussian_;
  T scale_;
};

}  // namespace blr
