#pragma once

#include <Eigen/Householder>
#include <algorithm>
#include <cmath>

#include "blr/core/types.hpp"

namespace blr::detail {

/// Householder QR of [M z] that pivots on the longest column of M, and clears what is left of a
/// column once that is mere rounding. `rounding` holds each column's own, so the rank that this
/// returns does not depend on units; a column inherits that of the columns subtracted from it.
///
/// The columns of M end up in pivot order, and only its first `rank` rows have a meaning.
template <Real T>
Index reveal_rank(Matrix<T>& augmented, Vector<T>& rounding, Index max_rank) {
  const Index last = augmented.cols() - 1;
  Vector<T> lengths = augmented.colwise().norm();
  for (Index rank = 0;; ++rank) {
    const Index height = augmented.rows() - rank;
    const auto rest = [&](Index j) { return augmented.col(j).tail(height); };
    if (rank == std::min({max_rank, last, augmented.rows()})) return rank;
    for (Index j = rank; j < last; ++j) {
      if (lengths(j) > rounding(j)) continue;
      rest(j).setZero();
      lengths(j) = 0;
    }
    Index pivot = 0;
    if (lengths.segment(rank, last - rank).maxCoeff(&pivot) == 0) return rank;
    augmented.col(rank).swap(augmented.col(rank + pivot));
    std::swap(rounding(rank), rounding(rank + pivot));

    auto u = rest(rank);
    T tau = 0;
    T diagonal = 0;
    u.makeHouseholderInPlace(tau, diagonal);
    u(0) = 1;
    for (Index j = rank + 1; j <= last; ++j) {
      rest(j) -= tau * u.dot(rest(j)) * u;
      lengths(j) = rest(j).tail(height - 1).norm();
      rounding(j) = std::max(rounding(j), std::abs(augmented(rank, j) / diagonal) * rounding(rank));
    }
    u.setZero();
    u(0) = diagonal;
  }
}

}  // namespace blr::detail
