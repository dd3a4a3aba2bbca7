#pragma once

// The rotations of a row eliminate its features one by one. Once they all have gone, what is left
// of a target is its innovation y - φᵀm, and the reciprocal of the row's weight has grown to
// 1 / w + φᵀA⁻¹φ. These are the forecast made before the row, at almost no cost.

#include <array>
#include <concepts>
#include <cstddef>

#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// Where the rotations of a plain update report nothing.
struct NoInnovation {};

/// Where they report the innovation. Every pivot of the features must be positive.
template <Real T>
struct Innovation {
  Index features;
  T* residuals;  ///< y - φᵀm, for each target
  T* variance;   ///< 1 / w + φᵀA⁻¹φ

  /// The pivots before `first` have been rotated, and fewer than `Lanes` features are left in x.
  /// The row has been multiplied by `scale`, and has the weight 1 / inverse_weight.
  template <int Lanes>
  BLR_INLINE void record(ConstTriangleView<T> factor, const T* x, Index first, T inverse_weight,
                         T scale) const {
    const Index targets = factor.size() - features;
    std::array<T, std::size_t{Lanes}> left;
    for (Index i = first; i < features; ++i) left.data()[i - first] = x[i];
    for (Index k = 0; k < targets; ++k) residuals[k] = x[features + k];
    for (Index i = first; i < features; ++i) {
      const T p = left.data()[i - first];
      const T* const row = factor.row(i);
      inverse_weight += p * (p / factor.pivots()[i]);
      for (Index j = i + 1; j < features; ++j) left.data()[j - first] -= p * row[j];
      for (Index k = 0; k < targets; ++k) residuals[k] -= p * row[features + k];
    }
    *variance = inverse_weight;
    if (scale == 1) return;
    *variance = inverse_weight / scale / scale;
    for (Index k = 0; k < targets; ++k) residuals[k] /= scale;
  }
};

template <class Report, class T>
concept InnovationReport =
    std::same_as<Report, NoInnovation> || std::same_as<Report, Innovation<T>>;

}  // namespace blr::detail
