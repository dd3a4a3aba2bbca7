#pragma once

// What iteratively reweighted least squares needs of a model: its residuals, and its fit to the
// same features with other targets and weights.

#include <optional>

#include "blr/tuning/noise/noise_problem.hpp"
#include "blr/tuning/noise/used_rows.hpp"

namespace blr::inline BLR_ABI::detail {

/// One point of the iteration. The coefficients are for features whose origin the fits choose, and
/// the residuals are scaled to equal noise.
template <Real T>
struct Iterate {
  Vector<T> coefficients;
  Vector<T> residuals;
  TunedPrior<T> prior;
};

template <Real T>
class WeightedFits {
 public:
  [[nodiscard]] virtual const NoiseSetting<T>& setting() const = 0;
  [[nodiscard]] virtual const UsedRows<T>& rows() const = 0;

  /// Of each feature's column.
  [[nodiscard]] virtual Vector<T> lengths() const = 0;
  [[nodiscard]] virtual Vector<T> residuals(const Vector<T>& coefficients) const = 0;

  /// θᵀA0θ, the prior's part of the sum of squares.
  [[nodiscard]] virtual T penalty(const Iterate<T>& at) const = 0;

  /// Reads working rows, for the calls below. Their targets lie `offsets` above the fit.
  virtual void read(const Iterate<T>& at, const Vector<T>& offsets, const Vector<T>& weights) = 0;

  /// Their least sum of squares, with no prior.
  [[nodiscard]] virtual T misfit() const = 0;

  /// Tunes the prior as if they had this misfit. The last call makes the model of the result.
  [[nodiscard]] virtual TunedPrior<T> tune(T misfit, std::optional<bool> standardize) = 0;

  [[nodiscard]] virtual Vector<T> posterior_mean(const TunedPrior<T>& prior) const = 0;

  /// The posterior variance of each row's fitted value, over σ². Empty if that costs too much.
  [[nodiscard]] virtual Vector<T> fitted_variances(const TunedPrior<T>& prior) const = 0;

 protected:
  ~WeightedFits() = default;
};

}  // namespace blr::detail
