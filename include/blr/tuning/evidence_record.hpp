#pragma once

// A model's evidence, with what must agree before two evidences may be compared. A factor does not
// keep its targets, but it keeps their count, their weights' product, their length and, with an
// intercept, their mean.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "blr/core/error.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/state/dense/multi_target_state.hpp"
#include "blr/state/wide/wide_state.hpp"
#include "blr/tuning/model_or_fit.hpp"
#include "blr/tuning/same_data.hpp"

namespace blr::inline BLR_ABI::detail {

struct EvidenceRecord {
  using Sum = Measured<long double>;

  struct TargetSums {
    Sum squares;                 ///< Σ w y², about the mean if the intercept is flat
    std::optional<Sum> total{};  ///< Σ w y, if there is an intercept

    bool operator==(const TargetSums& other) const {
      return squares.matches(other.squares) &&
             (!total || !other.total || total->matches(*other.total));
    }
  };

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
  std::vector<TargetSums> targets{};
  Index free_weights = 0;  ///< those whose prior is neither flat nor exact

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

/// The sums of a target, from the factors after and before the data.
template <Real Scalar, Real T>
EvidenceRecord::TargetSums target_sums(ConstTriangleView<T> after, ConstTriangleView<T> before,
                                       bool has_intercept, T rows) {
  const Index flat = has_intercept && before.pivots()[0] == 0 ? 1 : 0;
  const auto [length, error] =
      measured<Scalar>(target_length(after, flat), target_length(after, 0), rows);
  const T from_prior = target_length(before, 0);
  EvidenceRecord::TargetSums sums{
      {(length - from_prior) * (length + from_prior), error * (2 * length + error)}};
  if (has_intercept && !after.is_exact(0)) {
    const auto total = [](ConstTriangleView<T> factor) {
      return factor.pivots()[0] * factor.row(0)[factor.size() - 1];
    };
    sums.total = {total(after) - total(before), error * std::sqrt(after.pivots()[0])};
  }
  return sums;
}

template <Real Scalar, int Size, NoiseModel Noise>
EvidenceRecord record_of_state(const char* /*function*/,
                               const DenseState<Scalar, Size, Noise>& state, bool has_intercept) {
  using T = Wide<Scalar>;
  const ConstTriangleView<T> after = state.factor().triangle();
  const ConstTriangleView<T> before = state.prior_factor();
  const T rows = state.row_counts().effective_count();
  const T log_evidence = state.log_evidence();
  const Measured<T> log_weights =
      measured_log_weights<Scalar>(state.row_counts().log_weight_sum(), rows);
  EvidenceRecord record{
      .log_evidence = static_cast<double>(log_evidence),
      .count = state.row_counts().count(),
      .has_flat_intercept = has_intercept && before.pivots()[0] == 0,
      .has_jeffreys_noise = state.noise().check({}).has_value(),
      .flat_count = state.flat_count(),
      .flat_information = {state.null_space().log_information(before, after),
                           static_cast<T>(state.flat_count()) * std::sqrt(epsilon_v<Scalar>)},
      .log_weights = {log_weights.value, log_weights.error},
      .targets = {target_sums<Scalar, T>(after, before, has_intercept, rows)}};
  record.free_weights = -state.flat_count();
  for (Index i = 0; i < state.size(); ++i) record.free_weights += after.is_exact(i) ? 0 : 1;
  if (log_evidence == std::numeric_limits<T>::infinity()) {
    record.exact_parameters = record.free_weights;
  }
  return record;
}

template <Real Scalar, int Size, NoiseModel Noise>
bool is_fitted_exactly(const DenseState<Scalar, Size, Noise>& state) {
  const auto factor = state.factor().triangle();
  const auto residual =
      measured<Scalar>(std::sqrt(factor.pivots()[state.size()]), target_length(factor, 0),
                       state.row_counts().effective_count());
  return residual.value <= residual.error;
}

template <Real Scalar, int Size, NoiseModel Noise>
EvidenceRecord record_of_state(const char* function,
                               const MultiTargetState<Scalar, Size, Noise>& state,
                               bool has_intercept) {
  EvidenceRecord record;
  for (Index k = 0; k < state.targets(); ++k) {
    const auto target = state.target(k);
    EvidenceRecord next = record_of_state(function, target, has_intercept);
    if (next.has_jeffreys_noise && state.targets() > 1 && is_fitted_exactly(target)) {
      raise(function, Fault{Status::undetermined, "target", std::nullopt,
                            " is fitted exactly, so its unbounded evidence would hide that of the "
                            "others; leave it out, or use noise::inverse_gamma"}
                          .at(k));
    }
    if (k == 0) {
      record = std::move(next);
    } else {
      record.log_evidence += next.log_evidence;
      record.targets.push_back(next.targets.front());
    }
  }
  return record;
}

/// The inner regression saw the targets less the prior mean's prediction, which is added back here.
template <Real Scalar, NoiseModel Noise>
EvidenceRecord record_of_state(const char* function, const WideState<Scalar, Noise>& state,
                               bool /*has_intercept*/) {
  using T = Wide<Scalar>;
  const auto& [whitening, space, inner] = state;
  EvidenceRecord record = record_of_state(function, inner, whitening.has_flat_intercept);
  if (!std::isinf(whitening.ridge)) record.free_weights = (whitening.scales.array() > 0).count();
  if (record.exact_parameters) record.exact_parameters = record.free_weights;
  Vector<T> prior_mean = Vector<T>::Zero(inner.size());
  const Vector<T> whitened = whitening.mean.cwiseProduct(inverses_or_zeros(whitening.scales));
  for (Index k = 0; k < space.rank(); ++k) {
    prior_mean(whitening.intercepts() + k) = space.vectors().col(k).dot(whitened);
  }
  const auto with_guess = [&](ConstTriangleView<T> factor) {
    Triangle<T> shifted(factor);
    const Index size = prior_mean.size();
    for (Index i = 0; i < size; ++i) {
      shifted.view().row(i)[size] +=
          prior_mean(i) + factor.tail(i, size).dot(prior_mean.tail(size - i - 1));
    }
    return shifted;
  };
  record.targets = {target_sums<Scalar, T>(
      with_guess(inner.factor().triangle()).view(), with_guess(inner.prior_factor()).view(),
      whitening.has_flat_intercept, inner.row_counts().effective_count())};
  return record;
}

template <IsModel Model>
EvidenceRecord record_of(const char* function, const Model& model) {
  constexpr bool intercept = has_intercept<typename Model::MapType>;
  const auto& state = state_of(model);
  for (Index k = 0; k < state.targets(); ++k) require(function, state.check_evidence(intercept, k));
  std::optional<typename Model::ScalarType> sum;
  if (model.try_log_evidence(sum) != Status::ok) raise(function, result_overflow);
  return record_of_state(function, state, intercept);
}

/// A fit whose terms are all flat has the evidence of REML, which its model does not report. It
/// compares with that of fits with the same flat terms.
template <IsFit Result>
EvidenceRecord record_of_tuned(const char* function, const Result& fitted) {
  const auto& state = state_of(fitted.model);
  if constexpr (requires { state.flat_count(); }) {
    if (state.flat_count() == state.size() && !state.row_counts().has_forgotten()) {
      require(function, state.check_posterior());
      return record_of_state(function, state,
                             has_intercept<typename decltype(fitted.model)::MapType>);
    }
  }
  return record_of(function, fitted.model);
}

template <IsFit Result>
EvidenceRecord record_of(const char* function, const Result& fitted) {
  EvidenceRecord record = record_of_tuned(function, fitted);
  // Rows learnt since the fit change the evidence, and the status says nothing of them.
  const auto now =
      static_cast<decltype(fitted.log_evidence)>(state_of(fitted.model).log_evidence(0));
  const bool is_current = record.exact_parameters || now == fitted.log_evidence;
  if (is_noise_free(fitted.status) && record.has_jeffreys_noise && is_current) {
    record.exact_parameters = fitted.status == FitStatus::exact_fit
                                  ? std::lround(fitted.effective_parameters)
                                  : record.free_weights;
  }
  return record;
}

template <class Result>
concept HasTunedNoise = IsFit<Result> && requires(const Result& fitted) {
  { fitted.gaussian } -> IsFit;
  fitted.log_occam_factor;
};

/// Its model holds whitened or reweighted rows, so the Gaussian fit says what the data were.
template <HasTunedNoise Result>
EvidenceRecord record_of(const char* function, const Result& fitted) {
  EvidenceRecord record = record_of(function, fitted.gaussian);
  if (fitted.model.count() != record.count) {
    raise(function, {Status::size_mismatch, "the count of a fit with tuned noise",
                     reported(fitted.model.count()),
                     "its evidence is only for the rows that it was fitted to, so fit again; their "
                     "number is",
                     reported(record.count)});
  }
  record.log_evidence = static_cast<double>(fitted.log_evidence) + fitted.log_occam_factor;
  return record;
}

/// The fault names no candidate; the caller adds which.
inline MaybeFault check_comparable(const EvidenceRecord& first, const EvidenceRecord& other) {
  if (other.has_flat_intercept != first.has_flat_intercept) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 " and the first differ in having a flat intercept; it makes the evidence "
                 "depend on the units of y, so give one to every candidate or to none"};
  }
  if (other.has_jeffreys_noise != first.has_jeffreys_noise) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 " and the first differ in using noise::jeffreys; that improper prior leaves a "
                 "constant factor of the evidence arbitrary, so give it to every candidate or to "
                 "none"};
  }
  if (other.count != first.count) {
    return Fault{Status::size_mismatch, "the count of candidate", reported(other.count),
                 "evidences compare only on the same rows, and the first has",
                 reported(first.count)};
  }
  if (!other.log_weights.matches(first.log_weights) || other.targets != first.targets) {
    return Fault{Status::size_mismatch, "candidate", std::nullopt,
                 " differs from the first in its targets or weights; fit every candidate to the "
                 "same y, in the same units, and pass a fit with tuned noise whole, not its model"};
  }
  if (other.flat_count != first.flat_count ||
      !other.flat_information.matches(first.flat_information)) {
    return Fault{Status::unsupported, "candidate", std::nullopt,
                 " has a prior that is flat on other features than the first's, or in other "
                 "units; give every candidate the same unpenalised part"};
  }
  return std::nullopt;
}

}  // namespace blr::detail
