#pragma once

#include <algorithm>
#include <cstring>

#include "blr/batch/dense/tiles.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Substitutes within one tile of columns, and adds their z² / d to `quadratic_forms`.
template <Packed P, Real T>
BLR_INLINE void finish_solved_tile(ConstTriangleView<T> factor, Columns<T> panel, Index tile,
                                   Index count, T* quadratic_forms) {
  Several<TileRow<P>, tile_width> upper;
  TileRow<P> inverse_pivot;
  BLR_UNROLL
  for (int k = 0; k < tile_width; ++k) {
    inverse_pivot[k] = P::broadcast(tile + k < count ? 1 / factor.pivots()[tile + k] : 0);
    BLR_UNROLL
    for (int i = 0; i < k; ++i) {
      upper[i][k] = P::broadcast(factor.row(tile + i)[tile + k]);
    }
  }
  for (Index row = 0; row < panel.rows; row += P::lanes) {
    TileRow<P> z;
    P quadratic_form = P::load(quadratic_forms + row);
    BLR_UNROLL
    for (int k = 0; k < tile_width; ++k) {
      z[k] = P::load(panel[tile + k] + row);
      BLR_UNROLL
      for (int i = 0; i < k; ++i) {
        z[k] = subtract_product(z[k], z[i], upper[i][k]);
      }
      z[k].store(panel[tile + k] + row);
      quadratic_form = add_product(quadratic_form, z[k], z[k] * inverse_pivot[k]);
    }
    quadratic_form.store(quadratic_forms + row);
  }
}

/// `solve_forward` for each row of a panel, in place. `quadratic_forms` covers the padded rows.
template <KernelBackend Backend = Fastest, Real T>
void solve_panel(ConstTriangleView<T> factor, Panel<T>& panel, Index count, T* quadratic_forms) {
  const Index fewest_tiled_rows = factor.size() <= 32 ? 4 : row_group;
  const Columns<T> columns = panel.columns();
  if (panel.rows() < fewest_tiled_rows) {
    RowBuffer<T> buffer(factor.size());
    for (Index i = 0; i < panel.rows(); ++i) {
      for (Index j = 0; j < factor.size(); ++j) buffer.values()[j] = columns[j][i];
      quadratic_forms[i] = solve_forward<Backend>(factor, buffer.values(), buffer.work(), count);
      for (Index j = 0; j < factor.size(); ++j) columns[j][i] = buffer.work()[j];
    }
    return;
  }
  std::fill_n(quadratic_forms, columns.rows, T{0});
  const auto subtract = [&](Index first, Index depth, Index tile) {
    TileCoefficients<T> coefficients;
    for (Index k = 0; k < depth; ++k) {
      std::memcpy(coefficients.data() + k * tile_width, factor.row(first + k) + tile,
                  tile_width * sizeof(T));
    }
    subtract_combinations<Backend>(columns.from(first), depth, coefficients.data(), columns[tile]);
  };
  const Index height = factor.height();
  sweep_tiles(height, subtract, [&](Index tile) {
    Backend::template run<T>([=]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      finish_solved_tile<P>(factor, columns, tile, count, quadratic_forms);
    });
  });
  for (Index first = 0; first < count; first += cached_columns) {
    for (Index tile = height; tile < factor.size(); tile += tile_width) {
      subtract(first, std::min(cached_columns, count - first), tile);
    }
  }
}

}  // namespace blr::detail
