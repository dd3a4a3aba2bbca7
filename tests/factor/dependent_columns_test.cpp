#include "blr/factor/dependent_columns.hpp"

#include <cmath>
#include <string>

#include "blr/factor/rotations.hpp"
#include "support/catch.hpp"

namespace {

std::string dependence_in(const Eigen::MatrixXd& rows) {
  blr::detail::Triangle<double> factor(rows.cols());
  blr::detail::RowBuffer<double> row(rows.cols());
  for (blr::Index i = 0; i < rows.rows(); ++i) {
    for (blr::Index j = 0; j < rows.cols(); ++j) row.values()[j] = rows(i, j);
    if (!absorb_row(factor.view(), row.values(), row.work(), 1.0)) return "overflow";
  }
  return blr::detail::name_dependent_features<double, double>(factor.view(), rows.cols(),
                                                              rows.rows());
}

}  // namespace

TEST_CASE("dependent columns are named, in any units") {
  using Catch::Matchers::StartsWith;
  Eigen::MatrixXd X = Eigen::MatrixXd::NullaryExpr(200, 8, [](blr::Index i, blr::Index j) {
    return j == 0 ? 1 : std::sin(static_cast<double>((i + 1) * (i + 1) * j));
  });
  CHECK(dependence_in(X).empty());
  std::string expected;
  SECTION("a sum") {
    X.col(5) = X.col(1) - 0.3 * X.col(3);
    expected = "; features 1, 3 and 5 are linearly dependent";
  }
  SECTION("a constant") {
    X.col(4).setConstant(0.1);
    expected = "; features 0 and 4 are";
  }
  SECTION("zeros") {
    X.col(6).setZero();
    expected = "; feature 6 is always zero";
  }
  SECTION("shares that sum to 1") {
    X.col(6) = X.col(0) - X.middleCols(2, 4).rowwise().sum();
    expected = "; features 0 and 2 to 6 are";
  }
  SECTION("start, end and duration in Unix milliseconds") {
    X.col(2) = (1e9 * X.col(2).array()).round() + 1.7e12;
    X.col(4) = (1e3 * X.col(4).array()).round() + 1e3;
    X.col(3) = X.col(2) + X.col(4);
    expected = "; features 2, 3 and 4 are";
  }
  CHECK_THAT(dependence_in(X), StartsWith(expected));
  X.col(3) *= 1e-30;
  X.col(1) *= 1e30;
  CHECK_THAT(dependence_in(X), StartsWith(expected));
}
