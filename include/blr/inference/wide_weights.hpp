#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/distributions/batch.hpp"
#include "blr/distributions/joint.hpp"
#include "blr/inference/dual_reading.hpp"

namespace blr {
namespace detail {

/// Some rows of the identity matrix.
template <Real T>
class UnitRows final : public RowSource<T> {
 public:
  explicit UnitRows(std::vector<Index> indices) : indices_(std::move(indices)) {}

  [[nodiscard]] Index rows() const override { return std::ssize(indices_); }
  void read(Index first, Block<T> to, T* /*weights*/) const override {
    to.setZero();
    for (Index i = 0; i < to.rows(); ++i) to(i, indices_.data()[first + i]) = 1;
  }

 private:
  std::vector<Index> indices_;
};

template <class Result>
Result or_overflow(const char* function, std::optional<Result> result) {
  if (!result) raise(function, result_overflow);
  return std::move(*result);
}

}  // namespace detail

/// The distribution of the D weights of a WideRegression with N independent rows. It is a copy, of
/// O(N D) numbers, so it does not follow later updates. Only `covariance` makes a D x D matrix.
template <Real Scalar, Shape S>
class WideWeights {
  using T = typename S::Scalar;
  using Values = Vector<Scalar>;

 public:
  /// The caller checks that the mean is finite.
  explicit WideWeights(const detail::DualReading<S>& reading)
      : frame_(reading.frame),
        space_(reading.space),
        factor_(reading.inner.factor),
        squared_scale_(reading.inner.noise_variance),
        shape_(reading.inner.shape),
        mean_(rounded(detail::dual_mean(frame_, space_, reading.inner.factor))) {}

  [[nodiscard]] Index size() const { return mean_.size(); }

  /// Also the most probable weights.
  [[nodiscard]] const Values& mean() const& { return mean_; }
  [[nodiscard]] Values mean() const&& { return mean_; }

  /// These four cost O(N² D), so call them outside a loop.
  [[nodiscard]] Values variance() const { return rounded(marginals("variance").variance()); }
  [[nodiscard]] Values stddev() const { return rounded(marginals("stddev").stddev()); }
  [[nodiscard]] Values scale() const { return rounded(marginals("scale").scale()); }
  [[nodiscard]] Interval<Values> interval(T probability) const {
    const auto [lower, upper] = marginals("interval").interval(probability);
    return {rounded(lower), rounded(upper)};
  }

  [[nodiscard]] Scalar degrees_of_freedom() const requires HasDegreesOfFreedom<S> {
    return static_cast<Scalar>(shape_.degrees_of_freedom());
  }

  /// One weight, in O(N D).
  [[nodiscard]] Univariate<Scalar, S> marginal(Index index) const {
    detail::require("marginal", detail::check_index(index, size()));
    const T squared_scale = squared_scale_ * forms_of("marginal", {index})(0);
    if (!std::isfinite(static_cast<Scalar>(squared_scale))) {
      detail::raise("marginal", detail::result_overflow);
    }
    return {mean_(index), squared_scale, shape_};
  }

  /// O(N D²) time and O(D²) memory. It is an error past `max_dimension` weights.
  [[nodiscard]] Matrix<Scalar> covariance() const {
    constexpr const char* function = "covariance";
    if (size() > max_dimension) {
      detail::raise(function,
                    {Status::too_large, "the number of weights", size(),
                     "use stddev, marginal or transformed, since the limit is", max_dimension});
    }
    std::vector<Index> all(static_cast<std::size_t>(size()));
    std::iota(all.begin(), all.end(), Index{0});
    Matrix<T> sums(size(), size());
    Matrix<T> inner_rows(size(), inner_size());
    const T outside = squared_scale_ / frame_.ridge;
    const auto take = [&](detail::LongRowReader<T>& reader, const Matrix<T>& rows,
                          const Vector<T>& /*expected*/) {
      inner_rows.middleRows(reader.first(), reader.count()) = rows;
      for (Index i = 0, j = reader.first(); i < reader.count(); ++i, ++j) {
        sums.col(j) = outside * frame_.leave(reader.vectors()[i], 0);
        sums(j, j) = outside * reader.vectors()[i].squaredNorm();
      }
    };
    if (!detail::split_rows<T>(frame_, space_, detail::UnitRows<T>(std::move(all)), take)) {
      detail::raise(function, detail::result_overflow);
    }
    sums += Joint<T, NormalShape<T>>(project_inner(inner_rows, std::sqrt(squared_scale_)), 0)
                .covariance();
    if (!rounded(sums.diagonal()).allFinite()) detail::raise(function, detail::result_overflow);
    for (Index j = 0; j < size(); ++j) {
      for (Index i = j; i < size(); ++i) {
        sums(j, i) = sums(i, j) = detail::stretch(sums(i, j), shape_.variance_factor());
      }
    }
    return sums.template cast<Scalar>();
  }

  /// The joint distribution of matrix · weights, such as contrasts. For M rows, O(M (N + M) D).
  template <EigenDense M>
  [[nodiscard]] Joint<Scalar, S> transformed(const M& matrix) const {
    constexpr const char* function = "transformed";
    detail::require(function, detail::check_size("the number of columns", matrix.cols(),
                                                 "it must equal the number of weights,", size()));
    detail::require(function, detail::check_points(space_, matrix.rows()));
    const Matrix<T> rows = detail::as_eigen(matrix).template cast<T>();
    detail::require(function, detail::check_all_finite("the matrix", rows));
    return {detail::or_overflow(function, reading().jointly(detail::MatrixSource<T>(rows))), 0,
            shape_};
  }

  /// O(N D). It is an error if a weight is known exactly.
  template <Numbers Point = std::initializer_list<T>>
  [[nodiscard]] Scalar log_pdf(const Point& weights) const {
    const Vector<T> given = detail::density_argument<T, Dynamic>(weights, size());
    const Index inner = inner_size();
    const Index slopes = size() - frame_.intercepts();
    const auto scales = frame_.scales.tail(slopes).array();
    if (squared_scale_ == 0 || std::isinf(frame_.ridge) || (scales == 0).any()) {
      detail::raise("log_pdf", detail::singular_density);
    }
    Vector<T> u = Vector<T>::Zero(size());
    u.tail(slopes) = (given - frame_.mean).tail(slopes).array() / scales;
    Vector<T> point = Vector<T>::Constant(inner + 1, -1);
    if (frame_.has_flat_intercept) point(0) = given(0) + frame_.origin.dot(given);
    point.segment(frame_.intercepts(), space_.rank()) =
        detail::or_overflow("log_pdf", detail::split_vector(space_, u));

    const Matrix<T> root = detail::dense_root(factor_.view(), inner + 1);
    const T distance = (root * point).head(inner).squaredNorm() + frame_.ridge * u.squaredNorm();
    const T log_root = root.diagonal().head(inner).array().log().sum() - scales.log().sum() +
                       (static_cast<T>(size() - inner) * std::log(frame_.ridge) -
                        static_cast<T>(size()) * std::log(squared_scale_)) /
                           2;
    return static_cast<Scalar>(shape_.log_density(distance / squared_scale_, size()) + log_root);
  }

  /// O(N D).
  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Values sample(Rng& rng) const {
    return rounded(reading().draw(rng));
  }

 private:
  static Values rounded(const Vector<T>& values) { return values.template cast<Scalar>(); }

  [[nodiscard]] detail::DualReading<S> reading() const {
    return {frame_, space_, {factor_.view(), squared_scale_, shape_}};
  }

  [[nodiscard]] Index inner_size() const { return factor_.size() - 1; }

  [[nodiscard]] detail::Projection<T> project_inner(const Matrix<T>& rows, T scale) const {
    return detail::project_jointly(factor_.view(), detail::MatrixSource<T>(rows), scale);
  }

  [[nodiscard]] Vector<T> forms_of(const char* function, std::vector<Index> indices) const {
    const detail::UnitRows<T> rows(std::move(indices));
    return detail::or_overflow(function,
                               detail::dual_moments<T>(frame_, space_, factor_.view(), rows))
        .forms;
  }

  // A weight's coordinates are a row of the basis, and their length gives that of its remainder.
  // That subtraction can lose digits for no more than about N weights, which go the long way.
  [[nodiscard]] Batch<T, S> marginals(const char* function) const {
    constexpr T least_share = T{1} / 64;
    Vector<T> forms(size());
    std::vector<Index> doubtful;
    for (Index first = 0; first < size(); first += detail::panel_rows<T>) {
      const Index count = std::min(detail::panel_rows<T>, size() - first);
      Matrix<T> rows = Matrix<T>::Zero(count, inner_size());
      rows.rightCols(space_.rank()) = space_.vectors().middleRows(first, count);
      const Vector<T> inside = project_inner(rows, 1).root.rowwise().squaredNorm();
      const Vector<T> covered = rows.rowwise().squaredNorm();
      for (Index i = 0, j = first; i < count; ++i, ++j) {
        const T scale = frame_.scales(j);
        forms(j) = scale * scale * (inside(i) + (1 - covered(i)) / frame_.ridge);
        if (1 - covered(i) < least_share || j < frame_.intercepts()) doubtful.push_back(j);
      }
    }
    const Vector<T> sure = forms_of(function, doubtful);
    for (Index i = 0; const Index j : doubtful) forms(j) = sure(i++);
    forms *= squared_scale_;
    if (!rounded(forms).allFinite()) detail::raise(function, detail::result_overflow);
    return {mean_.template cast<T>(), std::move(forms), shape_};
  }

  detail::DualFrame<T> frame_;
  detail::RowSpace<T> space_;
  detail::Triangle<T> factor_;
  T squared_scale_;
  [[no_unique_address]] S shape_;
  Values mean_;
};

}  // namespace blr
