#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "features/map_checks.hpp"

using namespace map_checks;
using blr::design_matrix;
using blr::Outside;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Spline = blr::BSpline<>;

namespace {

/// The recursive definition of spline j, for x before the last knot.
Exact defined_spline(const std::vector<double>& t, std::size_t j, std::size_t degree, Exact x) {
  if (degree == 0) return t[j] <= x && x < t[j + 1] ? 1 : 0;
  const auto ramp = [&](Exact from, Exact to) { return from == to ? 0 : (x - from) / (to - from); };
  return ramp(t[j], t[j + degree]) * defined_spline(t, j, degree - 1, x) +
         ramp(t[j + degree + 1], t[j + 1]) * defined_spline(t, j + 1, degree - 1, x);
}

enum class Colour { red, green, blue };

}  // namespace

TEST_CASE("B-splines match their recursive definition at any offset") {
  const auto degree = GENERATE(as<std::size_t>(), 0, 1, 2, 3, 5, 15);
  const double offset = GENERATE(0.0, timestamp);
  std::vector<double> knots{-1, -0.7, 0.1, 0.25, 0.5, 1.5};
  if (degree > 0) knots[2] = knots[3];
  for (double& knot : knots) knot += offset;
  std::vector<double> clamped(degree, knots.front());
  clamped.insert(clamped.end(), knots.begin(), knots.end());
  clamped.insert(clamped.end(), degree, knots.back());
  const VectorXd x = VectorXd::LinSpaced(20, -1, 1.375).array() + offset;
  const auto expected = tabulate(20, 5 + static_cast<Index>(degree), [&](Index i, Index j) {
    return defined_spline(clamped, static_cast<std::size_t>(j), degree, x(i));
  });
  check_features(Spline(knots, degree), x, expected, 4 * epsilon);
  check_features<float>(Spline(knots, degree), x, expected, 1e-7);
}

TEST_CASE("B-splines do as they are told outside the knots") {
  // On one piece these are (1 - u)², 2u(1 - u) and u², with u = x / 2.
  const VectorXd x{{-1, 0, 2, 4}};
  check_features(Spline({0, 2}, 2), x, MatrixXd{{2, -1, 0}, {1, 0, 0}, {0, 0, 1}, {0, -2, 3}}, 0);
  check_features(Spline({0, 2}, 2, Outside::constant), x,
                 MatrixXd{{1, 0, 0}, {1, 0, 0}, {0, 0, 1}, {0, 0, 1}}, 0);
  check_features(Spline({0, 1, 2}, 0), x, MatrixXd{{1, 0}, {1, 0}, {0, 1}, {0, 1}}, 0);
  const Spline strict({0, 2}, 2, Outside::refuse);
  CHECK_REFUSED(out_of_range, "input(2) is 2.5; it must not be above the last knot, 2",
                design_matrix<double>(strict, {0, 2, 2.5}));
  CHECK_REFUSED(out_of_range, "below the first knot, 0", design_matrix<double>(strict, {-1}));
}

TEST_CASE("a spline leaves uneven knots along its tangent") {
  const Spline spline({0, 0.3, 1, 1.9, 4});
  const double step = 1e-7;
  for (const double end : {0, 4}) {
    const MatrixXd near = design_matrix<double>(spline, {end - step, end, end + step});
    CHECK(distance((near.row(2) - near.row(1)) / step, (near.row(1) - near.row(0)) / step) < 1e-5);
  }
}

TEST_CASE("a grid of knots includes both ends") {
  CHECK(Spline::grid(1, 2, 3) == Spline({1, 1.5, 2}, 3));
  CHECK(blr::BSpline<4>::grid(1, 2, 3, 2).knots() == Eigen::Vector3d(1, 1.5, 2));
}

TEST_CASE("bad knots are refused") {
  CHECK_REFUSED(out_of_range, "knots(2) is 1; knots must be sorted", Spline({0, 2, 1}));
  CHECK_REFUSED(out_of_range, "give each end once", Spline({0, 0, 1}));
  CHECK_REFUSED(out_of_range, "give each end once", Spline({0, 1, 1}));
  CHECK_REFUSED(out_of_range, "at this degree is 2", Spline({0, 1, 1, 1, 2}, 1));
  CHECK_REFUSED(not_finite, "knots(1)", Spline({0, not_a_number, 1}));
  CHECK_REFUSED(overflow, "the span of the knots", Spline({-1e308, 1e308}));
  CHECK_REFUSED(out_of_range, "the number of knots is 1", Spline(std::vector{1.0}));
  CHECK_REFUSED(out_of_range, "the degree is -1", Spline({0, 1}, -1));
  CHECK_REFUSED(too_large, "the limit is 15", Spline({0, 1}, 16));
  CHECK_REFUSED(size_mismatch, "is 5; it must equal the template argument, 4",
                blr::BSpline<4>({0, 1, 2}));
}

TEST_CASE("OneHot marks the category, in the order given") {
  const MatrixXd expected{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  check_features(blr::OneHot<>(3), std::vector{2, 0, 1, 2}, expected, 0);
  check_features(blr::OneHot<int, 3>({70, -5, 8}), VectorXd{{8, 70, -5, 8}}, expected, 0);
  const std::vector<std::string> names{"red", "green", "blue"};
  check_features(blr::OneHot<std::string>(names), std::vector{"blue", "red", "green", "blue"},
                 expected, 0);
  check_features(blr::OneHot<Colour>({Colour::green, Colour::blue}).with_baseline(Colour::red),
                 std::vector{Colour::blue, Colour::red, Colour::green, Colour::blue},
                 expected.rightCols(2), 0);
}

TEST_CASE("a float model tells large codes apart") {
  const std::vector<std::int64_t> codes{16'777'216, 16'777'217};
  CHECK(design_matrix<float>(blr::OneHot<std::int64_t>(codes), codes).isIdentity(0));
}

TEST_CASE("an unknown or repeated category is refused") {
  for (const double unknown : {-1.0, 1.5, 3.0}) {
    VectorXd x = VectorXd::Zero(300);
    x(299) = unknown;
    CHECK_REFUSED(out_of_range, "category(299) is " + blr::detail::to_text(unknown),
                  design_matrix<double>(blr::OneHot<>(3), x));
  }
  CHECK_REFUSED(out_of_range, "category(1) must be one of those given to OneHot",
                design_matrix<double>(blr::OneHot<std::string>({"a", "c"}), std::vector{"a", "b"}));
  CHECK_REFUSED(out_of_range, "category(2) is 4; it was given before", blr::OneHot<>({4, 5, 4}));
  CHECK_REFUSED(out_of_range, "it was given before", blr::OneHot<>(3).with_baseline(0));
  CHECK_REFUSED(out_of_range, "the number of categories is 0", blr::OneHot<>(0));
  CHECK_REFUSED(out_of_range, "below 2^53", blr::OneHot<std::int64_t>({std::int64_t{1} << 53}));
}
