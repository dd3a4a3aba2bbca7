#pragma once

// The data as ARD sees them: centred, and with every column scaled to length 1.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/features/feature_units.hpp"
#include "blr/tuning/centred_data.hpp"

namespace blr::inline BLR_ABI::detail {

/// Which features may have a prior variance of their own. It would magnify a bump that is near zero
/// on all rows until its tail fitted their noise, and its peak would be huge. So a bounded basis
/// function needs a third of the length that one row at its peak gives. Columns with units that
/// `fit` prefers unscaled may be such a basis too, of unknown height, and must reach a thirtieth of
/// the median length.
template <Real T>
Flags ard_candidates(const CentredData<T>& data, bool is_standardized) {
  const auto lengths = data.columns.lengths.array();
  const Flags& has_units = data.columns.has_units;
  std::vector<T> with_units;
  for (Index j = 0; j < lengths.size(); ++j) {
    if (has_units(j) && lengths(j) > 0) with_units.push_back(lengths(j));
  }
  std::sort(with_units.begin(), with_units.end());
  const T median = is_standardized || with_units.empty() ? 0 : with_units[with_units.size() / 2];
  const T one_row = std::sqrt(data.columns.total_weight / data.evidence.rows);
  return has_units.select(lengths > median / 30, lengths > one_row / 3);
}

template <Real T>
struct ArdProblem {
  Matrix<T> rows;
  Vector<T> multipliers;  ///< what each column, y's too, was multiplied by
  Vector<T> rounding;
  Vector<T> shared_multipliers;  ///< give the scale on which `fit` shares one variance
  Flags is_candidate;
  EvidenceFormula<T> evidence;
  Index max_rank;
  std::optional<T> known_noise;

  /// From data in their own units.
  ArdProblem(const CentredData<T>& data, bool is_standardized, std::optional<T> noise)
      : shared_multipliers(is_standardized ? data.columns.standardizers()
                                           : Vector<T>::Ones(data.slopes())),
        is_candidate(ard_candidates(data, is_standardized)),
        evidence(data.evidence),
        max_rank(data.max_rank),
        known_noise(noise) {
    const Vector<T> lengths = data.root.colwise().norm();
    multipliers = (lengths.array() > 0).select(lengths.cwiseInverse(), 1);
    std::vector<Index> filled;
    for (Index i = 0; i < data.root.rows(); ++i) {
      if (!data.root.row(i).isZero(0)) filled.push_back(i);
    }
    rows = data.root(filled, Eigen::indexing::all) * multipliers.asDiagonal();
    rounding = data.rounding.cwiseProduct(multipliers);
    if (known_noise) *known_noise *= multipliers(slopes()) * multipliers(slopes());
  }

  [[nodiscard]] Index slopes() const { return rows.cols() - 1; }

  /// n: the rows, less one for an intercept.
  [[nodiscard]] T count() const { return evidence.rows; }

  /// A maximum needs no more features than rows, and unknown noise needs a row of its own.
  [[nodiscard]] Index most_kept() const {
    // After forgetting the count is not whole, and half a row must do.
    return std::min(slopes(), known_noise ? 2 * max_rank : static_cast<Index>(count() - T{0.5}));
  }

  /// log C(D, k): minus the log prior of one subset of k candidates, if all sizes are as likely.
  [[nodiscard]] T log_subsets(Index kept) const {
    const Index candidates = is_candidate.count();
    T sum = 0;
    for (Index k = 1; k <= kept; ++k) {
      sum += std::log(static_cast<T>(candidates - k + 1) / static_cast<T>(k));
    }
    return sum;
  }
};

}  // namespace blr::detail
