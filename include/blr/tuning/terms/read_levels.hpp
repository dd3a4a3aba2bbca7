#pragma once

// GroupedData from rows, with no D × D matrix. One pass sums each level's products ZᵀWZ = R_lᵀR_l
// and ZᵀW[X y] = R_lᵀC_l. The rows within levels are the residuals of [X y] on Z. Their Gram matrix
// comes from the same pass; their factor, which keeps twice the digits, needs a second.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/tuning/terms/grouped_data.hpp"
#include "blr/tuning/terms/split_rows.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class LevelReader final : public RowSource<T> {
  using Row = SplitRow<T>;

 public:
  LevelReader(SplitRows<T> rows, const Partition& partition)
      : rows_(std::move(rows)),
        width_(partition.width()),
        roots_(partition),
        origins_(partition.levels * width_) {
    for (Index a = 0; a < width_ && intercept_ < 0; ++a) {
      if (partition.slots[a].is_intercept) intercept_ = a;
    }
  }

  /// The first pass.
  void sum_into(GroupedData<T>& data) {
    rows_.for_each(0, rows(), [&](Index /*i*/, Row& row) {
      rows_.count(row);
      if (data.within_gram) add_products_of(row, *data.within_gram);
      if (row.level >= 0) add_to_level(row, data.crossed[row.level]);
    });
    List<T> unit(2 * width_ + 1);
    List<T> work;
    unit[width_] = 1;
    for (Index level = 0; level < data.crossed.size(); ++level) {
      finish_level(level, data);
      for (Index a = 0; data.within_gram && a < width_; ++a) {
        add_row_products<T>(*data.within_gram, data.crossed[level], &unit[width_ - a], width_, -1,
                            work);
      }
    }
    rows_.report_columns(data);
    crossed_ = data.crossed.data();
  }

  [[nodiscard]] Index rows() const override { return rows_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return true; }

  /// The second pass, which reads the levels' rows where the first left them.
  void read(Index first, Block<T> to, T* weights) const override {
    to.setZero();
    std::fill_n(weights, to.rows(), T{0});
    rows_.for_each(first, first + to.rows(), [&](Index i, Row& row) {
      weights[i - first] = row.weight;
      for (const auto& entry : row.dense) to(i - first, entry.column) = entry.value;
      if (row.level < 0) return;
      measure_from_origin(row);
      substitute(row.level, row.own.data());
      crossed_[row.level].combine(row.own.data(), 1, width_,
                                  [&](Index j, T fitted) { to(i - first, j) -= fitted; });
    });
  }

 private:
  static void add_products_of(const Row& row, Gram<T, Fastest>& gram) {
    for (Index i = 0; i < row.dense.size(); ++i) {
      T* const sums = gram.row(row.dense[i].column);
      const T left = row.weight * row.dense[i].value;
      for (Index j = i; j < row.dense.size(); ++j) {
        sums[row.dense[j].column] += left * row.dense[j].value;
      }
    }
  }

  // Beside an intercept, slopes are measured from the level's first row, so timestamps keep digits.
  void measure_from_origin(Row& row) const {
    for (Index a = 0; a < width_; ++a) row.own[a] -= origins_[row.level * width_ + a];
  }

  void add_to_level(Row& row, LevelRows<T>& sums) {
    for (Index a = 0; sums.size() == 0 && intercept_ >= 0 && a < width_; ++a) {
      if (a != intercept_) origins_[row.level * width_ + a] = row.own[a];
    }
    measure_from_origin(row);
    for (Index a = 0; a < width_; ++a) {
      for (Index b = a; b < width_; ++b) {
        roots_(row.level, a, b) += row.weight * row.own[a] * row.own[b];
      }
    }
    Index at = 0;
    for (const auto& entry : row.dense) {
      at = place_of(entry.column, at, sums);
      for (Index a = 0; a < width_; ++a) {
        sums.values[at * width_ + a] += row.weight * row.own[a] * entry.value;
      }
      ++at;
    }
  }

  /// Finds or inserts a column, which belongs at `from` or later.
  Index place_of(int column, Index from, LevelRows<T>& sums) const {
    if (from < sums.size() && sums.columns[from] == column) return from;
    const auto found = std::lower_bound(sums.columns.begin() + from, sums.columns.end(), column);
    const Index at = found - sums.columns.begin();
    if (at == sums.size() || *found != column) {
      sums.columns.insert(found, column);
      sums.values.insert(sums.values.begin() + at * width_, static_cast<std::size_t>(width_), T{0});
    }
    return at;
  }

  /// x becomes R⁻ᵀx, with zeros where the level's rows leave R singular.
  void substitute(Index level, T* x) const {
    for (Index a = 0; a < width_; ++a) {
      for (Index b = 0; b < a; ++b) x[a] -= roots_(level, b, a) * x[b];
      x[a] = roots_(level, a, a) > 0 ? x[a] / roots_(level, a, a) : 0;
    }
  }

  void factor_level(Index level) {
    for (Index a = 0; a < width_; ++a) {
      const T rounding = 1024 * epsilon_v<T> * roots_(level, a, a);
      for (Index i = 0; i < a; ++i) {
        add_scaled(&roots_(level, a, a), -roots_(level, i, a), &roots_(level, i, a), width_ - a);
      }
      const T pivot = roots_(level, a, a);
      const T scale = pivot > rounding ? 1 / std::sqrt(pivot) : 0;
      for (Index b = a; b < width_; ++b) roots_(level, a, b) *= scale;
    }
  }

  void finish_level(Index level, GroupedData<T>& data) {
    factor_level(level);
    LevelRows<T>& sums = data.crossed[level];
    for (Index i = 0; i < sums.size(); ++i) substitute(level, &sums.values[i * width_]);
    for (Index a = 0; a < width_; ++a) {
      const T along = intercept_ < 0 ? 0 : roots_(level, a, intercept_);
      for (Index b = 0; b < width_; ++b) {
        data.own(level, a, b) = roots_(level, a, b) + along * origins_[level * width_ + b];
      }
    }
  }

  mutable SplitRows<T> rows_;
  Index width_;
  Index intercept_ = -1;
  LevelMatrices<T> roots_;  // the sums, and then their roots, both about the origins
  List<T> origins_;
  const LevelRows<T>* crossed_ = nullptr;
};

/// Of a row's dense part, with the intercept and the target.
inline Index dense_non_zeros(const Terms& terms, Index grouping) {
  Index non_zeros = 2;
  for (Index k = 0; k < terms.term_count(); ++k) {
    if (is_in_grouping(terms, k, grouping)) continue;
    const TermInfo& term = terms.info(k);
    const bool is_spline = term.kind == TermKind::smooth || term.kind == TermKind::cyclic;
    const Index per_row = is_spline                        ? 4
                          : term.kind == TermKind::surface ? 16
                          : term.kind == TermKind::factor  ? 1
                                                           : width_of(term);
    non_zeros += std::min(per_row, term.size);
  }
  return non_zeros;
}

/// A summary reads each non-zero several times as fast, but takes O(D³) to factor and to split. It
/// does not measure slopes from their levels' own origins, so timestamps would slow it.
inline bool is_summary_quicker(const Terms& terms, Index grouping, Index rows) {
  const Partition partition(terms, grouping);
  for (const Partition::Slot& slot : partition.slots) {
    if (!slot.is_intercept) return false;
  }
  constexpr double lead = 500;  // what a non-zero saves, in units of that cost
  constexpr Index fewest_rows = 4096;
  const auto size = static_cast<double>(terms.size());
  const auto non_zeros = static_cast<double>(dense_non_zeros(terms, grouping));
  return rows >= fewest_rows && lead * non_zeros * static_cast<double>(rows) > size * size * size;
}

/// `inputs` holds the raw inputs and then the target, and must outlive the result. Empty if a value
/// is not finite, or the squares overflow.
template <Real T>
std::optional<GroupedData<T>> read_levels(const char* function, const Terms& terms, Index grouping,
                                          const RowSource<T>& inputs,
                                          const RowCounts<T>& row_counts) {
  GroupedData<T> data{Partition(terms, grouping), row_counts};
  const Index size = data.partition.dense_size() + 1;
  if (are_products_sparse(size - 1, dense_non_zeros(terms, grouping))) {
    data.within_gram.emplace(size);
  }
  const auto reader = std::make_shared<LevelReader<T>>(
      SplitRows<T>(function, terms, data.partition, inputs), data.partition);
  reader->sum_into(data);
  if (!(data.squares.sum() <= max_trace<T>)) return std::nullopt;
  data.factor_within = [reader, size, function] {
    Triangle<T> within(size);
    if (!absorb_batch(within.view(), *reader)) raise(function, sums_overflow);
    return within;
  };
  return data;
}

}  // namespace blr::detail
