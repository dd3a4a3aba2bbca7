#pragma once

// Updates and predictions for compact rows. One large basis makes a band; several make runs, whose
// factor is dense. Each returns false, having done nothing, if another route must take over.

#include <algorithm>
#include <optional>

#include "blr/batch/band/band_projection.hpp"
#include "blr/batch/band/band_update.hpp"
#include "blr/batch/runs/local_runs.hpp"
#include "blr/batch/runs/run_gram.hpp"
#include "blr/batch/runs/run_projection.hpp"

namespace blr::inline BLR_ABI::detail {

/// Whether these rows would repay a sweep with this many columns, and a pass over the factor for
/// each leading feature. It holds of no band unless it holds with the defaults.
constexpr bool repays_band(Index rows, Index features, Index columns = 2, Index leading = 0) {
  return rows >= 16 * (leading + 1) + 2048 * columns / features;
}

/// With the band of the largest basis, if that is the quickest way.
template <Real T>
std::optional<BandBatch<T>> as_band(const LocalLayout<T>& layout, const RowSource<T>& source,
                                    Index targets, bool has_targets) {
  const auto zeros = [](const auto& basis) { return basis->windows().zeros(); };
  const LocalBasis<T>& basis = **std::ranges::max_element(layout.bases, {}, zeros);
  const BandShape shape{basis.windows(), basis.first(),
                        layout.features - basis.windows().size + targets, targets};
  const auto size = static_cast<double>(layout.features);
  const auto columns = static_cast<double>(shape.columns());
  const double area = columns * columns;
  // A wide window leaves the first-level cache, and the triangles must not dwarf the factor.
  const bool is_narrow = (columns <= 32 ? 2 : 3) * columns <= size &&
                         static_cast<double>(shape.windows.count()) * area <= 8 * size * size;
  // Runs skip the zeros of the other bases too, but cost O(D³) once.
  const bool beats_runs = layout.bases.size() == 1 ||
                          area <= 400 + size * size * size / 2 / static_cast<double>(source.rows());
  if (!is_narrow || !beats_runs ||
      !repays_band(source.rows(), layout.features, shape.columns(), shape.leading)) {
    return std::nullopt;
  }
  return BandBatch<T>{layout, basis, source, shape, has_targets};
}

/// Whether the table of the pairs of runs is of the order of the factor. Wide windows make many.
template <Real T>
bool fits_runs(const LocalLayout<T>& layout) {
  double slots = 0;
  double entries = 0;
  for (const auto& basis : layout.bases) {
    const auto size = static_cast<double>(basis->windows().size);
    const auto width = static_cast<double>(round_up(basis->windows().width, wide_run));
    entries += size * width * (slots + width / 2);
    slots += size * width / wide_run;
  }
  const auto size = static_cast<double>(layout.features);
  return entries <= std::max(8 * size * size, 0x1p20);
}

/// As `absorb_runs`. `source` has compact rows, and then the targets.
template <Real T>
[[nodiscard]] bool absorb_local(TriangleView<T> factor, const LocalLayout<T>& layout,
                                const RowSource<T>& source, T largest) {
  const auto batch = as_band(layout, source, factor.size() - layout.features, true);
  if (batch) return absorb_band(factor, *batch, largest);
  return fits_runs(layout) && absorb_runs(factor, LocalRuns<T>(layout), source, largest);
}

/// As `project_runs`. `source` has compact rows, with no weights.
template <Real T>
[[nodiscard]] bool project_local(ConstTriangleView<T> factor, const LocalLayout<T>& layout,
                                 const RowSource<T>& source, const TakeProjection<T>& take) {
  if (!layout.outweighs_truncation(factor.pivots(), factor.pivots())) return false;
  const auto batch = as_band(layout, source, factor.size() - layout.features, false);
  return (batch && project_band(factor, *batch, take)) ||
         (fits_runs(layout) && project_runs(factor, LocalRuns<T>(layout), source, take));
}

}  // namespace blr::detail
