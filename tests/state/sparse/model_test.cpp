// The sparse model against the dense one, whose factor comes from rotations of the rows.

#include <limits>
#include <thread>

#include "state/sparse/sparse_data.hpp"

namespace sparse_data {

TEST_CASE("sparse: every shape equals the dense model") {
  struct Shape {
    Pattern pattern;
    Index rows, columns, width;
  };
  for (const Shape shape : {Shape{Pattern::uniform, 40, 300, 8},
                            {Pattern::uniform, 150, 250, 6},
                            {Pattern::uniform, 700, 230, 9},
                            {Pattern::zipf, 300, 300, 7},
                            {Pattern::banded, 500, 200, 4},
                            {Pattern::groups, 400, 90, 3},
                            {Pattern::uniform, 2, 5, 1}}) {
    CAPTURE(shape.rows, shape.columns);
    const Table data = table(shape.pattern, shape.rows, shape.columns, shape.width);
    const Rows queries = table(shape.pattern, 70, shape.columns, shape.width, 2).x;
    const auto model = learnt<Sparse>(data, unit_prior);
    const auto dense = learnt<Dense>(data, unit_prior);
    check_answers(model, dense, queries, 1e-10);
    const auto joint = model.predict_joint(queries);
    const auto expected = dense.predict_joint(queries);
    CHECK(gap(joint.covariance(), expected.covariance()) < 1e-10);
    const VectorXd point = expected.mean().array() + 0.5;
    CHECK(std::abs(joint.log_pdf(point) / expected.log_pdf(point) - 1) < 1e-10);
  }
}

TEST_CASE("sparse: the other queries, under a diagonal prior with a mean") {
  const Table data = table(Pattern::zipf, 30, 60, 5);
  const VectorXd mean = VectorXd::LinSpaced(61, -1, 2);
  const auto prior = blr::prior::diagonal_variance(mean, VectorXd::LinSpaced(61, 0.1, 30).eval());
  const auto model = learnt<Sparse>(data, prior);
  const auto dense = learnt<Dense>(data, prior);
  const Table asked = table(Pattern::uniform, 9, 60, 5, 2);
  check_answers(model, dense, asked.x, 1e-11);
  CHECK(gap(model.posterior().covariance(), dense.posterior().covariance()) < 1e-11);
  CHECK(gap(model.prior().covariance(), dense.prior().covariance()) < 1e-14);
  CHECK(std::abs(model.posterior().log_pdf(mean) / dense.posterior().log_pdf(mean) - 1) < 1e-11);
  CHECK(gap(model.covariance_function().matrix(asked.x, data.x),
            dense.covariance_function().matrix(asked.x, data.x)) < 1e-11);
  CHECK(std::abs(model.equivalent_kernel()(asked.row(0), data.row(1)) -
                 dense.equivalent_kernel()(asked.row(0), data.row(1))) < 1e-11);
  CHECK(std::abs(model.mean_function()(asked.row(0)) - dense.predict(asked.row(0)).mean()) < 1e-11);
  for (const Index j : {0, 1, 59, 60}) {
    const auto expected = dense.posterior().marginal(j);
    CHECK(std::abs(model.marginal(j).mean() - expected.mean()) < 1e-11);
    CHECK(std::abs(model.marginal(j).scale() / expected.scale() - 1) < 1e-11);
    CHECK(std::abs(model.posterior().marginal(j).scale() / expected.scale() - 1) < 1e-11);
  }
  VectorXd variances = VectorXd::Ones(61);
  variances.segment(1, 3).setZero();
  const auto fixed = learnt<Sparse>(data, blr::prior::sparse_variance(variances));
  const auto dense_fixed = learnt<Dense>(data, blr::prior::sparse_variance(variances));
  check_predictions(fixed, dense_fixed, asked.x, 1e-11);
  CHECK(std::abs(fixed.log_evidence() / dense_fixed.log_evidence() - 1) < 1e-11);
  CHECK(fixed.posterior().mean()(1) == 0);
  CHECK(fixed.marginal(1).scale() == 0);
}

TEST_CASE("sparse: answers and draws do not depend on the queries between rows") {
  const Table data = table(Pattern::zipf, 260, 200, 6);
  const Rows queries = table(Pattern::zipf, 3, 200, 6, 2).x;
  Sparse asked(unit_prior, blr::noise::inverse_gamma(2, 1e-20), blr::Affine<>(200));
  auto dense = Dense(unit_prior, blr::noise::inverse_gamma(2, 1e-20), blr::Affine<>(200));
  Sparse quiet = asked;
  for (Index i = 0; i < data.x.rows(); ++i) {
    const auto weight = blr::precision_weight(data.w(i));
    asked.update(data.row(i), data.y(i), weight);
    quiet.update(data.row(i), data.y(i), weight);
    dense.update(data.row(i), data.y(i), weight);
    check_predictions(asked, dense, queries, 1e-10);
    CHECK(std::abs(asked.log_evidence() - dense.log_evidence()) < 1e-9);
    if (i % 37 != 5) continue;
    std::mt19937_64 first(1);
    std::mt19937_64 second(1);
    CHECK(gap(asked.sample_weights(first), Sparse(quiet).sample_weights(second)) < 1e-10);
    CHECK(gap(asked.latent_joint(queries).sample(first),
              quiet.latent_joint(queries).sample(second)) < 1e-10);
    quiet.set_fill_limit(blr::default_fill_limit);  // which drops its factor
  }
  check_answers(asked, dense, queries, 1e-10);
}

TEST_CASE("sparse: draws have the posterior's moments") {
  const Table data = table(Pattern::zipf, 12, 10, 3);
  const auto posterior = learnt<Sparse>(data, unit_prior).posterior();
  const MatrixXd covariance = learnt<Dense>(data, unit_prior).posterior().covariance();
  constexpr Index count = 4000;
  std::mt19937_64 rng(1);
  std::vector<VectorXd> draws;
  draws.reserve(static_cast<std::size_t>(count));
  for (Index k = 0; k < count; ++k) draws.push_back(posterior.sample(rng));
  const VectorXd& mean = posterior.mean();
  for (Index i = 0; i < 11; ++i) {
    double sum = 0;
    for (const VectorXd& draw : draws) sum += draw(i) - mean(i);
    CHECK(std::abs(sum / count) < 0.07 * std::sqrt(covariance(i, i)));
    for (Index j = 0; j <= i; ++j) {
      double products = 0;
      for (const VectorXd& draw : draws) products += (draw(i) - mean(i)) * (draw(j) - mean(j));
      // 4.5 standard errors of a Student-t's variance.
      CHECK(std::abs(products / count - covariance(i, j)) <
            0.12 * std::sqrt(covariance(i, i) * covariance(j, j)));
    }
  }
}

TEST_CASE("sparse: shards merge, copies are apart, and forgetting is the dense model's") {
  const Table data = table(Pattern::zipf, 200, 80, 5);
  const Rows queries = data.part(190, 10).x;
  Sparse model(unit_prior, blr::noise::inverse_gamma(2, 1), blr::Affine<>(80));
  Dense dense(unit_prior, blr::noise::inverse_gamma(2, 1), blr::Affine<>(80));
  Sparse shard(blr::prior::isotropic_variance(9), blr::noise::jeffreys(), blr::Affine<>(80));
  teach(model, data.part(0, 50));
  const auto earlier = model.posterior();
  const VectorXd scales = Sparse(model).posterior().scale();
  teach(shard, data.part(50, 150));
  model.merge(shard);
  teach(dense, data);
  check_answers(model, dense, queries, 1e-11);
  CHECK(earlier.scale() == scales);

  for (Index i = 0; i < 600; ++i) {
    model.forget(0.7);
    dense.forget(0.7);
    const auto weight = blr::frequency_weight(1 + i % 3);
    model.update(data.row(i % 200), data.y(i % 200), weight);
    dense.update(data.row(i % 200), data.y(i % 200), weight);
  }
  check_answers(model, dense, queries, 1e-10);
  CHECK(stored_rows(model) < 300);  // 0.7²¹⁰ is below ε²
  CHECK(std::abs(model.observe(data.row(0), 1.0).mean() - dense.observe(data.row(0), 1.0).mean()) <
        1e-10);
  check_answers(model.extended(blr::Affine<>(90), blr::prior::isotropic_variance(3)),
                dense.extended(blr::Affine<>(90), blr::prior::isotropic_variance(3)),
                table(Pattern::uniform, 9, 90, 9).x, 1e-10);
  model.forget(0);
  CHECK_REFUSED(undetermined, "number of rows is 0", model.predict(data.row(0)));
}

TEST_CASE("sparse: conjugate gradients give the factor's answers, or refuse") {
  Table data = table(Pattern::zipf, 120, 150, 6);
  for (Index i = 0; i < data.x.rows(); ++i) {
    data.x.coeffRef(i, 149) = 1e9 + static_cast<double>(i % 7);
  }
  data.y.array() += 1e6;
  Rows queries = table(Pattern::uniform, 3, 150, 9, 2).x;
  for (Index i = 0; i < 3; ++i) {
    for (Rows::InnerIterator entry(data.x, i); entry; ++entry) {
      queries.coeffRef(i, entry.col()) += entry.value();
    }
  }
  const auto factored = learnt<Sparse>(data, unit_prior);
  Sparse model = factored;
  model.set_fill_limit(200);
  CHECK(factored.is_factored());
  CHECK(!model.is_factored());
  check_predictions(model, factored, queries, 1e-7);
  CHECK(gap(model.latent_joint(queries).covariance(), factored.latent_joint(queries).covariance()) <
        1e-7);
  CHECK(std::abs(model.marginal(3).scale() / factored.marginal(3).scale() - 1) < 1e-7);
  std::mt19937_64 first(1);
  std::mt19937_64 second(1);
  VectorXd drawn = model.sample_weights(first);
  VectorXd expected = factored.sample_weights(second);
  drawn(0) = expected(0) = 0;  // the intercept is far larger than the slopes
  CHECK(gap(drawn, expected) < 1e-7);
  CHECK_REFUSED(too_large, "give no evidence", model.log_evidence());
  CHECK_REFUSED(too_large, "call marginal", model.posterior().stddev());
}

TEST_CASE("sparse: neither a dense row nor a dense column fills the factor") {
  Table data = table(Pattern::banded, 6000, 3000, 3);
  auto model = learnt<Sparse>(data, unit_prior);
  Eigen::SparseVector<double> ones(3000);
  for (Index j = 0; j < 3000; ++j) ones.insertBack(j) = 1;
  model.update(ones, 1.0, blr::precision_weight(data.w(0)));
  model.set_fill_limit(100'000);
  CHECK(model.is_factored());
}

TEST_CASE("sparse: features never seen keep their prior, among 2^26") {
  constexpr Index size = blr::max_sparse_dimension;
  blr::SparseRegression<float, blr::Identity<>> model(
      blr::prior::isotropic_variance(4), blr::noise::variance(1), blr::Identity<>(size));
  Eigen::SparseVector<float> x(size);
  x.insert(size - 1) = 2;
  CHECK(model.predict(x).variance() == 17);
  model.update(x, 17);
  x.insert(5) = 1;
  CHECK(model.predict(x).mean() == 16);
  CHECK(std::abs(model.latent(x).variance() - (4 + 16.0 / 17)) < 1e-6);
  x.coeffRef(5) = std::numeric_limits<float>::infinity();
  CHECK_REFUSED(not_finite, "x(5) is inf", model.update(x, 1));
  CHECK_REFUSED(too_large, "HashedFeatures",
                Sparse(unit_prior, blr::noise::jeffreys(), blr::Affine<>(size)));
}

TEST_CASE("sparse: a refused update changes nothing") {
  Table data = table(Pattern::zipf, 20, 30, 4);
  auto model = learnt<Sparse>(data, unit_prior);
  const double evidence = model.log_evidence();
  const double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK_REFUSED(not_finite, "y is nan", model.update(data.row(0), nan));
  CHECK_REFUSED(overflow, "squares", model.update(data.row(0), 1e200));
  data.y(7) = nan;
  CHECK_REFUSED(not_finite, "y(7)", model.update_batch(data.x, data.y));
  data.x.coeffRef(7, 29) = nan;
  CHECK_REFUSED(not_finite, "X(7, 29)", model.update_batch(data.x, data.y));
  CHECK_REFUSED(not_finite, "X(7, 29)", model.predict_batch(data.x));
  CHECK_REFUSED(not_finite, "X(7, 29)", model.mean_function()(data.x));
  CHECK_REFUSED(unsupported, "the prior is flat", learnt<Sparse>(data, blr::prior::flat()));
  CHECK(model.log_evidence() == evidence);
  data.w(7) = 0;
  check_answers(learnt<Sparse>(data, unit_prior), learnt<Dense>(data, unit_prior),
                data.part(0, 5).x, 1e-11);
}

TEST_CASE("sparse: it compares with a dense model, whose size limit names it") {
  Table data = table(Pattern::zipf, 20, 30, 4);
  const auto dense = learnt<Dense>(data, unit_prior);
  const auto comparison = blr::compare_models(learnt<Sparse>(data, unit_prior), dense);
  CHECK(std::abs(comparison.probabilities(0) - 0.5) < 1e-10);
  data.y(0) += 1;
  CHECK_REFUSED(size_mismatch, "targets",
                blr::compare_models(learnt<Sparse>(data, unit_prior), dense));
  CHECK_REFUSED(too_large, "SparseRegression or fit_sparse",
                Dense(unit_prior, blr::noise::jeffreys(), blr::Affine<>(1 << 20)));
}

TEST_CASE("sparse: threads may ask the first query together") {
  const Table data = table(Pattern::zipf, 200, 200, 6);
  const auto model = learnt<Sparse>(data, unit_prior);
  std::vector<VectorXd> scales(4);
  std::vector<std::thread> threads;
  threads.reserve(scales.size());
  for (VectorXd& result : scales) {
    threads.emplace_back([&] { result = model.predict_batch(data.x).scale(); });
  }
  for (std::thread& thread : threads) thread.join();
  const VectorXd expected = learnt<Sparse>(data, unit_prior).predict_batch(data.x).scale();
  for (const VectorXd& result : scales) CHECK(result == expected);
}

TEST_CASE("sparse: a prior of blocks and flat weights equals the same dense precision") {
  const Table data = table(Pattern::uniform, 25, 20, 4);
  MatrixXd pair(2, 2);
  pair << 2, 0.5, 0, 1;
  MatrixXd difference(2, 3);
  difference << 1, -1, 0, 0, 3, -3;
  blr::detail::SparsePrior<double> prior;
  prior.add(2, 0);
  prior.add_blocks(5, pair);
  prior.add_blocks(1, difference);
  prior.add(6, 4);
  MatrixXd precision = MatrixXd::Zero(21, 21);
  const auto add_block = [&](Index first, const MatrixXd& root) {
    for (Index k = 0; k < root.rows(); ++k) {
      for (Index i = 0; i < root.cols(); ++i) {
        for (Index j = 0; j < root.cols(); ++j) {
          precision(first + i, first + j) += root(k, i) * root(k, j);
        }
      }
    }
  };
  for (Index j = 2; j < 12; j += 2) add_block(j, pair);
  add_block(12, difference);
  for (Index j = 15; j < 21; ++j) precision(j, j) = 4;
  auto model = blr::detail::Access::make<Sparse>(
      blr::Affine<>(20), blr::detail::SparseState<double, blr::UnknownNoise>(
                             prior, blr::noise::inverse_gamma(2, 1e-20), "test"));
  auto dense = learnt<Dense>(data, blr::prior::precision(VectorXd::Zero(21), precision));
  teach(model, data);
  for (int round = 0; round < 2; ++round) {
    check_answers(model, dense, data.x, 1e-10);
    CHECK(std::abs(blr::compare_models(model, dense).probabilities(0) - 0.5) < 1e-9);
    // The second round is on condensed rows.
    for (const Index count : {1000, 30}) {
      teach(model, table(Pattern::uniform, count, 20, 4));
      teach(dense, table(Pattern::uniform, count, 20, 4));
    }
  }
  CHECK(stored_rows(model) < 100);
  precision(1, 1) = 1;
  precision(20, 20) = 0;
  auto other = learnt<Dense>(data, blr::prior::precision(VectorXd::Zero(21), precision));
  for (const Index count : {1000, 30, 1000, 30}) {
    teach(other, table(Pattern::uniform, count, 20, 4));
  }
  CHECK_REFUSED(unsupported, "flat on other features", blr::compare_models(model, other));
}

}  // namespace sparse_data
