#pragma once

// γ, the number of weights that the data determine, from the factor of a posterior precision A.

#include <algorithm>

#include "blr/batch/dense/projection.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// φᵀA⁻¹φ for each row φ, in O(rows · D²). Over the rows of the data they sum to γ.
template <Real T>
Vector<T> leverages_of(ConstTriangleView<T> posterior, const Matrix<T>& rows) {
  Vector<T> leverages(rows.rows());
  project(posterior, rows.cols(), MatrixSource<T>(rows),
          [&](Index first, const Block<T>& /*solved*/, const ConstValues<T>& quadratic_forms) {
            leverages.segment(first, quadratic_forms.size()) = quadratic_forms;
          });
  return leverages;
}

/// Each weight's part of γ under a diagonal prior: 1 - posterior variance / prior variance. It is 1
/// under a flat prior, and 0 for a fixed weight. O(D³).
template <Real T>
Vector<T> determined_shares(ConstTriangleView<T> prior, ConstTriangleView<T> posterior) {
  const Index size = posterior.size() - 1;
  Vector<T> shares = leverages_of<T>(posterior, Matrix<T>::Identity(size, size));
  for (Index j = 0; j < size; ++j) {
    shares(j) = prior.is_exact(j) ? 0 : std::max(1 - shares(j) * prior.pivots()[j], T{0});
  }
  return shares;
}

}  // namespace blr::detail
