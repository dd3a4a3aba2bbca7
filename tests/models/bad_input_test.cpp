// Every refusal names its cause and its position, and leaves the model as it was.

#include <array>
#include <limits>
#include <stdexcept>
#include <string>

#include "support/regression.hpp"

namespace bad_input {
namespace {

using namespace regression;
using blr::precision_weight;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

std::string at(const char* name, Index row, Index column = -1) {
  return name + ("(" + std::to_string(row)) + (column < 0 ? "" : ", " + std::to_string(column)) +
         ") is";
}

/// The batch is spoilt in one row at a time. That is every row, if there are few.
void check_bad_values_in_batch(Model<> model, Index rows, double bad) {
  const Problem<> good(rows);
  const auto before = state_of(model);
  for (Index i = 0; i < rows; ++i) {
    if (rows > 12 && i != 0 && i != 240 && i != rows / 2 && i != rows - 1) continue;
    CAPTURE(rows, bad, i);
    Problem<> problem = good;
    for (Index j = 0; j < inputs; ++j) {
      problem.X(i, j) = bad;
      CHECK_REFUSED(not_finite, "blr::update_batch: " + at("X", i, j), problem.learn(model));
      CHECK_REFUSED(not_finite, at("X", i, j), model.update_batch(problem.X, problem.y));
      problem.X(i, j) = good.X(i, j);
    }
    problem.y(i) = bad;
    CHECK_REFUSED(not_finite, at("y", i), problem.learn(model));
    problem.y(i) = good.y(i);
    problem.weights(i) = bad;
    CHECK_REFUSED(not_finite, at("weight", i), problem.learn(model));
    CHECK(state_of(model) == before);
  }
}

TEST_CASE("NaN and infinity are refused anywhere in a batch") {
  const auto noise = blr::noise::variance(2);
  const std::array models{
      Problem<>(10).model(), Model<>(blr::prior::flat(), noise, Problem<>::map()),
      Model<>(blr::prior::sparse_variance({1, 0, 2, 0}), noise, Problem<>::map())};
  for (const Model<>& model : models) {
    for (const Index rows : {1, 5, 9, 240, 241, 1000}) {
      check_bad_values_in_batch(model, rows, nan);
      check_bad_values_in_batch(model, rows, -infinity);
    }
  }
}

TEST_CASE("NaN and infinity are refused anywhere in a row") {
  const Problem<> problem(10);
  Model<> model = problem.model();
  const auto before = state_of(model);
  for (const double bad : {nan, infinity, -infinity}) {
    for (const double weight : {1.0, 2.0}) {
      CAPTURE(bad, weight);
      for (Index j = 0; j < inputs; ++j) {
        VectorXd x = problem.input(0);
        x(j) = bad;
        CHECK_REFUSED(not_finite, "blr::update: " + at("x", j),
                      model.update(x, 1, precision_weight(weight)));
        CHECK(model.try_update(x, 1, precision_weight(weight)) == blr::Status::not_finite);
      }
      CHECK_REFUSED(not_finite, "y is",
                    model.update(problem.input(0), bad, precision_weight(weight)));
    }
    CHECK_REFUSED(not_finite, "the weight is",
                  model.update(problem.input(0), 1, precision_weight(bad)));
    CHECK_REFUSED(not_finite, "the weight is",
                  model.update_batch(problem.X, problem.y, precision_weight(bad)));
  }
  CHECK(state_of(model) == before);
  CHECK(model.try_update(problem.input(0), 1) == blr::Status::ok);
  CHECK(model.count() == 11);
}

TEST_CASE("Negative weights, mismatched sizes and overflow are refused") {
  Problem<> problem(3000);
  Model<> model = problem.model();
  const auto before = state_of(model);
  const VectorXd x = problem.input(0);
  const VectorXd two = VectorXd::Ones(2);

  CHECK_REFUSED(out_of_range, "the weight is -0.5; it must not be negative",
                model.update(x, 1, precision_weight(-0.5)));
  CHECK_REFUSED(out_of_range, "the weight is -1",
                model.update_batch(problem.X, problem.y, precision_weight(-1)));
  problem.weights(2999) = -2;
  CHECK_REFUSED(out_of_range, "weight(2999) is -2", problem.learn(model));
  CHECK(model.try_update(x, 1, precision_weight(-0.5)) == blr::Status::out_of_range);

  CHECK_REFUSED(size_mismatch, "the size of x is 2; it must equal the map's input size, 3",
                model.update(two, 1));
  CHECK(model.try_update(two, 1) == blr::Status::size_mismatch);
  CHECK_REFUSED(size_mismatch, "the number of columns of X is 2",
                model.update_batch(MatrixXd(problem.X.leftCols(2)), problem.y));
  CHECK_REFUSED(size_mismatch, "the size of y is 2; it must equal the number of inputs in X, 3000",
                model.update_batch(problem.X, two));
  CHECK_REFUSED(size_mismatch, "the size of y is 2", model.update_batch(MatrixXd(0, inputs), two));
  CHECK_REFUSED(size_mismatch, "y must be a vector",
                model.update_batch(problem.X, MatrixXd(MatrixXd::Ones(1500, 2))));
  CHECK_REFUSED(size_mismatch, "the number of weights is 2",
                model.update_batch(problem.X, problem.y, precision_weight(VectorXd(two))));
  CHECK_REFUSED(size_mismatch, "the size of the summary is 3",
                model.update(Summary(blr::Affine<>(2))));

  CHECK_REFUSED(overflow, "overflow", model.update(VectorXd(1e160 * x), 1));
  CHECK_REFUSED(overflow, "overflow", model.update(x, 1e160));
  CHECK_REFUSED(overflow, "overflow", model.update(x, 1e10, precision_weight(1e300)));
  CHECK(model.try_update(x, 1e160) == blr::Status::overflow);
  problem.X(2999, 1) = 1e160;
  CHECK_REFUSED(overflow, "overflow", model.update_batch(problem.X, problem.y));
  // No single row is too large here, but their sum is.
  problem.X.setConstant(1e150);
  CHECK_REFUSED(overflow, "overflow", model.update_batch(problem.X, problem.y));
  CHECK(state_of(model) == before);
}

TEST_CASE("A number beyond the range of a float model is refused as too large") {
  const Problem<float> problem(5);
  Model<float> model = problem.model();
  const auto before = state_of(model);
  CHECK_REFUSED(overflow, "overflow", model.update(problem.input(0), 1e39));
  CHECK_REFUSED(overflow, "overflow", model.predict(Eigen::VectorXf(1e30F * problem.input(0))));
  CHECK(state_of(model) == before);
}

TEST_CASE("A noise variance that underflows is refused, unless the fit is exact") {
  const std::string cause = "the noise variance underflows";
  Problem<> problem(20);
  const StudentModel empty(blr::prior::flat(), blr::noise::jeffreys(), Problem<>::map());
  const auto stddev_with = [&](const VectorXd& y) {
    StudentModel model = empty;
    model.update_batch(problem.X, y);
    return model.predict(problem.query(0)).stddev();
  };
  CHECK_REFUSED(overflow, cause, stddev_with(1e-160 * problem.y));
  CHECK_REFUSED(overflow, cause, stddev_with(1e-200 * problem.y));
  CHECK(error(1e140 * stddev_with(1e-140 * problem.y), stddev_with(problem.y)) <= tolerance<>);
  CHECK(stddev_with(VectorXd::Zero(20)) == 0);
  CHECK(stddev_with(VectorXd::Ones(20)) <= tolerance<>);

  const Model<float> narrow(blr::prior::isotropic_variance(1e-48), blr::noise::stddev(1e-25),
                            Problem<>::map());
  CHECK_REFUSED(overflow, cause, narrow.posterior());
}

TEST_CASE("Queries refuse bad inputs") {
  Problem<> problem(600);
  const Model<> model = problem.model();
  const auto function = model.mean_function();
  const auto kernel = model.covariance_function();
  const auto check = [&](blr::Status code, const std::string& one, const std::string& many) {
    const VectorXd x = problem.input(599);
    CHECK_THROWS_MATCHES(model.predict(x), blr::Error, refusal::is(code, "predict: " + one));
    CHECK_THROWS_MATCHES(model.information_gain(x), blr::Error, refusal::is(code, one));
    CHECK_THROWS_MATCHES(kernel(x, x), blr::Error, refusal::is(code, one));
    CHECK_THROWS_MATCHES(model.latent_batch(problem.X), blr::Error,
                         refusal::is(code, "latent_batch: " + many));
    CHECK_THROWS_MATCHES(model.predict_joint(problem.X), blr::Error, refusal::is(code, many));
    CHECK_THROWS_MATCHES(model.information_gain_batch(problem.X), blr::Error,
                         refusal::is(code, many));
    CHECK_THROWS_MATCHES(kernel.matrix(problem.X, problem.X), blr::Error, refusal::is(code, many));
    if (code == blr::Status::overflow) return;
    CHECK_THROWS_MATCHES(function(x), blr::Error, refusal::is(code, one));
    CHECK_THROWS_MATCHES(function(problem.X), blr::Error, refusal::is(code, many));
  };
  for (Index j = 0; j < inputs; ++j) {
    for (const double bad : {nan, infinity}) {
      problem.X(599, j) = bad;
      check(blr::Status::not_finite, at("x", j), at("X", 599, j));
    }
    problem.X(599, j) = 1e200;
    check(blr::Status::overflow, "the result overflows", "the result overflows");
    problem.X(599, j) = 0;
  }
  problem.X = MatrixXd::Ones(600, 2);
  check(blr::Status::size_mismatch, "the size of x is 2", "the number of columns of X is 2");
}

/// (1, log x), which throws at x = 13.
struct Logarithm {
  using Input = double;
  static constexpr int fixed_size = 2;

  std::array<double, 2> operator()(double x) const {
    if (x == 13) throw std::domain_error("unlucky");
    return {1, std::log(x)};
  }
};

TEST_CASE("A map that throws or gives a bad feature leaves the model unchanged") {
  blr::BayesianLinearRegression<double, Logarithm> model(blr::prior::isotropic_variance(3),
                                                         blr::noise::variance(2));
  model.update(2.0, 1);
  const auto before = state_of(model);
  for (const Index rows : {3, 240, 241, 9000}) {
    CAPTURE(rows);
    VectorXd x = VectorXd::LinSpaced(rows, 1, 2);
    const VectorXd y = as<double>(dense::Random(1).normal(rows));
    x(rows - 1) = 13;
    CHECK_THROWS_AS(model.update_batch(x, y), std::domain_error);
    x(rows - 1) = 0;
    CHECK_REFUSED(not_finite, at("feature", rows - 1, 1) + " -inf", model.update_batch(x, y));
    x(rows - 1) = nan;
    CHECK_REFUSED(not_finite, at("X", rows - 1), model.update_batch(x, y));
  }
  CHECK_THROWS_AS(model.update(13.0, 1), std::domain_error);
  CHECK_REFUSED(not_finite, "feature(1) is -inf", model.update(0.0, 1));
  CHECK_REFUSED(not_finite, "feature(1) is -inf", model.predict(0.0));
  CHECK(state_of(model) == before);
}

TEST_CASE("A size past the limit is refused before anything is allocated") {
  static_assert(blr::max_dimension >= 32768);
  const auto noise = blr::noise::variance(1);
  // No machine could allocate for the larger size, so an attempt would throw something else.
  for (const Index size : {blr::max_dimension + 1, Index{2'000'000'000}}) {
    const std::string cause = " is " + std::to_string(size) + "; the limit is 32768";
    const blr::Affine<> map(size - 1);
    CHECK_REFUSED(too_large, "the number of features" + cause,
                  Model<>(blr::prior::flat(), noise, map));
    CHECK_REFUSED(too_large, "the number of features" + cause, Summary(map));
    CHECK_REFUSED(too_large, "the size of the prior" + cause,
                  blr::prior::covariance(VectorXd::Zero(size), MatrixXd::Identity(size, size)));
    CHECK_REFUSED(too_large, "the limit is 16777216",
                  blr::prior::sparse_variance(VectorXd::Ones(size + blr::max_wide_dimension)));

    const Model<> model = Problem<>(5).model();
    CHECK_REFUSED(too_large, "the number of points" + cause,
                  model.predict_joint(MatrixXd::Ones(size, inputs)));
    CHECK_REFUSED(too_large, "the number of rows" + cause,
                  model.posterior().transformed(MatrixXd::Ones(size, features)));
  }
  CHECK(Problem<>(5).model().predict_joint(MatrixXd::Ones(blr::max_dimension, inputs)).size() ==
        blr::max_dimension);
}

}  // namespace
}  // namespace bad_input
