#pragma once

// Whether two factors hold the same rows. Order and route change only their rounding.

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"

namespace blr::inline BLR_ABI::detail {

/// A length, and how far rounding may have moved it.
template <Real T>
struct Measured {
  T value;
  T error;

  [[nodiscard]] bool matches(const Measured& other) const {
    return std::abs(value - other.value) <= error + other.error;
  }
};

/// A length that is what is left of `whole`, after `rows` rows of Scalar. The fastest route for
/// batches keeps more than half the digits.
template <Real Scalar, Real T>
Measured<T> measured(T length, T whole, T rows) {
  constexpr T epsilon = epsilon_v<Scalar>;
  const T arithmetic = 32 * epsilon_v<T> * std::sqrt(rows + 1);
  return {length, std::sqrt(std::max(epsilon, T{epsilon_v<double>})) * length / 4 +
                      std::max(2 * epsilon, arithmetic) * whole};
}

/// The R for which RᵀR = A, with a column of zeros for a weight that is known exactly.
template <Real T>
Matrix<T> finite_root(ConstTriangleView<T> factor) {
  Matrix<T> root = dense_root(factor, factor.size());
  for (Index i = 0; i < factor.size(); ++i) {
    if (factor.is_exact(i)) root.col(i).setZero();
  }
  return root;
}

/// Compares each column's length, and the length and direction of the residual at the first
/// factor's weights, which a large offset cannot hide. In a rotated basis each coordinate also
/// errs by the share `coordinate_rounding` of its whole row. O(size²).
template <Real Scalar, Real T>
bool hold_same_rows(ConstTriangleView<T> first, ConstTriangleView<T> second, T rows,
                    T coordinate_rounding = 0) {
  const Index last = first.size() - 1;
  const Matrix<T> root = finite_root(second);
  const Vector<T> lengths = finite_root(first).colwise().norm();
  Vector<T> weights = Vector<T>::Constant(last + 1, -1);
  regress(first, last, weights.data(), last);

  const Vector<T> residual = root * weights;
  const T mixed =
      coordinate_rounding > 0 ? lengths.head(last).norm() * weights.head(last).norm() : 0;
  const T whole =
      lengths.dot(weights.cwiseAbs()) + mixed * (coordinate_rounding / epsilon_v<Scalar>);
  const Measured<T> expected = measured<Scalar>(std::sqrt(first.pivots()[last]), whole, rows);
  bool is_same = expected.matches({residual.norm(), expected.error});
  for (Index j = 0; j <= last; ++j) {
    const Measured<T> length = measured<Scalar>(lengths(j), lengths(j), rows);
    is_same = is_same && length.matches({root.col(j).norm(), length.error}) &&
              (j == last || std::abs(root.col(j).dot(residual)) <= 2 * expected.error * lengths(j));
  }
  return is_same;
}

/// Σ log w, which depends a little on the order of the sum.
template <Real Scalar, Real T>
Measured<T> measured_log_weights(T sum, T rows) {
  return {sum, measured<Scalar>(std::abs(sum), rows, rows).error};
}

}  // namespace blr::detail
