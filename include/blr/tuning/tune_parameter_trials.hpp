#pragma once

// What `tune_parameter` and `tune_parameters` share: the range of a parameter, and the calls of the
// user's function, of which the best is kept.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/tuning/evidence_record.hpp"

namespace blr::inline BLR_ABI {

struct TuneOptions {
  /// The first scan's points for each parameter, from 3 to a million. A maximum narrower than their
  /// spacing may be missed, which matters for a period or a frequency.
  Index grid_points = 25;
};

/// A model or a fit, which counts by its log evidence, or a plain score. Higher is better, and a
/// score of NaN or -∞ rules its parameters out.
template <class Result>
concept Scored = ModelOrFit<Result> || Number<Result>;

namespace detail {

inline MaybeFault check_options(const TuneOptions& options) {
  return check_count("grid_points", options.grid_points, 3, 1'000'000);
}

/// It is searched in logarithms if it is positive.
struct ParameterRange {
  double lower;
  double upper;

  /// From `lower` at 0 to `upper` at 1.
  [[nodiscard]] double at(double share) const {
    if (share == 0 || share == 1) return share == 0 ? lower : upper;
    const double inside = lower > 0 ? std::exp(std::lerp(std::log(lower), std::log(upper), share))
                                    : std::lerp(lower, upper, share);
    return std::clamp(inside, lower, upper);
  }

  /// Rounding can lift a point just inside an end above the end itself.
  [[nodiscard]] bool is_end(double parameter) const {
    constexpr double margin = 4e-5;
    return parameter <= at(margin) || parameter >= at(1 - margin);
  }
};

inline constexpr double ruled_out = -std::numeric_limits<double>::infinity();

inline std::string list_text(std::span<const double> values) {
  std::string text;
  for (const double value : values) text.append(text.empty() ? "" : ", ").append(to_text(value));
  return values.size() > 1 ? "(" + text + ")" : text;
}

template <Scored Result>
class Trials {
 public:
  struct Trial {
    std::vector<double> parameters;
    EvidenceRecord record;
  };

  explicit Trials(const char* function) : function_(function) {}

  /// Takes what the user's function returned for these parameters.
  EvidenceRecord add(std::vector<double> parameters, Result result) {
    const Trial trial{std::move(parameters), record_for(result)};
    if (!first_) first_ = trial;
    require_comparable(trial);
    if (!result_ || trial.record.beats(best_.record)) {
      result_.emplace(std::move(result));
      best_ = trial;
    }
    return trial.record;
  }

  /// It is an error if every trial so far was ruled out.
  void require_a_score() const {
    if (best_.record.log_evidence > ruled_out) return;
    raise(function_, {Status::not_finite, "every score of the scan is NaN or -inf", std::nullopt,
                      "narrow the range to where the score is finite, or raise grid_points"});
  }

  [[nodiscard]] const Trial& best() const { return best_; }
  [[nodiscard]] Result take_result() { return std::move(*result_); }

 private:
  [[nodiscard]] EvidenceRecord record_for(const Result& result) const {
    if constexpr (Number<Result>) {
      const auto score = static_cast<double>(result);
      return {.log_evidence = std::isnan(score) ? ruled_out : score};
    } else {
      return record_of(function_, result);
    }
  }

  void require_comparable(const Trial& trial) const {
    MaybeFault fault = check_comparable(first_->record, trial.record);
    if (!fault) return;
    const std::string remark = "; this candidate was made for " + list_text(trial.parameters) +
                               ", and the first for " + list_text(first_->parameters);
    fault->about = &remark;
    fault->remark = [](const void* text) { return *static_cast<const std::string*>(text); };
    raise(function_, *fault);
  }

  const char* function_;
  std::optional<Trial> first_;
  Trial best_;
  std::optional<Result> result_;
};

}  // namespace detail
}  // namespace blr
