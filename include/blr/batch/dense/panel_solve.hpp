#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "blr/batch/dense/tiles.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// With few columns, the substitutions must do most of the prefetching.
inline constexpr int substitution_streams = 4;

/// Substitutes within the group of pivots from `first` on, whose `width` columns are `group`. Adds
/// the z² / d of the first `counted` to `quadratic_forms`.
template <KernelBackend Backend, Real T>
void substitute_group(ConstTriangleView<T> factor, Index first, Columns<T> group, Index width,
                      Prefetcher& ahead, Index counted = 0, T* quadratic_forms = nullptr) {
  // A group of U, and then the inverse pivots.
  alignas(cache_line) std::array<T, row_group*(row_group + 2)> block{};
  T* const inverses = block.data() + row_group * row_group;
  for (Index k = 0; k < width; ++k) {
    std::memcpy(block.data() + k * row_group, factor.row(first + k) + first, row_group * sizeof(T));
    if (k < counted) inverses[k] = 1 / factor.pivots()[first + k];
  }
  Backend::template run<T>(
      [=, &ahead, upper = block.data()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
        Several<PrefetchStream, substitution_streams> streams;
        for (PrefetchStream& stream : streams.values) {
          stream = ahead.take(group.rows / P::lanes, upper);
        }
        for (Index row = 0; row < group.rows; row += P::lanes) {
          BLR_UNROLL
          for (int s = 0; s < substitution_streams; ++s) streams[s].advance();
          Several<P, row_group> z;
          P sum = P::zero();
          BLR_UNROLL
          for (int k = 0; k < row_group; ++k) {
            if (k == width) break;
            z[k] = P::load(group[k] + row);
            BLR_UNROLL
            for (int i = 0; i < k; ++i) {
              z[k] = subtract_product(z[k], z[i], P::broadcast_from(upper + i * row_group + k));
            }
            z[k].store(group[k] + row);
            if (k < counted) sum = add_product(sum, z[k], z[k] * P::broadcast_from(inverses + k));
          }
          if (counted > 0) (P::load(quadratic_forms + row) + sum).store(quadratic_forms + row);
        }
      });
}

/// Subtracts from the group of columns at `target` what the solved columns in `solved` explain.
template <KernelBackend Backend, Real T>
void subtract_solved(ConstTriangleView<T> factor, Columns<T> panel, IndexRange solved, Index target,
                     Prefetcher& ahead) {
  alignas(cache_line) TileCoefficients<T> coefficients;
  T* to = coefficients.data();
  for (Index k = solved.first; k < solved.end; ++k, to += row_group) {
    const T* const from = factor.row(k) + target;
    std::memcpy(to, from, row_group * sizeof(T));
    PrefetchStream{reinterpret_cast<std::uintptr_t>(from) + cache_line}.advance();
  }
  add_block<Backend>(Product<T>{{coefficients.data(), row_group},
                                {panel[solved.first], panel.stride},
                                solved.end - solved.first,
                                -1},
                     {0, std::min(row_group, factor.size() - target)}, {0, panel.rows},
                     Operand<T>{panel[target], panel.stride}, ahead);
}

/// Solves for the columns from `start` on, which begins a group; those before it count as zero.
/// Adds the z² / d of the columns before `count` to `quadratic_forms`.
template <KernelBackend Backend, Real T>
void substitute_columns(ConstTriangleView<T> factor, Columns<T> columns, Index start,
                        Prefetcher ahead, Index count = 0, T* quadratic_forms = nullptr) {
  if (!ahead.is_idle()) {
    const TileShape shape = tile_shape<Backend, T>();
    const Index size =
        std::min<Index>(factor.size(), 1024);  // so that the work fits a 32-bit Index
    const Index turns = size * (size / 2) * columns.rows / shape.entries +
                        size / row_group * substitution_streams * columns.rows / shape.lanes;
    ahead.pace(turns / tile_turns<T>, tile_turns<T>);
  }
  // One cached run of columns is solved at a time, and then leaves all the later ones.
  for (Index first = start; first < factor.height(); first += cached_columns) {
    const Index end = std::min(first + cached_columns, factor.height());
    for (Index j = first; j < factor.size(); j += row_group) {
      if (j > first) {
        subtract_solved<Backend, T>(factor, columns, {first, std::min(j, end)}, j, ahead);
      }
      if (j >= end) continue;
      substitute_group<Backend, T>(factor, j, columns.from(j), std::min(row_group, end - j), ahead,
                                   count - j, quadratic_forms);
    }
  }
}

/// `solve_forward` for each row of a panel, in place. `quadratic_forms` covers the padded rows.
template <KernelBackend Backend = Fastest, Real T>
void solve_panel(ConstTriangleView<T> factor, Panel<T>& panel, Index count, T* quadratic_forms,
                 const Prefetcher& ahead = {}) {
  const Index fewest_tiled_rows = factor.size() <= 32 ? 4 : row_group;
  const Columns<T> columns = panel.columns();
  if (panel.rows() < fewest_tiled_rows || factor.is_packed()) {
    RowBuffer<T> buffer(factor.size());
    for (Index i = 0; i < panel.rows(); ++i) {
      for (Index j = 0; j < factor.size(); ++j) buffer.values()[j] = columns[j][i];
      quadratic_forms[i] = solve_forward<Backend>(factor, buffer.values(), buffer.work(), count);
      for (Index j = 0; j < factor.size(); ++j) columns[j][i] = buffer.work()[j];
    }
    return;
  }
  std::fill_n(quadratic_forms, columns.rows, T{0});
  substitute_columns<Backend, T>(factor, columns, 0, ahead, count, quadratic_forms);
}

}  // namespace blr::detail
