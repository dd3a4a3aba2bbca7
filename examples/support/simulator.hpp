#pragma once

#include <random>

#include "blr/distributions/normal.hpp"

namespace example {

/// Made-up data that are the same with every standard library, unlike <random>'s distributions.
class Simulator {
 public:
  explicit Simulator(unsigned seed) : engine_(seed) {}

  double uniform(double lower, double upper) {
    return lower + (upper - lower) * (static_cast<double>(engine_()) + 0.5) / 0x1p32;
  }

  double noise(double stddev) { return stddev * blr::Normal<double>(0, 1).quantile(uniform(0, 1)); }

 private:
  std::mt19937 engine_;
};

}  // namespace example
