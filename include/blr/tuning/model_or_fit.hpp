#pragma once

#include <concepts>

#include "blr/core/access.hpp"
#include "blr/tuning/fit_result.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class Model>
concept IsModel = requires(const Model& model) {
  model.log_evidence();
  state_of(model);
};

template <class Result>
concept IsFit = requires(const Result& result) {
  { result.model } -> IsModel;
  { result.status } -> std::convertible_to<FitStatus>;
};

}  // namespace detail

/// A model of any kind, or what `fit`, `fit_wide` or `fit_ard` returned.
template <class Candidate>
concept ModelOrFit = detail::IsModel<Candidate> || detail::IsFit<Candidate>;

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
