#pragma once

// The rounding error of a wide model. Entry j of a row z = Q c has a squared error of about ε² Σ
// Q(j, k)² c(k)². That matters only for features that exceed the prior's scale by some 1e13, and
// only if the rows are rank-deficient in them, as with two equal columns. Rounding error and data
// then cannot be told apart, so the rows or the query are refused.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "blr/batch/dense/product.hpp"
#include "blr/batch/dense/projection.hpp"
#include "blr/core/error.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/state/wide/coordinates.hpp"
#include "blr/state/wide/prior_whitening.hpp"
#include "blr/state/wide/row_space.hpp"

namespace blr::inline BLR_ABI::detail {

/// The largest share of a variance that may be rounding, in an answer that is given.
inline constexpr double max_rounding_share = 0.01;

inline constexpr const char* rounding_remedy =
    "centre the inputs, or use a flat intercept or a narrower prior";

inline constexpr Fault dependent_rows{
    Status::digits_lost,
    "the rows are linearly dependent to within rounding error, which dominates the prior",
    std::nullopt, rounding_remedy};

/// Refuses rows whose dropped parts would be significant against the prior, if all `count` rows
/// were like them.
template <Real T>
MaybeFault check_dropped(const CoordinateRows<T>& rows, const PriorWhitening<T>& whitening,
                         const RowSpace<T>& space, std::int64_t count) {
  const T most = rows.dropped.cwiseProduct(rows.weights).maxCoeff();
  const bool shows = most / whitening.ridge * static_cast<T>(count) > T{max_rounding_share};
  return shows && !space.is_complete() ? MaybeFault(dependent_rows) : std::nullopt;
}

/// The rounding error of the inner factor's rows, which stand for the data, in the features that
/// are large enough for it to matter. It costs O(1), and O(rank · D) for each such feature.
template <Real T>
class RowRounding {
 public:
  RowRounding(const PriorWhitening<T>& whitening, const RowSpace<T>& space,
              ConstTriangleView<T> factor)
      : ridge_(whitening.ridge), space_(space), factor_(factor) {
    constexpr T unit = epsilon_v<T> * epsilon_v<T>;
    if (!(margin * unit * factor.trace() > ridge_)) return;
    const Matrix<T> squares = unit * dense_root(factor, factor.size() - 1).cwiseAbs2();
    Vector<T> totals = Vector<T>::Zero(space.size());
    for (Index k = 0; k < space.rank(); ++k) {
      totals += squares.col(whitening.intercepts() + k).sum() * space.vectors().col(k).cwiseAbs2();
    }
    for (Index j = 0; j < space.size(); ++j) {
      if (margin * totals(j) > ridge_) features_.push_back(j);
    }
    axes_.setZero(static_cast<Index>(features_.size()), squares.cols());
    for (Index i = 0; const Index j : features_) {
      axes_.row(i++).tail(space.rank()) = space.vectors().row(j);
    }
    if (features_.empty()) return;
    const Matrix<T> shares = axes_.cwiseAbs2();
    errors_ = multiply(squares, shares.transpose());
    along_ = multiply(errors_, shares);
  }

  /// Refuses a pivot of the size of an earlier row's rounding along its direction.
  [[nodiscard]] MaybeFault check_pivots() const {
    for (Index k = 0; k < along_.cols(); ++k) {
      for (Index i = 0; i < k; ++i) {
        if (inherits(k, i) && margin * along_(i, k) >= factor_.pivots()[k]) return dependent_rows;
      }
    }
    return std::nullopt;
  }

  /// For each row of the factor, the variance over σ² of its rounding times the weights: in column
  /// 0 from inside the span, and in column 1 from outside it. Empty if no rounding shows.
  [[nodiscard]] Matrix<T> variances() const {
    if (features_.empty()) return {};
    Matrix<T> of_weights(axes_.rows(), 2);
    of_weights.col(0) =
        project_jointly(factor_, MatrixSource<T>(axes_), T{1}).root.rowwise().squaredNorm();
    for (Index i = 0; i < axes_.rows(); ++i) {
      T uncovered = 1 - axes_.row(i).squaredNorm();
      // That subtraction cancels for at most `rank` features.
      if (margin * uncovered < 1) {
        Vector<T> axis = Vector<T>::Unit(space_.size(), features_.data()[i]);
        static_cast<void>(split_vector(space_, axis));
        uncovered = axis.squaredNorm();
      }
      of_weights(i, 1) = uncovered / ridge_;
    }
    const Matrix<T> own = multiply(errors_, of_weights);
    Matrix<T> sums = own;
    for (Index k = 0; k < own.rows(); ++k) {
      for (Index i = 0; i < k; ++i) {
        if (inherits(k, i)) sums.row(k) += own.row(i);
      }
    }
    return sums;
  }

 private:
  // In squares. A remainder joins the basis from 16 ε on, and later rows magnify it.
  static constexpr T margin = 64 * 64;

  // Row k is the data after row i was eliminated, so it inherits that row's rounding error. A pivot
  // far below that error is unaffected by it, as beside a row of huge weight.
  [[nodiscard]] bool inherits(Index k, Index i) const {
    return along_(i, k) <= (1 << 20) * factor_.pivots()[k];
  }

  T ridge_;
  const RowSpace<T>& space_;
  ConstTriangleView<T> factor_;
  std::vector<Index> features_;
  Matrix<T> axes_;    // their rows of the basis
  Matrix<T> errors_;  // squared, with a row for each of the factor's and a column for each of them
  Matrix<T> along_;   // the same, with a column for each direction of the basis
};

/// Refuses a point whose variance may be rounding error. That variance is |root|² + `outside`, and
/// would gain `dropped` if the remainder that was dropped as rounding were real. The point inherits
/// the `RowRounding::variances` of each row of the factor by its entry of `root`.
template <Real T>
MaybeFault check_resolved(Index point, const Vector<T>& root, T outside, T dropped,
                          const Matrix<T>& rounding) {
  T error = dropped;
  if (rounding.size() > 0) {
    // Its product with the true part is of the first order, so it counts for more.
    constexpr T weight = 10;
    error += weight * (root.cwiseAbs2().dot(rounding.col(0)) +
                       std::min(outside, root.cwiseAbs2().dot(rounding.col(1))));
  }
  if (!(error > T{max_rounding_share} * (root.squaredNorm() + outside))) return std::nullopt;
  const Fault fault{Status::digits_lost,
                    "rounding error dominates the prior in the variance at point", std::nullopt,
                    rounding_remedy};
  return fault.at(point);
}

}  // namespace blr::detail
