#include "blr/diagnostics/compare.hpp"
#include "blr/tuning/sparse/fit_sparse.hpp"
#include "tuning/terms/mixed_data.hpp"

namespace mixed {

TEST_CASE("fit_sparse equals fit on Terms with no random term, and the two compare") {
  const Sample data(200, 80);
  const VectorXd y = data.wave + data.intercepts + data.noise;
  for (const std::vector<blr::Term>& parts : {std::vector{term::linear(0)},
                                              {term::smooth(0, 8), term::factor(3)},
                                              {term::surface(0, 2, 4)},
                                              {term::factor(1), term::smooth(0, 6)},
                                              {term::smooth(0, 6), term::random_line(1, 2)}}) {
    const blr::Terms terms(data.inputs, parts);
    CAPTURE(terms.size());
    const Fitted dense = blr::fit(terms, data.inputs, y);
    const auto sparse = blr::fit_sparse(terms, data.inputs, y);
    check_same(sparse.model.predict_batch(data.inputs), dense.model.predict_batch(data.inputs),
               1e-6);
    CHECK_THAT(blr::compare_models(sparse, dense).probabilities(0), WithinAbs(0.5, 1e-6));
  }
}

TEST_CASE("fit_sparse takes a large factor, of which many levels have one row") {
  const Sample data(10'000, 9000);
  const VectorXd y = data.intercepts + data.noise;
  const auto fitted = blr::fit_sparse(blr::Terms(data.inputs, {term::factor(1)}), data.inputs, y);
  // Least squares gives each level its mean, and only the levels with two rows leave residuals.
  double squares = 0;
  for (Index i = 0; i < 1000; ++i) squares += (y(i) - y(i + 9000)) * (y(i) - y(i + 9000)) / 2;
  CHECK_THAT(fitted.noise_variance, WithinRel(squares / 1000, 1e-9));
  const auto last = fitted.model.latent({0.0, 8999.0, 0.0, 0.0});
  CHECK_THAT(last.mean(), WithinAbs(y(8999), 1e-9));
  CHECK_THAT(last.scale(), WithinRel(std::sqrt(squares / 1000), 1e-7));
}

}  // namespace mixed
