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

#include "blr/state/noise_posterior.hpp"
#include "blr/tuning/noise/reweighting.hpp"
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
  T log_evidence = 0;  ///< as of the last `retune`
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
  }

  /// Hands the working rows to the map's method, and sets the evidence.
  void retune() {
    const Vector<T> weights = row_weights();
    const TailSums<T> sums(at.residuals, rows->counts(), noise);
    const Information shares = information(weights);
    Triangle<T> summary = rows->summarise(at, weights);
    const TriangleView<T> factor = summary.view();
    const Index last = rows->features();
    const T residual_rows = count() - at.prior.flat_count;
    // The last pivot is set so that the method's estimate of the noise is σ².
    T squares = std::exp(noise.log_variance) * residual_rows - at.penalty();
    for (Index i = 0; i < last; ++i) {
      factor.pivots()[i] *= shares.sandwich;
      T& explained = factor.row(i)[last];
      explained /= shares.sandwich;
      squares -= factor.pivots()[i] * explained * explained;
    }
    factor.pivots()[last] = std::max(squares, factor.pivots()[last] * shares.sandwich / 4);
    const T own_part = log_noise_part(sums);
    rows->retune(at, std::move(summary), standardize);

    // The method's evidence has the right determinants but for κ, and a Gaussian part for the
    // noise.
    const T gaussian_part =
        NoisePosterior<T, UnknownNoise>("fit", noise::jeffreys())
            .log_evidence({residual_rows,
                           std::max(residual_rows * at.prior.noise_variance, min_reliable<T>)});
    log_evidence = at.prior.log_evidence - gaussian_part + own_part +
                   at.prior.parameters * std::log(shares.sandwich / shares.observed) / 2;
  }

 private:
  /// Two estimates of κ.
  struct Information {
    T observed;
    T sandwich;
  };

  [[nodiscard]] T count() const { return rows->problem().count(); }

  [[nodiscard]] Vector<T> row_weights() const {
    return (at.residuals.array().abs() > cutoff).select(T{0}, noise.weights(at.residuals));
  }

  /// By default the coefficients are integrated out, as in REML. A fit can take γ residuals to
  /// zero, and those say nothing of the peak.
  [[nodiscard]] TailLikelihood<T> likelihood() const {
    TailLikelihood<T> result{at.residuals, rows->counts(), at.penalty(), count(), count()};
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
    Vector<T> change = at.residuals;
    // Fisher scoring would go 1 / κ times as far. Any factor below 2 still climbs.
    const T tau = noise.inverse_degrees;
    rows->step(at, rows->summarise(at, weights), std::min((1 + 3 * tau) / (1 + tau), T{1.5}));
    change = (change - at.residuals).cwiseAbs2().cwiseProduct(weights);
    const T rounding = 4 * epsilon_v<T> * rows->term_size(at) * std::sqrt(count());
    if (std::sqrt(rows->sum(change)) <= rounding && rounding > T{1e-7} * noise.scale()) return 0;
    return std::sqrt(rows->sum(change)) / noise.scale() +
           std::abs(noise.log_variance - before.log_variance);
  }

  [[nodiscard]] Information information(const Vector<T>& weights) const {
    // The pull of a row is ψ = w r, and its slope in r is w (2 w / (1 + 1/ν) - 1).
    const Vector<T> slopes =
        weights.array() * (weights.array() * (2 / (1 + noise.inverse_degrees)) - 1);
    const Vector<T> pulls = weights.cwiseProduct(at.residuals) / noise.scale();
    const T total = rows->sum(weights);
    const T slope = rows->sum(slopes);
    const T fitted_share = std::min(at.prior.parameters / count(), T{1});
    const T correction =
        1 + fitted_share * (count() * rows->sum(slopes.cwiseAbs2()) / (slope * slope) - 1);
    const T sandwich = slope * slope * (1 - fitted_share) /
                       (rows->sum(pulls.cwiseAbs2()) * total * correction * correction);
    // Few rows can give any value, or none.
    const auto bounded = [](T share) { return share > T{0.1} ? std::min(share, T{1}) : T{0.1}; };
    return {bounded(slope / total), bounded(sandwich)};
  }

  /// The likelihood, integrated over the flat weights by Laplace's method, and over log σ² as a
  /// gamma integral with the same slope and curvature, which is exact for Gaussian noise.
  [[nodiscard]] T log_noise_part(const TailSums<T>& sums) const {
    const T flat = at.prior.flat_count;
    const TailLikelihood<T> whole{at.residuals, rows->counts(), at.penalty(), count(),
                                  count() - flat};
    const Derivatives<T> local = whole.derivatives(noise, sums);
    const T rate = std::max(local.curvature(1, 1), T{0.25});
    const T shape = std::clamp(rate - local.gradient(1), rate / 2, 2 * rate);
    return whole.value(noise, sums) + flat * log_two_pi<T> / 2 + rate - shape * std::log(rate) +
           log_gamma_ratio(T{1}, shape) - std::log(shape);
  }
};

}  // namespace blr::detail
