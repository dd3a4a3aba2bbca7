#pragma once

// Which columns of a factor are linearly dependent, for the message of a rank-deficient design.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// The lengths of the first `count` columns of the root, from row `first` down. O(count²).
template <Real T>
Vector<T> column_lengths(ConstTriangleView<T> factor, Index first, Index count) {
  Vector<T> squares = Vector<T>::Zero(count);
  for (Index i = first; i < count; ++i) {
    if (factor.is_exact(i)) continue;
    const T pivot = factor.pivots()[i];
    squares(i) += pivot;
    if (i >= factor.height()) continue;
    const T* const row = factor.row(i);
    for (Index j = i + 1; j < count; ++j) squares(j) += pivot * row[j] * row[j];
  }
  return squares.cwiseSqrt();
}

/// The length of what is left of column k, given the others among the first `count`.
template <Real T>
T length_given_others(ConstTriangleView<T> factor, Index k, Index count) {
  Vector<T> x = Vector<T>::Unit(count, k);
  T inverse = 0;
  for (Index i = k; i < count; ++i) {
    inverse += x(i) * x(i) / factor.pivots()[i];
    add_scaled(x.data() + i + 1, -x(i), factor.row(i) + i + 1, count - i - 1);
  }
  return 1 / std::sqrt(inverse);
}

/// The first column that depends on those before it, to within `level` of the lengths involved. It
/// comes last, after the columns that it depends on. Empty if there is none. Units do not matter.
template <Real T>
std::vector<Index> first_dependent_set(ConstTriangleView<T> factor, Index count, T level) {
  constexpr T plainly_independent = 1e-3;
  constexpr T margin = 16;
  const Vector<T> lengths = column_lengths(factor, 0, count);
  Vector<T> coefficients(count);
  for (Index j = 0; j < count; ++j) {
    const T left = std::sqrt(factor.pivots()[j]);
    if (left > plainly_independent * lengths(j)) continue;
    regress(factor, j, coefficients.data(), j);
    T involved = lengths(j);
    for (Index k = 0; k < j; ++k) involved = std::hypot(involved, coefficients(k) * lengths(k));
    if (left > level * involved) continue;
    const T rounding = margin * (left + epsilon_v<T> * involved);
    std::vector<Index> columns;
    for (Index k = 0; k < j; ++k) {
      const T size = std::abs(coefficients(k));
      if (size * lengths(k) > rounding && size * length_given_others(factor, k, j) > rounding) {
        columns.push_back(k);
      }
    }
    // Among columns that are all nearly dependent, such as high powers, none stands out.
    if (columns.empty() && lengths(j) > 0) {
      for (Index k = 0; k < j; ++k) columns.push_back(k);
    }
    columns.push_back(j);
    return columns;
  }
  return {};
}

/// Ascending numbers as a phrase, such as "0, 2 and 5 to 9".
inline std::string list_of(const std::vector<Index>& numbers) {
  constexpr std::size_t shortest_range = 4;
  std::string text;
  for (std::size_t i = 0; i < numbers.size();) {
    std::size_t end = i + 1;
    while (end < numbers.size() && numbers[end] == numbers[end - 1] + 1) ++end;
    if (end - i < shortest_range) end = i + 1;
    if (i > 0) text += end == numbers.size() ? " and " : ", ";
    text += std::to_string(numbers[i]);
    if (end - i > 1) text.append(" to ").append(std::to_string(numbers[end - 1]));
    i = end;
  }
  return text;
}

/// A clause that names dependent features among the first `count`, after `rows` rows of Scalar.
template <Real Scalar, Real T>
BLR_COLD std::string name_dependent_features(ConstTriangleView<T> factor, Index count, Index rows) {
  const T arithmetic = 32 * epsilon_v<T> * std::sqrt(static_cast<T>(rows + count));
  const std::vector<Index> columns =
      first_dependent_set(factor, count, std::max(8 * T{epsilon_v<Scalar>}, arithmetic));
  if (columns.empty()) return {};
  return (columns.size() == 1 ? "; feature " + list_of(columns) + " is always zero"
                              : "; features " + list_of(columns) + " are linearly dependent") +
         " (counting from 0, as the weights do, with any intercept first)";
}

}  // namespace blr::detail
