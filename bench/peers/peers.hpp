#pragma once

// The peers are built with -march=native, perhaps on another Eigen, in a shared library that
// exports only the functions marked BLR_PEER. No Eigen type may appear in their signatures.

#include <string>
#include <utility>
#include <vector>

#include "blr/bench/regression.hpp"
#include "blr/bench/task.hpp"

#define BLR_PEER [[gnu::visibility("default")]]

namespace blr::bench::peers {

/// The feature counts that are also compiled as fixed sizes, for blr and the peers alike.
using FixedSizes = std::integer_sequence<int, 2, 8, 32>;

/// The names and versions of the libraries that were found, and the names of the others.
BLR_PEER std::string versions();

// Batches, in float or double. A pass starts from the prior and ends with the posterior mean.

template <class Scalar>
BLR_PEER Contenders<Regression<Scalar>> normal_equations(Size size);

BLR_PEER Contenders<Regression<double>> blocked_qr(Size size);

// From the factor: the weights' variances, their standard deviations, and the least-squares weights
// after a merge with itself. Empty without OpenBLAS.

BLR_PEER Contenders<Regression<double>> lapack_covariance();
BLR_PEER Contenders<Regression<double>> lapack_stddev();
BLR_PEER Contenders<Regression<double>> lapack_merge();

// Streams. A pass adds every row to the state that the last pass left. In double, if `fixed_size`
// is one of FixedSizes, the Eigen peers also come in a form compiled for that size.

template <class Scalar>
BLR_PEER Contenders<Regression<Scalar>> cholesky_update(int fixed_size);

template <class Scalar>
BLR_PEER Contenders<Regression<Scalar>> sherman_morrison(int fixed_size);

/// Empty without dlib. A factor below 1 forgets the data but not the prior, as is dlib's default.
BLR_PEER Contenders<Regression<double>> dlib_rls(double forgetting = 1);

/// In these filters, each weight gains the variance `stream_drift` before each row.
inline constexpr double stream_drift = 1e-4;
using FixedFilterSizes = std::integer_sequence<int, 3, 8>;
BLR_PEER Contenders<Regression<double>> square_root_filter(int fixed_size);
BLR_PEER Contenders<Regression<double>> kalman_filter(int fixed_size);

/// The pass of thompson.hpp, with a new Cholesky factor for each draw.
BLR_PEER Contenders<Regression<double>> refactoring_thompson(Index features);

// Tuned models. The answer is the slopes, or the means and then the standard deviations at the
// training rows. A peer that is missing has an empty version and no contenders.

BLR_PEER std::string mlpack_version();
BLR_PEER Contenders<Regression<double>> mlpack_train();
BLR_PEER Contenders<Regression<double>> mlpack_predict();

struct RowMajorView {
  const double* values;
  Index rows;
  Index columns;
};

/// python_peers.py, statsmodels_peer.py and r_peers.R.
enum class Script { scikit_learn, statsmodels, r };

BLR_PEER std::string script_versions(Script script);

/// The script's function `job`, on copies of the matrices. Only its latest task works.
BLR_PEER Task script_task(Script script, const std::string& job,
                          const std::vector<RowMajorView>& matrices);

/// Such a job on the features and the targets.
BLR_PEER Contenders<Regression<double>> scripted(Script script, const std::string& job);

/// Rows of ones at the given columns, of which each row has as many, in ascending order.
struct SparseRows {
  Size size;
  std::vector<int> columns;
  std::vector<double> targets;
};

/// A pass forms the precision I + XᵀX of the features that occur, factors it, and solves for the
/// mean and for a draw. The answer is the mean at the rows.
BLR_PEER std::string cholmod_version();
BLR_PEER Contenders<SparseRows> cholmod();

}  // namespace blr::bench::peers
