#include "blr/tuning/maximise.hpp"

#include <cmath>

#include "support/catch.hpp"

namespace {

using Point = Eigen::VectorXd;
using Slopes = blr::detail::Derivatives<double>;

blr::detail::SearchBox<double> cube(blr::Index size, double half_width) {
  return {Point::Constant(size, -half_width), Point::Constant(size, half_width)};
}

double rosenbrock(const Point& x) {
  return -100 * std::pow(x(1) - x(0) * x(0), 2) - std::pow(1 - x(0), 2);
}

Slopes rosenbrock_slopes(const Point& x) {
  const double valley = x(1) - x(0) * x(0);
  return {Point{{400 * x(0) * valley + 2 * (1 - x(0)), -200 * valley}},
          Eigen::MatrixXd{{800 * x(0) * x(0) - 400 * valley + 2, -400 * x(0)}, {-400 * x(0), 200}}};
}

}  // namespace

TEST_CASE("The optimiser follows Rosenbrock's valley with any number of derivatives") {
  const int order = GENERATE(0, 1, 2);
  Point last;
  blr::detail::Objective<double> objective{[&](const Point& x) { return rosenbrock(last = x); }};
  if (order > 0) {
    objective.derivatives = [&](const Point& x) {
      REQUIRE(x == last);
      return order == 2 ? rosenbrock_slopes(x) : Slopes{rosenbrock_slopes(x).gradient};
    };
  }
  const auto free = blr::detail::maximise(objective, Point{{-1.2, 3}}, cube(2, 5));
  CHECK(free.converged);
  CHECK((free.point - Point::Ones(2)).norm() < 1e-4);

  auto box = cube(2, 5);
  box.upper(0) = 0.3;
  const auto held = blr::detail::maximise(objective, Point{{-1.2, 3}}, box);
  CHECK(held.point(0) == 0.3);
  CHECK(std::abs(held.point(1) - 0.09) < 1e-5);

  box.max_steps = 2;
  CHECK_FALSE(blr::detail::maximise(objective, Point{{-1.2, 3}}, box).converged);
}

TEST_CASE("The optimiser finds fifty log variances, of which some go to zero") {
  // A draw z of N(0, 1 + v) is likeliest at v = max(z² - 1, 0).
  const Point squares = Point::LinSpaced(50, -3, 12).array().exp();
  const auto value = [&](const Point& x) {
    const Eigen::ArrayXd total = 1 + x.array().exp();
    return -(total.log() + squares.array() / total).sum() / 2;
  };
  const auto slopes = [&](const Point& x) {
    const Eigen::ArrayXd total = 1 + x.array().exp();
    return Slopes{(total - 1) * (squares.array() - total) / (2 * total.square())};
  };
  const auto best = blr::detail::maximise<double>({value, slopes}, Point::Zero(50), cube(50, 30));
  CHECK(best.converged);
  for (blr::Index i = 0; i < 50; ++i) {
    CHECK(std::abs(1 + std::exp(best.point(i)) - std::max(squares(i), 1.0)) <
          1e-3 * std::max(squares(i), 1.0));
  }
}

TEST_CASE("The optimiser steps back from points that have no value") {
  const auto value = [](const Point& x) { return std::log(x(0)) - 100 * x(0); };
  const auto best = blr::detail::maximise<double>({value}, Point{{2.0}}, cube(1, 5));
  CHECK(std::abs(best.point(0) - 0.01) < 1e-5);
  CHECK_FALSE(blr::detail::maximise<double>({value}, Point{{-1.0}}, cube(1, 5)).converged);
}
