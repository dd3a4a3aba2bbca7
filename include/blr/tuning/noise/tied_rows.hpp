#pragma once

// Rows that lie exactly on one function. They draw the σ of a Student-t likelihood to zero, but
// rarely show that there is no noise: far more often the targets are rounded, or mostly zero.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/column_sizes.hpp"
#include "blr/tuning/noise/robust_start.hpp"

namespace blr::inline BLR_ABI::detail {

/// A fit near this one that passes exactly through over a third of the rows, if there is one.
template <Real T>
std::optional<Iterate<T>> narrow_to_ties(const Reweighting<T>& rows, Iterate<T> at) {
  T before = std::numeric_limits<T>::infinity();
  for (int stalls = 0; stalls < 2;) {
    const T share = (1 + 2 * std::min(at.prior.parameters / rows.problem().count(), T{1})) / 3;
    const T width = rows.size_quantile(at.residuals, share);
    if (width <= rows.resolution(at)) return at;
    if (!(width < before / 2)) ++stalls;
    before = std::min(width, before);
    tuned_step(rows, at, redescending_weights(at.residuals, width));
  }
  return std::nullopt;
}

enum class TieCause {
  discrete_targets,  ///< the other rows are the next values that a target can take
  partly_exact,      ///< the function is real, and the other rows have noise
  exact              ///< the other rows are few, and far beyond all that the function does
};

template <Real T>
struct Ties {
  Iterate<T> at;
  Vector<T> others;  ///< the count of each row; 0 if it is tied
  T share;           ///< of the tied rows
  T stddev;          ///< a robust guess, for the other rows
  TieCause cause = TieCause::partly_exact;
};

template <Real T>
TieCause cause_of(const Reweighting<T>& rows, const Ties<T>& ties) {
  const Vector<T> targets = rows.unscaled(rows.targets());
  std::vector<T> values;
  for (Index i = 0; i < targets.size(); ++i) {
    if (ties.others(i) == 0) values.push_back(targets(i));
  }
  std::sort(values.begin(), values.end());
  const T rounding =
      8 * rows.resolution(ties.at) / std::sqrt(typical_weight(rows.problem().row_counts));
  T step = std::numeric_limits<T>::infinity();
  for (std::size_t k = 1; k < values.size(); ++k) {
    if (const T gap = values[k] - values[k - 1]; gap > rounding) step = std::min(step, gap);
  }
  const T miss =
      counted_quantile<T>(rows.unscaled(ties.at.residuals).cwiseAbs(), ties.others, T{0.25});
  // One or two rows are as likely to be faults.
  if (miss < T{1.5} * step) {
    return ties.others.sum() > 2 ? TieCause::discrete_targets : TieCause::partly_exact;
  }
  const bool is_exact = ties.share > T{0.65} && miss > values.back() - values.front();
  return is_exact ? TieCause::exact : TieCause::partly_exact;
}

template <Real T>
std::optional<Ties<T>> find_ties(const Reweighting<T>& rows, const Iterate<T>& start) {
  std::optional<Iterate<T>> exact = narrow_to_ties(rows, start);
  if (!exact) return std::nullopt;
  const Vector<T> sizes = exact->residuals.cwiseAbs();
  Vector<T> others = (sizes.array() > 4 * rows.resolution(*exact)).template cast<T>();
  if (rows.counts().size() > 0) others = others.cwiseProduct(rows.counts());
  const T count = rows.problem().count();
  const T tied = count - others.sum();
  if (tied < exact->prior.parameters + 1 || tied == count) return std::nullopt;
  // The median is the steadier, but most of these rows may be wild.
  const T stddev = std::min(T{1.5} * counted_quantile(sizes, others, T{0.5}),
                            10 * counted_quantile(sizes, others, T{0.25}));
  Ties<T> ties{*std::move(exact), std::move(others), tied / count, stddev};
  ties.cause = cause_of(rows, ties);
  return ties;
}

}  // namespace blr::detail
