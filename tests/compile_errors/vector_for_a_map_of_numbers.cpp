// expect: x is not one input of this feature map

#include "blr/features/bases/polynomial.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

void learn(blr::BayesianLinearRegression<double, blr::Polynomial<1>>& model) {
  model.update(Eigen::Vector2d(1, 2), 3);
}
