// The normal-inverse-gamma model against dense multivariate Student-t formulas.

#include <tuple>

#include "support/regression.hpp"

namespace unknown_noise {
namespace {

using namespace regression;
namespace noise = blr::noise;

constexpr Exact prior_shape = 1.75;
constexpr Exact prior_scale = 0.625;

/// With the noise variance at 1, the normal formulas give everything in units of σ².
struct Expected {
  template <class P>
  explicit Expected(const P& problem)
      : shape(prior_shape + static_cast<Exact>(problem.y.size()) / 2),
        scale(prior_scale + problem.marginal(1).distance(as<Exact>(problem.y)) / 2),
        weights(problem.posterior(1)) {
    weights.covariance *= scale / shape;
    dense::Gaussian targets = problem.marginal(1);
    targets.covariance *= prior_scale / prior_shape;
    log_evidence = targets.student_log_pdf(as<Exact>(problem.y), 2 * prior_shape);
  }

  /// The mean and covariance of a Student-t with this scale matrix.
  [[nodiscard]] dense::Gaussian widened(const dense::Gaussian& scales) const {
    return {scales.mean, scales.covariance * shape / (shape - 1)};
  }

  Exact shape;
  Exact scale;
  dense::Gaussian weights;
  Exact log_evidence;
};

template <class Scalar, int Inputs>
Model<Scalar, Inputs, blr::UnknownNoise> empty_model(const Problem<Scalar, Inputs>& problem) {
  return {problem.library_prior(), noise::inverse_gamma(prior_shape, prior_scale), problem.map()};
}

using Problems = std::tuple<Problem<float, inputs>, Problem<double>, Problem<long double>>;

TEMPLATE_LIST_TEST_CASE("Unknown noise gives the dense Student-t answers", "", Problems) {
  constexpr Exact close = tolerance<typename TestType::Vector::Scalar>;
  for (const Index rows : {1, 2, 25}) {
    CAPTURE(rows);
    const TestType problem(rows);
    const Expected expected(problem);
    const Exact degrees = 2 * expected.shape;
    auto model = empty_model(problem);
    problem.learn(model);

    CHECK(model.noise_posterior().shape() == expected.shape);
    CHECK(error(model.noise_posterior().scale(), expected.scale) <= close);
    CHECK(error(model.noise_variance(), expected.scale / expected.shape) <= close);
    CHECK(error(model.log_evidence(), expected.log_evidence) <= close);
    CHECK(model.posterior().degrees_of_freedom() == degrees);
    CHECK(error(moments(model.posterior()), expected.widened(expected.weights)) <= close);
    CHECK(error(model.prior().covariance(),
                problem.prior.covariance * prior_scale / (prior_shape - 1)) <= close);

    const Mat design = problem.design(problem.queries);
    const dense::Gaussian observed =
        expected.weights.observed(design, expected.scale / expected.shape);
    const dense::Gaussian latent = expected.widened(expected.weights.observed(design, 0));
    const auto joint = model.predict_joint(problem.queries);
    const typename TestType::Vector values = problem.queries.col(0);
    CHECK(error(joint.log_pdf(values), observed.student_log_pdf(as<Exact>(values), degrees)) <=
          close);
    CHECK(error(moments(joint), expected.widened(observed)) <= close);
    CHECK(error(model.predict_batch(problem.queries).scale(),
                observed.covariance.diagonal().cwiseSqrt()) <= close);
    CHECK(error(model.latent(problem.query(1)).variance(), latent.covariance(1, 1)) <= close);
    CHECK(error(model.covariance_function()(problem.query(1), problem.query(1)),
                latent.covariance(1, 1)) <= close);
  }
}

TEST_CASE("With unknown noise the evidence is the sum of one-step log densities") {
  Problem<> problem(20);
  problem.weights.setOnes();
  StudentModel model = empty_model(problem);
  CHECK(model.log_evidence() == 0);
  Exact sum = 0;
  for (Index i = 0; i < problem.y.size(); ++i) {
    sum += model.predict(problem.input(i)).log_pdf(problem.y(i));
    model.update(problem.input(i), problem.y(i));
  }
  CHECK(error(sum, Expected(problem).log_evidence) <= tolerance<>);
  CHECK(error(model.log_evidence(), sum) <= tolerance<>);
}

TEST_CASE("The posteriors of the weights and of the noise serve as the next priors") {
  const Problem<> problem(20);
  const Expected expected(problem);
  StudentModel first = empty_model(problem);
  problem.learn(first, 0, 7);
  StudentModel second(first.posterior(), first.noise_posterior(), Problem<>::map());
  CHECK(error(moments(second.prior()), moments(first.posterior())) <= tolerance<>);
  problem.learn(second, 7);
  CHECK(error(moments(second.posterior()), expected.widened(expected.weights)) <= tolerance<>);
  CHECK(error(first.log_evidence() + second.log_evidence(), expected.log_evidence) <= tolerance<>);
}

TEST_CASE("Flat priors on the weights and the noise give classical regression") {
  Problem<> problem(12);
  problem.weights.setOnes();
  StudentModel model(blr::prior::flat(), noise::jeffreys(), Problem<>::map());
  problem.learn(model, 0, features);
  CHECK_REFUSED(undetermined, "the noise is undetermined", model.predict(problem.query(0)));
  CHECK_REFUSED(undetermined, "the noise is undetermined", model.noise_posterior());
  problem.learn(model, features, features + 2);
  CHECK_REFUSED(undetermined, "the covariance is infinite", model.covariance_function());
  problem.learn(model, features + 2);

  const Mat design = Problem<>::design(problem.X);
  const Vec y = as<Exact>(problem.y);
  const Mat inverse = dense::inverse(dense::product(design.transpose(), design));
  const Vec mean = dense::product(inverse, dense::product(design.transpose(), y));
  const Exact variance = (y - dense::product(design, mean)).squaredNorm() / (12 - features);
  CHECK(model.posterior().degrees_of_freedom() == 12 - features);
  CHECK(error(model.posterior().mean(), mean) <= tolerance<>);
  CHECK(error(model.posterior().scale(), (variance * inverse.diagonal()).cwiseSqrt()) <=
        tolerance<>);
  CHECK_REFUSED(undetermined, "the prior is improper", model.prior());
}

TEST_CASE("The Jeffreys prior and a flat intercept count with unit density") {
  for (const Index rows : {2, 3, 14}) {
    CAPTURE(rows);
    const Problem<> problem(rows);
    StudentModel model(problem.library_prior().with_flat_intercept(), noise::jeffreys(),
                       Problem<>::map());
    problem.learn(model);
    // The differences from the first target are free of the intercept.
    Mat differences = dense::identity(rows).bottomRows(rows - 1);
    differences.col(0).setConstant(-1);
    const dense::Gaussian marginal = problem.marginal(1).observed(differences, 0);
    const Exact distance = marginal.distance(dense::product(differences, as<Exact>(problem.y)));
    const Exact half = static_cast<Exact>(rows - 1) / 2;
    const Exact expected = std::lgamma(half) - half * std::log(dense::pi * distance) -
                           dense::invert(marginal.covariance).log_determinant / 2;
    CHECK(error(model.log_evidence(), expected) <= tolerance<>);
    CHECK(model.predict(problem.query(0)).degrees_of_freedom() == 2 * half);
  }
}

TEST_CASE("Discounted degrees of freedom change the tails alone") {
  const Problem<> problem(10);
  const Expected expected(problem);
  StudentModel model = empty_model(problem);
  problem.learn(model);
  CHECK_REFUSED(out_of_range, "the discount is -1", model.discount_degrees_of_freedom(-1));
  CHECK_REFUSED(out_of_range, "the discount is 13.5", model.discount_degrees_of_freedom(13.5));
  model.discount_degrees_of_freedom(2.5);
  CHECK(model.predict(problem.query(0)).degrees_of_freedom() == 11);
  CHECK(model.noise_posterior().shape() == 5.5);
  CHECK(model.prior().degrees_of_freedom() == 2 * prior_shape);
  CHECK(error(model.posterior().scale(), expected.weights.covariance.diagonal().cwiseSqrt()) <=
        tolerance<>);
  CHECK(error(model.log_evidence(), expected.log_evidence) <= tolerance<>);

  // The discount fades with the rows that it was for.
  model.forget(0.5);
  CHECK(model.posterior().degrees_of_freedom() == 2 * prior_shape + (10 - 2.5) / 2);
}

}  // namespace
}  // namespace unknown_noise
