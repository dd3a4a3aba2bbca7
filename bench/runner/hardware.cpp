// Loops that run at the hardware's limits. This file alone in the runner is built with
// -march=native.

#include "hardware.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <vector>

#include "stopwatch.hpp"

namespace blr::bench {
namespace {

#if defined(__AVX512F__)
constexpr std::size_t lanes = 8;
#elif defined(__AVX__)
constexpr std::size_t lanes = 4;
#else
constexpr std::size_t lanes = 2;
#endif

// Enough independent sums to hide the latency of every multiply-add unit, and few enough to stay
// in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr std::size_t chains = 24;
#else
constexpr std::size_t chains = 12;
#endif

struct Lanes {
  double __attribute__((vector_size(lanes * sizeof(double)))) values;
};

/// Makes the compiler compute every lane of every sum.
template <std::size_t Count>
void keep(const std::array<Lanes, Count>& sums) {
  Lanes total{};
  for (const Lanes& sum : sums) total.values += sum.values;
  asm volatile("" : : "m"(total));
}

/// Runs independent multiply-adds on the widest vectors; returns the flops done.
std::size_t multiply_add(std::size_t steps) {
  std::array<Lanes, chains> sums{};
  double start = 0;
  for (Lanes& sum : sums) sum.values += ++start;  // Equal chains would be computed once.
  for (std::size_t step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (Lanes& sum : sums) sum.values = sum.values * 0.75 + 0.3;
  }
  keep(sums);
  return 2 * lanes * chains * steps;
}

/// Reads the values as `streams` interleaved runs; returns the bytes read.
std::size_t read(const std::vector<double>& values, std::size_t streams) {
  std::array<Lanes, 4> sums{};
  constexpr std::size_t step = sums.size() * lanes;
  const std::size_t length = values.size() / streams / step * step;
  for (std::size_t i = 0; i < length; i += step) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      const double* next = values.data() + stream * length + i;
      for (Lanes& sum : sums) {
        Lanes loaded{};
        std::memcpy(&loaded, next, sizeof loaded);
        sum.values += loaded.values;
        next += lanes;
      }
    }
  }
  keep(sums);
  return length * streams * sizeof(double);
}

/// `probe` returns how much work it did.
double best_rate(int tries, const auto& probe) {
  double best = 0;
  for (int i = 0; i < tries; ++i) {
    const Stopwatch stopwatch;
    const auto work = static_cast<double>(probe());
    best = std::max(best, work / stopwatch.seconds());
  }
  return best;
}

}  // namespace

double Hardware::limit_seconds(const Spec& spec) const {
  const double peak = flops_per_second * (spec.precision == Precision::single ? 2 : 1);
  return std::max(spec.cost.bytes / bytes_per_second, spec.cost.flops / peak);
}

Hardware measure_hardware() {
  Hardware hardware{best_rate(20, [] { return multiply_add(1'000'000); }), 0};
  const std::vector<double> beyond_cache(64'000'000, 1.0);
  // Several streams keep more reads in flight on some processors.
  for (const std::size_t streams : {1U, 2U, 4U, 8U}) {
    const double rate = best_rate(4, [&] { return read(beyond_cache, streams); });
    hardware.bytes_per_second = std::max(hardware.bytes_per_second, rate);
  }
  return hardware;
}

}  // namespace blr::bench
