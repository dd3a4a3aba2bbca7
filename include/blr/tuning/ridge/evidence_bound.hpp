#pragma once

// Columns in very different units make the reduction some 30 times slower. Unscaled, they also have
// far less evidence than standardised, which a few ridge regressions can usually prove.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/row_sources.hpp"
#include "blr/tuning/centred_data.hpp"

namespace blr::inline BLR_ABI::detail {

/// For each target, the least squared error plus penalty at one ratio of prior variance to σ², or 0
/// on overflow.
template <Real T>
Vector<T> ridge_misfits(const CentredData<T>& data, T ratio) {
  Triangle<T> factor(data.root.cols(), height_for(data.slopes(), data.targets()));
  std::fill_n(factor.view().pivots(), data.slopes(), 1 / ratio);
  if (!recompute_trace(factor.view()) ||
      !absorb_batch(factor.view(), MatrixSource<T>(data.root), data.targets())) {
    return Vector<T>::Zero(data.targets());
  }
  separate_targets(factor.view(), data.slopes());
  return ConstValues<T>(factor.view().pivots() + data.slopes(), data.targets());
}

/// The log determinant at a ratio r is at least Σ log(1 + r R_jj²), which rules out the ratios
/// above some r. The misfit there is a bound for all below it, which rules out more. The ratios
/// that are tried double from step to step, so that the targets share them.
template <Real T>
class EvidenceBound {
 public:
  /// False if no ratio has this log evidence. Every call must pass the same data.
  bool may_reach(const CentredData<T>& data, Index target, std::optional<T> known_noise,
                 T log_evidence) {
    constexpr int most_rounds = 6;
    const Vector<T> pivots = data.root.diagonal().head(data.slopes()).cwiseAbs2();
    const T residual = data.root(data.slopes(), data.slopes() + target);
    T misfit = residual * residual;
    const auto is_ruled_out = [&](T log_determinant) {
      return data.evidence.with(known_noise, log_determinant, misfit) < log_evidence;
    };
    T last = 1 / min_reliable<T>;
    for (int round = 0; round < most_rounds && !is_ruled_out(0); ++round) {
      T ratio = 1 / pivots.sum();
      std::size_t i = 0;
      for (; ratio < last && !is_ruled_out(step(i, ratio, pivots).log_determinant); ++i) ratio *= 2;
      if (ratio >= last) return true;
      Vector<T>& misfits = steps_[i].misfits;
      if (misfits.size() == 0) misfits = ridge_misfits(data, ratio);
      misfit = misfits(target);
      last = ratio;
    }
    return !is_ruled_out(0);
  }

 private:
  struct Step {
    T log_determinant = 0;
    Vector<T> misfits{};  ///< empty until a target needs it
  };

  const Step& step(std::size_t i, T ratio, const Vector<T>& pivots) {
    if (i < steps_.size()) return steps_[i];
    Step& added = steps_.emplace_back();
    for (const T pivot : pivots) added.log_determinant += std::log1p(ratio * pivot);
    return added;
  }

  std::vector<Step> steps_;
};

}  // namespace blr::detail
