#include <random>
#include <utility>

#include "blr/evidence/fit.hpp"
#include "evidence/fit_data.hpp"
#include "support/catch.hpp"

using Eigen::MatrixXd;
using Eigen::VectorXd;
using fit_data::gaussian;

TEST_CASE("fit's 95% intervals cover 90 to 99% of new observations at every shape") {
  constexpr int trials = 1000;
  constexpr int queries = 20;
  const auto [rows, columns] = GENERATE(std::pair{4, 1}, std::pair{4, 3}, std::pair{7, 5},
                                        std::pair{12, 10}, std::pair{20, 19}, std::pair{20, 20},
                                        std::pair{20, 22}, std::pair{40, 8}, std::pair{10, 30});
  std::mt19937 rng(8);
  for (const double noise : {0.01, 0.5, 3.0}) {
    double coverage = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const MatrixXd X = gaussian(rows + queries, columns, rng);
      const VectorXd y = X * gaussian(columns, 1, rng) + noise * gaussian(rows + queries, 1, rng);
      const auto fitted = fit_data::fit_affine(X.topRows(rows), y.head(rows));
      const auto [lower, upper] =
          fitted.model.predict_batch(MatrixXd(X.bottomRows(queries))).interval(0.95);
      const auto truth = y.tail(queries).array();
      coverage += (lower.array() <= truth && truth <= upper.array()).cast<double>().mean() / trials;
    }
    CAPTURE(rows, columns, noise);
    CHECK(coverage >= 0.90);
    CHECK(coverage <= 0.99);
  }
}
