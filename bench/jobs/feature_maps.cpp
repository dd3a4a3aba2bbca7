// Every built-in map through update, update_batch and predict_batch.

#include <Eigen/Core>
#include <array>
#include <cmath>
#include <random>
#include <string>

#include "blr/bench.hpp"
#include "job.hpp"

namespace blr::bench {
namespace {

constexpr Index vector_inputs = 8;

void add_bases(Suite& suite, Size size) {
  const Index count = size.features;
  const Eigen::VectorXd x = Eigen::VectorXd::Random(size.rows);
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(size.rows, vector_inputs);
  const Eigen::VectorXd codes = (x.array().abs() * static_cast<double>(count - 1)).round();
  const Eigen::VectorXd length_scales = Eigen::VectorXd::Ones(vector_inputs);
  std::mt19937 rng(1);
  const auto add = [&](const std::string& name, const auto& map, const auto& inputs) {
    add_feature_map<double>(suite, name, map, inputs);
  };
  add("gaussian", GaussianBasis<>::grid(-1, 1, count), x);
  add("sigmoid", SigmoidBasis<>::grid(-1, 1, count), x);
  add("radial", RadialBasis<>(Eigen::MatrixXd::Random(count, vector_inputs), 1), X);
  add("fourier", Fourier<>(2, count / 2), x);
  add("random_fourier", RandomFourier<>::squared_exponential(length_scales, count, rng), X);
  add("polynomial", Polynomial<>(count - 1), x);
  add("chebyshev", Chebyshev<>(-1, 1, count - 1), x);
  add("legendre", Legendre<>(-1, 1, count - 1), x);
  add("b_spline", BSpline<>::grid(-1, 1, count - 2), x);
  add("one_hot", OneHot<>(count), codes);
}

/// Maps whose size follows from their inputs.
void add_others(Suite& suite, Index rows) {
  const Eigen::VectorXd x = Eigen::VectorXd::Random(rows);
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(rows, vector_inputs);
  const auto lambda = feature_map<double>([](double t) {
    return std::array{t, std::abs(t), t * t};
  });
  const auto standardized = standardize(Affine<vector_inputs>(), X);
  const auto mixed = concatenate(select_columns(Affine<3>(), {0, 5, 2}),
                                 compose(Fourier<3>(1), select_columns(Identity<1>(), {7})));
  add_feature_map<double>(suite, "polynomial_terms", PolynomialTerms<vector_inputs, 2>(), X);
  add_feature_map<double>(suite, "lambda", with_intercept(lambda), x);
  add_feature_map<double>(suite, "standardize", standardized, X);
  add_feature_map<double>(suite, "combinators", mixed, X);
}

const Job job([](Suite& suite) {
  const auto sizes = suite.sizes({{100'000, 8}, {20'000, 128}});
  for (const Size size : sizes) {
    // A cubic spline has at least four features.
    if (size.features >= 4) add_bases(suite, size);
  }
  if (!sizes.empty()) add_others(suite, sizes.front().rows);
});

}  // namespace
}  // namespace blr::bench
