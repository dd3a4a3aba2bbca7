#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "blr/features/maps.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"
#include "support/refusal.hpp"

namespace map_checks {

using blr::Index;
using Exact = long double;

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr Exact two_pi = 2 * dense::pi;

/// Seconds since 1970, in 2023.
inline constexpr double timestamp = 1.7e9;

template <class Formula>
blr::Matrix<Exact> tabulate(Index rows, Index columns, const Formula& formula) {
  blr::Matrix<Exact> table(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) table(i, j) = formula(i, j);
  }
  return table;
}

/// The largest difference, or infinity if the shapes differ or an entry is NaN.
template <class Actual, class Expected>
double distance(const Actual& actual, const Expected& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) return infinity;
  double largest = 0;
  for (Index i = 0; i < actual.rows(); ++i) {
    for (Index j = 0; j < actual.cols(); ++j) {
      const Exact difference =
          static_cast<Exact>(actual(i, j)) - static_cast<Exact>(expected(i, j));
      if (std::isnan(difference)) return infinity;
      largest = std::max(largest, static_cast<double>(std::abs(difference)));
    }
  }
  return largest;
}

/// A fixed scatter of values in [-1, 1].
inline Eigen::MatrixXd scatter(Index rows, Index columns) {
  const auto value = [](Index i, Index j) {
    return std::sin(static_cast<double>((i + 1) * (i + 7 * j + 2)));
  };
  return Eigen::MatrixXd::NullaryExpr(rows, columns, value);
}

/// The map gives `expected` in a batch and for each input alone, and obeys the concept's rules.
template <class Scalar = double, class Map, class Inputs, class Expected>
void check_features(const Map& map, const Inputs& inputs, const Expected& expected,
                    double tolerance) {
  CHECK(distance(blr::design_matrix<Scalar>(map, inputs), expected) <= tolerance);
  Eigen::Matrix<Scalar, blr::Dynamic, blr::Dynamic, Eigen::RowMajor> alone(expected.rows(),
                                                                           blr::feature_count(map));
  for (Index i = 0; i < alone.rows(); ++i) {
    if constexpr (requires { requires Inputs::ColsAtCompileTime != 1; }) {
      REQUIRE_FALSE(blr::detail::evaluate_one(map, inputs.row(i), &alone(i, 0)).has_value());
    } else {
      REQUIRE_FALSE(blr::detail::evaluate_one(map, inputs.begin()[i], &alone(i, 0)).has_value());
    }
  }
  CHECK(distance(alone, expected) <= tolerance);
  CHECK_NOTHROW(blr::check_feature_map<Scalar>(map, inputs));
}

}  // namespace map_checks
