#pragma once

#include <Eigen/Core>

#include "blr/bench/regression.hpp"

namespace blr::bench {

/// The features as an Eigen matrix in the given order, with no copy.
template <Order Storage, int Features = Eigen::Dynamic, class Scalar>
auto features_of(const Regression<Scalar>& data) {
  constexpr int options = Storage == Order::row_major ? Eigen::RowMajor : Eigen::ColMajor;
  return Eigen::Map<const Eigen::Matrix<Scalar, Eigen::Dynamic, Features, options>>(
      data.features(Storage), data.size.rows, data.size.features);
}

template <class Scalar>
auto targets_of(const Regression<Scalar>& data) {
  return Eigen::Map<const Eigen::VectorX<Scalar>>(data.targets.data(), data.size.rows);
}

}  // namespace blr::bench
