#include "blr/distributions/inverse_gamma.hpp"

#include <boost/math/distributions/inverse_gamma.hpp>
#include <cmath>

#include "distributions/scalar_laws.hpp"
#include "support/catch.hpp"

using blr::InverseGamma;
using Catch::Matchers::ContainsSubstring;
using scalar_laws::close;
using scalar_laws::infinity;

TEST_CASE("InverseGamma agrees with Boost.Math from 0.5 to 1e9 degrees of freedom") {
  for (const double nu : scalar_laws::degrees_of_freedom) {
    const InverseGamma<double> noise(nu / 2, 1.7);
    const boost::math::inverse_gamma_distribution<long double> exact(nu / 2, 1.7);
    for (const double p : scalar_laws::probabilities) {
      CAPTURE(nu, p);
      const double depth = -std::log(std::min(p, 1 - p));
      CHECK(close(noise.quantile(p), quantile(exact, p), 200 + 4 * depth));
      const auto x = static_cast<double>(quantile(exact, p));
      if (std::isinf(x)) continue;
      // The one rounding in b / x is multiplied by each function's condition number.
      const long double cdf_condition = x * pdf(exact, x) / cdf(exact, x);
      const double pdf_condition = std::abs(1.7 / x - nu / 2);
      CHECK(close(noise.cdf(x), cdf(exact, x), 200 + 4 * depth + cdf_condition));
      CHECK(close(std::exp(noise.log_pdf(x)), pdf(exact, x), 200 + 4 * depth + pdf_condition));
    }
  }
}

TEMPLATE_TEST_CASE("Shape 1 is the reciprocal of an exponential variable", "", float, double,
                   long double) {
  const InverseGamma<TestType> noise(1, 3);
  for (const double p : {1e-20, 0.3, 0.75}) {
    CHECK(close(noise.quantile(p), -3 / std::log(1.0L * p), 32));
  }
  CHECK(close(noise.cdf(2), std::exp(-1.5L), 32));
  CHECK(close(noise.interval(0.5).lower, 3 / std::log(4.0L), 32));
  CHECK(close(noise.interval(0.5).upper, -3 / std::log(0.75L), 32));
  CHECK(std::isinf(noise.mean()));
}

TEST_CASE("InverseGamma has the textbook moments") {
  const InverseGamma<double> noise(3.5, 1.7);
  CHECK(noise.shape() == 3.5);
  CHECK(noise.scale() == 1.7);
  CHECK(close(noise.mean(), 0.68L, 2));
  CHECK(close(noise.mode(), 1.7L / 4.5L, 2));
  CHECK(close(noise.variance(), 0.68L * 0.68L / 1.5L, 4));
  CHECK(InverseGamma<double>(2, 1).variance() == infinity);
  scalar_laws::check_ends(noise, 0);
  scalar_laws::check_refusals(noise);
  scalar_laws::check_point_mass(InverseGamma<double>(0.5, 0), 0);
  CHECK_THROWS_WITH(InverseGamma<double>(0, 1), ContainsSubstring("the shape is 0"));
  CHECK_THROWS_WITH(InverseGamma<double>(1, -1), ContainsSubstring("the scale is -1"));
}

TEST_CASE("The customary vague prior has quantiles past the range of double") {
  const InverseGamma<double> vague(1e-3, 1e-3);
  const boost::math::inverse_gamma_distribution<long double> exact(1e-3, 1e-3);
  // A quantile is about a 1000th power of the probability, which multiplies its roundings.
  CHECK(close(vague.quantile(0.025), quantile(exact, 0.025), 16 * 1000));
  CHECK(vague.quantile(0.975) == infinity);
}

TEST_CASE("InverseGamma draws follow its distribution") {
  for (const double shape : {0.25, 3.5, 1e3}) {
    scalar_laws::check_draws(InverseGamma<double>(shape, 1.7),
                             boost::math::inverse_gamma(shape, 1.7));
  }
}
