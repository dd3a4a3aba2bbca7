#pragma once

// Reduces centred data to a form in which the evidence at one shared prior variance costs O(rank).

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/evidence/centred_data.hpp"
#include "blr/linalg/bidiagonal.hpp"
#include "blr/linalg/reveal_rank.hpp"

namespace blr::detail {

template <Real T>
struct RidgeProblem {
  Bidiagonal<T> reduced;    ///< scaled so that its eigenvalues have the mean 1
  T mean_eigenvalue = 1;    ///< that scale: the mean of the non-zero eigenvalues of ΦᵀΦ
  T residual = 0;           ///< the least-squares one, squared
  bool is_exact = false;    ///< the residual is mere rounding
  T dropped_rounding = 0;   ///< the most in any column that the others explain, in that scale
  bool is_cleaned = false;  ///< the model will not see that rounding

  [[nodiscard]] Index rank() const { return reduced.size(); }

  /// At t = mean eigenvalue × prior variance / σ².
  [[nodiscard]] RidgeTerms<T> at(T t) const {
    RidgeTerms<T> terms = reduced.at(t);
    terms.misfit += residual;
    return terms;
  }
};

/// Scales independent rows to a mean squared length of 1, and returns what it was.
template <Real T>
T normalize_rows(Matrix<T>& rows) {
  if (rows.rows() == 0) return 1;
  const T mean = rows.squaredNorm() / static_cast<T>(rows.rows());
  rows *= 1 / std::sqrt(mean);
  return mean;
}

/// For data whose rank, and whose residual, are plainly more than rounding.
template <Real T>
std::optional<RidgeProblem<T>> try_plain_reduction(const CentredData<T>& data) {
  const Index slopes = data.slopes();
  const auto features = data.root.leftCols(slopes);
  std::vector<Index> rows;
  T residual = 0;
  for (Index i = 0; i <= slopes; ++i) {
    if ((features.row(i).tail(slopes - i).array() != 0).any()) {
      rows.push_back(i);
    } else {
      residual += data.root(i, slopes) * data.root(i, slopes);
    }
  }
  if (rows.empty() || std::ssize(rows) > data.max_rank) return std::nullopt;

  Matrix<T> M = features(rows, Eigen::indexing::all);
  const T mean = normalize_rows(M);
  auto reduced = try_tridiagonal_route<Fastest, T>(M, data.root.col(slopes)(rows));
  if (!reduced) return std::nullopt;
  const T rounding = data.rounding.head(slopes).maxCoeff() / std::sqrt(mean);
  const InverseTerms<T> inverse = reduced->inverse();
  const bool has_plain_rank = rounding * std::sqrt(inverse.trace) < 1;
  const bool has_plain_residual =
      reduced->size() == data.max_rank ||
      std::sqrt(residual) > data.rounding(slopes) + rounding * std::sqrt(inverse.form);
  if (!has_plain_rank || !has_plain_residual) return std::nullopt;
  return RidgeProblem<T>{std::move(*reduced), mean, residual};
}

/// For any data: collinear, nearly so, or in very different units.
template <Real T>
RidgeProblem<T> reduce_with_pivoting(CentredData<T> data) {
  const Index slopes = data.slopes();
  // Nearly dependent columns magnify rounding until real noise could pass for it. They cannot
  // explain six digits of y by chance.
  const T negligible = std::max(data.rounding(slopes), data.root.col(slopes).norm() / 1'000'000);
  const Index rank = reveal_rank(data.root, data.rounding, data.max_rank);
  Matrix<T> M = data.root.topLeftCorner(rank, slopes);
  const Vector<T> z = data.root.col(slopes).head(rank);
  const T residual = data.root.col(slopes).tail(slopes + 1 - rank).squaredNorm();
  const T mean = normalize_rows(M);
  const T dropped = rank < slopes ? data.rounding.segment(rank, slopes - rank).maxCoeff() : 0;
  auto reduced = try_tridiagonal_route(M, z);
  return {reduced ? std::move(*reduced) : take_jacobi_route(M, z), mean, residual,
          std::sqrt(residual) <= std::min(data.rounding(slopes), negligible),
          dropped / std::sqrt(mean)};
}

/// O(rank² D).
template <Real T>
RidgeProblem<T> reduce(const CentredData<T>& data) {
  auto plain = try_plain_reduction(data);
  return plain ? std::move(*plain) : reduce_with_pivoting(data);
}

}  // namespace blr::detail
