// expect: X is not a batch for this feature map

#include "blr/features/bases/polynomial.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

void ask(const blr::BayesianLinearRegression<double, blr::Polynomial<1>>& model) {
  model.predict_batch(1.5);
}
