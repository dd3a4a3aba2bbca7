// Random sequences of valid and invalid calls, in units from 1e-60 to 1e60. Each call must give the
// oracle's answer about as nearly as Householder QR does, or refuse where QR fails too, and change
// nothing. verdict.hpp has the rules.
//
// BLR_STRESS_SEEDS sets the number of sequences of each kind, and BLR_STRESS_FIRST the first seed.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <string>

#include "stress/sequences.hpp"
#include "support/catch.hpp"

namespace stress {
namespace {

constexpr std::uint64_t default_seeds = 40;

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* const value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoull(value);
}

void run(std::uint64_t kind, void (*sequence)(Random&, Steps&)) {
  const std::uint64_t first = from_environment("BLR_STRESS_FIRST", 0);
  const std::uint64_t count = from_environment("BLR_STRESS_SEEDS", default_seeds);
  census = {};
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    Random random(16 * seed + kind);
    Steps steps;
    try {
      sequence(random, steps);
    } catch (const std::exception& error) {
      std::string story;
      for (const std::string& step : steps) story += step + '\n';
      FAIL_CHECK("seed " << seed << ": " << error.what() << "\nafter these steps:\n" << story);
    }
  }
  const std::string counts =
      text(census.comparisons, " comparisons, ", census.tight, " to six digits, ", census.in_float,
           " in float, at most ", std::round(census.worst_ratio), " times QR's error, ",
           census.refusals, " refusals, and ", census.limits, " more at documented limits");
  if (count > default_seeds) WARN(counts);
  // Loose bounds alone would prove nothing.
  INFO(counts);
  CHECK((count < 20 || 3 * census.tight >= 2 * census.comparisons));
}

using Affine = blr::Affine<>;
using Identity = blr::Identity<>;
using blr::KnownNoise;
using blr::UnknownNoise;

TEST_CASE("Random calls on a model with known noise") {
  run(0, model_sequence<double, Identity, KnownNoise>);
}

TEST_CASE("Random calls on a model with unknown noise and an intercept") {
  run(1, model_sequence<double, Affine, UnknownNoise>);
}

TEST_CASE("Random calls on a float model of fixed size") {
  run(2, model_sequence<float, blr::Affine<3>, KnownNoise>);
}

TEST_CASE("Random calls on a model with several targets") {
  run(3, many_targets_sequence<Affine, UnknownNoise>);
}

TEST_CASE("Random calls on a wide model") { run(6, wide_sequence<Affine, UnknownNoise>); }

TEST_CASE("Random calls on a sliding window") {
  run(4, window_sequence<double, Affine, UnknownNoise>);
  run(5, window_sequence<double, Identity, KnownNoise>);
}

}  // namespace
}  // namespace stress
