// The distribution of the weights, normal and Student-t.

#include <limits>

#include "support/regression.hpp"

namespace weights {
namespace {

using namespace regression;
using Eigen::MatrixXd;

constexpr Exact normal_975 = 1.959963984540054235525L;

TEST_CASE("The weights give their moments, marginals and density") {
  Problem<> problem(8);
  const dense::Gaussian expected = problem.posterior();
  const Vec stddev = expected.covariance.diagonal().cwiseSqrt();
  const auto posterior = problem.model().posterior();
  CHECK(posterior.size() == features);
  CHECK(error(posterior.precision(), dense::inverse(expected.covariance)) <= tolerance<>);
  CHECK(error(posterior.variance(), expected.covariance.diagonal()) <= tolerance<>);
  CHECK(error(posterior.stddev(), stddev) <= tolerance<>);
  CHECK(error(posterior.interval(0.95).lower, expected.mean - normal_975 * stddev) <= tolerance<>);
  for (Index i = 0; i < features; ++i) {
    CHECK(error(posterior.marginal(i).mean(), expected.mean(i)) <= tolerance<>);
    CHECK(error(posterior.marginal(i).stddev(), stddev(i)) <= tolerance<>);
  }
  const Vec point = problem.random.normal(features);
  CHECK(error(posterior.log_pdf(point), expected.log_pdf(point)) <= tolerance<>);
  CHECK(posterior.covariance() == posterior.covariance().transpose());
  CHECK(posterior.precision() == posterior.precision().transpose());

  const Mat contrasts = problem.random.normal(6, features);
  CHECK(error(moments(posterior.transformed(as<double>(contrasts))),
              expected.observed(contrasts, 0)) <= tolerance<>);
}

TEST_CASE("Student-t weights have the multivariate density and share one scale in a draw") {
  Problem<> problem(0);
  constexpr Exact degrees = 12;
  const auto prior = StudentModel(problem.library_prior(),
                                  blr::noise::inverse_gamma(degrees / 2, degrees), Problem<>::map())
                         .prior();
  const dense::Gaussian scales{problem.prior.mean, 2 * problem.prior.covariance};
  const dense::Gaussian expected{scales.mean, scales.covariance * degrees / (degrees - 2)};
  const Vec point = problem.random.normal(features);
  CHECK(error(prior.log_pdf(point), scales.student_log_pdf(point, degrees)) <= tolerance<>);
  CHECK(error(prior.precision(), dense::inverse(expected.covariance)) <= tolerance<>);
  CHECK(error(prior.marginal(2).scale(), std::sqrt(scales.covariance(2, 2))) <= tolerance<>);

  std::mt19937_64 rng(1);
  const auto draw = [&] { return prior.sample(rng); };
  CHECK(dense::standard_errors(expected, draw, (degrees - 2) / (degrees - 4)) <= 4);
  // The distance d has P(d > c) = (1 + c/ν)^(-ν/2) (1 + ν c / (2 (ν + c))) in four dimensions.
  constexpr Exact far = 18;
  constexpr int draws = 20'000;
  const Mat precision = dense::inverse(scales.covariance);
  int far_draws = 0;
  for (int i = 0; i < draws; ++i) {
    const Vec offset = as<Exact>(draw()) - scales.mean;
    far_draws += offset.dot(precision.lazyProduct(offset)) > far ? 1 : 0;
  }
  const Exact tail =
      std::pow(1 + far / degrees, -degrees / 2) * (1 + degrees * far / (2 * (degrees + far)));
  CHECK(std::abs(far_draws - draws * tail) <= 4 * std::sqrt(draws * tail));
}

TEST_CASE("Float weights keep a standard deviation whose square underflows") {
  Problem<float> problem(8);
  const dense::Gaussian expected = problem.posterior();
  const Exact unit = std::ldexp(1.0L, 80);
  problem.X.col(2) *= static_cast<float>(unit);
  problem.prior = problem.prior.observed(Vec{{1, 1, 1, 1 / unit}}.asDiagonal(), 0);
  const auto posterior = problem.model().posterior();
  const Exact stddev = std::sqrt(expected.covariance(3, 3));
  CHECK(error(unit * posterior.stddev()(3), stddev) <= tolerance<float>);
  CHECK(error(unit * posterior.interval(0.95).upper(3), expected.mean(3) + normal_975 * stddev) <=
        tolerance<float>);
}

TEST_CASE("The weights do not follow later updates") {
  const Problem<> problem(8);
  Model<> model = problem.empty_model();
  const auto before = model.posterior();
  problem.learn(model);
  CHECK(error(moments(before), problem.prior) <= tolerance<>);
}

TEST_CASE("The weights refuse bad arguments, and a density where there is none") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const auto posterior = Problem<>(8).model().posterior();
  CHECK_REFUSED(out_of_range, "marginal: the index is 4", posterior.marginal(features));
  CHECK_REFUSED(out_of_range, "marginal: the index is -1", posterior.marginal(-1));
  CHECK_REFUSED(size_mismatch, "the size of the argument is 2", posterior.log_pdf({1, 2}));
  CHECK_REFUSED(not_finite, "the argument(2) is nan", posterior.log_pdf({1, 2, nan, 4}));
  CHECK_REFUSED(size_mismatch, "the number of columns is 3",
                posterior.transformed(MatrixXd{{1, 2, 3}}));
  CHECK_REFUSED(not_finite, "the matrix(0, 1) is nan",
                posterior.transformed(MatrixXd{{1, nan, 3, 4}}));
  CHECK_REFUSED(overflow, "overflows", posterior.transformed(MatrixXd{{1, 1e200, 3, 4}}));

  const auto sparse =
      Model<>(blr::prior::sparse_variance({1, 0, 2, 3}), blr::noise::variance(2), Problem<>::map())
          .posterior();
  CHECK(sparse.marginal(1).variance() == 0);
  CHECK_REFUSED(not_positive_definite, "known exactly", sparse.precision());
  CHECK_REFUSED(not_positive_definite, "singular", sparse.log_pdf({0, 0, 0, 0}));
}

TEST_CASE("A model's own draw is that of its posterior") {
  const Problem<> problem(8);
  const auto model = problem.model();
  std::mt19937 rng(1);
  std::mt19937 twin(1);
  CHECK(model.sample_weights(rng) == model.posterior().sample(twin));
  CHECK(dense::standard_errors(problem.posterior(), [&] { return model.sample_weights(rng); }) <=
        4);
  const Model<> flat(blr::prior::flat(), blr::noise::variance(2), Problem<>::map());
  CHECK_REFUSED(undetermined, "sample_weights", flat.sample_weights(rng));
}

}  // namespace
}  // namespace weights
