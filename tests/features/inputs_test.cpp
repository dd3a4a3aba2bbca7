#include <array>
#include <deque>
#include <ranges>
#include <span>
#include <vector>

#include "features/map_checks.hpp"

using namespace map_checks;
using blr::design_matrix;
using Eigen::MatrixXd;
using Eigen::VectorXd;

static_assert(blr::fixed_size<blr::Affine<3>> == 4 && blr::has_intercept<blr::Affine<3>>);
static_assert(blr::fixed_size<blr::Identity<>> == blr::Dynamic &&
              !blr::has_intercept<blr::Identity<>>);
static_assert(!blr::FeatureMap<int>);

namespace {

/// Calls `check` with the same 300 x 5 table in every container and layout.
template <class Check>
void for_each_layout(const MatrixXd& X, const Check& check) {
  check(X);
  check(Eigen::Matrix<double, blr::Dynamic, 5, Eigen::RowMajor>(X));
  MatrixXd spread = MatrixXd::Constant(2 * X.rows(), 3 * X.cols(), not_a_number);
  auto strided = spread(Eigen::seqN(1, X.rows(), 2), Eigen::seqN(2, X.cols(), 3));
  strided = X;
  check(strided);
  using Strides = Eigen::Stride<blr::Dynamic, blr::Dynamic>;
  check(Eigen::Map<const MatrixXd, 0, Strides>(&spread(1, 2), X.rows(), X.cols(),
                                               Strides(3 * spread.rows(), 2)));
  const MatrixXd reversed = X.colwise().reverse();
  check(reversed(Eigen::seqN(X.rows() - 1, X.rows(), -1), std::vector{0, 1, 2, 3, 4}));
  spread.topRightCorner(X.rows(), X.cols()) = X;
  check(spread.topRightCorner(X.rows(), X.cols()));
  const MatrixXd transposed = X.transpose();
  check(transposed.transpose());
  check((2 * X).array() / 2);
  const MatrixXd identity = MatrixXd::Identity(5, 5);
  check(X.lazyProduct(identity));
  check(Eigen::MatrixXf(X.cast<float>()));
  check(Eigen::MatrixXi(X.cast<int>()));
  std::vector<std::vector<double>> rows;
  for (const auto& row : X.rowwise()) rows.emplace_back(row.begin(), row.end());
  check(rows);
  check(std::vector<VectorXd>(transposed.colwise().begin(), transposed.colwise().end()));
}

}  // namespace

TEST_CASE("Identity and Affine pass their inputs on") {
  const MatrixXd X = scatter(11, 3);
  MatrixXd affine(11, 4);
  affine << VectorXd::Ones(11), X;
  check_features(blr::Identity<3>(), X, X, 0);
  check_features(blr::Affine<>(3), X, affine, 0);
  CHECK(design_matrix<double>(blr::Affine<>(0), MatrixXd(2, 0)) == Eigen::Vector2d::Ones());
  CHECK_REFUSED(out_of_range, "Identity: the number of inputs is 0", blr::Identity<>(0));
  CHECK_REFUSED(size_mismatch, "template argument, 2", blr::Affine<2>(3));
}

TEST_CASE("every container and layout of a table gives the same features") {
  const MatrixXd X = (100 * scatter(300, 5)).array().round();
  for_each_layout(X, [&](const auto& table) {
    CHECK(design_matrix<double>(blr::Identity<>(5), table) == X);
    CHECK(design_matrix<double>(blr::PolynomialTerms<>(5, 1), table).rightCols(5) == X);
  });
}

TEST_CASE("every container of numbers gives the same features") {
  const MatrixXd expected{{1, 2, 4}, {1, 3, 9}, {1, 4, 16}};
  const auto check = [&](const auto& x) {
    CHECK(design_matrix<double>(blr::Polynomial<2>(), x) == expected);
  };
  const std::vector<double> x{2, 3, 4};
  check(x);
  check(std::span(x));
  check(std::array{2.0F, 3.0F, 4.0F});
  check(std::deque<long>{2, 3, 4});
  check(Eigen::RowVector3d(2, 3, 4));
  check(expected.col(1));
  check(Eigen::ArrayXd::LinSpaced(3, 2, 4));
  CHECK(design_matrix<double>(blr::Polynomial<2>(), {2, 3, 4}) == expected);
  CHECK(design_matrix<double>(blr::Affine<1>(), x) == expected.leftCols(2));
  CHECK(design_matrix<double>(blr::Affine<2>(), {{2, 4}, {3, 9}, {4, 16}}) == expected);
  CHECK(design_matrix<double>(blr::Polynomial<2>(), std::vector<double>()).rows() == 0);
}

TEST_CASE("every container of one input gives the same features") {
  const auto check = [](const auto& x) {
    Eigen::Vector3d features;
    REQUIRE_FALSE(blr::detail::evaluate_one(blr::Affine<2>(), x, features.data()).has_value());
    CHECK(features == Eigen::Vector3d(1, 2, 3));
    REQUIRE_FALSE(
        blr::detail::evaluate_one(blr::PolynomialTerms<>(2, 1), x, features.data()).has_value());
    CHECK(features == Eigen::Vector3d(1, 2, 3));
  };
  const MatrixXd X{{0, 0}, {2, 3}};
  check(X.row(1));
  check(MatrixXd(X.row(1)));
  check(Eigen::Array2f(1, 2) + 1);
  check(std::array{2, 3});
  check(std::deque<double>{2, 3});
}

TEST_CASE("a value that is not finite is named wherever it lies") {
  const Index row = GENERATE(0, 255, 256, 299);
  const double bad = GENERATE(not_a_number, infinity);
  MatrixXd X = scatter(300, 3);
  X(row, 2) = bad;
  const std::string place = "X(" + std::to_string(row) + ", 2) is";
  CHECK_REFUSED(not_finite, place, design_matrix<double>(blr::Affine<>(3), X));
  CHECK_REFUSED(not_finite, place, design_matrix<double>(blr::PolynomialTerms<>(3, 1), X));
  // Far from its centre a bump is 0, which must not hide an infinite input.
  CHECK_REFUSED(not_finite, "X(" + std::to_string(row) + ") is",
                design_matrix<double>(blr::GaussianBasis<>({0}, 1), X.col(2)));
}

TEST_CASE("a batch of the wrong shape is refused") {
  CHECK_REFUSED(size_mismatch, "columns of X is 3; it must equal the map's input size, 5",
                design_matrix<double>(blr::Identity<>(5), scatter(4, 3)));
  CHECK_REFUSED(size_mismatch, "is 3", design_matrix<double>(blr::Polynomial<2>(), scatter(4, 3)));
  const std::vector<std::vector<double>> ragged{{1, 2}, {3, 4}, {5}};
  CHECK_REFUSED(size_mismatch, "X(2) is 1", design_matrix<double>(blr::Identity<>(2), ragged));
}
