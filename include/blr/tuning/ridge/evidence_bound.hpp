#pragma once

// Columns in very different units make the reduction some 30 times slower. Unscaled, they also have
// far less evidence than standardised, which a few ridge regressions can usually prove.

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/tuning/centred_data.hpp"

namespace blr::inline BLR_ABI::detail {

/// The least squared error plus penalty at one ratio of prior variance to σ², or 0 on overflow.
template <Real T>
T ridge_misfit(const CentredData<T>& data, T ratio) {
  Triangle<T> factor(data.slopes() + 1);
  std::fill_n(factor.view().pivots(), data.slopes(), 1 / ratio);
  const bool is_finite =
      recompute_trace(factor.view()) && absorb_batch(factor.view(), MatrixSource<T>(data.root));
  return is_finite ? factor.view().pivots()[data.slopes()] : 0;
}

/// False if no ratio r has this log evidence. The log determinant is at least Σ log(1 + r R_jj²),
/// which rules out the ratios above some r. The misfit there is a bound for all below it, which
/// rules out more.
template <Real T>
bool may_reach(const CentredData<T>& data, std::optional<T> known_noise, T log_evidence) {
  constexpr int most_rounds = 6;
  const Vector<T> pivots = data.root.diagonal().head(data.slopes()).cwiseAbs2();
  T misfit = data.root(data.slopes(), data.slopes()) * data.root(data.slopes(), data.slopes());
  const auto is_ruled_out = [&](T ratio) {
    T log_determinant = 0;
    for (const T pivot : pivots) log_determinant += std::log1p(ratio * pivot);
    return data.evidence.with(known_noise, log_determinant, misfit) < log_evidence;
  };
  T last = 1 / min_reliable<T>;
  for (int round = 0; round < most_rounds && !is_ruled_out(0); ++round) {
    T ratio = 1 / pivots.sum();
    while (ratio < last && !is_ruled_out(ratio)) ratio *= 2;
    if (ratio >= last) return true;
    misfit = ridge_misfit(data, ratio);
    last = ratio;
  }
  return !is_ruled_out(0);
}

}  // namespace blr::detail
