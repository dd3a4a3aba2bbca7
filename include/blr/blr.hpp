#pragma once

// Bayesian linear regression on Eigen. Start at models/bayesian_linear_regression.hpp.

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/diagnose.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/diagnostics/weight_table.hpp"
#include "blr/features/maps.hpp"
#include "blr/models/bayesian_linear_regression.hpp"
#include "blr/models/custom_term.hpp"
#include "blr/models/drifting_regression.hpp"
#include "blr/models/multi_output_regression.hpp"
#include "blr/models/reported_weights.hpp"
#include "blr/models/sliding_window.hpp"
#include "blr/models/sparse_regression.hpp"
#include "blr/models/wide_regression.hpp"
#include "blr/tuning/ard/fit_ard.hpp"
#include "blr/tuning/drift/fit_drift.hpp"
#include "blr/tuning/drift/weight_path.hpp"
#include "blr/tuning/fit.hpp"
#include "blr/tuning/ridge/fit_targets.hpp"
#include "blr/tuning/ridge/fit_wide.hpp"
#include "blr/tuning/sparse/fit_sparse.hpp"
#include "blr/tuning/tune_parameter.hpp"
#include "blr/tuning/tune_parameters.hpp"

// The CMake target blr::compiled puts this header on the path. It names the library's BLR_ABI.
#if __has_include(<blr_compiled_abi.hpp>)
#include <blr_compiled_abi.hpp>
#if BLR_JOIN(BLR_COMPILED_FOR_, BLR_ABI)
#include "blr/compiled.hpp"
#endif
#endif
