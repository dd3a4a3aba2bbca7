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

/// Independent rows of [M Z], with M scaled to a mean squared length of 1.
template <Real T>
struct ScaledRows {
  Matrix<T> features;
  Matrix<T> targets;
  T mean_square = 1;  ///< before the scaling

  /// The root is zero below its diagonal, and so is M in any row that is skipped before the last.
  ScaledRows(const CentredData<T>& data, const std::vector<Index>& rows)
      : features(Matrix<T>::Zero(std::ssize(rows), data.slopes())),
        targets(std::ssize(rows), data.targets()) {
    const Matrix<T>& root = data.root;
    const Index count = targets.rows();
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
    for (Index k = 0; k < targets.cols(); ++k) {
      for (Index i = 0; i < count; ++i) targets(i, k) = root(rows.data()[i], features.cols() + k);
    }
  }
};

/// A problem for each target, or nothing for one that needs a more careful route.
template <Real T>
using PartialReduction = std::vector<std::optional<RidgeProblem<T>>>;

/// The fast case: neither the numerical rank nor the exactness of the fit is borderline.
template <Real T>
PartialReduction<T> try_plain_reduction(const CentredData<T>& data) {
  const Index slopes = data.slopes();
  PartialReduction<T> problems(static_cast<std::size_t>(data.targets()));
  std::vector<Index> rows;
  Vector<T> residuals = Vector<T>::Zero(data.targets());
  for (Index i = 0; i <= slopes; ++i) {
    Index j = i;
    while (j < slopes && data.root(i, j) == 0) ++j;
    if (j < slopes) {
      rows.push_back(i);
      continue;
    }
    for (Index k = 0; k < data.targets(); ++k) {
      residuals(k) += data.root(i, slopes + k) * data.root(i, slopes + k);
    }
  }
  if (rows.empty() || std::ssize(rows) > data.max_rank) return problems;

  const auto [M, Z, mean] = ScaledRows<T>(data, rows);
  auto reductions = try_tridiagonal_route(M, Z);
  const T rounding = data.largest_rounding() / std::sqrt(mean);
  for (Index k = 0; k < data.targets(); ++k) {
    auto& reduced = reductions.data()[k];
    if (!reduced) continue;
    const InverseTerms<T> inverse = reduced->inverse();
    const T excess = std::sqrt(residuals(k)) - data.rounding(slopes + k);
    const bool has_plain_rank = rounding * std::sqrt(inverse.trace) < 1;
    const bool has_plain_residual = excess <= 0 || reduced->size() == data.max_rank ||
                                    excess > rounding * std::sqrt(inverse.quadratic_form);
    if (has_plain_rank && has_plain_residual) {
      problems.data()[k] = {std::move(*reduced), mean, residuals(k), excess <= 0};
    }
  }
  return problems;
}

/// Fills in the missing problems, for any data: collinear, nearly so, or in very different units.
template <Real T>
void reduce_with_pivoting(const CentredData<T>& given, PartialReduction<T>& problems) {
  CentredData<T> data = given;
  const Index slopes = data.slopes();
  const Index rank = reveal_rank(data.root, data.rounding, data.max_rank, data.targets()).rank;
  std::vector<Index> rows(static_cast<std::size_t>(rank));
  std::iota(rows.begin(), rows.end(), Index{0});
  const auto [M, Z, mean] = ScaledRows<T>(data, rows);
  auto fast = try_tridiagonal_route(M, Z);
  std::vector<Bidiagonal<T>> stable;
  for (Index k = 0; k < data.targets(); ++k) {
    if (problems.data()[k]) continue;
    if (!fast.data()[k] && stable.empty()) stable = take_jacobi_route(M, Z);
    const Index j = slopes + k;
    // Ill-conditioned columns magnify the rounding bound until it could exceed real noise. They
    // cannot explain six digits of y by chance.
    const T negligible = std::max(given.rounding(j), given.length(j) / 1'000'000);
    const T residual = ConstValues<T>(&data.root(rank, j), slopes + 1 - rank).squaredNorm();
    problems.data()[k] = {std::move(fast.data()[k] ? *fast.data()[k] : stable.data()[k]), mean,
                          residual, std::sqrt(residual) <= std::min(data.rounding(j), negligible)};
  }
}

/// A problem for each target, in O(rank² D) and then O(D²) for each.
template <Real T>
std::vector<RidgeProblem<T>> reduce_targets(const CentredData<T>& data) {
  PartialReduction<T> partial = try_plain_reduction(data);
  if (!std::ranges::all_of(partial, [](const auto& problem) { return problem.has_value(); })) {
    reduce_with_pivoting(data, partial);
  }
  std::vector<RidgeProblem<T>> problems;
  problems.reserve(partial.size());
  for (auto& problem : partial) problems.push_back(std::move(*problem));
  return problems;
}

/// For data with one target.
template <Real T>
RidgeProblem<T> reduce(const CentredData<T>& data) {
  return std::move(reduce_targets(data).front());
}

}  // namespace blr::detail
