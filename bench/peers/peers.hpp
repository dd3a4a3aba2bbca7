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

// Streams. A pass adds every row to the state that the last pass left. In double, if `fixed_size`
// is one of FixedSizes, the Eigen peers also come in a form compiled for that size.

template <class Scalar>
BLR_PEER Contenders<Regression<Scalar>> cholesky_update(int fixed_size);

template <class Scalar>
BLR_PEER Contenders<Regression<Scalar>> sherman_morrison(int fixed_size);

/// Empty without dlib. A factor below 1 forgets the data but not the prior, as is dlib's default.
BLR_PEER Contenders<Regression<double>> dlib_rls(double forgetting = 1);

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

BLR_PEER std::string python_versions();

/// The function `job` of python_peers.py, on copies of the matrices. Only the latest task works.
BLR_PEER Task python_task(const std::string& job, const std::vector<RowMajorView>& matrices);

/// Such a job on the features and the targets.
BLR_PEER Contenders<Regression<double>> scikit_learn(const std::string& job);

}  // namespace blr::bench::peers
