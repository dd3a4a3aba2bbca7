#pragma once

// WeightedFits for any map, on a dense factor. A pass takes O(N D²) time, and Φ is never stored.

#include <algorithm>
#include <optional>
#include <utility>
#include <variant>

#include "blr/distributions/dense_gaussian.hpp"
#include "blr/factor/dependent_columns.hpp"
#include "blr/tuning/noise/weighted_fits.hpp"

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

template <Real T>
class DenseFits final : public WeightedFits<T> {
 public:
  explicit DenseFits(const NoiseProblem<T>& problem)
      : problem_(problem),
        rows_(problem.rows,
              {problem.size(), problem.has_intercept, false, problem.weights_are_counts}),
        summary_(0) {}

  [[nodiscard]] const NoiseSetting<T>& setting() const override { return problem_; }
  [[nodiscard]] const UsedRows<T>& rows() const override { return rows_; }
  [[nodiscard]] Vector<T> lengths() const override {
    return column_lengths(problem_.plain_factor, 0, features());
  }

  [[nodiscard]] Vector<T> residuals(const Vector<T>& coefficients) const override {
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

  [[nodiscard]] T penalty(const Iterate<T>& at) const override {
    const ConstTriangleView<T> factor = factor_of(at.prior).view();
    T sum = 0;
    for (Index i = 0; i < features(); ++i) {
      const T value = row_product(factor, i, at.coefficients);
      if (!factor.is_exact(i)) sum += factor.pivots()[i] * value * value;
    }
    return sum;
  }

  /// The fit is added to the factor and not to the targets, which keeps the offsets' digits.
  void read(const Iterate<T>& at, const Vector<T>& offsets, const Vector<T>& weights) override {
    summary_ = factor_of_rows<T>(ReweightedSource<T>(rows_, offsets, weights), rows_.size());
    const TriangleView<T> factor = summary_.view();
    for (Index i = 0; i < features(); ++i) {
      if (factor.pivots()[i] > 0) {
        factor.row(i)[features()] += row_product(factor, i, at.coefficients);
      }
    }
    if (!recompute_trace(factor)) raise("fit", sums_overflow);
  }

  [[nodiscard]] T misfit() const override { return summary_.view().pivots()[features()]; }

  [[nodiscard]] TunedPrior<T> tune(T misfit, std::optional<bool> standardize) override {
    Triangle<T> summary = summary_;
    summary.view().pivots()[features()] = misfit;
    rows_.restore_origin(summary.view());
    return problem_.tune(summary.view(), problem_.row_counts, standardize);
  }

  [[nodiscard]] Vector<T> posterior_mean(const TunedPrior<T>& prior) const override {
    Vector<T> mean(features());
    regress<T>(posterior(prior).view(), features(), mean.data(), features());
    return mean;
  }

  [[nodiscard]] Vector<T> fitted_variances(const TunedPrior<T>& prior) const override {
    const Vector<T> ones = Vector<T>::Ones(rows_.rows());
    BatchMoments<T> moments(rows_.rows(), 1, 0);
    moments.scale(0) = 1;
    write_dense_moments<T>(posterior(prior).view(), features(),
                           ReweightedSource<T>(rows_, ones, ones), moments);
    return std::move(moments.squared_scales(0));
  }

 private:
  [[nodiscard]] Index features() const { return problem_.size() - 1; }

  static const Triangle<T>& factor_of(const TunedPrior<T>& prior) {
    return std::get<Triangle<T>>(prior.precision);
  }

  /// Entry i of Uθ.
  static T row_product(ConstTriangleView<T> factor, Index i, const Vector<T>& coefficients) {
    const Index size = coefficients.size();
    return coefficients(i) + dot(factor.row(i) + i + 1, coefficients.data() + i + 1, size - i - 1);
  }

  [[nodiscard]] Triangle<T> posterior(const TunedPrior<T>& prior) const {
    Triangle<T> sum = factor_of(prior);
    if (!merge_triangles(sum.view(), summary_.view())) raise("fit", sums_overflow);
    return sum;
  }

  const NoiseProblem<T>& problem_;
  UsedRows<T> rows_;
  Triangle<T> summary_;
};

}  // namespace blr::detail
