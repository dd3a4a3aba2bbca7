// Long batches through local bases inside combinators, against dense rotations in long double.

#include <string>
#include <vector>

#include "batch/band/local_data.hpp"

namespace local_data {
namespace {

using blr::select_columns;
using Spline = blr::BSpline<>;

TEST_CASE("An intercept that depends on the basis leaves a band, in every scalar") {
  const auto map = blr::with_intercept(Spline::grid(-1, 1, 55));
  const VectorXd x = normal(1, 0.5);
  CHECK(is_band(check_map(map, x, targets_for(x), some_weights()), x));
  check_map(map, x, targets_for(x), some_weights(), 1e8, 1e-9L);
  const Eigen::VectorXf narrow = x.cast<float>();
  check_map<float>(map, narrow, targets_for(x), some_weights(), 4, 2e-7L);
  check_map<long double>(map, x, targets_for(x), some_weights());
}

TEST_CASE("Dense features may stand on both sides of a basis, and be timestamps") {
  MatrixXd X = normal(1, 0.5, 12);
  const auto map = blr::concatenate(select_columns(blr::Identity<>(9), {1, 2, 3, 4, 5, 6, 7, 8, 9}),
                                    select_columns(Spline::grid(-1, 1, 47), {0}),
                                    select_columns(blr::Affine<>(2), {10, 11}));
  const VectorXd y = targets_for(X.col(0)) + X.col(1) - X.col(11);
  CHECK(is_band(check_map(map, X, y, some_weights()), X));
  X.col(11).array() += 1e9;
  check_map(map, X, y, some_weights());
}

TEST_CASE("A small basis joins the border, and two large ones make runs") {
  MatrixXd X = normal(1, 0.5, 3);
  X.col(2) = (2 * X.col(2)).array().abs().round();
  const VectorXd y = targets_for(X.col(0)) + X.col(1).cwiseAbs() + X.col(2);
  const auto three = [](Index first, Index second, int degree) {
    return blr::concatenate(select_columns(blr::OneHot<>(5), {2}),
                            select_columns(Spline::grid(-1, 1, first), {0}),
                            select_columns(Spline::grid(-1, 1, second, degree), {1}));
  };
  CHECK(is_band(check_map(three(51, 3, 3), X, y, some_weights()), X));
  CHECK(!is_band(check_map(three(27, 23, 3), X, y, some_weights(), 4, 1e-9L), X));
  check_map(three(27, 23, 5), X, y, some_weights(), 4, 1e-9L);
}

TEST_CASE("The members of a record have local bases too") {
  struct Visit {
    std::string shop;
    double hour;
  };
  std::vector<std::string> shops;
  shops.reserve(53);
  for (int j = 0; j < 53; ++j) shops.push_back(std::to_string(j));
  const VectorXd hours = normal(1, 0.5);
  std::vector<Visit> visits;
  visits.reserve(rows);
  for (Index i = 0; i < rows; ++i) visits.push_back({shops.data()[i * i % 53], hours(i)});
  const auto map = blr::with_intercept(
      blr::concatenate(blr::select_member(blr::OneHot<std::string>(shops), &Visit::shop),
                       blr::select_member(Spline::grid(-1, 1, 4), &Visit::hour)));
  CHECK(is_band(check_map(map, visits, targets_for(hours), some_weights()), visits));
}

}  // namespace
}  // namespace local_data
