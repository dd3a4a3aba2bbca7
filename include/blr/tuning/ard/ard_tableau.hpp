#pragma once

// What ARD needs to know to change one prior variance. Feature j has the ratio r = prior variance
// / σ², which is 0 if it is pruned. With A = ΦᵀΦ + diag(1 / r) over the kept features, and y
// counted as one more pruned column, the symmetric tableau of the sweep operator holds
//
//   kept, kept:       -A⁻¹
//   kept, pruned:     the ridge coefficients of the pruned column
//   pruned, pruned:   the products of the columns' ridge residuals
//
// Any change of one ratio is a rank-one update. Only the kept columns, y's and the diagonal are
// stored.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/batch/dense/product.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/tuning/ard/deferred_matrix.hpp"

namespace blr::inline BLR_ABI::detail {

/// The statistics of one feature, with its own prior taken away.
template <Real T>
struct Relevance {
  T precision;  ///< that the data give its weight, times σ²
  T explained;  ///< how much of the misfit it would remove under a flat prior
};

template <Real T>
class ArdTableau {
 public:
  /// Refers to rows with the products of [Φ y], whose columns are no longer than 1.
  ArdTableau(const Matrix<T>& rows, Index most_kept)
      : rows_(rows), last_(rows.cols() - 1), kept_columns_(rows.cols(), most_kept) {}

  [[nodiscard]] const Vector<T>& ratios() const { return ratios_; }
  [[nodiscard]] const std::vector<Index>& kept() const { return kept_; }

  /// yᵀC⁻¹y and log |C|, for C = I + Φ diag(r) Φᵀ.
  [[nodiscard]] T misfit() const { return diagonal_(last_); }
  [[nodiscard]] T log_determinant() const { return log_determinant_; }

  /// The mean of a kept feature's weight, and the product of a pruned feature's residual with y's.
  [[nodiscard]] T mean(Index j) const { return target_(j); }
  [[nodiscard]] T product(Index j) const { return target_(j); }

  [[nodiscard]] BLR_INLINE Relevance<T> relevance(Index j) const {
    if (ratios_(j) == 0) return {diagonal_(j), target_(j) * target_(j) / diagonal_(j)};
    const T precision = -1 / diagonal_(j) - 1 / ratios_(j);
    const T product = target_(j) / diagonal_(j);
    return {precision, product * product / precision};
  }

  /// For every feature, as if the kept feature j were pruned: its precision, and the product of its
  /// residual with y's. The entries of the other kept features mean nothing. O(D).
  [[nodiscard]] std::pair<Vector<T>, Vector<T>> without(Index j) const {
    const Vector<T> column = kept_columns_.column(place_of(j)).head(last_);
    Vector<T> precisions = diagonal_.head(last_) - column.cwiseAbs2() / diagonal_(j);
    Vector<T> products = target_.head(last_) - column * (target_(j) / diagonal_(j));
    precisions(j) = relevance(j).precision;
    products(j) = -target_(j) / diagonal_(j);
    return {std::move(precisions), std::move(products)};
  }

  /// Starts afresh from the rows, in O(rows · D · kept).
  void reset(Vector<T> ratios) {
    ratios_ = std::move(ratios);
    kept_.clear();
    std::vector<Index> pruned;
    for (Index j = 0; j < last_; ++j) (ratios_(j) > 0 ? kept_ : pruned).push_back(j);
    pruned.push_back(last_);
    const Index count = std::ssize(kept_);
    const Matrix<T> features = rows_(Eigen::indexing::all, kept_);
    const Vector<T> precisions = ratios_(kept_).cwiseInverse();

    const Triangle<T> factor = factor_kept(precisions);
    const Projection<T> inverse =
        project_jointly(factor.view(), MatrixSource<T>(Matrix<T>::Identity(count, count)), T{1});
    const Matrix<T>& root = inverse.root;
    log_determinant_ =
        (ConstValues<T>(factor.view().pivots(), count).array() / precisions.array()).log().sum();

    // The second pass restores the digits that the normal equations of the first lose.
    Matrix<T> residuals = rows_(Eigen::indexing::all, pruned);
    Matrix<T> coefficients = Matrix<T>::Zero(count, residuals.cols());
    coefficients.rightCols(1) = inverse.mean;
    residuals.rightCols(1) -= features * inverse.mean;
    for (int pass = 0; pass < 2; ++pass) {
      const Matrix<T> gradient =
          multiply(features.transpose(), residuals) - precisions.asDiagonal() * coefficients;
      const Matrix<T> step = multiply(root, multiply(root.transpose(), gradient));
      coefficients += step;
      multiply_add(residuals, features, step, -1);
    }

    auto stored = kept_columns_.restart(count);
    const Matrix<T> covariance = multiply(root, root.transpose());
    stored(kept_, Eigen::indexing::all) = -covariance;
    stored(pruned, Eigen::indexing::all) = coefficients.transpose();
    const Vector<T> mean = coefficients.rightCols(1);
    diagonal_.resize(last_ + 1);
    diagonal_(kept_) = -covariance.diagonal();
    diagonal_(pruned) = residuals.colwise().squaredNorm().transpose() +
                        coefficients.cwiseAbs2().transpose() * precisions;
    target_.resize(last_ + 1);
    target_(kept_) = mean;
    target_(pruned) = residuals.transpose() * Vector<T>(residuals.rightCols(1)) +
                      coefficients.transpose() * Vector<T>(precisions.cwiseProduct(mean));
    peak_ = diagonal_.cwiseAbs();
  }

  /// O(D · kept), and O(D · rows) more for a feature that was pruned.
  void set_ratio(Index j, T ratio) {
    const T precision = relevance(j).precision;
    log_determinant_ += std::log1p(ratio * precision) - std::log1p(ratios_(j) * precision);
    if (ratios_(j) == 0) {
      add(j, 1 / (precision + 1 / ratio));
    } else if (ratio == 0) {
      prune(j, precision);
    } else {
      const T change = (1 - ratio / ratios_(j)) / (1 + ratio * precision);
      update(kept_columns_.column(place_of(j)), -change / diagonal_(j));
    }
    ratios_(j) = ratio;
    peak_ = peak_.cwiseMax(diagonal_.cwiseAbs());
  }

  /// Whether the updates since `reset` have cancelled so many digits that it is needed again.
  [[nodiscard]] bool is_stale() const {
    constexpr T most_cancellation = 1e6;
    return (diagonal_.array().abs() * most_cancellation < peak_.array()).any();
  }

 private:
  [[nodiscard]] Triangle<T> factor_kept(const Vector<T>& precisions) const {
    std::vector<Index> columns = kept_;
    columns.push_back(last_);
    Triangle<T> factor(std::ssize(columns));
    if (kept_.empty()) return factor;  // nothing of it is read, and a batch needs a feature
    std::copy(precisions.begin(), precisions.end(), factor.view().pivots());
    factor.view().trace() = precisions.sum();
    // Columns of length 1 cannot overflow.
    static_cast<void>(
        absorb_batch(factor.view(), MatrixSource<T>(rows_(Eigen::indexing::all, columns))));
    return factor;
  }

  [[nodiscard]] Index place_of(Index j) const {
    return std::find(kept_.begin(), kept_.end(), j) - kept_.begin();
  }

  void update(const Vector<T>& column, T multiple) {
    const Vector<T> scaled = multiple * column;
    kept_columns_.add_product(scaled, column(kept_));
    diagonal_ += scaled.cwiseProduct(column);
    target_ += scaled * column(last_);
  }

  /// Moves feature j to the other side of the tableau, and returns its new column.
  Vector<T> sweep(Index j, const Vector<T>& column, T scale, T multiple, T diagonal) {
    update(column, multiple);
    Vector<T> swept = scale * column;
    swept(j) = diagonal_(j) = diagonal;
    target_(j) = swept(last_);
    peak_(j) = 0;
    kept_columns_.set_row(j, swept(kept_));
    return swept;
  }

  void add(Index j, T variance) {
    kept_columns_.append_column(sweep(j, pruned_column(j), variance, -variance, -variance));
    kept_.push_back(j);
  }

  void prune(Index j, T precision) {
    const Index place = place_of(j);
    const T inverse_variance = -1 / diagonal_(j);
    sweep(j, kept_columns_.column(place), inverse_variance, inverse_variance, precision);
    kept_columns_.remove_column(place);
    kept_[static_cast<std::size_t>(place)] = kept_.back();
    kept_.pop_back();
  }

  [[nodiscard]] Vector<T> pruned_column(Index j) const {
    const Vector<T> coefficients = kept_columns_.row(j);
    Vector<T> residual = rows_.col(j);
    for (Index place = 0; const Index i : kept_) residual -= coefficients(place++) * rows_.col(i);
    Vector<T> column = rows_.transpose() * residual;
    // This is zero but for rounding, which would swamp the products of short residuals.
    const Vector<T> gradient = column(kept_) - coefficients.cwiseQuotient(ratios_(kept_));
    column -= kept_columns_.times(gradient);
    column(kept_) = coefficients;
    column(last_) = target_(j);
    return column;
  }

  const Matrix<T>& rows_;
  Index last_;
  Vector<T> ratios_;
  std::vector<Index> kept_;
  DeferredMatrix<T> kept_columns_;
  Vector<T> diagonal_;
  Vector<T> target_;
  Vector<T> peak_;
  T log_determinant_ = 0;
};

}  // namespace blr::detail
