#pragma once

// Between a model's factor and a band, in O(D²). A feature that comes before the basis, such as an
// intercept, fills the whole factor in. Rotations move it behind the basis, and back again.
// Given an intercept, the band measures each column of its border from a shift.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "blr/batch/band/band.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/dispatch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Rows of R = diag(√d) U in the model's order of columns: those of the leading features, and a
/// spare one through which all others pass.
template <Real T>
class BandConversion {
 public:
  /// Both must outlive this.
  BandConversion(const BandShape& shape, const Vector<T>& shifts)
      : shape_(shape),
        shifts_(shifts),
        end_(padded_size(shape.windows.size + shape.border)),
        spare_(shape.leading),
        rows_(end_ * (spare_ + 2)) {}

  /// Leaves out the targets' pivots. Empty if the factor is not a band, but for its rounding.
  [[nodiscard]] std::optional<Band<T>> read(ConstTriangleView<T> factor) {
    if (has_exact_pivot(factor)) return std::nullopt;
    const auto [size, width, step] = shape_.windows;
    std::fill_n(rows_.data(), end_ * (spare_ + 2), T{0});
    for (Index k = 0; k < spare_; ++k) load(factor, k, row(k));
    Band<T> band(shape_);
    T* const x = row(spare_);
    T* const outside = row(spare_ + 1);  // the squares that the band lacks, by column
    for (Index i = 0; i < size; ++i) {
      const Index j = shape_.leading + i;
      const Index count = shape_.windows.reach(i) - i;
      load(factor, j, x);
      for (Index k = 0; k < spare_; ++k) eliminate(x, row(k), j, j);
      if (!(outside[j] <= most_rounding * most_rounding * x[j] * x[j])) return std::nullopt;
      std::copy_n(x + j, count, band.row(i));
      take_border(x, band.row(i));
      add_squares(x, outside, j + count);
    }
    Vector<T> last(shape_.columns());
    for (Index c = 0; c < shape_.border - shape_.targets; ++c) {
      if (c >= spare_) load(factor, shape_.place(c), x);
      last.setZero();
      take_border(row(std::min(c, spare_)), last.data());
      band.triangle(0).rotate_in(last.data());
    }
    return band;
  }

  /// Overwrites the features' rows, adds to the targets' pivots, and leaves the trace.
  void write(const Band<T>& band, TriangleView<T> factor) {
    const Index size = shape_.windows.size;
    const Index features = shape_.border - shape_.targets;
    T* const x = row(spare_);
    for (Index c = 0; c < features; ++c) {
      spread(band, size + c, row(std::min(c, spare_)), 0);
      if (c >= spare_) store(x, factor, shape_.place(c));
    }
    for (Index c = features; c < shape_.border; ++c) {
      for (Index i = size + features; i <= size + c; ++i) {
        factor.pivots()[size + c] += band.border(i)[c] * band.border(i)[c];
      }
    }
    for (Index i = size - 1; i >= 0; --i) {
      const Index j = shape_.leading + i;
      spread(band, i, x, j);
      std::copy_n(band.row(i), std::min(shape_.windows.width, size - i), x + j);
      for (Index k = 0; k < spare_; ++k) eliminate(row(k), x, k, j);
      store(x, factor, j);
    }
    for (Index k = 0; k < spare_; ++k) store(row(k), factor, k);
  }

 private:
  /// What a column may have outside the band, as a share of its diagonal entry.
  static constexpr T most_rounding = 1024 * epsilon_v<T>;

  [[nodiscard]] T* row(Index k) { return rows_.data() + k * end_; }

  /// Calls `step(Registers<P>, j)` for each pack of the columns from about `first` to `end`.
  template <Class Step>
  static void for_each_pack(Index first, Index end, const Step& step) {
    Fastest::run<T>([=]<Packed P>(Registers<P> set) BLR_INLINE_LAMBDA {
      const Step local = step;  // No store can change a copy, so its values stay in registers.
      for (Index j = first & -row_group, stop = end; j < stop; j += P::lanes) local(set, j);
    });
  }

  static void scale(const T* from, T factor, T* to, Index first, Index end) {
    for_each_pack(first, end, [=]<Packed P>(Registers<P>, Index j) BLR_INLINE_LAMBDA {
      (P::broadcast(factor) * P::load(from + j)).store(to + j);
    });
  }

  /// Destroys x.
  void add_squares(T* x, T* sums, Index first) const {
    std::fill(x + (first & -row_group), x + first, T{0});
    for_each_pack(first, shape_.leading + shape_.windows.size,
                  [=]<Packed P>(Registers<P>, Index j) BLR_INLINE_LAMBDA {
                    add_product(P::load(sums + j), P::load(x + j), P::load(x + j)).store(sums + j);
                  });
  }

  /// Moves b's entry in a column into a's. The basis has only zeros before column `first`.
  void eliminate(T* a, T* b, Index column, Index first) const {
    const Rotation<T> rotation(a[column], b[column]);
    if (!rotation.does_nothing()) {
      rotation.apply(a, b, std::min(shape_.leading, first & -row_group));
      for_each_pack(first, end_, [=]<Packed P>(Registers<P>, Index j) BLR_INLINE_LAMBDA {
        const P cosine = P::broadcast(rotation.cosine);
        const P sine = P::broadcast(rotation.sine);
        const P upper = P::load(a + j);
        const P lower = P::load(b + j);
        add_product(cosine * upper, sine, lower).store(a + j);
        subtract_product(cosine * lower, sine, upper).store(b + j);
      });
    }
    b[column] = 0;
  }

  void load(ConstTriangleView<T> factor, Index i, T* x) const {
    const T root = std::sqrt(factor.pivots()[i]);
    for (Index c = 0; c < shape_.border; ++c) x[shape_.place(c)] = 0;
    scale(factor.row(i), root, x, i, end_);
    x[i] = root;
    for (Index c = 1; i == 0 && shape_.leading > 0 && c < shape_.border; ++c) {
      x[shape_.place(c)] = root * (factor.row(0)[shape_.place(c)] - shifts_(c));
    }
  }

  /// Destroys x, which is zero from the start of i's group to i.
  void store(T* x, TriangleView<T> factor, Index i) const {
    // A diagonal entry that underflows must not take the rest of its row with it.
    const T least = std::sqrt(std::numeric_limits<T>::min());
    const T root = x[i] == 0 ? 0 : std::max(x[i], least);
    x[i] = 0;
    factor.pivots()[i] = root * root;
    scale(x, root > 0 ? 1 / root : 0, factor.row(i), i, end_);
    for (Index c = 1; i == 0 && shape_.leading > 0 && root > 0 && c < shape_.border; ++c) {
      factor.row(0)[shape_.place(c)] += shifts_(c);
    }
  }

  void take_border(const T* x, T* to) const {
    for (Index c = 0; c < shape_.border; ++c) to[shape_.windows.width + c] = x[shape_.place(c)];
  }

  /// The border of row i, with zeros in the other columns from the group of `first` on.
  void spread(const Band<T>& band, Index i, T* x, Index first) const {
    std::fill(x + (first & -row_group), x + end_, T{0});
    const Index diagonal = i - shape_.windows.size;
    for (Index c = std::max<Index>(diagonal, 0); c < shape_.border; ++c) {
      x[shape_.place(c)] = band.border(i)[c];
    }
  }

  const BandShape& shape_;
  const Vector<T>& shifts_;
  Index end_;
  Index spare_;
  Scratch<T, 1> rows_;
};

}  // namespace blr::detail
