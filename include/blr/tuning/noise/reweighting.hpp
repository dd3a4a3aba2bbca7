#pragma once

// The steps of iteratively reweighted least squares. Each reads the rows twice.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "blr/tuning/noise/weighted_fits.hpp"
#include "blr/tuning/noise/weighted_residuals.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class Reweighting {
 public:
  explicit Reweighting(WeightedFits<T>& fits)
      : fits_(fits),
        problem_(fits.setting()),
        rows_(fits.rows()),
        feature_sizes_(fits.lengths() / std::sqrt(problem_.count())),
        targets_(fits.residuals(Vector<T>::Zero(features()))) {
    const Vector<T> sizes = targets_.cwiseAbs();
    const T zeros = Inliers<T>(sizes, counts(), 0).count / problem_.count();
    target_size_ = quantile(sizes, zeros + (1 - zeros) / 2);
  }

  [[nodiscard]] WeightedFits<T>& fits() const { return fits_; }
  [[nodiscard]] const NoiseSetting<T>& problem() const { return problem_; }
  [[nodiscard]] const UsedRows<T>& rows() const { return rows_; }
  [[nodiscard]] const Vector<T>& counts() const { return rows_.counts(); }
  [[nodiscard]] const Vector<T>& targets() const { return targets_; }
  [[nodiscard]] Index features() const { return feature_sizes_.size(); }
  [[nodiscard]] T sum(const std::convertible_to<Vector<T>> auto& values) const {
    return counted_sum(values, counts());
  }
  [[nodiscard]] T quantile(const Vector<T>& values, T share) const {
    return counted_quantile(values, counts(), share);
  }

  [[nodiscard]] T size_quantile(const Vector<T>& values, T share) const {
    offsets_ = values.cwiseAbs();
    return quantile(offsets_, share);
  }

  /// In the units of y, whatever the rows' precision weights.
  [[nodiscard]] Vector<T> unscaled(const Vector<T>& values) const {
    return rows_.scales().size() > 0 ? Vector<T>(values.cwiseQuotient(rows_.scales())) : values;
  }

  /// The size of the terms of a typical residual, to which its rounding error is proportional.
  [[nodiscard]] T term_size(const Iterate<T>& at) const {
    return target_size_ + feature_sizes_.dot(at.coefficients.cwiseAbs());
  }

  /// A residual below this may be rounding alone. It is positive.
  [[nodiscard]] T resolution(const Iterate<T>& at) const {
    return std::max((2 * problem_.epsilon + 16 * epsilon_v<T>)*term_size(at),
                    std::sqrt(min_reliable<T>));
  }

  /// The standard deviation of normal noise with the same median size. A fit can take γ residuals
  /// to zero, so the median is that of the others, while it stays clear of a wild third;
  /// but it is at least their lower quartile.
  [[nodiscard]] T robust_scale(const Iterate<T>& at) const {
    constexpr T normal_median = T{0.6745};
    const T fitted = at.prior.parameters / problem_.count();
    const T share = std::max(std::min((1 + fitted) / 2, T{0.6}), (1 + 3 * fitted) / 4);
    return std::max(size_quantile(at.residuals, share) / normal_median, resolution(at));
  }

  /// Reads working rows with `share` times these weights, and residuals over `share`; and returns
  /// their sum of squares. A weight below a floor is raised to it, with the row's pull kept, so
  /// that rows without weight cannot leave a flat direction undetermined.
  // NOLINTNEXTLINE(modernize-use-nodiscard): most callers want only the rows read.
  T read(const Iterate<T>& at, const std::convertible_to<Vector<T>> auto& weights,
         T share = 1) const {
    constexpr T least_weight = static_cast<T>(1e-10);
    constexpr Index cached_rows = 1024;
    raised_.resize(weights.size());
    offsets_.resize(weights.size());
    T squares = 0;
    for (Index first = 0; first < weights.size(); first += cached_rows) {
      const Index size = std::min(cached_rows, weights.size() - first);
      auto raised = raised_.segment(first, size);
      auto offsets = offsets_.segment(first, size);
      offsets = weights.segment(first, size);
      raised = share * offsets.cwiseMax(least_weight);
      offsets = at.residuals.segment(first, size).cwiseProduct(offsets.cwiseQuotient(raised));
      if (counts().size() > 0) raised = raised.cwiseProduct(counts().segment(first, size));
      squares += offsets.cwiseProduct(raised).dot(offsets);
    }
    fits_.read(at, offsets_, raised_);
    return squares;
  }

  /// Goes this share of the way to the posterior mean of the rows last read.
  void step(Iterate<T>& at, T share = 1) const {
    const Vector<T> mean = fits_.posterior_mean(at.prior);
    at.coefficients = mean + (share - 1) * (mean - at.coefficients);
    at.residuals = fits_.residuals(at.coefficients);
  }

 private:
  WeightedFits<T>& fits_;
  const NoiseSetting<T>& problem_;
  const UsedRows<T>& rows_;
  Vector<T> feature_sizes_;
  Vector<T> targets_;
  T target_size_ = 0;
  // Kept between steps: the allocator hands long vectors back to the system, page by page.
  mutable Vector<T> offsets_;
  mutable Vector<T> raised_;
};

}  // namespace blr::detail
