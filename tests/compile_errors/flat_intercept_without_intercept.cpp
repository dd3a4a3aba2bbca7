// expect: with_flat_intercept() needs a map with has_intercept

#include "blr/features/bases/linear.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

const blr::BayesianLinearRegression<double, blr::Identity<2>> model(
    blr::prior::isotropic_variance(1).with_flat_intercept(), blr::noise::variance(1));
