#pragma once

// The search of ridge/ratio_search.hpp, where each trial costs a factorisation and gives only the
// log determinant and the misfit. Both are analytic in u = log t for |Im u| < π, and the effective
// number of parameters γ is the first one's slope. So a coarse scan finds the peaks, and a
// Chebyshev interpolant round each gives γ and the maximum to about six digits.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "blr/rows/sparse_batch.hpp"
#include "blr/tuning/centred_data.hpp"

namespace blr::inline BLR_ABI::detail {

/// The log determinant is NaN where the solvers refuse.
template <Real T>
struct RatioSample {
  T log_ratio = 0;
  T log_determinant = std::numeric_limits<T>::quiet_NaN();
  T misfit = 0;
  T freedom = 0;
};

template <Real T>
class SampledSearch {
 public:
  struct Problem {
    std::function<RatioSample<T>(T)> sample;
    EvidenceFormula<T> formula;
    std::optional<T> known_noise;
    bool adds_log_freedom;
    T most_rank;
    T distinct_rank;  ///< the rank that the distinct rows allow
    /// Below this u a short column may still enter, so a fall in the objective ends nothing.
    T last_entry;
    /// Whether the samples are estimates, which are dear and need few digits.
    bool is_stochastic;
  };

  struct Peak : RatioSample<T> {
    bool is_at_end = false;  ///< the objective was still rising
  };

  explicit SampledSearch(Problem problem) : problem_(std::move(problem)) {
    is_regularized_ = !problem_.known_noise && problem_.most_rank >= problem_.distinct_rank &&
                      (problem_.is_stochastic || has_rank_of_rows());
    if (is_regularized_) problem_.formula.rows = problem_.distinct_rank;
  }

  /// As in RatioObjective.
  [[nodiscard]] bool is_regularized() const { return is_regularized_; }

  /// Those that count: where the features could fit any targets, copies say nothing of the noise.
  [[nodiscard]] T rows() const { return problem_.formula.rows; }

  [[nodiscard]] T log_evidence(const RatioSample<T>& at) const {
    return problem_.formula.with(problem_.known_noise, at.log_determinant, at.misfit);
  }

  /// Where the data determine almost no slope.
  [[nodiscard]] RatioSample<T> near_zero() { return on_grid(lowest()); }

  /// With γ from the neighbours on the grid.
  [[nodiscard]] RatioSample<T> coarse(T log_ratio) {
    return with_freedom(static_cast<int>(std::floor(log_ratio / spacing)));
  }

  /// The misfit is no more than rounding from `least_misfit` down.
  [[nodiscard]] Peak maximum(T least_misfit) {
    const int last = scan_up(least_misfit);
    const int first = scan_down();
    Peak result;
    for (int k = first; k <= last; ++k) {
      // The coarse γ may be 40% too high.
      if (!(score(k) > best_ - 1) || (k > first && score(k - 1) > score(k))) continue;
      if (k == last) {
        if (score(k) == best_) return {with_freedom(k), true};
      } else if (score(k + 1) <= score(k)) {
        const RatioSample<T> peak = refine(k);
        if (!(value(peak) <= value(result))) result = {peak};
      }
    }
    return result;
  }

  /// With γ to six digits.
  [[nodiscard]] RatioSample<T> refined_at(T log_ratio) { return interpolant(log_ratio)(0); }

 private:
  /// An eigenvalue's term changes over a factor of about 50 in t, which is 2.6 steps.
  static constexpr T spacing = 1.5;

  [[nodiscard]] int lowest() const {
    const T margin = problem_.adds_log_freedom ? 100 : 1e6;
    return static_cast<int>(std::floor(-std::log(margin * problem_.most_rank) / spacing));
  }

  RatioSample<T> at(T log_ratio) {
    for (const RatioSample<T>& sample : samples_) {
      if (std::abs(sample.log_ratio - log_ratio) < T{1e-12}) return sample;
    }
    return samples_.emplace_back(problem_.sample(log_ratio));
  }
  RatioSample<T> on_grid(int k) { return at(spacing * static_cast<T>(k)); }

  RatioSample<T> with_freedom(int k) {
    RatioSample<T> sample = on_grid(k);
    sample.freedom =
        (on_grid(k + 1).log_determinant - on_grid(k - 1).log_determinant) / (2 * spacing);
    return sample;
  }

  [[nodiscard]] T value(const RatioSample<T>& at) const {
    const T tail = is_regularized_ ? std::log1p(std::exp(at.log_ratio)) / 2 : 0;
    const T rise = problem_.adds_log_freedom ? std::log(at.freedom)
                   : is_regularized_         ? at.log_ratio / 2 - tail
                                             : 0;
    return std::isnan(at.freedom) ? at.freedom : log_evidence(at) + rise - tail;
  }

  T score(int k) {
    const T result = value(with_freedom(k));
    if (result > best_) best_ = result;
    return result;
  }

  // As t grows, the rows less γ fall as 1 / t at full rank, and otherwise stay at 1 or more.
  bool has_rank_of_rows() {
    T before = std::numeric_limits<T>::infinity();
    for (int k = 5; k < 20; k += 2) {
      const T spare = problem_.distinct_rank - with_freedom(k).freedom;
      if (spare < T{0.5}) return true;
      if (!(spare < before / 2) && spacing * static_cast<T>(k) > problem_.last_entry) break;
      before = spare;
    }
    return false;
  }

  /// Returns the last point that has a score.
  int scan_up(T least_misfit) {
    constexpr T hopeless = 10;
    const int highest = problem_.is_stochastic ? 8 : 96;
    int k = 0;
    while (k > lowest() && std::isnan(score(k))) --k;
    for (; k < highest && on_grid(k).misfit > least_misfit; ++k) {
      const T here = score(k);
      const T next = score(k + 1);
      if (std::isnan(next)) break;
      const bool is_saturated = with_freedom(k + 1).freedom > problem_.most_rank - T{0.1};
      const bool is_past =
          next < best_ - hopeless && spacing * static_cast<T>(k) > problem_.last_entry;
      if (next < here && (is_saturated || is_past)) return k + 1;
    }
    return k;
  }

  /// Further down the misfit is larger, and γ and the log determinant only fall to their limits.
  int scan_down() {
    int k = 0;
    const T least = near_zero().log_determinant - 1;
    for (; k > lowest(); --k) {
      RatioSample<T> bound = with_freedom(k);
      bound.log_determinant = least;
      static_cast<void>(score(k));
      if (log_evidence(bound) + std::log1p(bound.freedom) < best_) break;
    }
    return k;
  }

  /// A sample as a function of x in [-1, 1], for the grid's spacing on each side of the centre.
  auto interpolant(T centre) {
    const int degree = problem_.is_stochastic ? 6 : 12;
    List<std::pair<T, T>> terms(degree + 1);
    const RatioSample<T> middle = at(centre);
    for (int i = 0; i <= degree; ++i) {
      const T angle = pi_v<T> * static_cast<T>(i) / static_cast<T>(degree);
      const RatioSample<T> sample = at(centre + spacing * std::cos(angle));
      const T log_misfit = middle.misfit > 0 ? std::log(sample.misfit / middle.misfit) : 0;
      for (int j = 0; j <= degree; ++j) {
        const T ends = (i % degree == 0 ? 1 : T{2}) * (j % degree == 0 ? T{0.5} : 1);
        const T weight = ends * std::cos(angle * static_cast<T>(j)) / static_cast<T>(degree);
        terms[j].first += weight * (sample.log_determinant - middle.log_determinant);
        terms[j].second += weight * log_misfit;
      }
    }
    return [middle, terms](T x) {
      RatioSample<T> result = middle;
      const T angle = std::acos(x);
      result.log_ratio += spacing * x;
      for (Index j = 0; j < terms.size(); ++j) {
        const auto order = static_cast<T>(j);
        result.log_determinant += terms[j].first * std::cos(order * angle);
        result.misfit *= std::exp(terms[j].second * std::cos(order * angle));
        result.freedom +=
            terms[j].first * order * std::sin(order * angle) / std::sin(angle) / spacing;
      }
      return result;
    };
  }

  /// Bisection on the sign of a central difference.
  RatioSample<T> refine(int k) {
    constexpr T step = 1e-4;
    const auto curve = interpolant(spacing * static_cast<T>(k));
    T low = 2 * step - 1;
    T high = 1 - 2 * step;
    while (high - low > step * step) {
      const T middle = (low + high) / 2;
      (value(curve(middle + step)) > value(curve(middle - step)) ? low : high) = middle;
    }
    return curve(low);
  }

  Problem problem_;
  bool is_regularized_ = false;
  T best_ = -std::numeric_limits<T>::infinity();
  List<RatioSample<T>> samples_;
};

}  // namespace blr::detail
