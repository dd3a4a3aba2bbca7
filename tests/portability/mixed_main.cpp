// Calls the builds of mixed_unit.cpp, each of which must behave as it was built.

#include <blr/core/error.hpp>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <limits>

double plain(double slope);
double threaded(double slope);
double aborting(double slope);
double wide(double slope);

namespace {

bool learns(double (*unit)(double)) { return std::abs(unit(2) - 2) < 1e-12; }

bool throws(double (*unit)(double)) try {
  unit(std::numeric_limits<double>::quiet_NaN());
  return false;
} catch (const blr::Error& error) {
  return error.code() == blr::Status::not_finite;
}

/// OpenMP keeps the threads that it has started.
auto threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

}  // namespace

int main() try {
  int failures = 0;
  const auto check = [&](const char* claim, bool holds) {
    if (!holds) std::cerr << "failed: " << claim << '\n';
    failures += holds ? 0 : 1;
  };
  check("the plain unit starts no thread", learns(plain) && threads() == 1);
  check("nor does the one without exceptions", learns(aborting) && threads() == 1);
  check("the one with OpenMP does", learns(threaded) && threads() == 2);
  check("the plain unit throws", throws(plain));
  check("an error is caught across flags", throws(threaded));
  if (static_cast<bool>(__builtin_cpu_supports("avx2"))) check("the AVX2 unit", learns(wide));
  std::cout << "mixed units had " << failures << " failures\n";
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
