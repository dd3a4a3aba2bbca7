// The model is a Gaussian process with the kernel φ(x)ᵀS0φ(x').

#include <optional>

#include "support/regression.hpp"

namespace function_space {
namespace {

using namespace regression;
using dense::product;
using Eigen::MatrixXd;
using Eigen::VectorXd;

Mat prior_kernel(const Problem<>& problem, const MatrixXd& a, const MatrixXd& b) {
  return product(product(Problem<>::design(a), problem.prior.covariance),
                 Problem<>::design(b).transpose());
}

/// Conditions on the targets through the N x N kernel matrix, with no posterior over weights.
dense::Gaussian process_at(const Problem<>& problem, const MatrixXd& points) {
  const dense::Gaussian targets = problem.marginal();
  const Mat cross = prior_kernel(problem, points, problem.X);
  const Mat gain = product(cross, dense::inverse(targets.covariance));
  return {product(Problem<>::design(points), problem.prior.mean) +
              product(gain, as<Exact>(problem.y) - targets.mean),
          prior_kernel(problem, points, points) - product(gain, cross.transpose())};
}

TEST_CASE("The model and its covariance functions equal the Gaussian process") {
  for (const Index rows : {0, 2, 15}) {
    CAPTURE(rows);
    const Problem<> problem(rows);
    const Model<> model = problem.model();
    const dense::Gaussian process = process_at(problem, problem.queries);
    CHECK(error(moments(model.latent_joint(problem.queries)), process) <= tolerance<>);

    const MatrixXd first_two = problem.queries.topRows(2);
    const auto after = model.covariance_function();
    CHECK(error(after.matrix(problem.queries, first_two), process.covariance.leftCols(2)) <=
          tolerance<>);
    CHECK(error(after(problem.query(3), problem.query(1)), process.covariance(3, 1)) <=
          tolerance<>);

    const Mat expected = prior_kernel(problem, problem.queries, first_two);
    const auto before = model.prior_covariance_function();
    CHECK(error(before.matrix(problem.queries, first_two), expected) <= tolerance<>);
    CHECK(error(before(problem.query(3), problem.query(1)), expected(3, 1)) <= tolerance<>);
  }
}

TEST_CASE("The equivalent kernel turns the targets into the mean") {
  Problem<> problem(15);
  problem.prior.mean.setZero();
  const Mat kernel =
      as<Exact>(problem.model().equivalent_kernel().matrix(problem.queries, problem.X));
  const Vec weighted_targets = as<Exact>(problem.weights).cwiseProduct(as<Exact>(problem.y));
  CHECK(error(product(kernel, weighted_targets), process_at(problem, problem.queries).mean) <=
        tolerance<>);
}

TEST_CASE("The information gain is the entropy that an observation removes") {
  const Problem<> problem(6);
  const Model<> model = problem.model();
  const VectorXd gains = model.information_gain_batch(problem.queries);
  const dense::Gaussian before = problem.posterior();
  for (Index i = 0; i < gains.size(); ++i) {
    const dense::Gaussian after =
        before.given(Problem<>::design(problem.queries).row(i), Vec::Zero(1),
                     Vec::Constant(1, Problem<>::noise_variance));
    const Exact expected = (dense::invert(before.covariance).log_determinant -
                            dense::invert(after.covariance).log_determinant) /
                           2;
    CHECK(error(gains(i), expected) <= tolerance<>);
    CHECK(error(model.information_gain(problem.query(i)), expected) <= tolerance<>);
  }
}

TEST_CASE("A drawn function is one function, on one input and on a batch") {
  const Problem<> problem(600);
  std::mt19937_64 rng(1);
  std::optional<Model<>> model = problem.model();
  const auto function = model->sample_function(rng);
  const auto mean = model->mean_function();
  model.reset();
  const Vec expected = product(Problem<>::design(problem.X), as<Exact>(function.weights()));
  CHECK(error(function(problem.X), expected) <= tolerance<>);
  CHECK(error(function(problem.input(599)), expected(599)) <= tolerance<>);
  CHECK(error(function({1, 0, 0}), function.weights().head(2).sum()) <= tolerance<>);
  CHECK(error(mean.weights(), problem.posterior().mean) <= tolerance<>);
  CHECK(function.weights() != mean.weights());
}

TEST_CASE("Drawn functions and joint draws have the moments of the process") {
  const Problem<> problem(3);
  const Model<> model = problem.model();
  const dense::Gaussian process = process_at(problem, problem.queries);
  std::mt19937_64 rng(1);
  const auto of_function = [&] { return model.sample_function(rng)(problem.queries); };
  CHECK(dense::standard_errors(process, of_function) <= 4);

  // Seven points and four weights: this joint distribution is singular.
  const auto joint = model.latent_joint(problem.queries);
  CHECK(dense::standard_errors(process, [&] { return joint.sample(rng); }) <= 4);
  CHECK_REFUSED(not_positive_definite, "singular", joint.log_pdf(joint.mean()));
}

}  // namespace
}  // namespace function_space
