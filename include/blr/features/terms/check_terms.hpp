#pragma once

// The rules that the terms of a Terms map must follow.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/features/parameters.hpp"
#include "blr/features/terms/term_table.hpp"

namespace blr::inline BLR_ABI::detail {

/// The most B-splines in one term.
inline constexpr Index max_spline_size = 4096;
inline constexpr Index max_surface_size = 64;

template <std::same_as<TermTable> Table>
void check_names(const Table& table) {
  if (table.names.empty()) return;
  require("Terms", check_size("the number of names", std::ssize(table.names),
                              "it must equal the number of columns of X,", table.input_size));
  std::vector<std::string> sorted = table.names;
  std::sort(sorted.begin(), sorted.end());
  const auto repeat = std::adjacent_find(sorted.begin(), sorted.end());
  if (repeat == sorted.end()) return;
  refuse_terms(Status::out_of_range, "the name \"" + *repeat + "\" is given twice",
               "each column needs a name of its own");
}

template <Real T>
MaybeFault check_knots(const std::vector<T>& knots) {
  MaybeFault fault = check_count("the number of knots", std::ssize(knots), 2, max_spline_size + 1);
  for (std::size_t k = 1; !fault && k < knots.size(); ++k) {
    fault = check_scale("the distance between two knots", knots[k] - knots[k - 1]);
  }
  return fault ? fault : check_no_overflow("the span of the knots", knots.back() - knots.front());
}

template <Real T>
Spline<T> periodic_spline(T period, Index size) {
  std::vector<T> knots;
  for (Index k = 0; k <= size; ++k) {
    knots.push_back(period * (static_cast<T>(k) / static_cast<T>(size)));
  }
  require("Terms", check_knots(knots));
  return {SplineKind::periodic, std::move(knots)};
}

template <std::same_as<TermTable> Table>
Index column_index(const Table& table, const ColumnKey& key, const std::string& term) {
  if (!key.is_named) {
    if (key.index >= 0 && key.index < table.input_size) return key.index;
    refuse_terms(Status::out_of_range, term + " reads column " + std::to_string(key.index),
                 "columns count from 0, and X has " + std::to_string(table.input_size));
  }
  const auto found = std::find(table.names.begin(), table.names.end(), key.name);
  if (found != table.names.end()) return found - table.names.begin();
  refuse_terms(Status::out_of_range, term + " reads the column \"" + key.name + "\"",
               table.names.empty() ? "no column has a name, so pass the names after the terms"
                                   : "no column has that name, so check its spelling");
}

/// The next term of the table, with all that needs no data.
template <std::same_as<TermTable> Table>
TermBasis checked_term(const Table& table, const TermRequest& request) {
  const std::string place =
      "term " + std::to_string(table.terms.size()) + ", " + name_of(request.kind) + ",";
  TermBasis term;
  term.kind = request.kind;
  for (const auto& key : request.columns) term.columns.push_back(column_index(table, key, place));
  term.name = term_name(table, term);
  term.custom = request.custom;
  term.penalty_root = request.penalty_root;

  const bool is_surface = term.kind == TermKind::surface;
  for (const Index size : request.sizes) {
    require("Terms", check_count(("the size of " + term.name).c_str(), size, wide_run,
                                 is_surface ? max_surface_size : max_spline_size));
  }
  if (term.kind == TermKind::cyclic) {
    require("Terms", check_scale(("the period of " + term.name).c_str(), request.period));
  }
  if (is_surface && term.columns[0] == term.columns[1]) {
    refuse_terms(Status::out_of_range, term.name + " reads one column twice",
                 "use smooth for a function of one column");
  }
  return term;
}

/// Another size does not make another term, but another period or another map does.
template <std::same_as<TermTable> Table>
void check_no_repeats(const Table& table) {
  const auto repeats = [](const TermBasis& a, const TermBasis& b) {
    if (a.kind != b.kind) return false;
    if (a.kind == TermKind::surface) return std::ranges::is_permutation(a.columns, b.columns);
    if (a.columns != b.columns) return false;
    if (a.custom) return a.penalty_root == b.penalty_root && have_same_custom_map(a, b);
    return a.kind != TermKind::cyclic || a.margins[0].knots().back() == b.margins[0].knots().back();
  };
  for (std::size_t k = 0; k < table.terms.size(); ++k) {
    for (std::size_t j = 0; j < k; ++j) {
      if (!repeats(table.terms[j], table.terms[k])) continue;
      refuse_terms(Status::out_of_range,
                   table.terms[k].name + " is given twice, as terms " + std::to_string(j) +
                       " and " + std::to_string(k),
                   "the data cannot tell them apart, so remove one");
    }
  }
}

}  // namespace blr::detail
