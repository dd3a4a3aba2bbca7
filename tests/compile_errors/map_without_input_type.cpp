// expect: HasInputType

#include "blr/models/bayesian_linear_regression.hpp"

struct Square {
  static constexpr int fixed_size = 1;
  double operator()(double x) const { return x * x; }
};

using Model = blr::BayesianLinearRegression<double, Square>;
