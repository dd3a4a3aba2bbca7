#pragma once

// A float model and a double model on one long stream, whose inputs and weights change half way.

#include <algorithm>
#include <cstdint>
#include <random>

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

namespace long_run {

/// The largest relative difference in any one weight's mean and variance.
struct Gap {
  double mean = 0;
  double variance = 0;
};

template <class Scalar>
using Model = blr::BayesianLinearRegression<Scalar, blr::Affine<3>>;

inline double largest_gap(const Eigen::Vector4f& narrow, const Eigen::Vector4d& wide) {
  return (narrow.cast<double>() - wide)
      .cwiseQuotient(wide)
      .cwiseAbs()
      .maxCoeff<Eigen::PropagateNaN>();
}

/// The double model sees the data before they are rounded to float. Both start as if they had
/// already seen `head_start` rows. `report(rows, gap)` is called ten times.
template <class Report>
void compare(std::int64_t rows, double head_start, const Report& report) {
  const auto prior = blr::prior::isotropic_precision(0.1 + 4 * head_start);
  Model<float> narrow(prior, blr::noise::stddev(0.5));
  Model<double> wide(prior, blr::noise::stddev(0.5));
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (std::int64_t row = 1; row <= rows; ++row) {
    const bool is_late = 2 * row > rows;
    const double a = uniform(random) + (is_late ? 3 : 0.5);
    const double b = uniform(random) * (is_late ? 5 : 1);
    const double c = uniform(random) + a;
    const double y = (is_late ? 4 - a + 3 * b + 2 * c : 1 + 2 * a - b + c) + uniform(random);
    const Eigen::Vector3d x(a, b, c);
    wide.update(x, y);
    narrow.update(Eigen::Vector3f(x.cast<float>()), static_cast<float>(y));
    if (row % (rows / 10) != 0) continue;
    report(row, Gap{largest_gap(narrow.posterior().mean(), wide.posterior().mean()),
                    largest_gap(narrow.posterior().variance(), wide.posterior().variance())});
  }
}

inline bool is_acceptable(const Gap& gap) { return gap.mean <= 1e-4 && gap.variance <= 1e-3; }

}  // namespace long_run
