#pragma once

// With z = Q c + e, the variance of φᵀθ is that of the inner regression at c, plus σ² |e|² / ridge.
// Both parts are sums of squares, so neither comes from a subtraction.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/distributions/dense_gaussian.hpp"
#include "blr/factor/reshape.hpp"
#include "blr/state/wide/coordinates.hpp"
#include "blr/state/wide/row_rounding.hpp"

namespace blr::inline BLR_ABI::detail {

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

/// A GaussianView of D weights: a dense Gaussian in the span of N rows, and the prior outside it.
/// Only `covariance` makes a D × D matrix.
template <Real T>
class WideGaussian {
 public:
  using Scalar = T;
  using Row = RowBuffer<T>;
  static constexpr int fixed_size = Dynamic;

  class Copy {
   public:
    explicit Copy(const WideGaussian& view)
        : whitening_(*view.whitening_), space_(*view.space_), inner_(view.inner_) {}
    [[nodiscard]] WideGaussian view() const { return {whitening_, space_, inner_.view()}; }

   private:
    PriorWhitening<T> whitening_;
    RowSpace<T> space_;
    typename DenseGaussian<T>::Copy inner_;
  };

  WideGaussian(const PriorWhitening<T>& whitening, const RowSpace<T>& space, DenseGaussian<T> inner)
      : whitening_(&whitening), space_(&space), inner_(inner) {}

  [[nodiscard]] Index size() const { return whitening_->size(); }

  [[nodiscard]] Vector<T> mean() const {
    return outer_weights(inner_.mean(), Vector<T>::Zero(size()));
  }

  template <std::uniform_random_bit_generator Rng>
  [[nodiscard]] Vector<T> draw(T scale, Rng& rng) const {
    const Vector<T> inside = inner_.draw(scale, rng);
    Vector<T> outside(size());
    for (T& value : outside) value = standard_normal(rng);
    static_cast<void>(split_vector(*space_, outside));
    return outer_weights(inside, outside * (scale / std::sqrt(whitening_->ridge)));
  }

  /// Leaves the fitted value in `row.work()`.
  [[nodiscard]] MaybeFault project(Row& row, T& quadratic_form) const {
    const Matrix<T> features = Eigen::Map<const Matrix<T>>(row.values(), 1, size());
    return project_each(MatrixSource<T>(features), [&](const Point& point) {
      row.work()[0] = point.mean;
      quadratic_form = point.quadratic_form;
    });
  }

  [[nodiscard]] static T fitted(Row& row, Index /*target*/) { return row.work()[0]; }

  [[nodiscard]] MaybeFault bilinear_form(Row& left, Row& right, T& sum) const {
    Matrix<T> both(2, size());
    both.row(0) = ConstValues<T>(left.values(), size());
    both.row(1) = ConstValues<T>(right.values(), size());
    Projection<T> joint;
    const MaybeFault fault = project_jointly(MatrixSource<T>(both), 1, joint);
    if (!fault) sum = joint.root.row(0).dot(joint.root.row(1));
    return fault;
  }

  template <Real Result>
  [[nodiscard]] MaybeFault project(const RowSource<T>& rows, BatchMoments<Result>& result) const {
    const MaybeFault fault = project_each(rows, [&](const Point& point) {
      result.write(0, point.index, 1, &point.mean, ConstValues<T>(&point.quadratic_form, 1));
    });
    return fault ? fault : result.check();
  }

  /// A copy of the basis takes in the M rows, so that the root has at most N + M columns, not D.
  [[nodiscard]] MaybeFault project_jointly(const RowSource<T>& source, T scale,
                                           Projection<T>& result) const {
    if (const MaybeFault fault = check_room(size(), space_->rank(), source.rows())) return fault;
    PriorWhitening<T> whitening = *whitening_;
    RowSpace<T> wider = *space_;
    const auto rows = take_in_order(source, whitening, wider, false, inner_.factor().trace());
    if (!rows) return result_overflow;
    Triangle<T> factor(whitening.intercepts() + wider.rank() + 1);
    Reshape<T>::append(inner_.size(), factor.size() - 1, whitening.ridge)
        .copy(inner_.factor(), factor.view());
    // The targets were zero, so the last column is minus the prior mean's prediction, which the
    // solve adds back.
    MaybeFault fault = DenseGaussian<T>(factor.view())
                           .project_jointly(MatrixSource<T>(rows->values), scale, result);
    const Matrix<T> rounding = rounding_variances();
    for (Index i = 0; !fault && i < result.root.rows(); ++i) {
      const Vector<T> root = result.root.row(i);
      fault = check_resolved<T>(i, root.head(inner_.size()),
                                root.tail(root.size() - inner_.size()).squaredNorm(),
                                rows->dropped(i) / whitening.ridge * scale * scale, rounding);
    }
    return fault;
  }

  /// A weight's coordinates are a row of the basis, and their length gives that of its remainder.
  /// That subtraction cancels for at most about N weights of high leverage, which are recomputed.
  [[nodiscard]] Vector<T> variances(const char* function, T squared_scale) const {
    const Matrix<T> rounding = rounding_variances();
    Vector<T> quadratic_forms(size());
    std::vector<Index> high_leverage;
    for (Index first = 0; first < size(); first += panel_rows<T>) {
      const Index count = std::min(panel_rows<T>, size() - first);
      Matrix<T> rows = Matrix<T>::Zero(count, inner_.size());
      rows.rightCols(space_->rank()) = space_->vectors().middleRows(first, count);
      const Matrix<T> root = inner_root(rows, 1);
      const Vector<T> inside = root.rowwise().squaredNorm();
      const Vector<T> covered = rows.rowwise().squaredNorm();
      for (Index i = 0, j = first; i < count; ++i, ++j) {
        const T scale = whitening_->scales(j);
        const T outside = (1 - covered(i)) / whitening_->ridge;
        quadratic_forms(j) = scale * scale * (inside(i) + outside);
        if (has_high_leverage(j, covered(i))) {
          high_leverage.push_back(j);
        } else if (rounding.size() > 0) {
          require(function, check_resolved<T>(j, root.row(i), outside, 0, rounding));
        }
      }
    }
    require(function, project_each(UnitRows<T>(high_leverage), [&](const Point& point) {
              quadratic_forms(high_leverage.data()[point.index]) = point.quadratic_form;
            }));
    return quadratic_forms * squared_scale;
  }

  [[nodiscard]] Matrix<T> covariance(const char* function, T squared_scale) const {
    std::vector<Index> all(static_cast<std::size_t>(size()));
    std::iota(all.begin(), all.end(), Index{0});
    Matrix<T> sums(size(), size());
    Matrix<T> inner_rows(size(), inner_.size());
    require(function, project_each(UnitRows<T>(std::move(all)), [&](const Point& point) {
              inner_rows.row(point.index) = point.root.transpose();
              sums.col(point.index) = point.remainder;
            }));
    multiply_remainders(sums);
    sums *= squared_scale / whitening_->ridge;
    inner_rows *= std::sqrt(squared_scale);
    sums += gram_matrix(inner_rows.transpose());
    return sums;
  }

  [[nodiscard]] bool is_singular() const {
    return std::isinf(whitening_->ridge) || (whitening_->scales.tail(slopes()).array() == 0).any();
  }

  [[nodiscard]] DensityTerms<T> density_terms(const Vector<T>& point, T squared_scale) const {
    const auto scales = whitening_->scales.tail(slopes()).array();
    Vector<T> u = Vector<T>::Zero(size());
    u.tail(slopes()) = (point - whitening_->mean).tail(slopes()).array() / scales;
    const auto coordinates = split_vector(*space_, u);
    if (!coordinates) raise("log_pdf", result_overflow);
    Vector<T> inside(inner_.size());
    if (whitening_->has_flat_intercept) inside(0) = point(0) + whitening_->origin.dot(point);
    inside.tail(space_->rank()) = *coordinates;

    DensityTerms<T> terms = inner_.density_terms(inside, squared_scale);
    const T log_precision = std::log(whitening_->ridge) - std::log(squared_scale);
    terms.squared_distance += whitening_->ridge * u.squaredNorm() / squared_scale;
    terms.log_root +=
        static_cast<T>(size() - inner_.size()) * log_precision / 2 - scales.log().sum();
    return terms;
  }

 private:
  struct Point {
    Index index;
    T mean;
    T quadratic_form;
    const Vector<T>& root;  ///< of the part in the span
    Eigen::Map<Vector<T>> remainder;
  };

  [[nodiscard]] Index slopes() const { return size() - whitening_->intercepts(); }

  /// Whether weight j may have little outside the span, given its square inside it.
  [[nodiscard]] bool has_high_leverage(Index j, T covered) const {
    constexpr T least_share = T{1} / 64;
    return 1 - covered < least_share || j < whitening_->intercepts();
  }

  /// Replaces the weights' remainders, one in each column, by their products with each other. The
  /// product of remainder j with that of weight i is its entry i, times that weight's scale. That
  /// would be mere rounding for a weight of high leverage, so those few are multiplied out.
  void multiply_remainders(Matrix<T>& remainders) const {
    std::vector<Index> high_leverage;
    for (Index j = 0; j < size(); ++j) {
      if (has_high_leverage(j, space_->vectors().row(j).squaredNorm())) high_leverage.push_back(j);
    }
    Matrix<T> columns(size(), std::ssize(high_leverage));
    for (Index k = 0; const Index j : high_leverage) columns.col(k++) = remainders.col(j);
    for (Index j = 0; j < size(); ++j) {
      const T square = remainders.col(j).squaredNorm();
      remainders.col(j).array() *= whitening_->scales.array();
      remainders(j, j) = square;
      for (Index i = 0; i < j; ++i) remainders(i, j) = remainders(j, i);
    }
    if (high_leverage.empty()) return;
    const Matrix<T> products = gram_matrix(columns);
    columns.array().colwise() *= whitening_->scales.array();
    for (Index k = 0; const Index j : high_leverage) columns.row(j) = products.row(k++);
    for (Index k = 0; const Index j : high_leverage) {
      remainders.col(j) = columns.col(k);
      remainders.row(j) = columns.col(k++).transpose();
    }
  }

  [[nodiscard]] Matrix<T> inner_root(const Matrix<T>& rows, T scale) const {
    return detail::project_jointly(inner_.factor(), MatrixSource<T>(rows), scale).root;
  }

  [[nodiscard]] Matrix<T> rounding_variances() const {
    return RowRounding<T>(*whitening_, *space_, inner_.factor()).variances();
  }

  /// θ, from the inner weights and the part of u outside the span.
  [[nodiscard]] Vector<T> outer_weights(const Vector<T>& inside, Vector<T> u) const {
    u.noalias() += space_->vectors() * inside.tail(space_->rank());
    const T at_origin =
        whitening_->has_flat_intercept ? inside(0) - whitening_->origin.dot(whitening_->mean) : 0;
    return whitening_->mean + whitening_->unwhiten(std::move(u), at_origin);
  }

  /// Calls `take(point)` for each row, in O(N D).
  template <Class Take>
  [[nodiscard]] MaybeFault project_each(const RowSource<T>& source, const Take& take) const {
    const Matrix<T> rounding = rounding_variances();
    MaybeFault fault;
    const auto take_block = [&](LongRowReader<T>& reader, const Matrix<T>& rows,
                                const Vector<T>& expected) {
      const auto inside = detail::project_jointly(inner_.factor(), MatrixSource<T>(rows), T{1});
      for (Index i = 0; !fault && i < reader.count(); ++i) {
        const Vector<T> root = inside.root.row(i);
        const T outside = reader.vectors()[i].squaredNorm() / whitening_->ridge;
        const T quadratic_form = root.squaredNorm() + outside;
        fault = check_resolved(reader.first() + i, root, outside,
                               reader.dropped()(i) / whitening_->ridge, rounding);
        if (!std::isfinite(quadratic_form)) fault = result_overflow;
        take(Point{reader.first() + i, expected(i) + inside.mean(i), quadratic_form, root,
                   reader.vectors()[i]});
      }
    };
    const T negligible = whitening_->negligible_share(inner_.factor().trace());
    return split_rows(*whitening_, *space_, source, take_block, negligible) ? fault
                                                                            : result_overflow;
  }

  const PriorWhitening<T>* whitening_;
  const RowSpace<T>* space_;
  DenseGaussian<T> inner_;
};

}  // namespace blr::detail
