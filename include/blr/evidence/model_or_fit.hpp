#pragma once

#include <concepts>

#include "blr/evidence/fit_result.hpp"

namespace blr {
namespace detail {

template <class Model>
concept HasBelief = requires(const Model& model) {
  model.belief().prior_factor();
  model.feature_map();
};

template <class Result>
concept IsFit = requires(const Result& result) {
  { result.model } -> HasBelief;
  { result.status } -> std::convertible_to<FitStatus>;
};

}  // namespace detail

/// A BayesianLinearRegression, or what `fit` or `fit_ard` returned.
template <class Candidate>
concept ModelOrFit = detail::HasBelief<Candidate> || detail::IsFit<Candidate>;

namespace detail {

template <ModelOrFit Candidate>
const auto& model_of(const Candidate& candidate) {
  if constexpr (IsFit<Candidate>) {
    return candidate.model;
  } else {
    return candidate;
  }
}

}  // namespace detail
}  // namespace blr
