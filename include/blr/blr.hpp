#pragma once

// Bayesian linear regression on Eigen. Start at models/bayesian_linear_regression.hpp.

#include "blr/features/maps.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/reported_weights.hpp"
