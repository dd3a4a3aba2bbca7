#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/distributions/shape.hpp"
#include "blr/distributions/univariate.hpp"
#include "blr/distributions/ziggurat.hpp"
#include "blr/linalg/prefetch.hpp"
#include "blr/linalg/projection.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr {
namespace detail {

/// A normal draw of covariance scale² A⁻¹, from the factor of [A, A·mean], in one solve. It is not
/// yet rounded to Scalar, since its terms may cancel in a sum.
template <int Size, Real T, std::uniform_random_bit_generator Rng>
Vector<T, Size> draw_weights_at_scale(ConstTriangleView<T> factor, T scale, Rng& rng) {
  const Index size = Size == Dynamic ? factor.size() - 1 : Size;
  // Among many small models the factor is not in the cache. It arrives while the variates are made.
  constexpr Index lines_per_variate = 4;
  constexpr Index line = cache_line / sizeof(T);
  Index lines = TriangleView<T>::storage(size + 1) / line;
  PrefetchStream stream{reinterpret_cast<std::uintptr_t>(factor.data()), cache_line};
  Vector<T, Size> draw = Vector<T, Size>::Zero(size);
  for (Index i = 0; i < size; ++i, lines -= lines_per_variate) {
    if (lines > 0) unrolled<lines_per_variate>([&](auto) { stream.advance<3>(); });
    draw(i) = scale * standard_normal(rng);
  }
  draw.array() /= ConstValues<T>(factor.pivots(), size).array().sqrt();
  for (Index i = 0; i < size; ++i) draw(i) += factor.row(i)[size];
  solve_backward(factor, draw.data(), size);
  return draw;
}

/// A draw from the Weights that these arguments would make.
template <int Size, Real T, Shape S, std::uniform_random_bit_generator Rng>
BLR_INLINE Vector<T, Size> draw_weights(ConstTriangleView<T> factor, T squared_scale,
                                        const S& shape, Rng& rng) {
  const T scale = stretch(std::sqrt(squared_scale), shape.draw_scale(rng));
  return draw_weights_at_scale<Size>(factor, scale, rng);
}

}  // namespace detail

/// The distribution of a model's D weights, held as the Cholesky factor of their precision. It is
/// a copy, so it does not follow later updates. At a fixed size up to 128, making one, `mean`,
/// `marginal`, `log_pdf` and `sample` do not allocate.
template <Real Scalar, int Size, Shape S>
class Weights {
  using T = typename S::Scalar;
  using Values = Vector<Scalar, Size>;
  using Square = SquareMatrix<Scalar, Size>;

 public:
  /// From the factor of [A, A·mean], where the scale matrix is squared_scale · A⁻¹. O(D²). The
  /// caller checks that the mean is finite.
  Weights(detail::ConstTriangleView<T> factor, T squared_scale, S shape = {})
      : factor_(factor), squared_scale_(squared_scale), shape_(shape) {
    Vector<T, Size> mean = unset();
    detail::regress(factor, size(), mean.data(), size());
    mean_ = mean.template cast<Scalar>();
  }

  [[nodiscard]] Index size() const { return factor_.size() - 1; }

  /// Also the most probable weights.
  [[nodiscard]] const Values& mean() const& { return mean_; }
  [[nodiscard]] Values mean() const&& { return mean_; }

  /// These five cost O(D³), so call them outside a loop.
  [[nodiscard]] Square covariance() const { return as_joint().covariance(); }
  [[nodiscard]] Values variance() const { return as_joint().variance(); }
  [[nodiscard]] Values stddev() const { return as_joint().stddev(); }
  [[nodiscard]] Values scale() const { return as_joint().scale(); }
  [[nodiscard]] auto interval(T probability) const { return as_joint().interval(probability); }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// The inverse of the covariance, in O(D³). It is an error if a weight is known exactly.
  [[nodiscard]] Square precision() const {
    if (is_singular()) detail::raise("precision", no_precision);
    const Matrix<T> root =
        detail::dense_root(factor(), size()) / std::sqrt(squared_scale_ * shape_.variance_factor());
    Square result = detail::gram_matrix(root).template cast<Scalar>();
    if (!result.allFinite()) detail::raise("precision", detail::result_overflow);
    return result;
  }

  /// One weight, in O(D²).
  [[nodiscard]] Univariate<Scalar, S> marginal(Index index) const {
    detail::require("marginal", detail::check_index(index, size()));
    detail::RowBuffer<T, detail::add_sizes(Size, 1)> unit(size() + 1);
    std::fill_n(unit.values(), size() + 1, T{0});
    unit.values()[index] = 1;
    const T form = detail::solve_forward(factor(), unit.values(), unit.wide(), size());
    const T squared_scale = squared_scale_ * form;
    if (!std::isfinite(static_cast<Scalar>(squared_scale))) {
      detail::raise("marginal", detail::result_overflow);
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
    return {
        detail::project_jointly(factor(), detail::MatrixSource<T>(rows), std::sqrt(squared_scale_)),
        0, shape_};
  }

  /// O(D²). It is an error if a weight is known exactly.
  template <Numbers Point = std::initializer_list<T>>
  [[nodiscard]] Scalar log_pdf(const Point& weights) const {
    const Vector<T, Size> point = detail::density_argument<T, Size>(weights, size());
    if (is_singular()) detail::raise("log_pdf", detail::singular_density);
    T distance = 0;
    T log_determinant = 0;
    for (Index i = 0; i < size(); ++i) {
      const T rest = factor().tail(i, size()).dot(point.tail(size() - i - 1));
      const T root = std::sqrt(factor().pivots()[i]) / std::sqrt(squared_scale_);
      const T standard = root * (point(i) + rest - factor().row(i)[size()]);
      distance += standard * standard;
      log_determinant += std::log(root);
    }
    return static_cast<Scalar>(shape_.log_density(distance, size()) + log_determinant);
  }

  /// O(D²).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Values sample(Rng& rng) const {
    return detail::draw_weights<Size>(factor(), squared_scale_, shape_, rng)
        .template cast<Scalar>();
  }

  /// The arguments from which this was made.
  [[nodiscard]] detail::ConstTriangleView<T> factor() const { return factor_.view(); }
  [[nodiscard]] T squared_scale() const { return squared_scale_; }

 private:
  static constexpr Fault no_precision{Status::not_positive_definite, "the covariance is singular",
                                      std::nullopt,
                                      "a weight that is known exactly has no precision"};

  [[nodiscard]] Vector<T, Size> unset() const { return Vector<T, Size>::Zero(size()); }

  [[nodiscard]] Joint<Scalar, S> as_joint() const {
    return transformed(Matrix<T>::Identity(size(), size()));
  }

  [[nodiscard]] bool is_singular() const {
    return squared_scale_ == 0 || detail::has_exact_pivot(factor());
  }

  detail::Triangle<T, detail::add_sizes(Size, 1)> factor_;
  Values mean_;
  T squared_scale_;
  [[no_unique_address]] S shape_;
};

}  // namespace blr
