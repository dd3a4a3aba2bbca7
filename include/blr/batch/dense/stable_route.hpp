#pragma once

// The route that is accurate for any rows: rotations for a few, and reflections for a panel.

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "blr/batch/dense/block_reflections.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Index fewest_reflected_rows = 14;

template <Packed P, Real T>
BLR_INLINE T sum_squares(Columns<T> panel, Index count) {
  Several<P, line_count<T> / P::lanes> sums{};
  for (Index j = 0; j < count; ++j) {
    for (Index row = 0; row < panel.rows; row += line_count<T>) {
      BLR_UNROLL
      for (int i = 0; i < line_count<T> / P::lanes; ++i) {
        const P x = P::load(panel[j] + row + i * P::lanes);
        sums[i] = add_product(sums[i], x, x);
      }
    }
  }
  T total = 0;
  for (const P& sum : sums.values) total += sum.sum();
  return total;
}

/// Destroys the panel. Returns false, with A unchanged, if it is not finite or would overflow.
template <KernelBackend Backend, Real T>
[[nodiscard]] bool absorb_panel(TriangleView<T> factor, Panel<T>& panel, const Prefetcher& ahead) {
  const Columns<T> columns = panel.columns();
  const T trace =
      factor.trace() + Backend::template run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        return sum_squares<P>(columns, factor.size());
      });
  if (!(trace <= max_trace<T>)) return false;
  factor.trace() = trace;
  const Index padded = padded_size(factor.size());
  Scratch<T> row(padded);
  if (panel.rows() >= fewest_reflected_rows) {
    absorb_counted_panel<Backend>(factor, panel, row.data(), ahead);
    return true;
  }
  for (Index i = 0; i < panel.rows(); ++i) {
    for (Index j = 0; j < padded; ++j) row.data()[j] = columns[j][i];
    absorb_counted_row<Backend>(factor, row.data(), 0, T{1});
  }
  return true;
}

/// `absorb_triangle`, by reflections where the factor is too large for rotations to stay in the
/// cache.
template <KernelBackend Backend = Fastest, Real T>
[[nodiscard]] bool merge_triangles(TriangleView<T> factor,
                                   std::type_identity_t<ConstTriangleView<T>> other) {
  const Index size = factor.size();
  const Index height = factor.height();
  const T trace = factor.trace() + other.trace();
  if (height <= 2 * panel_rows<T> || has_exact_pivot<T>(factor) || !(trace <= max_trace<T>)) {
    return absorb_triangle<Backend>(factor, other);
  }
  // Reflections need pivots that grow little, so the lighter factor goes into the heavier.
  const bool is_heavier = factor.trace() >= other.trace();
  const Triangle<T> lighter(is_heavier ? other : factor);
  Panel<T> panel(panel_rows<T>, size);
  Scratch<T> row(padded_size(size));
  if (!is_heavier) copy_triangle(other, factor);
  factor.trace() = trace;
  for (Index first = 0; first < height; first += panel_rows<T>) {
    write_root_rows(lighter.view(), first, panel.start(std::min(panel_rows<T>, height - first)));
    absorb_counted_panel<Backend>(factor, panel, row.data(), Prefetcher(), first);
  }
  add_rowless_pivots(factor, lighter.view(), T{1});
  return true;
}

/// Absorbs rows `first` to `end` - 1. Returns false if one is not finite or would overflow, having
/// absorbed some of the others.
template <KernelBackend Backend, Real T, Real Scalar>
[[nodiscard]] bool take_stable_route(TriangleView<T> factor, const RowSource<Scalar>& source,
                                     Index first, Index end) {
  struct Worker {
    PanelReader<T, Scalar> reader;
    std::optional<Triangle<T>> part;
    bool is_finite;
  };
  // Filling an empty factor, and merging it, each cost about as much as `height` rows.
  const Index size = factor.size();
  const Index height = factor.height();
  const Chunks chunks = chunks_of_panels<T>(first, end, size, 64 * std::max<Index>(height, 128));
  bool is_finite = true;
  run_in_order(
      chunks.count(),
      [&] {
        return Worker{{source, size}, std::nullopt, true};
      },
      [&](Worker& worker, Index chunk) {
        const TriangleView<T> to = chunk > 0 ? worker.part.emplace(size, height).view() : factor;
        for (Index next = chunks.first(chunk); next < chunks.end(chunk) && worker.is_finite;) {
          next += worker.reader.read(next, chunks.end(chunk));
          worker.reader.apply_weights();
          worker.is_finite =
              absorb_panel<Backend>(to, worker.reader.panel(), worker.reader.upcoming(next));
        }
      },
      [&](Worker& worker, Index chunk) {
        is_finite = is_finite && worker.is_finite &&
                    (chunk == 0 || merge_triangles<Backend>(factor, worker.part->view()));
      },
      source.is_thread_safe());
  return is_finite;
}

}  // namespace blr::detail
