#pragma once

// The search for the variances of Terms: Newton's method from a flexible start, so that a smooth
// does not settle on missing a fine signal.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/terms/flat_directions.hpp"
#include "blr/tuning/terms/objective.hpp"
#include "blr/tuning/terms/ranges.hpp"

namespace blr::inline BLR_ABI::detail {

/// For a caller that fits many similar problems.
template <Real T>
struct TermsSearch {
  Vector<T> point{};  ///< where the search starts, unless it is empty; then where it ended
  T objective = 0;    ///< its value there
};

template <Real T>
struct TermsSettings {
  const char* function;
  std::optional<T> known_noise;
  bool evidence_maximum;
  T epsilon;        ///< of the model's scalar
  T input_epsilon;  ///< of the inputs, if they are coarser
};

template <Real T>
struct TunedTerms {
  TermPriors<T> priors;
  FitStatus status = FitStatus::ok;
  T discount = 0;  ///< of the degrees of freedom
  T log_evidence = 0;
  List<T> effective_parameters{};  ///< of each term
  List<char> is_zero{};            ///< for each parameter
  TermsSearch<T> search{};
};

/// The same with its posterior, which refers to the data.
template <Real T>
struct TermsTuning : TunedTerms<T> {
  Elimination<T> solved;
};

template <Real T>
class TermsTuner {
 public:
  TermsTuner(TermsTuning<T>& tuning, const TermsSettings<T>& settings)
      : tuning_(tuning),
        settings_(settings),
        rows_(data().row_counts.effective_count()),
        ranges_(ranges_of(data(), tuning.priors, settings.epsilon)),
        flats_(find_flats()),
        objective_(tuning.solved, tuning.priors, settle_flats(), settings.known_noise) {}

  void run(const Vector<T>& warm_start) {
    objective_.freedom_weight = settings_.evidence_maximum ? 0 : 1;
    const bool is_constant = flats_.has_constant_target();
    const bool is_exact = flats_.fit_target && !tuning_.priors.shrinks_flats;
    tuning_.is_zero = List<char>(ranges_.size());
    Vector<T> point = all(&VarianceRange<T>::neutral);
    if (settings_.known_noise || !(is_constant || is_exact)) {
      point = search(warm_start);
    } else {
      tuning_.status = FitStatus::exact_fit;
      objective_.is_tuned = List<char>(ranges_.size());
    }
    if (is_constant) tuning_.status = FitStatus::constant_target;
    if (objective_.freedom_weight == 0) snap_to_zero(point);
    report(point);
  }

 private:
  // Below this, γ may be the rounding of a term that flat ones explain.
  static constexpr T least_informed = 16 * least_freedom<T>;

  [[nodiscard]] const GroupedData<T>& data() const { return tuning_.solved.data; }

  [[nodiscard]] Vector<T> all(T VarianceRange<T>::*member) const {
    Vector<T> values(ranges_.size());
    for (Index i = 0; i < ranges_.size(); ++i) values(i) = ranges_[i].*member;
    return values;
  }

  void move_to(const Vector<T>& point) {
    if (!objective_.move_to(point)) raise(settings_.function, sums_overflow);
  }

  FlatDirections<T> find_flats() {
    tuning_.priors.move_to(all(&VarianceRange<T>::start));
    return {tuning_.solved, tuning_.priors, std::max(settings_.epsilon, settings_.input_epsilon)};
  }

  EvidenceFormula<T> settle_flats() {
    auto flat = static_cast<T>(flats_.rank);
    if (!settings_.known_noise && flats_.rank > 1 && rows_ - flat < T{0.5}) {
      flats_.shrink_all(tuning_.priors);
      ranges_.push_back({0, 0, std::log(least_freedom<T>), -std::log(settings_.epsilon)});
      flat = 1;
    } else {
      flats_.close_open(tuning_.priors, 1 / flats_.typical_weight(rows_));
    }
    return {rows_ - flat, data().row_counts.log_weight_sum() / 2};
  }

  Vector<T> search(const Vector<T>& warm_start) {
    SearchBox<T> box{all(&VarianceRange<T>::lower), all(&VarianceRange<T>::upper)};
    // A gain g moves an estimate by √2g standard errors. The value's rounding grows with the rows.
    box.tolerance = std::max(static_cast<T>(1e-10L), static_cast<T>(1e-11L) * rows_);
    Vector<T> start = all(&VarianceRange<T>::start);
    if (!settings_.known_noise) check_interpolation(start, box);
    move_to(start);
    hold_uninformed(box);
    if (warm_start.size() == start.size()) start = warm_start;
    // After forgetting, the rows may count for less than their rank.
    while (objective_.interpolates && objective_.move_to(start) &&
           objective_.freedom() >= objective_.rows() && (start.array() > box.lower.array()).any()) {
      objective_.for_each_variance([&](Index i) { start(i) -= 2; });
    }
    const Objective<T> climbed{
        [this](const Vector<T>& point) { return objective_.value(point); },
        [this](const Vector<T>& /*point*/) { return objective_.derivatives(); }};
    Maximum<T> best = maximise(climbed, start, box);
    move_to(best.point);
    if (const T least = least_noise(best.point, box); least > 0) {
      objective_.add_squares(4 * objective_.rows() * least);
      best = maximise(climbed, best.point, box);
      move_to(best.point);
    }
    tuning_.status = status_at(best, box);
    return best.point;
  }

  /// An exact fit drives ratios to their limits, and σ² to 0. Their product would then understate
  /// the variances, so σ² must be at least this, which is still rounding. It is 0 for other fits.
  T least_noise(const Vector<T>& best, const SearchBox<T>& box) {
    const T rounding = settings_.epsilon * flats_.target_variance() * flats_.typical_weight(rows_);
    if (settings_.known_noise || objective_.noise_variance() > rounding) return 0;
    T least = 0;
    objective_.for_each_variance([&](Index i) {
      if (!objective_.is_tuned[i] || best(i) < box.upper(i)) return;
      least = std::max(least, objective_.traces().penalty(i) / objective_.traces().freedom(i));
    });
    return least;
  }

  void check_interpolation(const Vector<T>& start, const SearchBox<T>& box) {
    if (static_cast<T>(data().squares.size()) < rows_) return;
    Vector<T> broad = start;
    objective_.for_each_variance(
        [&](Index i) { broad(i) = std::min(broad(i) + 20, box.upper(i)); });
    move_to(broad);
    objective_.interpolates = objective_.rows() - objective_.freedom() < T{0.5};
    if (objective_.interpolates && settings_.evidence_maximum) objective_.freedom_weight = T{0.5};
  }

  /// The evidence does not depend on the variance of a term that flat ones explain. A line that is
  /// determined in one direction only is tuned as an independent intercept and slope.
  void hold_uninformed(SearchBox<T>& box) {
    const auto hold = [&](Index i) {
      objective_.is_tuned[i] = 0;
      box.lower(i) = box.upper(i) = ranges_[i].neutral;
    };
    const Vector<T>& freedom = objective_.traces().freedom;
    objective_.for_each_variance([&](Index i) {
      if (!(freedom(i) > least_informed)) hold(i);
    });
    for (const TermPrior<T>& term : tuning_.priors.terms) {
      if (!term.is_line) continue;
      const T trace = freedom(term.parameter) + freedom(term.parameter + 1);
      if (!(objective_.joint_freedom(term) > least_informed * std::max(trace, T{1}))) {
        hold(term.parameter + 2);
      }
    }
  }

  FitStatus status_at(const Maximum<T>& best, const SearchBox<T>& box) {
    if (objective_.interpolates) return FitStatus::interpolating;
    const bool is_exact = tuning_.solved.added_squares > 0 ||
                          std::sqrt(tuning_.solved.misfit()) <= flats_.target_rounding();
    if (is_exact && !settings_.known_noise) return FitStatus::exact_fit;
    if (!best.converged) return FitStatus::not_converged;
    return has_signal(best.point, box) ? FitStatus::ok : FitStatus::no_signal;
  }

  /// False if there is no flat slope, and the evidence is highest with every variance at 0.
  bool has_signal(const Vector<T>& best, const SearchBox<T>& box) {
    if (flats_.rank > 1 || best.size() == 0) return true;
    const T target_squares = data().centred(data().centred.size() - 1);
    const T total_weight = data().squares(0);
    const EvidenceFormula<T> formula{objective_.rows(), data().row_counts.log_weight_sum() / 2};
    const T gain = objective_.log_evidence() -
                   formula.with(settings_.known_noise, std::log(total_weight), target_squares);
    if (gain > static_cast<T>(1e-6L)) return true;
    Vector<T> least = best;
    objective_.for_each_variance([&](Index i) { least(i) = box.lower(i); });
    move_to(least);
    bool rises = false;
    objective_.for_each_variance(
        [&](Index i) { rises = rises || (objective_.is_tuned[i] && rises_with(i)); });
    return rises;
  }

  bool rises_with(Index i) {
    return objective_.traces().penalty(i) >
           objective_.noise_variance() * objective_.traces().freedom(i);
  }

  /// In log variances the boundary is a limit, which the search only approaches.
  void snap_to_zero(Vector<T>& point) {
    move_to(point);
    const T negligible = std::max(static_cast<T>(1e-4L), static_cast<T>(1e-9L) * rows_);
    const Vector<T> freedom = objective_.traces().freedom;
    objective_.for_each_variance([&](Index i) {
      if (objective_.is_tuned[i] && (freedom(i) > negligible || rises_with(i))) return;
      tuning_.is_zero[i] = 1;
      point(i) = ranges_[i].lower;
    });
  }

  void report(const Vector<T>& point) {
    move_to(point);
    tuning_.search = {point, objective_.value(point)};
    tuning_.log_evidence = objective_.log_evidence();
    // Features that interpolate may use up every row, but the Student-t should keep a variance.
    const T spare = objective_.rows() - (objective_.interpolates ? 3 : 0);
    tuning_.discount = std::max(std::min(objective_.freedom(), spare), T{0});
    for (const TermPrior<T>& term : tuning_.priors.terms) {
      tuning_.effective_parameters.push_back(objective_.traces().effective_parameters(term));
    }
    // An open slope may have an effect as large as the target's spread, within reason.
    const T unit = 1 / flats_.typical_weight(rows_);
    const T spread = std::clamp(flats_.target_variance() / objective_.noise_variance(), unit,
                                unit / std::sqrt(settings_.epsilon));
    if (tuning_.priors.shrinks_flats || !flats_.close_open(tuning_.priors, spread)) return;
    tuning_.priors.move_to(point);
    if (!tuning_.solved.solve(tuning_.priors)) raise(settings_.function, sums_overflow);
  }

  TermsTuning<T>& tuning_;
  TermsSettings<T> settings_;
  T rows_;
  List<VarianceRange<T>> ranges_;
  FlatDirections<T> flats_;
  TermsObjective<T> objective_;
};

template <Real T>
TermsTuning<T> tune_terms(const Terms& terms, const GroupedData<T>& data,
                          const TermsSettings<T>& settings, const Vector<T>& warm_start) {
  TermsTuning<T> tuning{{TermPriors<T>(terms, data.partition)}, Elimination<T>(data)};
  TermsTuner<T>(tuning, settings).run(warm_start);
  return tuning;
}

}  // namespace blr::detail
