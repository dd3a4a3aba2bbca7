#pragma once

// From one start to a local maximum of the Student-t posterior. Reweighted least squares for the
// coefficients alternates with Newton's steps for ν and σ, and now and then the prior is retuned.
//
// The weights w overstate what the rows tell, since they follow the residuals. The coefficients
// have the precision κ ΦᵀWΦ / σ², where κ is (ν + 1) / (ν + 3) if the model is true. So the map's
// method is given working rows of weight κ w, with the targets f + r / κ, which have the same
// posterior mean. κ comes from Huber's sandwich formula, which holds for other noise too.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "blr/tuning/noise/reweighting.hpp"
#include "blr/tuning/noise/student_evidence.hpp"
#include "blr/tuning/noise/tail_likelihood.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct StudentClimb {
  const Reweighting<T>* rows;
  Iterate<T> at;
  StudentNoise<T> noise;
  StudentNoise<T> lower;
  StudentNoise<T> upper;
  T cutoff = std::numeric_limits<T>::infinity();  ///< a larger residual gets no weight
  std::optional<bool> standardize{};
  T rough_evidence = 0;  ///< as of the last `run`
  T sandwich_share = 1;  ///< κ, as of the last `retune`
  bool converged = false;

  /// Until a step just after retuning moves the fit by less than this many standard errors.
  void run(T tolerance) {
    constexpr int most_steps = 1000;
    constexpr int steps_to_choose_scaling = 8;
    T enough = 1;
    converged = false;
    for (int count = 0, since_tuning = 0; count < most_steps && !converged; ++count) {
      const T moved = advance();
      if (since_tuning++ == 0 && count > 0) {
        converged = moved < tolerance;
        enough = std::max(moved / 10, tolerance / 10);
      }
      if (converged || (moved > enough && since_tuning < 8)) continue;
      retune();
      since_tuning = 0;
      if (count >= steps_to_choose_scaling) standardize = at.prior.standardized;
    }
    rough_evidence = log_evidence(false);
  }

  /// Hands the working rows to the map's method.
  void retune() {
    const Vector<T> weights = row_weights();
    WeightedFits<T>& fits = rows->fits();
    sandwich_share = sandwich(weights);
    const T squares = rows->read(at, weights, sandwich_share);
    // The misfit is set so that the method's estimate of the noise is σ².
    const T wanted = std::exp(noise.log_variance) * residual_rows() - fits.penalty(at);
    const T misfit = fits.misfit();
    at.prior = fits.tune(
        std::max(misfit + (wanted - squares), misfit * sandwich_share * sandwich_share / 4),
        standardize);
  }

  /// By Laplace's method with the rows' mean curvature, unless it `is_refined`. That takes a pass,
  /// and must directly follow `retune`.
  [[nodiscard]] T log_evidence(bool is_refined) const {
    const TunedPrior<T>& prior = at.prior;
    const T penalty = rows->fits().penalty(at);
    const Vector<T> weights = row_weights();
    const Vector<T> working = sandwich_share * weights;
    const T determinants =
        prior.log_evidence -
        gaussian_noise_part(residual_rows(), residual_rows() * prior.noise_variance);
    const auto for_curvature = [&](T total) {
      return prior.parameters * std::log(rows->sum(working) / total) / 2;
    };
    if (cutoff < std::numeric_limits<T>::infinity()) {
      const Inliers<T> tame(at.residuals, rows->counts(), cutoff);
      const T spare = std::max(tame.count - prior.flat_count, T{1});
      return determinants + for_curvature(std::max(tame.count, T{1})) +
             gaussian_noise_part(spare, tame.squares + penalty) +
             wild_rows_part(at.residuals, rows->counts(), cutoff, noise.scale());
    }
    const T laplace = determinants +
                      student_noise_part<T>(
                          {at.residuals, rows->counts(), penalty, count(), residual_rows()}, noise);
    // With more rows than this, the correction is below about 0.02.
    if (!is_refined || count() > 200 * prior.parameters * prior.parameters) {
      const T total = rows->sum(weights);
      return laplace + for_curvature(total * bounded(rows->sum(slopes_of(weights)) / total));
    }
    Vector<T> variances = rows->fits().fitted_variances(prior);
    if (variances.size() == 0) {
      const T typical = prior.parameters / rows->sum(working);
      variances = working.cwiseInverse().cwiseMin(typical);
    }
    return laplace + rows->sum(row_corrections(at.residuals, noise, working, variances));
  }

  /// What the prior of a tuned ν takes from the log evidence.
  [[nodiscard]] T cost_of_tails() const { return tail_cost() * noise.inverse_degrees; }

  [[nodiscard]] Vector<T> row_weights() const {
    Vector<T> weights = noise.weights(at.residuals);
    if (cutoff < std::numeric_limits<T>::infinity()) {
      weights = (at.residuals.array().abs() > cutoff).select(T{0}, weights);
    }
    return weights;
  }

 private:
  [[nodiscard]] T count() const { return rows->problem().count(); }
  [[nodiscard]] T residual_rows() const { return count() - at.prior.flat_count; }

  /// The rate at which the prior of a tuned 1 / ν falls off. Among few rows a line often happens to
  /// pass close to most: without this, one in five clean sets of ten is taken for Cauchy noise.
  [[nodiscard]] T tail_cost() const {
    if (lower.inverse_degrees == upper.inverse_degrees || rows->problem().evidence_maximum) {
      return 0;
    }
    const T spare = count() - rows->problem().plain.parameters;
    return std::clamp((17 - spare) / 3, T{0}, T{3});
  }

  /// By default the coefficients are integrated out, as in REML. A fit can take γ residuals to
  /// zero, and those say nothing of the peak.
  [[nodiscard]] TailLikelihood<T> likelihood() const {
    TailLikelihood<T> result{at.residuals, rows->counts(), rows->fits().penalty(at),
                             count(),      count(),        tail_cost()};
    if (rows->problem().evidence_maximum) return result;
    result.peak_rows = std::max(count() - at.prior.parameters, T{0});
    result.scale_rows -= at.prior.flat_count;
    return result;
  }

  /// Returns how far the fit and the noise moved, in standard errors, beyond their rounding.
  T advance() {
    const StudentNoise<T> before = noise;
    lower.log_variance = std::max(lower.log_variance, 2 * std::log(rows->resolution(at)));
    upper.log_variance = std::max(upper.log_variance, lower.log_variance);
    noise = likelihood().improve(noise, lower, upper);
    const Vector<T> weights = row_weights();
    // Fisher scoring would go 1 / κ times as far. Any factor below 2 still climbs.
    const T tau = noise.inverse_degrees;
    rows->read(at, weights);
    const Vector<T> previous = std::exchange(at.residuals, {});
    rows->step(at, std::min((1 + 3 * tau) / (1 + tau), T{1.5}));
    const T change =
        std::sqrt(rows->sum((previous - at.residuals).cwiseAbs2().cwiseProduct(weights)));
    const T rounding = 4 * epsilon_v<T> * rows->term_size(at) * std::sqrt(count());
    if (change <= rounding && rounding > T{1e-7} * noise.scale()) return 0;
    return change / noise.scale() + std::abs(noise.log_variance - before.log_variance);
  }

  /// The pull of a row is ψ = w r, and this is its slope in r.
  [[nodiscard]] auto slopes_of(const Vector<T>& weights) const {
    return (weights.array() * (weights.array() * (2 / (1 + noise.inverse_degrees)) - 1)).matrix();
  }

  /// Few rows can give any estimate of κ, or none.
  static T bounded(T share) { return share > T{0.1} ? std::min(share, T{1}) : T{0.1}; }

  [[nodiscard]] T sandwich(const Vector<T>& weights) const {
    const auto slopes = slopes_of(weights);
    const auto pulls = weights.cwiseProduct(at.residuals) / noise.scale();
    const T total = rows->sum(weights);
    const T slope = rows->sum(slopes);
    const T fitted_share = std::min(at.prior.parameters / count(), T{1});
    const T correction =
        1 + fitted_share * (count() * rows->sum(slopes.cwiseAbs2()) / (slope * slope) - 1);
    return bounded(slope * slope * (1 - fitted_share) /
                   (rows->sum(pulls.cwiseAbs2()) * total * correction * correction));
  }
};

}  // namespace blr::detail
