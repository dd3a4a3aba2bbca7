#pragma once

// The layout that the tile reads best: the columns are cut into slivers one pack wide, and each
// sliver holds its rows one after another. Packing can centre the columns on the way.

#include <algorithm>
#include <array>

#include "blr/batch/dense/tiles.hpp"
#include "blr/core/scratch.hpp"
#include "blr/rows/panel.hpp"
#include "blr/simd/transpose.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
inline constexpr std::array<T, panel_rows<T>> zero_column{};

/// Column j loses shifts[j] times `base`, and then `residuals` loses slopes[j] times the result.
/// With null shifts, nothing changes.
template <Real T>
struct ColumnChange {
  const T* shifts = nullptr;
  const T* slopes = nullptr;
  const T* base = nullptr;
  T* residuals = nullptr;
};

/// Packs the sliver that starts at column j, whose columns are `from`.
template <Packed P, Real T>
BLR_INLINE void pack_sliver(ColumnList<T> from, Index j, ColumnChange<T> change, T* to) {
  std::array<const T*, P::lanes> columns;
  BLR_UNROLL
  for (int c = 0; c < P::lanes; ++c) columns.data()[c] = from[j + c];
  for (Index row = 0; row < from.rows; row += P::lanes) {
    std::array<P, P::lanes> square;
    if (change.shifts) {
      const P base = P::load(change.base + row);
      P residual = P::load(change.residuals + row);
      BLR_UNROLL
      for (int c = 0; c < P::lanes; ++c) {
        P& z = square.data()[c];
        z = subtract_product(P::load(columns.data()[c] + row),
                             P::broadcast_from(change.shifts + j + c), base);
        residual = subtract_product(residual, P::broadcast_from(change.slopes + j + c), z);
      }
      residual.store(change.residuals + row);
    } else {
      BLR_UNROLL
      for (int c = 0; c < P::lanes; ++c) square.data()[c] = P::load(columns.data()[c] + row);
    }
    transpose_square(square);
    BLR_UNROLL
    for (int r = 0; r < P::lanes; ++r) square.data()[r].store(to + (row + r) * P::lanes);
  }
}

/// Lane r of the result is the sum of the lanes of packs[r].
template <Packed P, int Step = P::lanes / 2>
BLR_INLINE P sum_each(Several<P, P::lanes>& packs) {
  if constexpr (Step == 0) {
    return packs[0];
  } else {
    BLR_UNROLL
    for (int r = 0; r < Step; ++r) packs[r] = fold_pair<Step>(packs[r], packs[r + Step]);
    return sum_each<P, Step / 2>(packs);
  }
}

/// Packs one pack's worth of rows, from `row` on. `from` starts at the first of `columns`.
template <Packed P, Real T>
BLR_INLINE void pack_row_group(Operand<const T> from, Index row, IndexRange columns,
                               ColumnChange<T> change, Operand<T> to) {
  Several<P, P::lanes> explained{};
  for (Index j = columns.first; j < columns.end; j += P::lanes) {
    const P shift = P::load(change.shifts + j);
    const P slope = P::load(change.slopes + j);
    const T* const x = from.data + row * from.step + (j - columns.first);
    T* const sliver = to.data + row * P::lanes + j * to.spread;
    BLR_UNROLL
    for (int r = 0; r < P::lanes; ++r) {
      const P z = subtract_product(P::load(x + r * from.step), shift,
                                   P::broadcast_from(change.base + row + r));
      z.store(sliver + r * P::lanes);
      explained[r] = add_product(explained[r], slope, z);
    }
  }
  (P::load(change.residuals + row) - sum_each(explained)).store(change.residuals + row);
}

/// Room for some rows, in the slivers of one backend. Ranges of columns are whole lines.
template <Real T, KernelBackend Backend>
class Slivers {
 public:
  /// A spare line for each sliver keeps them in different sets of the cache.
  Slivers(Index capacity, Index columns)
      : shape_(tile_shape<Backend, T>()),
        spread_(round_up(capacity, line_count<T>) + line_count<T> / shape_.lanes),
        memory_(spread_ * round_up(columns, line_count<T>)) {}

  [[nodiscard]] TileShape shape() const { return shape_; }
  [[nodiscard]] Operand<const T> operand() { return {memory_.data(), shape_.lanes, spread_}; }
  [[nodiscard]] Operand<T> target() { return {memory_.data(), shape_.lanes, spread_}; }

  void pack_columns(ColumnList<T> from, IndexRange columns, const ColumnChange<T>& change = {}) {
    Backend::template run<T>([&, to = target()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index j = columns.first; j < columns.end; j += P::lanes) {
        pack_sliver<P>(from, j, change, to.data + j * to.spread);
      }
    });
  }

  void unpack_columns(Columns<T> to, IndexRange columns) {
    for (Index j = columns.first; j < columns.end; j += shape_.lanes) {
      transpose<Backend>(operand().data + j * spread_, shape_.lanes, to[j], to.stride, to.rows,
                         shape_.lanes);
    }
  }

  /// `from` is row-major, and starts at the first of `columns`. `count` is whole lines, and the
  /// change may not be null.
  void pack_rows(Operand<const T> from, Index count, IndexRange columns,
                 const ColumnChange<T>& change) {
    Backend::template run<T>([&, to = target()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index row = 0; row < count; row += P::lanes) {
        pack_row_group<P>(from, row, columns, change, to);
      }
    });
  }

  /// Sets some columns of one row to the values that start at `from`.
  void set_row(Index row, const T* from, IndexRange columns) {
    Backend::template run<T>([=, to = target()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index j = columns.first; j < columns.end; j += P::lanes) {
        P::load(from + (j - columns.first)).store(to.data + row * P::lanes + j * to.spread);
      }
    });
  }

  void set_column(Index column, const T* from, Index count) {
    const Index lanes = shape_.lanes;
    T* const to = memory_.data() + (column & -lanes) * spread_ + column % lanes;
    for (Index i = 0; i < count; ++i) to[i * lanes] = from[i];
  }

 private:
  TileShape shape_;
  Index spread_;
  Scratch<T, 512> memory_;
};

}  // namespace blr::detail
