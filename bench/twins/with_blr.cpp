// The compile job builds this program and with_mlpack.cpp, and compares what they print.

#include <blr/blr.hpp>
#include <cmath>
#include <cstdio>

// NOLINTNEXTLINE(bugprone-exception-escape): its twin catches nothing either.
int main() {
  Eigen::MatrixXd X(20000, 2);
  Eigen::VectorXd y(20000);
  for (int i = 0; i < 20000; ++i) {
    X(i, 0) = std::sin(i);
    X(i, 1) = std::cos(i);
    y(i) = 1 + 2 * X(i, 0) - X(i, 1) + std::sin(i * i) / 10;
  }
  const auto fitted =
      blr::fit(blr::Affine<>(2), X, y, {.standardize = false, .evidence_maximum = true});
  const auto prediction = fitted.model.predict(X.row(0));
  std::printf("%.9f %.9f\n", prediction.mean(), prediction.stddev());
}
