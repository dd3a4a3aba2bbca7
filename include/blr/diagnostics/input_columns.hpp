#pragma once

// The columns of X along which `diagnose` looks for patterns.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "blr/diagnostics/diagnosis.hpp"
#include "blr/diagnostics/term_weights.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI::detail {

/// Past this, the search of each column would cost more than the fit, and chance would hide its
/// finds.
inline constexpr Index max_searched_columns = 64;

template <Real T>
struct InputColumns {
  std::vector<InputColumn> columns;
  Matrix<T> values;  ///< a column for each

  /// The column itself, or what stands for the fitted mean.
  [[nodiscard]] InputColumn subject_of(std::optional<Index> index) const {
    for (const InputColumn& column : columns) {
      if (column.index == index) return column;
    }
    const auto is_smooth = [](const InputColumn& column) { return column.has_smooth; };
    return {std::nullopt, "the fitted mean",
            !columns.empty() && std::all_of(columns.begin(), columns.end(), is_smooth)};
  }
};

inline InputColumn input_column(Index j, const std::vector<std::string>& names = {}) {
  return {j, names.empty() ? "column " + std::to_string(j) : printable(names.data()[j])};
}

template <FeatureMap Map>
std::vector<InputColumn> columns_used(const Map& /*map*/, Index width) {
  std::vector<InputColumn> columns;
  for (Index j = 0; width <= max_searched_columns && j < width; ++j) {
    columns.push_back(input_column(j));
  }
  return columns;
}

/// X may hold other columns than the terms', even y itself. Groups are labels, which have no order.
template <FeatureMap Map>
requires HasTerms<Map> std::vector<InputColumn> columns_used(const Map& map, Index /*width*/) {
  std::vector<InputColumn> columns;
  for (Index k = 0; k < map.term_count(); ++k) {
    const auto& info = map.info(k);
    for (const Index j : std::span(info.columns).subspan(info.is_random() ? 1 : 0)) {
      const auto is_same = [&](const InputColumn& column) { return column.index == j; };
      auto column = std::find_if(columns.begin(), columns.end(), is_same);
      if (column == columns.end()) {
        column = columns.insert(column, input_column(j, map.column_names()));
      }
      column->has_smooth = column->has_smooth || info.is_spline();
    }
  }
  if (std::ssize(columns) > max_searched_columns) columns.clear();
  return columns;
}

/// None for sparse inputs, or for those that are not numbers.
template <Real T, FeatureMap Map, class X>
InputColumns<T> input_columns(const Map& map, const X& inputs, Index rows) {
  InputColumns<T> result;
  if constexpr (Table<X> && NumericFeatureMap<Map>) {
    const auto reader = make_reader(inputs, make_reader(inputs, false).rows() != rows);
    result.columns = columns_used(map, reader.cols());
    if (result.columns.empty()) return result;
    result.values.resize(rows, std::ssize(result.columns));
    constexpr Index rows_at_once = 256;
    Matrix<T> block(rows_at_once, reader.cols());
    for (Index first = 0; first < rows; first += rows_at_once) {
      const Index count = std::min(rows_at_once, rows - first);
      require("diagnose",
              reader.read(first, block_at(block.data(), count, block.cols(), rows_at_once)));
      for (Index k = 0; const InputColumn& column : result.columns) {
        std::copy_n(&block(0, *column.index), count, &result.values(first, k++));
      }
    }
  }
  return result;
}

}  // namespace blr::detail
