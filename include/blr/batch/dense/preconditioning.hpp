#pragma once

// For ill-conditioned columns: X U⁻¹, with U from the rows so far, has nearly orthogonal columns as
// long as X resembles those rows, so its Gram matrix is well conditioned. This doubles the
// arithmetic, as reflections do, but all of it runs in full tiles.

#include <array>

#include "blr/batch/dense/panel_solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/column_reader.hpp"

namespace blr::inline BLR_ABI::detail {

/// A change of columns with the interface of Centring. The factor must outlive it, unchanged.
template <Real T, KernelBackend Backend>
class Preconditioning {
 public:
  explicit Preconditioning(ConstTriangleView<T> factor) : factor_(factor) {}

  template <Real Scalar>
  void read(ColumnReader<T, Scalar>& reader, Index first, Index end, Prefetcher& /*ahead*/) const {
    reader.copy(first, end);
    alignas(cache_line) std::array<T, panel_rows<T>> unused_quadratic_forms;
    solve_panel<Backend>(factor_, reader.panel(), 0, unused_quadratic_forms.data());
  }

  /// U becomes the identity.
  static void apply(TriangleView<T> factor) {
    for (Index i = 0; i < factor.size(); ++i) factor.tail(i, factor.size()).setZero();
  }

  /// U becomes U times the old U.
  void undo(TriangleView<T> factor) const {
    const Index size = factor.size();
    for (Index i = 0; i < size; ++i) {
      for (Index k = size - 2; k > i; --k) {
        add_scaled(factor.row(i) + k + 1, factor.row(i)[k], factor_.row(k) + k + 1, size - k - 1);
      }
      add_scaled(factor.row(i) + i + 1, T{1}, factor_.row(i) + i + 1, size - i - 1);
    }
  }

 private:
  ConstTriangleView<T> factor_;
};

}  // namespace blr::detail
