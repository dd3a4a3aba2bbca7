// Small cases of the faults that the random sequences have found.

#include "blr/blr.hpp"
#include "stress/random.hpp"
#include "stress/verdict.hpp"
#include "support/catch.hpp"

namespace stress {
namespace {

TEST_CASE("Two equal columns under a very broad prior do not spoil the other weights") {
  using Model = blr::BayesianLinearRegression<double, blr::Identity<>>;
  const auto prior = blr::prior::isotropic_variance(1e20);
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    MatrixXd X = random.matrix(random.between(4, 30), random.between(3, 7));
    X.rightCols(2) = VectorXd(1e15 * X.rightCols(1)).replicate(1, 2);
    const VectorXd y = random.matrix(X.rows(), 1);
    Model twice(prior, blr::noise::variance(1), blr::Identity<>(X.cols()));
    twice.update_batch(X, y);
    // The copy only doubles a prior variance that is vast already.
    Model once(prior, blr::noise::variance(1), blr::Identity<>(X.cols() - 1));
    once.update_batch(X.leftCols(X.cols() - 1), y);
    double stddev = 0;
    const Status status = outcome([&] { stddev = twice.posterior().stddev()(0); });
    CAPTURE(trial, stddev);
    CHECK((status == Status::digits_lost || stddev == Catch::Approx(once.posterior().stddev()(0))));
  }
}

}  // namespace
}  // namespace stress
