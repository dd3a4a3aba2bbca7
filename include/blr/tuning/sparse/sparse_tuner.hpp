#pragma once

// The rule of ridge/shared_prior.hpp on a sparse system. Its columns are the slots, so features
// never seen cost nothing. Every trial shares one symbolic step.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "blr/state/sparse/sparse_state.hpp"
#include "blr/tuning/ridge/scaling_choice.hpp"
#include "blr/tuning/sparse/row_facts.hpp"
#include "blr/tuning/sparse/sampled_search.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct SparseTuning {
  std::shared_ptr<SparsePosterior<T>> posterior;
  FitStatus status;
  T ratio;
  T freedom;
  T discount;
  T log_evidence;
  T noise_variance;
  bool is_in_range = true;
  bool standardized = false;
};

template <Real Scalar, Real T = Wide<Scalar>>
class SparseTuner {
 public:
  static constexpr const char* function = "fit_sparse";

  /// `features` has a flag for each slot after the intercept.
  SparseTuner(const SparsePosterior<T>& rows, const RowCounts<T>& counts,
              const FeatureTraits& features, std::optional<T> known_noise, bool evidence_maximum)
      : rows_(rows),
        first_(features.intercepts),
        formula_{counts.effective_count() - static_cast<T>(first_), counts.log_weight_sum() / 2},
        max_rank_(rank_allowed_by(counts, first_)),
        known_noise_(known_noise),
        evidence_maximum_(evidence_maximum),
        by_feature_(rows.system().size() - first_) {
    constexpr T epsilon = epsilon_v<Scalar>;
    const SlotLengths<T> lengths(rows.system());
    const Index slopes = by_feature_.size();
    const T total_weight = features.total_weight(counts, lengths.total_weight);
    const RoundingLevel<T> level(counts, slopes, total_weight);
    columns_ = {lengths.centred.head(slopes), lengths.wholes.head(slopes), total_weight,
                level.of_features(epsilon), features.has_units};
    columns_.find_constants(function,
                            level.of_features(std::max<T>(epsilon, features.input_epsilon)),
                            features.keeps_inputs);
    const T target_length = lengths.centred(slopes);
    target_rounding_ = level.of_target(epsilon) * lengths.wholes(slopes);
    without_slopes_ = {0, first_ == 1 ? std::log(lengths.total_weight) : 0,
                       target_length > target_rounding_ ? target_length * target_length : 0};
    if (!known_noise && without_slopes_.misfit > 0) {
      const auto distinct = distinct_rows(rows.system(), counts.count(), target_rounding_);
      if (distinct) distinct_rank_ = *distinct - first_;
    }
    std::iota(by_feature_.begin(), by_feature_.end(), 0);
    std::sort(by_feature_.begin(), by_feature_.end(),
              [&](int a, int b) { return feature_of(a) < feature_of(b); });
  }

  [[nodiscard]] const ColumnSizes<T>& columns() const { return columns_; }
  [[nodiscard]] Index max_rank() const { return max_rank_; }

  SparseTuning<T> operator()(const Vector<T>& multipliers, bool /*is_last*/) const {
    const Vector<T> squares = columns_.lengths.cwiseProduct(multipliers).cwiseAbs2();
    const auto rank = static_cast<T>(std::min(columns_.varying(), distinct_rank_));
    const T unit = rank > 0 ? squares.sum() / rank : 1;
    T shortest = unit;
    for (const T square : squares) shortest = square > 0 ? std::min(shortest, square) : shortest;
    const bool is_stochastic = !rows_.is_factored();
    const auto sample = [&](T u) { return sample_at(u, std::exp(u) / unit, multipliers); };
    SampledSearch<T> search(
        {sample, formula_, known_noise_, !evidence_maximum_, rank, static_cast<T>(distinct_rank_),
         is_stochastic ? std::numeric_limits<T>::lowest() : std::log(10 * unit / shortest),
         is_stochastic});
    const auto [best, status] = choose(search, rank, unit);
    const T ratio = std::exp(best.log_ratio) / unit;
    SparseTuning<T> tuning{posterior_at(ratio, multipliers),
                           status,
                           ratio,
                           best.freedom,
                           search.is_regularized() ? formula_.rows - search.rows() : best.freedom,
                           search.log_evidence(best),
                           known_noise_.value_or(best.misfit / search.rows())};
    require(function, tuning.posterior->ask([](const SparseSolver<T>&) { return true; }));
    if (std::isnan(tuning.log_evidence + best.freedom)) raise(function, rows_.refusal());
    // As in `tune`, the residual that a few rows supply is scaled up to all of them.
    const bool is_penalty =
        status == FitStatus::exact_fit && !evidence_maximum_ && has_open_directions(best);
    const T suppliers = is_penalty ? best.freedom : search.rows();
    if (suppliers < formula_.rows) {
      add_squares(tuning, best.misfit * (formula_.rows / suppliers - 1));
    }
    tuning.is_in_range = !check_ratio(ratio, known_noise_.value_or(1)) &&
                         std::isnormal(static_cast<Scalar>(ratio * tuning.noise_variance));
    return tuning;
  }

 private:
  [[nodiscard]] int feature_of(Index slope) const {
    return rows_.system().slots()[first_ + slope].feature;
  }

  [[nodiscard]] bool has_open_directions(const RatioSample<T>& best) const {
    return best.freedom + T{0.5} < static_cast<T>(rows_.system().prior().size() - first_);
  }

  /// A row with no features adds to the residual alone.
  static void add_squares(SparseTuning<T>& tuning, T squares) {
    SparseBatch<T> row;
    row.end_row();
    row.targets.push_back(std::sqrt(squares));
    row.weights.push_back(1);
    tuning.posterior->append(std::move(row));
  }

  [[nodiscard]] std::shared_ptr<SparsePosterior<T>> posterior_at(
      T ratio, const Vector<T>& multipliers) const {
    const Vector<T> ratios = columns_.slope_ratios(ratio, multipliers);
    const auto prior = std::make_shared<SparsePrior<T>>();
    prior->add(first_, 0);
    for (const int slope : by_feature_) {
      prior->add(feature_of(slope) - prior->size(), 1 / ratio);
      prior->add(1, 1 / ratios(slope));
    }
    prior->add(rows_.system().prior().size() - prior->size(), 1 / ratio);
    SparseSystem<T> system = rows_.system();
    system.replace_prior(prior);
    return std::make_shared<SparsePosterior<T>>(std::move(system), rows_.fill_limit(),
                                                rows_.analysis());
  }

  [[nodiscard]] RatioSample<T> sample_at(T log_ratio, T ratio, const Vector<T>& multipliers) const {
    RatioSample<T> sample{log_ratio};
    static_cast<void>(posterior_at(ratio, multipliers)->ask([&](const SparseSolver<T>& solver) {
      sample = {log_ratio, solver.log_determinant(), solver.misfit()};
      return true;
    }));
    return sample;
  }

  /// The cases of `choose_ratio`.
  [[nodiscard]] std::pair<RatioSample<T>, FitStatus> choose(SampledSearch<T>& search, T rank,
                                                            T unit) const {
    const auto at = [&](T t) {
      RatioSample<T> sample = without_slopes_;
      sample.log_ratio = std::log(t);
      return t > 0 && rank > 0 ? search.refined_at(std::log(t)) : sample;
    };
    const bool is_constant = without_slopes_.misfit == 0;
    const T rows = evidence_maximum_ ? 0 : formula_.rows;
    const T unit_ratio = rows * unit / columns_.total_weight;
    if (is_constant && (rank == 0 || !known_noise_)) {
      return {at(columns_.are_nearly_constant() ? unit_ratio : rows), FitStatus::constant_target};
    }
    if (rank == 0) return {at(unit_ratio), FitStatus::no_signal};

    const bool may_be_exact = !known_noise_ && !search.is_regularized();
    const auto peak = search.maximum(may_be_exact ? target_rounding_ * target_rounding_ : -1);
    if (peak.is_at_end) return at_end(search, peak, may_be_exact);
    const T plain = search.log_evidence(without_slopes_);
    const T gain = search.log_evidence(peak) - plain;
    const bool is_zero = evidence_maximum_ && !search.is_regularized() && gain <= 0;
    const RatioSample<T> best = is_zero ? at(0) : RatioSample<T>(peak);
    if (is_constant) return {best, FitStatus::constant_target};
    if (!evidence_maximum_ && gain < decisive_evidence && columns_.are_nearly_constant()) {
      return {at(unit_ratio), FitStatus::no_signal};
    }
    if (search.is_regularized()) return {best, FitStatus::interpolating};
    const bool has_signal =
        gain > 0 || (!is_zero && search.log_evidence(search.near_zero()) > plain);
    return {best, has_signal ? FitStatus::ok : FitStatus::no_signal};
  }

  /// Where the features are dependent, an exact fit stops as `largest_ratio` does, which leaves the
  /// model digits to go on with.
  [[nodiscard]] std::pair<RatioSample<T>, FitStatus> at_end(SampledSearch<T>& search,
                                                            const RatioSample<T>& last,
                                                            bool may_be_exact) const {
    if (!may_be_exact || !rows_.is_factored()) return {last, FitStatus::not_converged};
    const T limit = -2 * std::log(columns_.min_prior_root());
    const bool stops = has_open_directions(last) && last.log_ratio > limit;
    return {stops ? search.coarse(limit) : last, FitStatus::exact_fit};
  }

  const SparsePosterior<T>& rows_;
  Index first_;
  EvidenceFormula<T> formula_;
  Index max_rank_;
  Index distinct_rank_ = max_rank_;
  std::optional<T> known_noise_;
  bool evidence_maximum_;
  List<int> by_feature_;  // the slopes, in the order of their features
  ColumnSizes<T> columns_{};
  T target_rounding_ = 0;
  RatioSample<T> without_slopes_;
};

}  // namespace blr::detail
