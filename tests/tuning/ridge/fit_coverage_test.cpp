#include <cmath>
#include <random>
#include <utility>

#include "blr/tuning/fit.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

namespace fit_coverage {
namespace {

using blr::Index;
using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;

/// The shares of the slopes, of f and of new observations that lie in their 95% intervals. The
/// slopes are standard normal, and neighbouring columns have this correlation.
Eigen::Array3d coverage(Index rows, Index columns, double correlation, double noise, int trials) {
  constexpr Index queries = 20;
  std::mt19937 rng(8);
  Eigen::Array3d sums = Eigen::Array3d::Zero();
  for (int trial = 0; trial < trials; ++trial) {
    MatrixXd X = gaussian(rows + queries, columns, rng);
    for (Index j = 1; j < columns; ++j) {
      X.col(j) = correlation * X.col(j - 1) + std::sqrt(1 - correlation * correlation) * X.col(j);
    }
    const VectorXd slopes = gaussian(columns, 1, rng);
    const VectorXd f = X * slopes;
    const VectorXd y = f + noise * gaussian(rows + queries, 1, rng);
    const auto fitted = fit_data::fit_affine(X.topRows(rows), y.head(rows));
    const auto weights = fitted.model.posterior();
    const auto predicted = fitted.model.predict_batch(MatrixXd(X.bottomRows(queries)));
    // All three have the same degrees of freedom, so one quantile serves.
    const double reach =
        (predicted[0].quantile(0.975) - predicted[0].mean()) / predicted[0].scale();
    const auto share = [reach](const VectorXd& errors, const ArrayXd& scales) {
      return (errors.array().abs() <= reach * scales).cast<double>().mean();
    };
    const ArrayXd scales = predicted.scale();
    sums(0) += share(fit_data::slopes_of(fitted) - slopes, weights.scale().tail(columns));
    sums(1) +=
        share(predicted.mean() - f.tail(queries), (scales.square() - fitted.noise_variance).sqrt());
    sums(2) += share(predicted.mean() - y.tail(queries), scales);
  }
  return sums / trials;
}

TEST_CASE("fit's 95% intervals cover the slopes, f and new observations") {
  const auto [rows, columns] = GENERATE(std::pair{5, 1}, std::pair{12, 10}, std::pair{20, 5},
                                        std::pair{40, 8}, std::pair{20, 22}, std::pair{10, 30});
  for (const double correlation : {0.0, 0.9}) {
    for (const double noise : {0.01, 0.5, 3.0, 100.0}) {
      const Eigen::Array3d covered = coverage(rows, columns, correlation, noise, 1000);
      CAPTURE(rows, columns, correlation, noise, covered.transpose());
      CHECK(covered.head(2).minCoeff() >= (columns >= rows - 1 ? 0.85 : 0.90));
      CHECK(covered(2) >= 0.91);
      CHECK(covered(2) <= 0.98);
    }
  }
}

TEST_CASE("fit's 95% intervals cover 90 to 99% of new observations with a row or two to spare") {
  const auto [rows, columns] = GENERATE(std::pair{4, 1}, std::pair{4, 3}, std::pair{7, 5},
                                        std::pair{20, 19}, std::pair{20, 20});
  for (const double noise : {0.01, 0.5, 3.0}) {
    const double covered = coverage(rows, columns, 0, noise, 1000)(2);
    CAPTURE(rows, columns, noise);
    CHECK(covered >= 0.90);
    CHECK(covered <= 0.99);
  }
}

}  // namespace
}  // namespace fit_coverage
