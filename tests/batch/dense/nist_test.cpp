// NIST's Statistical Reference Datasets for linear least squares. docs/accuracy.md has the results.

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "blr/features/bases/linear.hpp"
#include "blr/features/bases/polynomial.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "support/catch.hpp"
#include "support/dense.hpp"

namespace nist {
namespace {

using blr::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int row_orders = 41;
constexpr double allowed_loss = 0.7;

struct Set {
  MatrixXd rows;  // the target, then the inputs
  std::vector<long double> weights;
  std::vector<long double> stddevs;
};

Set read_set(const std::string& name) {
  constexpr int first_certified_line = 31;
  constexpr int first_data_line = 61;
  std::ifstream file((std::filesystem::path(BLR_REFERENCE_DATA) / "nist" / name).concat(".dat"));
  REQUIRE(file.is_open());
  Set set;
  std::vector<double> values;
  Index rows = 0;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::istringstream fields(line);
    if (number >= first_data_line) {
      const std::size_t before = values.size();
      values.insert(values.end(), std::istream_iterator<double>(fields), {});
      rows += values.size() > before ? 1 : 0;
    } else if (std::string label;
               number >= first_certified_line && fields >> label && label[0] == 'B') {
      REQUIRE(fields >> set.weights.emplace_back() >> set.stddevs.emplace_back());
    }
  }
  REQUIRE(rows > 0);
  const Index columns = std::ssize(values) / rows;
  set.rows = Eigen::Map<MatrixXd>(values.data(), columns, rows).transpose();
  return set;
}

/// NIST's log relative error of the worst entry, which is absolute where the certified value is 0.
double correct_digits(const VectorXd& actual, const std::vector<long double>& certified) {
  REQUIRE(actual.size() == std::ssize(certified));
  REQUIRE(actual.allFinite());
  long double worst = 1e-15L;
  for (Index i = 0; const long double expected : certified) {
    const long double value = actual(i++);
    worst = std::max(worst, expected == 0 ? std::abs(value) : dense::error(value, expected));
  }
  return static_cast<double>(-std::log10(worst));
}

struct Estimate {
  VectorXd weights;
  VectorXd stddevs;
};

struct Digits {
  double weights;
  double stddevs;
};

/// Medians over orders of the set's rows, each of which appears `copies` times.
template <class Solve>
Digits median_digits(const Set& set, Index copies, Solve solve) {
  const Index rows = set.rows.rows();
  const auto size = std::ssize(set.weights);
  // Copies leave the weights alone, and change the standard deviations by their degrees of freedom.
  const double stretch =
      std::sqrt(static_cast<double>(copies * rows - size) / static_cast<double>(rows - size));
  std::vector<Index> order(static_cast<std::size_t>(copies * rows));
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 rng(1);
  std::array<double, row_orders> weights{};
  std::array<double, row_orders> stddevs{};
  for (std::size_t trial = 0; trial < row_orders; ++trial) {
    std::shuffle(order.begin(), order.end(), rng);
    MatrixXd shuffled(copies * rows, set.rows.cols());
    for (Index i = 0; const Index row : order) shuffled.row(i++) = set.rows.row(row % rows);
    const Estimate estimate = solve(shuffled.rightCols(shuffled.cols() - 1), shuffled.col(0));
    weights[trial] = correct_digits(estimate.weights, set.weights);
    stddevs[trial] = correct_digits(stretch * estimate.stddevs, set.stddevs);
  }
  std::ranges::sort(weights);
  std::ranges::sort(stddevs);
  return {weights[row_orders / 2], stddevs[row_orders / 2]};
}

Estimate by_householder(const MatrixXd& features, const VectorXd& y) {
  const Index size = features.cols();
  const Index spare = features.rows() - size;
  const Eigen::HouseholderQR<MatrixXd> qr(features);
  const VectorXd rotated = qr.householderQ().transpose() * y;
  Estimate estimate{qr.solve(y), VectorXd::Zero(size)};
  for (Index j = 0; j < size; ++j) {
    const auto root = qr.matrixQR().topRows(size).triangularView<Eigen::Upper>();
    estimate.stddevs += root.solve(VectorXd::Unit(size, j)).cwiseAbs2();
  }
  estimate.stddevs *= rotated.tail(spare).squaredNorm() / static_cast<double>(spare);
  estimate.stddevs = estimate.stddevs.cwiseSqrt();
  return estimate;
}

enum class Path { rows, batch, two_batches, summaries };

struct Way {
  const char* name;
  Path path;
  Index copies;
};

// Only batches of a few hundred rows are offered to the Gram route.
constexpr std::array ways{Way{"row by row", Path::rows, 1}, Way{"one batch", Path::batch, 1},
                          Way{"two batches", Path::two_batches, 1},
                          Way{"merged summaries", Path::summaries, 1},
                          Way{"300 copies", Path::batch, 300}};

template <class Map>
Estimate by_model(const Map& map, Path path, const MatrixXd& X, const VectorXd& y) {
  blr::BayesianLinearRegression<double, Map, blr::UnknownNoise> model(blr::prior::flat(),
                                                                      blr::noise::jeffreys(), map);
  const auto learn = [&](auto& learner, Index first, Index end) {
    learner.update_batch(X.middleRows(first, end - first), y.segment(first, end - first));
  };
  const Index rows = X.rows();
  if (path == Path::rows) {
    for (Index i = 0; i < rows; ++i) {
      if constexpr (blr::InputFor<VectorXd, Map>) {
        model.update(X.row(i), y(i));
      } else {
        model.update(X(i, 0), y(i));
      }
    }
  } else if (path == Path::summaries) {
    blr::Summary<double, Map> first(map);
    blr::Summary<double, Map> second(map);
    learn(first, 0, rows / 2);
    learn(second, rows / 2, rows);
    first.merge(second);
    model.update(first);
  } else {
    const Index split = path == Path::batch ? rows : rows / 2;
    learn(model, 0, split);
    learn(model, split, rows);
  }
  const auto posterior = model.posterior();
  return {posterior.mean(), posterior.scale()};
}

/// `householder` is the number of digits that Householder QR gets in the worst weight.
template <class Map>
void check_set(const std::string& name, const Map& map, double householder) {
  const Set set = read_set(name);
  const Digits qr = median_digits(set, 1, [&](const MatrixXd& X, const VectorXd& y) {
    return by_householder(blr::design_matrix<double>(map, X), y);
  });
  for (const Way& way : ways) {
    const Digits digits = median_digits(set, way.copies, [&](const MatrixXd& X, const VectorXd& y) {
      return by_model(map, way.path, X, y);
    });
    INFO(name << ", " << way.name << ": weights " << digits.weights << " (QR " << qr.weights
              << "), standard deviations " << digits.stddevs << " (QR " << qr.stddevs << ")");
    CHECK(digits.weights >= householder - allowed_loss);
    CHECK(digits.stddevs >= qr.stddevs - allowed_loss);
  }
}

TEST_CASE("Every update path is as accurate as Householder QR on the NIST sets", "[reference]") {
  check_set("Norris", blr::Polynomial<>(1), 12.3);
  check_set("Pontius", blr::Polynomial<>(2), 12.2);
  check_set("NoInt1", blr::Identity<>(1), 14.7);
  check_set("NoInt2", blr::Identity<>(1), 15);
  check_set("Filip", blr::Polynomial<>(10), 7.6);
  check_set("Longley", blr::Affine<>(6), 10.9);
  check_set("Wampler1", blr::Polynomial<>(5), 9.7);
  check_set("Wampler2", blr::Polynomial<>(5), 13);
  check_set("Wampler3", blr::Polynomial<>(5), 9.6);
  check_set("Wampler4", blr::Polynomial<>(5), 7.9);
  check_set("Wampler5", blr::Polynomial<>(5), 5.9);
}

}  // namespace
}  // namespace nist
