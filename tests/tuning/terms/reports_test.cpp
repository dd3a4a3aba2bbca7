#include <cmath>
#include <random>

#include "blr/diagnostics/diagnose.hpp"
#include "blr/diagnostics/weight_table.hpp"
#include "blr/tuning/terms/fit.hpp"
#include "support/catch.hpp"
#include "tuning/fit_data.hpp"

namespace reported_terms {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;
namespace term = blr::term;

TEST_CASE(
    "Reports on Terms use the columns' names, and give a line to each smooth or random term") {
  std::mt19937 rng(1);
  Eigen::MatrixXd X = fit_data::gaussian(120, 4, rng);
  for (blr::Index i = 0; i < X.rows(); ++i) {
    X(i, 2) = static_cast<double>(4 + 2 * (i % 3));
    X(i, 3) = static_cast<double>(100 + i % 10);
  }
  const Eigen::VectorXd y = X.col(0).array().square() + X.col(1).array().sin() +
                            0.3 * fit_data::gaussian(120, 1, rng).array();
  const blr::Terms terms(X, {term::linear(0), term::smooth(1), term::factor(2), term::random(3)},
                         {"dose", "age", "cyl", "site"});
  const auto fitted = blr::fit(terms, X, y);

  const auto table = blr::weight_table(fitted);
  REQUIRE(table.rows.size() == 4);
  CHECK(table.rows[1].name == "dose");
  CHECK(table.rows[3].name == "factor(cyl)[8]");
  CHECK_THAT(table.rows[3].stddev,
             WithinRel(fitted.model.posterior().stddev()(terms.info(2).first + 1), 1e-9));
  REQUIRE(table.terms.size() == 2);
  CHECK(table.terms[0].effective_parameters == fitted.terms[1].effective_parameters);
  CHECK(table.terms[1].weights == 10);
  CHECK(table.terms[1].variances.at(0) == fitted.terms[3].prior_variance);
  CHECK_THAT(table.to_string(),
             ContainsSubstring("\nsmooth(age) ") && !ContainsSubstring("(site)["));
  CHECK(blr::weight_table(fitted.model).rows.back().name == "random(site)[109]");

  const auto report = blr::diagnose(fitted, X, y);
  CHECK_THAT(report.effective_parameters, WithinRel(fitted.effective_parameters + 1, 1e-6));
  CHECK_THAT(report.warnings.at(0).message,
             ContainsSubstring("along dose") && ContainsSubstring("term::smooth(0)"));
}

}  // namespace
}  // namespace reported_terms
