#pragma once

// The steps of iteratively reweighted least squares. Each reads the rows twice, in O(N D²) time,
// and Φ is never stored.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/factor/dependent_columns.hpp"
#include "blr/tuning/noise/noise_problem.hpp"
#include "blr/tuning/noise/used_rows.hpp"
#include "blr/tuning/noise/weighted_residuals.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows' features, with other targets and weights.
template <Real T>
class ReweightedSource final : public RowSource<T> {
 public:
  ReweightedSource(const UsedRows<T>& rows, const Vector<T>& targets, const Vector<T>& weights)
      : rows_(rows), targets_(targets), weights_(weights) {}

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return true; }
  [[nodiscard]] bool is_thread_safe() const override { return rows_.is_thread_safe(); }

  void read(Index first, Block<T> to, T* weights) const override {
    rows_.read(first, to);
    std::copy_n(&targets_(first), to.rows(), &to(0, rows_.size() - 1));
    std::copy_n(&weights_(first), to.rows(), weights);
  }

 private:
  const UsedRows<T>& rows_;
  const Vector<T>& targets_;
  const Vector<T>& weights_;
};

/// One point of the iteration. The coefficients are for the rows as UsedRows shifts them.
template <Real T>
struct Iterate {
  Vector<T> coefficients;
  Vector<T> residuals;
  TunedPrior<T> prior;

  /// θᵀA0θ, the prior's part of the sum of squares.
  [[nodiscard]] T penalty() const {
    const ConstTriangleView<T> factor = prior.factor.view();
    T sum = 0;
    for (Index i = 0; i < coefficients.size(); ++i) {
      const T value = row_product(factor, i);
      if (!factor.is_exact(i)) sum += factor.pivots()[i] * value * value;
    }
    return sum;
  }

  /// Entry i of Uθ.
  [[nodiscard]] T row_product(ConstTriangleView<T> factor, Index i) const {
    const Index size = coefficients.size();
    return coefficients(i) + dot(factor.row(i) + i + 1, coefficients.data() + i + 1, size - i - 1);
  }
};

template <Real T>
class Reweighting {
 public:
  explicit Reweighting(const NoiseProblem<T>& problem)
      : problem_(problem),
        rows_(problem.rows,
              {problem.size(), problem.has_intercept, false, problem.weights_are_counts}),
        targets_(residuals(Vector<T>::Zero(features()))),
        feature_sizes_(column_lengths(problem.plain_factor, 0, features()) /
                       std::sqrt(problem.count())) {
    const Vector<T> sizes = targets_.cwiseAbs();
    const T zeros = Inliers<T>(sizes, counts(), 0).count / problem.count();
    target_size_ = quantile(sizes, zeros + (1 - zeros) / 2);
  }

  [[nodiscard]] const NoiseProblem<T>& problem() const { return problem_; }
  [[nodiscard]] const UsedRows<T>& rows() const { return rows_; }
  [[nodiscard]] const Vector<T>& counts() const { return rows_.counts(); }
  [[nodiscard]] const Vector<T>& targets() const { return targets_; }
  [[nodiscard]] Index features() const { return problem_.size() - 1; }
  [[nodiscard]] T sum(const Vector<T>& values) const { return counted_sum(values, counts()); }
  [[nodiscard]] T quantile(Vector<T> values, T share) const {
    return counted_quantile(std::move(values), counts(), share);
  }

  [[nodiscard]] Vector<T> residuals(const Vector<T>& coefficients) const {
    Vector<T> result(rows_.rows());
    Panel<T> panel(std::min(rows_.rows(), panel_rows<T>), rows_.size());
    for (Index first = 0; first < rows_.rows(); first += panel_rows<T>) {
      const Block<T> block = panel.start(std::min(rows_.rows() - first, panel_rows<T>));
      rows_.read(first, block);
      std::copy_n(panel.columns()[features()], block.rows(), &result(first));
      for (Index j = 0; j < features(); ++j) {
        add_scaled(&result(first), -coefficients(j), panel.columns()[j], block.rows());
      }
    }
    return result;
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
    return std::max(quantile(at.residuals.cwiseAbs(), share) / normal_median, resolution(at));
  }

  /// The factor of the features and the residuals. A weight below a floor is raised to it, with the
  /// row's pull kept, so that rows without weight cannot leave a flat direction undetermined.
  [[nodiscard]] Triangle<T> summarise(const Iterate<T>& at, const Vector<T>& weights) const {
    constexpr T least_weight = 1e-10;
    Vector<T> raised = weights.cwiseMax(least_weight);
    const Vector<T> targets = at.residuals.cwiseProduct(weights.cwiseQuotient(raised));
    if (counts().size() > 0) raised = raised.cwiseProduct(counts());
    return factor_of_rows<T>(ReweightedSource<T>(rows_, targets, raised), rows_.size());
  }

  /// Tunes the prior for such a factor, whose last pivot says what the noise is.
  void retune(Iterate<T>& at, Triangle<T> summary, std::optional<bool> standardize = {}) const {
    add_fitted(at, summary.view());
    rows_.restore_origin(summary.view());
    at.prior = problem_.tune(summary.view(), problem_.row_counts, standardize);
  }

  /// Goes this share of the way to the posterior mean that such a factor gives.
  void step(Iterate<T>& at, Triangle<T> summary, T share = 1) const {
    add_fitted(at, summary.view());
    Triangle<T> posterior = at.prior.factor;
    if (!recompute_trace(summary.view()) || !merge_triangles(posterior.view(), summary.view())) {
      raise("fit", sums_overflow);
    }
    Vector<T> mean(features());
    regress<T>(posterior.view(), features(), mean.data(), features());
    at.coefficients = mean + (share - 1) * (mean - at.coefficients);
    at.residuals = residuals(at.coefficients);
  }

 private:
  /// From residuals back to targets.
  void add_fitted(const Iterate<T>& at, TriangleView<T> summary) const {
    for (Index i = 0; i < features(); ++i) {
      if (summary.pivots()[i] > 0) summary.row(i)[features()] += at.row_product(summary, i);
    }
  }

  const NoiseProblem<T>& problem_;
  UsedRows<T> rows_;
  Vector<T> targets_;
  Vector<T> feature_sizes_;
  T target_size_ = 0;
};

}  // namespace blr::detail
