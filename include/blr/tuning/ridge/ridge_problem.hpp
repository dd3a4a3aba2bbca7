#pragma once

// Reduces centred data to a form in which the evidence at one shared prior variance costs O(rank).

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/types.hpp"
#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/ridge/bidiagonal.hpp"
#include "blr/tuning/ridge/reveal_rank.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct RidgeProblem {
  Bidiagonal<T> reduced;  ///< scaled so that its eigenvalues have the mean 1
  T mean_eigenvalue = 1;  ///< that scale: the mean of the non-zero eigenvalues of ΦᵀΦ
  T residual = 0;         ///< the least-squares one, squared
  bool is_exact = false;  ///< the residual is mere rounding

  [[nodiscard]] Index rank() const { return reduced.size(); }

  /// At t = mean eigenvalue × prior variance / σ².
  [[nodiscard]] RidgeTerms<T> at(T t) const {
    RidgeTerms<T> terms = reduced.at(t);
    terms.misfit += residual;
    return terms;
  }
};

/// Independent rows of [M z], with M scaled to a mean squared length of 1.
template <Real T>
struct ScaledRows {
  Matrix<T> features;
  Vector<T> targets;
  T mean_square = 1;  ///< before the scaling

  /// `root` is zero below its diagonal, and so is M in any row that is skipped before the last.
  ScaledRows(const Matrix<T>& root, const std::vector<Index>& rows)
      : features(Matrix<T>::Zero(std::ssize(rows), root.cols() - 1)), targets(std::ssize(rows)) {
    const Index count = targets.size();
    if (count == 0) return;
    T squares = 0;
    for (Index j = 0; j < features.cols(); ++j) {
      squares += ConstValues<T>(&root(0, j), std::min(j, rows.back()) + 1).squaredNorm();
    }
    mean_square = squares / static_cast<T>(count);
    const T scale = 1 / std::sqrt(mean_square);
    for (Index j = 0; j < features.cols(); ++j) {
      for (Index i = 0; i < std::min(count, j + 1); ++i) {
        features(i, j) = scale * root(rows.data()[i], j);
      }
    }
    for (Index i = 0; i < count; ++i) targets(i) = root(rows.data()[i], features.cols());
  }
};

/// The fast case: neither the numerical rank nor the exactness of the fit is borderline.
template <Real T>
std::optional<RidgeProblem<T>> try_plain_reduction(const CentredData<T>& data) {
  const Index slopes = data.slopes();
  std::vector<Index> rows;
  T residual = 0;
  for (Index i = 0; i <= slopes; ++i) {
    Index j = i;
    while (j < slopes && data.root(i, j) == 0) ++j;
    if (j < slopes) {
      rows.push_back(i);
    } else {
      residual += data.root(i, slopes) * data.root(i, slopes);
    }
  }
  if (rows.empty() || std::ssize(rows) > data.max_rank) return std::nullopt;

  const auto [M, z, mean] = ScaledRows<T>(data.root, rows);
  auto reduced = try_tridiagonal_route(M, z);
  if (!reduced) return std::nullopt;
  const T rounding = data.largest_rounding() / std::sqrt(mean);
  const InverseTerms<T> inverse = reduced->inverse();
  const bool has_plain_rank = rounding * std::sqrt(inverse.trace) < 1;
  const bool is_exact = std::sqrt(residual) <= data.rounding(slopes);
  const bool has_plain_residual =
      is_exact || reduced->size() == data.max_rank ||
      std::sqrt(residual) > data.rounding(slopes) + rounding * std::sqrt(inverse.quadratic_form);
  if (!has_plain_rank || !has_plain_residual) return std::nullopt;
  return RidgeProblem<T>{std::move(*reduced), mean, residual, is_exact};
}

/// For any data: collinear, nearly so, or in very different units.
template <Real T>
RidgeProblem<T> reduce_with_pivoting(CentredData<T> data) {
  const Index slopes = data.slopes();
  // Ill-conditioned columns magnify the rounding bound until it could exceed real noise. They
  // cannot explain six digits of y by chance.
  const T negligible = std::max(data.rounding(slopes), data.length(slopes) / 1'000'000);
  const Index rank = reveal_rank(data.root, data.rounding, data.max_rank).rank;
  std::vector<Index> rows(static_cast<std::size_t>(rank));
  std::iota(rows.begin(), rows.end(), Index{0});
  const auto [M, z, mean] = ScaledRows<T>(data.root, rows);
  const T residual = ConstValues<T>(&data.root(rank, slopes), slopes + 1 - rank).squaredNorm();
  auto reduced = try_tridiagonal_route(M, z);
  return {reduced ? std::move(*reduced) : take_jacobi_route(M, z), mean, residual,
          std::sqrt(residual) <= std::min(data.rounding(slopes), negligible)};
}

/// O(rank² D).
template <Real T>
RidgeProblem<T> reduce(const CentredData<T>& data) {
  auto plain = try_plain_reduction(data);
  return plain ? std::move(*plain) : reduce_with_pivoting(data);
}

}  // namespace blr::detail
