// The twin of with_blr.cpp. It includes only the part of mlpack that it needs.

#include <cmath>
#include <cstdio>
#include <mlpack/core.hpp>
#include <mlpack/methods/bayesian_linear_regression.hpp>

int main() {
  arma::mat X(2, 20000);
  arma::rowvec y(20000);
  for (int i = 0; i < 20000; ++i) {
    X(0, i) = std::sin(i);
    X(1, i) = std::cos(i);
    y(i) = 1 + 2 * X(0, i) - X(1, i) + std::sin(i * i) / 10;
  }
  const mlpack::BayesianLinearRegression<> model(X, y);
  double mean = 0;
  double stddev = 0;
  model.Predict(X.col(0), mean, stddev);
  std::printf("%.9f %.9f\n", mean, stddev);
}
