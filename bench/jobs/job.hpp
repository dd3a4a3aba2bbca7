#pragma once

#include <vector>

#include "blr/bench/suite.hpp"

namespace blr::bench {

/// Defining one at namespace scope, in any file of this folder, adds its cases to blr_bench.
class Job {
 public:
  using AddCases = void (*)(Suite&);

  explicit Job(AddCases add_cases) noexcept { all().push_back(add_cases); }

  static std::vector<AddCases>& all() {
    static std::vector<AddCases> jobs;
    return jobs;
  }
};

/// The shapes at which the batch targets are stated.
inline std::vector<Size> batch_sizes(const Suite& suite) {
  return suite.sizes(
      {{1'000'000, 8}, {1'000'000, 32}, {200'000, 128}, {50'000, 512}, {10'000, 2048}});
}

}  // namespace blr::bench
