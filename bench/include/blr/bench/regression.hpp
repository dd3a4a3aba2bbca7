#pragma once

#include <string>
#include <vector>

#include "blr/bench/task.hpp"

namespace blr::bench {

enum class Order { row_major, column_major };

inline std::string name_of(Order order) {
  return order == Order::row_major ? "row-major" : "col-major";
}

/// Features in both storage orders, their targets, and the prior N(0, I / prior_precision).
/// The noise variance is 1, so the posterior mean is ridge regression with that penalty.
template <class Scalar>
struct Regression {
  Size size;
  Scalar prior_precision;
  std::vector<Scalar> row_major;
  std::vector<Scalar> column_major;
  std::vector<Scalar> targets;

  [[nodiscard]] const Scalar* features(Order order) const {
    return order == Order::row_major ? row_major.data() : column_major.data();
  }
};

/// Seeded data, for float or double. The features' singular values fall geometrically by about
/// `condition`, along random directions, and the prior is too weak to hide that.
template <class Scalar>
Regression<Scalar> make_regression(Size size, double condition = 1);

/// The rows that a stream cycles through. They outnumber the features, so the precision only
/// grows in proportion to time and keeps its condition number. An odd count keeps a strided row
/// from falling into one cache set.
constexpr Size stream_size(Index features) { return {(features + 512) / 2 * 2 + 1, features}; }

}  // namespace blr::bench
