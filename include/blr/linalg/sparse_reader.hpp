#pragma once

// Reads a user's sparse matrix a few rows at a time, in place.

#include <concepts>

#include "blr/core/containers.hpp"
#include "blr/core/error.hpp"
#include "blr/linalg/block.hpp"
#include "blr/linalg/prefetch.hpp"
#include "blr/linalg/sparse_lines.hpp"

namespace blr::detail {

/// Nothing may be read until `check_indices` has passed.
template <std::destructible Lines>
class SparseReader {
 public:
  using Scalar = typename Lines::Scalar;

  template <EigenSparse X>
  SparseReader(const X& matrix, bool transposed)
      : lines_(lines_of(matrix)),
        rows_(transposed ? matrix.cols() : matrix.rows()),
        columns_(transposed ? matrix.rows() : matrix.cols()),
        by_rows_(lines_.are_rows != transposed) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] static Region region(Index /*first*/, Index /*count*/) { return {}; }

  /// Eigen keeps indices in order, but a map of someone else's arrays may not.
  [[nodiscard]] MaybeFault check_indices(const char* subject) const {
    MaybeFault fault;
    const Index length = by_rows_ ? columns_ : rows_;
    Index last_line = -1;
    Index last_place = -1;
    lines_.visit({0, by_rows_ ? rows_ : columns_}, {0, length}, [&](Index line, Index place, auto) {
      if (line != last_line) last_place = -1;
      if ((place <= last_place || place >= length) && !fault) {
        fault = Fault{Status::out_of_range, subject, std::nullopt,
                      "the stored indices must ascend, without repeats, and lie inside the matrix"}
                    .at(by_rows_ ? line : place, by_rows_ ? place : line);
      }
      last_line = line;
      last_place = place;
    });
    return fault;
  }

  /// Calls `take(row - first, column, value)` for what is stored in `count` rows. The columns of
  /// each row come in ascending order.
  template <std::invocable<Index, Index, Scalar> Take>
  void for_each_entry(Index first, Index count, const Take& take) const {
    const IndexRange rows{first, first + count};
    const IndexRange columns{0, columns_};
    if (by_rows_) {
      lines_.visit(rows, columns, [&](Index i, Index j, Scalar x) { take(i - first, j, x); });
    } else {
      lines_.visit(columns, rows, [&](Index j, Index i, Scalar x) { take(i - first, j, x); });
    }
  }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> to) const {
    to.setZero();
    for_each_entry(first, to.rows(),
                   [&](Index i, Index j, Scalar value) { to(i, j) = static_cast<T>(value); });
    return std::nullopt;
  }

  /// Of a matrix with one column.
  [[nodiscard]] auto dense_column() const {
    auto column = Eigen::Matrix<Scalar, Dynamic, 1>::Zero(rows_).eval();
    for_each_entry(0, rows_, [&](Index i, Index /*j*/, Scalar value) { column(i) = value; });
    return column;
  }

 private:
  Lines lines_;
  Index rows_;
  Index columns_;
  bool by_rows_;
};

template <class Reader>
concept ReadsSparse = requires(const Reader reader) {
  reader.check_indices("");
};

/// A reader of `matrix`, which must outlive it. With `as_column`, a row vector reads as a column.
template <EigenSparse X>
auto make_reader(const X& matrix, bool as_column) {
  return SparseReader<decltype(lines_of(matrix.derived()))>(matrix.derived(),
                                                            as_column && matrix.rows() == 1);
}

}  // namespace blr::detail
