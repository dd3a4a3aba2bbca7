#pragma once

// The global maximum of the evidence over z = atanh ρ, for the least gap between rows. For large z
// that is half the log of the correlation time τ, so one scale serves for any times.
//
// A flat intercept makes the evidence level off as τ passes the span of the times, while the noise
// variance grows without bound. By default the prior 1 / (1 + τ / span) keeps τ off that plateau.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "blr/factor/dependent_columns.hpp"
#include "blr/tuning/maximise.hpp"
#include "blr/tuning/noise/noise_problem.hpp"
#include "blr/tuning/noise/whitening.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct CorrelationEstimate {
  Autocorrelation<T> correlation{};
  T log_occam_factor = 0;
  /// The variances, over z, of the logarithms of the weights' and of the noise's variance.
  T weights_log_spread = 0;
  T noise_log_spread = 0;
  Index last_row = 0;       ///< among the given rows
  Vector<T> last_values{};  ///< its [φ y], scaled to a weight of 1
};

template <Real T>
class CorrelationSearch {
 public:
  CorrelationSearch(const NoiseProblem<T>& problem, const UsedRows<T>& rows, const TimeGaps& times)
      : problem_(problem),
        whitener_(rows, times),
        span_(times.total_steps()),
        upper_(std::log(2 * longest_time * span_) / 2),
        lower_(times.is_on_grid ? -upper_ : 0),
        // The default rule's evidence is not stationary in the prior variances, so it carries the
        // error of their search. A fifth of a standard error is wide enough for that.
        spacing_(problem.evidence_maximum ? T{1e-3} : T{0.2} / std::sqrt(problem.count())) {}

  /// Leaves the best trial as the problem's last.
  CorrelationEstimate<T> run() {
    const Objective<T> objective{[&](const Vector<T>& z) { return trial(z(0)).value; },
                                 [&](const Vector<T>& z) { return differentiate(z(0)); }};
    const SearchBox<T> box{Vector<T>::Constant(1, lower_), Vector<T>::Constant(1, upper_),
                           problem_.evidence_maximum ? T{1e-12} : T{1e-5}, scan_step, 1};
    const T tolerance = problem_.evidence_maximum ? T{1e-12} : T{0.05};
    T best = scan();
    for (int count = 0; count < most_steps; ++count) {
      const T before = best;
      best = maximise<T>(objective, Vector<T>::Constant(1, best), box).point(0);
      // Newton's method squares the error, so a short step needs no other to confirm it.
      // It must be below 0.1, since the curvature was measured before it.
      const T error = (best - before) * (best - before);
      if (std::max(curvature_, T{500}) * error * error < tolerance) break;
    }
    trial(best);

    // With less curvature than this, the bounds and the prior limit z.
    const T variance = 1 / std::max(curvature_, T{1});
    const T width = std::sqrt(2 * pi_v<T> * variance);
    const T prior_width = std::log(2 * span_ + 1) * (lower_ < 0 ? 1 : T{0.5});
    return {Autocorrelation<T>::from_fisher(best), std::min(std::log(width / prior_width), T{0}),
            variance * weights_rate_ * weights_rate_, variance * noise_rate_ * noise_rate_};
  }

 private:
  static constexpr T longest_time = 100;  // in spans
  static constexpr int most_steps = 30;
  static constexpr T scan_step = 0.625;

  struct Trial {
    std::optional<T> z{};
    T value = 0;
    T noise_variance = 0;
    Vector<T> lengths{};  ///< of the whitened features
    bool standardized = false;
  };

  const Trial& trial(T z) {
    if (last_.z == z) return last_;
    const auto correlation = Autocorrelation<T>::from_fisher(z);
    const Whitened<T> whitened = whitener_.at(correlation);
    const T log_weights = problem_.row_counts.log_weight_sum() + whitened.log_weights;
    const RowCounts<T> counts(problem_.row_counts.count(),
                              std::exp(log_weights / problem_.count()));
    const TunedPrior<T> tuned = problem_.tune(whitened.factor.view(), counts, standardize_);
    const T penalty = problem_.evidence_maximum ? 0 : std::log1p(1 / (correlation.decay * span_));
    last_ = {z, tuned.log_evidence - penalty, tuned.noise_variance,
             column_lengths(whitened.factor.view(), 0, problem_.size() - 1), tuned.standardized};
    return last_;
  }

  /// A smooth and the correlation can each explain slow waves, which may give two maxima. So walk
  /// both ways from independence until the value has fallen decisively, faster while it falls.
  T scan() {
    constexpr T decisive_fall = 10;
    using Point = std::pair<T, T>;
    std::vector<Point> points{{0, problem_.plain.log_evidence}};
    T best = problem_.plain.log_evidence;
    bool standardized = problem_.plain.standardized;
    for (const T direction : {T{1}, T{-1}}) {
      T value = problem_.plain.log_evidence;
      T step = direction * scan_step;
      for (T z = step; z >= lower_ && z <= upper_ && value > best - decisive_fall; z += step) {
        value = trial(z).value;
        points.emplace_back(z, value);
        if (value > best) standardized = last_.standardized;
        best = std::max(best, value);
        step = value < best - 1 ? 2 * step : direction * scan_step;
      }
    }
    standardize_ = standardized;
    last_ = {};
    std::sort(points.begin(), points.end());
    const auto top = std::find_if(points.begin(), points.end(),
                                  [=](const Point& point) { return point.second == best; });
    if (top == points.begin() || top + 1 == points.end()) return top->first;
    // The evidence is close to a parabola in 1 - ρ, and far from one in z.
    const auto rest = [](const Point& point) { return 2 / (1 + std::exp(2 * point.first)); };
    const T rise = (best - top[-1].second) / (rest(top[-1]) - rest(*top));
    const T fall = (best - top[1].second) / (rest(*top) - rest(top[1]));
    const T vertex =
        (rest(top[-1]) + rest(*top) + (rest(top[1]) - rest(top[-1])) * rise / (rise + fall)) / 2;
    return vertex > 0 ? std::log(2 / vertex - 1) / 2 : top->first;
  }

  /// From the parabola through three trials, of which the last one made is at z.
  Derivatives<T> differentiate(T z) {
    const T shift = z - spacing_ < lower_ ? 1 : z + spacing_ > upper_ ? -1 : 0;
    const Trial here = last_;
    const auto at = [&](T offset) { return offset == 0 ? here : trial(z + offset * spacing_); };
    const Trial below = at(shift - 1);
    const Trial middle = at(shift);
    const Trial above = at(shift + 1);
    curvature_ = (2 * middle.value - below.value - above.value) / (spacing_ * spacing_);
    noise_rate_ = std::log(above.noise_variance / below.noise_variance) / (2 * spacing_);
    // A weight's variance is about σ² over the squared length of its whitened feature.
    weights_rate_ = 0;
    for (Index j = 0; j < below.lengths.size(); ++j) {
      const T rate = noise_rate_ - std::log(above.lengths(j) / below.lengths(j)) / spacing_;
      if (std::isfinite(rate)) weights_rate_ = std::max(weights_rate_, std::abs(rate));
    }
    const T slope = (above.value - below.value) / (2 * spacing_) + curvature_ * shift * spacing_;
    return {Vector<T>::Constant(1, slope), Matrix<T>::Constant(1, 1, curvature_)};
  }

  const NoiseProblem<T>& problem_;
  Whitener<T> whitener_;
  T span_;
  T upper_;
  T lower_;
  T spacing_;
  std::optional<bool> standardize_;
  Trial last_;
  T curvature_ = 0;
  T noise_rate_ = 0;
  T weights_rate_ = 0;
};

/// Data with no noise keep the plain fit.
template <Real T>
CorrelationEstimate<T> tune_correlation(const NoiseProblem<T>& problem, const TimeGaps& times) {
  const UsedRows<T> rows(problem.rows, {problem.size(), problem.has_intercept, true, false});
  CorrelationEstimate<T> estimate;
  if (!is_noise_free(problem.plain.status) && rows.rows() > 1) {
    const TimeGaps listed = times.of_rows(rows.listed());
    estimate = CorrelationSearch<T>(problem, rows, rows.is_listed() ? listed : times).run();
  }
  estimate.last_row = rows.given_row(rows.rows() - 1);
  Vector<T>& values = estimate.last_values;
  values.resize(problem.size());
  T weight = 1;
  problem.rows.read(estimate.last_row, block_at(values.data(), 1, values.size(), 1), &weight);
  values *= std::sqrt(weight);
  return estimate;
}

}  // namespace blr::detail
