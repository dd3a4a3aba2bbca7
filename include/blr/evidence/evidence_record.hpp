#pragma once

// A model's evidence, with what must agree before two evidences may be compared. A factor does not
// keep its targets, but it keeps their count, their weights' product, their length and, with an
// intercept, their mean.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "blr/core/error.hpp"
#include "blr/evidence/model_or_fit.hpp"
#include "blr/evidence/same_data.hpp"
#include "blr/models/bayesian_linear_regression.hpp"

namespace blr::detail {

struct EvidenceRecord {
  using Sum = Measured<long double>;

  double log_evidence = 0;
  /// Set where the Jeffreys prior meets an exact fit, whose evidence is infinite but for rounding.
  /// In that limit the fewest parameters win.
  std::optional<Index> exact_parameters{};

  std::int64_t count = 0;
  bool has_flat_intercept = false;
  bool has_jeffreys_noise = false;
  Sum log_weights{};
  Sum squares{};               ///< Σ w y², about the mean if the intercept is flat
  std::optional<Sum> total{};  ///< Σ w y, if there is an intercept

  [[nodiscard]] bool beats(const EvidenceRecord& other) const {
    constexpr Index never = std::numeric_limits<Index>::max();
    if (!exact_parameters && !other.exact_parameters) return log_evidence > other.log_evidence;
    return exact_parameters.value_or(never) < other.exact_parameters.value_or(never);
  }
};

/// The length of the target's column of the root, from row `first` down. O(D).
template <Real T>
T target_length(ConstTriangleView<T> factor, Index first) {
  const Index last = factor.size() - 1;
  T squares = factor.pivots()[last];
  for (Index i = first; i < last; ++i) {
    const T entry = factor.row(i)[last];
    if (!factor.is_exact(i)) squares += factor.pivots()[i] * entry * entry;
  }
  return std::sqrt(squares);
}

template <Real Scalar, FeatureMap Map, NoiseModel Noise>
EvidenceRecord record_of(const char* function,
                         const BayesianLinearRegression<Scalar, Map, Noise>& model) {
  using T = Wide<Scalar>;
  const auto& belief = model.belief();
  const ConstTriangleView<T> after = belief.factor().triangle();
  const ConstTriangleView<T> before = belief.prior_factor();
  const T rows = belief.factor().effective_count();
  require(function, belief.check_evidence(has_intercept<Map>));
  const T log_evidence = belief.log_evidence();
  EvidenceRecord record{.log_evidence = static_cast<double>(log_evidence),
                        .count = model.count(),
                        .has_flat_intercept = belief.flat_count() > 0,
                        .has_jeffreys_noise = belief.noise().check({}).has_value()};
  if (log_evidence == std::numeric_limits<T>::infinity()) {
    Index free = -belief.flat_count();
    for (Index i = 0; i < model.size(); ++i) free += after.is_exact(i) ? 0 : 1;
    record.exact_parameters = free;
  }
  const Measured<T> log_weights =
      measured_log_weights<Scalar>(belief.factor().log_weight_sum(), rows);
  record.log_weights = {log_weights.value, log_weights.error};

  const T whole = target_length(after, 0);
  const auto [length, error] =
      measured<Scalar>(target_length(after, belief.flat_count()), whole, rows);
  const T from_prior = target_length(before, 0);
  record.squares = {(length - from_prior) * (length + from_prior), error * (2 * length + error)};
  if (has_intercept<Map> && !after.is_exact(0)) {
    const auto total = [&](ConstTriangleView<T> factor) {
      return factor.pivots()[0] * factor.row(0)[model.size()];
    };
    record.total = {total(after) - total(before), error * std::sqrt(after.pivots()[0])};
  }
  return record;
}

template <IsFit Result>
EvidenceRecord record_of(const char* function, const Result& fitted) {
  EvidenceRecord record = record_of(function, fitted.model);
  // Rows learnt since the fit change the evidence, and the status says nothing of them.
  const bool is_current =
      record.exact_parameters || fitted.model.log_evidence() == fitted.log_evidence;
  if (is_noise_free(fitted.status) && record.has_jeffreys_noise && is_current) {
    record.exact_parameters = std::lround(fitted.effective_parameters);
  }
  return record;
}

/// The fault names no candidate; the caller adds which.
inline MaybeFault check_comparable(const EvidenceRecord& first, const EvidenceRecord& other) {
  if (other.has_flat_intercept != first.has_flat_intercept) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 "a flat intercept makes the evidence depend on the units of y, so give one to "
                 "every candidate or to none"};
  }
  if (other.has_jeffreys_noise != first.has_jeffreys_noise) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 "noise::jeffreys leaves a factor of the evidence open, so give it to every "
                 "candidate or to none"};
  }
  if (other.count != first.count) {
    return Fault{Status::size_mismatch, "the count of candidate", reported(other.count),
                 "evidences compare only on the same rows, and the first has",
                 reported(first.count)};
  }
  if (!other.log_weights.matches(first.log_weights) || !other.squares.matches(first.squares) ||
      (other.total && first.total && !other.total->matches(*first.total))) {
    return Fault{Status::size_mismatch, "candidate", std::nullopt,
                 "its targets or weights are not the first's, and evidences compare only on the "
                 "same y, in the same units"};
  }
  return std::nullopt;
}

}  // namespace blr::detail
