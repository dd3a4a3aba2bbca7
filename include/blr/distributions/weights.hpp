#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <random>
#include <utility>

#include "blr/core/access.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/distributions/dense_gaussian.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/univariate.hpp"
#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI {

/// The distribution of a model's D weights. It is a copy, so it does not follow later updates. At a
/// fixed size up to 128, making one, `mean`, `marginal`, `log_pdf` and `sample` do not allocate.
/// For a wide model of N rows, read O(N D) for O(D²), and O(N² D) for O(D³).
template <Real Scalar, int Size, Shape S,
          detail::GaussianView Gaussian = detail::DenseGaussian<typename S::Scalar, Size>>
class Weights {
  using T = typename S::Scalar;
  using Values = Vector<Scalar, Size>;
  using Square = SquareMatrix<Scalar, Size>;
  friend detail::Access;

 public:
  [[nodiscard]] Index size() const { return mean_.size(); }

  /// Also the most probable weights.
  [[nodiscard]] const Values& mean() const& { return mean_; }
  [[nodiscard]] Values mean() const&& { return mean_; }

  /// These four cost O(D³), so call them outside a loop.
  [[nodiscard]] Values variance() const { return rounded(marginals("variance").variance()); }
  [[nodiscard]] Values stddev() const { return rounded(marginals("stddev").stddev()); }
  [[nodiscard]] Values scale() const { return rounded(marginals("scale").scale()); }
  [[nodiscard]] Interval<Vector<Scalar>> interval(T probability) const {
    const auto [lower, upper] = marginals("interval").interval(probability);
    return {rounded(lower), rounded(upper)};
  }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// O(D²) memory. It is an error past `max_dimension` weights.
  [[nodiscard]] Square covariance() const {
    constexpr const char* function = "covariance";
    if (size() > max_dimension) {
      detail::raise(function,
                    {Status::too_large, "the number of weights", size(),
                     "use stddev, marginal or transformed, since the limit is", max_dimension});
    }
    Matrix<T> sums = gaussian_.view().covariance(function, squared_scale_);
    if (!rounded(sums.diagonal()).allFinite()) detail::raise(function, detail::result_overflow);
    return detail::covariance_from_scale<Scalar>(std::move(sums), shape_.variance_factor());
  }

  /// The inverse of the covariance, in O(D³). It is an error if a weight is known exactly.
  [[nodiscard]] Square precision() const requires requires(Gaussian view) { view.precision(T{}); }
  {
    if (is_singular()) detail::raise("precision", no_precision);
    Square result = gaussian_.view()
                        .precision(squared_scale_ * shape_.variance_factor())
                        .template cast<Scalar>();
    if (!result.allFinite()) detail::raise("precision", detail::result_overflow);
    return result;
  }

  /// One weight, in O(D²).
  [[nodiscard]] Univariate<Scalar, S> marginal(Index index) const {
    constexpr const char* function = "marginal";
    detail::require(function, detail::check_index(index, size()));
    typename Gaussian::Row unit(size() + 1);
    detail::set_unit(unit, size(), index);
    T quadratic_form = 0;
    detail::require(function, gaussian_.view().project(unit, quadratic_form));
    const T squared_scale = squared_scale_ * quadratic_form;
    if (!std::isfinite(static_cast<Scalar>(squared_scale))) {
      detail::raise(function, detail::result_overflow);
    }
    return {mean_(index), squared_scale, shape_};
  }

  /// The joint distribution of M · weights, in O(rows · D²): contrasts, or other units.
  template <EigenDense M>
  [[nodiscard]] Joint<Scalar, S> transformed(const M& matrix) const {
    constexpr const char* function = "transformed";
    detail::require(function, detail::check_size("the number of columns", matrix.cols(),
                                                 "it must equal the number of weights,", size()));
    detail::require(function,
                    detail::check_count("the number of rows", matrix.rows(), 0, max_dimension));
    const Matrix<T> rows = detail::as_eigen(matrix).template cast<T>();
    detail::require(function, detail::check_all_finite("the matrix", rows));
    detail::Projection<T> projection;
    detail::require(function,
                    gaussian_.view().project_jointly(detail::MatrixSource<T>(rows),
                                                     std::sqrt(squared_scale_), projection));
    return {std::move(projection), 0, shape_};
  }

  /// O(D²). It is an error if a weight is known exactly.
  template <Numbers Point = std::initializer_list<T>>
  [[nodiscard]] Scalar log_pdf(const Point& weights) const {
    const Vector<T, Size> point = detail::density_argument<T, Size>(weights, size());
    if (is_singular()) detail::raise("log_pdf", detail::singular_density);
    const auto [distance, log_root] = gaussian_.view().density_terms(point, squared_scale_);
    return static_cast<Scalar>(shape_.log_density(distance, size()) + log_root);
  }

  /// O(D²).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Values sample(Rng& rng) const {
    return state().draw(rng).template cast<Scalar>();
  }

 private:
  static constexpr Fault no_precision{Status::not_positive_definite, "the covariance is singular",
                                      std::nullopt,
                                      "a weight that is known exactly has no precision"};

  /// The caller checks that the mean is finite.
  explicit Weights(const detail::ScaledGaussian<Gaussian, S>& weights)
      : gaussian_(weights.gaussian),
        mean_(weights.gaussian.mean().template cast<Scalar>()),
        squared_scale_(weights.squared_scale),
        shape_(weights.shape) {}

  [[nodiscard]] detail::ScaledGaussian<Gaussian, S> state() const {
    return {gaussian_.view(), squared_scale_, shape_};
  }

  static Vector<Scalar> rounded(const Vector<T>& values) { return values.template cast<Scalar>(); }

  // In the wide type, since a float can hold a scale whose square it cannot.
  [[nodiscard]] Batch<T, S> marginals(const char* function) const {
    Vector<T> squared_scales = gaussian_.view().variances(function, squared_scale_);
    if (!rounded(squared_scales).allFinite()) detail::raise(function, detail::result_overflow);
    return {mean_.template cast<T>(), std::move(squared_scales), shape_};
  }

  [[nodiscard]] bool is_singular() const {
    return squared_scale_ == 0 || gaussian_.view().is_singular();
  }

  typename Gaussian::Copy gaussian_;
  Values mean_;
  T squared_scale_;
  [[no_unique_address]] S shape_;
};

}  // namespace blr
