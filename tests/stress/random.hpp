#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "stress/problem.hpp"

namespace stress {

/// It uses the engine's bits alone, so a seed means the same with any standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  double uniform() { return std::ldexp(static_cast<double>(engine_() >> 11), -53); }
  double centred() { return 4 * uniform() - 2; }
  bool chance(double probability) { return uniform() < probability; }
  Index between(Index least, Index most) {
    return least + static_cast<Index>(uniform() * static_cast<double>(most - least + 1));
  }
  double power_of_ten(double least, double most) {
    return std::pow(10.0, least + (most - least) * uniform());
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  MatrixXd matrix(Index rows, Index columns) {
    MatrixXd values(rows, columns);
    for (double& value : values.reshaped()) value = centred();
    return values;
  }
  std::mt19937_64& engine() { return engine_; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace stress
