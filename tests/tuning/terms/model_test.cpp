#include <limits>
#include <vector>

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/tuning/sparse/fit_sparse.hpp"
#include "tuning/terms/mixed_data.hpp"

namespace mixed {

TEST_CASE("Terms give the same fit from rows, from merged shards, and in any order") {
  // Both groupings are large, so the sums are sparse, and the larger comes first or last.
  const Sample data(700, 180, 70);
  const VectorXd y = data.wave + data.intercepts + data.crossed + data.noise;
  const MatrixXd Q = data.inputs.topRows(20);
  const Fitted first = fit({term::random(1), term::smooth(0, 6), term::random(3)}, data.inputs, y);
  const Fitted last = fit({term::random(3), term::smooth(0, 6), term::random(1)}, data.inputs, y);
  check_same(last.model.latent_batch(Q), first.model.latent_batch(Q), 1e-6);

  blr::Summary<double, blr::Terms> summary(first.model.feature_map());
  auto shard = summary;
  summary.update_batch(MatrixXd(data.inputs.topRows(300)), VectorXd(y.head(300)));
  shard.update_batch(MatrixXd(data.inputs.bottomRows(400)), VectorXd(y.tail(400)));
  summary.merge(shard);
  const Fitted merged = blr::fit(summary);
  check_same(merged.model.latent_batch(Q), first.model.latent_batch(Q), 1e-6);
  CHECK_THAT(merged.log_evidence, WithinAbs(first.log_evidence, 1e-6));
  CHECK_THAT(last.log_evidence, WithinAbs(first.log_evidence, 1e-6));
}

TEST_CASE("The model of Terms goes on learning from its tuned prior") {
  const Sample data(160, 40);
  const VectorXd y = data.wave + data.intercepts + data.slopes + data.noise;
  const Fitted fitted = fit({term::random_line(1, 0), term::smooth(0, 8)}, data.inputs, y);
  const double freedom = fitted.model.predict_batch(data.inputs).degrees_of_freedom();
  CHECK_THAT(freedom, WithinAbs(159 - fitted.effective_parameters, 1e-9));
  CHECK(fitted.log_evidence == fitted.model.log_evidence());

  auto again = fitted.model;
  again.forget(0);
  again.update_batch(data.inputs, y);
  check_same(again.latent_batch(data.inputs), fitted.model.latent_batch(data.inputs), 1e-8);
  CHECK_THAT(again.log_evidence(), WithinAbs(fitted.log_evidence, 1e-8));

  auto without = again;
  without.forget(0);
  without.update_batch(MatrixXd(data.inputs.bottomRows(159)), VectorXd(y.tail(159)));
  CHECK_THAT(blr::leave_one_out(fitted.model, data.inputs, y).predictions[0].mean(),
             WithinAbs(without.latent_batch(data.inputs).mean()(0), 1e-8));

  const Fitted plain = fit({term::smooth(0, 8)}, data.inputs, y);
  CHECK(blr::compare_models(plain, fitted).best == 1);
}

TEST_CASE("The effects of the terms add up to the fit, and read only their own columns") {
  const Sample data(80, 8);
  const VectorXd y = data.wave + data.intercepts + data.crossed + data.noise;
  const Fitted fitted =
      fit({term::smooth(0, 8), term::random(1), term::linear(2), term::factor(3)}, data.inputs, y);
  const auto weights = fitted.model.posterior();
  VectorXd sum = VectorXd::Constant(80, weights.mean()(0));
  for (Index k = 0; k < 4; ++k) {
    MatrixXd Q = MatrixXd::Constant(80, 4, std::numeric_limits<double>::quiet_NaN());
    Q.col(k) = data.inputs.col(k);
    sum += fitted.effect(k, Q).mean();
    CHECK_REFUSED(not_finite, "effect: X(0, ", fitted.effect((k + 1) % 4, Q));
  }
  CHECK((sum - fitted.model.latent_batch(data.inputs).mean()).norm() < 1e-10);

  const MatrixXd unseen{{0.5, 99, 1, 99}};
  CHECK(fitted.effect(1, unseen).mean()(0) == 0);
  CHECK_THAT(fitted.effect(1, unseen).scale()(0),
             WithinRel(std::sqrt(fitted.terms[1].prior_variance), 1e-12));
  CHECK_THAT(fitted.effect(2, unseen).stddev()(0),
             WithinRel(weights.stddev()(fitted.model.feature_map().info(2).first), 1e-10));
  CHECK(std::isinf(fitted.terms[2].prior_variance));
  CHECK_REFUSED(out_of_range, "99", fitted.effect(3, unseen));
  CHECK_REFUSED(out_of_range, "effect: the index is 4", fitted.effect(4, unseen));
  CHECK_REFUSED(size_mismatch, "effect", fitted.effect(0, MatrixXd(MatrixXd::Zero(2, 3))));
}

TEST_CASE("fit on Terms skips rows of weight 0, and blames a bad value") {
  const Sample data(210, 70);
  const VectorXd clean = data.intercepts + data.noise;
  const blr::Terms terms(data.inputs, {term::linear(0), term::random(1)});
  MatrixXd X = data.inputs;
  VectorXd y = clean;
  VectorXd weights = VectorXd::Ones(210);
  weights(0) = 0;
  X(0, 1) = y(0) = std::numeric_limits<double>::quiet_NaN();
  const Fitted without = blr::fit(terms, MatrixXd(X.bottomRows(209)), VectorXd(y.tail(209)));
  check_same(blr::fit(terms, X, y, blr::precision_weight(weights)).model.latent_batch(data.inputs),
             without.model.latent_batch(data.inputs), 1e-8);

  CHECK_REFUSED(not_finite, "fit: y(0)", blr::fit(terms, data.inputs, y));
  X = data.inputs;
  X(7, 1) = 500;
  CHECK_REFUSED(out_of_range, "(7) is 500", blr::fit(terms, X, clean));
  CHECK_REFUSED(out_of_range, "the number of rows",
                blr::fit(terms, MatrixXd(X.topRows(1)), VectorXd(clean.head(1))));
}

TEST_CASE("fit_sparse on Terms equals fit, and takes what fit refuses") {
  const Sample data(120, 20);
  const VectorXd y = data.wave + data.intercepts + data.slopes + data.crossed + data.noise;
  const blr::Terms terms(
      data.inputs, {term::smooth(0, 8), term::linear(0), term::random_line(1, 0), term::random(3)});
  const Fitted dense = blr::fit(terms, data.inputs, y);
  const auto sparse = blr::fit_sparse(terms, data.inputs, y);
  CHECK_THAT(sparse.log_evidence, WithinAbs(dense.log_evidence, 1e-6));
  check_same(sparse.model.predict_batch(data.inputs), dense.model.predict_batch(data.inputs), 1e-6);
  for (Index k = 0; k < 4; ++k) {
    check_same(sparse.effect(k, data.inputs), dense.effect(k, data.inputs), 1e-6);
  }

  const Sample many(33000, 33000);
  CHECK_REFUSED(too_large, "fit_sparse", fit({term::random(1)}, many.inputs, many.noise));
  CHECK_REFUSED(
      too_large, "outside the largest random grouping",
      blr::fit_sparse(blr::Terms(many.inputs, {term::factor(1)}), many.inputs, many.noise));
}

}  // namespace mixed
