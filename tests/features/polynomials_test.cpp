#include <boost/math/special_functions/legendre.hpp>
#include <cmath>
#include <set>
#include <vector>

#include "features/map_checks.hpp"

using namespace map_checks;
using blr::design_matrix;
using Eigen::MatrixXd;
using Eigen::VectorXd;

static_assert(blr::fixed_size<blr::Chebyshev<4>> == 5 && blr::has_intercept<blr::Legendre<>>);
static_assert(blr::fixed_size<blr::PolynomialTerms<3, 2>> == 10);

TEST_CASE("Polynomial gives the powers") {
  const VectorXd x = scatter(21, 1);
  const auto powers = tabulate(21, 7, [&](Index i, Index k) { return std::pow(Exact{x(i)}, k); });
  check_features(blr::Polynomial<>(6), x, powers, 3 * epsilon);
  check_features<float>(blr::Polynomial<0>(), x, powers.leftCols(1), 0);
  CHECK_REFUSED(out_of_range, "the degree is -1", blr::Polynomial<>(-1));
  CHECK_REFUSED(too_large, "the limit is 32767", blr::Polynomial<>(1'000'000'000));
  CHECK_REFUSED(not_finite, "feature(1, 3) is inf",
                design_matrix<double>(blr::Polynomial<>(3), {1, 1e120}));
}

TEST_CASE("orthogonal polynomials match their definitions on any interval") {
  const double lower = GENERATE(-3.0, 2020.1, timestamp + 0.1);
  const double upper = lower + 7.3;
  const VectorXd x = VectorXd::LinSpaced(23, lower, upper);
  const auto u = [&](Index i) { return 2 * (Exact{x(i)} - lower) / (Exact{upper} - lower) - 1; };
  const auto chebyshev =
      tabulate(23, 13, [&](Index i, Index k) { return std::cos(k * std::acos(u(i))); });
  const auto legendre = tabulate(
      23, 13, [&](Index i, Index k) { return boost::math::legendre_p(static_cast<int>(k), u(i)); });
  // The slope of a polynomial of degree 12 reaches 144.
  check_features(blr::Chebyshev<>(lower, upper, 12), x, chebyshev, 144 * epsilon);
  check_features(blr::Legendre<12>(lower, upper), x, legendre, 144 * epsilon);
  check_features<float>(blr::Chebyshev<>(lower, upper, 12), x, chebyshev, 1e-7);
  check_features(blr::Chebyshev<>(lower, upper, 0), x, chebyshev.leftCols(1), 0);
}

TEST_CASE("orthogonal polynomials continue outside their interval") {
  CHECK(design_matrix<double>(blr::Chebyshev<>(0, 2, 3), {3}) == MatrixXd{{1, 2, 7, 26}});
}

TEST_CASE("orthogonal polynomials know their monomial coefficients") {
  const MatrixXd chebyshev{{1, 0, -1, 0}, {0, 1, 0, -3}, {0, 0, 2, 0}, {0, 0, 0, 4}};
  CHECK(blr::weight_transform(blr::Chebyshev<>(-1, 1, 3)) == chebyshev);
  CHECK(blr::Chebyshev<>(2019, 2021, 3).weight_transform(2020) == chebyshev);
  // The shifted Legendre polynomials: 1, 2x - 1, 6x² - 6x + 1, 20x³ - 30x² + 12x - 1.
  const MatrixXd shifted{{1, -1, 1, -1}, {0, 2, -6, 12}, {0, 0, 6, -30}, {0, 0, 0, 20}};
  CHECK(distance(blr::weight_transform(blr::Legendre<3>(0, 1)), shifted) <= 30 * epsilon);
  CHECK_REFUSED(overflow, "choose units nearer to 1",
                blr::Chebyshev<>(0, 1e30, 12).weight_transform());
}

TEST_CASE("an interval must be finite and not empty") {
  CHECK_REFUSED(out_of_range, "Chebyshev: the upper end is 2", blr::Chebyshev<>(2, 2, 3));
  CHECK_REFUSED(out_of_range, "above the lower end, 3", blr::Legendre<12>(3, 1));
  CHECK_REFUSED(not_finite, "the lower end", blr::Chebyshev<>(not_a_number, 1, 3));
  CHECK_REFUSED(overflow, "length of the interval", blr::Chebyshev<>(-1e308, 1e308, 3));
}

TEST_CASE("PolynomialTerms gives each product once, by degree") {
  CHECK(design_matrix<double>(blr::PolynomialTerms<>(2, 3), MatrixXd{{2, 3}}) ==
        MatrixXd{{1, 2, 3, 4, 6, 9, 8, 12, 18, 27}});

  const blr::PolynomialTerms<4, 3> map;
  const Eigen::MatrixXi exponents = map.exponents();
  std::set<std::vector<int>> distinct;
  for (const auto& row : exponents.rowwise()) distinct.emplace(row.begin(), row.end());
  CHECK(distinct.size() == 35);
  CHECK(exponents.rowwise().sum().maxCoeff() == 3);
  const MatrixXd X = scatter(13, 4);
  const auto expected = tabulate(13, 35, [&](Index i, Index j) {
    Exact product = 1;
    for (Index k = 0; k < 4; ++k) product *= std::pow(Exact{X(i, k)}, exponents(j, k));
    return product;
  });
  check_features(map, X, expected, epsilon);
}

TEST_CASE("too many terms are refused before they are counted in full") {
  CHECK(blr::PolynomialTerms<>(254, 2).size() == 32640);
  CHECK(blr::PolynomialTerms<>(7, 0).size() == 1);
  CHECK_REFUSED(too_large, "the limit is 16777216", blr::PolynomialTerms<>(5792, 2));
  CHECK_REFUSED(too_large, "the number of terms", blr::PolynomialTerms<>(2'000'000'000, 30'000));
}
