#pragma once

// The weights of Terms as a table shows them.

#include <ranges>
#include <string>
#include <vector>

#include "blr/diagnostics/weight_rows.hpp"
#include "blr/features/terms/term_info.hpp"
#include "blr/tuning/model_or_fit.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Map>
concept HasTerms = requires(const Map& map) {
  map.info(map.term_count());
};

/// A random term ends with the weights of a level that no row has.
inline Index shown_weights(const TermInfo& info) {
  if (!info.is_random()) return info.size;
  return info.size - (info.kind == TermKind::random_line ? 2 : 1);
}

/// Slopes, and the levels of a factor unless they would fill pages.
inline bool lists_weights(const TermInfo& info) {
  constexpr Index most_levels = 100;
  return info.kind == TermKind::linear ||
         (info.kind == TermKind::factor && info.size < most_levels);
}

/// It costs O(D²) for each weight that it lists, and nothing for the others.
template <IsFit Result, NameRange Names>
auto table_of_terms(const Result& fitted, const Names& names, double probability) {
  using Scalar = decltype(fitted.noise_variance);
  const auto& map = fitted.model.feature_map();
  check_table_arguments(names, map.size(), probability);
  const auto posterior = fitted.model.posterior();
  const auto shape = shape_of<Wide<Scalar>>(posterior);
  WeightTable<Scalar> table{{}, probability};
  const auto list = [&](Index j) {
    const auto weight = posterior.marginal(j);
    table.rows.push_back(
        {std::ranges::empty(names) ? map.label(j) : std::string(std::ranges::begin(names)[j]),
         weight.mean(), weight.stddev(), weight.interval(probability), false,
         probability_positive(weight.mean(), weight.scale(), shape)});
  };
  list(0);
  for (Index k = 0; const auto& term : fitted.terms) {
    const auto& info = map.info(k++);
    if (lists_weights(info)) {
      for (Index j = 0; j < info.size; ++j) list(info.first + j);
    } else {
      table.terms.push_back({info.name,
                             shown_weights(info),
                             term.effective_parameters,
                             {term.variances.begin(), term.variances.end()}});
    }
  }
  return table;
}

/// Gives the rows of all the weights the map's labels, if they have no names, and drops the spare
/// ones.
template <Real Scalar, HasTerms Map>
void label_rows(std::vector<WeightRow<Scalar>>& rows, const Map& map, bool has_names) {
  for (Index j = 0; !has_names && j < map.size(); ++j) rows.data()[j].name = map.label(j);
  for (Index k = map.term_count(); k-- > 0;) {
    const auto first = rows.begin() + map.info(k).first;
    rows.erase(first + shown_weights(map.info(k)), first + map.info(k).size);
  }
}

}  // namespace blr::detail
