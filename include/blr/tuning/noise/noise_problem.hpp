#pragma once

// What a search for a kind of noise works on. It turns each trial into a factor of rows with
// independent Gaussian noise, for which the map's own method tunes the prior. Only that method
// depends on the map, so the searches are compiled once.

#include <functional>
#include <optional>
#include <variant>

#include "blr/factor/row_counts.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/panel.hpp"
#include "blr/tuning/fit_result.hpp"
#include "blr/tuning/terms/term_prior.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
struct TunedPrior {
  /// Times σ²: a dense factor, or the blocks of Terms with many levels.
  std::variant<Triangle<T>, TermPriors<T>> precision;
  T log_evidence;
  T noise_variance;
  T parameters;  ///< γ, with the intercept
  T degrees_of_freedom;
  T flat_count;
  bool standardized;
  FitStatus status;
};

template <Real T>
struct NoiseSetting {
  RowCounts<T> row_counts;
  TunedPrior<T> plain;  ///< for independent Gaussian noise
  bool has_intercept;
  bool weights_are_counts;
  bool evidence_maximum;
  T epsilon;  ///< of the data's scalar

  [[nodiscard]] T count() const { return row_counts.effective_count(); }
};

template <Real T>
struct NoiseProblem : NoiseSetting<T> {
  const RowSource<T>& rows;
  ConstTriangleView<T> plain_factor;  ///< of the rows as they are

  /// The last call makes the model of the result. The choice of scaling makes the evidence jump,
  /// so a search that closes in on a maximum must hold it with `standardize`.
  std::function<TunedPrior<T>(ConstTriangleView<T> factor, const RowCounts<T>& counts,
                              std::optional<bool> standardize)>
      tune;

  [[nodiscard]] Index size() const { return plain_factor.size(); }
};

}  // namespace blr::detail
