#pragma once

// Ridge posteriors at many ratios, from one O(D³) step. With ΦᵀΦ = Q G Qᵀ for a tridiagonal G, the
// covariance at the ratio t is Q (G + I / t)⁻¹ Qᵀ. Once a row is rotated by Q, its variance at each
// ratio costs O(D). ΦᵀΦ squares the condition number, so not every ratio can be served.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "blr/batch/dense/product.hpp"
#include "blr/tuning/ridge/ridge_tuner.hpp"

namespace blr::inline BLR_ABI::detail {

/// It covers the columns that vary, and gives 0 for the others. Rows and slopes are centred, and in
/// the features' own units.
template <Real T>
class SharedRotation {
 public:
  explicit SharedRotation(const ScaledProblems<T>& scaled)
      : unit_(scaled.problems.front().mean_eigenvalue) {
    const CentredData<T>& data = scaled.data;
    const Index size = data.columns.varying();
    Matrix<T> root(data.root.rows(), size);
    Matrix<T> rotated = Matrix<T>::Zero(size, data.slopes());
    for (Index j = 0, k = 0; j < data.slopes(); ++j) {
      if (data.columns.lengths(j) == 0) continue;
      root.col(k) = data.root.col(j) / std::sqrt(unit_);
      rotated(k++, j) = data.multipliers(j) / std::sqrt(unit_);
    }
    if (size > 0) {
      const Matrix<T> products = gram_matrix(root);
      matrix_ = tridiagonalize([&](Index i, Index j) { return products(i, j); }, rotated);
      norm_ = matrix_.diagonal.maxCoeff() + 2 * matrix_.below.cwiseAbs().maxCoeff();
    }
    basis_ = rotated.transpose();
    const RidgeProblem<T>& problem = scaled.problems.front();
    if (problem.rank() == size && size > 0) least_eigenvalue_ = 1 / problem.reduced.inverse().trace;
  }

  /// Whether this tuning's condition number leaves a variance about nine digits in double.
  [[nodiscard]] bool serves(const Tuning<T>& tuning) const {
    constexpr T most = 16 * max_reduction_loss;
    const T t = tuning.ratio * unit_;
    return !tuning.is_narrowed && std::isfinite(t * norm_) &&
           t * norm_ <= most * (1 + t * least_eigenvalue_);
  }

  /// The posterior mean. A second step, from the residual, regains the digits that ΦᵀΦ lost. O(D²).
  [[nodiscard]] Vector<T> slopes(const CentredData<T>& data, Index target,
                                 const Tuning<T>& tuning) const {
    Vector<T> mean = Vector<T>::Zero(data.slopes());
    Vector<T> gradient(data.slopes());
    for (int step = 0; step < 2 && tuning.ratio > 0; ++step) {
      Vector<T> residual = data.column(data.slopes() + target);
      for (Index j = 0; j < mean.size(); ++j) {
        add_scaled(residual.data(), -mean(j) / data.multipliers(j), &data.root(0, j), j + 1);
      }
      for (Index j = 0; j < mean.size(); ++j) {
        const T penalty = mean(j) / data.multipliers(j) / tuning.ratio;
        gradient(j) =
            (dot(&data.root(0, j), residual.data(), j + 1) - penalty) / data.multipliers(j);
      }
      add_solution(gradient, tuning.ratio, mean);
    }
    return mean;
  }

  [[nodiscard]] Panel<T> rotate(const Block<T>& rows) const {
    Panel<T> rotated(rows.rows(), basis_.cols());
    multiply_add(rotated.start(rows.rows()).setZero(), rows, basis_);
    return rotated;
  }

  /// φᵀA⁻¹φ for each row that `rotate` has taken.
  [[nodiscard]] Vector<T> quadratic_forms(Panel<T>& rotated, T ratio) const {
    const Cholesky factor = factor_at(ratio);
    const Columns<T> columns = rotated.columns();
    Vector<T> memory = Vector<T>::Zero(2 * columns.rows);
    Fastest::run<T>(
        [columns, size = basis_.cols(), links = factor.links.data(),
         inverses = factor.inverses.data(), sums = memory.data(),
         solved = memory.data() + columns.rows]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
          for (Index j = 0; j < size; ++j) {
            const P link = P::broadcast(links[j]);
            const P inverse = P::broadcast(inverses[j]);
            for (Index i = 0; i < columns.rows; i += P::lanes) {
              const P z = subtract_product(P::load(columns[j] + i), link, P::load(solved + i));
              z.store(solved + i);
              add_product(P::load(sums + i), z, z * inverse).store(sums + i);
            }
          }
        });
    return memory.head(rotated.rows());
  }

  /// The diagonal of A⁻¹. O(D²).
  [[nodiscard]] Vector<T> variances(T ratio) const {
    Panel<T> rotated(basis_.rows(), basis_.cols());
    rotated.start(basis_.rows()) = basis_;
    return quadratic_forms(rotated, ratio);
  }

 private:
  /// G + I / t = L diag(1 / inverses) Lᵀ, where L has a unit diagonal and L(i, i - 1) = links(i).
  struct Cholesky {
    Vector<T> links;
    Vector<T> inverses;
  };

  [[nodiscard]] Cholesky factor_at(T ratio) const {
    const T t = ratio * unit_;
    Cholesky factor{Vector<T>(basis_.cols()), Vector<T>(basis_.cols())};
    for (Index i = 0; i < basis_.cols(); ++i) {
      const T below = i > 0 ? matrix_.below(i - 1) : 0;
      factor.links(i) = i > 0 ? below * factor.inverses(i - 1) : 0;
      factor.inverses(i) = t / (1 + t * (matrix_.diagonal(i) - factor.links(i) * below));
    }
    return factor;
  }

  /// to += A⁻¹ x.
  void add_solution(const Vector<T>& x, T ratio, Vector<T>& to) const {
    const Cholesky factor = factor_at(ratio);
    const Index size = basis_.cols();
    Vector<T> z(size);
    for (Index i = 0; i < size; ++i) {
      z(i) = dot(&basis_(0, i), x.data(), x.size()) - (i > 0 ? factor.links(i) * z(i - 1) : 0);
    }
    for (Index i = size - 1; i >= 0; --i) {
      z(i) = z(i) * factor.inverses(i) - (i + 1 < size ? factor.links(i + 1) * z(i + 1) : 0);
      add_scaled(to.data(), z(i), &basis_(0, i), to.size());
    }
  }

  T unit_;  // G is divided by this, the mean of its non-zero eigenvalues
  Tridiagonal<T> matrix_;
  Matrix<T> basis_;         // Q, with each row scaled as its feature is
  T norm_ = 0;              // of G, from above
  T least_eigenvalue_ = 0;  // from below
};

}  // namespace blr::detail
