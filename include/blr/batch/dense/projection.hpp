#pragma once

// Evaluates a factor of [Φ y] at new rows φ. With z = U⁻ᵀ(φ, 0), the fitted value is minus the last
// entry of z, and the others, over √d, are a vector whose squared norm is φᵀA⁻¹φ.

#include <array>
#include <cmath>
#include <concepts>

#include "blr/batch/dense/panel_solve.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// Calls `take(first, z, quadratic_forms)` for each panel of the source, whose columns past
/// `features` are zero. The calls may come from several threads at once.
template <Real T, Real Scalar, std::invocable<Index, Block<T>, ConstValues<T>> Take>
void project(ConstTriangleView<T> factor, Index features, const RowSource<Scalar>& source,
             const Take& take) {
  const Chunks chunks = chunks_of_panels<T>(0, source.rows(), factor.size());
  run_in_order(
      chunks.count(), [&] { return PanelReader<T, Scalar>(source, factor.size()); },
      [&](PanelReader<T, Scalar>& reader, Index chunk) {
        alignas(cache_line) std::array<T, panel_rows<T>> quadratic_forms;
        for (Index first = chunks.first(chunk), end = chunks.end(chunk); first < end;) {
          const Index count = reader.read(first, end);
          solve_panel(factor, reader.panel(), features, quadratic_forms.data(),
                      reader.upcoming(first + count));
          take(first, reader.panel().block(), ConstValues<T>(quadratic_forms.data(), count));
          first += count;
        }
      },
      [](const PanelReader<T, Scalar>&, Index) {}, source.is_thread_safe());
}

/// Fitted values, and a root of their covariance: root · rootᵀ = scale² Φ A⁻¹ Φᵀ.
template <Real T>
struct Projection {
  Vector<T> mean;
  Matrix<T> root;
};

template <Real T, Real Scalar>
Projection<T> project_jointly(ConstTriangleView<T> factor, const RowSource<Scalar>& source,
                              T scale) {
  const Index size = factor.size() - 1;
  Projection<T> result{Vector<T>(source.rows()), Matrix<T>(source.rows(), size)};
  project(factor, size, source,
          [&](Index first, const Block<T>& z, const ConstValues<T>& /*quadratic_forms*/) {
            result.mean.segment(first, z.rows()) = T{0} - z.col(size).array();
            for (Index j = 0; j < size; ++j) {
              result.root.col(j).segment(first, z.rows()) =
                  z.col(j) * (scale / std::sqrt(factor.pivots()[j]));
            }
          });
  return result;
}

}  // namespace blr::detail
