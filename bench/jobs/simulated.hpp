#pragma once

#include <Eigen/Core>
#include <concepts>
#include <random>
#include <span>

#include "blr/bench/regression.hpp"

namespace blr::bench {

/// The seeded draws of a simulation.
struct Draws {
  double normal() { return gaussian(rng); }
  double uniform() { return std::uniform_real_distribution<double>()(rng); }

  std::mt19937_64 rng{1};
  std::normal_distribution<double> gaussian;
};

/// `draw_row(x, draws)` fills the inputs of the next row, and returns its target.
template <std::invocable<std::span<double>, Draws&> DrawRow>
Regression<double> simulate(Size size, DrawRow draw_row) {
  const auto count = static_cast<std::size_t>(size.rows * size.features);
  Regression<double> data{size, 1, std::vector<double>(count), std::vector<double>(count), {}};
  Draws draws;
  for (Index i = 0; i < size.rows; ++i) {
    double* const row = data.row_major.data() + i * size.features;
    data.targets.push_back(draw_row(std::span(row, row + size.features), draws));
  }
  Eigen::Map<Eigen::MatrixXd>(data.column_major.data(), size.rows, size.features) =
      Eigen::Map<Eigen::MatrixXd>(data.row_major.data(), size.features, size.rows).transpose();
  return data;
}

}  // namespace blr::bench
