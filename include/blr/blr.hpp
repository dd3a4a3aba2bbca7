#pragma once

// Bayesian linear regression on Eigen. Start at models/bayesian_linear_regression.hpp.

#include "blr/evidence/compare.hpp"
#include "blr/evidence/fit.hpp"
#include "blr/evidence/fit_ard.hpp"
#include "blr/evidence/fit_wide.hpp"
#include "blr/evidence/leave_one_out.hpp"
#include "blr/evidence/tune_parameter.hpp"
#include "blr/evidence/weight_table.hpp"
#include "blr/features/maps.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/multi_output_regression.hpp"
#include "blr/models/reported_weights.hpp"
#include "blr/models/sliding_window.hpp"
#include "blr/models/wide_regression.hpp"

// The CMake target blr::compiled puts this header on the path. It names the library's BLR_ABI.
#if __has_include(<blr_compiled_abi.hpp>)
#include <blr_compiled_abi.hpp>
#if BLR_JOIN(BLR_COMPILED_FOR_, BLR_ABI)
#include "blr/compiled.hpp"
#endif
#endif
