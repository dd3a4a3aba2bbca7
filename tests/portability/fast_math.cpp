// Built with -ffast-math -fno-finite-math-only, as blr's message about -ffast-math advises.

#include <blr/blr.hpp>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <limits>

namespace {

using Model = blr::BayesianLinearRegression<double, blr::Affine<>>;

int failures = 0;

void check(bool holds, const char* claim) {
  if (holds) return;
  std::cerr << "failed: " << claim << '\n';
  ++failures;
}

template <class Call>
void check_refused(const char* claim, const Call& call) {
  try {
    call();
    check(false, claim);
  } catch (const blr::Error& error) {
    check(error.code() == blr::Status::not_finite, claim);
  }
}

void check_bad_value(double bad, blr::Index rows, blr::Index inputs) {
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(rows, inputs);
  const Eigen::VectorXd y = X.col(0).array() + 2;
  Eigen::MatrixXd spoiled = X;
  spoiled(rows - 1, inputs - 1) = bad;
  const Eigen::VectorXd column = spoiled.col(inputs - 1);
  const Eigen::VectorXd row = spoiled.row(rows - 1);

  Model model(blr::prior::flat(), blr::noise::variance(1), blr::Affine<>(inputs));
  model.update_batch(X, y);
  check_refused("a prior", [&] { return blr::prior::isotropic_variance(bad); });
  check_refused("an input", [&] { model.update(row, 1.0); });
  check_refused("a target", [&] { model.update(Eigen::VectorXd(X.row(0)), bad); });
  check_refused("the inputs of a batch", [&] { model.update_batch(spoiled, y); });
  check_refused("the targets of a batch", [&] { model.update_batch(X, column); });
  check_refused("a query", [&] { return model.predict(row); });
  check_refused("a batch of queries", [&] { return model.predict_batch(spoiled); });
  check_refused("a joint query", [&] { return model.predict_joint(spoiled); });
  check_refused("the inputs of a function", [&] { return model.mean_function().batch(spoiled); });
  check((model.predict_batch(X).mean() - y).norm() < 1e-13 * y.norm(), "the line is still found");
}

}  // namespace

int main() try {
  using Limits = std::numeric_limits<double>;
  for (const double bad : {Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
    check_bad_value(bad, 5, 2);
    check_bad_value(bad, 500, 7);
    check_bad_value(bad, 500, 40);
  }
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
