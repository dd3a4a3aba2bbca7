// expect: a bare number is ambiguous: write noise::variance(v)

#include "blr/features/bases/polynomial.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

const blr::BayesianLinearRegression<double, blr::Polynomial<1>> model(blr::prior::flat(), 0.25);
