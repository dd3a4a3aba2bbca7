#pragma once

// Which of several models explains the same targets best: p(model | y) ∝ p(y | model) p(model).
//
//   auto comparison = blr::compare_models(line, parabola, fitted);
//   double odds = comparison.probabilities(0) / comparison.probabilities(1);

#include <algorithm>
#include <cmath>
#include <concepts>
#include <initializer_list>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/tuning/evidence_record.hpp"
#include "blr/tuning/fit.hpp"

namespace blr::inline BLR_ABI {

/// Each vector has an entry for each candidate, in the order given.
struct ModelComparison {
  Vector<double> log_evidence;   ///< infinite for an exact fit with unknown noise
  Vector<double> probabilities;  ///< given y; they sum to 1
  Index best;                    ///< the most probable candidate, or the first of equals
};

/// What `compare_maps` returns.
template <ModelOrFit Result>
struct MapComparison : ModelComparison {
  std::vector<Result> fits;

  [[nodiscard]] const Result& best_fit() const& { return fits[static_cast<std::size_t>(best)]; }
  [[nodiscard]] Result best_fit() && { return std::move(fits[static_cast<std::size_t>(best)]); }
};

namespace detail {

template <class Candidates>
concept ModelRange = std::ranges::sized_range<const Candidates> &&
    ModelOrFit<std::ranges::range_value_t<const Candidates>>;

/// The model of an exact fit has no status, but is known by having the very same evidence.
inline void share_exactness(std::vector<EvidenceRecord>& records) {
  for (const EvidenceRecord& exact : records) {
    if (!exact.exact_parameters) continue;
    for (EvidenceRecord& other : records) {
      if (!other.exact_parameters && other.log_evidence == exact.log_evidence) {
        other.exact_parameters = exact.exact_parameters;
      }
    }
  }
}

inline ModelComparison compare_records(const char* function, std::vector<EvidenceRecord> records,
                                       const Vector<double>& prior) {
  const Index count = std::ssize(records);
  require(function,
          check_count("the number of candidates", count, 1, std::numeric_limits<Index>::max()));
  require(function, check_size("the number of prior probabilities", prior.size(),
                               "it must equal the number of candidates,", count));
  require(function, check_each("prior probability", prior, check_positive<double>));
  share_exactness(records);
  const EvidenceRecord* leader = records.data();
  for (Index i = 0; const EvidenceRecord& record : records) {
    if (const MaybeFault fault = check_comparable(records.front(), record)) {
      raise(function, fault->at(i));
    }
    if (record.beats(*leader)) leader = &record;
    ++i;
  }

  ModelComparison result{Vector<double>(count), Vector<double>(count), 0};
  Vector<double> scores = prior.array().log();
  for (Index i = 0; const EvidenceRecord& record : records) {
    result.log_evidence(i) =
        record.exact_parameters ? std::numeric_limits<double>::infinity() : record.log_evidence;
    if (!leader->exact_parameters) {
      scores(i) += record.log_evidence - leader->log_evidence;
    } else if (leader->beats(record)) {
      scores(i) = -std::numeric_limits<double>::infinity();
    }
    ++i;
  }
  const double top = scores.maxCoeff(&result.best);
  result.probabilities = scores.unaryExpr([top](double score) { return std::exp(score - top); });
  result.probabilities /= result.probabilities.sum();
  return result;
}

template <ModelRange Candidates>
std::vector<EvidenceRecord> records_of(const char* function, const Candidates& candidates) {
  std::vector<EvidenceRecord> records;
  records.reserve(std::ranges::size(candidates));
  for (const auto& candidate : candidates) records.push_back(record_of(function, candidate));
  return records;
}

inline ModelComparison compare_as_equals(const char* function,
                                         const std::vector<EvidenceRecord>& records) {
  return compare_records(function, records, Vector<double>::Ones(std::ssize(records)));
}

template <class Maps, class... Arguments>
concept FitsEach = std::ranges::sized_range<Maps> &&
    requires(const std::ranges::range_value_t<Maps>& map, const Arguments&... arguments) {
  fit(map, arguments..., FitOptions());
};

template <std::ranges::sized_range Maps, class... Arguments>
auto fit_and_compare(const Maps& maps, const Arguments&... arguments) {
  using Result = decltype(fit(*std::ranges::begin(maps), arguments...));
  std::vector<Result> fits;
  fits.reserve(std::ranges::size(maps));
  for (const auto& map : maps) fits.push_back(fit(map, arguments...));
  ModelComparison comparison = compare_as_equals("compare_maps", records_of("compare_maps", fits));
  return MapComparison<Result>{std::move(comparison), std::move(fits)};
}

}  // namespace detail

/// Models or fits of any types, equally probable beforehand. O(D) each. Errors: candidates whose
/// targets or weights differ; a flat intercept, or the Jeffreys prior, in some but not all; and
/// those of `log_evidence`. A fit with tuned noise has its `log_occam_factor` added.
template <ModelOrFit... Candidates>
requires(sizeof...(Candidates) > 0) [[nodiscard]] ModelComparison
    compare_models(const Candidates&... candidates) {
  return detail::compare_as_equals("compare_models",
                                   {detail::record_of("compare_models", candidates)...});
}

/// The same for a container of them.
template <detail::ModelRange Candidates>
[[nodiscard]] ModelComparison compare_models(const Candidates& candidates) {
  return detail::compare_as_equals("compare_models",
                                   detail::records_of("compare_models", candidates));
}

/// With a positive prior probability for each. Only their ratios matter.
template <detail::ModelRange Candidates, Numbers Prior = std::initializer_list<double>>
[[nodiscard]] ModelComparison compare_models(const Candidates& candidates,
                                             const Prior& prior_probabilities) {
  constexpr const char* function = "compare_models";
  detail::require(function, detail::check_is_vector("prior probability", prior_probabilities));
  Vector<double> prior(detail::as_eigen(prior_probabilities).size());
  detail::copy_vector(prior_probabilities, prior.data());
  return detail::compare_records(function, detail::records_of(function, candidates), prior);
}

/// Calls `fit` with each map in a container and the other arguments, and compares the results.
template <class Maps, class X, class Y>
requires detail::FitsEach<Maps, X, Y>
[[nodiscard]] auto compare_maps(const Maps& maps, const X& inputs, const Y& targets,
                                FitOptions options = {}) {
  return detail::fit_and_compare(maps, inputs, targets, options);
}

template <class Maps, class X, class Y, class WeightsOrNoise>
requires detail::FitsEach<Maps, X, Y, WeightsOrNoise>
[[nodiscard]] auto compare_maps(const Maps& maps, const X& inputs, const Y& targets,
                                const WeightsOrNoise& given, FitOptions options = {}) {
  return detail::fit_and_compare(maps, inputs, targets, given, options);
}

template <class Maps, class X, class Y, detail::BatchWeights W, class Noise>
requires detail::FitsEach<Maps, X, Y, W, Noise>
[[nodiscard]] auto compare_maps(const Maps& maps, const X& inputs, const Y& targets,
                                const W& weights, const Noise& noise, FitOptions options = {}) {
  return detail::fit_and_compare(maps, inputs, targets, weights, noise, options);
}

}  // namespace blr
