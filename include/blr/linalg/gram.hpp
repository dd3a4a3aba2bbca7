#pragma once

// A Gram matrix: summed from panels in size² / 2 multiply-adds a row, then factored.

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/linalg/panel.hpp"
#include "blr/linalg/tiles.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

/// The products among the first `Width` columns. Entries past them get zero added.
template <Packed P, int Width, Real T, Real Sum>
BLR_INLINE void diagonal_tile(Columns<T> a, Sum* to, Index to_stride, Prefetcher& ahead) {
  std::array<TileRow<P>, Width> sums{};
  PrefetchStream stream = ahead.take(a.rows / P::lanes, a.data);
  for (Index row = 0; row < a.rows; row += P::lanes) {
    stream.advance();
    std::array<P, Width> x;
    unrolled<Width>([&](auto j) BLR_INLINE_LAMBDA {
      x[j] = P::load(a[j] + row);
      unrolled<j + 1>([&](auto i)
                          BLR_INLINE_LAMBDA { sums[i][j] = add_product(sums[i][j], x[i], x[j]); });
    });
  }
  unrolled<Width>([&](auto i) BLR_INLINE_LAMBDA { add_lanes(sums[i], to + i * to_stride); });
}

/// Adds the products of `count` columns to the upper triangle of the row-major `to`.
template <Packed P, Real T, Real Sum>
BLR_INLINE void add_gram(Columns<T> a, Index count, Sum* to, Index to_stride, Prefetcher ahead) {
  ahead.pace(count * (count + tile_width) / (2 * tile_width * tile_height<P>)+1, a.rows / P::lanes);
  // The odd columns come first, where they need one small tile and no more.
  const Index odd = count % tile_width;
  unrolled<tile_width - 1>([&](auto width) BLR_INLINE_LAMBDA {
    if (odd == width + 1) diagonal_tile<P, width + 1>(a, to, to_stride, ahead);
  });
  for (Index first = 0; first < count;) {
    const Index end = std::min(count, std::max(first, odd) + cached_columns);
    for (Index j = std::max(first, odd); j < count; j += tile_width) {
      dot_tiles<P>(a.from(first), std::min(j, end) - first, a[j], to + first * to_stride + j,
                   to_stride, ahead);
      if (j < end) {
        diagonal_tile<P, tile_width>(a.from(j), to + j * to_stride + j, to_stride, ahead);
      }
    }
    first = end;
  }
}

/// Only the upper triangle has a meaning.
template <Real T, KernelBackend Backend>
class Gram {
 public:
  explicit Gram(Index size)
      : size_(size),
        stride_(padded_size(size + tile_width) | row_group),
        values_(static_cast<std::size_t>(stride_ * padded_size(size))) {}

  [[nodiscard]] T* row(Index i) { return values_.data() + i * stride_; }

  /// Adds the rows of a panel whose columns before `first` are zero.
  template <Real Scalar>
  void add(Columns<Scalar> panel, Index first, const Prefetcher& ahead) {
    T* const corner = row(first) + first;
    Backend::template run<Scalar>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      add_gram<P>(panel.from(first), size_ - first, corner, stride_, ahead);
    });
  }

  /// Factors the matrix, which this destroys. False unless every pivot is positive. The
  /// residuals of the columns past `features` count as orthogonal, so targets may be collinear.
  [[nodiscard]] bool factor_into(TriangleView<T> factor, Index features) {
    bool positive = true;
    T* const pivots = factor.pivots();
    const auto subtract = [&](Index first, Index depth, Index tile) {
      if (!positive) return;
      TileCoefficients<T> coefficients;
      for (Index k = 0; k < depth; ++k) {
        for (Index j = 0; j < tile_width; ++j) {
          coefficients.data()[k * tile_width + j] = pivots[first + k] * row(first + k)[tile + j];
        }
      }
      const Index start = tile & -row_group;
      const Columns<T> rows{row(first) + start, padded_size(size_) - start, stride_};
      subtract_combinations<Backend>(rows, depth, coefficients.data(), row(tile) + start);
    };
    sweep_tiles(size_, subtract, [&](Index tile) {
      for (Index i = tile; i < std::min(tile + tile_width, size_) && positive; ++i) {
        for (Index k = tile; k < i; ++k) from(i, i) -= (pivots[k] * row(k)[i]) * from(k, i);
        pivots[i] = row(i)[i];
        positive = pivots[i] >= min_reliable<T>;
        from(i, i + 1) /= i < features ? pivots[i] : std::numeric_limits<T>::infinity();
        factor.tail(i, size_) = from(i, i + 1);
      }
    });
    return positive;
  }

 private:
  Eigen::Map<Vector<T>> from(Index i, Index column) { return {row(i) + column, size_ - column}; }

  Index size_;
  Index stride_;
  std::vector<T, LineAllocator<T>> values_;
};

}  // namespace blr::detail
