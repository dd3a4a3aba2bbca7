#pragma once

// The kinds of noise whose parameters `fit` tunes.

#include <concepts>
#include <initializer_list>
#include <optional>
#include <utility>

#include "blr/core/containers.hpp"
#include "blr/state/noise.hpp"
#include "blr/tuning/noise/time_gaps.hpp"

namespace blr::inline BLR_ABI {

/// The noise of two rows has the correlation ρ^|Δt|.
struct AutocorrelatedNoise {
  std::optional<detail::TimeGaps> times{};  ///< without them, row i is at time i
};

/// Each row's noise is σ times a Student-t variate with ν degrees of freedom.
struct StudentTNoise {
  std::optional<long double> tail_degrees{};  ///< ν, unless it is to be tuned
};

namespace detail {

template <class Noise>
concept TunedNoise = std::same_as<Noise, AutocorrelatedNoise> || std::same_as<Noise, StudentTNoise>;

}  // namespace detail

namespace noise {

[[nodiscard]] inline AutocorrelatedNoise autocorrelated() { return {}; }

/// A time for each row, in any unit. They must be finite and strictly increasing.
template <Numbers Times = std::initializer_list<double>>
[[nodiscard]] AutocorrelatedNoise autocorrelated(const Times& times) {
  return {detail::gaps_between("noise::autocorrelated", times)};
}

[[nodiscard]] inline StudentTNoise student_t() { return {}; }

/// ν must be positive and finite.
template <Number Value>
[[nodiscard]] StudentTNoise student_t(Value nu) {
  return {detail::positive("noise::student_t", "the number of degrees of freedom", nu)};
}

}  // namespace noise
}  // namespace blr
