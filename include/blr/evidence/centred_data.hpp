#pragma once

// What tuning needs of a summary: the regression that is left once a flat intercept is integrated
// out, and the way back from prior variances to a model.

#include <algorithm>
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
/// is too faint. `largest` holds their largest entries, which show columns whose squares underflow.
template <Real T>
Vector<T> lengths_that_count(const char* function, Vector<T> lengths, const Vector<T>& rounding,
                             const Vector<T>& largest, bool are_inputs) {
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

  /// Clears the slopes' columns whose lengths are given as zero.
  void keep_columns(const Vector<T>& lengths) {
    for (Index j = 0; j < slopes(); ++j) {
      if (lengths(j) == 0) root.col(j).setZero();
    }
  }

  void multiply_columns(Vector<T> by) {
    multipliers = std::move(by);
    for (Index j = 0; j < slopes(); ++j) {
      root.col(j).head(j + 1) *= multipliers(j);
      rounding(j) *= multipliers(j);
    }
  }

  [[nodiscard]] Vector<T> lengths() const {
    Vector<T> result(slopes());
    for (Index j = 0; j < slopes(); ++j) result(j) = root.col(j).head(j + 1).norm();
    return result;
  }

  [[nodiscard]] Index slopes() const { return multipliers.size(); }
  [[nodiscard]] bool has_constant_target() const { return (root.col(slopes()).array() == 0).all(); }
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

/// From the root of [Φ y], or of any coordinates of the rows of a map with this many features. The
/// slopes' columns are left as they are.
template <Real Scalar, Real T>
CentredData<T> centre_root(const Matrix<T>& whole, const Tally<T>& tally, Index first,
                           Index features) {
  const Index size = whole.cols() - first;
  const Index steps = tally.count() + features + 1 - first;
  // Features get a wider margin: to miss their rounding gives wild slopes, and to miss y's only a
  // tiny noise.
  Vector<T> rounding = Vector<T>::Constant(size, rounding_level<Scalar>(steps));
  rounding(size - 1) = rounding_level<Scalar>(steps, T{0.25});
  for (Index j = 0; j < size; ++j) rounding(j) *= whole.col(first + j).head(first + j + 1).norm();
  const T log_intercept_root = first == 1 ? std::log(whole(0, 0)) : 0;
  CentredData<T> data{whole.bottomRightCorner(size, size),
                      std::move(rounding),
                      Vector<T>::Ones(size - 1),
                      tally.count() - first,
                      {tally.effective_count() - static_cast<T>(first),
                       tally.log_weight_sum() / 2 - log_intercept_root}};
  if (auto target = data.root.col(size - 1); target.norm() <= data.rounding(size - 1)) {
    target.setZero();
  }
  return data;
}

/// O(D²).
template <Real Scalar, FeatureMap Map>
CentredData<Wide<Scalar>> centre(const char* function, const Summary<Scalar, Map>& summary,
                                 bool standardize, std::optional<Index> repeats) {
  using T = Wide<Scalar>;
  constexpr Index first = intercepts<Map>;
  const Tally<T>& tally = summary.factor().tally();
  require_rows_to_fit(function, tally, first);
  const Matrix<T> whole = summary.factor().root();
  CentredData<T> data = centre_root<Scalar>(whole, tally, first, summary.size());
  if (repeats) data.set_repeats(*repeats);

  Vector<T> largest(data.slopes());
  for (Index j = first; j < summary.size(); ++j) {
    largest(j - first) = whole.col(j).head(j + 1).cwiseAbs().maxCoeff();
  }
  const Vector<T> lengths =
      lengths_that_count(function, data.lengths(), data.rounding, largest, KeepsInputs<Map>);
  data.keep_columns(lengths);
  if (standardize) {
    const T root_weight = first == 1 ? whole(0, 0) : std::sqrt(tally.effective_count());
    data.multiply_columns(standardizers(lengths, root_weight));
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
  variances.tail(ratios.size()) = scale * ratios;
  for (const T ratio : ratios) require_usable_ratio(function, ratio, scale);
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
