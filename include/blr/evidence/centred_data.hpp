#pragma once

// What tuning needs of a summary: the regression that is left once a flat intercept is integrated
// out, and the way back from prior variances to a model.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/inference/noise.hpp"
#include "blr/inference/noise_readings.hpp"
#include "blr/inference/prior.hpp"
#include "blr/linalg/projection.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/summary.hpp"

namespace blr::detail {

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

  template <NoiseModel Noise>
  [[nodiscard]] T with(const Noise& noise, T log_determinant, T misfit) const {
    return constant + NoiseReading<T, Noise>("fit", noise).log_evidence({rows, misfit}) -
           log_determinant / 2;
  }
};

/// A column shorter than this needs a prior variance beyond the range of T.
template <Real T>
T faintest_column() {
  return std::sqrt(min_reliable<T> / std::sqrt(std::numeric_limits<T>::epsilon()));
}

/// The rounding error of a column over its length: that of the values as given, or that of the
/// updates, which grows as a random walk.
template <Real Scalar, Real T = Wide<Scalar>>
T rounding_level(Index steps, T walk_share = 1) {
  const T walk = walk_share * std::sqrt(static_cast<T>(steps));
  return std::max(std::numeric_limits<T>::epsilon() * (16 + walk),
                  2 * T{std::numeric_limits<Scalar>::epsilon()});
}

/// The centred lengths of the slopes' columns, with zero for each that varies by mere rounding or
/// is too faint. `largest(j)` is the largest entry, which shows columns whose squares underflow.
template <Real T, std::invocable<Index> Largest>
Vector<T> lengths_that_count(const char* function, Vector<T> lengths, const Vector<T>& rounding,
                             const Largest& largest, bool are_inputs) {
  const T faintest = faintest_column<T>();
  bool has_faint_column = false;
  bool has_other_column = false;
  for (Index j = 0; j < lengths.size(); ++j) {
    const bool varies = lengths(j) > rounding(j);
    const T extent = varies ? lengths(j) : largest(j);
    const bool is_faint = extent > 0 && extent < faintest;
    if (!varies || is_faint) lengths(j) = 0;
    has_faint_column = has_faint_column || is_faint;
    has_other_column = has_other_column || lengths(j) > 0;
  }
  // The tail of a basis function is as good as zero, but inputs so small are in the wrong units.
  if (are_inputs && has_faint_column && !has_other_column) {
    raise(function, {Status::overflow, "the squares of X underflow the scalar type", std::nullopt,
                     "choose units nearer to 1"});
  }
  return lengths;
}

template <Real T>
T largest_of(ConstValues<T> values) {
  T largest = 0;
  for (Index i = 0; i < values.size(); ++i) largest = std::max(largest, std::abs(values(i)));
  return largest;
}

/// 1 / sd for each column, and 0 for a constant one.
template <Real T>
Vector<T> standardizers(Vector<T> lengths, T root_weight) {
  for (T& length : lengths) length = length > 0 ? root_weight / length : 0;
  return lengths;
}

template <Real T>
struct CentredData {
  /// Upper triangular, with the products of the centred [Φ y]: a column for each slope, then the
  /// target. A column that varies by mere rounding is exactly zero.
  Matrix<T> root;
  /// The length of the rounding error that each column of `root` may hold.
  Vector<T> rounding;
  /// What each slope's column was multiplied by: 1, or 1 / sd if standardised (0 if it is
  /// constant).
  Vector<T> multipliers;
  /// The rank that the number of rows allows.
  Index max_rank;
  EvidenceFormula<T> evidence;
  /// The rows that are copies of others, if that is known. `max_rank` does not count them.
  std::optional<Index> repeats = std::nullopt;

  void set_repeats(Index count) {
    repeats = count;
    max_rank -= count;
  }

  /// The part of n that is not copies.
  [[nodiscard]] T distinct_rows() const {
    const Index copies = repeats.value_or(0);
    return evidence.rows -
           evidence.rows * static_cast<T>(copies) / static_cast<T>(max_rank + copies);
  }

  /// A summary does not show copies, and a copy fits as exactly as its original. So an exact fit of
  /// this rank that few rows confirm is put down to them. Returns whether it was. Copies explain
  /// why a rank falls short of the slopes, so then up to half of the rows may be copies.
  bool suspect_repeats(Index rank, bool falls_short) {
    const Index spare = max_rank - rank;
    const Index most = falls_short ? rank : std::min(rank, std::max<Index>(2, rank / 4));
    if (repeats || spare > most) return false;
    set_repeats(spare);
    return true;
  }

  /// A column, down to the diagonal.
  [[nodiscard]] Eigen::Map<Vector<T>> column(Index j) { return {&root(0, j), j + 1}; }
  [[nodiscard]] ConstValues<T> column(Index j) const { return {&root(0, j), j + 1}; }

  /// Clears the slopes' columns whose lengths are given as zero.
  void keep_columns(const Vector<T>& lengths) {
    for (Index j = 0; j < slopes(); ++j) {
      if (lengths(j) == 0) column(j).setZero();
    }
  }

  void multiply_columns(Vector<T> by) {
    multipliers = std::move(by);
    for (Index j = 0; j < slopes(); ++j) {
      column(j) *= multipliers(j);
      rounding(j) *= multipliers(j);
    }
  }

  [[nodiscard]] T length(Index j) const { return std::sqrt(column(j).squaredNorm()); }
  [[nodiscard]] Vector<T> lengths() const {
    Vector<T> result(slopes());
    for (Index j = 0; j < slopes(); ++j) result(j) = length(j);
    return result;
  }

  [[nodiscard]] Index slopes() const { return multipliers.size(); }
  [[nodiscard]] bool has_constant_target() const { return largest_of(column(slopes())) == 0; }
};

/// Refuses data with no row to spare after `first` intercepts.
template <Real T>
void require_rows_to_fit(const char* function, const Tally<T>& tally, Index first) {
  require(function, check_count("the number of rows", tally.count(), first + 1,
                                std::numeric_limits<Index>::max()));
  if (tally.effective_count() > static_cast<T>(first)) return;
  raise(function,
        {Status::undetermined, "the effective count", tally.effective_count(),
         "forgetting has left too little of the rows, and it must be above", reported(first)});
}

/// The root of a factor, without its first rows and columns.
template <Real T>
Matrix<T> trailing_root(ConstTriangleView<T> factor, Index first) {
  const Index size = factor.size();
  Matrix<T> root = Matrix<T>::Zero(size - first, size - first);
  // A group of rows at a time fills whole cache lines.
  for (Index group = first; group < size; group += row_group) {
    const Index count = std::min(row_group, size - group);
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

/// What centring takes from column j of a factor's root: its mean times the root of the weights'
/// sum.
template <Real T>
T centred_away(ConstTriangleView<T> factor, Index first, Index j) {
  return first == 1 ? std::sqrt(factor.pivots()[0]) * factor.row(0)[j] : 0;
}

/// From the factor of [Φ y], or of any coordinates of the rows of a map with this many features.
/// The slopes' columns are left as they are.
template <Real Scalar, Real T>
CentredData<T> centre_factor(ConstTriangleView<T> factor, const Tally<T>& tally, Index first,
                             Index features) {
  const Index slopes = factor.size() - 1 - first;
  const T log_intercept_pivot = first == 1 ? std::log(factor.pivots()[0]) : 0;
  CentredData<T> data{trailing_root(factor, first),
                      Vector<T>(slopes + 1),
                      Vector<T>::Ones(slopes),
                      tally.count() - first,
                      {tally.effective_count() - static_cast<T>(first),
                       (tally.log_weight_sum() - log_intercept_pivot) / 2}};
  // Features get a wider margin: to miss their rounding gives wild slopes, and to miss y's only a
  // tiny noise.
  const Index steps = tally.count() + features + 1 - first;
  for (Index j = 0; j <= slopes; ++j) {
    const T offset = centred_away(factor, first, first + j);
    data.rounding(j) = rounding_level<Scalar>(steps, j < slopes ? T{1} : T{0.25}) *
                       std::sqrt(offset * offset + std::as_const(data).column(j).squaredNorm());
  }
  if (data.length(slopes) <= data.rounding(slopes)) data.column(slopes).setZero();
  return data;
}

/// O(D²).
template <Real Scalar, FeatureMap Map>
CentredData<Wide<Scalar>> centre(const char* function, const Summary<Scalar, Map>& summary,
                                 bool standardize, std::optional<Index> repeats) {
  using T = Wide<Scalar>;
  constexpr Index first = intercepts<Map>;
  const ConstTriangleView<T> factor = summary.factor().triangle();
  const Tally<T>& tally = summary.factor().tally();
  require_rows_to_fit(function, tally, first);
  CentredData<T> data = centre_factor<Scalar>(factor, tally, first, summary.size());
  if (repeats) data.set_repeats(*repeats);

  const auto largest = [&](Index j) {
    return std::max(std::abs(centred_away(factor, first, first + j)),
                    largest_of(std::as_const(data).column(j)));
  };
  const Vector<T> lengths =
      lengths_that_count(function, data.lengths(), data.rounding, largest, KeepsInputs<Map>);
  data.keep_columns(lengths);
  if (standardize) {
    const T total = first == 1 ? factor.pivots()[0] : tally.effective_count();
    data.multiply_columns(standardizers(lengths, std::sqrt(total)));
  }
  return data;
}

/// σ², if it was given.
template <Real T, NoiseModel Noise>
std::optional<T> known_variance(const char* function, const Noise& noise) {
  const T scale = NoiseReading<T, Noise>(function, noise).prior_scale();
  return std::same_as<Noise, KnownNoise> ? std::optional<T>(scale) : std::nullopt;
}

/// Refuses a ratio of prior variance to σ² that a model cannot hold. Zero fixes a slope.
template <Real T>
void require_usable_ratio(const char* function, T ratio, T noise_scale) {
  if (ratio == 0) return;
  if (!(1 / ratio >= min_reliable<T> && 1 / ratio <= max_trace<T>)) {
    raise(function, {Status::overflow, "prior variance / noise variance", ratio,
                     "it is too far from 1 for the scalar type, so choose units nearer to 1"});
  }
  require(function, check_representable("a prior variance", noise_scale * ratio));
}

/// The model of a summary's rows, with a flat intercept and these ratios of prior variance to σ²
/// for the slopes, in the units of the summary's columns. Zero fixes a slope.
template <Real Scalar, FeatureMap Map, NoiseModel Noise>
BayesianLinearRegression<Scalar, Map, Noise> tuned_model(const char* function,
                                                         const Summary<Scalar, Map>& summary,
                                                         const Vector<Wide<Scalar>>& ratios,
                                                         const Noise& noise) {
  using T = Wide<Scalar>;
  const T scale = NoiseReading<T, Noise>(function, noise).prior_scale();
  Vector<T> variances = Vector<T>::Constant(summary.size(), scale);
  for (Index j = 0; j < ratios.size(); ++j) {
    require_usable_ratio(function, ratios(j), scale);
    variances(intercepts<Map> + j) = scale * ratios(j);
  }
  const auto weights = [&] {
    if constexpr (has_intercept<Map>) {
      return prior::sparse_variance(variances).with_flat_intercept();
    } else {
      return prior::sparse_variance(variances);
    }
  }();
  BayesianLinearRegression<Scalar, Map, Noise> model(weights, noise, summary.feature_map());
  model.update(summary);
  require(function, model.belief().check_posterior());
  return model;
}

}  // namespace blr::detail
