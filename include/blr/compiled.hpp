#pragma once

// What the CMake target blr::compiled builds once: templates that depend on a scalar, and not on a
// feature map. Its own three units each define one list. Any other unit only declares them.

#include "blr/diagnostics/compare.hpp"
#include "blr/diagnostics/diagnose.hpp"
#include "blr/diagnostics/leave_one_out.hpp"
#include "blr/tuning/ard/fit_ard.hpp"
#include "blr/tuning/drift/fit_drift.hpp"
#include "blr/tuning/drift/weight_path.hpp"
#include "blr/tuning/fit.hpp"
#include "blr/tuning/ridge/fit_wide.hpp"
#include "blr/tuning/sparse/fit_sparse.hpp"

#if !defined(BLR_COMPILED_KERNELS)
#define BLR_COMPILED_KERNELS extern template
#endif
#if !defined(BLR_COMPILED_MODELS)
#define BLR_COMPILED_MODELS extern template
#endif
#if !defined(BLR_COMPILED_SEARCHES)
#define BLR_COMPILED_SEARCHES extern template
#endif

#define BLR_KERNEL(...) BLR_COMPILED_KERNELS decltype(__VA_ARGS__) __VA_ARGS__
#define BLR_FUNCTION(...) BLR_COMPILED_MODELS decltype(__VA_ARGS__) __VA_ARGS__
#define BLR_SEARCH(...) BLR_COMPILED_SEARCHES decltype(__VA_ARGS__) __VA_ARGS__

namespace blr::inline BLR_ABI::detail {

BLR_KERNEL(absorb_batch<Fastest, double, double>);
BLR_KERNEL(absorb_batch<Fastest, double, float>);
BLR_KERNEL(absorb_counted_row<Fastest, double>);
BLR_KERNEL(absorb_counted_triangle<Fastest, double>);
BLR_KERNEL(absorb_triangle<Fastest, double>);
BLR_KERNEL(merge_triangles<Fastest, double>);
BLR_KERNEL(downdate<Fastest, double>);
BLR_KERNEL(independence<double>);
BLR_KERNEL(solve_backward<double>);
BLR_KERNEL(solve_panel<Fastest, double>);
BLR_KERNEL(project_jointly<double, double>);
BLR_KERNEL(inverse_diagonal<double>);
BLR_KERNEL(inverse_matrix<double>);
BLR_KERNEL(write_dense_moments<double>);
BLR_KERNEL(multiply_add_strided<double>);
BLR_KERNEL(absorb_runs<double>);
BLR_KERNEL(project_runs<double>);
BLR_KERNEL(absorb_local<double>);
BLR_KERNEL(project_local<double>);
BLR_KERNEL(build_terms<double>);
BLR_KERNEL(penalty_of<double>);
BLR_KERNEL(diffuse_weights<Fastest, double, Index>);
BLR_KERNEL(diffuse_along<Fastest, double>);
BLR_COMPILED_KERNELS class SparseGram<double>;
BLR_COMPILED_KERNELS class SparseProjection<double>;
BLR_COMPILED_KERNELS class RowSpace<double>;
BLR_COMPILED_KERNELS class SparsePosterior<double>;

BLR_FUNCTION(remove_row<double>);
BLR_FUNCTION(centre_factor<double>);
BLR_FUNCTION(fit_state<double, KnownNoise>);
BLR_FUNCTION(fit_state<double, UnknownNoise>);
BLR_FUNCTION(fit_ard_state<double, KnownNoise>);
BLR_FUNCTION(fit_ard_state<double, UnknownNoise>);
BLR_FUNCTION(fit_wide_state<double, KnownNoise, double>);
BLR_FUNCTION(fit_wide_state<double, UnknownNoise, double>);
BLR_FUNCTION(reduce_targets<double>);
BLR_FUNCTION(best_ratio<double>);
BLR_FUNCTION(take_coordinates<double>);
BLR_COMPILED_MODELS class InformationFactor<double, Dynamic>;
BLR_COMPILED_MODELS class PosteriorFactor<double, Dynamic>;
BLR_COMPILED_MODELS class ConditionMonitor<double, Dynamic>;
BLR_COMPILED_MODELS class RowRounding<double>;
BLR_COMPILED_MODELS class WideGaussian<double>;

BLR_SEARCH(maximise<double>);
BLR_SEARCH(tune_terms<double>);
BLR_SEARCH(split_summary<double>);
BLR_SEARCH(read_levels<double>);
BLR_SEARCH(write_whole_factor<double>);
BLR_SEARCH(tune_tails<double>);
BLR_SEARCH(tune_correlation<double>);
BLR_SEARCH(fit_sparse_state<double, KnownNoise>);
BLR_SEARCH(fit_sparse_state<double, UnknownNoise>);
BLR_SEARCH(tune_drift<double>);
BLR_SEARCH(smooth_weights<double>);
BLR_SEARCH(smooth_over_scenarios<double>);

}  // namespace blr::detail

#undef BLR_KERNEL
#undef BLR_FUNCTION
#undef BLR_SEARCH
