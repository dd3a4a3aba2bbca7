#pragma once

// One continuous parameter, such as a basis function's width, chosen by evidence or by a score.
//
//   auto tuned = blr::tune_parameter(0.01, 10.0, [&](double width) {
//     return blr::fit(blr::GaussianBasis<>(centres, width), x, y);
//   });

#include <algorithm>
#include <concepts>
#include <numbers>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/features/parameters.hpp"
#include "blr/tuning/tune_parameter_trials.hpp"

namespace blr::inline BLR_ABI {

struct ParameterPoint {
  double parameter;
  double log_evidence;
};

/// What `tune_parameter` returns.
template <Scored Result>
struct TunedParameter {
  double parameter;
  double log_evidence;                ///< or the plain score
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

/// Maximises `make(parameter)`, a plain score or the evidence of a model or a fit, from `lower` to
/// `upper`. It scans a grid, in logarithms if `lower` is positive, and refines up to three peaks
/// with 29 calls each. Errors: a range that is empty or not finite; a scan whose every score is NaN
/// or -∞; and those of `make` and of `compare_models`.
template <std::invocable<double> Make,
          Scored Result = std::remove_cvref_t<std::invoke_result_t<Make&, double>>>
[[nodiscard]] TunedParameter<Result> tune_parameter(double lower, double upper, Make make,
                                                    TuneOptions options = {}) {
  constexpr const char* function = "tune_parameter";
  detail::require(function, detail::check_interval(lower, upper));
  detail::require(function, detail::check_options(options));
  const detail::ParameterRange range{lower, upper};
  const auto last = static_cast<double>(options.grid_points - 1);

  detail::Trials<Result> trials(function);
  std::vector<ParameterPoint> curve;
  const auto measure = [&](double place) {
    const double parameter = range.at(place / last);
    detail::EvidenceRecord record = trials.add({parameter}, make(parameter));
    curve.push_back({parameter, record.log_evidence});
    return record;
  };

  std::vector<detail::EvidenceRecord> scan;
  scan.reserve(static_cast<std::size_t>(options.grid_points));
  for (Index i = 0; i < options.grid_points; ++i) scan.push_back(measure(static_cast<double>(i)));
  trials.require_a_score();
  for (const std::size_t peak : detail::highest_peaks(scan)) {
    const auto place = static_cast<double>(peak);
    detail::refine_by_sections(std::max(place - 1, 0.0), std::min(place + 1, last), measure);
  }
  std::sort(curve.begin(), curve.end(),
            [](ParameterPoint a, ParameterPoint b) { return a.parameter < b.parameter; });
  const double parameter = trials.best().parameters.front();
  return {parameter, trials.best().record.log_evidence, trials.take_result(),
          range.is_end(parameter), std::move(curve)};
}

}  // namespace blr
