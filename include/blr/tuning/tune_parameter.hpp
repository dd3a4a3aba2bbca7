#pragma once

// One continuous parameter, such as a basis function's width, chosen by evidence.
//
//   auto tuned = blr::tune_parameter(0.01, 10.0, [&](double width) {
//     return blr::fit(blr::GaussianBasis<>(centres, width), x, y);
//   });

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numbers>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/features/parameters.hpp"
#include "blr/tuning/evidence_record.hpp"

namespace blr::inline BLR_ABI {

struct TuneOptions {
  /// The first scan's points, from 3 to a million. A maximum narrower than their spacing may be
  /// missed, which matters for a period or a frequency.
  Index grid_points = 25;
};

struct ParameterPoint {
  double parameter;
  double log_evidence;
};

/// What `tune_parameter` returns.
template <ModelOrFit Result>
struct TunedParameter {
  double parameter;
  double log_evidence;
  Result best;                        ///< what the callable returned for `parameter`
  bool at_boundary;                   ///< the best is an end of the range, so try a wider one
  std::vector<ParameterPoint> curve;  ///< every point tried, in ascending order
};

namespace detail {

/// Golden-section search between two places, which calls `measure` at each place that it tries.
/// It ends where a smooth maximum is flat to within rounding.
template <std::invocable<double> Measure>
void refine_by_sections(double low, double high, const Measure& measure) {
  constexpr int sections = 28;
  constexpr double golden = std::numbers::phi - 1;
  double inner = low + golden * (high - low);
  EvidenceRecord at_inner = measure(inner);
  // `inner` is always nearer to `high`, which need not be the larger end.
  for (int section = 0; section < sections; ++section) {
    const double next = low + golden * (inner - low);
    if (const EvidenceRecord at_next = measure(next); at_next.beats(at_inner)) {
      high = std::exchange(inner, next);
      at_inner = at_next;
    } else {
      low = std::exchange(high, next);
    }
  }
}

/// The highest local maxima of a scan.
inline std::vector<std::size_t> highest_peaks(const std::vector<EvidenceRecord>& scan) {
  constexpr std::size_t most = 3;
  std::vector<std::size_t> peaks;
  for (std::size_t i = 0; i < scan.size(); ++i) {
    const bool rises = i == 0 || scan[i].beats(scan[i - 1]);
    if (rises && (i + 1 == scan.size() || !scan[i + 1].beats(scan[i]))) peaks.push_back(i);
  }
  std::sort(peaks.begin(), peaks.end(), [&](std::size_t a, std::size_t b) {
    return scan[a].beats(scan[b]) || (a < b && !scan[b].beats(scan[a]));
  });
  peaks.resize(std::min(peaks.size(), most));
  return peaks;
}

}  // namespace detail

/// Maximises the evidence of `make(parameter)`, a model or a fit, from `lower` to `upper`. It scans
/// a grid, in logarithms if `lower` is positive, and refines up to three peaks with 29 calls each.
/// Errors: a range that is empty or not finite, and those of `make` and of `compare_models`.
template <std::invocable<double> Make,
          ModelOrFit Result = std::remove_cvref_t<std::invoke_result_t<Make&, double>>>
[[nodiscard]] TunedParameter<Result> tune_parameter(double lower, double upper, Make make,
                                                    TuneOptions options = {}) {
  constexpr const char* function = "tune_parameter";
  detail::require(function, detail::check_interval(lower, upper));
  detail::require(function, detail::check_count("grid_points", options.grid_points, 3, 1'000'000));
  const auto last = static_cast<double>(options.grid_points - 1);
  const auto parameter_at = [&](double place) {
    if (place == 0 || place == last) return place == 0 ? lower : upper;
    const double inside = lower > 0
                              ? std::exp(std::lerp(std::log(lower), std::log(upper), place / last))
                              : std::lerp(lower, upper, place / last);
    return std::clamp(inside, lower, upper);
  };

  std::optional<Result> best;
  double best_parameter = lower;
  detail::EvidenceRecord best_record;
  std::vector<ParameterPoint> curve;
  const auto measure = [&](double place) {
    const double parameter = parameter_at(place);
    Result result = make(parameter);
    detail::EvidenceRecord record = detail::record_of(function, result);
    if (best) detail::require(function, detail::check_comparable(best_record, record));
    curve.push_back({parameter, record.log_evidence});
    if (!best || record.beats(best_record)) {
      best.emplace(std::move(result));
      best_parameter = parameter;
      best_record = record;
    }
    return record;
  };

  std::vector<detail::EvidenceRecord> scan;
  scan.reserve(static_cast<std::size_t>(options.grid_points));
  for (Index i = 0; i < options.grid_points; ++i) scan.push_back(measure(static_cast<double>(i)));
  for (const std::size_t peak : detail::highest_peaks(scan)) {
    const auto place = static_cast<double>(peak);
    detail::refine_by_sections(std::max(place - 1, 0.0), std::min(place + 1, last), measure);
  }
  std::sort(curve.begin(), curve.end(),
            [](ParameterPoint a, ParameterPoint b) { return a.parameter < b.parameter; });
  // Rounding can lift a point just inside an end above the end itself.
  constexpr double margin = 1e-3;
  const bool at_boundary =
      best_parameter <= parameter_at(margin) || best_parameter >= parameter_at(last - margin);
  return {best_parameter, best_record.log_evidence, std::move(*best), at_boundary,
          std::move(curve)};
}

}  // namespace blr
