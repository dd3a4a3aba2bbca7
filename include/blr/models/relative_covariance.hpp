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

  [[nodiscard]] ConstBlock<Work> state() const {
    return detail::block_at(lower_.data(), size(), size(), size());
  }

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
class DecorrelatedRows {
 public:
  /// `factor` is that of a RelativeCovariance of the batch's size.
  template <Real Work>
  DecorrelatedRows(const RowSource<T>& source, Index columns, ConstBlock<Work> factor)
      : rows_(source.rows()), columns_(columns), memory_(rows_ * (columns + 2)) {
    source.read(0, block_at(column(0), rows_, columns, rows_), nullptr);
    // The column after the last becomes L⁻¹1, and the next one holds the weights.
    T* const ones = column(columns);
    std::fill_n(ones, rows_, T{1});
    substitute(factor, ones);
    for (Index j = 0; j < columns; ++j) decorrelate(factor, ones, column(j));
    for (Index i = 0; i < rows_; ++i) column(columns + 1)[i] = static_cast<T>(factor(i, i));
    is_valid_ = counts_.add_valid(column(columns + 1), rows_) == rows_ && counts_.count() == rows_;
  }

  /// False if a weight is out of the range of T.
  [[nodiscard]] bool is_valid() const { return is_valid_; }
  [[nodiscard]] const RowCounts<T>& row_counts() const { return counts_; }
  [[nodiscard]] MatrixSource<T> source() {
    return {read_only(block_at(column(0), rows_, columns_, rows_)), column(columns_ + 1)};
  }

 private:
  T* column(Index j) { return memory_.data() + j * rows_; }

  template <Real Work>
  void substitute(const ConstBlock<Work>& factor, T* x) const {
    for (Index k = 0; k + 1 < rows_; ++k) {
      const Work* const below = factor.data() + k * rows_;
      const T known = x[k];
      if (known == 0) continue;
      for (Index i = k + 1; i < rows_; ++i) x[i] -= static_cast<T>(below[i]) * known;
    }
  }

  // Strong correlations cancel most of a column's offset, and would leave its rounding: a constant
  // column would seem to vary. So the entry of least magnitude goes through as a multiple of ones.
  template <Real Work>
  void decorrelate(const ConstBlock<Work>& factor, const T* ones, T* x) const {
    const T offset =
        *std::min_element(x, x + rows_, [](T a, T b) { return std::abs(a) < std::abs(b); });
    for (Index i = 0; i < rows_; ++i) x[i] -= offset;
    substitute(factor, x);
    for (Index i = 0; i < rows_; ++i) x[i] += offset * ones[i];
  }

  Index rows_;
  Index columns_;
  Scratch<T, 1024> memory_;
  RowCounts<T> counts_;
  bool is_valid_ = false;
};

template <class C>
inline constexpr bool is_covariance = false;
template <Real Work, int Size>
inline constexpr bool is_covariance<RelativeCovariance<Work, Size>> = true;

}  // namespace detail
}  // namespace blr
