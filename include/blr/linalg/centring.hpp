#pragma once

// A Gram matrix loses the digits that its columns have in common. Two causes are ordinary and cheap
// to remove beforehand: offsets, and a target that the features explain well. So column j becomes
// z(j) = x(j) - shift(j) x(0), and the last column then loses Σ slope(j) z(j) too. The change is
// triangular, so the factor of the changed columns turns back into that of the true ones exactly.

#include <algorithm>
#include <array>

#include "blr/linalg/panel.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/tiles.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

template <Packed P, int Height, Real T>
BLR_INLINE void centre_rows(Columns<T> panel, Index last, const T* shifts, const T* slopes,
                            Index row = 0) {
  for (; row + Height * P::lanes <= panel.rows; row += Height * P::lanes) {
    std::array<P, Height> base;
    std::array<P, Height> target;
    unrolled<Height>([&](auto i) BLR_INLINE_LAMBDA {
      base[i] = P::load(panel[0] + row + i * P::lanes);
      target[i] = subtract_product(P::load(panel[last] + row + i * P::lanes),
                                   P::broadcast(shifts[last]), base[i]);
    });
    for (Index j = 1; j < last; ++j) {
      T* const x = panel[j] + row;
      const P slope = P::broadcast(slopes[j]);
      if (shifts[j] != 0) {
        const P shift = P::broadcast(shifts[j]);
        unrolled<Height>([&](auto i) BLR_INLINE_LAMBDA {
          subtract_product(P::load(x + i * P::lanes), shift, base[i]).store(x + i * P::lanes);
        });
      }
      unrolled<Height>([&](auto i) BLR_INLINE_LAMBDA {
        target[i] = subtract_product(target[i], slope, P::load(x + i * P::lanes));
      });
    }
    unrolled<Height>([&](auto i)
                         BLR_INLINE_LAMBDA { target[i].store(panel[last] + row + i * P::lanes); });
  }
  if constexpr (Height > 1) centre_rows<P, 1>(panel, last, shifts, slopes, row);
}

/// The change of columns, for panels of Work and a factor of T.
template <Real Work, Real T, KernelBackend Backend>
class Centring {
 public:
  /// No change.
  Centring() = default;

  /// Estimates the slopes from the factor, and the shifts from it and some rows to come.
  Centring(ConstTriangleView<T> factor, const Block<Work>& sample)
      : last_(factor.size() - 1), shifts_(Vector<Work>::Zero(factor.size())) {
    Vector<T> slopes(last_);
    regress(factor, last_, slopes.data(), last_);
    slopes_ = slopes.template cast<Work>();
    slopes_(0) = 0;

    const T pivot = factor.pivots()[0];
    const T base = pivot + sample.col(0).squaredNorm();
    if (!(base > 0)) return;
    const auto shift_of = [&](Index j) {
      return (pivot * factor.row(0)[j] + sample.col(j).dot(sample.col(0))) / base;
    };
    T target_shift = shift_of(last_);
    for (Index j = 1; j < last_; ++j) {
      // A shift that removes little of its column is not worth its stores.
      const T shift = shift_of(j);
      if (16 * shift * shift * (base - pivot) >= sample.col(j).squaredNorm()) {
        shifts_(j) = static_cast<Work>(shift);
      } else {
        target_shift -= shift * slopes_(j);
      }
    }
    shifts_(last_) = static_cast<Work>(target_shift);
  }

  void apply(Columns<Work> panel) const {
    if (last_ == 0) return;
    const Work* const shifts = shifts_.data();
    const Work* const slopes = slopes_.data();
    Backend::template run<Work>([=, last = last_]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      centre_rows<P, P::lanes == 1 ? 1 : 6>(panel, last, shifts, slopes);
    });
  }

  /// Turns the factor of the true columns into that of the changed ones.
  void apply(TriangleView<T> factor) const {
    if (last_ == 0) return;
    factor.tail(0, last_ + 1) -= shifts_.tail(last_).template cast<T>();
    add_explained(factor, -1);
  }

  void undo(TriangleView<T> factor) const {
    if (last_ == 0) return;
    add_explained(factor, 1);
    factor.tail(0, last_ + 1) += shifts_.tail(last_).template cast<T>();
  }

 private:
  void add_explained(TriangleView<T> factor, T sign) const {
    const Vector<T> slopes = slopes_.template cast<T>();
    for (Index i = 0; i < last_; ++i) {
      factor.row(i)[last_] +=
          sign * (slopes(i) + factor.tail(i, last_).dot(slopes.tail(last_ - i - 1)));
    }
  }

  Index last_ = 0;
  Vector<Work> shifts_;
  Vector<Work> slopes_;
};

}  // namespace blr::detail
