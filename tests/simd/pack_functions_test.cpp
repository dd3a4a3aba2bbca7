#include <algorithm>
#include <array>
#include <boost/math/special_functions/cos_pi.hpp>
#include <boost/math/special_functions/sin_pi.hpp>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <vector>

#include "blr/simd/pack_exp.hpp"
#include "blr/simd/pack_trig.hpp"
#include "support/catch.hpp"

namespace {

using blr::detail::Baseline;
using blr::detail::Fastest;
using blr::detail::Generic;
using blr::detail::Portable;
using blr::detail::Registers;
using Limits = std::numeric_limits<double>;

struct Values {
  std::vector<double> exp;
  std::vector<double> cos;
  std::vector<double> sin;
};

template <class Backend>
Values evaluate(std::vector<double> x) {
  x.resize(x.size() + 8);
  Values values{x, x, x};
  Backend::template run<double>([&]<class P>(Registers<P>) BLR_INLINE_LAMBDA {
    for (std::size_t i = 0; i + P::lanes <= x.size(); i += P::lanes) {
      exponential(P::load(&x[i])).store(&values.exp[i]);
      const auto waves = cos_sin_of_turns(P::load(&x[i]));
      waves[0].store(&values.cos[i]);
      waves[1].store(&values.sin[i]);
    }
  });
  return values;
}

double ulps(double value, long double exact) {
  const auto rounded = static_cast<double>(exact);
  if (std::isinf(rounded) || !std::isfinite(value)) {
    return value == rounded ? 0 : Limits::infinity();
  }
  const double size = std::abs(rounded);
  return static_cast<double>(std::abs(value - exact) /
                             (std::nextafter(size, Limits::infinity()) - size));
}

/// Every binade, dense over the range of exp, and the neighbours of the first eighths of a turn.
std::vector<double> arguments() {
  std::mt19937 rng(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<double> x;
  for (int i = 0; i < 20000; ++i) x.insert(x.end(), {760 * uniform(rng), uniform(rng)});
  for (int power = -1074; power <= 1023; ++power) {
    const double edge = std::ldexp(1.0, power);
    x.insert(x.end(), {edge, -edge, std::nextafter(edge, 0), -std::nextafter(edge, 0)});
    for (int i = 0; i < 4; ++i) x.push_back(edge * uniform(rng));
  }
  for (int eighths = -16; eighths <= 16; ++eighths) {
    x.insert(x.end(), {std::nextafter(eighths / 8.0, 3), std::nextafter(eighths / 8.0, -3)});
  }
  return x;
}

}  // namespace

TEMPLATE_TEST_CASE("exp, cos and sin on packs are right over the whole range", "", Portable,
                   Baseline, Generic<64>, Fastest) {
  const std::vector<double> x = arguments();
  const Values values = evaluate<TestType>(x);
  double exp_error = 0;
  double wave_error = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double half_turns = 2 * std::remainder(static_cast<long double>(x[i]), 1);
    exp_error = std::max(exp_error, ulps(values.exp[i], std::exp(static_cast<long double>(x[i]))));
    wave_error = std::max({wave_error, ulps(values.cos[i], boost::math::cos_pi(half_turns)),
                           ulps(values.sin[i], boost::math::sin_pi(half_turns))});
  }
  CHECK(exp_error <= 1.5);
  CHECK(wave_error <= 2);
}

TEMPLATE_TEST_CASE("exp, cos and sin on packs are exact at special values", "", Portable, Baseline,
                   Generic<64>, Fastest) {
  const Values values = evaluate<TestType>(
      {0, 0.25, 0.5, -0.25, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  CHECK(values.exp[0] == 1);
  CHECK(values.exp[4] == Limits::infinity());
  CHECK(values.exp[5] == 0);
  CHECK(std::isnan(values.exp[6]));
  CHECK(std::vector(values.cos.begin(), values.cos.begin() + 4) ==
        std::vector<double>{1, 0, -1, 0});
  CHECK(std::vector(values.sin.begin(), values.sin.begin() + 4) ==
        std::vector<double>{0, 1, 0, -1});
  for (std::size_t i = 4; i < 7; ++i) {
    CHECK((std::isnan(values.cos[i]) && std::isnan(values.sin[i])));
  }
}
