#include <array>
#include <limits>
#include <vector>

#include "support/regression.hpp"

namespace priors {
namespace {

using namespace regression;
namespace noise = blr::noise;
namespace prior = blr::prior;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class Prior>
Model<> model_with(const Prior& belief) {
  return {belief, noise::variance(Problem<>::noise_variance), Problem<>::map()};
}

template <class Prior>
void check_prior(const Prior& belief, const dense::Gaussian& expected) {
  Problem<> problem(12);
  problem.prior = expected;
  Model<> model = model_with(belief);
  CHECK(error(moments(model.posterior()), expected) <= tolerance<>);
  problem.learn(model);
  CHECK(error(moments(model.posterior()), problem.posterior()) <= tolerance<>);
  CHECK(error(model.log_evidence(), problem.marginal().log_pdf(as<Exact>(problem.y))) <=
        tolerance<>);
}

TEST_CASE("Every form of prior means what its name says") {
  const dense::Gaussian full = Problem<>(1).prior;
  const VectorXd mean = as<double>(full.mean);
  check_prior(prior::precision(mean, as<double>(dense::inverse(full.covariance))), full);
  check_prior(prior::covariance(Eigen::Vector4f(as<float>(mean)),
                                Eigen::Matrix4f(as<float>(full.covariance))),
              full);

  const dense::Gaussian diagonal{Vec{{1, -2, 3, 0}}, Vec{{2, 0.5, 3, 7}}.asDiagonal()};
  check_prior(prior::diagonal_variance({1, -2, 3, 0}, {2, 0.5, 3, 7}), diagonal);
  check_prior(
      prior::covariance(std::vector{1, -2, 3, 0}, Eigen::Vector4d(2, 0.5, 3, 7).asDiagonal()),
      diagonal);
  check_prior(prior::sparse_variance({2, 0.5, 3, 7}), {Vec::Zero(features), diagonal.covariance});

  const dense::Gaussian isotropic{Vec::Zero(features), 8 * dense::identity(features)};
  check_prior(prior::isotropic_variance(8), isotropic);
  check_prior(prior::isotropic_precision(0.125), isotropic);
}

TEST_CASE("A flat intercept keeps the marginal of the slopes and has unit density") {
  const Problem<> problem(15);
  Model<> model = model_with(problem.library_prior().with_flat_intercept());
  CHECK_REFUSED(undetermined, "the number of rows is 0", model.posterior());
  CHECK_REFUSED(undetermined, "the prior is improper", model.prior());
  problem.learn(model);

  const Mat X = as<Exact>(problem.X);
  const Vec y = as<Exact>(problem.y);
  const dense::Gaussian slopes{problem.prior.mean.tail(inputs),
                               problem.prior.covariance.bottomRightCorner(inputs, inputs)};
  Mat precision = Mat::Zero(features, features);
  precision.bottomRightCorner(inputs, inputs) = dense::inverse(slopes.covariance);
  const Mat weighted = dense::product(dense::with_ones(X).transpose(),
                                      problem.noise_variances().cwiseInverse().asDiagonal());
  const Mat covariance = dense::inverse(precision + dense::product(weighted, dense::with_ones(X)));
  const Vec mean = dense::product(
      covariance, dense::product(precision, problem.prior.mean) + dense::product(weighted, y));
  CHECK(error(moments(model.posterior()), {mean, covariance}) <= tolerance<>);

  // Integrating over the intercept leaves the density of the differences from the first target.
  Mat differences = dense::identity(y.size()).bottomRows(y.size() - 1);
  differences.col(0).setConstant(-1);
  const dense::Gaussian marginal =
      slopes.observed(X, problem.noise_variances()).observed(differences, 0);
  CHECK(error(model.log_evidence(), marginal.log_pdf(dense::product(differences, y))) <=
        tolerance<>);
}

TEST_CASE("A zero in a sparse prior fixes its weight at exactly zero on every path") {
  for (const Index rows : {2, 40, 1500}) {
    CAPTURE(rows);
    const Problem<> problem(rows);
    const Model<> empty = model_with(prior::sparse_variance({2, 0, 3, 0}));
    std::vector models(3, empty);
    problem.learn(models[0]);
    for (Index i = 0; i < rows; ++i) {
      models[1].update(problem.input(i), problem.y(i), blr::precision_weight(problem.weights(i)));
    }
    Summary summary(Problem<>::map());
    problem.learn(summary);
    models[2].update(summary);

    const Mat embedding{{1, 0}, {0, 0}, {0, 1}, {0, 0}};
    const Mat kept = dense::product(Problem<>::design(problem.X), embedding);
    const dense::Gaussian before{Vec::Zero(2), Vec{{2, 3}}.asDiagonal()};
    const dense::Gaussian after =
        before.given(kept, as<Exact>(problem.y), problem.noise_variances()).observed(embedding, 0);
    for (const Model<>& model : models) {
      const auto posterior = model.posterior();
      CHECK(error(moments(posterior), after) <= tolerance<>);
      CHECK(error(moments(model_with(posterior).posterior()), after) <= tolerance<>);
      CHECK(error(moments(model.latent_joint(problem.queries)),
                  after.observed(Problem<>::design(problem.queries), 0)) <= tolerance<>);
      std::mt19937_64 rng(1);
      for (const VectorXd& values : {posterior.mean(), posterior.stddev(), posterior.sample(rng)}) {
        CHECK((values(1) == 0 && values(3) == 0));
      }
      if (rows > 100) continue;
      CHECK(error(model.log_evidence(),
                  before.observed(kept, problem.noise_variances()).log_pdf(as<Exact>(problem.y))) <=
            tolerance<>);
    }
  }
}

TEST_CASE("With every slope fixed at zero a flat intercept is the weighted mean") {
  const Problem<> problem(9);
  Model<> model = model_with(prior::sparse_variance({0, 0, 0, 0}).with_flat_intercept());
  problem.learn(model);
  const auto latent = model.latent(problem.query(0));
  CHECK(error(latent.mean(), problem.weights.dot(problem.y) / problem.weights.sum()) <=
        tolerance<>);
  CHECK(error(latent.variance(), Problem<>::noise_variance / problem.weights.sum()) <= tolerance<>);
}

TEST_CASE("Under a flat prior every query is refused until the data determine the weights") {
  const Problem<> problem(features);
  Model<> model = model_with(prior::flat());
  problem.learn(model, 0, features - 1);
  const std::string cause = ": the weights are undetermined: the number of rows is 3";
  std::mt19937_64 rng(1);
  CHECK_REFUSED(undetermined, "posterior" + cause, model.posterior());
  CHECK_REFUSED(undetermined, "predict" + cause, model.predict(problem.query(0)));
  CHECK_REFUSED(undetermined, "latent_batch" + cause, model.latent_batch(problem.queries));
  CHECK_REFUSED(undetermined, "predict_joint" + cause, model.predict_joint(problem.queries));
  CHECK_REFUSED(undetermined, "mean_function" + cause, model.mean_function());
  CHECK_REFUSED(undetermined, "sample_function" + cause, model.sample_function(rng));
  CHECK_REFUSED(undetermined, "equivalent_kernel" + cause, model.equivalent_kernel());
  CHECK_REFUSED(undetermined, "information_gain" + cause, model.information_gain(problem.query(0)));

  problem.learn(model, features - 1);
  CHECK(error(model.predict_batch(problem.X).mean(), problem.y) <= tolerance<>);
  CHECK_REFUSED(undetermined, "the evidence needs a proper prior", model.log_evidence());
  CHECK_REFUSED(undetermined, "the prior is improper", model.prior_covariance_function());
}

/// A combination of the others, a constant, zeros, or sorted one-hot columns.
Mat made_dependent(Mat X, int kind) {
  if (kind == 0) X.col(2) = 0.1L * X.col(0) + 0.7L * X.col(1);
  if (kind == 1) X.col(1).setConstant(0.3L);
  if (kind == 2) X.col(0).setZero();
  if (kind == 3) {
    X.setZero();
    for (Index i = 0; i < X.rows(); ++i) X(i, i * inputs / X.rows()) = 1;
  }
  return X;
}

TEMPLATE_TEST_CASE("Rounding does not make dependent columns look determined", "", float, double,
                   long double) {
  for (const Index rows : {4, 5, 12, 200, 5000}) {
    for (int kind = 0; kind < 4; ++kind) {
      for (const Exact unit : {1e-9L, 1.0L, 1e9L}) {
        CAPTURE(rows, kind, unit);
        Problem<TestType> problem(rows);
        problem.X = as<TestType>(unit * made_dependent(as<Exact>(problem.X), kind));
        Model<TestType> batch(prior::flat(), noise::variance(2), problem.map());
        Model<TestType> by_rows = batch;
        problem.learn(batch);
        for (Index i = 0; i < rows; ++i) by_rows.update(problem.input(i), problem.y(i));
        CHECK_REFUSED(undetermined, "a combination of the others", batch.posterior());
        CHECK_REFUSED(undetermined, "a combination of the others", by_rows.posterior());

        // Varied rows then settle it.
        problem.X = as<TestType>(unit * problem.random.normal(rows, inputs));
        problem.learn(batch);
        CHECK(batch.posterior().mean().allFinite());
      }
    }
  }
}

TEST_CASE("An invalid dense prior is refused for its own reason, in any units") {
  for (const double unit : {1e-60, 1.0, 1e60}) {
    const auto matrix = [&](double a, double b, double c, double d) -> MatrixXd {
      return unit * MatrixXd{{a, b}, {c, d}};
    };
    const VectorXd mean = VectorXd::Zero(2);
    CHECK_REFUSED(not_finite, "the covariance(1, 0) is nan",
                  prior::covariance(mean, matrix(1, nan, nan, 1)));
    CHECK_REFUSED(not_finite, "the precision(1, 1) is inf",
                  prior::precision(mean, matrix(1, 0, 0, infinity)));
    CHECK_REFUSED(not_symmetric, "the covariance(0, 1)",
                  prior::covariance(mean, matrix(2, 100, 1, 2)));
    CHECK_REFUSED(not_symmetric, "the precision(0, 1)", prior::precision(mean, matrix(2, 0, 1, 2)));
    for (const MatrixXd& bad :
         {matrix(1, 3, 3, 1), matrix(1, 3, 3, 9), matrix(1, 0, 0, 0), matrix(-1, 0, 0, 1)}) {
      CHECK_REFUSED(not_positive_definite, "covariance: the matrix is not positive definite",
                    prior::covariance(mean, bad));
    }
    for (const MatrixXd& bad : {matrix(1, 3, 3, 1), matrix(1, 3, 3, 8.999),
                                matrix(1, 1e-9, 1e-9, 0), matrix(-1, 0, 0, 1)}) {
      CHECK_REFUSED(not_positive_definite, "precision: the matrix is not positive definite",
                    prior::precision(mean, bad));
    }
  }
}

TEST_CASE("A covariance that is asymmetric in its last bits is accepted") {
  const dense::Gaussian expected = Problem<>(1).prior;
  MatrixXd covariance = as<double>(expected.covariance);
  covariance(0, 2) *= 1 + 1e-15;
  REQUIRE(covariance(0, 2) != covariance(2, 0));
  check_prior(prior::covariance(as<double>(expected.mean), covariance), expected);
}

TEST_CASE("A prior of the wrong shape or size is refused") {
  const VectorXd mean = VectorXd::Zero(2);
  const MatrixXd unit = MatrixXd::Identity(2, 2);
  CHECK_REFUSED(size_mismatch, "the size of the mean is 3", prior::covariance({0, 0, 0}, unit));
  CHECK_REFUSED(size_mismatch, "the number of columns of the matrix is 3",
                prior::covariance(mean, MatrixXd(MatrixXd::Ones(2, 3))));
  CHECK_REFUSED(out_of_range, "the size of the prior is 0",
                prior::covariance(VectorXd(), MatrixXd()));
  CHECK_REFUSED(not_finite, "the mean(1) is nan", prior::covariance({0, nan}, unit));
  CHECK_REFUSED(size_mismatch, "the size of the mean is 1", prior::diagonal_variance({0}, {1, 2}));
  CHECK_REFUSED(not_finite, "the mean(0) is inf", prior::diagonal_variance({infinity}, {1}));
  const std::string too_small =
      "the size of the prior is 2; it must equal the number of features, 4";
  CHECK_REFUSED(size_mismatch, too_small, model_with(prior::covariance(mean, unit)));
  CHECK_REFUSED(size_mismatch, too_small, model_with(prior::sparse_variance({1, 2})));
}

TEST_CASE("A variance or a precision must be positive and finite") {
  for (const double bad : {0.0, -2.0, nan, infinity}) {
    const blr::Status code =
        std::isfinite(bad) ? blr::Status::out_of_range : blr::Status::not_finite;
    const auto says = [&](const char* text) { return refusal::is(code, text); };
    CHECK_THROWS_MATCHES(prior::isotropic_variance(bad), blr::Error,
                         says("isotropic_variance: the variance is"));
    CHECK_THROWS_MATCHES(prior::isotropic_precision(bad), blr::Error,
                         says("isotropic_precision: the precision is"));
    CHECK_THROWS_MATCHES(prior::diagonal_variance({0, 0}, {1, bad}), blr::Error,
                         says("variance(1) is"));
    CHECK_THROWS_MATCHES(noise::variance(bad), blr::Error,
                         says("noise::variance: the variance is"));
    CHECK_THROWS_MATCHES(noise::stddev(bad), blr::Error, says("the standard deviation is"));
    CHECK_THROWS_MATCHES(noise::precision(bad), blr::Error,
                         says("noise::precision: the precision is"));
    CHECK_THROWS_MATCHES(noise::inverse_gamma(bad, 1), blr::Error, says("the shape is"));
    CHECK_THROWS_MATCHES(noise::inverse_gamma(1, bad), blr::Error, says("the scale is"));
  }
  CHECK_REFUSED(out_of_range, "variance(1) is -1", prior::sparse_variance({0, -1}));
}

TEST_CASE("A prior or a noise level outside the range of the scalar type is refused") {
  const blr::Affine<> map(inputs);
  CHECK_REFUSED(overflow, "the noise variance", Model<>(prior::flat(), noise::stddev(1e200), map));
  CHECK_REFUSED(overflow, "the noise variance", Model<>(prior::flat(), noise::stddev(1e-200), map));
  CHECK_REFUSED(overflow, "over a prior variance",
                Model<>(prior::isotropic_variance(1e-200), noise::variance(1e200), map));
  CHECK_REFUSED(overflow, "over a prior variance",
                Model<>(prior::isotropic_variance(1e200), noise::variance(1e-200), map));
  CHECK_REFUSED(overflow, "the prior overflows",
                model_with(prior::diagonal_variance({1e200, 0, 0, 0}, {1, 1, 1, 1})));
  // Their squares and reciprocals leave even the range of long double.
  const long double huge = std::numeric_limits<long double>::max();
  const long double tiny = std::numeric_limits<long double>::denorm_min();
  CHECK_REFUSED(overflow, "variance", Model<>(prior::flat(), noise::stddev(huge), map));
  CHECK_REFUSED(overflow, "variance", model_with(prior::isotropic_variance(tiny)));
}

}  // namespace
}  // namespace priors
