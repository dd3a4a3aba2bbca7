#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "blr/diagnostics/compare.hpp"
#include "support/refusal.hpp"
#include "tuning/fit_data.hpp"

namespace noise_data {

using blr::Index;
using Catch::Matchers::WithinAbs;
using Catch::Matchers::WithinRel;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;

inline constexpr blr::FitOptions maximum{.evidence_maximum = true};

inline VectorXd counting(Index rows) {
  return VectorXd::LinSpaced(rows, 0, static_cast<double>(rows - 1));
}

/// Unit variance, and the correlation ρ^|Δt|.
inline VectorXd markov_noise(const VectorXd& times, double rho, std::mt19937& rng) {
  VectorXd noise = gaussian(times.size(), 1, rng);
  for (Index i = 1; i < times.size(); ++i) {
    const double c = std::pow(rho, times(i) - times(i - 1));
    noise(i) = c * noise(i - 1) + std::sqrt(1 - c * c) * noise(i);
  }
  return noise;
}

inline VectorXd student_noise(Index rows, double nu, std::mt19937& rng) {
  std::student_t_distribution<double> student(nu);
  return VectorXd::NullaryExpr(rows, [&] { return student(rng); });
}

inline MatrixXd with_ones(const MatrixXd& X) {
  MatrixXd features(X.rows(), X.cols() + 1);
  features << VectorXd::Ones(X.rows()), X;
  return features;
}

template <class Noise>
auto fit_with(const MatrixXd& X, const VectorXd& y, const Noise& noise,
              blr::FitOptions options = {}) {
  return blr::fit(blr::Affine<>(X.cols()), X, y, noise, options);
}

template <class Result>
VectorXd mean_of(const Result& fitted) {
  return fitted.model.posterior().mean();
}

template <class Result>
bool covers(const Result& fitted, Index weight, double truth) {
  const auto [lower, upper] = fitted.model.posterior().interval(0.95);
  return lower(weight) <= truth && truth <= upper(weight);
}

inline MatrixXd read_table(const std::filesystem::path& path, Index columns) {
  std::ifstream file(path);
  std::string line;
  REQUIRE(std::getline(file, line));
  std::vector<double> cells;
  while (std::getline(file, line)) {
    std::replace(line.begin(), line.end(), ',', ' ');
    std::istringstream row(line);
    for (double cell = 0; row >> cell;) cells.push_back(cell);
  }
  return Eigen::Map<MatrixXd>(cells.data(), columns, std::ssize(cells) / columns).transpose();
}

inline MatrixXd read_reference(const std::string& name, Index columns) {
  return read_table(std::filesystem::path(BLR_REFERENCE_DATA) / name, columns);
}

}  // namespace noise_data
