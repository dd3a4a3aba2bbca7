#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "features/map_checks.hpp"

using namespace map_checks;
using blr::Affine;
using blr::design_matrix;
using blr::feature_map;
using blr::Identity;
using blr::Polynomial;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

struct Reading {
  double time;
  std::string site;
  Eigen::Vector2d wind;
  std::vector<double> probes;
};

std::vector<Reading> readings() {
  return {{timestamp + 1, "north", {3, 4}, {7}}, {timestamp + 3, "south", {5, 6}, {8}}};
}

template <class... Parts>
MatrixXd side_by_side(const Parts&... parts) {
  MatrixXd whole(std::max({parts.rows()...}), (parts.cols() + ...));
  Index first = 0;
  ((whole.middleCols(first, parts.cols()) = parts, first += parts.cols()), ...);
  return whole;
}

/// A weight transform is right if the plain features times it are the map's features.
template <class Map, class Inputs>
double transform_error(const Map& map, const Inputs& X, const MatrixXd& plain) {
  const MatrixXd transform = blr::weight_transform(map);
  if (transform.rows() != plain.cols()) return infinity;
  return distance(MatrixXd(plain * transform), design_matrix<double>(map, X));
}

}  // namespace

TEST_CASE("a lambda is a map of numbers, vectors or structs") {
  const auto of_number = feature_map<double>(2, [](double x) { return std::vector{x, 2 * x}; });
  check_features(of_number, std::vector{1, 3}, MatrixXd{{1, 2}, {3, 6}}, 0);

  const auto of_vector = feature_map<Eigen::Vector2d>([](const auto& x) { return x.prod(); });
  static_assert(blr::fixed_size<decltype(of_vector)> == 1);
  check_features(of_vector, MatrixXd{{1, 2}, {3, 6}}, Eigen::Vector2d(2, 18), 0);
  CHECK_REFUSED(size_mismatch, "input size, 2", design_matrix<double>(of_vector, scatter(2, 3)));

  const auto of_struct =
      feature_map<Reading, 2>([](const Reading& r) -> VectorXd { return 2 * r.wind; });
  static_assert(blr::fixed_size<decltype(of_struct)> == 2);
  check_features<float>(of_struct, readings(), MatrixXd{{6, 8}, {10, 12}}, 0);
}

TEST_CASE("a map stays assignable whatever its lambda captures") {
  const auto check = [](const auto& make) {
    auto map = make(2);
    static_assert(std::is_nothrow_copy_assignable_v<decltype(map)>);
    map = make(5);
    const auto taken = std::move(map);
    CHECK(taken(3) == 15);
  };
  check([](double k) { return feature_map<double>([k](double x) { return k * x; }); });
  check([](double k) {
    return feature_map<double>([p = std::make_unique<double>(k)](double x) { return *p * x; });
  });
}

TEST_CASE("a lambda's wrong size or NaN is named") {
  const auto map = feature_map<double>(2, [](double x) {
    return x > 5 ? VectorXd::Zero(3).eval() : VectorXd{{1, std::sqrt(x)}};
  });
  VectorXd x = VectorXd::Ones(300);
  x(280) = 6;
  CHECK_REFUSED(size_mismatch, "returned(280) is 3; it must equal the map's size, 2",
                design_matrix<double>(map, x));
  x(280) = -1;
  CHECK_REFUSED(not_finite, "feature(280, 1) is", design_matrix<double>(map, x));
  CHECK_REFUSED(out_of_range, "is 0", feature_map<double>(0, [](double) { return 1.0; }));
  const auto square =
      feature_map<double>(4, [](double) { return Eigen::MatrixXd::Ones(2, 2).eval(); });
  CHECK_REFUSED(size_mismatch, "result(0) must be a vector", design_matrix<double>(square, x));
}

TEST_CASE("the intercept stays first and is never doubled") {
  const VectorXd x{{2, 3}};
  const auto negative = feature_map<double>([](double t) { return -t; });
  const auto once = blr::with_intercept(blr::with_intercept(negative));
  static_assert(blr::has_intercept<decltype(once)> && blr::fixed_size<decltype(once)> == 2);
  check_features(once, x, MatrixXd{{1, -2}, {1, -3}}, 0);

  const auto all = blr::concatenate(negative, Polynomial<0>(), Polynomial<2>(), Affine<1>(), once);
  static_assert(blr::has_intercept<decltype(all)> && blr::fixed_size<decltype(all)> == 6);
  check_features(all, x, MatrixXd{{1, -2, 2, 4, 2, -2}, {1, -3, 3, 9, 3, -3}}, 0);

  const auto none = blr::concatenate(negative, Identity<>(1));
  static_assert(!blr::has_intercept<decltype(none)> &&
                blr::fixed_size<decltype(none)> == blr::Dynamic);
  check_features(none, x, MatrixXd{{-2, 2}, {-3, 3}}, 0);

  const auto both = blr::compose(Affine<2>(), Polynomial<2>());
  const auto inner_only = blr::compose(Identity<2>(), Polynomial<2>());
  static_assert(blr::fixed_size<decltype(both)> == 3 && blr::fixed_size<decltype(inner_only)> == 3);
  check_features(both, x, MatrixXd{{1, 2, 4}, {1, 3, 9}}, 0);
  check_features(inner_only, x, MatrixXd{{1, 2, 4}, {1, 3, 9}}, 0);
}

TEST_CASE("columns go to their own maps") {
  const MatrixXd X{{2, 1, 5, 7}, {3, 0, 6, 8}};
  const auto map = blr::concatenate(blr::select_columns(Identity<2>(), {3, 0}),
                                    blr::select_columns(Polynomial<2>(), {0}),
                                    blr::select_columns(Identity<2>(), std::vector{2, 3}, 4));
  static_assert(blr::fixed_size<decltype(map)> == 7);
  check_features(map, X, MatrixXd{{1, 7, 2, 2, 4, 5, 7}, {1, 8, 3, 3, 9, 6, 8}}, 0);
  CHECK_REFUSED(size_mismatch, "input size, 4", design_matrix<double>(map, scatter(2, 5)));
  CHECK_REFUSED(size_mismatch, "needs at least 4",
                design_matrix<double>(blr::select_columns(Identity<2>(), {3, 0}), scatter(2, 3)));
}

TEST_CASE("members go to their own maps, and timestamps keep their digits in float") {
  const auto map = blr::concatenate(
      blr::select_member(blr::Fourier<1>(4), &Reading::time),
      blr::select_member(blr::OneHot<std::string>({"south", "north"}), &Reading::site),
      blr::select_member(Affine<2>(), &Reading::wind),
      blr::select_member(Identity<1>(), &Reading::probes));
  check_features<float>(map, readings(),
                        MatrixXd{{1, 0, 1, 0, 1, 3, 4, 7}, {1, 0, -1, 1, 0, 5, 6, 8}}, 0);
  std::vector<Reading> bad = readings();
  bad[1].time = not_a_number;
  CHECK_REFUSED(not_finite, "inner feature(1) is", design_matrix<float>(map, bad));
  bad[1].site = "east";
  CHECK_REFUSED(out_of_range, "category(1)", design_matrix<float>(map, bad));

  const auto time = blr::standardize(feature_map<Reading>(&Reading::time), readings());
  check_features<float>(time, readings(), Eigen::Vector2d(-1, 1), 0);
}

TEST_CASE("maps that do not fit together are refused") {
  CHECK_REFUSED(size_mismatch, "use select_columns",
                blr::concatenate(Identity<2>(), Polynomial<2>()));
  CHECK_REFUSED(too_large, "is 80000000",
                blr::concatenate(Identity<>(40'000'000), Identity<>(40'000'000)));
  CHECK_REFUSED(size_mismatch, "less any intercept, is 2",
                blr::compose(Identity<>(3), Polynomial<2>()));
  CHECK_REFUSED(size_mismatch, "the number of columns is 1",
                blr::select_columns(Identity<2>(), {0}));
  CHECK_REFUSED(out_of_range, "is -1", blr::select_columns(Identity<2>(), {0, -1}));
  CHECK_REFUSED(out_of_range, "below 4", blr::select_columns(Identity<2>(), {0, 4}, 4));
}

TEST_CASE("standardize gives mean 0 and variance 1 in any units") {
  const double unit = GENERATE(1.0, 1e-200, 1e200);
  MatrixXd X = scatter(700, 3);
  X.col(1).array() += timestamp;
  X.col(2) += VectorXd::LinSpaced(700, 0, 50);
  X *= unit;
  const auto map = blr::standardize(Affine<>(3), X);
  for (Index j = 0; j < 3; ++j) {
    const Eigen::ArrayX<Exact> column = X.col(j).cast<Exact>() / Exact{unit};
    const Exact deviation = std::sqrt((column - column.mean()).square().mean());
    CHECK(std::abs(map.shift()(j) / unit - column.mean()) <= 4 * epsilon * column.abs().maxCoeff());
    CHECK_THAT(map.scale()(j) / unit,
               Catch::Matchers::WithinRel(static_cast<double>(deviation), j == 1 ? 1e-10 : 1e-14));
  }
  // Frozen: other inputs meet the same shift and scale.
  const MatrixXd later = X.bottomRows(9);
  const auto expected = tabulate(9, 4, [&](Index i, Index j) {
    return j == 0 ? 1 : (Exact{later(i, j - 1)} - map.shift()(j - 1)) / map.scale()(j - 1);
  });
  check_features(map, later, expected, 4 * epsilon);
}

TEST_CASE("a constant column standardises to zero") {
  MatrixXd X(300, 3);
  X.rowwise() = Eigen::RowVector3d(0.1, 0, 0.3);
  X(7, 2) = 0.1 + 0.2;
  const auto map = blr::standardize(Identity<>(3), X);
  CHECK(design_matrix<double>(map, X).leftCols(2).isZero(0));
  CHECK(distance(map.scale(), Eigen::Vector3d(0.1, 1, 0.3)) <= epsilon);
  CHECK(blr::standardize(Polynomial<0>(), {1, 2}).size() == 1);
}

TEST_CASE("standardize refuses bad data and bad scales") {
  CHECK_REFUSED(out_of_range, "the number of inputs is 0",
                blr::standardize(Affine<>(3), MatrixXd(0, 3)));
  CHECK_REFUSED(size_mismatch, "columns of X is 2", blr::standardize(Affine<>(3), scatter(4, 2)));
  CHECK_REFUSED(not_finite, "X(1, 0) is inf",
                blr::standardize(Affine<>(1), MatrixXd{{1}, {infinity}}));
  CHECK_REFUSED(out_of_range, "scale(1) is 0", blr::Standardized(Affine<>(2), {0, 0}, {1, 0}));
  CHECK_REFUSED(size_mismatch, "shift is 3", blr::Standardized(Affine<>(2), {0, 0, 0}, {1, 1}));
}

TEST_CASE("weight transforms undo shifts, scales and orthogonal polynomials at any depth") {
  const MatrixXd X = scatter(12, 2).array() + 2;
  const VectorXd one = VectorXd::Ones(12);
  const MatrixXd affine = side_by_side(one, X);
  const VectorXd square = X.col(1).cwiseAbs2();
  const auto bare = blr::standardize(Identity<>(2), X);
  const auto curve = blr::select_columns(blr::Chebyshev<2>(1, 3), {1});
  constexpr double tolerance = 100 * epsilon;

  CHECK(transform_error(Identity<>(2), X, X) == 0);
  CHECK(transform_error(blr::standardize(Affine<>(2), X), X, affine) <= tolerance);
  CHECK(transform_error(bare, X, affine) <= tolerance);
  CHECK(transform_error(blr::with_intercept(bare), X, affine) <= tolerance);
  CHECK(transform_error(blr::compose(Affine<>(2), bare), X, affine) <= tolerance);
  CHECK(transform_error(blr::compose(bare, Affine<>(2)), X, affine) <= tolerance);
  CHECK(transform_error(blr::concatenate(Identity<>(2), bare), X, side_by_side(affine, X)) <=
        tolerance);
  CHECK(transform_error(blr::standardize(blr::concatenate(bare, curve), X), X,
                        side_by_side(affine, X.col(1), square)) <= tolerance);
  CHECK_REFUSED(unsupported, "apply standardize last",
                blr::weight_transform(blr::compose(blr::PolynomialTerms<>(2, 2), bare)));
}
