// The wide model gives the answers, and the errors, of the ordinary one.

#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include "blr/features/callable_map.hpp"
#include "state/wide/wide_data.hpp"
#include "support/refusal.hpp"

namespace {

using namespace wide_data;

template <class Noise>
void check_same_answers(const Dual<Noise>& dual, const Primal<Noise>& primal,
                        std::mt19937_64& rng) {
  constexpr double tolerance = 1e-10;
  const MatrixXd points = uniform(6, dual.size() - 1, rng);
  const VectorXd point = points.row(0);
  const VectorXd values = uniform(6, 1, rng);
  CHECK(dual.count() == primal.count());
  CHECK(gap(dual.log_evidence(), primal.log_evidence()) < tolerance);
  CHECK(gap(dual.noise_variance(), primal.noise_variance()) < tolerance);
  CHECK(gap(dual.predict(point).log_pdf(1), primal.predict(point).log_pdf(1)) < tolerance);
  CHECK(gap(dual.latent(point).quantile(0.99), primal.latent(point).quantile(0.99)) < tolerance);
  CHECK(gap(dual.predict_batch(points).mean(), primal.predict_batch(points).mean()) < tolerance);
  CHECK(gap(dual.predict_batch(points).scale(), primal.predict_batch(points).scale()) < tolerance);
  CHECK(gap(dual.latent_batch(points).scale(), primal.latent_batch(points).scale()) < tolerance);
  CHECK(gap(dual.predict_joint(points).log_pdf(values),
            primal.predict_joint(points).log_pdf(values)) < tolerance);
  CHECK(gap(dual.latent_joint(points).covariance(), primal.latent_joint(points).covariance()) <
        tolerance);
  CHECK(gap(dual.mean_function()(points), primal.mean_function()(points)) < tolerance);
  CHECK(gap(dual.information_gain(point), primal.information_gain(point)) < tolerance);
  CHECK(gap(dual.information_gain_batch(points), primal.information_gain_batch(points)) <
        tolerance);

  const auto wide = dual.posterior();
  const auto plain = primal.posterior();
  const MatrixXd contrasts = uniform(2, dual.size(), rng);
  const VectorXd weights = uniform(dual.size(), 1, rng);
  CHECK(gap(wide.mean(), plain.mean()) < tolerance);
  CHECK(gap(wide.stddev(), plain.stddev()) < tolerance);
  CHECK(gap(wide.interval(0.9).upper, plain.interval(0.9).upper) < tolerance);
  CHECK(gap(wide.covariance(), plain.covariance()) < tolerance);
  CHECK(gap(wide.marginal(2).cdf(0.1), plain.marginal(2).cdf(0.1)) < tolerance);
  CHECK(gap(wide.log_pdf(weights), plain.log_pdf(weights)) < tolerance);
  CHECK(gap(wide.transformed(contrasts).mean(), plain.transformed(contrasts).mean()) < tolerance);
  CHECK(gap(wide.transformed(contrasts).covariance(), plain.transformed(contrasts).covariance()) <
        tolerance);
}

/// The rows arrive as one row, a batch, another row and another batch. Two have the weight 0.
template <class Prior, class Noise>
void check_same_as_primal(const Prior& prior, const Noise& noise, Index rows, Index inputs,
                          std::mt19937_64& rng) {
  const MatrixXd X = uniform(rows, inputs, rng).array() + 0.5;
  const VectorXd y = uniform(rows, 1, rng);
  VectorXd w = positive(rows, rng);
  w(0) = w(2) = 0;
  Primal<Noise> primal(prior, noise, Affine<>(inputs));
  primal.update_batch(X, y, blr::precision_weight(w));

  Dual<Noise> dual(prior, noise, Affine<>(inputs));
  for (const auto& [first, end] : {std::pair<Index, Index>{0, 4}, {4, rows}}) {
    const Index count = end - first - 1;
    dual.update(VectorXd(X.row(first)), y(first), blr::precision_weight(w(first)));
    const VectorXd weights = w.segment(first + 1, count);
    dual.update_batch(MatrixXd(X.middleRows(first + 1, count)),
                      VectorXd(y.segment(first + 1, count)), blr::precision_weight(weights));
  }
  CHECK(dual.rank() <= std::min(rows - 2, inputs + 1));
  check_same_answers(dual, primal, rng);
}

std::vector<double> answers_of(const Dual<>& model) {
  const auto posterior = model.posterior();
  std::vector<double> answers{model.log_evidence(), static_cast<double>(model.rank()),
                              static_cast<double>(model.count())};
  for (const double value : posterior.mean()) answers.push_back(value);
  for (const double value : posterior.stddev()) answers.push_back(value);
  return answers;
}

}  // namespace

TEST_CASE("the dual form equals the primal one") {
  std::mt19937_64 rng(2);
  const auto [rows, inputs] = GENERATE(table<Index, Index>({{9, 30}, {14, 13}, {75, 5}}));
  CAPTURE(rows, inputs);
  const auto isotropic = blr::prior::isotropic_variance(0.7);
  const auto diagonal = blr::prior::diagonal_variance(VectorXd(uniform(inputs + 1, 1, rng)),
                                                      positive(inputs + 1, rng));
  const auto known = blr::noise::stddev(0.4);
  check_same_as_primal(isotropic, known, rows, inputs, rng);
  check_same_as_primal(diagonal.with_flat_intercept(), known, rows, inputs, rng);
  check_same_as_primal(diagonal, blr::noise::inverse_gamma(2, 3), rows, inputs, rng);
  check_same_as_primal(isotropic.with_flat_intercept(), blr::noise::jeffreys(), rows, inputs, rng);
}

TEST_CASE("the basis is orthonormal and spans the rows, across blocks and panels") {
  std::mt19937_64 rng(3);
  // Smooth rows are nearly dependent, and the last ones exactly so.
  MatrixXd X = uniform(130, 250, rng);
  for (Index i = 1; i < 110; ++i) {
    X.row(i) = X.row(i - 1) + std::pow(0.85, static_cast<double>(i)) * X.row(i);
  }
  X.bottomRows(20) = X.middleRows(50, 20);
  Dual<> model(blr::prior::isotropic_variance(1), blr::noise::stddev(1), Affine<>(250));
  model.update_batch(X, VectorXd(VectorXd::Zero(130)));
  REQUIRE(model.rank() == 110);
  const MatrixXd Q = blr::detail::state_of(model).space.vectors();
  const MatrixXd rows = dense::as<double>(dense::with_ones(dense::as<dense::Exact>(X)));
  CHECK(gap(Q.transpose() * Q, MatrixXd::Identity(110, 110)) < 1e-14);
  CHECK(gap(rows * Q * Q.transpose(), rows) < 1e-14);
}

TEST_CASE("a wide model answers from its prior, and draws from its posterior") {
  std::mt19937_64 rng(4);
  const VectorXd mean = uniform(4, 1, rng);
  const VectorXd variances = positive(4, rng);
  const auto prior = blr::prior::diagonal_variance(mean, variances);
  Dual<> model(prior, blr::noise::variance(0.2), Affine<>(3));
  CHECK(model.log_evidence() == 0);
  CHECK(gap(model.predict({0, 2, 0}).variance(), variances(0) + 4 * variances(2) + 0.2) < 1e-14);
  model.update({1, 2, 3}, 4);
  CHECK(gap(model.prior().mean(), mean) < 1e-14);
  CHECK(gap(model.prior().covariance(), variances.asDiagonal()) < 1e-14);

  const MatrixXd X = uniform(2, 3, rng);
  const VectorXd y = uniform(2, 1, rng);
  const auto noise = blr::noise::inverse_gamma(9.5, 3);
  Dual<blr::UnknownNoise> dual(prior.with_flat_intercept(), noise, Affine<>(3));
  Primal<blr::UnknownNoise> primal(prior.with_flat_intercept(), noise, Affine<>(3));
  CHECK_REFUSED(undetermined, "the weights are undetermined", dual.predict({0, 2, 0}));
  dual.update_batch(X, y);
  primal.update_batch(X, y);
  const auto posterior = dual.posterior();
  const dense::Gaussian expected{dense::as<dense::Exact>(primal.posterior().mean()),
                                 dense::as<dense::Exact>(primal.posterior().covariance())};
  REQUIRE(posterior.degrees_of_freedom() == 20);
  CHECK(dense::standard_errors(
            expected, [&] { return posterior.sample(rng); }, 18.0L / 16) < 4.5);
  std::mt19937_64 twin = rng;
  CHECK(dual.sample_function(rng).weights() == dual.sample_weights(twin));
}

TEST_CASE("a variance of zero fixes a wide model's weight") {
  Dual<> model(blr::prior::sparse_variance({1, 0, 2}), blr::noise::variance(1), Affine<>(2));
  model.update({5, 1}, 8);
  CHECK(gap(model.posterior().mean(), VectorXd{{2, 0, 4}}) < 1e-15);
  CHECK(model.posterior().stddev()(1) == 0);
  CHECK_REFUSED(not_positive_definite, "singular", model.posterior().log_pdf({2, 0, 4}));
}

TEST_CASE("a wide model takes more features than the ordinary one can") {
  constexpr Index inputs = 3 * blr::max_dimension;
  // Orthogonal rows are three separate problems, each with the prior variance 2 · 32768.
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> X(3, inputs);
  for (Index j = 0; j < inputs; ++j) X.col(j) = Eigen::Vector3f::Unit(j % 3);
  blr::WideRegression<float, blr::Identity<>> model(
      blr::prior::sparse_variance(VectorXd::Constant(inputs, 2)), blr::noise::variance(65536),
      blr::Identity<>(inputs));
  model.update_batch(X, Eigen::Vector3f(2, 4, 6));
  CHECK(gap(model.latent(X.row(2)).mean(), 3) < 1e-6);
  CHECK(gap(model.latent(X.row(2)).variance(), 32768) < 1e-6);
  CHECK(gap(model.posterior().marginal(inputs - 1).mean(), 3.0 / 32768) < 1e-6);
  CHECK_REFUSED(too_large, "use stddev, marginal or transformed", model.posterior().covariance());
  CHECK_REFUSED(overflow, "overflow", model.update(X.row(0), 1e39));
}

TEST_CASE("bad input leaves a wide model as it was") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  std::mt19937_64 rng(5);
  const auto prior = blr::prior::isotropic_variance(2).with_flat_intercept();
  const auto noise = blr::noise::stddev(0.5);
  Dual<> model(prior, noise, Affine<>(80));
  Dual<> twin = model;
  const MatrixXd X = uniform(70, 80, rng);
  const VectorXd y = uniform(70, 1, rng);
  const auto with = [](auto values, double last) {
    values(values.size() - 1) = last;
    return values;
  };

  // The first round meets a model with no origin yet.
  for (int round = 0; round < 2; ++round) {
    const VectorXd x = uniform(80, 1, rng);
    CHECK_REFUSED(not_finite, "update_batch: X(69, 79) is", model.update_batch(with(X, nan), y));
    CHECK_REFUSED(not_finite, "y(69) is", model.update_batch(X, with(y, nan)));
    model.update_batch(with(X, nan), y, blr::precision_weight(0));
    CHECK_REFUSED(overflow, "overflow", model.update_batch(with(X, 1e200), y));
    CHECK_REFUSED(overflow, "overflow", model.update_batch(X, with(y, 1e200)));
    CHECK_REFUSED(out_of_range, "weight(0)",
                  model.update_batch(X, y, blr::precision_weight(VectorXd(-y.cwiseAbs()))));
    CHECK_REFUSED(size_mismatch, "the size of y", model.update_batch(X, x));
    CHECK_REFUSED(size_mismatch, "the size of x", model.update(y, 1));
    CHECK_REFUSED(not_finite, "update: x(79) is", model.update(with(x, nan), 1));
    CHECK(model.try_update(x, nan) == blr::Status::not_finite);
    CHECK(model.try_update(x, 1e200) == blr::Status::overflow);
    CHECK(model.try_update(x, 1, blr::precision_weight(-1)) == blr::Status::out_of_range);
    model.update(x, 1);
    twin.update(x, 1);
    CHECK(answers_of(model) == answers_of(twin));
  }
  CHECK_REFUSED(not_finite, "predict: x(79)", model.predict(with(VectorXd(X.row(0)), nan)));
  CHECK_REFUSED(not_finite, "predict_batch: X(69, 79)", model.predict_batch(with(X, nan)));
  CHECK_REFUSED(not_finite, "latent_joint: X(69, 79)", model.latent_joint(with(X, nan)));
  CHECK_REFUSED(overflow, "overflows", model.predict_batch(with(X, 1e200)));
  CHECK_REFUSED(out_of_range, "the index is 81", model.posterior().marginal(81));
  CHECK_REFUSED(undetermined, "improper", model.prior());
  CHECK_REFUSED(unsupported, "the prior is flat", Dual<>(blr::prior::flat(), noise, Affine<>(3)));
  CHECK_REFUSED(size_mismatch, "the size of the prior",
                Dual<>(blr::prior::sparse_variance({1, 0, 2}), noise, Affine<>(3)));
  CHECK_REFUSED(too_large, "the limit is 16777216",
                Dual<>(prior, noise, Affine<>(blr::max_wide_dimension)));

  Dual<> large(prior, noise, Affine<>(100'000));
  CHECK_REFUSED(
      too_large, "rows × features",
      large.update_batch(MatrixXd::Zero(30'000, 100'000), VectorXd(VectorXd::Zero(30'000))));
}

TEST_CASE("an exception from the map leaves a wide model as it was") {
  const auto map = blr::feature_map<double>(3, [](double x) {
    if (x < 0) throw std::domain_error("negative");
    return Eigen::Vector3d(x, x * x, 1);
  });
  blr::WideRegression<double, std::remove_const_t<decltype(map)>> model(
      blr::prior::isotropic_variance(1), blr::noise::variance(1), map);
  model.update(0.0, 4);
  VectorXd xs = VectorXd::LinSpaced(70, 68, -1);
  CHECK_THROWS_AS(model.update_batch(xs, xs), std::domain_error);
  CHECK(model.rank() == 1);
  CHECK(gap(model.posterior().mean(), VectorXd{{0, 0, 2}}) < 1e-15);
}
