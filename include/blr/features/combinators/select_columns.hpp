#pragma once

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/single_input.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {

/// What `select_columns` returns.
template <NumericFeatureMap Map>
class ColumnSelection {
  static constexpr const char* name = "select_columns";

 public:
  using Input = AnyVector;
  static constexpr bool thread_safe = is_thread_safe<Map>;
  static constexpr bool has_intercept = blr::has_intercept<Map>;
  static constexpr bool mostly_zero = detail::MostlyZero<Map>;
  static constexpr int fixed_size = blr::fixed_size<Map>;

  ColumnSelection(Map map, std::vector<Index> columns, Index input_size)
      : map_(std::move(map)), columns_(std::move(columns)), input_size_(input_size) {
    constexpr Index most = std::numeric_limits<int>::max();
    detail::require(name, detail::check_count("the number of columns", count(), 1, most));
    detail::require(name, detail::check_input_size(map_, "the number of columns", count()));
    for (const Index column : columns_) {
      detail::require(name, detail::check_index(column, input_size == Dynamic ? most : input_size));
      adjacent_ = adjacent_ && (least_inputs_ == 0 || column == least_inputs_);
      least_inputs_ = std::max(least_inputs_, column + 1);
    }
  }

  [[nodiscard]] Index size() const { return feature_count(map_); }
  [[nodiscard]] Index input_size() const { return input_size_; }
  [[nodiscard]] const Map& map() const { return map_; }
  [[nodiscard]] const std::vector<Index>& columns() const { return columns_; }
  [[nodiscard]] bool reads_input(Index j) const {
    for (Index k = 0; k < count(); ++k) {
      if (columns_.data()[k] == j && detail::reads_input(map_, k)) return true;
    }
    return false;
  }

  template <Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate(ConstBlock<T> inputs, Block<T> features) const {
    if (inputs.cols() < least_inputs_) {
      return Fault{Status::size_mismatch, "the size of an input", detail::reported(inputs.cols()),
                   "select_columns needs at least", detail::reported(least_inputs_)};
    }
    if (adjacent_) {
      return detail::evaluate_block(map_, detail::columns_of(inputs, columns_.front(), count()),
                                    features);
    }
    detail::Scratch<T> memory(inputs.rows() * count());
    Block<T> selected = detail::block_at(memory.data(), inputs.rows(), count(), inputs.rows());
    for (Index k = 0; const Index column : columns_) {
      std::copy_n(&inputs.coeffRef(0, column), inputs.rows(), &selected(0, k++));
    }
    return detail::evaluate_block(map_, detail::read_only(selected), features);
  }

  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform() const {
    return blr::weight_transform<T>(map_);
  }

  bool operator==(const ColumnSelection&) const requires std::equality_comparable<Map>
  = default;

 private:
  [[nodiscard]] Index count() const { return static_cast<Index>(columns_.size()); }

  Map map_;
  std::vector<Index> columns_;
  Index input_size_;
  Index least_inputs_ = 0;
  bool adjacent_ = true;
};

/// φ(x) = map(x[columns]), counting from 0. Without `input_size`, any x that is long enough will
/// do. Errors: a column out of range, and a count of columns that the map does not take.
template <NumericFeatureMap Map, std::ranges::forward_range Columns = std::initializer_list<Index>>
requires std::integral<std::ranges::range_value_t<Columns>>
[[nodiscard]] ColumnSelection<Map> select_columns(Map map, const Columns& columns,
                                                  Index input_size = Dynamic) {
  return {std::move(map),
          std::vector<Index>(std::ranges::begin(columns), std::ranges::end(columns)), input_size};
}

}  // namespace blr
