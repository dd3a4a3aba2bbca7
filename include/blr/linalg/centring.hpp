#pragma once

// A Gram matrix loses the digits that its columns have in common. Two causes are ordinary and cheap
// to remove beforehand: offsets, and a target that the features explain well. So column j becomes
// z(j) = x(j) - shift(j) x(0), and each target then loses Σ slope(j) z(j) too. The change is
// triangular, so the factor of the changed columns turns back into that of the true ones exactly.

#include <algorithm>
#include <array>
#include <utility>

#include "blr/linalg/panel.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/tiles.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

template <Packed P, int Height, Real T>
BLR_INLINE void centre_rows(Columns<T> panel, Index target_column, const T* shifts, const T* slopes,
                            Index row = 0) {
  for (; row + Height * P::lanes <= panel.rows; row += Height * P::lanes) {
    std::array<P, Height> base;
    std::array<P, Height> target;
    unrolled<Height>([&](auto i) BLR_INLINE_LAMBDA {
      base[i] = P::load(panel[0] + row + i * P::lanes);
      target[i] = subtract_product(P::load(panel[target_column] + row + i * P::lanes),
                                   P::broadcast(shifts[target_column]), base[i]);
    });
    for (Index j = 1; j < target_column; ++j) {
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
    unrolled<Height>([&](auto i) BLR_INLINE_LAMBDA {
      target[i].store(panel[target_column] + row + i * P::lanes);
    });
  }
  if constexpr (Height > 1) centre_rows<P, 1>(panel, target_column, shifts, slopes, row);
}

/// The change of columns, for panels of Work and a factor of T.
template <Real Work, Real T, KernelBackend Backend>
class Centring {
 public:
  /// No change.
  Centring() = default;

  /// Estimates the slopes from the factor, and the shifts from it and some rows to come.
  Centring(ConstTriangleView<T> factor, Index features, const Block<Work>& sample)
      : features_(features),
        shifts_(Vector<Work>::Zero(factor.size())),
        slopes_(features, factor.size() - features) {
    const T pivot = factor.pivots()[0];
    const T base = pivot + sample.col(0).squaredNorm();
    Vector<T> unremoved = Vector<T>::Zero(factor.size());
    for (Index j = 1; j < factor.size() && base > 0; ++j) {
      unremoved(j) = (pivot * factor.row(0)[j] + sample.col(j).dot(sample.col(0))) / base;
      // A shift that removes little of its column is not worth its stores.
      if (j < features &&
          16 * unremoved(j) * unremoved(j) * (base - pivot) >= sample.col(j).squaredNorm()) {
        shifts_(j) = static_cast<Work>(std::exchange(unremoved(j), 0));
      }
    }
    Vector<T> slopes(features);
    for (Index target = features; target < factor.size(); ++target) {
      regress(factor, target, slopes.data(), features);
      slopes(0) = 0;
      slopes_.col(target - features) = slopes.template cast<Work>();
      shifts_(target) = static_cast<Work>(unremoved(target) - unremoved.head(features).dot(slopes));
    }
  }

  void apply(Panel<Work>& rows) const {
    if (features_ == 0) return;
    const Columns<Work> panel = rows.columns();
    const Work* const shifts = shifts_.data();
    const Work* const slopes = slopes_.data();
    Backend::template run<Work>(
        [=, first_target = features_]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
          centre_rows<P, P::lanes == 1 ? 1 : 6>(panel, first_target, shifts, slopes);
        });
    for (Index tile = (features_ + 1) & -tile_width; tile < shifts_.size() && slopes_.cols() > 1;
         tile += tile_width) {
      apply_to_later_targets(panel, tile);
    }
  }

  /// Turns the factor of the true columns into that of the changed ones.
  void apply(TriangleView<T> factor) const {
    if (features_ == 0) return;
    factor.tail(0, factor.size()) -= shifts_.tail(factor.size() - 1).template cast<T>();
    add_explained(factor, -1);
  }

  void undo(TriangleView<T> factor) const {
    if (features_ == 0) return;
    add_explained(factor, 1);
    factor.tail(0, factor.size()) += shifts_.tail(factor.size() - 1).template cast<T>();
  }

 private:
  // The tile's other columns get zero coefficients.
  void apply_to_later_targets(Columns<Work> panel, Index tile) const {
    for (Index first = 0; first < features_; first += cached_columns) {
      const Index depth = std::min(cached_columns, features_ - first);
      TileCoefficients<Work> coefficients{};
      for (Index j = std::max(tile, features_ + 1); j < std::min(tile + tile_width, shifts_.size());
           ++j) {
        for (Index k = first; k < first + depth; ++k) {
          coefficients.data()[(k - first) * tile_width + j - tile] =
              k == 0 ? shifts_(j) : slopes_(k, j - features_);
        }
      }
      subtract_combinations<Backend>(panel.from(first), depth, coefficients.data(), panel[tile]);
    }
  }

  void add_explained(TriangleView<T> factor, T sign) const {
    for (Index target = 0; target < slopes_.cols(); ++target) {
      const Vector<T> slopes = slopes_.col(target).template cast<T>();
      for (Index i = 0; i < features_; ++i) {
        factor.row(i)[features_ + target] +=
            sign * (slopes(i) + factor.tail(i, features_).dot(slopes.tail(features_ - i - 1)));
      }
    }
  }

  Index features_ = 0;
  Vector<Work> shifts_;
  Matrix<Work> slopes_;
};

}  // namespace blr::detail
