#pragma once

// Which maximum of the Student-t posterior to report. The highest will not do: if a third of the
// targets are bunched 20 σ away, a line through the middle of it all has more evidence than the
// line through the other two thirds. So a maximum counts only if the bulk of its residuals is about
// as tight as at the robust start, and the evidence chooses among those that are.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/tuning/column_sizes.hpp"
#include "blr/tuning/noise/student_climb.hpp"
#include "blr/tuning/noise/tied_rows.hpp"

namespace blr::inline BLR_ABI::detail {

/// The range of a tuned ν. Wild targets would drive it far below 1, where the fit chases a few
/// rows and wastes the rest.
inline constexpr double least_tail_degrees = 1;
inline constexpr double most_tail_degrees = 1000;

template <Real T>
struct TailEstimate {
  T degrees;
  T log_evidence;
  T log_occam_factor = 0;
  T discount = 0;  ///< of the model's degrees of freedom
  Vector<T> row_weights{};
  std::vector<Index> outliers{};
  std::optional<FitStatus> status{};
};

template <Real T>
class TailSearch {
 public:
  TailSearch(WeightedFits<T>& fits, std::optional<T> degrees) : rows_(fits), degrees_(degrees) {}

  /// Leaves the best working rows as the last that were tuned.
  TailEstimate<T> run() {
    if (is_noise_free(rows_.problem().plain.status)) return report_plain();
    if (rows_.problem().plain.status == FitStatus::interpolating) {
      // Residuals can all be 0, so only the spread of y can bound σ, or show that a row is wild.
      const MedianDistances<T> spread(rows_);
      if (spread.distances.maxCoeff() <= 10 * spread.typical) return report_plain();
      least_stddev_ = 2 * spread.typical * std::sqrt(typical_weight(rows_.problem().row_counts));
    }
    StudentClimb<T> best = choose_maximum();
    best.run(fine);
    best.retune();
    return report(best);
  }

 private:
  static constexpr T coarse = 0.02;
  static constexpr T fine = 1e-6;
  static constexpr T least_spare_rows = 4;
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  [[nodiscard]] T count() const { return rows_.problem().count(); }

  StudentClimb<T> choose_maximum() {
    Iterate<T> start = robust_start(rows_);
    StudentClimb<T> best = climb_from(start);
    // Ties draw a tuned ν to its least.
    const bool may_tie = least_stddev_ == 0 && (degrees_ || best.noise.inverse_degrees > T{0.4});
    if (std::optional<Ties<T>> ties = may_tie ? find_ties(rows_, start) : std::nullopt) {
      log_evidence_ = -infinity;
      is_discrete_ = ties->cause == TieCause::discrete_targets;
      if (is_discrete_) return fit_discrete(*ties);
      is_exact_ = ties->cause == TieCause::exact;
      // Noise in under a quarter of the rows counts for less.
      if (!is_exact_) least_stddev_ = std::min(4 * (1 - ties->share), T{1}) * ties->stddev;
      degrees_ = degrees_.value_or(least_tail_degrees);
      start = std::move(ties->at);
      best = climb_from(start);
    }
    const Bulk<T> bulk = bulk_of(start);
    if (!is_exact_) try_least_squares(best, bulk);
    try_rejection(best, start, bulk);
    return best;
  }

  [[nodiscard]] Bulk<T> bulk_of(const Iterate<T>& at) const {
    return find_bulk(at.residuals, rows_.counts(), rows_.robust_scale(at),
                     std::max(least_stddev_, 2 * rows_.resolution(at)), at.prior.parameters);
  }

  /// The most that chance makes of a bulk's standard deviation in another sound fit.
  [[nodiscard]] T loosest(const Iterate<T>& at, const Bulk<T>& bulk) const {
    const T degrees = std::max(count() - at.prior.parameters, T{1});
    return bulk.stddev * (T{1.25} + 3 / std::sqrt(degrees));
  }

  [[nodiscard]] bool is_loose(const Iterate<T>& at, const Bulk<T>& bulk) const {
    return bulk_of(at).stddev > loosest(at, bulk);
  }

  [[nodiscard]] T heaviest() const { return 1 / degrees_.value_or(least_tail_degrees); }

  [[nodiscard]] StudentClimb<T> climb_from(const Iterate<T>& start) {
    // At ν = 1, this σ gives a 95% interval of 2.5 standard deviations.
    const T least_log_variance = least_stddev_ > 0 ? 2 * std::log(least_stddev_ / 5) : -infinity;
    StudentClimb<T> climb{&rows_,
                          start,
                          {heaviest(), 2 * std::log(rows_.robust_scale(start))},
                          {1 / degrees_.value_or(most_tail_degrees), least_log_variance},
                          {heaviest(), infinity}};
    climb.noise.log_variance = std::max(climb.noise.log_variance, least_log_variance);
    climb.run(coarse);
    log_evidence_ = std::max(log_evidence_, climb.rough_evidence);
    return climb;
  }

  /// Gives no weight to the residuals beyond the bulk, and holds σ, as in an MM-estimate.
  [[nodiscard]] StudentClimb<T> climb_within(const Bulk<T>& bulk, const Iterate<T>& start,
                                             T inverse_degrees) const {
    const StudentNoise<T> noise{inverse_degrees, 2 * std::log(bulk.stddev)};
    StudentClimb<T> held{&rows_, start, noise, noise, noise, bulk.limit};
    held.run(coarse);
    return held;
  }

  /// The rows off the commonest value are all that shows the signal, so they keep their weight.
  /// Only those that are wild among them lose it.
  [[nodiscard]] StudentClimb<T> fit_discrete(const Ties<T>& ties) const {
    const Vector<T>& residuals = ties.at.residuals;
    const T limit = 3 * find_bulk(residuals, ties.others, ties.stddev, ties.stddev, T{0}).limit;
    const auto from = [&](const Iterate<T>& at) {
      const Inliers<T> tame(at.residuals, rows_.counts(), limit);
      const T variance = tame.squares / std::max(tame.count - at.prior.parameters, T{1});
      const T stddev = std::max(std::sqrt(variance), ties.stddev / count());
      return climb_within({stddev, limit}, at, 1 / degrees_.value_or(most_tail_degrees));
    };
    Iterate<T> start = ties.at;
    start.prior = rows_.problem().plain;
    return from(from(start).at);
  }

  static T score(const StudentClimb<T>& climb) {
    return climb.rough_evidence - climb.cost_of_tails();
  }

  /// A sharp feature of the signal looks wild from the robust start, but not from the plain fit.
  void try_least_squares(StudentClimb<T>& best, const Bulk<T>& bulk) {
    Iterate<T> plain{Vector<T>::Zero(rows_.features()), rows_.targets(), rows_.problem().plain};
    rows_.read(plain, Vector<T>::Ones(plain.residuals.size()));
    rows_.step(plain);
    if (rows_.robust_scale(plain) > 4 * loosest(plain, bulk)) return;
    StudentClimb<T> other = climb_from(plain);
    if (score(other) > score(best) && !is_loose(other.at, bulk)) {
      best = std::move(other);
    }
  }

  /// Whether many rows lie well clear of the bulk. Cauchy noise puts 5% there.
  [[nodiscard]] bool has_many_wild(const Iterate<T>& at, const Bulk<T>& bulk) const {
    const T tame = Inliers<T>(at.residuals, rows_.counts(), 2 * bulk.limit).count;
    // With fewer spare rows, a bulk is often tight by chance.
    if (tame < at.prior.parameters + least_spare_rows) return false;
    return 1 - tame / count() > std::max(T{0.15}, heaviest() / (1 + heaviest()) / 3);
  }

  /// As the share of wild rows nears 1 / (ν + 1), σ grows to take them in, and their pull with it.
  /// If that has spoilt the fit, they get no weight.
  void try_rejection(StudentClimb<T>& best, const Iterate<T>& start, const Bulk<T>& bulk) {
    if (!has_many_wild(start, bulk)) return;
    StudentClimb<T> held = climb_within(bulk, start, heaviest());
    constexpr T prior_cost = 3;  // one data set in twenty has a group of wild rows
    const T evidence = held.rough_evidence - prior_cost;
    if (evidence < rows_.problem().plain.log_evidence) return;
    const Bulk<T> kept = bulk_of(held.at);
    const Vector<T> shifts = (best.at.residuals - held.at.residuals) / kept.stddev;
    const T shift =
        rows_.sum((held.at.residuals.array().abs() > kept.limit).select(T{0}, shifts.cwiseAbs2()));
    // A fit's own error has this measure γ on average.
    const bool is_pulled = shift > held.at.prior.parameters / 2;
    const bool is_swollen = best.noise.scale() > T{1.5} * loosest(held.at, kept);
    // Light tails and a tight bulk show that the signal explains those rows after all.
    const bool is_explained =
        best.noise.inverse_degrees < heaviest() / 2 && !is_loose(best.at, kept);
    if (!has_many_wild(held.at, kept) || is_explained) return;
    log_evidence_ = std::max(log_evidence_, evidence);
    if (is_pulled || is_swollen) best = std::move(held);
  }

  [[nodiscard]] TailEstimate<T> report_plain() const {
    const UsedRows<T>& used = rows_.rows();
    TailEstimate<T> estimate{degrees_.value_or(most_tail_degrees),
                             rows_.problem().plain.log_evidence};
    estimate.row_weights = Vector<T>::Zero(used.given_rows());
    for (Index i = 0; i < used.rows(); ++i) estimate.row_weights(used.given_row(i)) = 1;
    return estimate;
  }

  [[nodiscard]] TailEstimate<T> report(const StudentClimb<T>& best) const {
    const UsedRows<T>& used = rows_.rows();
    const Iterate<T>& at = best.at;
    TailEstimate<T> estimate{degrees_.value_or(1 / best.noise.inverse_degrees),
                             best.log_evidence(true)};
    // The highest maximum holds most of the evidence, also where another is reported.
    if (log_evidence_ > std::max(estimate.log_evidence, best.rough_evidence) + 1) {
      estimate.log_evidence = log_evidence_;
    }
    // 1 / ν lies in [0, 1], and a row's information on it is about 1.
    if (!degrees_) {
      estimate.log_occam_factor =
          std::min(log_two_pi<T> - std::log(count()), T{0}) / 2 - best.cost_of_tails();
    }
    const T limit = is_discrete_ ? best.cutoff : bulk_of(at).limit;
    const Vector<T> weights = is_discrete_ ? best.row_weights() : best.noise.weights(at.residuals);
    estimate.row_weights = Vector<T>::Zero(used.given_rows());
    for (Index i = 0; i < used.rows(); ++i) {
      estimate.row_weights(used.given_row(i)) = weights(i);
      if (std::abs(at.residuals(i)) > limit) estimate.outliers.push_back(used.given_row(i));
    }
    // A row tells ν / (ν + 3) as much of σ as a Gaussian one would.
    const T tau = best.noise.inverse_degrees;
    const T degrees = at.prior.degrees_of_freedom;
    estimate.discount = degrees - std::max(degrees / (1 + 3 * tau), std::min(degrees, T{3}));
    if (!best.converged) estimate.status = FitStatus::not_converged;
    if (is_exact_ && !is_noise_free(at.prior.status)) estimate.status = FitStatus::exact_fit;
    return estimate;
  }

  Reweighting<T> rows_;
  std::optional<T> degrees_;
  T least_stddev_ = 0;
  T log_evidence_ = -infinity;
  bool is_exact_ = false;
  bool is_discrete_ = false;
};

template <Real T>
TailEstimate<T> tune_tails(WeightedFits<T>& fits, std::optional<T> degrees) {
  return TailSearch<T>(fits, degrees).run();
}

}  // namespace blr::detail
