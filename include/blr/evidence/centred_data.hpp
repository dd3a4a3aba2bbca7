#pragma once

// What tuning needs of a summary: the regression that is left once a flat intercept is integrated
// out, and the way back from prior variances to a model.

#include <algorithm>
#include <cmath>
#include <limits>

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

  [[nodiscard]] Index slopes() const { return multipliers.size(); }
  [[nodiscard]] bool has_constant_target() const { return (root.col(slopes()).array() == 0).all(); }
};

/// Refuses a summary with no row to spare after the intercept. O(D²).
template <Real Scalar, FeatureMap Map>
CentredData<Wide<Scalar>> centre(const char* function, const Summary<Scalar, Map>& summary,
                                 bool standardize) {
  using T = Wide<Scalar>;
  constexpr Index first = intercepts<Map>;
  const Index count = summary.count();
  require(function,
          check_count("the number of rows", count, first + 1, std::numeric_limits<Index>::max()));

  const Matrix<T> whole = summary.factor().root();
  const Index size = whole.cols() - first;
  // That of the values as given, or that of the updates, which grows as a random walk.
  const T level =
      std::max(2 * T{std::numeric_limits<Scalar>::epsilon()},
               std::numeric_limits<T>::epsilon() * (16 + std::sqrt(static_cast<T>(count + size))));
  const T log_intercept_root = first == 1 ? std::log(whole(0, 0)) : 0;
  CentredData<T> data{whole.bottomRightCorner(size, size),
                      level * whole.rightCols(size).colwise().norm().transpose(),
                      Vector<T>::Ones(size - 1),
                      count - first,
                      {summary.factor().effective_count() - first,
                       summary.factor().log_weight_sum() / 2 - log_intercept_root}};

  const T root_weight = first == 1 ? whole(0, 0) : std::sqrt(static_cast<T>(count));
  for (Index j = 0; j < size; ++j) {
    auto column = data.root.col(j).head(j + 1);
    const T length = column.norm();
    const bool is_constant = length <= data.rounding(j);
    if (is_constant) column.setZero();
    if (!standardize || j == data.slopes()) continue;
    data.multipliers(j) = is_constant ? 0 : root_weight / length;
    column *= data.multipliers(j);
    data.rounding(j) *= data.multipliers(j);
  }
  return data;
}

/// The model of a summary's rows, with a flat intercept and these prior variances for the slopes:
/// in the units of the summary's columns, and for UnknownNoise in units of σ². Zero fixes a slope.
template <Real Scalar, FeatureMap Map, NoiseModel Noise>
BayesianLinearRegression<Scalar, Map, Noise> tuned_model(
    const Summary<Scalar, Map>& summary, const Vector<Wide<Scalar>>& slope_variances,
    const Noise& noise) {
  Vector<Wide<Scalar>> variances = Vector<Wide<Scalar>>::Ones(summary.size());
  variances.tail(slope_variances.size()) = slope_variances;
  const auto weights = [&] {
    if constexpr (has_intercept<Map>) {
      return prior::sparse_variance(variances).with_flat_intercept();
    } else {
      return prior::sparse_variance(variances);
    }
  }();
  BayesianLinearRegression<Scalar, Map, Noise> model(weights, noise, summary.feature_map());
  model.update(summary);
  return model;
}

}  // namespace blr::detail
