#pragma once

#include <Eigen/Core>
#include <concepts>
#include <random>

#include "blr/distributions/normal.hpp"

namespace example {

struct Observations {
  Eigen::VectorXd x;
  Eigen::VectorXd y;
};

/// Made-up data that are the same with every standard library, unlike <random>'s distributions.
class Simulator {
 public:
  explicit Simulator(unsigned seed) : engine_(seed) {}

  double uniform(double lower, double upper) {
    return lower + (upper - lower) * (static_cast<double>(engine_()) + 0.5) / 0x1p32;
  }

  double noise(double stddev) { return stddev * blr::Normal<double>(0, 1).quantile(uniform(0, 1)); }

  Eigen::VectorXd add_noise(Eigen::VectorXd values, double stddev) {
    for (double& value : values) value += noise(stddev);
    return values;
  }

  /// Noisy values of a function at uniform inputs.
  template <std::invocable<double> Function>
  Observations observe(const Function& function, Eigen::Index count, blr::Interval<double> range,
                       double stddev) {
    Observations data{Eigen::VectorXd(count), Eigen::VectorXd(count)};
    for (Eigen::Index i = 0; i < count; ++i) {
      data.x(i) = uniform(range.lower, range.upper);
      data.y(i) = function(data.x(i)) + noise(stddev);
    }
    return data;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace example
