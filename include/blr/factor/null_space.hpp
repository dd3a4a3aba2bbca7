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
#include "blr/factor/dependent_columns.hpp"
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
  [[nodiscard]] bool is_determined_by(ConstTriangleView<T> prior, ConstTriangleView<T> factor,
                                      Index rows) const {
    if (dimension_ == 0) return true;
    if (rows < dimension_) return false;
    // An oblique null space is known only as well as the entries of the user's matrix are.
    if (has_full_rank<Scalar, T>(factor, columns_, std::max(rows, columns_)) &&
        (!is_oblique_ || independence(factor, 0, columns_) > epsilon_v<T>)) {
      return true;
    }
    if constexpr (Size == Dynamic) {
      return is_oblique_ && is_each_determined(prior, factor, rows, epsilon_v<Scalar>);
    } else {
      return false;
    }
  }

  /// log det QᵀA Q for an orthonormal basis Q of the null space: the data's information there.
  /// Evidences compare only between models that agree on it.
  [[nodiscard]] T log_information(ConstTriangleView<T> prior, ConstTriangleView<T> factor) const {
    return log_pivot_product<T>(project(factor, basis_of(prior)).view(), dimension_) -
           log_gram_determinant_;
  }

 private:
  [[nodiscard]] Matrix<T> basis_of(ConstTriangleView<T> prior) const {
    Matrix<T> basis = Matrix<T>::Zero(columns_, dimension_);
    for (Index j = 0, k = 0; j < columns_; ++j) {
      if (prior.pivots()[j] != 0) continue;
      basis(j, k) = 1;
      solve_backward(prior, &basis(0, k++), j + 1);
    }
    return basis;
  }

  /// The factor of NᵀA N.
  [[nodiscard]] Triangle<T> project(ConstTriangleView<T> factor, const Matrix<T>& basis) const {
    Triangle<T> projected(dimension_ + 1);
    RowBuffer<T> row(dimension_ + 1);
    for (Index i = 0; i < columns_; ++i) {
      for (Index k = 0; k < dimension_; ++k) {
        row.values()[k] =
            basis(i, k) + factor.tail(i, columns_).dot(basis.col(k).tail(columns_ - i - 1));
      }
      static_cast<void>(absorb_row(projected.view(), row.values(), row.work(), factor.pivots()[i]));
    }
    return projected;
  }

  // A stiff penalty, or a timestamp beside the intercept, makes A ill-conditioned although the data
  // determine every flat direction. So each is compared with its own rounding, given the others.
  [[nodiscard]] BLR_COLD bool is_each_determined(ConstTriangleView<T> prior,
                                                 ConstTriangleView<T> factor, Index rows,
                                                 T given_epsilon) const {
    const T arithmetic = 8 * epsilon_v<T> * std::sqrt(static_cast<T>(rows + columns_));
    const Matrix<T> basis = basis_of(prior);
    const Triangle<T> projected = project(factor, basis);
    const Vector<T> wholes = column_lengths(factor, 0, columns_);
    const Vector<T> penalties = column_lengths(prior, 0, columns_);
    for (Index k = 0; k < dimension_; ++k) {
      T whole = 0;
      T data = 0;
      Index weights = 0;
      for (Index j = 0; j < columns_; ++j) {
        const T share = basis(j, k) * basis(j, k);
        whole += share * wholes(j) * wholes(j);
        data += share * std::max((wholes(j) - penalties(j)) * (wholes(j) + penalties(j)), T{0});
        weights += share > 0 ? 1 : 0;
      }
      const T given = std::max(2 * given_epsilon, weights > 1 ? std::sqrt(epsilon_v<T>) : 0);
      const T rounding = std::max(arithmetic * std::sqrt(whole), given * std::sqrt(data));
      if (!(length_given_others(projected.view(), k, dimension_) > rounding)) return false;
    }
    return true;
  }

  // det NᵀN = det V Vᵀ for the rows V of U at the positive pivots, which needs no heap.
  [[nodiscard]] BLR_COLD T log_row_volume(ConstTriangleView<T> prior) const {
    Triangle<T, add_sizes(Size, 1)> products(Size == Dynamic ? columns_ + 1 : prior.size());
    RowBuffer<T, add_sizes(Size, 1)> column(prior.size());
    for (Index j = 0; j < columns_; ++j) {
      // To skip the leading zeros makes a block-diagonal prior cost O(D²).
      Index first = 0;
      while (first < j && prior.row(first)[j] == 0) ++first;
      std::fill_n(column.work(), padded_size(prior.size()), T{0});
      for (Index i = first; i < j; ++i) column.work()[i] = prior.row(i)[j];
      column.work()[j] = prior.pivots()[j] == 0 ? 0 : 1;
      absorb_counted_row<Fastest>(products.view(), column.work(), first & -row_group, T{1});
    }
    return log_pivot_product<T>(products.view(), columns_);
  }

  Index dimension_ = 0;
  Index columns_ = 0;
  bool is_oblique_ = false;  // not spanned by coordinate axes
  T log_gram_determinant_ = 0;
};

}  // namespace blr::detail
