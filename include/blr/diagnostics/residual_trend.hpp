#pragma once

// Whether values follow a covariate: their regression on polynomials in it, judged by the
// likelihood ratio -(ν - k / 2 - 1) log(1 - R²), which is χ² with k degrees of freedom (Bartlett).

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/distributions/special/gamma_tails.hpp"

namespace blr::inline BLR_ABI::detail {

/// With many rows, significance alone would flag patterns that change no interval. One that
/// explains this share of the variance, such as a lag-one correlation of 0.14, moves a width by
/// about 15%.
inline constexpr double least_explained_share = 0.02;

/// The gain in log likelihood that `count` needless parameters exceed with this probability.
template <Real T>
T chance_gain(T count, T probability) {
  return gamma_quantile(count / 2, Split<T>::from_above(probability));
}

/// The gain of `count` parameters that explain `share` of a sum of squares.
template <Real T>
T likelihood_gain(T share, T count, T degrees) {
  if (share < T{least_explained_share} || degrees < count + 2) return 0;
  return -(degrees - count / 2 - 1) * std::log(std::max(1 - share, epsilon_v<T>)) / 2;
}

template <Real T>
struct Covariate {
  std::optional<Index> column;  ///< of X; empty for the fitted mean
  Vector<T> values;             ///< from -1 to 1; or all 0, if they do not vary

  Covariate(std::optional<Index> of_column, Vector<T> raw, T rounding)
      : column(of_column), values(std::move(raw)) {
    const T reach = values.maxCoeff() / 2 - values.minCoeff() / 2;
    if (values.allFinite() && reach > rounding) {
      values = (values.array() - (values.minCoeff() + reach)) / reach;
    } else {
      values.setZero();
    }
  }
};

inline constexpr int max_trend_degree = 8;

template <Real T>
struct Detrended {
  Vector<T> rest;
  std::array<T, max_trend_degree + 1> squares{};  ///< what each degree removed
};

/// Removes `envelope` times the polynomials in x up to `degree`, which Forsythe's recurrence makes
/// orthogonal. O(N · degree).
template <Real T>
Detrended<T> detrend(Vector<T> values, const Vector<T>& x, const Vector<T>& envelope, int degree) {
  constexpr T rounding = static_cast<T>(1e-7);
  Detrended<T> result{std::move(values)};
  Vector<T> current = envelope / envelope.norm();
  Vector<T> previous = Vector<T>::Zero(x.size());
  T length = 0;
  for (int k = 0;; ++k) {
    const T coefficient = current.dot(result.rest);
    result.rest -= coefficient * current;
    result.squares.data()[k] = coefficient * coefficient;
    if (k == degree) return result;
    previous = x.cwiseProduct(current) - length * previous;
    previous -= previous.dot(current) * current;
    length = previous.norm();
    if (length < rounding) return result;  // x has no more distinct values
    previous /= length;
    previous.swap(current);
  }
}

/// The degrees from `first` to `last` are tested, given the lower ones.
struct DegreeRange {
  int first;
  int last;
};

template <Real T>
struct Trend {
  const Covariate<T>* covariate = nullptr;
  int degree = 0;
  T gain = 0;
  T threshold = 0;  ///< the gain that chance allows

  /// Replaces this by a trend along another covariate, if that is further above its threshold.
  /// `level` is the probability that any of the ranges passes by chance.
  void consider(const Vector<T>& values, const Covariate<T>& along, const Vector<T>& envelope,
                std::span<const DegreeRange> ranges, T degrees, T level) {
    const Detrended<T> parts = detrend(values, along.values, envelope, ranges.back().last);
    const T rest = parts.rest.squaredNorm();
    const T whole = values.squaredNorm();
    for (const auto [first, last] : ranges) {
      const auto squares = parts.squares.begin();
      const T base = std::accumulate(squares + first, parts.squares.end(), rest);
      if (!(base > epsilon_v<T> * whole)) continue;
      const T share = std::accumulate(squares + first, squares + last + 1, T{0}) / base;
      const auto count = static_cast<T>(last - first + 1);
      const Trend trend{&along, last,
                        likelihood_gain(share, count, degrees - static_cast<T>(first)),
                        chance_gain(count, level / static_cast<T>(ranges.size()))};
      if (trend.gain - trend.threshold > gain - threshold) *this = trend;
    }
  }
};

}  // namespace blr::detail
