#pragma once

// Rows through one local basis have a banded factor, provided that the basis comes first. The
// other features and the targets then form a dense border. This is the R of a QR factorisation, so
// it needs no guard for columns that depend on others: Lawson and Hanson (1974), chapter 27.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "blr/rows/local_basis.hpp"

namespace blr::inline BLR_ABI::detail {

struct BandShape {
  Windows windows;
  Index leading;  ///< the features that come before the basis in the model
  Index border;
  Index targets;  ///< the last columns of the border

  /// Of one window and the border.
  [[nodiscard]] Index columns() const { return windows.width + border; }

  /// Where the model has column c of the border.
  [[nodiscard]] Index place(Index c) const { return c < leading ? c : c + windows.size; }
};

/// The Givens rotation that takes (a, b) to (length, 0).
template <Real T>
struct Rotation {
  T cosine = 1;
  T sine = 0;

  /// A b whose square underflows counts as 0.
  Rotation(T a, T b) {
    const T squares = a * a + b * b;
    if (b == 0 || squares < std::numeric_limits<T>::min()) return;
    const T length = std::sqrt(squares);
    cosine = a / length;
    sine = b / length;
  }

  [[nodiscard]] bool does_nothing() const { return sine == 0; }

  void apply(T* a, T* b, Index count) const {
    for (Index j = 0; j < count; ++j) {
      const T upper = a[j];
      a[j] = cosine * upper + sine * b[j];
      b[j] = cosine * b[j] - sine * upper;
    }
  }
};

/// The triangle on one window and the border. A row holds `width` entries from its diagonal on,
/// and then the border. The border's own rows, the corner, leave the first part unused.
template <Real T>
struct WindowTriangle {
  T* band;
  T* corner;
  Index width;
  Index columns;

  [[nodiscard]] BLR_INLINE T* row(Index i) const {
    return i < width ? band + i * columns : corner + (i - width) * columns;
  }

  /// For j from i on.
  [[nodiscard]] BLR_INLINE T& operator()(Index i, Index j) const {
    return row(i)[j < width ? j - i : j];
  }

  /// Adds a row of the window's columns, which is destroyed. No row may reach past the window.
  void rotate_in(T* x) const {
    for (Index i = 0; i < columns; ++i) {
      if (x[i] == 0) continue;
      const Rotation<T> rotation((*this)(i, i), x[i]);
      const Index rest = std::max(i, width);
      if (i < width) rotation.apply(row(i), x + i, width - i);
      rotation.apply(row(i) + rest, x + rest, columns - rest);
    }
  }
};

/// Starts at zero. A row with no diagonal is zero throughout. Rows must be added in the order of
/// their windows, or they would fill in the band.
template <Real T>
class Band {
 public:
  explicit Band(const BandShape& shape)
      : shape_(shape),
        values_(static_cast<std::size_t>((rows() + shape.windows.width) * shape.columns())) {}

  [[nodiscard]] const BandShape& shape() const { return shape_; }

  /// Those of the corner come last.
  [[nodiscard]] Index rows() const { return shape_.windows.size + shape_.border; }
  [[nodiscard]] T* row(Index i) { return values_.data() + i * shape_.columns(); }
  [[nodiscard]] const T* row(Index i) const { return values_.data() + i * shape_.columns(); }
  [[nodiscard]] const T* border(Index i) const { return row(i) + shape_.windows.width; }

  /// Of the columns from `start` on.
  [[nodiscard]] WindowTriangle<T> triangle(Index start) {
    return {row(start), row(shape_.windows.size), shape_.windows.width, shape_.columns()};
  }

  /// The factor of the rows of both.
  [[nodiscard]] Band merged_with(const Band& other) const {
    Band sum(shape_);
    std::vector<T> x(static_cast<std::size_t>(shape_.columns()));
    for (Index i = 0; i < rows(); ++i) {
      // Past the last column a row has zeros, unless it has NaN. The spare rows are for that case.
      const WindowTriangle<T> to = sum.triangle(std::min(i, shape_.windows.size));
      for (const Band* part : {this, &other}) {
        std::copy_n(part->row(i), x.size(), x.data());
        to.rotate_in(x.data());
      }
    }
    return sum;
  }

  /// The sum of squares of each column, in the model's order. Those of the border first gain
  /// `shifts` times its first column.
  [[nodiscard]] Vector<T> squares(const Vector<T>& shifts) const {
    Vector<T> sums = Vector<T>::Zero(rows());
    for (Index i = 0; i < rows(); ++i) {
      for (Index j = 0; j < std::min(shape_.windows.width, shape_.windows.size - i); ++j) {
        sums(shape_.leading + i + j) += row(i)[j] * row(i)[j];
      }
      for (Index c = 0; c < shape_.border; ++c) {
        const T entry = border(i)[c] + shifts(c) * border(i)[0];
        sums(shape_.place(c)) += entry * entry;
      }
    }
    return sums;
  }

 private:
  BandShape shape_;
  std::vector<T> values_;
};

}  // namespace blr::detail
