#include <boost/math/distributions/inverse_gamma.hpp>
#include <cmath>
#include <random>

#include "blr/distributions/inverse_gamma.hpp"
#include "blr/distributions/student_t.hpp"
#include "distributions/scalar_laws.hpp"
#include "support/bare_generator.hpp"

namespace draws {
namespace {

TEST_CASE("A generator needs no result_type") {
  BareGenerator bare;
  std::mt19937 standard;
  const blr::StudentT<double> student(1, 2, blr::StudentShape(1.5));
  const blr::InverseGamma<double> variance(3, 2);
  for (int i = 0; i < 100; ++i) {
    CHECK(student.sample(bare) == student.sample(standard));
    CHECK(variance.sample(bare) == variance.sample(standard));
  }
}

/// Checks that a share `probability` of 100,000 draws is above the bound, within four deviations.
template <class Distribution>
void check_tail(const Distribution& distribution, double bound, double probability) {
  constexpr int count = 100'000;
  std::mt19937_64 rng(1);
  int above = 0;
  for (int i = 0; i < count; ++i) above += std::abs(distribution.sample(rng)) > bound ? 1 : 0;
  CHECK(std::abs(above - count * probability) < 1 + 4 * std::sqrt(count * probability));
}

// For a small shape a, P(G < g) is g^a / Γ(1 + a), which is near 1e-3 where G underflows.
TEST_CASE("A draw with very heavy tails is infinite only as often as its distribution is") {
  const double bound = GENERATE(1e100, 1e200, 1e308);
  const auto below = [](double log_g) { return std::exp(0.01 * log_g) / std::tgamma(1.01); };
  check_tail(blr::InverseGamma<double>(0.01, 1e-200), bound,
             below(std::log(1e-200) - std::log(bound)));
  // Z² is N² a / G, and E (N²)^a = 2^a Γ(a + 1/2) / Γ(1/2).
  check_tail(blr::StudentT<double>(0, 1, blr::StudentShape(0.02)), bound,
             below(std::log(0.02) - 2 * std::log(bound)) * std::tgamma(0.51) / std::tgamma(0.5));
}

TEST_CASE("InverseGamma draws have its distribution at a shape below 1") {
  scalar_laws::check_draws(blr::InverseGamma<double>(0.3, 2),
                           boost::math::inverse_gamma_distribution<double>(0.3, 2));
}

}  // namespace
}  // namespace draws
