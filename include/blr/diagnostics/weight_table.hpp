#pragma once

// The weights as a report shows them.
//
//   std::cout << blr::weight_table(fitted, {"intercept", "dose", "age"});

#include <cmath>
#include <concepts>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/diagnostics/selected_weights.hpp"
#include "blr/diagnostics/term_weights.hpp"
#include "blr/diagnostics/weight_rows.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/tuning/model_or_fit.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class Distribution>
concept HasMarginals = requires(const Distribution& weights) {
  weights.marginal(0);
  weights.interval(0.5).lower(0);
};

}  // namespace detail

/// Of `posterior()`, `original_weights(model)` or any joint distribution, in O(D³). The default
/// names are w0, w1 and so on. Errors: another number of names; a probability outside [0, 1].
template <detail::HasMarginals Distribution, detail::NameRange Names = std::vector<std::string>>
[[nodiscard]] auto weight_table(const Distribution& weights, const Names& names = {},
                                double probability = 0.95) {
  detail::check_table_arguments(names, weights.size(), probability);
  const auto stddevs = weights.stddev();
  const auto [lower, upper] = weights.interval(probability);
  using Scalar = typename decltype(stddevs)::Scalar;
  const auto shape = detail::shape_of<Wide<Scalar>>(weights);
  // Where the standard deviations are finite, they give the scales without another O(D³).
  const auto stretch = static_cast<Scalar>(std::sqrt(shape.variance_factor()));
  const Vector<Scalar> scales =
      std::isfinite(stretch) ? Vector<Scalar>(stddevs / stretch) : Vector<Scalar>(weights.scale());
  WeightTable<Scalar> table{{}, probability};
  for (Index j = 0; j < weights.size(); ++j) {
    table.rows.push_back({std::ranges::empty(names) ? "w" + std::to_string(j)
                                                    : std::string(std::ranges::begin(names)[j]),
                          weights.mean()(j),
                          stddevs(j),
                          {lower(j), upper(j)},
                          false,
                          detail::probability_positive(weights.mean()(j), scales(j), shape)});
  }
  return table;
}

namespace detail {

/// Every weight of a model.
template <IsModel Model, NameRange Names>
auto table_of_model(const Model& model, const Names& names, double probability) {
  using Map = std::remove_cvref_t<decltype(model.feature_map())>;
  const auto table_of = [&](const auto& posterior) {
    auto table = weight_table(posterior, names, probability);
    if (std::ranges::empty(names) && has_intercept<Map>) table.rows.front().name = "intercept";
    if constexpr (HasTerms<Map>) {
      label_rows(table.rows, model.feature_map(), !std::ranges::empty(names));
    }
    return table;
  };
  if constexpr (requires { model.targets(); }) {
    decltype(table_of(model.output(0).posterior())) table{{}, probability};
    for (Index k = 0; k < model.targets(); ++k) {
      for (auto& row : table_of(model.output(k).posterior()).rows) {
        row.name = std::string("y").append(std::to_string(k)).append(":").append(row.name);
        table.rows.push_back(std::move(row));
      }
    }
    return table;
  } else {
    return table_of(model.posterior());
  }
}

template <IsFit Result, NameRange Names>
auto table_of_fit(const Result& fitted, const Names& names, double probability) {
  if constexpr (requires { fitted.terms; }) {
    return table_of_terms(fitted, names, probability);
  } else {
    auto table = table_of_model(fitted.model, names, probability);
    if constexpr (requires { fitted.kept; }) {
      using Map = std::remove_cvref_t<decltype(fitted.model.feature_map())>;
      allow_for_selection(table.rows, fitted, intercepts<Map>);
    }
    return table;
  }
}

}  // namespace detail

/// Of a model's or a fit's posterior, with a fit's status. An intercept's default name is
/// "intercept", and Terms label their own weights. A fit on Terms has one line for each smooth or
/// random term, in place of its weights. The table of an ArdFit marks the pruned weights, and its
/// estimates and intervals allow for the selection. Several targets follow one another, with names
/// such as "y1:intercept".
template <ModelOrFit Candidate, detail::NameRange Names = std::vector<std::string>>
[[nodiscard]] auto weight_table(const Candidate& candidate, const Names& names = {},
                                double probability = 0.95) {
  if constexpr (detail::IsFit<Candidate>) {
    auto table = detail::table_of_fit(candidate, names, probability);
    table.status = candidate.status;
    return table;
  } else {
    return detail::table_of_model(candidate, names, probability);
  }
}

/// With the default names.
template <class Source, std::floating_point Probability>
requires ModelOrFit<Source> || detail::HasMarginals<Source>
[[nodiscard]] auto weight_table(const Source& source, Probability probability) {
  return weight_table(source, {}, static_cast<double>(probability));
}

}  // namespace blr
