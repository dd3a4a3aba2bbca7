#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "support/regression.hpp"

namespace compared_singular_priors {
namespace {

using namespace regression;
using Eigen::MatrixXd;

/// The penalty is the sum of squares of `rows` times the weights.
Model<> penalised(const MatrixXd& rows) {
  return {blr::prior::precision({0, 0, 0, 0}, MatrixXd(rows.transpose().lazyProduct(rows))),
          blr::noise::variance(2), Problem<>::map()};
}

TEST_CASE("Singular precisions compare only if they are flat in the same directions") {
  const auto trained = [](const MatrixXd& rows) {
    Model<> model = penalised(rows);
    Problem<>(20).learn(model);
    return model;
  };
  const Model<> smooth = trained(MatrixXd{{1, -2, 1, 0}, {0, 1, -2, 1}});
  const Model<> smoother = trained(MatrixXd{{30, -60, 30, 0}, {1, -1, -1, 1}});
  CHECK(error(blr::compare_models(smooth, smoother).probabilities(0),
              1 / (1 + std::exp(smoother.log_evidence() - smooth.log_evidence()))) <= tolerance<>);
  for (const MatrixXd& rows : {MatrixXd{{1, -3, 3, -1}}, MatrixXd{{1, -1, 0, 0}, {0, 0, 1, -1}}}) {
    CHECK_REFUSED(unsupported, "unpenalised part", blr::compare_models(smooth, trained(rows)));
  }
}

TEST_CASE("Leave-one-out under a singular precision equals refitting, or names the row") {
  Problem<> problem(9);
  const Model<> empty = penalised(MatrixXd{{1, -1, 0, 0}, {0, 1, -1, 0}});
  Model<> model = empty;
  model.update_batch(problem.X, problem.y);
  Model<> others = empty;
  others.update_batch(problem.X.bottomRows(8), problem.y.tail(8));
  CHECK(error(blr::leave_one_out(model, problem.X, problem.y).residuals(0),
              problem.y(0) - others.predict(problem.input(0)).mean()) <= 1e-10);

  problem.X.col(2).tail(8).setZero();
  model = empty;
  model.update_batch(problem.X, problem.y);
  CHECK_REFUSED(undetermined, "y(0)", blr::leave_one_out(model, problem.X, problem.y));
}

}  // namespace
}  // namespace compared_singular_priors
