#pragma once

// Which assumptions the residuals contradict. One cause leaves several marks: a curved mean looks
// like correlated noise, and uneven noise like heavy tails. So each check is a likelihood ratio,
// the one furthest above its threshold is reported first, and its pattern is taken out of the
// residuals before the others are tried again.
//
// Whitened residuals have the covariance σ² (I - H). Every check therefore counts ν = N - tr H
// rows, which errs on the safe side where the leverages are high.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "blr/diagnostics/diagnosis.hpp"
#include "blr/diagnostics/residual_tails.hpp"
#include "blr/diagnostics/residual_trend.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
T lag_one_correlation(const Vector<T>& values) {
  const Vector<T> centred = values.array() - values.mean();
  const Index pairs = values.size() - 1;
  const T squares = centred.squaredNorm();
  return squares > 0 ? centred.head(pairs).dot(centred.tail(pairs)) / squares : 0;
}

/// What the row before does not tell of each value, with the values' own variance.
template <Real T>
Vector<T> innovations(const Vector<T>& values) {
  const T lag_one = lag_one_correlation(values);
  const Index pairs = values.size() - 1;
  Vector<T> result = values;
  result.tail(pairs) =
      (values.tail(pairs) - lag_one * values.head(pairs)) / std::sqrt(1 - lag_one * lag_one);
  return result;
}

template <Real T>
class ResidualChecks {
 public:
  /// `errors` are whitened residuals over the noise's scale, `rests` are 1 - h, and `roots` √w. The
  /// first covariate is the fitted mean.
  ResidualChecks(Vector<T> errors, const Vector<T>& rests, Vector<T> roots,
                 std::vector<Covariate<T>> covariates)
      : errors_(std::move(errors)),
        spreads_(rests.cwiseSqrt()),
        roots_(std::move(roots)),
        covariates_(std::move(covariates)),
        degrees_(rests.sum()),
        least_degrees_(rests.squaredNorm()) {}

  /// The most likely cause first.
  std::vector<Finding> run(bool is_gaussian, bool is_autocorrelated, bool is_noise_known) {
    // Residuals far below a known noise hold no pattern that matters to its intervals.
    if (const auto level = noise_level(); is_noise_known && level && level->size < 1) {
      return {*level};
    }
    std::vector<Finding> findings = mend_in_turn(is_gaussian);
    if (is_autocorrelated && findings.empty() && has_long_memory()) {
      findings.push_back({Assumption::independent_noise, 1});
    }
    if (const auto level = noise_level(); is_noise_known && level && level->size > 1) {
      findings.push_back(*level);
    }
    return findings;
  }

 private:
  /// Takes the strongest pattern out of the residuals, and looks again.
  std::vector<Finding> mend_in_turn(bool is_gaussian) {
    std::vector<Finding> findings;
    std::vector<Check> checks{&ResidualChecks::curve, &ResidualChecks::correlation,
                              &ResidualChecks::spread};
    if (is_gaussian) checks.push_back(&ResidualChecks::tails);
    while (degrees_ >= fewest_degrees) {
      // A check that has once found nothing is over, so none fires on what a mending leaves behind.
      std::optional<Pattern> best;
      std::vector<Check> passed;
      for (const Check check : checks) {
        auto pattern = (this->*check)();
        if (!pattern) continue;
        const bool leads = !best || pattern->excess > best->excess;
        passed.insert(leads ? passed.begin() : passed.end(), check);
        if (leads) best = std::move(pattern);
      }
      if (!best) break;
      findings.push_back(best->finding);
      errors_ = std::move(best->mended);
      if (best->roots.size() > 0) roots_ = std::move(best->roots);
      checks.assign(passed.begin() + 1, passed.end());
      // What a polynomial misses of an uneven spread would pass for heavy tails.
      if (best->finding.assumption == Assumption::even_noise) {
        std::erase(checks, &ResidualChecks::tails);
      }
    }
    return findings;
  }

  struct Pattern {
    Finding finding;
    T excess;           // of its gain in log likelihood over the threshold
    Vector<T> mended;   // the errors without it
    Vector<T> roots{};  // of the weights, if it changes them
  };
  using Check = std::optional<Pattern> (ResidualChecks::*)() const;

  /// How often each of the five checks may fire by chance.
  static constexpr T false_alarms = static_cast<T>(0.007);
  static constexpr T fewest_degrees = 4;

  [[nodiscard]] T rows() const { return static_cast<T>(errors_.size()); }
  [[nodiscard]] const Vector<T>& mean() const { return covariates_.front().values; }
  [[nodiscard]] T covariate_level() const {
    return false_alarms / static_cast<T>(covariates_.size());
  }

  /// A prior leaves a share of the mean in the residuals, which is no sign of their spread or
  /// tails.
  [[nodiscard]] Vector<T> standardised() const {
    return detrend(errors_, mean(), roots_, 1).rest.cwiseQuotient(spreads_);
  }

  [[nodiscard]] T correlation_excess(const Vector<T>& values) const {
    const T correlation = lag_one_correlation(values);
    // A flexible mean makes neighbours' residuals oppose each other, by at most tr H / ν.
    const T proven = std::max({correlation, -correlation - (rows() - degrees_) / degrees_, T{0}});
    return likelihood_gain(proven * proven, T{1}, degrees_) - chance_gain(T{1}, false_alarms);
  }

  [[nodiscard]] std::optional<Pattern> correlation() const {
    const T lag_one = lag_one_correlation(errors_);
    const T excess = correlation_excess(errors_);
    if (!(excess > 0)) return std::nullopt;
    return Pattern{{Assumption::independent_noise, static_cast<double>(lag_one)},
                   excess,
                   innovations(errors_)};
  }

  /// Slow noise under white noise leaves innovations with a small positive correlation at many
  /// lags, and none at the first. Each of them has the variance 1 / N by chance.
  [[nodiscard]] bool has_long_memory() const {
    constexpr Index most_lags = 12;
    const Index lags = std::min(errors_.size() / 10, most_lags);
    const Vector<T> centred = errors_.array() - errors_.mean();
    T sum = 0;
    for (Index lag = 2; lag < 2 + lags; ++lag) {
      sum += centred.head(centred.size() - lag).dot(centred.tail(centred.size() - lag));
    }
    // They raise the variance of a trend by the share 2 · total.
    const T total = sum / centred.squaredNorm();
    return total > T{0.25} &&
           rows() * total * total > 2 * static_cast<T>(lags) * chance_gain(T{1}, 2 * false_alarms);
  }

  [[nodiscard]] std::optional<Pattern> curve() const {
    static constexpr std::array<DegreeRange, 4> ranges{
        {{0, 1}, {2, 2}, {2, 4}, {2, max_trend_degree}}};
    Trend<T> trend;
    // With one input, a curve along the mean is one along that input.
    for (const Covariate<T>& covariate :
         std::span(covariates_).subspan(covariates_.size() == 2 ? 1 : 0)) {
      trend.consider(errors_, covariate, roots_,
                     std::span(ranges).subspan(covariate.column ? 0 : 1), degrees_,
                     covariate_level());
    }
    if (!trend.covariate) return std::nullopt;
    Vector<T> rest = detrend(errors_, trend.covariate->values, roots_, trend.degree).rest;
    T excess = trend.gain - trend.threshold;
    // In sorted rows, what the polynomial misses of a curve is correlated too. That counts for the
    // curve, unless autocorrelation alone leaves white innovations.
    if (correlation_excess(innovations(errors_)) > 0) {
      excess += std::max(correlation_excess(rest), T{0});
    }
    return Pattern{{Assumption::right_mean, 0, trend.covariate->column}, excess, std::move(rest)};
  }

  [[nodiscard]] std::optional<Pattern> spread() const {
    static constexpr std::array<DegreeRange, 3> ranges{{{1, 1}, {1, 2}, {1, 4}}};
    const Vector<T> sizes = standardised().cwiseAbs().cwiseSqrt();  // nearly normal
    const Vector<T> ones = Vector<T>::Ones(sizes.size());
    Trend<T> trend;
    for (const Covariate<T>& covariate : covariates_) {
      trend.consider(sizes, covariate, ones, ranges, degrees_, covariate_level());
    }
    if (!trend.covariate) return std::nullopt;
    // The test is safest on the roots, but only logarithms follow a spread over several decades.
    const Vector<T> logs = (sizes.array() + sizes.mean() / 10).log();
    const Vector<T> log_scales =
        2 * (logs - detrend(logs, trend.covariate->values, ones, trend.degree).rest);
    Vector<T> factors = (log_scales.mean() - log_scales.array()).exp();
    const Vector<T> magnitudes = sizes.cwiseAbs2();
    const T shrinkage = magnitudes.cwiseProduct(factors).norm() / magnitudes.norm();
    factors /= shrinkage;
    Vector<T> roots = roots_.cwiseProduct(factors);
    return Pattern{{Assumption::even_noise, 0, trend.covariate->column},
                   std::max(-degrees_ * std::log(shrinkage), trend.gain) - trend.threshold,
                   detrend<T>(errors_.cwiseProduct(factors), mean(), roots, 1).rest,
                   roots};
  }

  [[nodiscard]] std::optional<Pattern> tails() const {
    const Vector<T> shift = roots_.cwiseQuotient(spreads_);
    const Vector<T> values = detrend<T>(standardised(), mean(), shift, 1).rest;
    if (!(values.squaredNorm() > epsilon_v<T> * errors_.squaredNorm())) return std::nullopt;
    const TailFit<T> fit = fit_tails<T>(values, shift, shift.cwiseProduct(mean()));
    // By simulation: among few rows, a line often passes close to half of them.
    const T threshold = chance_gain(T{1}, 2 * false_alarms) * (1 + 3 / degrees_);
    const T excess = degrees_ * fit.gain - threshold;
    if (!(excess > 0)) return std::nullopt;
    const T scale = std::sqrt(fit.squared_scale);
    Vector<T> scores(values.size());
    for (Index i = 0; i < scores.size(); ++i) {
      scores(i) = spreads_(i) * scale * student_score(fit.rest(i) / scale, fit.tail_degrees);
    }
    return Pattern{{Assumption::gaussian_noise, 0}, excess, std::move(scores)};
  }

  /// The sum of squares has the mean ν if the weights follow their prior, and less if they are
  /// smaller. A variance that is off by less than a half leaves 95% intervals above 89%.
  [[nodiscard]] std::optional<Finding> noise_level() const {
    constexpr T tolerated = T{1.5};
    const T squares = errors_.squaredNorm();
    const bool is_high = squares > degrees_;
    const T expected = is_high ? std::max(degrees_, T{1}) : least_degrees_;
    if (expected < 1 ||
        (is_high ? squares < tolerated * expected : tolerated * squares > expected)) {
      return std::nullopt;
    }
    const auto tail =
        is_high ? Split<T>::from_above(false_alarms / 2) : Split<T>::from_below(false_alarms / 2);
    if ((squares > 2 * gamma_quantile(expected / 2, tail)) != is_high) return std::nullopt;
    return Finding{Assumption::noise_level, static_cast<double>(std::sqrt(squares / degrees_))};
  }

  Vector<T> errors_;
  Vector<T> spreads_;  // √(1 - h)
  Vector<T> roots_;
  std::vector<Covariate<T>> covariates_;
  T degrees_;
  T least_degrees_;
};

}  // namespace blr::detail
