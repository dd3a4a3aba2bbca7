#pragma once

// The prior of a sparse model, as A0 = σ² S0⁻¹: runs of independent weights that share a precision
// and a mean, and small dense blocks. An isotropic prior is one run, whatever its size.

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/rows/sparse_batch.hpp"
#include "blr/simd/arrays.hpp"
#include "blr/state/wide/prior_whitening.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct SparsePrior {
  struct Run {
    Index end;
    T precision;  ///< 0 is flat, or left to a block; infinity fixes the weights at 0
    T mean;
  };

  /// From `first` on, `repeats` groups of `root.cols()` weights, each with the precision rootᵀroot.
  struct Blocks {
    Index first;
    Index repeats;
    Matrix<T> root;

    /// Of root rootᵀ, whose eigenvalues are those of the precision that are not 0.
    [[nodiscard]] T log_determinant() const {
      Matrix<T> columns = root.transpose();
      T sum = 0;
      for (const Reflector<T>& step : reflect(columns)) sum += 2 * std::log(std::abs(step.length));
      return sum;
    }

    /// An orthonormal basis of the directions in which a group is flat.
    [[nodiscard]] Matrix<T> null_space() const {
      Matrix<T> columns = root.transpose();
      const List<Reflector<T>> steps = reflect(columns);
      Matrix<T> basis = Matrix<T>::Zero(root.cols(), root.cols() - root.rows());
      for (Index j = 0; j < basis.cols(); ++j) {
        basis(root.rows() + j, j) = 1;
        for (Index k = steps.size() - 1; k >= 0; --k) {
          steps[k].apply(&columns(k, k), &basis(k, j), basis.rows() - k);
        }
      }
      return basis;
    }

    /// Householder's QR, which leaves each reflector's vector in its column.
    static List<Reflector<T>> reflect(Matrix<T>& columns) {
      List<Reflector<T>> steps;
      for (Index k = 0; k < columns.cols(); ++k) {
        steps.emplace_back(&columns(k, k), columns.rows() - k);
        for (Index j = k + 1; j < columns.cols(); ++j) {
          steps[k].apply(&columns(k, k), &columns(k, j), columns.rows() - k);
        }
      }
      return steps;
    }
  };

  List<Run> runs;
  List<Blocks> blocks;

  [[nodiscard]] Index size() const { return runs.empty() ? 0 : runs.back().end; }

  /// The next `count` weights are independent.
  void add(Index count, T precision, T mean = 0) {
    if (count == 0) return;
    const Index end = size() + count;
    if (!runs.empty() && runs.back().precision == precision && runs.back().mean == mean) {
      runs.pop_back();
    }
    runs.push_back({end, precision, mean});
  }

  /// The next weights are in blocks, with mean 0. The root's rows must be independent; if they are
  /// fewer than its columns, the prior is flat on their null space.
  void add_blocks(Index repeats, Matrix<T> root) {
    const Index first = size();
    add(repeats * root.cols(), 0);
    blocks.push_back({first, repeats, std::move(root)});
  }

  [[nodiscard]] const Run& at(Index feature) const {
    return *std::partition_point(runs.begin(), runs.end(),
                                 [feature](const Run& run) { return run.end <= feature; });
  }

  /// Calls `visit(features, run)` for each run.
  template <std::invocable<IndexRange, const Run&> Visit>
  void for_each_run(const Visit& visit) const {
    for (Index first = 0; const Run& run : runs) {
      visit(IndexRange{std::exchange(first, run.end), run.end}, run);
    }
  }
};

/// The first `flat` weights get a flat prior.
template <Real T>
SparsePrior<T> sparse_prior_of(const char* function, const IsotropicPrior& prior, Index size,
                               T noise_scale, Index flat = 0) {
  if (prior.precision == 0) {
    raise(function, {Status::unsupported, "the prior is flat", std::nullopt,
                     "a feature that is never seen would be undetermined, so give it a variance"});
  }
  SparsePrior<T> result;
  result.add(flat, 0);
  result.add(size - flat, checked_pivot(function, prior.precision, noise_scale));
  return result;
}

template <Real T, Real Given, int Size>
SparsePrior<T> sparse_prior_of(const char* function, const DiagonalPrior<Given, Size>& prior,
                               Index size, T noise_scale, Index flat = 0) {
  require(function, check_size("the size of the prior", prior.mean.size(),
                               "it must equal the number of features,", size));
  SparsePrior<T> result;
  result.add(flat, 0);
  for (Index j = flat; j < size; ++j) {
    result.add(1, checked_pivot(function, prior.precisions(j), noise_scale),
               static_cast<T>(prior.mean(j)));
  }
  return result;
}

template <Real T, PriorForm Form>
SparsePrior<T> sparse_prior_of(const char* function, const WithFlatIntercept<Form>& prior,
                               Index size, T noise_scale) {
  return sparse_prior_of(function, prior.form, size, noise_scale, 1);
}

}  // namespace blr::detail
