#pragma once

// For ill-conditioned columns: X U⁻¹, with U from the rows so far, has nearly orthogonal columns as
// long as X resembles those rows, so its Gram matrix is well conditioned. This doubles the
// arithmetic, as reflections do, but all of it runs in full tiles.

#include <algorithm>

#include "blr/batch/dense/panel_solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/column_reader.hpp"

namespace blr::inline BLR_ABI::detail {

/// A change of columns, as Centring is. The factor must outlive it, unchanged.
template <Real T, KernelBackend Backend>
class Preconditioning {
 public:
  explicit Preconditioning(ConstTriangleView<T> factor) : factor_(factor) {}

  template <Real Scalar>
  void read(ColumnReader<T, Scalar>& reader, Index first, Index end) const {
    reader.copy(first, end);
    substitute_columns<Backend, T>(factor_, reader.panel().columns(), 0, Prefetcher());
  }

  /// U becomes the identity.
  static void apply(TriangleView<T> factor) {
    for (Index i = 0; i < factor.size(); ++i) factor.tail(i, factor.size()).setZero();
  }

  /// U becomes U times the old U.
  void undo(TriangleView<T> factor) const {
    const Index size = factor.size();
    const Index padded = padded_size(size);
    Panel<T> old(padded,
                 std::min(cached_columns, size));  // rows of the old U, without its diagonal
    const Operand<T> rows{old.columns().data, old.columns().stride};
    alignas(cache_line) TileCoefficients<T> coefficients;
    Prefetcher none;
    // A run of rows changes only later columns, so the last run comes first.
    for (Index first = (size - 1) / cached_columns * cached_columns; first >= 0;
         first -= cached_columns) {
      const Index end = std::min(first + cached_columns, size);
      for (Index k = first; k < end; ++k) {
        T* const to = rows.data + (k - first) * rows.step;
        std::fill(to + first, to + k, T{0});
        std::copy(factor_.row(k) + k, factor_.row(k) + padded, to + k);
      }
      for (Index group = 0; group < end; group += row_group) {
        const Index start = std::max(first, group);
        for (Index k = start; k < end; ++k) {
          for (Index i = group; i < group + row_group; ++i) {
            coefficients.data()[(k - start) * row_group + i - group] =
                i == k ? 1 : factor.row(i)[k];
          }
        }
        add_block<Backend>(Product<T>{{coefficients.data(), row_group},
                                      {rows.data + (start - first) * rows.step, rows.step},
                                      end - start,
                                      1},
                           {0, row_group}, {start, padded},
                           Operand<T>{factor.row(group), factor.stride(group)}, none);
      }
    }
  }

 private:
  ConstTriangleView<T> factor_;
};

}  // namespace blr::detail
