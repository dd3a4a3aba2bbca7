#pragma once

// Several continuous parameters, such as a length scale for each input, chosen by evidence or by a
// score. A scan of the box picks a few starts, and `maximise` climbs from each.
//
//   auto tuned = blr::tune_parameters({0.1, 0.1}, {10, 10}, [&](const Eigen::VectorXd& scales) {
//     return blr::fit(map, X * scales.cwiseInverse().asDiagonal(), y);
//   });

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/features/parameters.hpp"
#include "blr/tuning/maximise.hpp"
#include "blr/tuning/tune_parameter_trials.hpp"

namespace blr::inline BLR_ABI {

/// What `tune_parameters` returns.
template <Scored Result>
struct TunedParameters {
  Vector<double> parameters;
  double log_evidence;  ///< or the plain score
  Result best;          ///< what the callable returned for `parameters`
  bool at_boundary;     ///< some parameter is at an end of its range
  bool converged;       ///< false if the best climb used up its steps
};

namespace detail {

/// Finds the highest of the local maxima that it can see in a cube.
template <Real T>
class CubeSearch {
 public:
  /// A tenth of a range is the modest change that `maximise` takes for its unit.
  static constexpr T side = 10;

  CubeSearch(std::function<T(const Vector<T>&)> value, Index size)
      : objective_{std::move(value)},
        box_{Vector<T>::Zero(size), Vector<T>::Constant(size, side)} {}

  /// The diagonal, where like parameters are equal, and then Roberts' low-discrepancy sequence.
  void scan(Index grid_points) {
    const Index size = box_.lower.size();
    T root = 2;  // of x^(size + 1) = x + 1
    for (int i = 0; i < 64; ++i) root = std::pow(1 + root, 1 / static_cast<T>(size + 1));
    Vector<T> point(size);
    for (Index i = 0; i < grid_points * size; ++i) {
      T stride = 1;
      for (T& place : point) {
        stride /= root;
        place = side * (i < grid_points ? static_cast<T>(i) / static_cast<T>(grid_points - 1)
                                        : std::fmod(static_cast<T>(i) * stride, T{1}));
      }
      const T value = objective_.value(point);
      if (value > ruled_out) scan_.push_back({point, value});
    }
    std::stable_sort(scan_.begin(), scan_.end(),
                     [](const auto& a, const auto& b) { return a.value > b.value; });
  }

  /// After a scan with a score. Returns whether the best climb converged.
  bool climb() {
    best_ = scan_.front();
    // A score may have any units, so only the scan can say what gain is negligible.
    const T spread = best_.value - scan_[scan_.size() / 4].value;
    box_.tolerance = std::max(static_cast<T>(1e-12) * spread, static_cast<T>(1e-290));
    for (std::size_t i = 0, starts = 0; i < scan_.size() && starts < most_starts; ++i) {
      if (!is_new(scan_[i].point)) continue;
      climb_from(scan_[i].point);
      ++starts;
    }
    for (Index round = 0; round <= box_.lower.size(); ++round) {
      if (!leave_plateau()) break;
    }
    return best_.converged || std::isinf(best_.value);
  }

 private:
  static constexpr std::size_t most_starts = 4;
  static constexpr int axis_sections = 10;

  [[nodiscard]] bool is_new(const Vector<T>& point) const {
    return std::all_of(visited_.begin(), visited_.end(), [&](const Vector<T>& other) {
      return (point - other).cwiseAbs().maxCoeff() > side / 5;
    });
  }

  void climb_from(const Vector<T>& start) {
    if (std::isinf(best_.value)) return;
    Maximum<T> top = maximise(objective_, start, box_);
    visited_.push_back(start);
    visited_.push_back(top.point);
    if (top.value >= best_.value) best_ = std::move(top);
  }

  // A parameter can stall where it has no effect, as a length scale does far above the inputs'
  // range. So each is scanned alone from the best point, and any gain starts another climb.
  bool leave_plateau() {
    Maximum<T> top = best_;
    for (Index j = 0; j < top.point.size(); ++j) {
      Vector<T> point = top.point;
      for (int section = 0; section <= axis_sections; ++section) {
        point(j) = side * static_cast<T>(section) / axis_sections;
        const T value = objective_.value(point);
        if (value > top.value) top = {point, value};
      }
    }
    if (!(top.value > best_.value + box_.tolerance)) return false;
    climb_from(top.point);
    return true;
  }

  Objective<T> objective_;
  SearchBox<T> box_;
  std::vector<Maximum<T>> scan_;  // the best first
  std::vector<Vector<T>> visited_;
  Maximum<T> best_{};
};

template <Numbers Lower, Numbers Upper>
std::vector<ParameterRange> ranges_of(const char* function, const Lower& lower, const Upper& upper,
                                      const TuneOptions& options) {
  require(function, check_is_vector("lower", lower));
  require(function, check_is_vector("upper", upper));
  const Index size = as_eigen(lower).size();
  require(function, check_size("the number of upper ends", as_eigen(upper).size(),
                               "it must equal the number of lower ends,", size));
  require(function, check_count("the number of parameters", size, 1, 1000));
  require(function, check_options(options));
  require(function, check_count("grid_points × parameters²",
                                options.grid_points * std::int64_t{size} * size, 1, 100'000'000));
  Matrix<double> ends(size, 2);
  copy_vector(lower, &ends(0, 0));
  copy_vector(upper, &ends(0, 1));
  std::vector<ParameterRange> ranges;
  for (Index j = 0; j < size; ++j) {
    if (const MaybeFault fault = check_interval(ends(j, 0), ends(j, 1))) {
      raise(function, fault->at(j));
    }
    ranges.push_back({ends(j, 0), ends(j, 1)});
  }
  return ranges;
}

/// A generic lambda gets the Eigen vector.
template <class Make>
using ParametersFor = std::conditional_t<std::invocable<Make&, const Vector<double>&>,
                                         Vector<double>, std::vector<double>>;

template <Numbers Copy>
Copy copy_of(const std::vector<double>& values) {
  Copy copy(static_cast<decltype(copy.size())>(values.size()));
  std::copy(values.begin(), values.end(), copy.begin());
  return copy;
}

}  // namespace detail

/// Maximises `make(parameters)`, a plain score or the evidence of a model or a fit, in the box from
/// `lower` to `upper`. `make` takes an Eigen vector or a std::vector of doubles, and should be
/// smooth in them. A parameter whose lower end is positive is searched in logarithms. It takes some
/// 200 calls for each parameter. Errors: those of `tune_parameter`; ends of unequal sizes; more
/// than 1,000 parameters.
template <Numbers Lower = std::initializer_list<double>,
          Numbers Upper = std::initializer_list<double>, class Make,
          Scored Result =
              std::remove_cvref_t<std::invoke_result_t<Make&, const detail::ParametersFor<Make>&>>>
[[nodiscard]] TunedParameters<Result> tune_parameters(const Lower& lower, const Upper& upper,
                                                      Make make, TuneOptions options = {}) {
  constexpr const char* function = "tune_parameters";
  using Search = detail::CubeSearch<decltype(TunedParameters<Result>::log_evidence)>;
  const auto ranges = detail::ranges_of(function, lower, upper, options);
  detail::Trials<Result> trials(function);
  const auto measure = [&](const auto& point) {
    std::vector<double> parameters;
    parameters.reserve(ranges.size());
    for (Index j = 0; const auto& range : ranges) {
      parameters.push_back(range.at(point(j++) / Search::side));
    }
    const auto given = detail::copy_of<detail::ParametersFor<Make>>(parameters);
    const detail::EvidenceRecord record = trials.add(std::move(parameters), make(given));
    return record.exact_parameters ? std::numeric_limits<double>::infinity() : record.log_evidence;
  };
  Search search(measure, std::ssize(ranges));
  search.scan(options.grid_points);
  trials.require_a_score();
  const bool converged = search.climb();

  const auto& [parameters, record] = trials.best();
  bool at_boundary = false;
  for (std::size_t j = 0; j < ranges.size(); ++j) at_boundary |= ranges[j].is_end(parameters[j]);
  return {detail::copy_of<Vector<double>>(parameters), record.log_evidence, trials.take_result(),
          at_boundary, converged};
}

}  // namespace blr
