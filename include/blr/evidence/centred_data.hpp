#pragma once

// What tuning needs of a summary: the regression that is left once a flat intercept is integrated
// out, and the way back from prior variances to a model.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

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
  /// this rank that only one or two rows confirm is put down to them. Returns whether it was.
  bool suspect_repeats(Index rank) {
    const Index spare = max_rank - rank;
    if (repeats || spare > std::min<Index>(rank, 2)) return false;
    set_repeats(spare);
    return true;
  }

  [[nodiscard]] Index slopes() const { return multipliers.size(); }
  [[nodiscard]] bool has_constant_target() const { return (root.col(slopes()).array() == 0).all(); }
};

/// A column shorter than this needs a prior variance beyond the range of T.
template <Real T>
T faintest_column() {
  return std::sqrt(min_reliable<T> / std::sqrt(std::numeric_limits<T>::epsilon()));
}

/// Refuses a summary with no row to spare after the intercept. O(D²).
template <Real Scalar, FeatureMap Map>
CentredData<Wide<Scalar>> centre(const char* function, const Summary<Scalar, Map>& summary,
                                 bool standardize, std::optional<Index> repeats) {
  using T = Wide<Scalar>;
  constexpr Index first = intercepts<Map>;
  const Index count = summary.count();
  require(function,
          check_count("the number of rows", count, first + 1, std::numeric_limits<Index>::max()));
  const T rows = summary.effective_count();
  if (rows <= first) {
    raise(function, {Status::undetermined, "the effective count", rows,
                     "forgetting has left too little of the rows, and it must be above", first});
  }

  const Matrix<T> whole = summary.factor().root();
  const Index size = whole.cols() - first;
  // That of the values as given, or that of the updates, which grows as a random walk. Features get
  // a wider margin: to miss their rounding gives wild slopes, and to miss y's only a tiny noise.
  const T walk = std::sqrt(static_cast<T>(count + size));
  Vector<T> levels = Vector<T>::Constant(size, 16 + walk);
  levels(size - 1) = 16 + walk / 4;
  levels = (std::numeric_limits<T>::epsilon() * levels)
               .cwiseMax(2 * T{std::numeric_limits<Scalar>::epsilon()});
  const T log_intercept_root = first == 1 ? std::log(whole(0, 0)) : 0;
  CentredData<T> data{whole.bottomRightCorner(size, size),
                      levels.cwiseProduct(whole.rightCols(size).colwise().norm().transpose()),
                      Vector<T>::Ones(size - 1),
                      count - first,
                      {rows - first, summary.factor().log_weight_sum() / 2 - log_intercept_root}};

  if (repeats) data.set_repeats(*repeats);

  const T root_weight = first == 1 ? whole(0, 0) : std::sqrt(rows);
  const T faintest = faintest_column<T>();
  bool has_faint_column = false;
  for (Index j = 0; j < size; ++j) {
    auto column = data.root.col(j).head(j + 1);
    const T length = column.norm();
    const bool varies = length > data.rounding(j);
    const T extent = varies ? length : whole.col(first + j).cwiseAbs().maxCoeff();
    const bool is_faint = j < data.slopes() && extent > 0 && extent < faintest;
    has_faint_column = has_faint_column || is_faint;
    const bool is_constant = !varies || is_faint;
    if (is_constant) column.setZero();
    if (!standardize || j == data.slopes()) continue;
    data.multipliers(j) = is_constant ? 0 : root_weight / length;
    column *= data.multipliers(j);
    data.rounding(j) *= data.multipliers(j);
  }
  // The tail of a basis function is as good as zero, but inputs so small are in the wrong units.
  if (KeepsInputs<Map> && has_faint_column && data.root.leftCols(data.slopes()).isZero(0)) {
    raise(function, {Status::overflow, "the squares of X underflow the scalar type", std::nullopt,
                     "choose units nearer to 1"});
  }
  return data;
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
  for (const T ratio : ratios) {
    if (ratio == 0) continue;
    if (!(1 / ratio >= min_reliable<T> && 1 / ratio <= max_trace<T>)) {
      raise(function, {Status::overflow, "prior variance / noise variance", ratio,
                       "it is too far from 1 for the scalar type, so choose units nearer to 1"});
    }
    require(function, check_representable("a prior variance", scale * ratio));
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
