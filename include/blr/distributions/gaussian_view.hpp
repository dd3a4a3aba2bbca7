#pragma once

// The interface between states and queries. A state gives a view of its weights, as the Gaussian
// with the covariance A⁻¹. Predictions, kernels and `Weights` are written once on that view.

#include <atomic>
#include <cmath>
#include <concepts>
#include <random>
#include <utility>
#include <vector>

#include "blr/batch/dense/projection.hpp"
#include "blr/core/checks.hpp"
#include "blr/distributions/shape.hpp"

namespace blr::inline BLR_ABI::detail {

/// The squared Mahalanobis distance of a point, and half the log determinant of the precision.
template <Real T>
struct DensityTerms {
  T squared_distance = 0;
  T log_root = 0;
};

/// Receives a batch of predictions a panel at a time, from any number of threads. Target k gets its
/// fitted values, and the squared scales scale(k) · (φᵀA⁻¹φ + offset).
template <Real Scalar>
class BatchMoments {
  using T = Wide<Scalar>;

 public:
  BatchMoments(Index rows, Index targets, T offset)
      : offset_(offset), others_(static_cast<std::size_t>(targets - 1)) {
    for (Index k = 0; k < targets; ++k) {
      means(k).resize(rows);
      squared_scales(k).resize(rows);
    }
  }

  /// `sign` times `values` are the fitted values of target k, for the rows from `first` on.
  void write(Index k, Index first, T sign, const T* values, const ConstValues<T>& quadratic_forms) {
    using Part = Eigen::Map<Eigen::Array<Scalar, Dynamic, 1>>;
    Part mean(means(k).data() + first, quadratic_forms.size());
    Part squared_scale(squared_scales(k).data() + first, quadratic_forms.size());
    // Adding 0 turns −0 into 0.
    mean = (sign * ConstValues<T>(values, quadratic_forms.size()).array() + T{0})
               .template cast<Scalar>();
    squared_scale = (scale(k) * (quadratic_forms.array() + offset_)).template cast<Scalar>();
    // The sum is the quick test, but finite terms can overflow it.
    if (std::isfinite((mean + squared_scale).sum())) return;
    if (!mean.allFinite() || !squared_scale.allFinite()) is_finite_ = false;
  }

  [[nodiscard]] MaybeFault check() const {
    return is_finite_ ? std::nullopt : MaybeFault(result_overflow);
  }
  [[nodiscard]] T& scale(Index k) { return target(k).scale; }
  [[nodiscard]] Vector<Scalar>& means(Index k) { return target(k).means; }
  [[nodiscard]] Vector<Scalar>& squared_scales(Index k) { return target(k).squared_scales; }

 private:
  struct Target {
    T scale = 1;
    Vector<Scalar> means{};
    Vector<Scalar> squared_scales{};
  };

  Target& target(Index k) { return k == 0 ? first_ : others_.data()[k - 1]; }

  T offset_;
  Target first_;  // apart, so that one target allocates no list
  std::vector<Target> others_;
  std::atomic<bool> is_finite_ = true;
};

/// A fault of `overflow` means only that a result is not finite: the caller, which has the map,
/// looks for the feature that caused it. `Copy` owns what the view refers to. All calls but `size`
/// and `project` are for one target. A view also has the template `project(rows, moments)`, which
/// writes a batch to a BatchMoments.
template <class G, class T = typename G::Scalar>
concept GaussianView = Real<T> &&
    requires(const G view, const typename G::Copy copy, typename G::Row& row, T& result, T scale,
             Index index, const RowSource<T>& rows, Projection<T>& projection, std::mt19937& rng,
             const Vector<T, G::fixed_size>& point) {
  { typename G::Copy(view).view() } -> std::same_as<G>;
  { view.size() } -> std::same_as<Index>;
  { view.mean() } -> std::same_as<Vector<T, G::fixed_size>>;
  // The mean plus `scale` times a draw.
  { view.draw(scale, rng) } -> std::same_as<Vector<T, G::fixed_size>>;
  // Sets `result` to φᵀA⁻¹φ for the φ in `row.values()`. `fitted` then gives a target's φᵀm.
  { view.project(row, result) } -> std::same_as<MaybeFault>;
  { view.fitted(row, index) } -> std::same_as<T>;
  // φᵀA⁻¹ψ for two rows that were projected.
  { view.bilinear_form(row, row, result) } -> std::same_as<MaybeFault>;
  { view.project_jointly(rows, scale, projection) } -> std::same_as<MaybeFault>;
  // The diagonal, and the whole, of scale · A⁻¹.
  { view.variances("", scale) } -> std::same_as<Vector<T>>;
  { view.covariance("", scale) } -> std::same_as<Matrix<T>>;
  // Whether some weight is known exactly, so that there is no density.
  { view.is_singular() } -> std::same_as<bool>;
  { view.density_terms(point, scale) } -> std::same_as<DensityTerms<T>>;
};

/// The weights of a model: their scale matrix is squared_scale · A⁻¹.
template <GaussianView G, Shape S>
struct ScaledGaussian {
  G gaussian;
  typename S::Scalar squared_scale;
  S shape;

  /// It is not yet rounded to the model's scalar, since its terms may cancel in a sum.
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] auto draw(Rng& rng) const {
    return gaussian.draw(scale_keeping_zero(std::sqrt(squared_scale), shape.draw_scale(rng)), rng);
  }
};

}  // namespace blr::detail
