#pragma once

// Some maps recombine plainer features to keep the problem well conditioned. Such a map has
//
//   template <Real T> Matrix<T> weight_transform() const;
//
// which turns its weights into those of the plainer features. There is one row for each of them. A
// map that shifts features but has no intercept adds a first row, for the constant that it implies.

#include "blr/core/types.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {

/// The matrix that turns a map's weights into weights in original units: of unstandardised
/// features, and of powers of x in place of orthogonal polynomials. For other maps, the identity.
template <Real T = double, FeatureMap Map>
[[nodiscard]] Matrix<T> weight_transform(const Map& map) {
  if constexpr (requires { map.template weight_transform<T>(); }) {
    return map.template weight_transform<T>();
  } else {
    return Matrix<T>::Identity(feature_count(map), feature_count(map));
  }
}

namespace detail {

/// A weight transform whose first row and column belong to a constant, even if the map has none.
/// In this form the transforms of all maps combine alike.
template <Real T>
struct PaddedTransform {
  Matrix<T> matrix;
  bool reports_constant = false;

  [[nodiscard]] Matrix<T> unpadded(bool with_intercept) const {
    return matrix.bottomRightCorner(matrix.rows() - (reports_constant || with_intercept ? 0 : 1),
                                    matrix.cols() - (with_intercept ? 0 : 1));
  }
};

template <Real T, FeatureMap Map>
PaddedTransform<T> padded_transform(const Map& map) {
  const Matrix<T> plain = weight_transform<T>(map);
  const Index size = varying_count(map) + 1;
  PaddedTransform<T> padded{Matrix<T>::Identity(size, size), plain.rows() == size};
  padded.matrix.bottomRightCorner(plain.rows(), plain.cols()) = plain;
  return padded;
}

}  // namespace detail
}  // namespace blr
