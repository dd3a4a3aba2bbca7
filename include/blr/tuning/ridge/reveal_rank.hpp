#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

struct RevealedRank {
  Index rank;
  std::vector<Index> order;  ///< where each column came from
};

/// Householder QR of [M Z], where Z has `targets` columns, that pivots on the longest column of M,
/// and clears what is left of a column once that is mere rounding. `rounding` holds each column's
/// own, so the rank that this returns does not depend on units; a column inherits that of the
/// columns subtracted from it.
///
/// The columns of M end up in pivot order, and only its first `rank` rows have a meaning.
template <Real T>
RevealedRank reveal_rank(Matrix<T>& augmented, Vector<T>& rounding, Index max_rank,
                         Index targets = 1) {
  const Index last = augmented.cols() - targets;
  const auto length_from = [&](Index row, Index j) {
    const T* const column = augmented.data() + j * augmented.rows() + row;
    return std::sqrt(dot(column, column, augmented.rows() - row));
  };
  Vector<T> lengths(augmented.cols());
  for (Index j = 0; j < last; ++j) lengths(j) = length_from(0, j);
  std::vector<Index> order(static_cast<std::size_t>(last));
  std::iota(order.begin(), order.end(), Index{0});
  for (Index rank = 0;; ++rank) {
    if (rank == std::min({max_rank, last, augmented.rows()})) return {rank, std::move(order)};
    const Index height = augmented.rows() - rank;
    const auto rest = [&](Index j) { return &augmented(rank, j); };
    Index pivot = rank;
    for (Index j = rank; j < last; ++j) {
      if (lengths(j) <= rounding(j)) {
        std::fill_n(rest(j), height, T{0});
        lengths(j) = 0;
      }
      if (lengths(j) > lengths(pivot)) pivot = j;
    }
    if (lengths(pivot) == 0) return {rank, std::move(order)};
    // Dependent columns tie, as an end time and a duration do once the start is taken. The one with
    // less rounding error keeps more digits.
    const T tie = lengths(pivot) * 63 / 64;
    for (Index j = rank; j < last; ++j) {
      if (lengths(j) >= tie && 2 * rounding(j) < rounding(pivot)) pivot = j;
    }
    if (pivot != rank) std::swap_ranges(rest(rank) - rank, rest(rank) + height, rest(pivot) - rank);
    std::swap(rounding(rank), rounding(pivot));
    std::swap(order.data()[rank], order.data()[pivot]);

    T* const u = rest(rank);
    const Reflector<T> reflection(u, height);
    for (Index j = rank + 1; j < augmented.cols(); ++j) {
      reflection.apply(u, rest(j), height);
      lengths(j) = length_from(rank + 1, j);
      rounding(j) = std::max(rounding(j), std::abs(*rest(j) / reflection.length) * rounding(rank));
    }
    std::fill_n(u, height, T{0});
    u[0] = reflection.length;
  }
}

}  // namespace blr::detail
