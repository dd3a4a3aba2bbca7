#pragma once

// What tuning needs of a summary: the regression that is left once a flat intercept is integrated
// out.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/dependent_columns.hpp"
#include "blr/state/dense/factor_state.hpp"
#include "blr/state/noise.hpp"
#include "blr/state/noise_posterior.hpp"
#include "blr/tuning/clean_factor.hpp"
#include "blr/tuning/column_sizes.hpp"

namespace blr::inline BLR_ABI::detail {

/// The evidence depends on the prior through two numbers. With C = I + Φ S0 Φᵀ / σ² for the
/// centred data, they are log |C| and the misfit yᵀC⁻¹y.
template <Real T>
struct EvidenceFormula {
  T rows;      ///< n: the rows, less one for an intercept
  T constant;  ///< from the rows' weights and the intercept

  [[nodiscard]] T with_known_noise(T log_determinant, T misfit, T noise_variance) const {
    return with(KnownNoise(Checked(), noise_variance), log_determinant, misfit);
  }

  /// Under the Jeffreys prior. To stay finite, a misfit of zero counts as the least that T holds.
  [[nodiscard]] T with_unknown_noise(T log_determinant, T misfit) const {
    return with(noise::jeffreys(), log_determinant,
                std::max(misfit, std::numeric_limits<T>::min()));
  }

  [[nodiscard]] T with(std::optional<T> known_noise, T log_determinant, T misfit) const {
    return known_noise ? with_known_noise(log_determinant, misfit, *known_noise)
                       : with_unknown_noise(log_determinant, misfit);
  }

  template <NoiseModel Noise>
  [[nodiscard]] T with(const Noise& noise, T log_determinant, T misfit) const {
    return constant + NoisePosterior<T, Noise>("fit", noise).log_evidence({rows, misfit}) -
           log_determinant / 2;
  }
};

template <Real T>
T largest_of(ConstValues<T> values) {
  T largest = 0;
  for (Index i = 0; i < values.size(); ++i) largest = std::max(largest, std::abs(values(i)));
  return largest;
}

template <Real T>
struct CentredData {
  /// Upper triangular, with the products of the centred [Φ y]: a column for each slope, then the
  /// target. A column that varies by mere rounding is exactly zero. Further targets add
  /// columns, and share the last row for their residuals.
  Matrix<T> root;
  /// The length of the rounding error that each column of `root` may hold.
  Vector<T> rounding;
  /// What each slope's column was multiplied by.
  Vector<T> multipliers;
  /// The rank that the number of rows allows.
  Index max_rank;
  EvidenceFormula<T> evidence;
  /// Of the map's features, as they were given.
  ColumnSizes<T> columns;
  /// The rank that the distinct rows allow, where that is known to be less.
  Index distinct_rank = max_rank;

  /// A column, down to the diagonal.
  [[nodiscard]] Eigen::Map<Vector<T>> column(Index j) {
    return {&root(0, j), std::min(j, slopes()) + 1};
  }
  [[nodiscard]] ConstValues<T> column(Index j) const {
    return {&root(0, j), std::min(j, slopes()) + 1};
  }

  void multiply_columns(Vector<T> by) {
    multipliers = std::move(by);
    for (Index j = 0; j < slopes(); ++j) {
      column(j) *= multipliers(j);
      rounding(j) *= multipliers(j);
    }
  }

  [[nodiscard]] T length(Index j) const { return std::sqrt(column(j).squaredNorm()); }
  [[nodiscard]] T largest_rounding() const { return largest_of<T>({rounding.data(), slopes()}); }
  [[nodiscard]] Index slopes() const { return multipliers.size(); }
  [[nodiscard]] Index targets() const { return root.cols() - slopes(); }
  [[nodiscard]] bool has_constant_target(Index target = 0) const {
    return largest_of(column(slopes() + target)) == 0;
  }
};

/// The rows less `first` intercepts, as far as an Index can count them.
template <Real T>
Index rank_allowed_by(const RowCounts<T>& row_counts, Index first) {
  constexpr std::int64_t most = std::numeric_limits<Index>::max();
  return static_cast<Index>(std::min(row_counts.count(), most)) - first;
}

/// Refuses data with no row to spare after `first` intercepts.
template <Real T>
void require_rows_to_fit(const char* function, const RowCounts<T>& row_counts, Index first) {
  require(function, check_count("the number of rows", rank_allowed_by(row_counts, 0), first + 1,
                                std::numeric_limits<Index>::max()));
  if (row_counts.effective_count() > static_cast<T>(first)) return;
  raise(function,
        {Status::undetermined, "the effective count", row_counts.effective_count(),
         "forgetting has left too little of the rows, and it must be above", reported(first)});
}

/// The root of a factor, without its first rows and columns. The targets share the last row.
template <Real T>
Matrix<T> trailing_root(ConstTriangleView<T> factor, Index first, Index targets = 1) {
  const Index size = factor.size();
  const Index features = size - targets;
  Matrix<T> root = Matrix<T>::Zero(features + 1 - first, size - first);
  for (Index j = features; j < size; ++j) {
    root(features - first, j - first) = std::sqrt(factor.pivots()[j]);
  }
  // A group of rows at a time fills whole cache lines.
  for (Index group = first; group < features; group += row_group) {
    const Index count = std::min(row_group, features - group);
    std::array<const T*, row_group> rows{};
    std::array<T, row_group> scales{};
    for (Index k = 0; k < count; ++k) {
      rows.data()[k] = factor.row(group + k);
      scales.data()[k] = std::sqrt(factor.pivots()[group + k]);
    }
    for (Index j = group; j < size; ++j) {
      T* const to = &root(group - first, j - first);
      for (Index k = 0; k < std::min(count, j - group); ++k) {
        to[k] = scales.data()[k] * rows.data()[k][j];
      }
      if (j - group < count) to[j - group] = scales.data()[j - group];
    }
  }
  return root;
}

/// The lengths of a factor's columns after the intercept, with the targets' last.
template <Real T>
struct FactorLengths {
  Vector<T> centred;
  Vector<T> wholes;

  FactorLengths(ConstTriangleView<T> factor, Index first)
      : centred(column_lengths(factor, first, factor.size()).tail(factor.size() - first)),
        wholes(centred) {
    for (Index j = 0; first == 1 && j < wholes.size(); ++j) {
      wholes(j) = std::hypot(wholes(j), std::sqrt(factor.pivots()[0]) * factor.row(0)[1 + j]);
    }
  }
};

/// From the factor of [Φ y], or of any coordinates of the rows. `lengths` and `rounding` are those
/// of its columns after the intercept, and a column no longer than its rounding is constant.
template <Real T>
CentredData<T> centre_factor(ConstTriangleView<T> factor, const RowCounts<T>& row_counts,
                             Vector<T> lengths, Vector<T> rounding, ColumnSizes<T> columns,
                             Index targets = 1) {
  const Index slopes = lengths.size() - targets;
  const Index first = factor.size() - lengths.size();
  bool holds_rounding = false;
  for (Index j = 0; j < slopes; ++j) {
    if (lengths(j) <= rounding(j)) lengths(j) = rounding(j) = 0;
    holds_rounding = holds_rounding || lengths(j) == 0 ||
                     may_be_rounding(factor.pivots()[first + j], rounding(j));
  }
  std::optional<Triangle<T>> cleaned;
  if (holds_rounding) {
    clear_constant_columns<T>(cleaned.emplace(factor).view(), first, lengths.head(slopes));
    clear_dependent_columns(cleaned->view(), first, rounding, targets);
    separate_targets(cleaned->view(), first + slopes);
  }
  const T log_intercept_pivot = first == 1 ? std::log(factor.pivots()[0]) : 0;
  CentredData<T> data{
      trailing_root(cleaned ? std::as_const(*cleaned).view() : factor, first, targets),
      std::move(rounding),
      Vector<T>::Ones(slopes),
      rank_allowed_by(row_counts, first),
      {row_counts.effective_count() - static_cast<T>(first),
       (row_counts.log_weight_sum() - log_intercept_pivot) / 2},
      std::move(columns)};
  for (Index j = slopes; j < lengths.size(); ++j) {
    if (lengths(j) <= data.rounding(j)) data.column(j).setZero();
  }
  return data;
}

/// The columns are not scaled. O(D²).
template <Real Scalar, Real T = Wide<Scalar>>
CentredData<T> centre(const char* function, const SummaryState<Scalar, Dynamic>& summary,
                      const FeatureTraits& features) {
  constexpr T epsilon = epsilon_v<Scalar>;
  const ConstTriangleView<T> factor = summary.triangle();
  const RowCounts<T>& row_counts = summary.row_counts();
  require_rows_to_fit(function, row_counts, features.intercepts);
  const Index slopes = summary.size() - features.intercepts;
  auto [lengths, wholes] = FactorLengths<T>(factor, features.intercepts);
  const T total_weight = features.total_weight(row_counts, factor.pivots()[0]);
  const RoundingLevel<T> level(row_counts, slopes, total_weight);
  ColumnSizes<T> columns{lengths.head(slopes), wholes.head(slopes), total_weight,
                         level.of_features(epsilon), features.has_units};
  columns.find_constants(function, level.of_features(std::max<T>(epsilon, features.input_epsilon)),
                         features.keeps_inputs);
  lengths.head(slopes) = columns.lengths;
  Vector<T> rounding = columns.rounding * wholes;
  for (Index j = slopes; j < wholes.size(); ++j) rounding(j) = level.of_target(epsilon) * wholes(j);
  CentredData<T> data = centre_factor(factor, row_counts, std::move(lengths), std::move(rounding),
                                      std::move(columns), summary.targets());
  if (const auto distinct = summary.distinct_rows()) {
    data.distinct_rank = *distinct - features.intercepts;
  }
  return data;
}

}  // namespace blr::detail
