#pragma once

// The search for the drift variances. Weight k has the coordinate u = log(1 + q / s), where s is
// the variance at which its drift begins to show: 1 / Σ N at q = 0. So u has no units, is the
// logarithm where drift matters, and reaches q = 0 at a bound, with a gradient that is not 0.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <utility>
#include <vector>

#include "blr/tuning/drift/drift_evidence.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/maximise.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class DriftSearch {
 public:
  /// `slack` is the logarithm of any factor, beyond a power of the count, by which a variance may
  /// exceed s. `pauses` is the logarithm of the mean step of time over the median.
  DriftSearch(DriftEvidence<T>& evidence, T slack, T pauses)
      : evidence_(evidence),
        units_(evidence.least_visible_variances()),
        zero_(Vector<T>::Zero(units_.size())),
        shows_between_pauses_(2 * pauses),
        log_rows_(std::log1p(evidence.degrees_of_freedom())),
        box_{zero_, zero_},
        best_{zero_, evidence.value(zero_), true},
        value_at_zero_(best_.value) {
    // Σ N grows as n² for a level, and by n² more for each order of a trend. Beyond that and
    // another 1 / ε, the noise is lost in the rounding of the drift.
    const T most = 6 * log_rows_ + slack - std::log(T{epsilon_v<double>});
    for (Index k = 0; k < zero_.size(); ++k) box_.upper(k) = units_(k) > 0 ? most : 0;
    // The curvature grows with the rows, so this keeps about five digits of each variance.
    box_.tolerance = static_cast<T>(1e-13) * std::max(evidence.degrees_of_freedom(), T{10});
  }

  [[nodiscard]] Vector<T> variances() const { return variances_at(best_.point); }
  [[nodiscard]] bool has_converged() const { return best_.converged; }

  /// The evidence may have several maxima, as when either a level or a slope could explain a
  /// wander. So each climb is followed by a scan along each weight, alone and with the others held.
  void find_maximum() {
    climb(scan([&](T u) { return box_.upper.cwiseMin(u).eval(); }, T{2}).point);
    Flags is_needed = needed_drifts();
    for (Index round = 0; round < zero_.size() && zero_.size() > 1 && escape(is_needed); ++round) {
      is_needed = needed_drifts();
    }
    for (Index k = 0; k < zero_.size(); ++k) {
      if (best_.point(k) == 0 || is_needed(k)) continue;
      const Vector<T> point = with(best_.point, k, 0);
      if (const T without = value(point); without >= best_.value - negligible()) {
        best_ = {point, without, best_.converged};
      }
    }
  }

  /// If σ² is less than half a standard error from 0, its intervals would be far too narrow. This
  /// then lowers every q / σ² until σ² is one standard error up, or the evidence is half way to
  /// that of no drift. Returns whether it did.
  bool keep_noise_off_zero() {
    const Vector<T> best = variances();
    const T top = best_.point.maxCoeff();
    if (top == 0) return false;
    const auto value_at = [&](T log_factor) {
      return evidence_.value(std::exp(log_factor) * best);
    };
    const T room = box_.upper.maxCoeff() - std::log(std::expm1(top));
    if (value_at(room) < best_.value - T{0.125}) return false;
    const T wanted = best_.value - std::min(T{0.5}, (best_.value - value_at_zero_) / 2);
    T low = -top - 20;
    T high = 0;
    while (high - low > static_cast<T>(1e-6)) {
      const T middle = (low + high) / 2;
      (value_at(middle) < wanted ? low : high) = middle;
    }
    for (T& u : best_.point) u = std::log1p(std::exp(high) * std::expm1(u));
    return true;
  }

 private:
  using Flags = Eigen::Array<bool, Dynamic, 1>;
  static constexpr T hopeless = 5;  ///< a fall in log evidence past which no rival is looked for

  [[nodiscard]] T negligible() const { return 10'000 * box_.tolerance; }

  [[nodiscard]] Vector<T> variances_at(const Vector<T>& point) const {
    return units_.cwiseProduct(point.unaryExpr([](T u) { return std::expm1(u); }));
  }

  static Vector<T> with(Vector<T> point, Index k, T u) {
    point(k) = u;
    return point;
  }

  T value(const Vector<T>& point) { return evidence_.value(variances_at(point)); }

  /// Returns whether it found a better point.
  bool climb(const Vector<T>& start) {
    const auto derivatives = [this](const Vector<T>& point) {
      const Vector<T> q = variances_at(point);
      const auto score = evidence_.score(q, 1 / evidence_.noise_variance());
      const Vector<T> slopes = q + units_;
      // A random walk with γ effective parameters has the information γ / 4 on its log variance.
      const Vector<T> freedom = score.information.cwiseProduct(slopes).cwiseMax(T{0.1});
      return Derivatives<T>{score.gradient.cwiseProduct(slopes), {}, freedom / 4};
    };
    Maximum<T> found = maximise<T>(
        {[this](const Vector<T>& point) { return value(point); }, derivatives}, start, box_);
    if (!(found.value > best_.value + negligible())) return false;
    best_ = std::move(found);
    return true;
  }

  /// The best of `point_at(u)` on a grid. It ends where the evidence has fallen far, or settled.
  template <std::invocable<T> Line>
  Maximum<T> scan(const Line& point_at, T first) {
    constexpr T spacing = 3;
    constexpr T settled = 0.01;
    Maximum<T> best{point_at(first), -std::numeric_limits<T>::infinity()};
    T previous = best.value;
    for (T u = first; u <= box_.upper.maxCoeff(); u += spacing) {
      const T here = value(point_at(u));
      if (here > best.value) best = {point_at(u), here};
      const bool is_level = u > 2 * log_rows_ && std::abs(here - previous) < settled;
      if (u > shows_between_pauses_ && (is_level || !(here > best.value - hopeless))) break;
      previous = here;
    }
    return best;
  }

  /// The drifts that the evidence cannot do without.
  Flags needed_drifts() {
    Flags is_needed(zero_.size());
    for (Index k = 0; k < zero_.size(); ++k) {
      is_needed(k) = best_.point(k) > 0 && value(with(best_.point, k, 0)) < best_.value - hopeless;
    }
    return is_needed;
  }

  /// Climbs from other starts that come near the best value. Returns whether one did better.
  bool escape(const Flags& is_needed) {
    constexpr T near = 2;
    constexpr T distinct = 2;
    const auto try_from = [&](const Maximum<T>& start, Index k) {
      const bool is_new = (start.point - best_.point).cwiseAbs().maxCoeff() > distinct;
      return box_.upper(k) > 0 &&
             (start.value > best_.value || (is_new && start.value > best_.value - near)) &&
             climb(start.point);
    };
    // A needed drift has no rival, unless only the pauses need it. With two such none is alone.
    for (Index k = 0; k < zero_.size(); ++k) {
      if (is_needed(k) && best_.point(k) > shows_between_pauses_) continue;
      const T first = best_.point(k) > 0 ? 0 : 2;
      if (try_from(scan([&](T u) { return with(best_.point, k, u); }, first), k)) return true;
      if (is_needed.count() < 2 &&
          try_from(scan([&](T u) { return with(zero_, k, u); }, T{2}), k)) {
        return true;
      }
    }
    return false;
  }

  DriftEvidence<T>& evidence_;
  Vector<T> units_;
  Vector<T> zero_;
  /// A long pause shows a drift long before the other steps do, and the evidence may have a valley
  /// between the two. By this u it is past.
  T shows_between_pauses_;
  T log_rows_;
  SearchBox<T> box_;
  Maximum<T> best_;
  T value_at_zero_;
};

template <Real T>
struct TunedDrift {
  TransitionDrift<Matrix<T>> drift;  ///< in units of σ²
  Vector<T> variances;               ///< in units of σ²
  FitStatus status;
};

/// Whether constant weights explain y to within `epsilon`, so that there is nothing to tune.
template <Real T>
FitStatus exactness(const TimedRows<T>& series, const DriftEvidence<T>& evidence, T epsilon) {
  const auto targets = series.rows.row(series.features()).transpose().array();
  const T squares = (series.weights.array() * targets.square()).sum();
  const T arithmetic = 8 * epsilon_v<T> * std::sqrt(static_cast<T>(series.length()));
  const T rounding = std::max(epsilon, arithmetic);
  if (evidence.residual_squares() > rounding * rounding * squares) return FitStatus::ok;
  Index heaviest = 0;
  series.weights.maxCoeff(&heaviest);
  const bool varies = (series.weights.array() > 0 && targets != targets(heaviest)).any();
  return varies ? FitStatus::exact_fit : FitStatus::constant_target;
}

/// Of the steps that are not 0, the logarithms of the longest over the shortest, and of the mean
/// over the median.
template <Real T>
std::pair<T, T> spread_of_steps(const Gaps<T>& gaps) {
  std::vector<T> steps(gaps.values.begin(), gaps.values.end());
  std::erase(steps, T{0});
  if (steps.empty()) return {0, 0};
  const auto median = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::nth_element(steps.begin(), median, steps.end());
  return {std::log(gaps.values.maxCoeff() / *std::min_element(steps.begin(), steps.end())),
          std::log(gaps.values.sum() / static_cast<T>(steps.size()) / *median)};
}

/// An empty F is the identity, and a noise variance of 0 is unknown. The data were rounded by
/// `epsilon`.
template <Real T>
TunedDrift<T> tune_drift(const TimedRows<T>& series, const Matrix<T>& F, T known_variance,
                         T epsilon) {
  DriftEvidence<T> evidence(series, F, known_variance);
  const bool is_known = known_variance > 0;
  if (!is_known && evidence.degrees_of_freedom() < 1) {
    raise(DriftEvidence<T>::function,
          {Status::undetermined, "the number of rows", reported(evidence.row_counts().count()),
           "give the noise, or more rows than there are weights,", reported(series.features())});
  }
  const Vector<T> none = Vector<T>::Zero(series.features());
  if (const FitStatus status = exactness(series, evidence, epsilon); status != FitStatus::ok) {
    return {evidence.drift(none), none, status};
  }
  const auto [unevenness, pauses] = spread_of_steps(series.gaps);
  const T misfit = is_known ? evidence.residual_squares() / known_variance : 0;
  DriftSearch<T> search(evidence, unevenness + std::log1p(misfit), pauses);
  search.find_maximum();
  FitStatus status = search.has_converged() ? FitStatus::ok : FitStatus::not_converged;
  if (!is_known && search.keep_noise_off_zero()) status = FitStatus::interpolating;
  return {evidence.drift(search.variances()), search.variances(), status};
}

}  // namespace blr::detail
