#pragma once

// All that a Terms map holds, and how its layout and its names follow from its terms.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/features/terms/term_basis.hpp"

namespace blr::inline BLR_ABI::detail {

struct TermTable {
  Index input_size = 0;
  std::vector<std::string> names;  ///< of every column, or of none
  std::vector<TermBasis> terms;

  // These follow from the fields above.
  RunLayout layout;
  std::vector<Index> read_columns;  ///< ascending
  bool thread_safe = true;
};

/// Throws "blr::Terms: <subject>; <rule>".
template <std::same_as<std::string> Text = std::string>
[[noreturn]] BLR_COLD void refuse_terms(Status status, const std::type_identity_t<Text>& subject,
                                        const std::type_identity_t<Text>& rule) {
  raise("Terms", {status, subject.c_str(), std::nullopt, rule.c_str()});
}

constexpr const char* name_of(TermKind kind) {
  constexpr std::array names{"linear", "factor",       "smooth",      "cyclic", "surface",
                             "random", "random_slope", "random_line", "custom"};
  return names[static_cast<std::size_t>(kind)];
}

template <std::same_as<TermTable> Table>
std::string column_name(const Table& table, Index column) {
  return table.names.empty() ? std::to_string(column) : table.names.data()[column];
}

template <std::same_as<TermTable> Table>
std::string term_name(const Table& table, const TermInfo& term) {
  std::string name = std::string(name_of(term.kind)) + "(";
  for (const char* comma = ""; const Index column : term.columns) {
    name.append(std::exchange(comma, ", ")).append(column_name(table, column));
  }
  return name + ")";
}

/// What stands in brackets after the name of a term, for its weight k.
template <std::same_as<TermBasis> Basis>
std::string weight_name(const Basis& term, Index k) {
  if (term.levels.empty()) return std::to_string(k);
  const bool is_line = term.kind == TermKind::random_line;
  const Index level = term.kind == TermKind::factor ? k + 1 : is_line ? k / 2 : k;
  const char* const part = !is_line ? "" : k % 2 == 0 ? ", intercept" : ", slope";
  if (level == std::ssize(term.levels)) return std::string("new") + part;
  const double value = term.levels.data()[level];
  const bool is_integer = value == std::floor(value) && std::abs(value) < 0x1p63;
  return (is_integer ? std::to_string(static_cast<std::int64_t>(value)) : to_text(value)) + part;
}

/// Drops a B-spline that holds much of the data, so that the others stay far from summing to 1.
template <std::same_as<TermBasis> Basis>
void lay_out_spline(Basis& term, RunLayout& layout) {
  const auto& means = term.centres;
  // The greatest would be chosen by rounding where the data are symmetric.
  const double large = 0.87 * *std::max_element(means.begin(), means.end());
  term.dropped = std::find_if(means.begin(), means.end(), [&](double m) { return m >= large; }) -
                 means.begin();
  for (Index k = 0; k < std::ssize(means); ++k) {
    if (k != term.dropped) layout.offsets.push_back(means.data()[k]);
  }
  for (Index run = 0; run < term.run_count(); ++run) {
    std::vector<int> columns = functions_of_run(term, run);
    for (int& k : columns) {
      const Index column = term.first + k - (k > term.dropped ? 1 : 0);
      k = k == no_column || k == term.dropped ? no_column : static_cast<int>(column);
    }
    layout.runs.push_back({wide_run, term.first_run, std::move(columns)});
  }
}

template <std::same_as<TermBasis> Basis>
void lay_out_levels(Basis& term, RunLayout& layout) {
  term.level_index = std::make_shared<const ValueIndex<double>>(term.levels);
  term.unseen_rule =
      term.is_random()
          ? term.name + " can predict a level that it has not seen, but has no weight to learn it"
          : term.name + " has no such level";
  term.unseen_rule += ", so build the Terms from a table that holds every level";
  for (Index run = 0; run < term.run_count(); ++run) {
    std::vector<int> columns(term.is_random() ? 0U : 1U, no_column);
    for (Index k = run; k < term.size; k += term.run_count()) {
      columns.push_back(static_cast<int>(term.first + k));
    }
    layout.runs.push_back({1, term.first_run, std::move(columns)});
  }
}

template <std::same_as<TermBasis> Basis>
Index weight_count(const Basis& term) {
  if (term.is_dense()) return term.custom ? term.custom->size : 1;
  if (term.is_spline()) return function_count(term) - 1;
  return (std::ssize(term.levels) + (term.is_random() ? 1 : -1)) * term.run_count();
}

/// Fills the fields that follow from the others.
template <std::same_as<TermTable> Table>
std::shared_ptr<const TermTable> lay_out(Table table) {
  RunLayout& layout = table.layout;
  layout = {{}, {0}, {0}};
  for (TermBasis& term : table.terms) {
    term.name = term_name(table, term);
    term.first = std::ssize(layout.offsets);
    term.size = weight_count(term);
    term.first_run = std::ssize(layout.runs);
    term.first_dense = std::ssize(layout.dense);
    require("Terms",
            check_count("the number of features", term.first + term.size, 1, max_wide_dimension));
    if (term.is_spline()) lay_out_spline(term, layout);
    if (!term.levels.empty()) lay_out_levels(term, layout);
    for (Index k = 0; term.is_dense() && k < term.size; ++k) {
      layout.dense.push_back(static_cast<int>(term.first + k));
    }
    if (term.kind == TermKind::linear) layout.offsets.push_back(0 - term.centres[0]);
    layout.offsets.resize(static_cast<std::size_t>(term.first + term.size));
    table.thread_safe = table.thread_safe && (!term.custom || term.custom->thread_safe);
    table.read_columns.insert(table.read_columns.end(), term.columns.begin(), term.columns.end());
  }
  std::sort(table.read_columns.begin(), table.read_columns.end());
  return std::make_shared<const TermTable>(std::move(table));
}

/// A custom term's witnesses, with a column for each.
template <std::same_as<TermBasis> Basis>
Matrix<double> witnesses_in(const Basis& term) {
  const Index width = std::ssize(term.columns);
  return Eigen::Map<const Matrix<double>>(term.witnesses.data(), width,
                                          std::ssize(term.witnesses) / width);
}

/// Code cannot be compared, so the maps must agree at the witnesses of both terms.
template <std::same_as<TermBasis> Basis>
bool have_same_custom_map(const Basis& a, const Basis& b) {
  if (a.custom == b.custom) return true;
  const auto agree_at = [&](const Matrix<double>& inputs) {
    return a.custom->gives(*a.custom, inputs, b.custom->try_at(*b.custom, inputs));
  };
  return a.custom->size == b.custom->size && a.custom->fingerprint == b.custom->fingerprint &&
         agree_at(witnesses_in(a)) && agree_at(witnesses_in(b));
}

/// Whether the features and the penalties are the same. Names do not count.
template <std::same_as<TermTable> Table>
bool are_equal(const Table& left, const Table& right) {
  const auto same_spline = [](const auto& a, const auto& b) {
    return a.kind() == b.kind() && a.knots() == b.knots();
  };
  const auto same_term = [&](const TermBasis& a, const TermBasis& b) {
    return a.kind == b.kind && a.columns == b.columns && a.levels == b.levels &&
           a.centres == b.centres && a.centre == b.centre && a.spread == b.spread &&
           a.penalty_root == b.penalty_root &&
           std::ranges::equal(a.margins, b.margins, same_spline) && have_same_custom_map(a, b);
  };
  return left.input_size == right.input_size &&
         std::ranges::equal(left.terms, right.terms, same_term);
}

}  // namespace blr::detail
