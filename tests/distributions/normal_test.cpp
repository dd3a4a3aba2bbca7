#include "blr/distributions/normal.hpp"

#include <algorithm>
#include <array>
#include <boost/math/distributions/chi_squared.hpp>
#include <boost/math/distributions/normal.hpp>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

#include "distributions/scalar_laws.hpp"
#include "support/catch.hpp"

using blr::Normal;
using blr::NormalBatch;
using Catch::Matchers::ContainsSubstring;
using scalar_laws::close;
using scalar_laws::infinity;
using scalar_laws::not_a_number;

TEMPLATE_TEST_CASE("Normal agrees with Boost.Math far into the tails", "", float, double,
                   long double) {
  const Normal<TestType> normal(0, 6.25);
  const boost::math::normal_distribution<long double> exact(0, 2.5);
  for (const double p : scalar_laws::probabilities) {
    CAPTURE(p);
    const auto x = static_cast<double>(quantile(exact, p));
    CHECK(close(normal.quantile(p), quantile(exact, p), 8));
    // A rounding of z moves the tail by z² roundings.
    CHECK(close(normal.cdf(x), cdf(exact, x), 8 + x * x));
    CHECK(close(normal.log_pdf(x), std::log(pdf(exact, x)), 8));
    CHECK(close(normal.interval(p).upper, 2.5L * std::sqrt(2.0L) * boost::math::erf_inv(1.0L * p),
                8));
  }
}

TEST_CASE("Normal draws fill bins as its distribution says, the tails too") {
  constexpr int draws = 4000000;
  constexpr int bins = 90;
  const Normal<double> normal(0, 1);
  std::mt19937_64 rng(1);
  std::array<int, bins> counts{};
  for (int i = 0; i < draws; ++i) {
    ++counts.at(
        static_cast<std::size_t>(std::clamp(10 * normal.sample(rng) + 45, 0.0, bins - 1.0)));
  }
  const auto below = [](int edge) { return std::erfc((4.5 - edge / 10.0) / std::sqrt(2.0)) / 2; };
  double statistic = 0;
  for (int bin = 0; bin < bins; ++bin) {
    const double expected =
        draws * ((bin + 1 < bins ? below(bin + 1) : 1) - (bin > 0 ? below(bin) : 0));
    statistic += std::pow(counts.at(static_cast<std::size_t>(bin)) - expected, 2) / expected;
  }
  CHECK(statistic < quantile(boost::math::chi_squared(bins - 1), 0.9999));
}

TEST_CASE("Normal applies its mean and variance") {
  const Normal<double> normal(3, 4);
  CHECK(normal.mean() == 3);
  CHECK(normal.variance() == 4);
  CHECK(normal.stddev() == 2);
  CHECK(normal.cdf(3) == 0.5);
  CHECK(close(normal.interval(0.95).lower, 3 - 2 * 1.959963984540054L, 16));
  scalar_laws::check_ends(normal, -infinity);
  scalar_laws::check_refusals(normal);
  scalar_laws::check_draws(normal, boost::math::normal(3, 2));
  CHECK_THROWS_WITH(Normal<double>(0, -1), ContainsSubstring("must not be negative"));
  CHECK_THROWS_WITH(Normal<double>(not_a_number, 1), ContainsSubstring("must be finite"));
}

TEST_CASE("A Normal without variance is a point mass") {
  scalar_laws::check_point_mass(Normal<double>(3, 0), 3);
}

TEST_CASE("NormalBatch is its elements") {
  NormalBatch<double> batch(Eigen::Vector3d(1, -2, 5), Eigen::Vector3d(4, 0, 0.25));
  CHECK(batch.stddev() == Eigen::Vector3d(2, 0, 0.5));
  scalar_laws::check_elements(batch);
  CHECK_THROWS_WITH(batch[3], ContainsSubstring("the index is 3"));
  CHECK_THROWS_AS(batch[-1], blr::Error);
  CHECK_THROWS_AS(batch.interval(95), blr::Error);
  CHECK_THROWS_AS(NormalBatch<double>(Eigen::Vector3d::Ones(), Eigen::Vector2d::Ones()),
                  blr::Error);
  const Eigen::VectorXd handed_over = std::move(batch).variance();
  CHECK(handed_over == Eigen::Vector3d(4, 0, 0.25));
}
