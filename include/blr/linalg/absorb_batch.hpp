#pragma once

// A += XᵀWX for a batch. This chooses the route for each stretch of rows: rotations for a few,
// a Gram matrix for many where it is accurate, as they are or preconditioned, and else reflections.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <type_traits>

#include "blr/linalg/conditioning.hpp"
#include "blr/linalg/gram_route.hpp"
#include "blr/linalg/panel.hpp"
#include "blr/linalg/reflections.hpp"
#include "blr/linalg/rotations.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

inline constexpr Index fewest_reflected_rows = 14;

/// Stretches grow, so that little is lost when the Gram route fails, and little spent on checks.
inline constexpr Index stretch_growth = 16;
inline constexpr Index longest_stretch = panel_rows<double> << 12;

template <Packed P, Real T>
BLR_INLINE T sum_squares(Columns<T> panel, Index count) {
  std::array<P, line_count<T> / P::lanes> sums{};
  for (Index j = 0; j < count; ++j) {
    for (Index row = 0; row < panel.rows; row += line_count<T>) {
      unrolled<line_count<T> / P::lanes>([&](auto i) BLR_INLINE_LAMBDA {
        const P x = P::load(panel[j] + row + i * P::lanes);
        sums[i] = add_product(sums[i], x, x);
      });
    }
  }
  T total = 0;
  for (const P& sum : sums) total += sum.sum();
  return total;
}

/// Absorbs rows `first` to `end` - 1. Returns false at the first panel that is not finite or
/// would overflow, having absorbed those before it.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool take_stable_route(TriangleView<T> factor, PanelReader<T, Scalar>& reader,
                                     Index first, Index end) {
  const Index padded = padded_size(factor.size());
  Scratch<T> row(padded);
  while (first < end) {
    const Index count = reader.read(first, end);
    first += count;
    reader.apply_weights();
    const Columns<T> columns = reader.panel().columns();
    const T trace =
        factor.trace() + Backend::template run<T>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
          return sum_squares<P>(columns, factor.size());
        });
    if (!(trace <= max_trace<T>)) return false;
    factor.trace() = trace;
    if (count >= fewest_reflected_rows) {
      absorb_counted_panel<Backend>(factor, reader.panel(), row.data(), reader.upcoming(first));
      continue;
    }
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < padded; ++j) row.data()[j] = columns[j][i];
      absorb_counted_row<Backend>(factor, row.data(), 0, T{1});
    }
  }
  return true;
}

/// Tries the Gram route in each precision in which the rows so far give it a chance.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool try_gram_routes(TriangleView<T> factor, const RowSource<Scalar>& source,
                                   PanelReader<T, Scalar>& reader, Index first, Index end,
                                   Index targets) {
  // A few rows understate the independence of many.
  constexpr T hope = 4;
  const Index features = factor.size() - targets;
  const bool has_history = factor.pivots()[features] > 0;
  // Centring is skipped only where it could not save a whole digit.
  const bool centre = 8 * independence<T>(factor, 0, factor.size()) < 1;
  const T outlook = !has_history || !centre ? 1 : hope * independence<T>(factor, 1, features);
  if constexpr (!std::same_as<T, Scalar>) {
    if (has_history && outlook >= min_gram_independence<Scalar>) {
      PanelReader<Scalar, Scalar> narrow(source, factor.size());
      if (try_gram_route<Backend>(factor, narrow, first, end, centre, targets)) {
        return true;
      }
    }
  }
  return outlook >= min_gram_independence<T> &&
         try_gram_route<Backend>(factor, reader, first, end, centre, targets);
}

/// As `take_stable_route`, for a whole batch and by the fastest route that is accurate.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool absorb_stretches(TriangleView<T> factor, const RowSource<Scalar>& source,
                                    Index targets) {
  const Index size = factor.size();
  const Index rows = source.rows();
  const Index fewest_gram_rows = std::max(size, panel_rows<T>) + 1;
  PanelReader<T, Scalar> reader(source, size);
  if (size == targets) return take_stable_route<Backend>(factor, reader, 0, rows);
  // A short first stretch finds the slopes and the conditioning, if the batch can afford it.
  Index length = round_up(2 * size, panel_rows<T>);
  if (rows < 4 * length) length = rows;
  bool rows_are_alike = targets == 1;
  for (Index first = 0; first < rows;) {
    const Index end = rows - first < 2 * length ? rows : first + length;
    bool done = end - first >= fewest_gram_rows &&
                try_gram_routes<Backend>(factor, source, reader, first, end, targets);
    // The first stretch gives the preconditioner. One failure shows that the rows drift.
    if (!done && first > 0 && rows_are_alike) {
      done = rows_are_alike = try_preconditioned_route<Backend>(factor, reader, first, end);
    }
    if (!done && !take_stable_route<Backend>(factor, reader, first, end)) return false;
    first = end;
    length = std::min(length * stretch_growth, longest_stretch);
  }
  return true;
}

template <Real T>
bool has_exact_pivot(ConstTriangleView<T> factor) {
  return std::any_of(factor.pivots(), factor.pivots() + factor.size(),
                     [](T d) { return std::isinf(d); });
}

/// `absorb_triangle`, by reflections where the factor is too large for rotations to stay in the
/// cache.
template <KernelBackend Backend = Fastest, Real T>
[[nodiscard]] bool merge_triangles(TriangleView<T> factor,
                                   std::type_identity_t<ConstTriangleView<T>> other) {
  const Index size = factor.size();
  const T trace = factor.trace() + other.trace();
  if (size <= 2 * panel_rows<T> || has_exact_pivot<T>(factor) || !(trace <= max_trace<T>)) {
    return absorb_triangle<Backend>(factor, other);
  }
  // Reflections need pivots that grow little, so the lighter factor goes into the heavier.
  const bool is_heavier = factor.trace() >= other.trace();
  const Triangle<T> lighter(is_heavier ? other : factor);
  Panel<T> panel(panel_rows<T>, size);
  Scratch<T> row(padded_size(size));
  if (!is_heavier) copy_triangle(other, factor);
  factor.trace() = trace;
  for (Index first = 0; first < size; first += panel_rows<T>) {
    write_root_rows(lighter.view(), first, panel.start(std::min(panel_rows<T>, size - first)));
    absorb_counted_panel<Backend>(factor, panel, row.data(), Prefetcher(), first);
  }
  return true;
}

/// Returns false if a value is not finite or the trace would pass its limit. Then, and if the
/// source throws, A is unchanged. Memory is O(size²) for any number of rows. The last columns are
/// `targets`: only the product of each one's residual with itself is kept.
template <KernelBackend Backend = Fastest, Real T, Real Scalar>
[[nodiscard]] bool absorb_batch(TriangleView<T> factor, const RowSource<Scalar>& source,
                                Index targets = 1) {
  if constexpr (std::same_as<T, Wide<Scalar>>) {
    if (source.try_absorb(factor, targets)) return true;
  }
  if (has_exact_pivot<T>(factor)) {
    // Only rotations can pass an infinite pivot.
    Triangle<T> alone(factor.size());
    return absorb_stretches<Backend>(alone.view(), source, targets) &&
           absorb_triangle<Backend>(factor, alone.view());
  }
  if (source.rows() <= panel_rows<T>) return absorb_stretches<Backend>(factor, source, targets);
  Triangle<T> copy(factor);
  if (!absorb_stretches<Backend>(copy.view(), source, targets)) return false;
  copy_triangle(copy.view(), factor);
  return true;
}

}  // namespace blr::detail
