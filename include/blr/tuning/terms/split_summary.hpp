#pragma once

// GroupedData from the factor of a summary. With the levels' columns moved to the front, the factor
// is block diagonal there, unless the rows were mixed, as they are to whiten correlated noise.

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/tuning/centred_data.hpp"
#include "blr/tuning/clean_factor.hpp"
#include "blr/tuning/terms/grouped_data.hpp"

namespace blr::inline BLR_ABI::detail {

/// Chosen rows of a factor, with its columns moved to the places in `order`.
template <Real T>
class ReorderedRows final : public RowSource<T> {
 public:
  ReorderedRows(ConstTriangleView<T> factor, const List<Index>& order)
      : factor_(factor), order_(order) {}

  List<Index> chosen;

  [[nodiscard]] Index rows() const override { return chosen.size(); }
  [[nodiscard]] bool is_weighted() const override { return true; }

  void read(Index first, Block<T> to, T* weights) const override {
    to.setZero();
    for (Index r = 0; r < to.rows(); ++r) {
      const Index i = chosen[first + r];
      weights[r] = factor_.pivots()[i];
      to(r, order_[i]) = 1;
      for (Index j = i + 1; j < factor_.size(); ++j) to(r, order_[j]) = factor_.row(i)[j];
    }
  }

 private:
  ConstTriangleView<T> factor_;
  const List<Index>& order_;
};

/// O(D²) for each row whose first column is no longer its first.
template <Real T>
std::optional<Triangle<T>> reordered(ConstTriangleView<T> factor, const List<Index>& order) {
  Triangle<T> result(factor.size());
  ReorderedRows<T> displaced(factor, order);
  for (Index i = factor.size() - 1, least = factor.size(); i >= 0; --i) {
    least = std::min(least, order[i]);
    if (factor.pivots()[i] == 0) continue;
    if (order[i] > least) {
      displaced.chosen.push_back(i);
      continue;
    }
    result.view().pivots()[least] = factor.pivots()[i];
    T* const row = result.view().row(least);
    for (Index j = i + 1; j < factor.size(); ++j) row[order[j]] = factor.row(i)[j];
  }
  if (!absorb_batch(result.view(), displaced)) return std::nullopt;
  return result;
}

/// Reads one level's rows off the reordered factor. False if they meet another level.
template <Real T>
bool take_level(TriangleView<T> factor, const Vector<T>& rounding, Index level,
                GroupedData<T>& data) {
  const Index width = data.partition.width();
  const Index first = level * width;
  const Index dense = data.partition.levels * width;
  for (Index a = 0; a < width; ++a) {
    if (std::sqrt(factor.pivots()[first + a]) <= rounding(first + a)) {
      clear_pivot(factor, first + a);
    }
    const T root = data.own(level, a, a) = std::sqrt(factor.pivots()[first + a]);
    for (Index b = a + 1; b < width; ++b) {
      data.own(level, a, b) = root * factor.row(first + a)[first + b];
    }
  }
  LevelRows<T>& crossed = data.crossed[level];
  for (Index j = first + width; j < factor.size(); ++j) {
    const auto entry = [&](Index a) { return data.own(level, a, a) * factor.row(first + a)[j]; };
    bool is_zero = true;
    for (Index a = 0; a < width; ++a) is_zero = is_zero && std::abs(entry(a)) <= rounding(j);
    if (is_zero) continue;
    if (j < dense) return false;
    crossed.columns.push_back(static_cast<int>(j - dense));
    for (Index a = 0; a < width; ++a) crossed.values.push_back(entry(a));
  }
  return true;
}

template <Real T>
void keep_within(ConstTriangleView<T> factor, GroupedData<T>& data) {
  const Index size = data.partition.dense_size() + 1;
  const Index first = factor.size() - size;
  const TriangleView<T> within = data.within.emplace(size).view();
  for (Index i = 0; i < size; ++i) {
    within.pivots()[i] = factor.pivots()[first + i];
    std::copy_n(factor.row(first + i) + first + i + 1, size - i - 1, within.row(i) + i + 1);
  }
  static_cast<void>(recompute_trace(within));
  Index non_zeros = 0;
  for (const LevelRows<T>& rows : data.crossed) non_zeros += rows.size();
  if (!are_products_sparse(size, non_zeros / data.partition.levels)) return;
  const Matrix<T> products = gram_matrix(dense_root<T>(within, size));
  Gram<T, Fastest>& gram = data.within_gram.emplace(size);
  for (Index i = 0; i < size; ++i) std::copy_n(&products(i, i), size - i, gram.row(i) + i);
  data.summed.setZero(size);
}

template <Real T>
bool take_levels(ConstTriangleView<T> factor, GroupedData<T>& data) {
  constexpr T level = 1024 * epsilon_v<T>;
  const List<Index> order = data.partition.elimination_order();
  std::optional<Triangle<T>> moved = reordered(factor, order);
  Vector<T> rounding = Vector<T>::Zero(factor.size());
  for (Index j = 0; j + 1 < factor.size(); ++j) {
    rounding(order[j]) = level * std::sqrt(data.squares(j));
  }
  for (Index l = 0; l < data.partition.levels; ++l) {
    if (!moved || !take_level(moved->view(), rounding, l, data)) return false;
  }
  keep_within<T>(moved->view(), data);
  return true;
}

template <Real T>
GroupedData<T> split_summary(const Terms& terms, ConstTriangleView<T> factor,
                             const RowCounts<T>& row_counts) {
  const Vector<T> centred = column_lengths(factor, 1, factor.size()).cwiseAbs2();
  const auto without_rows = [&](Index grouping) {
    GroupedData<T> data{Partition(terms, grouping), row_counts};
    data.squares = data.centred = centred;
    for (Index j = 0; j < factor.size(); ++j) {
      const T mean = j == 0 ? 1 : factor.row(0)[j];
      data.squares(j) += factor.pivots()[0] * mean * mean;
    }
    return data;
  };
  if (const Index grouping = grouping_or_factor_to_eliminate(terms); grouping != no_grouping) {
    GroupedData<T> data = without_rows(grouping);
    if (data.can_eliminate() && take_levels(factor, data)) return data;
  }
  GroupedData<T> data = without_rows(no_grouping);
  data.within.emplace(factor);
  return data;
}

}  // namespace blr::detail
