#pragma once

#include <string>
#include <vector>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// The function of `blr::term` that made a term. Saved files hold these numbers.
enum class TermKind {
  linear,
  factor,
  smooth,
  cyclic,
  surface,
  random,
  random_slope,
  random_line,
  custom,
};

/// One term of a Terms map.
struct TermInfo {
  TermKind kind = TermKind::linear;
  std::string name;  ///< such as "smooth(age)", or "smooth(2)" if the columns have no names
  std::vector<Index> columns;  ///< of the table; a group comes first
  Index first = 0;             ///< its first weight
  Index size = 0;              ///< the number of its weights

  /// Ascending. A factor has a weight for each but the first. A random term has one for each, and
  /// then one that stands for any other level; `random_line` has pairs of intercept and slope.
  std::vector<double> levels;

  /// Of `random_line`: its column's mean over the table, and its standard deviation, or 1 for 0.
  double centre = 0;
  double spread = 1;

  [[nodiscard]] bool is_random() const {
    return kind == TermKind::random || kind == TermKind::random_slope ||
           kind == TermKind::random_line;
  }
  [[nodiscard]] bool is_spline() const {
    return kind == TermKind::smooth || kind == TermKind::cyclic || kind == TermKind::surface;
  }
};

}  // namespace blr
