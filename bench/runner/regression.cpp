#include "blr/bench/regression.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

namespace blr::bench {
namespace {

/// Uniform, with mean 0 and variance 1: far cheaper than normal draws, and as good for timing.
double draw(std::mt19937_64& engine) {
  return (static_cast<double>(engine() >> 11U) * 0x1p-52 - 1) * std::numbers::sqrt3;
}

struct Rotation {
  std::size_t first;
  std::size_t second;
  double cosine;
  double sine;
};

/// A dense orthogonal matrix that costs O(D log D) to apply: rounds of rotations of random pairs.
std::vector<Rotation> random_rotations(std::size_t features, std::mt19937_64& engine) {
  std::vector<std::size_t> order(features);
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::vector<Rotation> rotations;
  for (std::size_t reach = 1; reach < features * features; reach *= 2) {
    std::shuffle(order.begin(), order.end(), engine);
    for (std::size_t i = 0; i + 1 < features; i += 2) {
      const double angle = std::numbers::pi / 4 + draw(engine) / 4;
      rotations.push_back({order[i], order[i + 1], std::cos(angle), std::sin(angle)});
    }
  }
  return rotations;
}

void rotate(const std::vector<Rotation>& rotations, std::vector<double>& row) {
  for (const auto& [first, second, cosine, sine] : rotations) {
    const double saved = row[first];
    row[first] = cosine * saved - sine * row[second];
    row[second] = sine * saved + cosine * row[second];
  }
}

template <class Scalar>
std::vector<Scalar> transposed(const std::vector<Scalar>& matrix, std::size_t rows,
                               std::size_t columns) {
  constexpr std::size_t block = 64;
  std::vector<Scalar> result(matrix.size());
  for (std::size_t start = 0; start < rows; start += block) {
    for (std::size_t j = 0; j < columns; ++j) {
      for (std::size_t i = start; i < std::min(start + block, rows); ++i) {
        result[j * rows + i] = matrix[i * columns + j];
      }
    }
  }
  return result;
}

}  // namespace

template <class Scalar>
Regression<Scalar> make_regression(Size size, double condition) {
  const auto rows = static_cast<std::size_t>(size.rows);
  const auto features = static_cast<std::size_t>(size.features);
  std::mt19937_64 engine(features);
  std::vector<double> weights(features);
  std::vector<double> scales(features, 1);
  std::generate(weights.begin(), weights.end(), [&] { return draw(engine); });
  for (std::size_t j = 1; j < features; ++j) {
    scales[j] = std::pow(condition, -static_cast<double>(j) / static_cast<double>(features - 1));
  }
  const auto rotations = random_rotations(condition > 1 ? features : 0, engine);

  Regression<Scalar> data{size, static_cast<Scalar>(1 / (condition * condition)), {}, {}, {}};
  data.row_major.reserve(rows * features);
  std::vector<double> row(features);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < features; ++j) {
      row[j] = scales[j] * draw(engine);
    }
    rotate(rotations, row);
    for (const double value : row) {
      data.row_major.push_back(static_cast<Scalar>(value));
    }
    const double target = std::inner_product(row.begin(), row.end(), weights.begin(), draw(engine));
    data.targets.push_back(static_cast<Scalar>(target));
  }
  data.column_major = transposed(data.row_major, rows, features);
  return data;
}

template Regression<float> make_regression(Size, double);
template Regression<double> make_regression(Size, double);

}  // namespace blr::bench
