// Small problems whose answers were worked out by hand.

#include <array>
#include <vector>

#include "blr/features/bases/polynomial.hpp"
#include "support/regression.hpp"

namespace known_answers {
namespace {

using namespace regression;
namespace noise = blr::noise;
namespace prior = blr::prior;
using Plain = blr::BayesianLinearRegression<double, blr::Identity<>>;

Mat matrix(Exact a, Exact b, Exact c, Exact d) { return Mat{{a, b}, {c, d}}; }
Vec vector(Exact a, Exact b) { return Vec{{a, b}}; }

template <class S, int Degree>
struct Line {
  using Scalar = S;
  using Map = blr::Polynomial<Degree>;
};
using FloatLine = Line<float, blr::Dynamic>;
using DoubleLine = Line<double, 1>;
using LongLine = Line<long double, 1>;

struct Example {
  dense::Gaussian prior;
  Exact noise_variance;
  dense::Gaussian posterior;
  Exact mean;      // of f(1.5)
  Exact variance;  // of f(1.5)
  Exact log_evidence;
};

TEMPLATE_TEST_CASE("The textbook examples", "", FloatLine, DoubleLine, LongLine) {
  using Scalar = typename TestType::Scalar;
  using Map = typename TestType::Map;
  constexpr Exact close = 20 * dense::epsilon<Scalar>;
  constexpr Exact printed = std::max(close, 2e-13L);
  const dense::Gaussian unit{vector(0, 0), dense::identity(2)};
  const std::array examples{
      Example{
          unit, 1, {vector(0.8L, 0.6L), matrix(6, -3, -3, 4) / 15}, 1.7L, 0.4L, -4.810840700165L},
      Example{unit,
              0.25,
              {vector(44, 24) / 43, matrix(21, -12, -12, 13) / 129},
              80.0L / 43,
              19.0L / 172,
              -4.177047701975L},
      Example{{vector(1, -1), matrix(2, 0.5, 0.5, 1)},
              0.25,
              {vector(103, 23) / 75, matrix(37, -20.5, -20.5, 22) / 225},
              11.0L / 6,
              1.0L / 9,
              -4.745424259036L}};
  for (const Example& example : examples) {
    CAPTURE(example.log_evidence);
    blr::BayesianLinearRegression<Scalar, Map> model(
        prior::covariance(as<Exact>(example.prior.mean), example.prior.covariance),
        noise::variance(example.noise_variance), Map(1));
    const dense::Gaussian before = example.prior.observed(Mat{{1, 3}}, 0);
    CHECK(error(model.latent(3.0).mean(), before.mean(0)) <= close);
    CHECK(error(model.latent(3.0).variance(), before.covariance(0)) <= close);
    CHECK(error(model.predict(3.0).variance(), before.covariance(0) + example.noise_variance) <=
          close);
    CHECK(model.log_evidence() == 0);

    model.update_batch({0, 1, 2}, {1, 2, 2});
    CHECK(model.count() == 3);
    CHECK(error(moments(model.posterior()), example.posterior) <= close);
    CHECK(error(model.predict(1.5).mean(), example.mean) <= close);
    CHECK(error(model.predict(1.5).variance(), example.variance + example.noise_variance) <= close);
    CHECK(error(model.latent(1.5).mean(), example.mean) <= close);
    CHECK(error(model.latent(1.5).variance(), example.variance) <= close);
    CHECK(error(model.log_evidence(), example.log_evidence) <= printed);
  }
}

TEMPLATE_TEST_CASE("The textbook example with unknown noise", "", FloatLine, DoubleLine, LongLine) {
  using Scalar = typename TestType::Scalar;
  using Map = typename TestType::Map;
  constexpr Exact close = 20 * dense::epsilon<Scalar>;
  blr::BayesianLinearRegression<Scalar, Map, blr::UnknownNoise> model(
      prior::isotropic_variance(1), noise::inverse_gamma(2, 1), Map(1));
  model.update_batch({0, 1, 2}, {1, 2, 2});
  CHECK(model.noise_posterior().shape() == 3.5L);
  CHECK(error(model.noise_posterior().scale(), 1.7L) <= close);
  const auto prediction = model.predict(1.5);
  CHECK(prediction.degrees_of_freedom() == 7);
  CHECK(error(prediction.mean(), 1.7L) <= close);
  CHECK(error(prediction.scale(), std::sqrt(0.68L)) <= close);
  CHECK(error(prediction.variance(), 0.952L) <= close);
  CHECK(error(model.log_evidence(), -4.767065976536L) <= std::max(close, 2e-13L));
}

TEST_CASE("Variance, standard deviation and precision are not mixed up") {
  for (const auto& same_noise : {noise::stddev(4), noise::variance(16), noise::precision(0.0625)}) {
    for (const auto& same_prior :
         {prior::isotropic_precision(4), prior::isotropic_variance(0.25)}) {
      const Plain model(same_prior, same_noise, blr::Identity<>(1));
      CHECK(model.predict({6}).stddev() == 5);
      CHECK(model.noise_variance() == 16);
    }
  }
}

TEST_CASE("The evidence has all its constants") {
  Plain model(prior::isotropic_variance(1), noise::variance(1), blr::Identity<>(1));
  model.update({1}, 1);
  model.update({2}, 3);
  CHECK(error(model.log_evidence(), -3.650423467690L) <= 2e-13L);
}

TEST_CASE("With fewer rows than weights the prior fills the gap") {
  Plain model(prior::isotropic_variance(1), noise::variance(1), blr::Identity<>(3));
  model.update_batch({{1, 0, 0}, {0, 1, 0}}, {1, 2});
  const dense::Gaussian expected{Vec{{0.5, 1, 0}}, Vec{{0.5, 0.5, 1}}.asDiagonal()};
  CHECK(error(moments(model.posterior()), expected) <= tolerance<>);
}

TEMPLATE_TEST_CASE("Broad and flat priors give least squares", "", FloatLine, DoubleLine,
                   LongLine) {
  using Scalar = typename TestType::Scalar;
  using Map = typename TestType::Map;
  const auto five = [](const auto& belief, double offset) {
    blr::BayesianLinearRegression<Scalar, Map> model(belief, noise::variance(1), Map(1));
    for (double x = offset; const int y : {1, 3, 2, 5, 4}) model.update(x++, y);
    return model.posterior();
  };
  const dense::Gaussian expected{vector(1.4L, 0.8L), matrix(6, -2, -2, 1) / 10};
  CHECK(error(moments(five(prior::isotropic_variance(1e18), 0)), expected) <= tolerance<Scalar>);
  CHECK(error(moments(five(prior::flat(), 0)), expected) <= tolerance<Scalar>);
  CHECK(error(five(prior::flat(), 2020).mean()(1), 0.8L) <= tolerance<Scalar>);
}

TEST_CASE("Draws use the right triangle of the precision") {
  const Plain model(prior::precision({3, -1}, as<double>(matrix(1, 1, 1, 2))), noise::variance(0.3),
                    blr::Identity<>(2));
  const auto posterior = model.posterior();
  std::mt19937_64 rng(1);
  const dense::Gaussian expected{vector(3, -1), matrix(2, -1, -1, 1)};
  CHECK(dense::standard_errors(expected, [&] { return posterior.sample(rng); }) <= 4);
}

}  // namespace
}  // namespace known_answers
