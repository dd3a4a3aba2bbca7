#pragma once

#include <cmath>
#include <concepts>
#include <random>
#include <utility>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/univariate.hpp"
#include "blr/distributions/variates/ziggurat.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

inline constexpr Fault singular_density{Status::not_positive_definite,
                                        "the distribution is singular", std::nullopt,
                                        "some of its values fix the others, so it has no density"};

/// A covariance from a scale matrix.
template <Real Scalar, Real T>
Matrix<Scalar> covariance_from_scale(Matrix<T> scale_matrix, T factor) {
  if (factor != 1) {
    for (Index k = 0; k < scale_matrix.size(); ++k) {
      scale_matrix(k) = scale_keeping_zero(scale_matrix(k), factor);
    }
  }
  return narrowed<Scalar>(std::move(scale_matrix));
}

/// The argument of a density, checked.
template <Real T, int Size, Numbers Values>
Vector<T, Size> density_argument(const Values& values, Index size) {
  require("log_pdf", check_is_vector("the argument", values));
  require("log_pdf", check_size("the size of the argument", as_eigen(values).size(),
                                "it must equal the size of the distribution,", size));
  Vector<T, Size> point = as_eigen(values).reshaped().template cast<T>();
  require("log_pdf", check_all_finite("the argument", point));
  return point;
}

}  // namespace detail

/// The joint distribution of M values that depend on D weights: mean + R z + diag(s) e, where R is
/// M x D, and (z, e) is standard with the shape S. The covariance, (R Rᵀ + diag(s²)) times the
/// shape's variance factor, may be singular. It is built only on request, so memory is O(M D).
template <Real Scalar, Shape S>
class Joint {
  using T = typename S::Scalar;

 public:
  /// The caller guarantees that the sizes agree. Moments that are not finite are an error.
  /// The squared noise scale is one number, or a vector of them that are all positive or all 0.
  template <class Noise>
  requires Number<Noise> || std::same_as<Noise, Vector<T>> Joint(detail::Projection<T> projection,
                                                                 Noise squared_noise_scale,
                                                                 S shape = {})
      : projection_(std::move(projection)),
        squared_noise_scales_(for_each_value(std::move(squared_noise_scale))),
        shape_(shape),
        mean_(projection_.mean.template cast<Scalar>()),
        marginals_(projection_.mean, squared_scales(), shape) {
    if (!mean().allFinite()) detail::raise("Joint", detail::result_overflow);
  }

  [[nodiscard]] Index size() const { return marginals_.size(); }

  [[nodiscard]] const Vector<Scalar>& mean() const& { return mean_; }
  [[nodiscard]] Vector<Scalar> mean() const&& { return mean_; }
  [[nodiscard]] Vector<Scalar> variance() const { return rounded(marginals_.variance()); }
  [[nodiscard]] Vector<Scalar> stddev() const { return rounded(marginals_.stddev()); }
  [[nodiscard]] Vector<Scalar> scale() const { return rounded(marginals_.scale()); }
  [[nodiscard]] Univariate<Scalar, S> marginal(Index index) const {
    detail::require("marginal", detail::check_index(index, size()));
    return {mean_(index), squared_noise_scales_(index) + projection_.root.row(index).squaredNorm(),
            shape_};
  }

  /// Each value's own central interval.
  [[nodiscard]] Interval<Vector<Scalar>> interval(T probability) const {
    const auto [lower, upper] = marginals_.interval(probability);
    return {rounded(lower), rounded(upper)};
  }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// O(M² D).
  [[nodiscard]] Matrix<Scalar> covariance() const {
    Matrix<T> product = detail::gram_matrix(projection_.root.transpose());
    product.diagonal() += squared_noise_scales_;
    return detail::covariance_from_scale<Scalar>(std::move(product), shape_.variance_factor());
  }

  /// O(M D²) at most. A singular distribution has no density, and asking for it is an error.
  template <Numbers Values = std::initializer_list<T>>
  [[nodiscard]] Scalar log_pdf(const Values& values) const {
    const Vector<T> offset =
        detail::density_argument<T, Dynamic>(values, size()) - projection_.mean;
    if (size() == 0) return 0;
    const auto [distance, log_determinant] =
        has_noise() ? measure_with_noise(offset) : measure_without_noise(offset);
    return static_cast<Scalar>(shape_.log_density(distance, size()) - log_determinant / 2);
  }

  /// O(M D).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<Scalar> sample(Rng& rng) const {
    Vector<T> offset = Vector<T>::Zero(size());
    for (Index j = 0; j < projection_.root.cols(); ++j) {
      offset += T{detail::standard_normal(rng)} * projection_.root.col(j);
    }
    for (Index i = 0, end = has_noise() ? size() : 0; i < end; ++i) {
      offset(i) += std::sqrt(squared_noise_scales_(i)) * detail::standard_normal(rng);
    }
    return (projection_.mean + shape_.draw_scale(rng) * offset).template cast<Scalar>();
  }

 private:
  static Vector<Scalar> rounded(const Vector<T>& values) { return values.template cast<Scalar>(); }

  static Vector<T> for_each_value(Vector<T> values) { return values; }
  [[nodiscard]] Vector<T> for_each_value(T shared) const {
    return Vector<T>::Constant(projection_.mean.size(), shared);
  }

  [[nodiscard]] bool has_noise() const { return (squared_noise_scales_.array() > 0).all(); }

  [[nodiscard]] Vector<T> squared_scales() const {
    Vector<T> sums = squared_noise_scales_;
    for (Index j = 0; j < projection_.root.cols(); ++j) sums += projection_.root.col(j).cwiseAbs2();
    if (!rounded(sums).allFinite()) detail::raise("Joint", detail::result_overflow);
    return sums;
  }

  static void absorb(detail::Triangle<T>& factor, const Matrix<T>& rows) {
    if (!detail::absorb_batch(factor.view(), detail::MatrixSource<T>(rows))) {
      detail::raise("log_pdf", detail::result_overflow);
    }
  }

  static T log_pivots(const detail::Triangle<T>& factor, Index count) {
    return detail::ConstValues<T>(factor.view().pivots(), count).array().log().sum();
  }

  // The squared distance and the log determinant, as for the evidence of a regression on R.
  [[nodiscard]] std::pair<T, T> measure_with_noise(const Vector<T>& offset) const {
    const Index weights = projection_.root.cols();
    Matrix<T> rows(size(), weights + 1);
    rows << projection_.root, offset;
    const Vector<T> scales = squared_noise_scales_.cwiseSqrt();
    for (Index j = 0; j <= weights; ++j) rows.col(j).array() /= scales.array();
    detail::Triangle<T> factor(weights + 1);
    std::fill_n(factor.view().pivots(), weights, T{1});
    absorb(factor, rows);
    return {factor.view().pivots()[weights],
            log_pivots(factor, weights) + squared_noise_scales_.array().log().sum()};
  }

  [[nodiscard]] std::pair<T, T> measure_without_noise(const Vector<T>& offset) const {
    const Index weights = projection_.root.cols();
    if (size() > weights) detail::raise("log_pdf", detail::singular_density);
    detail::Triangle<T> factor(size());
    absorb(factor, projection_.root.transpose());
    if (!detail::has_full_rank<Scalar, T>(factor.view(), size(), weights)) {
      detail::raise("log_pdf", detail::singular_density);
    }
    detail::RowBuffer<T> row(size());
    std::copy_n(offset.data(), size(), row.values());
    return {detail::solve_forward(std::as_const(factor).view(), row.values(), row.work(), size()),
            log_pivots(factor, size())};
  }

  detail::Projection<T> projection_;
  Vector<T> squared_noise_scales_;
  [[no_unique_address]] S shape_;
  Vector<Scalar> mean_;
  Batch<T, S> marginals_;  // wide, since a float can hold a scale whose square it cannot
};

}  // namespace blr
