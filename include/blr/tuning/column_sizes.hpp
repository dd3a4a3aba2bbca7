#pragma once

// The sizes of the slopes' columns, and the scales that tuning gives them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "blr/core/error.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/features/feature_units.hpp"

namespace blr::inline BLR_ABI::detail {

/// The geometric mean of the rows' weights.
template <Real T>
T typical_weight(const RowCounts<T>& row_counts) {
  return std::exp(row_counts.log_weight_sum() / row_counts.effective_count());
}

/// The rounding error of a column over its whole length.
template <Real T>
struct RoundingLevel {
  T walk;   ///< of the updates, in units of ε; it grows as a random walk
  T given;  ///< of the values, for each unit of the ε of their type

  /// The fit passes through a row of huge weight, rounding and all, so only typical rows count.
  RoundingLevel(const RowCounts<T>& row_counts, Index slopes, T total_weight)
      : walk(std::sqrt(static_cast<T>(row_counts.count()) + static_cast<T>(slopes + 1))),
        given(2 *
              std::sqrt(typical_weight(row_counts) / total_weight * row_counts.effective_count())) {
  }

  [[nodiscard]] T of_features(T epsilon) const { return level(walk, epsilon); }

  /// Missed rounding error in the features gives huge slopes, but in y only a tiny noise variance.
  [[nodiscard]] T of_target(T epsilon) const { return level(walk / 4, epsilon); }

 private:
  [[nodiscard]] T level(T steps, T epsilon) const {
    return std::max(epsilon_v<T> * (16 + steps), given * epsilon);
  }
};

template <Real T>
struct ColumnSizes {
  Vector<T> lengths;  ///< about the mean if there is an intercept; 0 for a constant column
  Vector<T> wholes;   ///< about zero
  T total_weight;
  T rounding;  ///< of a column, over its whole length
  Flags has_units;

  /// Takes each column that varies by at most `level` of its whole, or is all but zero, as
  /// constant.
  void find_constants(const char* function, T level, bool are_inputs) {
    // A shorter column needs a prior variance beyond the range of T.
    const T shortest = std::sqrt(min_reliable<T> / std::sqrt(epsilon_v<T>));
    bool has_tiny_column = false;
    for (Index j = 0; j < lengths.size(); ++j) {
      const bool varies = lengths(j) > level * wholes(j);
      const bool is_tiny = wholes(j) > 0 && (varies ? lengths(j) : wholes(j)) < shortest;
      if (!varies || is_tiny) lengths(j) = 0;
      if (is_tiny) wholes(j) = 0;
      has_tiny_column = has_tiny_column || is_tiny;
    }
    // The tail of a basis function counts as zero, but inputs so small are in the wrong units.
    if (are_inputs && has_tiny_column && varying() == 0) {
      raise(function, {Status::overflow, "the squares of X underflow the scalar type", std::nullopt,
                       "choose units nearer to 1"});
    }
  }

  [[nodiscard]] Index varying() const { return (lengths.array() > 0).count(); }

  /// 1 / sd for each column with units, and 1 for the others. A column that has not varied yet may
  /// be a year or a pressure, so it is given the sd of a thousandth of its value, or 1 if that is
  /// 0.
  [[nodiscard]] Vector<T> standardizers() const {
    Vector<T> scales = Vector<T>::Ones(lengths.size());
    for (Index j = 0; j < lengths.size(); ++j) {
      const T length = lengths(j) > 0 ? lengths(j) : wholes(j) / 1000;
      if (has_units(j) && length > 0) scales(j) = std::sqrt(total_weight) / length;
    }
    return scales;
  }

  [[nodiscard]] Vector<T> multipliers(bool standardized) const {
    return standardized ? standardizers() : Vector<T>::Ones(lengths.size());
  }

  /// Whether to standardise changes the log evidence by about 1 at most. If the multipliers'
  /// logarithms have the variance v, each direction that the data determine changes it by about v.
  [[nodiscard]] bool are_alike(Index max_rank) const {
    const Vector<T> scales = standardizers();
    T sum = 0;
    T squares = 0;
    for (Index j = 0; j < lengths.size(); ++j) {
      const T logarithm = lengths(j) > 0 ? std::log(scales(j)) : 0;
      sum += logarithm;
      squares += logarithm * logarithm;
    }
    const auto count = static_cast<T>(varying());
    return (count * squares - sum * sum) * std::min(count, static_cast<T>(max_rank)) <=
           count * count;
  }

  /// Whether only bounded bases vary, and by no more than the rounding of an input could explain: a
  /// wave sampled once a period, or bumps far from the data.
  [[nodiscard]] bool are_nearly_constant() const {
    constexpr T tolerance = 1e-4;
    return (lengths.array() == 0 ||
            (!has_units && lengths.array() < tolerance * std::sqrt(total_weight)))
        .all();
  }

  /// A model refuses to answer once rounding error dominates its prior in a direction in which the
  /// data are rank-deficient. This root of the prior's precision, over a column's whole length,
  /// stays above that error until N rows have grown to about 500,000 √N in double.
  [[nodiscard]] T min_prior_root() const {
    return std::max(std::sqrt(epsilon_v<T>) / 16, 16 * rounding);
  }

  /// Prior variance / σ² for each slope, if the multiplied columns share this ratio. The prior of a
  /// constant column is bounded by `min_prior_root`.
  [[nodiscard]] Vector<T> slope_ratios(T ratio, const Vector<T>& scales) const {
    Vector<T> ratios = (ratio * scales).cwiseProduct(scales);
    for (Index j = 0; j < ratios.size(); ++j) {
      const T root = min_prior_root() * wholes(j);
      if (lengths(j) > 0) continue;
      ratios(j) = std::min(ratios(j), 1 / std::max(root * root, 2 * min_reliable<T>));
    }
    return ratios;
  }
};

/// All that tuning needs to know of a map and its inputs.
struct FeatureTraits {
  Index intercepts;
  Flags has_units;  ///< for each slope
  bool keeps_inputs;
  double input_epsilon;  ///< for inputs of a narrower type than the model's

  /// With no intercept the sum of the weights is not kept, so their geometric mean stands in.
  template <Real T>
  [[nodiscard]] T total_weight(const RowCounts<T>& row_counts, T intercept_pivot) const {
    return intercepts == 1 ? intercept_pivot
                           : typical_weight(row_counts) * row_counts.effective_count();
  }
};

template <FeatureMap Map>
FeatureTraits traits_of(const Map& map, double input_epsilon = 0) {
  return {intercepts<Map>, carries_units(map), KeepsInputs<Map>, input_epsilon};
}

}  // namespace blr::detail
