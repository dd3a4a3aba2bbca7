#include "blr/distributions/student_t.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>

#include "blr/distributions/normal.hpp"
#include "blr/distributions/special/log_gamma.hpp"
#include "distributions/scalar_laws.hpp"
#include "support/catch.hpp"

using blr::StudentShape;
using blr::StudentT;
using Catch::Matchers::ContainsSubstring;
using scalar_laws::close;
using scalar_laws::infinity;

TEST_CASE("StudentT agrees with Boost.Math from 0.5 to 1e9 degrees of freedom") {
  for (const double nu : scalar_laws::degrees_of_freedom) {
    const StudentT<double> student(0, 1, StudentShape(nu));
    const boost::math::students_t_distribution<long double> exact(nu);
    for (const double p : scalar_laws::probabilities) {
      CAPTURE(nu, p);
      // A tail is the exponential of its logarithm, and inherits that number's roundings.
      const double roundings = 200 - 4 * std::log(std::min(p, 1 - p));
      CHECK(close(student.quantile(p), quantile(exact, p), roundings));
      if (p > 0.5) {
        CHECK(close(student.interval(p).lower, quantile(exact, (1.0L - p) / 2), roundings));
      }
      const auto x = static_cast<double>(quantile(exact, p));
      if (std::isinf(x)) continue;
      CHECK(close(student.cdf(x), cdf(exact, x), roundings));
      CHECK(close(student.log_pdf(x), std::log(pdf(exact, x)), 32));
    }
  }
}

TEMPLATE_TEST_CASE("One degree of freedom is the Cauchy distribution", "", float, double,
                   long double) {
  const long double pi = std::acos(-1.0L);
  const StudentT<TestType> cauchy(0, 4, StudentShape<blr::Wide<TestType>>(1));
  for (const double p : {1e-20, 1e-3, 0.3}) {
    CHECK(close(cauchy.quantile(p), -2 / std::tan(pi * p), 64));
    CHECK(close(cauchy.interval(p).upper, 2 * std::tan(pi * p / 2), 64));
    CHECK(close(cauchy.cdf(-1 / p), std::atan(2.0L / (1 / p)) / pi, 64));
  }
  CHECK(std::isinf(cauchy.variance()));
}

TEST_CASE("Very many degrees of freedom give the normal distribution") {
  const blr::Normal<double> normal(0, 1);
  for (const double nu : {1e20, 1e300}) {
    const StudentT<double> student(0, 1, StudentShape(nu));
    for (const double p : {1e-12, 0.03, 0.4}) {
      CHECK(close(student.quantile(p), normal.quantile(p), 200));
    }
  }
}

TEST_CASE("StudentT applies its centre and scale") {
  const StudentT<double> student(1.7, 0.68, StudentShape(7.0));
  CHECK(student.mean() == 1.7);
  CHECK(student.degrees_of_freedom() == 7);
  CHECK(close(student.scale(), std::sqrt(0.68L), 2));
  CHECK(close(student.variance(), 0.952L, 2));
  scalar_laws::check_ends(student, -infinity);
  scalar_laws::check_refusals(student);
  scalar_laws::check_point_mass(StudentT<double>(3, 0, StudentShape(0.5)), 3);
  for (const double nu : {0.0, -1.0, infinity, scalar_laws::not_a_number}) {
    CHECK_THROWS_WITH(StudentShape(nu), ContainsSubstring("the degrees of freedom"));
  }
}

TEST_CASE("StudentT draws follow its distribution") {
  for (const double nu : {0.5, 3.1875, 1e9}) {
    scalar_laws::check_draws(StudentT<double>(0, 1, StudentShape(nu)), boost::math::students_t(nu));
  }
}

TEST_CASE("The spherical Student-t density in the plane has a closed form") {
  for (const long double nu : scalar_laws::degrees_of_freedom) {
    const long double exact =
        -std::log(2 * std::acos(-1.0L)) - (nu / 2 + 1) * std::log1p(2.5L / nu);
    CHECK(close(StudentShape(static_cast<double>(nu)).log_density(2.5, 2), exact, 16));
  }
}

TEST_CASE("StudentTBatch is its elements") {
  for (const double nu : {1.5, 7.0}) {
    const blr::StudentTBatch<float> batch(Eigen::Vector3f(1, -2, 5), Eigen::Vector3f(4, 0, 0.3F),
                                          StudentShape(nu));
    CHECK(batch.degrees_of_freedom() == nu);
    scalar_laws::check_elements(batch);
  }
}

TEST_CASE("log_gamma_ratio keeps its digits for large arguments") {
  for (const double a : {1e-8, 0.25, 3.5, 15.5, 16.0, 1e3, 1e9, 1e15}) {
    CAPTURE(a);
    long double exact = -std::log(boost::math::tgamma_delta_ratio(1.0L * a, 0.5L));
    CHECK(close(blr::detail::log_gamma_ratio(a, 0.5), exact, 16));
    for (int k = 0; k < 250; ++k) exact += std::log(a + 0.5L + k);
    CHECK(close(blr::detail::log_gamma_ratio(a, 250.5), exact, 16));
    CHECK(blr::detail::log_gamma_ratio(a, 0.0) == 0);
  }
  CHECK(close(blr::detail::log_gamma_ratio(6.0, -3.0), -std::log(60.0L), 8));
  CHECK(close(blr::detail::log_gamma_ratio(2.0, 5e8), std::lgamma(2 + 5e8L), 8));
}
