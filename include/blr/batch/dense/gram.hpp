#pragma once

// A Gram matrix: summed from panels in size² / 2 multiply-adds a row, then factored.

#include <algorithm>
#include <vector>

#include "blr/batch/dense/tiles.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// The products among the first `Width` columns. Entries past them get zero added.
template <Packed P, int Width, Real T, Real Sum>
BLR_INLINE void diagonal_tile(ColumnList<T> a, Sum* to, Index to_stride, Prefetcher& ahead) {
  Several<TileRow<P>, Width> sums{};
  PrefetchStream stream = ahead.take(a.rows / P::lanes, a[0]);
  for (Index row = 0; row < a.rows; row += P::lanes) {
    stream.advance();
    Several<P, Width> x;
    BLR_UNROLL
    for (int j = 0; j < Width; ++j) {
      x[j] = P::load(a[j] + row);
      BLR_UNROLL
      for (int i = 0; i < j + 1; ++i) {
        sums[i][j] = add_product(sums[i][j], x[i], x[j]);
      }
    }
  }
  BLR_UNROLL
  for (int i = 0; i < Width; ++i) {
    add_lanes(sums[i], to + i * to_stride);
  }
}

/// Adds the products of `count` columns to the first `height` rows of the upper triangle of the
/// row-major `to`.
template <Packed P, Real T, Real Sum>
BLR_INLINE void add_gram(ColumnList<T> a, Index height, Index count, Sum* to, Index to_stride,
                         Prefetcher ahead) {
  ahead.pace(height * (2 * count - height + tile_width) / (2 * tile_width * tile_height<P>)+1,
             a.rows / P::lanes);
  // The odd columns come first, where they need one small tile and no more.
  const Index odd = height % tile_width;
  unrolled<tile_width - 1>([&](auto width) BLR_INLINE_LAMBDA {
    if (odd == width + 1) diagonal_tile<P, width + 1>(a, to, to_stride, ahead);
  });
  for (Index first = 0; first < height;) {
    const Index end = std::min(height, std::max(first, odd) + cached_columns);
    for (Index j = std::max(first, odd); j < count; j += tile_width) {
      dot_tiles<P>(a.from(first), std::min(j, end) - first, a.from(j), to + first * to_stride + j,
                   to_stride, ahead);
      if (j < end) {
        diagonal_tile<P, tile_width>(a.from(j), to + j * to_stride + j, to_stride, ahead);
      }
    }
    first = end;
  }
}

/// The squares of the later columns go to the next row.
template <KernelBackend Backend, Real Scalar, Real Sum>
void add_products(ColumnList<Scalar> a, Index height, Index count, Sum* to, Index to_stride,
                  const Prefetcher& ahead) {
  Backend::template run<Scalar>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
    add_gram<P>(a, height, count, to, to_stride, ahead);
  });
  add_squares(a, height, count, to + height * to_stride);
}

template <KernelBackend Backend, Real Scalar, Real Sum>
void add_products(Columns<Scalar> a, Index height, Index count, Sum* to, Index to_stride,
                  const Prefetcher& ahead) {
  std::vector<const Scalar*> starts(
      static_cast<std::size_t>(height + round_up(count - height, tile_width)));
  for (Index j = 0; j < std::ssize(starts); ++j) starts.data()[j] = a[j];
  add_products<Backend>(ColumnList<Scalar>{starts.data(), a.rows}, height, count, to, to_stride,
                        ahead);
}

/// Makes the first `size` rows and columns symmetric, from their lower triangle.
template <Real T>
void mirror_lower(Matrix<T>& matrix, Index size) {
  for (Index strip = 0; strip < size; strip += row_group) {
    for (Index j = strip + 1; j < size; ++j) {
      for (Index i = strip; i < std::min(strip + row_group, j); ++i) matrix(i, j) = matrix(j, i);
    }
  }
}

/// XᵀX, whole and exactly symmetric.
template <class Derived, Real T = typename Derived::Scalar>
Matrix<T> gram_matrix(const Eigen::MatrixBase<Derived>& X) {
  const Index size = X.cols();
  const Index room = std::max<Index>(size, tile_width);
  Matrix<T> sums = Matrix<T>::Zero(room, room);
  Panel<T> panel(std::min(X.rows(), panel_rows<T>), size);
  for (Index first = 0; first < X.rows(); first += panel_rows<T>) {
    const Index count = std::min(X.rows() - first, panel_rows<T>);
    panel.start(count) = X.middleRows(first, count);
    add_products<Fastest>(panel.columns(), size, size, sums.data(), room, Prefetcher());
  }
  mirror_lower(sums, size);
  if (room == size) return sums;
  return sums.topLeftCorner(size, size);
}

/// Only the upper triangle has a meaning. As in a factor, the rows from `height` on may be left
/// out, and then they share one row for their diagonal.
template <Real T, KernelBackend Backend>
class Gram {
 public:
  explicit Gram(Index size) : Gram(size, size) {}
  Gram(Index size, Index height)
      : size_(size),
        height_(height),
        stride_(padded_size(size + tile_width) | row_group),
        values_(
            static_cast<std::size_t>(stride_ * (height < size ? height + 1 : padded_size(size)))) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index height() const { return height_; }
  [[nodiscard]] T* row(Index i) { return values_.data() + i * stride_; }
  [[nodiscard]] T& diagonal(Index i) { return row(std::min(i, height_))[i]; }

  /// Zero, and of the same shape.
  [[nodiscard]] Gram blank() const { return {size_, height_}; }

  /// Adds `other`, and leaves it zero.
  void drain(Gram& other) {
    for (Index i = 0; i < std::min(size_, height_ + 1); ++i) {
      add_scaled(row(i) + i, T{1}, other.row(i) + i, size_ - i);
      std::fill_n(other.row(i) + i, size_ - i, T{0});
    }
  }

  /// Adds the rows of a panel whose columns before `first` are zero.
  template <Real Scalar>
  void add(Columns<Scalar> panel, Index first, const Prefetcher& ahead) {
    add_products<Backend>(panel.from(first), height_ - first, size_ - first, row(first) + first,
                          stride_, ahead);
  }

  template <Real Scalar>
  void add(ColumnList<Scalar> panel, const Prefetcher& ahead) {
    add_products<Backend>(panel, height_, size_, row(0), stride_, ahead);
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
    const auto finish = [&](Index tile) {
      for (Index i = tile; i < std::min(tile + tile_width, height_) && positive; ++i) {
        for (Index k = tile; k < i; ++k) {
          add_scaled(row(i) + i, -pivots[k] * row(k)[i], row(k) + i, size_ - i);
        }
        pivots[i] = row(i)[i];
        positive = pivots[i] >= min_reliable<T>;
        T* const u = row(i) + i + 1;
        set_scaled(u, i < features ? 1 / pivots[i] : 0, u, size_ - i - 1);
        std::copy_n(u, size_ - i - 1, factor.row(i) + i + 1);
      }
    };
    sweep_tiles(height_, subtract, finish, /*share=*/true);
    for (Index j = height_; j < size_ && positive; ++j) {
      pivots[j] = diagonal(j);
      for (Index k = 0; k < features; ++k) pivots[j] -= pivots[k] * row(k)[j] * row(k)[j];
      positive = pivots[j] >= min_reliable<T>;
    }
    return positive;
  }

 private:
  Index size_;
  Index height_;
  Index stride_;
  std::vector<T, LineAllocator<T>> values_;
};

/// The last column of a Gram matrix, in `size` multiply-adds a row.
template <Real T, KernelBackend Backend>
class LastProducts {
 public:
  explicit LastProducts(Index size) : size_(size), values_(Vector<T>::Zero(padded_size(size))) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index height() const { return size_; }
  [[nodiscard]] T* data() { return values_.data(); }
  [[nodiscard]] LastProducts blank() const { return LastProducts(size_); }

  void drain(LastProducts& other) {
    add_scaled(data(), T{1}, other.data(), size_);
    other.values_.setZero();
  }

  template <Real Scalar>
  void add(ColumnList<Scalar> panel, Prefetcher ahead) {
    Backend::template run<Scalar, 32>([&, sums = data()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index j = 0; j < size_; j += tile_width) {
        dot_tile<P, 1>(panel.from(size_ - 1), panel.from(j), sums + j, 0, ahead);
      }
    });
  }

 private:
  Index size_;
  Vector<T> values_;
};

}  // namespace blr::detail
