#pragma once

// The containers in which users keep numbers, and one way to read them all.

#include <ranges>
#include <type_traits>
#include <utility>

#include "blr/core/coefficients.hpp"
#include "blr/core/error.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class Derived>
void takes_dense(const Eigen::DenseBase<Derived>&);

template <class Derived>
void takes_sparse(const Eigen::SparseMatrixBase<Derived>&);

template <class T>
concept EigenSparse = requires(const T& value) {
  takes_sparse(value);
};

template <class T>
concept SparseVector = EigenSparse<T> && static_cast<bool>(T::IsVectorAtCompileTime);

/// A variable, since GCC would expand these large concepts anew for every constrained declaration.
template <class T>
inline constexpr bool is_sequence =
    std::ranges::random_access_range<const T>&& std::ranges::sized_range<const T>;

}  // namespace detail

template <class T>
concept EigenDense = requires(const T& value) {
  detail::takes_dense(value);
};

template <class T>
concept Sequence = detail::is_sequence<T>;

/// An Eigen vector or expression, or a std::vector, std::array, std::span or the like of numbers.
template <class T>
concept Numbers = EigenDense<T> ||(Sequence<T>&& Number<std::ranges::range_value_t<const T>> &&
                                   !std::same_as<std::ranges::range_value_t<const T>, char>);

/// Rows of numbers: an Eigen matrix or expression, a sequence of rows, or one column.
template <class T>
concept Table = Numbers<T> ||(Sequence<T>&& Numbers<std::ranges::range_value_t<const T>>);

namespace detail {

/// The numbers as an Eigen matrix expression that refers to them, and whose blocks and other views
/// can be trusted.
template <Numbers T>
// NOLINTNEXTLINE(readability-const-return-type): Eigen makes its expressions const.
BLR_INLINE decltype(auto) as_eigen(const T& values) {
  if constexpr (EigenDense<T>) {
    using Derived = std::remove_cvref_t<decltype(values.derived())>;
    if constexpr (has_doubtful_strides<Derived>()) {
      using Plain = Eigen::Matrix<typename T::Scalar, T::RowsAtCompileTime, T::ColsAtCompileTime>;
      return Plain::NullaryExpr(values.rows(), values.cols(), coefficients_of(values));
    } else if constexpr (std::derived_from<Derived, Eigen::MatrixBase<Derived>>) {
      return values.derived();
    } else {
      return values.derived().matrix();
    }
  } else {
    using Value = std::ranges::range_value_t<const T>;
    using Column = Eigen::Matrix<Value, Dynamic, 1>;
    const auto size = static_cast<Index>(std::ranges::size(values));
    if constexpr (std::ranges::contiguous_range<const T>) {
      return Eigen::Map<const Column>(std::ranges::data(values), size);
    } else {
      return Column::NullaryExpr(
          size, [first = std::ranges::begin(values)](Index i) -> Value { return first[i]; });
    }
  }
}

template <class T>
concept AnyTable = Table<T> || EigenSparse<T>;

template <AnyTable T>
constexpr auto element_of() {
  if constexpr (EigenDense<T> || EigenSparse<T>) {
    return typename T::Scalar{};
  } else if constexpr (Numbers<T>) {
    return std::ranges::range_value_t<const T>{};
  } else {
    return element_of<std::ranges::range_value_t<const T>>();
  }
}

/// The type of the numbers in a table.
template <AnyTable T>
using ElementOf = decltype(element_of<T>());

template <Numbers T>
BLR_INLINE MaybeFault check_is_vector(const char* subject, const T& values) {
  const auto& matrix = as_eigen(values);
  if (matrix.rows() <= 1 || matrix.cols() <= 1) return std::nullopt;
  return Fault{Status::size_mismatch, subject, std::nullopt,
               " must be a vector, but the number of its columns is",
               static_cast<long double>(matrix.cols())};
}

/// Whether reading the numbers runs no code of the user's, or only code that is thread-safe.
template <Table T>
constexpr bool is_thread_safe_table() {
  if constexpr (EigenDense<T>) {
    return decltype(coefficients_of(std::declval<const T&>()))::thread_safe;
  } else if constexpr (Numbers<T>) {
    return ThreadSafeRange<T>;
  } else {
    return ThreadSafeRange<T> && is_thread_safe_table<std::ranges::range_value_t<const T>>();
  }
}

/// Copies a row or a column of numbers to `to`.
template <Numbers T, Number To>
BLR_INLINE void copy_vector(const T& values, To* to) {
  const auto& matrix = as_eigen(values);
  using Source = std::remove_cvref_t<decltype(matrix)>;
  constexpr int rows = Source::RowsAtCompileTime;
  constexpr int columns = Source::ColsAtCompileTime;
  Eigen::Map<Eigen::Matrix<To, rows, columns>>(to, matrix.rows(), matrix.cols()) =
      matrix.template cast<To>();
}

/// A temporary matrix in another scalar. It is moved if it has that one.
template <Real Scalar, EigenDense Values>
auto narrowed(Values&& values) {
  if constexpr (std::same_as<Scalar, typename Values::Scalar>) {
    return std::forward<Values>(values);
  } else {
    return values.template cast<Scalar>().eval();
  }
}

}  // namespace detail
}  // namespace blr
