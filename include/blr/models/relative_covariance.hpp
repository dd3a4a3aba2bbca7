#pragma once

// Rows whose noise has the covariance σ² C. With C = L diag(d) Lᵀ and L unit lower triangular, the
// rows L⁻¹[Φ y] have independent noise and the precision weights 1 / d. The logarithms of those
// weights sum to -log det C, which is the Jacobian that the evidence needs.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "blr/core/access.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/scratch.hpp"
#include "blr/factor/rotations.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/rows/table_reader.hpp"
#include "blr/state/symmetric.hpp"

namespace blr::inline BLR_ABI {

/// What `relative_covariance` returns: a checked and factored matrix, which may serve any number of
/// batches. It has a fixed size, and needs no heap, if the matrix had one.
template <Real Work, int Size>
class RelativeCovariance {
 public:
  template <class Derived>
  explicit RelativeCovariance(const Eigen::EigenBase<Derived>& matrix) {
    constexpr const char* function = "relative_covariance";
    detail::require(function,
                    detail::check_count("the size of the covariance",
                                        std::max(matrix.rows(), matrix.cols()), 0, max_dimension));
    lower_ = detail::symmetric_part<Work, Size>(function, "the covariance", matrix);
    if (size() > 0) lower_ = detail::definite_root(function, lower_).transpose();
    for (Index k = 0; k < size(); ++k) {
      const Work root = lower_(k, k);
      for (Index i = k + 1; i < size(); ++i) lower_(i, k) /= root;
      lower_(k, k) = 1 / (root * root);
      detail::require(function, detail::check_representable("a row's precision", lower_(k, k)));
    }
  }

  /// The number of rows that it is for.
  [[nodiscard]] Index size() const { return lower_.rows(); }

 private:
  friend detail::Access;

  [[nodiscard]] const SquareMatrix<Work, Size>& state() const { return lower_; }

  SquareMatrix<Work, Size> lower_;  // L, with 1 / d on its diagonal
};

/// For `update_batch` and `fit`: the rows' noise has the covariance σ² C. The matrix must be
/// positive definite, and symmetric up to rounding. O(n³), and then O(n² D) for each batch.
template <class Derived>
[[nodiscard]] auto relative_covariance(const Eigen::EigenBase<Derived>& C) {
  return RelativeCovariance<std::common_type_t<typename Derived::Scalar, double>,
                            Derived::RowsAtCompileTime>(C);
}

/// The same from a sequence of rows.
template <Table Rows = std::initializer_list<std::initializer_list<double>>>
requires(!EigenDense<Rows>) [[nodiscard]] auto relative_covariance(const Rows& C) {
  using Given = std::conditional_t<Real<detail::ElementOf<Rows>>, detail::ElementOf<Rows>, double>;
  const auto reader = detail::make_reader(C, false);
  Matrix<Given> matrix(reader.rows(), reader.cols());
  detail::require(
      "relative_covariance",
      reader.read(0, detail::block_at(matrix.data(), matrix.rows(), matrix.cols(), matrix.rows())));
  return relative_covariance(matrix);
}

namespace detail {

/// The rows of a batch, made independent. A small block needs no heap.
template <Real T>
class DecorrelatedRows final : public RowSource<T> {
 public:
  /// The covariance has the size of the batch.
  template <Real Work, int Size>
  DecorrelatedRows(const RowSource<T>& source, Index columns,
                   const RelativeCovariance<Work, Size>& covariance)
      : rows_(source.rows()),
        columns_(columns),
        memory_(rows_ * (columns + 2)),
        values_(memory_.data()) {
    source.read(0, block_at(values_, rows_, columns, rows_), nullptr);
    const auto& factor = state_of(covariance);
    T* const ones = column(columns + 1);
    for (Index i = 0; i < factor.rows(); ++i) {
      ones[i] = 1;
      weights()[i] = static_cast<T>(factor(i, i));
    }
    substitute(factor, ones);
    for (Index j = 0; j < columns; ++j) decorrelate(factor, ones, column(j));
  }

  DecorrelatedRows(const DecorrelatedRows&) = delete;
  DecorrelatedRows& operator=(const DecorrelatedRows&) = delete;

  /// Rows are missing from them if a weight is out of the range of T.
  [[nodiscard]] RowCounts<T> row_counts() const {
    RowCounts<T> counts;
    static_cast<void>(counts.add_valid(weights(), rows_));
    return counts;
  }

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] bool is_weighted() const override { return true; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }

  void read(Index first, Block<T> to, T* to_weights) const override {
    MatrixSource<T>(read_only(block_at(values_, rows_, columns_, rows_)), weights())
        .read(first, to, to_weights);
  }

  /// A few rows go straight to the rotations, since a panel would cost as much as they do.
  [[nodiscard]] bool try_absorb(TriangleView<T> factor, Index /*targets*/) const override {
    constexpr Index few = 6;
    if (rows_ > few) return false;
    T trace = factor.trace();
    for (Index i = 0; i < rows_; ++i) {
      T squares = 0;
      for (Index j = 0; j < columns_; ++j) squares += column(j)[i] * column(j)[i];
      trace += weights()[i] * squares;
      if (!(trace <= max_trace<T> && weights()[i] <= max_trace<T>)) return false;
    }
    factor.trace() = trace;
    Scratch<T, padded_size(max_inline_size + 1)> row(padded_size(columns_));
    for (Index i = 0; i < rows_; ++i) {
      std::fill_n(row.data() + padded_size(columns_) - row_group, row_group, T{0});
      for (Index j = 0; j < columns_; ++j) row.data()[j] = column(j)[i];
      absorb_counted_row<Fastest>(factor, row.data(), 0, weights()[i]);
    }
    return true;
  }

 private:
  [[nodiscard]] T* column(Index j) const { return values_ + j * rows_; }
  [[nodiscard]] T* weights() const { return column(columns_); }

  template <EigenDense Square>
  BLR_INLINE static void substitute(const Square& factor, T* x) {
    for (Index k = 0; k + 1 < factor.rows(); ++k) {
      const T known = x[k];
      for (Index i = k + 1; i < factor.rows(); ++i) x[i] -= static_cast<T>(factor(i, k)) * known;
    }
  }

  // Strong correlations cancel most of a column's offset, and would leave its rounding: a constant
  // column would seem to vary. So the entry of least magnitude goes through as a multiple of ones.
  template <EigenDense Square>
  BLR_INLINE static void decorrelate(const Square& factor, const T* ones, T* x) {
    const Index rows = factor.rows();
    T offset = x[0];
    for (Index i = 1; i < rows; ++i) offset = std::abs(x[i]) < std::abs(offset) ? x[i] : offset;
    for (Index i = 0; i < rows; ++i) x[i] -= offset;
    substitute(factor, x);
    for (Index i = 0; i < rows; ++i) x[i] += offset * ones[i];
  }

  Index rows_;
  Index columns_;
  Scratch<T, 1024> memory_;
  T* values_;  // the columns, then the weights, then L⁻¹1
};

template <class C>
inline constexpr bool is_covariance = false;
template <Real Work, int Size>
inline constexpr bool is_covariance<RelativeCovariance<Work, Size>> = true;

}  // namespace detail
}  // namespace blr
