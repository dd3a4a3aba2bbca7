#pragma once

#include <Eigen/Core>
#include <concepts>
#include <type_traits>

#include "blr/core/compiler.hpp"

namespace blr::inline BLR_ABI {

using Index = Eigen::Index;
inline constexpr int Dynamic = Eigen::Dynamic;

/// The most features in a model, and the most points in a joint distribution.
inline constexpr Index max_dimension = 32768;

/// The most features in a WideRegression.
inline constexpr Index max_wide_dimension = Index{1} << 24;

/// The most features in a SparseRegression.
inline constexpr Index max_sparse_dimension = Index{1} << 26;

/// The scalars that a model can have: float, double and long double.
template <class T>
concept Real = std::floating_point<T>;

/// Any built-in number that converts to a model's scalar.
template <class T>
concept Number = std::is_arithmetic_v<T>;

/// The type in which a model keeps its state. Sums in float stop growing after 2^24 rows.
template <Real Scalar>
using Wide = std::common_type_t<Scalar, double>;

namespace detail {

/// In libc++, the long double constants of <numbers> have only the digits of a double.
template <Real T>
inline constexpr T pi_v = static_cast<T>(3.141592653589793238462643383279502884L);
template <Real T>
inline constexpr T sqrt2_v = static_cast<T>(1.414213562373095048801688724209698079L);
template <Real T>
inline constexpr T inv_sqrtpi_v = static_cast<T>(0.564189583547756286948079451560772586L);

/// A lambda or another object of a class. The standard concepts of copying would say more, but
/// take seconds to check on the many lambdas of a program.
template <class T>
concept Class = std::is_class_v<T>;

/// Past this size a D x D object no longer belongs on the stack.
inline constexpr int max_inline_size = 128;

constexpr bool is_inline_size(int size) { return size != Dynamic && size <= max_inline_size; }

constexpr int add_sizes(int a, int b) { return a == Dynamic || b == Dynamic ? Dynamic : a + b; }

constexpr Index round_up(Index value, Index step) { return (value + step - 1) / step * step; }

template <Real Scalar>
constexpr int square_size(int size) {
  // To Eigen, 0 means that there is no limit.
  constexpr Index limit = EIGEN_STACK_ALLOCATION_LIMIT;
  const bool fits =
      is_inline_size(size) && (limit == 0 || Index{size} * size * Index{sizeof(Scalar)} <= limit);
  return fits ? size : Dynamic;
}

}  // namespace detail

// The kernels index these by column, so the order must not follow EIGEN_DEFAULT_TO_ROW_MAJOR.

template <Real Scalar, int Size = Dynamic>
using Vector = Eigen::Matrix<Scalar, Size, 1, Eigen::ColMajor>;

template <Real Scalar>
using Matrix = Eigen::Matrix<Scalar, Dynamic, Dynamic, Eigen::ColMajor>;

/// Of fixed size wherever Eigen allows that.
template <Real Scalar, int Size>
using SquareMatrix = Eigen::Matrix<Scalar, detail::square_size<Scalar>(Size),
                                   detail::square_size<Scalar>(Size), Eigen::ColMajor>;

}  // namespace blr
