#pragma once

// The rotations of a row eliminate its features one by one. Once they all have gone, what is left
// of a target is its innovation y - φᵀm, and the reciprocal of the row's weight has grown to
// 1 / w + φᵀA⁻¹φ. These are the forecast made before the row, at almost no cost.

#include <concepts>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// What the rotations leave of a row, beside its residuals.
template <Real T>
struct RowRemainder {
  T inverse_weight = 0;
  T scale = 1;  ///< by which the row has been multiplied
};

/// Where the rotations of a plain update report nothing.
struct NoInnovation {
  template <Real T>
  BLR_INLINE void record(const T* /*x*/, Index /*size*/, const RowRemainder<T>& /*left*/) const {}
};

/// Where they report the innovation. Every pivot of the features must be positive.
template <Real T>
struct Innovation {
  Index features;
  T* residuals;  ///< y - φᵀm, for each target
  T* variance;   ///< 1 / w + φᵀA⁻¹φ

  /// From the row as the rotations have left it.
  BLR_INLINE void record(const T* x, Index size, const RowRemainder<T>& left) const {
    for (Index j = features; j < size; ++j) residuals[j - features] = x[j];
    *variance = left.inverse_weight;
    if (left.scale == 1) [[likely]] {
      return;
    }
    *variance = left.inverse_weight / left.scale / left.scale;
    for (Index j = features; j < size; ++j) residuals[j - features] /= left.scale;
  }
};

template <class Report, class T>
concept InnovationReport =
    std::same_as<Report, NoInnovation> || std::same_as<Report, Innovation<T>>;

}  // namespace blr::detail
