// Other ordinary forms of the same data give the same model.

#include <array>
#include <future>
#include <span>
#include <vector>

#include "support/regression.hpp"

namespace input_forms {
namespace {

using namespace regression;
using blr::precision_weight;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

TEST_CASE("Storage order, strides and containers do not change a single bit") {
  const Problem<> problem(700);
  const auto state_after = [&](const auto& X, const auto& y, const auto& weights) {
    Model<> model = problem.empty_model();
    model.update_batch(X, y, precision_weight(weights));
    return state_of(model);
  };
  const auto expected = state_of(problem.model());
  RowMajor table(problem.y.size(), inputs + 2);
  table << problem.X, problem.y, problem.weights;
  CHECK(state_after(table.leftCols(inputs), table.col(inputs), table.col(inputs + 1)) == expected);

  const MatrixXd halves = problem.X / 2;
  CHECK(state_after(2 * halves, problem.y.transpose(), problem.weights.array()) == expected);

  std::vector<std::array<double, inputs>> rows;
  for (const auto& row : problem.X.rowwise()) rows.push_back({row(0), row(1), row(2)});
  const std::vector<double> targets(problem.y.begin(), problem.y.end());
  CHECK(state_after(rows, targets, std::span(problem.weights.data(), targets.size())) == expected);
}

TEST_CASE("An empty batch changes nothing and has empty answers") {
  const Problem<> problem(5);
  Model<> model = problem.model();
  const auto before = state_of(model);
  model.update_batch(MatrixXd(), VectorXd());
  problem.learn(model, 0, 0);
  model.update(Summary(Problem<>::map()));
  CHECK(state_of(model) == before);
  const MatrixXd none(0, inputs);
  CHECK(model.predict_batch(none).size() == 0);
  CHECK(model.latent_joint(none).covariance().size() == 0);
  CHECK(model.mean_function()(none).size() == 0);
  CHECK(model.covariance_function().matrix(none, problem.queries).cols() == problem.queries.rows());
}

TEST_CASE("A weight of zero skips its row, however wild the row is") {
  for (const Index rows : {2, 20, 1500}) {
    for (const double wild : {1e3, 1e15, 1e200, 1e308}) {
      CAPTURE(rows, wild);
      const Problem<> problem(rows);
      Problem<> padded(2 * rows);
      padded.X.setConstant(-wild);
      padded.y.setConstant(wild);
      padded.weights.setZero();
      for (Index i = 0; i < rows; ++i) {
        padded.X.row(2 * i + 1) = problem.X.row(i);
        padded.y(2 * i + 1) = problem.y(i);
        padded.weights(2 * i + 1) = problem.weights(i);
      }
      Model<> model = problem.empty_model();
      padded.learn(model);
      model.update(padded.input(0), wild, precision_weight(0));
      model.update_batch(padded.X, padded.y, precision_weight(0));
      CHECK(model.count() == rows);
      CHECK(error(moments(model.posterior()), problem.posterior()) <= tolerance<>);
      CHECK(error(model.log_evidence(), problem.model().log_evidence()) <= tolerance<>);
    }
  }
}

TEST_CASE("A weight that all rows share divides the noise variance") {
  for (const double weight : {1e-120, 0.2, 1e120}) {
    CAPTURE(weight);
    Problem<> problem(30);
    problem.weights.setOnes();
    Model<> batch(problem.library_prior(), blr::noise::variance(weight * Problem<>::noise_variance),
                  Problem<>::map());
    Model<> by_rows = batch;
    batch.update_batch(problem.X, problem.y, precision_weight(weight));
    for (Index i = 0; i < 30; ++i) {
      by_rows.update(problem.input(i), problem.y(i), precision_weight(weight));
    }
    for (const Model<>& model : {batch, by_rows}) {
      CHECK(model.count() == 30);
      CHECK(error(moments(model.posterior()), problem.posterior()) <= tolerance<>);
      CHECK(error(model.log_evidence(), problem.marginal().log_pdf(as<Exact>(problem.y))) <=
            tolerance<>);
    }
  }
}

TEST_CASE("A row of huge weight acts as a constraint, wherever it is in a batch") {
  for (const Index rows : {5, 40, 2500}) {
    for (const Index heavy : {Index{0}, Index{2}, rows / 2, rows - 1}) {
      for (const double weight : {1e5, 1e9, 1e20, 1e100}) {
        CAPTURE(rows, heavy, weight);
        Problem<> problem(rows);
        problem.weights(heavy) = 0;
        dense::Gaussian expected = problem.posterior();
        const Mat row = Problem<>::design(problem.X.row(heavy));
        const dense::Gaussian target = expected.observed(row, Problem<>::noise_variance / weight);
        const Mat cross = dense::product(expected.covariance, row.transpose());
        expected.mean += cross * (problem.y(heavy) - target.mean(0)) / target.covariance(0);
        expected.covariance -= dense::product(cross, cross.transpose()) / target.covariance(0);
        const Exact log_evidence =
            problem.model().log_evidence() + target.log_pdf(Vec{{problem.y(heavy)}});

        problem.weights(heavy) = weight;
        const Model<> model = problem.model();
        CHECK(error(moments(model.posterior()), expected) <= 1e-10L);
        CHECK(error(model.log_evidence(), log_evidence) <= 1e-10L);
      }
    }
  }
}

TEST_CASE("Const calls from many threads give the answers of one thread") {
  const Problem<> problem(600);
  const Model<> model = problem.model();
  const auto answers = [&] {
    std::mt19937_64 rng(1);
    std::vector<double> values;
    for (Index i = 0; i < 200; ++i) {
      const VectorXd x = problem.input(i);
      values.insert(values.end(),
                    {model.predict(x).variance(), model.latent_batch(problem.X).variance()(i),
                     model.predict_joint(problem.queries).sample(rng)(0),
                     model.posterior().covariance()(1, 2), model.sample_function(rng)(x),
                     model.log_evidence()});
    }
    return values;
  };
  std::array<std::future<std::vector<double>>, 4> results;
  for (auto& result : results) result = std::async(std::launch::async, answers);
  const std::vector<double> expected = answers();
  for (auto& result : results) CHECK(result.get() == expected);
}

}  // namespace
}  // namespace input_forms
