#pragma once

// Reads a user's sparse matrix a few rows at a time, in place. An expression has no random access
// to its rows, so it is evaluated first, to a sparse matrix.

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "blr/core/block.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/error.hpp"
#include "blr/rows/sparse_lines.hpp"
#include "blr/simd/prefetch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Nothing may be read until `check_indices` has passed.
template <std::destructible Lines>
class SparseReader {
 public:
  using Scalar = typename Lines::Scalar;
  static constexpr bool thread_safe = true;

  /// `owner` keeps the arrays of `lines` alive, where the user does not.
  SparseReader(const Lines& lines, Index rows, Index columns, bool transposed,
               const MaybeFault& fault, std::shared_ptr<const void> owner = {})
      : lines_(lines),
        rows_(transposed ? columns : rows),
        columns_(transposed ? rows : columns),
        by_rows_(lines.are_rows != transposed),
        fault_(fault),
        owner_(std::move(owner)) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] static Region region(Index /*first*/, Index /*count*/) { return {}; }

  [[nodiscard]] MaybeFault check_indices(const char* subject) const {
    MaybeFault fault = fault_;
    if (fault) fault->subject = subject;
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
  MaybeFault fault_;
  std::shared_ptr<const void> owner_;
};

template <class Reader>
concept ReadsSparse = requires(const Reader reader) {
  reader.check_indices("");
};

/// A reader of `matrix`, which must outlive it. With `as_column`, a row vector reads as a column.
template <EigenSparse X>
auto make_reader(const X& matrix, bool as_column) {
  using Derived = std::remove_cvref_t<decltype(matrix.derived())>;
  const bool transposed = as_column && matrix.rows() == 1;
  const MaybeFault fault = check_stored_indices("", matrix.derived());
  if constexpr (is_stored<Derived>) {
    return SparseReader(lines_of(matrix.derived()), matrix.rows(), matrix.cols(), transposed,
                        fault);
  } else {
    const auto copy = std::make_shared<typename Derived::PlainObject>(matrix.rows(), matrix.cols());
    if (!fault) *copy = matrix.derived();
    return SparseReader(lines_of(*copy), matrix.rows(), matrix.cols(), transposed,
                        fault ? fault : check_stored_indices("", *copy), copy);
  }
}

}  // namespace blr::detail
