#pragma once

// A += XᵀWX for a batch. Each row range takes one route: Givens rotations for a few rows; for many,
// a Gram matrix, plain or preconditioned, where that is accurate; else Householder reflections.

#include <algorithm>
#include <concepts>

#include "blr/batch/dense/few_rows.hpp"
#include "blr/batch/dense/gram_route.hpp"
#include "blr/batch/dense/plain_gram.hpp"
#include "blr/batch/dense/stable_route.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Row ranges grow geometrically, so a failed Gram route wastes little, and checks are few.
inline constexpr Index range_growth = 16;
inline constexpr Index longest_range = panel_rows<double> << 12;

/// Predicts the features' `independence` from the rows so far. With no rows it is 1, so the Gram
/// route is tried.
template <Real T>
T expected_independence(ConstTriangleView<T> factor, Index features) {
  // A few rows understate the independence of many.
  constexpr T understatement = 4;
  return factor.pivots()[features] > 0 ? understatement * independence<T>(factor, 1, features) : 1;
}

/// Absorbs the rows from `first` to `end`, which fit one panel, or returns false with A unchanged.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool absorb_short(TriangleView<T> factor, PanelReader<T, Scalar>& reader, Index first,
                                Index end, Index targets) {
  // Reflections are as quick, unless the factor is empty and must first be filled by rotations.
  constexpr Index fewest_gram_columns = 7;
  const Index size = factor.size();
  const bool is_first = 2 * (end - first) >= 3 * size && factor.pivots()[size - targets] == 0;
  reader.read(first, end);
  reader.apply_weights();
  if (is_first && targets == 1 && size <= widest_plain_gram && end - first > most_few_rows &&
      try_plain_gram<Backend>(factor, reader.panel().columns())) {
    return true;
  }
  if (is_first && size >= std::max(fewest_gram_columns, targets + 1) &&
      try_gram_route<Backend>(factor, reader.panel(), targets)) {
    return true;
  }
  return absorb_panel<Backend>(factor, reader.panel(), reader.upcoming(end));
}

/// Tries the Gram route in each precision for which the rows so far are well enough conditioned.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool try_gram_routes(TriangleView<T> factor, PanelReader<T, Scalar>& reader,
                                   Index first, Index end, Index targets) {
  const T expected = expected_independence<T>(factor, factor.size() - targets);
  if constexpr (!std::same_as<T, Scalar>) {
    const bool cancels = factor.pivots()[factor.size() - 1] > 0 &&
                         independence<T>(factor, 0, factor.size()) < min_float_independence;
    if (expected >= min_gram_independence<Scalar> && !cancels) {
      PanelReader<Scalar, Scalar> narrow(reader.source(), factor.size());
      if (try_gram_route<Backend>(factor, narrow, first, end, targets)) return true;
    }
  }
  return expected >= min_gram_independence<T> &&
         try_gram_route<Backend>(factor, reader, first, end, targets);
}

/// As `take_stable_route`, for a whole batch and by the fastest route that is accurate.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool absorb_ranges(TriangleView<T> factor, const RowSource<Scalar>& source,
                                 Index targets) {
  const Index size = factor.size();
  const Index rows = source.rows();
  PanelReader<T, Scalar> reader(source, size);
  // A short first row range estimates the slopes and the conditioning, if the batch is long.
  Index length = round_up(2 * factor.height(), panel_rows<T>);
  if (rows < 4 * length) length = rows;
  bool rows_are_alike = targets == 1;
  for (Index first = 0; first < rows;) {
    const Index end = rows - first < 2 * length ? rows : first + length;
    bool done = false;
    if (end - first <= panel_rows<T>) {
      if (!absorb_short<Backend>(factor, reader, first, end, targets)) return false;
      done = true;
    } else if (size > targets && end - first > factor.height()) {
      done = try_gram_routes<Backend>(factor, reader, first, end, targets);
      // The first row range gives the preconditioner, unless it is rank-deficient. One failure
      // shows that the distribution of the rows drifts.
      if (!done && rows_are_alike && has_full_rank<T, T>(factor, size - 1, first)) {
        done = rows_are_alike = try_preconditioned_route<Backend>(factor, reader, first, end);
      }
    }
    if (!done && !take_stable_route<Backend>(factor, source, first, end)) return false;
    first = end;
    length = std::min(length * range_growth, longest_range);
  }
  return true;
}

/// Returns false if a value is not finite or the trace would pass its limit. Then, and if the
/// source throws, A is unchanged. Memory does not grow with the rows. The last columns are
/// `targets`: only the product of each one's residual with itself is kept.
template <KernelBackend Backend = Fastest, Real T, Real Scalar>
[[nodiscard]] bool absorb_batch(TriangleView<T> factor, const RowSource<Scalar>& source,
                                Index targets = 1) {
  if constexpr (std::same_as<T, Wide<Scalar>>) {
    if (source.try_absorb(factor, targets)) return true;
  }
  const Index rows = source.rows();
  if (rows <= most_rotated_rows(factor.size())) {
    return rows == 0 || absorb_few<Backend>(factor, source, rows);
  }
  if (has_exact_pivot<T>(factor)) {
    // Only rotations can pass an infinite pivot.
    Triangle<T> alone(factor.size(), factor.height());
    return absorb_ranges<Backend>(alone.view(), source, targets) &&
           absorb_triangle<Backend>(factor, alone.view());
  }
  if (rows <= panel_rows<T>) return absorb_ranges<Backend>(factor, source, targets);
  Triangle<T> copy(factor);
  if (!absorb_ranges<Backend>(copy.view(), source, targets)) return false;
  copy_triangle(copy.view(), factor);
  return true;
}

}  // namespace blr::detail
