#pragma once

// The general matrix product. Eigen's threads itself, and its rounding then depends on the number
// of threads. Here each block of the result is one task, whose size is fixed.

#include <algorithm>
#include <concepts>
#include <type_traits>

#include "blr/batch/dense/tiles.hpp"
#include "blr/core/threads.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/table_reader.hpp"
#include "blr/simd/arrays.hpp"

namespace blr::inline BLR_ABI::detail {

/// to += factor · (the rows of `left` from `first` on) · right, for at most a panel of rows.
template <Real T>
void multiply_add_panel(Block<T> to, const StridedReader<T>& left, Index first,
                        const StridedReader<T>& right, T factor) {
  // The kernel subtracts from columns that lie in the same panel as its operands.
  const Index most = std::min(left.cols(), cached_columns);
  Panel<T> panel(to.rows(), most + round_up(to.cols(), row_group));
  const Block<T> block = panel.start(to.rows());
  const Columns<T> sums = panel.columns().from(most);
  std::fill_n(sums.data, sums.stride * (block.cols() - most), T{0});
  TileCoefficients<T> coefficients{};
  for (Index done = 0; done < left.cols(); done += most) {
    const Index depth = std::min(most, left.cols() - done);
    static_cast<void>(left.middle_columns(done, depth).read(first, columns_of(block, 0, depth)));
    for (Index tile = 0; tile < to.cols(); tile += row_group) {
      for (Index j = 0; j < std::min<Index>(row_group, to.cols() - tile); ++j) {
        for (Index k = 0; k < depth; ++k) {
          coefficients.data()[k * row_group + j] = right(done + k, tile + j);
        }
      }
      subtract_combinations<Fastest>(panel.columns(), depth, coefficients.data(), row_group,
                                     sums[tile]);
    }
  }
  for (Index j = 0; j < to.cols(); ++j) add_scaled(&to(0, j), -factor, sums[j], to.rows());
}

template <Real T>
void multiply_add_strided(Block<T> to, const StridedReader<T>& left, const StridedReader<T>& right,
                          T factor) {
  constexpr Index width = 2 * cached_columns;
  const Index down = (to.rows() + panel_rows<T> - 1) / panel_rows<T>;
  const Index across = (to.cols() + width - 1) / width;
  const auto add_part = [&](int /*state*/, Index task) {
    const Index row = task % down * panel_rows<T>;
    const Index column = task / down * width;
    const Index columns = std::min(width, to.cols() - column);
    multiply_add_panel(block_at(&to(row, column), std::min(panel_rows<T>, to.rows() - row), columns,
                                to.outerStride()),
                       left, row, right.middle_columns(column, columns), factor);
  };
  const bool is_large = left.cols() > 0 && to.size() >= 2 * least_shared_work / left.cols();
  run_in_order(
      down * across, [] { return 0; }, add_part, [](int /*state*/, Index /*task*/) {}, is_large);
}

/// to += factor · left · right. The operands are matrices, maps, or their blocks and transposes.
/// `to` is a matrix or a block of one, and overlaps neither.
template <EigenDense To, EigenDense Left, EigenDense Right, Real T = typename Left::Scalar>
void multiply_add(To&& to, const Left& left, const Right& right,
                  std::type_identity_t<T> factor = 1) {
  Eigen::Ref<Matrix<T>> sums(to);
  multiply_add_strided<T>(block_at(sums.data(), sums.rows(), sums.cols(), sums.outerStride()),
                          make_reader(left, false), make_reader(right, false), factor);
}

/// left · right, for the same operands.
template <EigenDense Left, EigenDense Right, Real T = typename Left::Scalar>
[[nodiscard]] Matrix<T> multiply(const Left& left, const Right& right) {
  Matrix<T> product = Matrix<T>::Zero(left.rows(), right.cols());
  multiply_add(product, left, right);
  return product;
}

}  // namespace blr::detail
