#pragma once

// What holds for every distribution of one number.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <vector>

#include "blr/core/error.hpp"
#include "support/catch.hpp"

namespace scalar_laws {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array probabilities{1e-290, 1e-100, 1e-30, 1e-9,     1e-3,
                                          0.02,   0.03,   0.2,   0.499,    0.6,
                                          0.9,    0.95,   0.999, 1 - 1e-9, 1 - 1e-15};

inline constexpr std::array degrees_of_freedom{0.5,  1.0,   2.0,   3.1875, 7.0, 31.5,
                                               33.0, 199.0, 201.0, 1e4,    1e6, 1e9};

/// Whether `value` is within this many roundings of `exact`, or both are past the range of T.
template <class T>
bool close(T value, long double exact, long double roundings) {
  using Limits = std::numeric_limits<T>;
  UNSCOPED_INFO("error in roundings: " << (value / exact - 1) / Limits::epsilon());
  if (std::abs(exact) > Limits::max()) return std::isinf(value) && value * exact > 0;
  return std::abs(value - exact) <= roundings * Limits::epsilon() * std::abs(exact) + Limits::min();
}

template <class Distribution>
void check_ends(const Distribution& distribution, double lowest) {
  CHECK(distribution.quantile(0) == lowest);
  CHECK(distribution.quantile(1) == infinity);
  CHECK(distribution.interval(1).lower == lowest);
  CHECK(distribution.interval(1).upper == infinity);
  CHECK(close(distribution.interval(0).lower, distribution.quantile(0.5), 4));
  CHECK(distribution.cdf(lowest) == 0);
  CHECK(distribution.cdf(infinity) == 1);
  CHECK(distribution.log_pdf(lowest) == -infinity);
  CHECK(distribution.log_pdf(infinity) == -infinity);
}

template <class Distribution>
void check_refusals(const Distribution& distribution) {
  CHECK_THROWS_WITH(distribution.interval(95), Catch::Matchers::ContainsSubstring("95% as 0.95"));
  CHECK_THROWS_AS(distribution.quantile(-0.1), blr::Error);
  CHECK_THROWS_AS(distribution.quantile(not_a_number), blr::Error);
  CHECK_THROWS_AS(distribution.cdf(not_a_number), blr::Error);
  CHECK_THROWS_AS(distribution.log_pdf(not_a_number), blr::Error);
}

template <class Distribution>
void check_point_mass(const Distribution& point, double at) {
  std::mt19937 rng(1);
  CHECK(point.mean() == at);
  CHECK(point.variance() == 0);
  CHECK(point.interval(1).lower == at);
  CHECK(point.interval(1).upper == at);
  CHECK(point.sample(rng) == at);
  CHECK(point.cdf(at - 1) == 0);
  CHECK(point.cdf(at) == 1);
  CHECK(point.log_pdf(at) == infinity);
  CHECK(point.log_pdf(at + 1) == -infinity);
}

/// The Kolmogorov-Smirnov test at the 0.1% level, against a Boost.Math distribution.
template <class Distribution, class Exact>
void check_draws(const Distribution& distribution, const Exact& exact) {
  constexpr double count = 10000;
  std::mt19937 rng(2);
  std::vector<double> draws(static_cast<std::size_t>(count));
  std::generate(draws.begin(), draws.end(), [&] { return distribution.sample(rng); });
  std::sort(draws.begin(), draws.end());
  double distance = 0;
  double rank = 0;
  for (const double draw : draws) {
    distance = std::max(distance, std::abs(cdf(exact, draw) - ++rank / count));
  }
  CHECK(distance * std::sqrt(count) < 1.95);
}

template <class Batch>
void check_elements(const Batch& batch) {
  // Clang would fold one of the two quantiles, with fused multiply-adds that the other lacks.
  const volatile double probability = 0.9;
  const auto [lower, upper] = batch.interval(probability);
  for (blr::Index i = 0; i < batch.size(); ++i) {
    CHECK(batch.mean()(i) == batch[i].mean());
    CHECK(batch.variance()(i) == batch[i].variance());
    CHECK(batch.stddev()(i) == batch[i].stddev());
    CHECK(batch.scale()(i) == batch[i].scale());
    CHECK(lower(i) == batch[i].interval(probability).lower);
    CHECK(upper(i) == batch[i].interval(probability).upper);
  }
}

}  // namespace scalar_laws
