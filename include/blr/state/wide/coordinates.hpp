#pragma once

// From long rows to their coordinates in the basis that they span. A row far larger than those
// before it gets huge coordinates along all their directions, and its rounding error dominates
// them. So such a row must come first, as in a pivoted QR factorisation.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/size_limits.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/simd/arrays.hpp"
#include "blr/state/wide/prior_whitening.hpp"
#include "blr/state/wide/row_space.hpp"

namespace blr::inline BLR_ABI::detail {

/// The most numbers in a basis: 16 GiB of doubles, or what a 32-bit Index can count.
inline constexpr long double max_basis_values =
    std::min<long double>(1ULL << 31, std::numeric_limits<Index>::max() >> 1);

/// Whether a basis of this rank may take in more rows.
inline MaybeFault check_room(Index size, Index rank, Index rows) {
  const Index most = std::min(size, rank + rows);
  if (most > max_dimension) {
    return with_advice({Status::too_large, "the number of rows", reported(rank + rows),
                        "with so many features the limit is", max_dimension},
                       sparse_advice);
  }
  if (reported(most) * reported(size) <= max_basis_values) return std::nullopt;
  return with_advice({Status::too_large, "rows × features", reported(most) * reported(size),
                      "the limit is", max_basis_values},
                     sparse_advice);
}

/// Rows in the basis: each has its intercept's feature, its coordinates and its target.
template <Real T>
struct CoordinateRows {
  Matrix<T> values;
  Vector<T> weights;
  Vector<T> dropped;  ///< the squared norm of each row's remainder, if within rounding

  [[nodiscard]] Index rows() const { return values.rows(); }
  [[nodiscard]] MatrixSource<T> source() const {
    return MatrixSource<T>(values, (weights.array() != 1).any() ? weights.data() : nullptr);
  }
};

/// Calls `take(reader, inner_rows, expected)` for a few rows at a time, and leaves the basis as it
/// is. The reader's vectors are then the remainders. False if a row is not finite or overflows.
template <Real T, Class Take>
[[nodiscard]] bool split_rows(const PriorWhitening<T>& whitening, const RowSpace<T>& space,
                              const RowSource<T>& source, const Take& take, T negligible = 1) {
  const Index first = whitening.intercepts();
  for (LongRowReader<T> reader(source, whitening.size()); reader.next();) {
    const Index count = reader.count();
    Matrix<T> rows = Matrix<T>::Zero(count, first + space.rank());
    const Vector<T> expected = reader.whiten(whitening, rows.data());
    const Block<T> coordinates = block_at(rows.data() + first * count, count, space.rank(), count);
    const auto squares = space.split(reader.vectors(), coordinates, negligible);
    if (!squares) return false;
    reader.dropped() = *squares;
    take(reader, rows, expected);
  }
  return true;
}

/// Each feature's value of least magnitude. To subtract it removes any offset, and rounds no value
/// by more than its own last digit. False if no row has weight.
template <Real T>
bool choose_origin(LongRowReader<T>& reader, Vector<T>& origin) {
  bool is_chosen = false;
  for (Index i = 0; i < reader.count(); ++i) {
    const T* const row = reader.vectors()[i].data();
    // Decorrelation leaves only a part of the offsets in a row, as its first feature shows.
    if (reader.weight(i) == 0 || row[0] != 1) continue;
    for (Index j = 1; j < origin.size(); ++j) {
      origin(j) = is_chosen && std::abs(origin(j)) <= std::abs(row[j]) ? origin(j) : row[j];
    }
    is_chosen = true;
  }
  return is_chosen;
}

/// `take_coordinates`, with the rows in the order given. `trace` is that of any earlier rows.
template <Real T>
std::optional<CoordinateRows<T>> take_in_order(const RowSource<T>& source,
                                               PriorWhitening<T>& whitening, RowSpace<T>& space,
                                               bool needs_origin, T trace = 0) {
  const Index first = whitening.intercepts();
  const Index most = std::min(space.size(), space.rank() + source.rows());
  space.reserve(most);
  Matrix<T> values = Matrix<T>::Zero(source.rows(), first + most + 1);
  Vector<T> weights(source.rows());
  Vector<T> targets(source.rows());
  Vector<T> dropped(source.rows());
  for (LongRowReader<T> reader(source, space.size()); reader.next();) {
    if (needs_origin && first > 0) needs_origin = !choose_origin(reader, whitening.origin);
    const Vector<T> expected = reader.whiten(whitening, &values(reader.first(), 0));
    for (Index i = 0; i < reader.count(); ++i) {
      targets(reader.first() + i) = reader.target(i) - expected(i);
      weights(reader.first() + i) = reader.weight(i);
      trace += reader.weight(i) * reader.vectors()[i].squaredNorm();
    }
    const Block<T> coordinates =
        block_at(&values(reader.first(), first), reader.count(), most, values.rows());
    const auto squares =
        space.extend(reader.vectors(), coordinates, whitening.negligible_share(trace));
    if (!squares) return std::nullopt;
    dropped.segment(reader.first(), reader.count()) = *squares;
  }
  values.conservativeResize(Eigen::NoChange, first + space.rank() + 1);
  values.col(values.cols() - 1) = targets;
  return CoordinateRows<T>{std::move(values), std::move(weights), std::move(dropped)};
}

/// How far some row exceeds, in squares, what is usual along a direction. `usual` has a value for
/// each column from `first` on, and those below the median count as the median. No weight counts as
/// more than `heaviest`.
template <Real T>
T excess_over(const CoordinateRows<T>& rows, Index first, const std::vector<T>& usual, T heaviest) {
  if (usual.empty()) return 0;
  std::vector<T> sorted = usual;
  const auto median = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::nth_element(sorted.begin(), median, sorted.end());
  T excess = 0;
  for (Index k = 0; k < std::ssize(usual); ++k) {
    T most = 0;
    for (Index i = 0; i < rows.rows(); ++i) {
      const T coordinate = rows.values(i, first + k);
      most = std::max(most, std::min(rows.weights(i), heaviest) * coordinate * coordinate);
    }
    excess = std::max(excess, most / std::max(usual.data()[k], *median));
  }
  return excess;
}

/// Whether a row is far larger than those that added the directions in the columns from `first` on.
template <Real T>
bool needs_pivoting(const CoordinateRows<T>& rows, Index first) {
  constexpr T harmless = 1e6;
  std::vector<T> at_first;
  for (Index k = first, i = 0; k + 1 < rows.values.cols(); ++k) {
    while (i + 1 < rows.rows() && rows.values(i, k) == 0) ++i;
    at_first.push_back(rows.weights(i) * rows.values(i, k) * rows.values(i, k));
  }
  return excess_over(rows, first, at_first, rows.weights.maxCoeff()) > harmless;
}

/// Householder QR with pivoting: each next row is the farthest from the span of those before it.
template <Real T>
std::vector<Index> pivot_order(const CoordinateRows<T>& rows, Index first) {
  const Index count = rows.values.cols() - 1 - first;
  Matrix<T> rest(count, rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index k = 0; k < count; ++k) {
      rest(k, i) = std::sqrt(rows.weights(i)) * rows.values(i, first + k);
    }
  }
  std::vector<Index> order(static_cast<std::size_t>(rows.rows()));
  std::iota(order.begin(), order.end(), Index{0});
  for (Index k = 0; k < count; ++k) {
    const auto squares = [&](Index i) { return dot(&rest(k, i), &rest(k, i), count - k); };
    const auto next = order.begin() + k;
    std::iter_swap(next, std::ranges::max_element(next, order.end(), {}, squares));
    T* const u = &rest(k, *next);
    const Reflector<T> reflection(u, count - k);
    std::for_each(next + 1, order.end(),
                  [&](Index i) { reflection.apply(u, &rest(k, i), count - k); });
  }
  return order;
}

/// Extends the space by the rows, and returns each, in some order, as its intercept's feature, its
/// coordinates, and its target less the prior mean's prediction. Empty if a feature is not finite
/// or overflows. O(N D rank).
template <Real T>
std::optional<CoordinateRows<T>> take_coordinates(const RowSource<T>& source,
                                                  PriorWhitening<T>& whitening, RowSpace<T>& space,
                                                  bool needs_origin) {
  const Index rank = space.rank();
  const Index first = whitening.intercepts() + rank;
  auto rows = take_in_order(source, whitening, space, needs_origin);
  if (!rows || !needs_pivoting(*rows, first)) return rows;
  space.restore(rank, space.reach());
  const std::vector<Index> order = pivot_order(*rows, first);
  return take_in_order<T>(IndexedSource<T>(source, order), whitening, space, false);
}

}  // namespace blr::detail
