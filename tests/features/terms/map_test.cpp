#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "features/terms/tables.hpp"

namespace term_tests {
namespace {

const std::vector<double>& knots_of(const Terms& terms) {
  return table_of(terms).terms[0].margins[0].knots();
}

/// Of the first term, at weights θ.
VectorXd curve(const Terms& terms, const MatrixXd& inputs, const VectorXd& weights) {
  return times(blr::design_matrix(terms, inputs).rightCols(weights.size()), weights);
}

}  // namespace

TEST_CASE("a smooth is centred B-splines on quantiles of the distinct values, less one") {
  MatrixXd x = (3 * uniform(900, 1)).array().exp();
  x.topRows(600).setConstant(2);
  const Terms terms(x, {term::smooth(0, 9)});
  std::vector<double> distinct(x.data() + 599, x.data() + 900);
  std::ranges::sort(distinct);
  std::vector<double> knots;
  for (std::size_t k = 0; k <= 300; k += 50) knots.push_back(distinct[k]);
  CHECK(knots_of(terms) == knots);

  const blr::BSpline<> spline(knots);
  const MatrixXd queries = VectorXd::LinSpaced(101, -10, 40);
  const MatrixXd all = blr::design_matrix(spline, queries).rowwise() -
                       blr::design_matrix(spline, x).colwise().mean();
  const MatrixXd features = blr::design_matrix(terms, queries);
  REQUIRE(features.cols() == 9);
  for (Index j = 1; j < 9; ++j) {
    const Index function = j <= table_of(terms).terms[0].dropped ? j - 1 : j;
    CHECK(largest(features.col(j) - all.col(function)) < 1e-12);
  }
}

TEST_CASE("knots cover a gap in the data, but not a long tail") {
  MatrixXd x = VectorXd::LinSpaced(400, 0, 10);
  x.bottomRows(200).array() += 2;
  const Terms gap(x, {term::smooth(0, 30)});
  CHECK(gap.size() == 30);
  CHECK(std::ranges::count_if(knots_of(gap), [](double t) { return t > 5 && t < 7; }) >= 3);
  x = VectorXd::LinSpaced(400, 0, 20).array().exp();
  const Terms skewed(x, {term::smooth(0, 30)});
  for (const double knot : knots_of(skewed)) CHECK((x.array() == knot).any());
}

TEST_CASE("penalties are the integral of the squared second derivative") {
  const MatrixXd x = uniform(200, 1).array().square();
  for (const bool is_cyclic : {false, true}) {
    const Terms terms(x, {is_cyclic ? term::cyclic(0, 0.7, 8) : term::smooth(0, 8)});
    const auto penalty = terms.penalty(0);
    CHECK(penalty.flat_count() == (is_cyclic ? 0 : 1));
    CHECK(largest(times(penalty.basis, penalty.coordinates) - MatrixXd::Identity(7, 7)) < 1e-12);
    const VectorXd weights = uniform(7, 1, 5);
    const VectorXd u = times(penalty.coordinates, weights);

    constexpr Index steps = 4000;
    const MatrixXd grid = is_cyclic ? VectorXd::LinSpaced(steps + 1, -0.7, 0)
                                    : VectorXd::LinSpaced(steps + 1, x.minCoeff(), x.maxCoeff());
    const VectorXd f = curve(terms, grid, weights);
    VectorXd second = f.head(steps - 1) - 2 * f.segment(1, steps - 1) + f.tail(steps - 1);
    second *= steps * steps;
    const double ends = (second(0) * second(0) + second(steps - 2) * second(steps - 2)) / 2;
    const double integral = (second.squaredNorm() + ends) / steps;
    CHECK(std::abs(u.cwiseAbs2().dot(penalty.diagonals[0]) / integral - 1) < 1e-3);
    if (is_cyclic) CHECK(std::abs(f(0) - f(steps)) < 1e-14);
  }
}

TEST_CASE("a surface leaves exactly a, b and their product flat, within the data and beyond") {
  MatrixXd X = uniform(300, 2);
  X.col(1) = (12 * X.col(1)).array().exp();
  const Terms terms(X, {term::surface(0, 1, 6)});
  const auto penalty = terms.penalty(0);
  REQUIRE(penalty.flat_count() == 3);
  CHECK(largest(times(penalty.basis, penalty.coordinates) - MatrixXd::Identity(35, 35)) < 1e-9);
  // A function is linear in a exactly if the first penalty does not touch it.
  const MatrixXd along_a{{-2, 40}, {0.4, 40}, {2.8, 40}};
  const MatrixXd along_b{{0.3, -2e5}, {0.3, 1e4}, {0.3, 2.2e5}};
  for (std::size_t m = 0; m < 2; ++m) {
    for (Index j = 0; j < 35; ++j) {
      const VectorXd f = curve(terms, m == 0 ? along_a : along_b, penalty.basis.col(j));
      if (penalty.diagonals[m](j) == 0) CHECK(std::abs(f(0) - 2 * f(1) + f(2)) < 1e-9);
    }
    CHECK((penalty.diagonals[m].array() == 0).count() == 11);
  }
}

TEST_CASE("Terms does not depend on the order of the rows, the container or the units") {
  const MatrixXd X = (1000 * grouped_table(300)).array().floor();
  const std::vector<blr::Term> list{term::linear(0),         term::smooth(1),
                                    term::surface(0, 2, 5),  term::factor(3),
                                    term::random_line(3, 0), term::cyclic(2, 24)};
  const Terms terms(X, list);
  blr::check_feature_map(terms, X.topRows(3));
  CHECK(Terms(X.colwise().reverse(), list) == terms);
  CHECK(Terms(X.cast<float>().eval(), list) == terms);
  std::vector<std::vector<int>> nested;
  for (const auto& row : X.rowwise()) nested.emplace_back(row.begin(), row.end());
  CHECK(Terms(nested, list) == terms);
  CHECK(Terms(X.topRows(299), list) != terms);

  const MatrixXd x = X.col(1);
  const MatrixXd plain = blr::design_matrix(Terms::additive(x), x);
  for (const MatrixXd& other : {MatrixXd(x.array() + 1.7e15), MatrixXd(1e-90 * x)}) {
    CHECK(largest(blr::design_matrix(Terms::additive(other), other) - plain) < 1e-12);
  }
}

TEST_CASE("a sample of many distinct values is bounded, fair and free of their order") {
  const MatrixXd x = uniform(140000, 1);
  blr::detail::DistinctSample<double> forward;
  blr::detail::DistinctSample<double> backward;
  const VectorXd reversed = x.reverse();
  forward.add({x.data(), 140000});
  backward.add({reversed.data(), 140000});
  CHECK(forward.values().size() < 75000);
  const std::vector<double> quartiles = blr::detail::quantiles_of(forward.values(), 5);
  CHECK(blr::detail::quantiles_of(backward.values(), 5) == quartiles);
  CHECK(std::abs(quartiles[1] - 0.25) < 0.007);
}

TEST_CASE("additive suits each term to its column, and names label the weights") {
  MatrixXd X = grouped_table(100);
  X.col(0).setConstant(7);
  X.col(1) = X.col(1).array().round();
  X.col(3) = X.col(3).array().min(2);
  const Terms terms = Terms::additive(X, {"site", "sex", "age", "grade"});
  REQUIRE(terms.term_count() == 3);
  CHECK(terms.label(1) == "sex");
  CHECK(terms.info(1).name == "smooth(age)");
  CHECK(terms.info(1).size == 19);
  CHECK(terms.info(2).size == 4);
  CHECK(Terms(X, {term::smooth(1)}).penalty(0).diagonals.empty());

  X.col(0).setConstant(std::numeric_limits<double>::quiet_NaN());
  X.col(3).array() += 9e15;
  const Terms levels(X, {term::factor("b"), term::random_line("d", "c")}, {"a", "b", "c", "d"});
  CHECK(levels.label(1) == "factor(b)[1]");
  CHECK(levels.label(5) == "random_line(d, c)[9000000000000001, slope]");
  const MatrixXd expected{{1, 1, 0, 0, 1, 0.5, 0, 0, 0, 0}, {1, 0, 0, 0, 0, 0, 0, 0, 1, 3}};
  CHECK(blr::design_matrix(levels, MatrixXd{{X(0), 1, 0.5, 9e15 + 1}, {0, 0, 3, 5}}) == expected);
}

TEST_CASE("a custom term drops its map's intercept, and keeps its penalty's null space flat") {
  const MatrixXd X = grouped_table(30);
  const MatrixXd penalty{{0, 0, 0, 0}, {0, 1, -1, 0}, {0, -1, 1, 0}, {0, 0, 0, 4}};
  const Terms terms(X, {term::custom(blr::Affine<>(3), {2, 0, 1}, penalty)});
  CHECK(blr::design_matrix(terms, X).rightCols(2) == X.leftCols(2));
  const auto found = terms.penalty(0);
  CHECK(found.flat_count() == 1);
  const MatrixXd root = found.diagonals[0].asDiagonal() * found.coordinates;
  CHECK(largest(times(root.transpose(), root) - penalty.bottomRightCorner(3, 3)) < 1e-14);
  CHECK(largest(times(found.basis, found.coordinates) - MatrixXd::Identity(3, 3)) < 1e-14);
  CHECK_REFUSED(not_positive_definite, "semi-definite",
                term::custom(blr::Affine<>(3), {2, 0, 1}, MatrixXd(-penalty)));
  CHECK_REFUSED(size_mismatch, "the size of the penalty is 2",
                term::custom(blr::Affine<>(3), {2, 0, 1}, MatrixXd(MatrixXd::Ones(2, 2))));
  CHECK_REFUSED(size_mismatch, "columns is 2", term::custom(blr::Affine<>(3), {2, 0}));
}

TEST_CASE("Terms says what is wrong with its arguments") {
  MatrixXd X = grouped_table(30);
  CHECK_REFUSED(out_of_range, "term 1, smooth, reads column 4",
                Terms(X, {term::linear(0), term::smooth(4)}));
  CHECK_REFUSED(out_of_range, "column -1", Terms(X, {term::random(-1)}));
  CHECK_REFUSED(out_of_range, "\"age\"; no column has a name", Terms(X, {term::smooth("age")}));
  CHECK_REFUSED(size_mismatch, "the number of names is 1", Terms::additive(X, {"a"}));
  CHECK_REFUSED(out_of_range, "\"a\" is given twice", Terms::additive(X, {"a", "b", "a", "c"}));
  CHECK_REFUSED(out_of_range, "smooth(1) is given twice, as terms 0 and 1",
                Terms(X, {term::smooth(1), term::smooth(1, 8)}));
  CHECK_REFUSED(out_of_range, "twice", Terms(X, {term::surface(0, 1), term::surface(1, 0)}));
  CHECK_NOTHROW(Terms(X, {term::cyclic(0, 1), term::cyclic(0, 7)}));
  CHECK_REFUSED(out_of_range, "one column twice", Terms(X, {term::surface(1, 1)}));
  CHECK_REFUSED(out_of_range, "size of smooth(0) is 3", Terms(X, {term::smooth(0, 3)}));
  CHECK_REFUSED(too_large, "size of surface(0, 1) is 65", Terms(X, {term::surface(0, 1, 65)}));
  CHECK_REFUSED(out_of_range, "period of cyclic(0) is 0", Terms(X, {term::cyclic(0, 0)}));
  CHECK_REFUSED(out_of_range, "rows of X is 0", Terms::additive(MatrixXd(0, 2)));
  const std::vector<std::int64_t> ids{1, (std::int64_t{1} << 53) + 1};
  CHECK_REFUSED(too_large, "2^53", Terms(ids, {term::random(0)}));
  X.col(0).setOnes();
  CHECK_REFUSED(out_of_range, "column 0 is constant", Terms(X, {term::smooth(0)}));
  X(17, 2) = std::numeric_limits<double>::infinity();
  CHECK_REFUSED(not_finite, "X(17, 2) is inf", Terms(X, {term::random_slope(3, 2)}));
}

/// Lists its features out of order, and one of them twice.
struct Listed {
  using Input = int;
  [[nodiscard]] static Index size() { return 4; }

  template <blr::Real T>
  void list_non_zeros(std::span<const int> inputs, blr::NonZeros<T>& features) const {
    for (Index row = 0; const int input : inputs) {
      features.add(row, 3, 1);
      features.add(row++, input, 2);
    }
  }
};

TEST_CASE("the sparse form alone makes a feature map") {
  CHECK(blr::design_matrix(Listed(), {1, 3}) == MatrixXd{{0, 2, 0, 1}, {0, 0, 0, 3}});
  CHECK_REFUSED(out_of_range, "column(1) is 4", blr::design_matrix(Listed(), {1, 4}));
}

}  // namespace term_tests
