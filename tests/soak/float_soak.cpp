// 10⁸ single-row updates of a float model, beside a double one. Fails if they drift apart.

#include <cstdint>
#include <iostream>

#include "support/long_run.hpp"

int main() try {
  bool has_passed = true;
  std::cout << "rows\tgap in the means\tgap in the variances\n";
  long_run::compare(100'000'000, 0, [&](std::int64_t rows, const long_run::Gap& gap) {
    std::cout << rows << '\t' << gap.mean << '\t' << gap.variance << '\n' << std::flush;
    has_passed = has_passed && long_run::is_acceptable(gap);
  });
  return has_passed ? 0 : 1;
} catch (const blr::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
