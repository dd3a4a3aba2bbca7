#pragma once

// How much noise a prediction holds, in units of σ²: 1 / w for a row of precision w, and 0 for the
// function. It is one number, or a vector with one for each row.

#include <cmath>
#include <concepts>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/distributions/gaussian_view.hpp"
#include "blr/models/precision_weight.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Shares, class T>
concept NoiseShares = std::same_as<Shares, T> || std::same_as<Shares, Vector<T>>;

template <Real T>
MaybeFault check_precision(const char* subject, T precision) {
  if (!std::isfinite(precision)) {
    return Fault{Status::not_finite, subject, precision,
                 "it must be finite; for the value without noise, call latent"};
  }
  return check_positive(subject, precision);
}

template <Real T, class W>
auto noise_shares(const char* function, const PrecisionWeight<W>& weights) {
  if constexpr (Number<W>) {
    require(function, check_precision("the weight", static_cast<T>(weights.value)));
    return 1 / static_cast<T>(weights.value);
  } else {
    require(function, check_is_vector("the weight", weights.value));
    Vector<T> shares(as_eigen(weights.value).size());
    copy_vector(weights.value, shares.data());
    require(function, check_each("weight", shares, check_precision<T>));
    for (T& share : shares) share = 1 / share;
    return shares;
  }
}

template <class Shares>
MaybeFault check_share_count([[maybe_unused]] const Shares& shares, [[maybe_unused]] Index rows) {
  if constexpr (Real<Shares>) {
    return std::nullopt;
  } else {
    return check_size("the number of weights", shares.size(),
                      "it must equal the number of inputs in X,", rows);
  }
}

/// What every row has. `add_noise` adds the rest.
template <Real T, NoiseShares<T> Shares>
T common_share([[maybe_unused]] const Shares& shares) {
  if constexpr (Real<Shares>) return shares;
  return 0;
}

template <Real Scalar>
MaybeFault add_noise(BatchMoments<Scalar>& moments, Index targets,
                     const Vector<Wide<Scalar>>& shares) {
  for (Index k = 0; k < targets; ++k) {
    Vector<Scalar>& sums = moments.squared_scales(k);
    sums += (moments.scale(k) * shares).template cast<Scalar>();
    if (!sums.allFinite()) return result_overflow;
  }
  return std::nullopt;
}

template <class Shares>
bool has_noise([[maybe_unused]] const Shares& shares) {
  if constexpr (Real<Shares>) return shares > 0;
  return true;
}

}  // namespace blr::detail
