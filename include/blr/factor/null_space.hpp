#pragma once

// The directions in which a prior is flat. Its factor A0 = Uᵀ diag(d) U has a zero pivot for each,
// and the columns of U⁻¹ at those pivots are a basis N of the null space. An improper prior has
// unit density on that space, so its normalising constant is the pseudo-determinant
// det⁺ A0 = det NᵀN · Π d over the positive pivots, as in REML.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T, int Size>
class NullSpace {
 public:
  NullSpace() = default;

  /// O(D), unless a flat direction mixes several weights: then O(D³).
  NullSpace(ConstTriangleView<T> prior, Index features) {
    for (Index j = 0; j < features; ++j) {
      if (prior.pivots()[j] != 0) continue;
      for (Index i = dimension_ < j ? 0 : j; i < j; ++i) {
        is_oblique_ = is_oblique_ || prior.row(i)[j] != 0;
      }
      ++dimension_;
      columns_ = j + 1;
    }
    if (is_oblique_) log_gram_determinant_ = log_row_volume(prior);
  }

  [[nodiscard]] Index dimension() const { return dimension_; }

  /// The flat directions involve only this many leading weights.
  [[nodiscard]] Index columns() const { return columns_; }

  /// Lets the flat directions involve any of the weights.
  void spread(Index features) {
    if (dimension_ > 0) columns_ = features;
  }

  /// log det NᵀN.
  [[nodiscard]] T log_gram_determinant() const { return log_gram_determinant_; }

  /// Whether the factor of the prior and `rows` rows of Scalar has full rank on the null space.
  template <Real Scalar>
  [[nodiscard]] bool is_determined_by(ConstTriangleView<T> factor, Index rows) const {
    if (dimension_ == 0) return true;
    // An oblique null space is known only as well as the entries of the user's matrix are.
    return rows >= dimension_ &&
           has_full_rank<Scalar, T>(factor, columns_, std::max(rows, columns_)) &&
           (!is_oblique_ || independence(factor, 0, columns_) > epsilon_v<T>);
  }

  /// log det QᵀA Q for an orthonormal basis Q of the null space: the data's information there.
  /// Evidences compare only between models that agree on it.
  [[nodiscard]] T log_information(ConstTriangleView<T> prior, ConstTriangleView<T> factor) const {
    Matrix<T> basis = Matrix<T>::Zero(columns_, dimension_);
    for (Index j = 0, k = 0; j < columns_; ++j) {
      if (prior.pivots()[j] != 0) continue;
      basis(j, k) = 1;
      solve_backward(prior, &basis(0, k++), columns_);
    }
    Triangle<T> projected(dimension_ + 1);
    RowBuffer<T> row(dimension_ + 1);
    for (Index i = 0; i < columns_; ++i) {
      for (Index k = 0; k < dimension_; ++k) {
        row.values()[k] =
            basis(i, k) + factor.tail(i, columns_).dot(basis.col(k).tail(columns_ - i - 1));
      }
      static_cast<void>(absorb_row(projected.view(), row.values(), row.work(), factor.pivots()[i]));
    }
    return log_pivot_product<T>(projected.view(), dimension_) - log_gram_determinant_;
  }

 private:
  // det NᵀN = det V Vᵀ for the rows V of U at the positive pivots, which needs no heap.
  [[nodiscard]] BLR_COLD T log_row_volume(ConstTriangleView<T> prior) const {
    Triangle<T, add_sizes(Size, 1)> products(Size == Dynamic ? columns_ + 1 : prior.size());
    RowBuffer<T, add_sizes(Size, 1)> column(prior.size());
    std::fill_n(column.values(), prior.size(), T{0});
    for (Index j = 0; j < columns_; ++j) {
      for (Index i = 0; i < j; ++i) column.values()[i] = prior.row(i)[j];
      column.values()[j] = prior.pivots()[j] == 0 ? 0 : 1;
      static_cast<void>(absorb_row(products.view(), column.values(), column.work(), T{1}));
    }
    return log_pivot_product<T>(products.view(), columns_);
  }

  Index dimension_ = 0;
  Index columns_ = 0;
  bool is_oblique_ = false;  // not spanned by coordinate axes
  T log_gram_determinant_ = 0;
};

}  // namespace blr::detail
