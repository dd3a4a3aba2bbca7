#pragma once

// A Gram matrix: summed from panels in size² / 2 multiply-adds a row, then factored.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "blr/batch/dense/dot_tiles.hpp"
#include "blr/batch/dense/panel_solve.hpp"
#include "blr/batch/dense/slivers.hpp"
#include "blr/batch/dense/tiles.hpp"
#include "blr/core/scratch.hpp"
#include "blr/core/threads.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Whether dot products of a panel's columns beat packing them. The wider the packs, the more a sum
/// across their lanes costs. SSE2 cannot load a scalar into all lanes, which outer products need.
template <KernelBackend Backend, Real T>
bool prefers_dot_products(Index height) {
#if defined(__SSE2__)
  const Index lanes = tile_shape<Backend, T>().lanes;
  if (4 * lanes <= line_count<T>) return true;
  if (2 * lanes == line_count<T>) return height <= 2 * cached_columns;
#endif
  return height < 64;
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
        stride_(round_up(size + tile_width, 2 * row_group) + row_group),
        band_(prefers_dot_products<Backend, T>(height) ? one_band : 64),
        values_(
            static_cast<std::size_t>(start_of(height < size ? height + 1 : padded_size(size)))) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index height() const { return height_; }
  /// Whether it is best summed in dot products, which need one stride for all rows.
  [[nodiscard]] bool is_narrow() const { return band_ == one_band; }
  [[nodiscard]] T* row(Index i) { return values_.data() + (start_of(i) - (i & -band_)); }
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

  /// Adds the rows of a panel whose columns outside `used` count as zero.
  void add(Columns<T> panel, IndexRange used) {
    std::vector<const T*> starts(static_cast<std::size_t>(size_ + line_count<T>),
                                 zero_column<T>.data());
    for (Index j = used.first; j < used.end; ++j) starts.data()[j] = panel[j];
    const ColumnList<T> columns{starts.data(), panel.rows};
    if (is_narrow()) return add(columns, Prefetcher(), used);
    const IndexRange packed{used.first & -line_count<T>, round_up(used.end, line_count<T>)};
    Slivers<T, Backend> slivers(panel.rows, size_);
    slivers.pack_columns(columns, packed);
    Prefetcher none;
    add(Product<T>{slivers.operand(), slivers.operand(), panel.rows, 1}, {packed.first, used.end},
        none);
    add_rowless_squares(columns);
  }

  /// By dot products, for a narrow matrix.
  template <Real Scalar>
  void add(ColumnList<Scalar> panel, const Prefetcher& ahead) {
    add(panel, ahead, {0, size_});
  }

  template <Real Scalar>
  void add(ColumnList<Scalar> panel, const Prefetcher& ahead, IndexRange used) {
    const Index first = used.first;
    Backend::template run<Scalar>(
        [&, to = row(first) + first]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
          add_gram<P>(panel.from(first), std::min(height_, used.end) - first, used.end - first, to,
                      stride_, ahead);
        });
    add_rowless_squares(panel);
  }

  /// Adds the rows and columns of a symmetric product that lie in `used`, which starts at an even
  /// index. With `share`, threads divide the columns, and `ahead` must be empty.
  template <Real Scalar>
  void add(const Product<Scalar>& product, IndexRange used, Prefetcher& ahead, bool share = false) {
    // Processors with the widest packs have a second-level cache of a megabyte or more.
    const Index width = tile_shape<Backend, Scalar>().lanes == line_count<Scalar>
                            ? 2 * cached_columns
                            : cached_columns;
    // Blocks of columns count from the right, where a narrow one would have the most rows.
    const Index right = round_up(used.end, line_count<Scalar>);
    const Index left = used.first & -line_count<Scalar>;
    const Index side = std::min<Index>(right - left, 2048);  // so that the work fits a 32-bit Index
    run_each((right - left + width - 1) / width, share ? side * side / 2 * product.depth : 0,
             [&](Index block) {
               const Index end = right - block * width;
               const IndexRange columns{std::max(left, end - width), std::min(end, used.end)};
               const Index last = std::min(columns.end, height_);
               for (Index i = used.first; i < last; i = (i & -band_) + band_) {
                 add_block<Backend>(product, {i, std::min((i & -band_) + band_, last)}, columns,
                                    rows_from(i), ahead, Wanted::upper);
               }
             });
  }

  template <Real Scalar>
  void add_rowless_squares(ColumnList<Scalar> panel) {
    if (height_ < size_) add_squares(panel, height_, size_, row(height_));
  }

  /// Factors the matrix, which this destroys. False unless every pivot is positive. The
  /// residuals of the columns past `features` count as orthogonal, so targets may be collinear.
  [[nodiscard]] bool factor_into(TriangleView<T> factor, Index features) {
    T* const pivots = factor.pivots();
    const Index depth = std::min<Index>(cached_columns, (size_ - 1) & -row_group);
    Slivers<T, Backend> scaled(depth, size_);  // rows of diag(d) U
    Slivers<T, Backend> unit(depth, size_);    // and of U
    Product<T> eliminated{scaled.operand(), unit.operand(), 0, -1};
    Prefetcher none;
    for (Index i = 0; i < height_; i += row_group) {
      const IndexRange group{i, std::min(i + row_group, height_)};
      const IndexRange later{i + row_group, padded_size(size_)};
      if (eliminated.depth > 0) {
        add_block<Backend>(eliminated, group, {i, size_}, rows_from(i), none, Wanted::upper);
      }
      if (!factor_diagonal(factor, group, features)) return false;
      if (later.first == later.end) break;
      const Columns<T> rest{row(i) + later.first, later.end - later.first, rows_from(i).step};
      substitute_group<Backend, T>(factor, i, rest, row_group, none);
      for (Index k = i; k < group.end; ++k, ++eliminated.depth) {
        set_scaled(factor.row(k) + later.first, k < features ? 1 / pivots[k] : 0, rest[k - i],
                   size_ - later.first);
        scaled.set_row(eliminated.depth, rest[k - i], later);
        unit.set_row(eliminated.depth, factor.row(k) + later.first, later);
      }
      if (eliminated.depth == cached_columns) {
        add(eliminated, {later.first, size_}, none, /*share=*/true);
        eliminated.depth = 0;
      }
    }
    for (Index j = height_; j < size_; ++j) {
      pivots[j] = diagonal(j);
      for (Index k = 0; k < features; ++k) pivots[j] -= row(k)[j] * factor.row(k)[j];
      if (!(pivots[j] >= min_reliable<T>)) return false;
    }
    return true;
  }

  /// The whole matrix, exactly symmetric.
  [[nodiscard]] Matrix<T> symmetric() {
    Matrix<T> matrix(size_, size_);
    for (Index first = 0; first < size_; first += band_) {
      const Index count = std::min(band_, size_ - first);
      const Index stride = rows_from(first).step;
      transpose<Backend>(row(first) + first, stride, &matrix(first, first), size_, count,
                         size_ - first);
      for (Index i = first; i < first + count; ++i) {
        std::copy_n(row(i) + i, size_ - i, &matrix(i, i));
      }
    }
    return matrix;
  }

 private:
  static constexpr Index one_band = Index{1} << 30;

  [[nodiscard]] Index start_of(Index i) const {
    const Index first = i & -band_;
    return first * (stride_ - (first - band_) / 2) + (i - first) * (stride_ - first);
  }

  /// Up to the end of the band.
  [[nodiscard]] Operand<T> rows_from(Index i) { return {row(i), stride_ - (i & -band_)}; }

  [[nodiscard]] bool factor_diagonal(TriangleView<T> factor, IndexRange group, Index features) {
    const Index end = std::min(group.first + row_group, size_);
    for (Index i = group.first; i < group.end; ++i) {
      const T* const from = row(i);
      const T pivot = factor.pivots()[i] = from[i];
      if (!(pivot >= min_reliable<T>)) return false;
      const T inverse = i < features ? 1 / pivot : 0;
      for (Index k = i + 1; k < end; ++k) {
        const T u = factor.row(i)[k] = from[k] * inverse;
        T* const to = row(k);
        for (Index j = k; j < end; ++j) to[j] -= u * from[j];
      }
    }
    return true;
  }

  Index size_;
  Index height_;
  Index stride_;
  // So many rows share a stride, an odd number of lines, and skip the columns before them.
  Index band_;
  std::vector<T, LineAllocator<T>> values_;
};

/// XᵀX, whole and exactly symmetric.
template <class Derived, Real T = typename Derived::Scalar>
Matrix<T> gram_matrix(const Eigen::MatrixBase<Derived>& X) {
  Gram<T, Fastest> gram(X.cols());
  Panel<T> panel(std::min(X.rows(), panel_rows<T>), X.cols());
  for (Index first = 0; first < X.rows(); first += panel_rows<T>) {
    const Index count = std::min(X.rows() - first, panel_rows<T>);
    panel.start(count) = X.middleRows(first, count);
    gram.add(panel.columns(), {0, X.cols()});
  }
  return gram.symmetric();
}

}  // namespace blr::detail
