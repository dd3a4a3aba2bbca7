#pragma once

// Reads a user's table a few rows at a time, in place: no batch is ever copied whole.

#include <algorithm>
#include <array>
#include <ranges>
#include <type_traits>
#include <utility>

#include "blr/core/block.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/prefetch.hpp"
#include "blr/simd/transpose.hpp"

namespace blr::inline BLR_ABI::detail {

/// Loads come four at a time, so that the compiler can join them into wide stores.
template <Number Value, Real T>
void gather_values(const Value* from, Index step, T* to, Index count) {
  constexpr int group = 4;
  Index i = 0;
  for (; i + group <= count; i += group) {
    std::array<T, group> values;
    unrolled<group>([&](auto k)
                        BLR_INLINE_LAMBDA { values[k] = static_cast<T>(from[(i + k) * step]); });
    unrolled<group>([&](auto k) BLR_INLINE_LAMBDA { to[i + k] = values[k]; });
  }
  for (; i < count; ++i) to[i] = static_cast<T>(from[i * step]);
}

/// Numbers in memory, in any layout. All matrices, blocks, maps and arrays share this reader.
template <Number Value>
class StridedReader {
 public:
  using Scalar = Value;
  static constexpr bool thread_safe = true;

  StridedReader(const Value* data, Index rows, Index columns, Index row_step, Index column_step)
      : data_(data),
        rows_(rows),
        columns_(columns),
        row_step_(row_step),
        column_step_(column_step) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] Value operator()(Index i, Index j) const { return column(j)[i * row_step_]; }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> to) const {
    const Value* start = data_ + first * row_step_;
    if (to.rows() < row_group) {
      for (Index i = 0; i < to.rows(); ++i) {
        for (Index j = 0; j < columns_; ++j) {
          to(i, j) = static_cast<T>(start[i * row_step_ + j * column_step_]);
        }
      }
      return std::nullopt;
    }
    if constexpr (std::same_as<T, Value>) {
      if (row_step_ == 1) {
        for (Index j = 0; j < columns_; ++j) {
          std::copy_n(start + j * column_step_, to.rows(), &to(0, j));
        }
        return std::nullopt;
      }
      if (column_step_ == 1 && columns_ >= 4) {
        transpose(start, row_step_, to.data(), to.outerStride(), to.rows(), columns_);
        return std::nullopt;
      }
      if (column_step_ == 1 && row_step_ == columns_ && columns_ > 1 &&
          to.rows() >= 2 * row_group) {
        deinterleave(start, to.data(), to.outerStride(), to.rows(), columns_);
        return std::nullopt;
      }
    }
    for (Index j = 0; j < columns_; ++j) {
      gather_values(start + j * column_step_, row_step_, &to(0, j), to.rows());
    }
    return std::nullopt;
  }

  [[nodiscard]] Index row_step() const { return row_step_; }
  [[nodiscard]] const Value* column(Index j) const { return data_ + j * column_step_; }

  [[nodiscard]] StridedReader middle_columns(Index first, Index count) const {
    return {column(first), rows_, count, row_step_, column_step_};
  }

  /// The memory that `read` would touch, where it is dense.
  [[nodiscard]] Region region(Index first, Index count) const {
    constexpr Index bytes = sizeof(Value);
    const auto* start = reinterpret_cast<const char*>(data_ + first * row_step_);
    if (row_step_ == 1) return {start, count * bytes, columns_, column_step_ * bytes};
    if (column_step_ != 1) return {};
    if (row_step_ == columns_) return {start, count * columns_ * bytes, 1, 0};
    return {start, columns_ * bytes, count, row_step_ * bytes};
  }

 private:
  const Value* data_;
  Index rows_;
  Index columns_;
  Index row_step_;
  Index column_step_;
};

/// Numbers with no memory of their own, or none whose strides can be trusted.
template <std::invocable<Index, Index> At>
class ExpressionReader {
 public:
  using Scalar = std::invoke_result_t<const At&, Index, Index>;
  static constexpr bool thread_safe = At::thread_safe;

  ExpressionReader(At at, Index rows, Index columns, bool transposed)
      : at_(std::move(at)), rows_(rows), columns_(columns), transposed_(transposed) {}

  [[nodiscard]] Index rows() const { return transposed_ ? columns_ : rows_; }
  [[nodiscard]] Index cols() const { return transposed_ ? rows_ : columns_; }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> to) const {
    for (Index j = 0; j < to.cols(); ++j) {
      for (Index i = 0; i < to.rows(); ++i) {
        to(i, j) = static_cast<T>(transposed_ ? at_(j, first + i) : at_(first + i, j));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] static Region region(Index /*first*/, Index /*count*/) { return {}; }

 private:
  At at_;
  Index rows_;
  Index columns_;
  bool transposed_;
};

/// A sequence of vectors, one for each row.
template <Sequence Rows>
class NestedReader {
 public:
  using Scalar = ElementOf<Rows>;
  static constexpr bool thread_safe = is_thread_safe_table<Rows>();

  explicit NestedReader(const Rows& rows) : rows_(rows) {}

  [[nodiscard]] Index rows() const { return static_cast<Index>(std::ranges::size(rows_)); }
  [[nodiscard]] Index cols() const {
    return rows() == 0 ? 0 : as_eigen(*std::ranges::begin(rows_)).size();
  }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> to) const {
    for (Index i = 0; i < to.rows(); ++i) {
      const auto& element = std::ranges::begin(rows_)[first + i];
      const auto& row = as_eigen(element);
      MaybeFault fault = check_is_vector("X", row);
      if (!fault) {
        fault =
            check_size("the size of X", row.size(), "it must equal the size of X(0),", to.cols());
      }
      if (fault) return fault->at(first + i);
      to.row(i) = row.reshaped(1, to.cols()).template cast<T>();
    }
    return std::nullopt;
  }

  [[nodiscard]] static Region region(Index /*first*/, Index /*count*/) { return {}; }

 private:
  const Rows& rows_;
};

/// A reader of `table`, which must outlive it. With `as_column`, a row vector reads as a column.
template <Table T>
auto make_reader(const T& table, [[maybe_unused]] bool as_column) {
  if constexpr (!Numbers<T>) {
    return NestedReader<T>(table);
  } else if constexpr (EigenDense<T>) {
    const auto& matrix = table.derived();
    const bool transposed = as_column && matrix.rows() == 1;
    if constexpr (has_strides<std::remove_cvref_t<decltype(matrix)>>) {
      using Strided = StridedReader<std::remove_const_t<typename T::Scalar>>;
      return transposed ? Strided(matrix.data(), matrix.cols(), 1, matrix.colStride(), 1)
                        : Strided(matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride(),
                                  matrix.colStride());
    } else {
      return ExpressionReader(coefficients_of(matrix), matrix.rows(), matrix.cols(), transposed);
    }
  } else if constexpr (std::ranges::contiguous_range<const T>) {
    return make_reader(as_eigen(table), as_column);
  } else {
    const auto at = [first = std::ranges::begin(table)](Index i, Index /*j*/) -> ElementOf<T> {
      return first[i];
    };
    return ExpressionReader(from_operands<ThreadSafeRange<T>>(at),
                            static_cast<Index>(std::ranges::size(table)), 1, false);
  }
}

template <Table T>
using ReaderOf = decltype(make_reader(std::declval<const T&>(), false));

}  // namespace blr::detail
