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
  Index flat_count = 0;
  Sum flat_information{};  ///< log det of the data's information where the prior is flat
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

/// The weights whose prior is neither flat nor exact.
template <HasBelief Model>
Index free_weights(const Model& model) {
  const auto factor = model.belief().factor().triangle();
  Index count = -model.belief().flat_count();
  for (Index i = 0; i < model.size(); ++i) count += factor.is_exact(i) ? 0 : 1;
  return count;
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
                        .has_flat_intercept = has_intercept<Map> && before.pivots()[0] == 0,
                        .has_jeffreys_noise = belief.noise().check({}).has_value()};
  if (log_evidence == std::numeric_limits<T>::infinity()) {
    record.exact_parameters = free_weights(model);
  }
  const Measured<T> log_weights =
      measured_log_weights<Scalar>(belief.factor().log_weight_sum(), rows);
  record.log_weights = {log_weights.value, log_weights.error};

  record.flat_count = belief.flat_count();
  record.flat_information = {
      belief.null_space().log_information(before, after),
      static_cast<T>(record.flat_count) * std::sqrt(std::numeric_limits<Scalar>::epsilon())};

  const T whole = target_length(after, 0);
  const auto [length, error] =
      measured<Scalar>(target_length(after, record.has_flat_intercept ? 1 : 0), whole, rows);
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
    record.exact_parameters = fitted.status == FitStatus::exact_fit
                                  ? std::lround(fitted.effective_parameters)
                                  : free_weights(fitted.model);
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
  if (other.flat_count != first.flat_count ||
      !other.flat_information.matches(first.flat_information)) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 "its prior is flat on other features than the first's, or in other units, and "
                 "evidences compare only between models with the same unpenalised part"};
  }
  return std::nullopt;
}

}  // namespace blr::detail
