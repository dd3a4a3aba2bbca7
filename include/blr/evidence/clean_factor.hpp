#pragma once

// In a factor, a column that others explain keeps a pivot of mere rounding. Beside the very weak
// prior of an exact fit, that rounding would pass for data.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "blr/evidence/centred_data.hpp"
#include "blr/inference/information_factor.hpp"
#include "blr/models/summary.hpp"

namespace blr::detail {

/// A collinear column also inherits rounding from the others.
inline constexpr int cleaning_margin = 16;

/// The factor from which `data` came, with those pivots at zero and what their rows held of later
/// columns put back (Miller, Applied Statistics 41, 1992). Empty unless `rank` slopes are left.
template <Real Scalar, int Size, Real T>
std::optional<InformationFactor<Scalar, Size>> clean_factor(InformationFactor<Scalar, Size> factor,
                                                            const CentredData<T>& data,
                                                            Index rank) {
  const TriangleView<T> triangle = factor.triangle();
  const Index size = triangle.size();
  RowBuffer<T> row(size);
  for (Index j = 0, i = factor.size() - data.slopes(); j < data.slopes(); ++j, ++i) {
    const T pivot = triangle.pivots()[i];
    if (pivot == 0) continue;
    if (std::sqrt(pivot) * data.multipliers(j) > cleaning_margin * data.rounding(j)) {
      --rank;
      continue;
    }
    std::fill_n(row.values(), i + 1, T{0});
    for (Index k = i + 1; k < size; ++k) {
      row.values()[k] = std::sqrt(pivot) * std::exchange(triangle.row(i)[k], 0);
    }
    triangle.pivots()[i] = 0;
    if (!absorb_row(triangle, row.values(), row.wide(), T{1})) return std::nullopt;
  }
  if (rank != 0) return std::nullopt;
  return factor;
}

template <Real Scalar, FeatureMap Map>
struct CleanedSummary : Summary<Scalar, Map> {
  CleanedSummary(const Map& map, InformationFactor<Scalar, fixed_size<Map>> factor)
      : Summary<Scalar, Map>(map) {
    this->state() = std::move(factor);
  }
};

}  // namespace blr::detail
