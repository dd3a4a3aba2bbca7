#pragma once

#include <concepts>
#include <iosfwd>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// Where the search for hyper-parameters ended. The model is usable in every case.
enum class FitStatus {
  ok,               ///< at a maximum
  no_signal,        ///< the evidence is highest with every slope at 0
  constant_target,  ///< y does not vary (with no intercept: y is 0)
  exact_fit,        ///< the features explain y to within rounding; the noise is negligible
  interpolating,    ///< the features could fit any y, so a weak hyperprior sets the noise
  not_converged,    ///< `fit_ard` used up its steps; the model is that of the last one
};

/// The enumerator's name, such as "exact_fit".
[[nodiscard]] constexpr const char* to_string(FitStatus status) {
  switch (status) {
    case FitStatus::ok:
      return "ok";
    case FitStatus::no_signal:
      return "no_signal";
    case FitStatus::constant_target:
      return "constant_target";
    case FitStatus::exact_fit:
      return "exact_fit";
    case FitStatus::interpolating:
      return "interpolating";
    case FitStatus::not_converged:
      return "not_converged";
  }
  return "unknown";
}

/// A template, so that only a file that prints needs <ostream>.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             FitStatus status) {
  return out << to_string(status);
}

namespace detail {

constexpr bool is_noise_free(FitStatus status) {
  return status == FitStatus::exact_fit || status == FitStatus::constant_target;
}

}  // namespace detail

/// A model, and the hyper-parameters that it was built from.
template <std::copy_constructible Model, Real Scalar, std::copyable PriorVariance = Scalar>
struct FitResult {
  Model model;
  Scalar noise_variance;         ///< of a row of weight 1
  PriorVariance prior_variance;  ///< of the slopes, in their own units, not in units of σ²
  Scalar
      effective_parameters;  ///< γ: how many slopes the data determine, not counting the intercept
  Scalar log_evidence;
  FitStatus status;
};

}  // namespace blr
