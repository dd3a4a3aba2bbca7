#pragma once

#include <utility>

#include "blr/batch/dense/product.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// A matrix that takes many rank-one updates. They wait and go in as one product, because one at a
/// time they would be limited by memory.
template <Real T>
class DeferredMatrix {
  static constexpr Index depth = 32;

 public:
  DeferredMatrix(Index rows, Index most_columns)
      : base_(rows, most_columns), left_(rows, depth), right_(depth, most_columns) {}

  /// Starts again with this many columns, for the caller to fill.
  [[nodiscard]] auto restart(Index columns) {
    columns_ = columns;
    waiting_ = 0;
    return base_.leftCols(columns);
  }

  [[nodiscard]] Vector<T> column(Index j) const { return base_.col(j) + left() * right().col(j); }

  [[nodiscard]] Vector<T> row(Index i) const {
    return base_.row(i).head(columns_).transpose() +
           right().transpose() * left().row(i).transpose();
  }

  [[nodiscard]] Vector<T> times(const Vector<T>& x) const {
    return base_.leftCols(columns_) * x + left() * Vector<T>(right() * x);
  }

  /// Adds u vᵀ.
  void add_product(const Vector<T>& u, const Vector<T>& v) {
    if (waiting_ == depth) {
      multiply_add(base_.leftCols(columns_), left(), right());
      waiting_ = 0;
    }
    left_.col(waiting_) = u;
    right_.row(waiting_++).head(columns_) = v;
  }

  void set_row(Index i, const Vector<T>& values) {
    base_.row(i).head(columns_) = values;
    left_.row(i).setZero();
  }

  void append_column(const Vector<T>& values) {
    base_.col(columns_) = values;
    right_.col(columns_++).setZero();
  }

  /// The last column takes its place.
  void remove_column(Index j) {
    base_.col(j) = base_.col(--columns_);
    right_.col(j).head(waiting_) = right_.col(columns_).head(waiting_);
  }

 private:
  [[nodiscard]] auto left() const { return left_.leftCols(waiting_); }
  [[nodiscard]] auto right() const { return right_.topLeftCorner(waiting_, columns_); }

  Matrix<T> base_;
  Matrix<T> left_;
  Matrix<T> right_;
  Index columns_ = 0;
  Index waiting_ = 0;
};

}  // namespace blr::detail
