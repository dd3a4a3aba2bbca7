#pragma once

// The rows of [Φ y] after an orthogonal transformation that separates the levels of one grouping.
// With k weights a level, level l keeps k rows [R_l C_l]: R_l is k × k, on its own weights, and C_l
// is sparse, on the dense part. The other rows vary only within levels, and have just a dense part.

#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "blr/batch/dense/gram.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/tuning/terms/partition.hpp"

namespace blr::inline BLR_ABI::detail {

/// k sparse rows with one pattern.
template <Real T>
struct LevelRows {
  List<int> columns;  ///< ascending
  List<T> values;     ///< k for each column

  [[nodiscard]] BLR_INLINE Index size() const { return columns.size(); }

  /// Calls `take(column, value)` along a combination of the rows, whose shares are `stride` apart.
  template <std::invocable<Index, T> Take>
  void combine(const T* shares, Index stride, Index width, const Take& take) const {
    for (Index i = 0; i < size(); ++i) {
      T sum = 0;
      for (Index a = 0; a < width; ++a) sum += shares[a * stride] * values[i * width + a];
      take(columns[i], sum);
    }
  }
};

/// A k × k matrix for each level, which starts at zero.
template <Real T>
class LevelMatrices {
 public:
  explicit LevelMatrices(const Partition& partition)
      : width_(partition.width()), values_(partition.levels * width_ * width_) {}

  [[nodiscard]] BLR_INLINE T& operator()(Index level, Index a, Index b) {
    return values_[(level * width_ + a) * width_ + b];
  }
  [[nodiscard]] BLR_INLINE const T& operator()(Index level, Index a, Index b) const {
    return values_[(level * width_ + a) * width_ + b];
  }

 private:
  Index width_;
  List<T> values_;
};

/// Whether to sum the products of a row's non-zeros beats the dense kernels, which are about 16
/// times as quick for each product.
constexpr bool are_products_sparse(Index size, Index non_zeros) {
  return size >= std::max<Index>(64, 4 * non_zeros);
}

/// Adds `sign` times the products of a combination of a level's rows. `work` is scratch.
template <Real T>
void add_row_products(Gram<T, Fastest>& gram, const LevelRows<T>& rows, const T* shares,
                      Index width, T sign, List<T>& work) {
  work.clear();
  rows.combine(shares, 1, width, [&](Index /*column*/, T value) { work.push_back(value); });
  for (Index i = 0; i < rows.size(); ++i) {
    T* const sums = gram.row(rows.columns[i]);
    const T left = sign * work[i];
    for (Index j = i; j < rows.size(); ++j) sums[rows.columns[j]] += left * work[j];
  }
}

template <Real T>
struct GroupedData {
  Partition partition;
  RowCounts<T> row_counts;
  LevelMatrices<T> own{partition};                                    ///< R_l
  List<LevelRows<T>> crossed = List<LevelRows<T>>(partition.levels);  ///< C_l

  Vector<T> squares{};  ///< of each column of [Φ y], about zero
  Vector<T> centred{};  ///< the same about its mean
  /// The multiple of the intercept's column that each dense column lacks. Since the intercept's
  /// prior is flat, that changes nothing but the intercept.
  Vector<T> shifts = Vector<T>::Zero(partition.dense_size() + 1);

  /// The rows within levels. Sparse rows give their Gram matrix quickly, whose rounding error is
  /// relative to `summed`. Their factor is then made only if that proves too inaccurate.
  std::optional<Gram<T, Fastest>> within_gram{};
  Vector<T> summed{};
  std::function<Triangle<T>()> factor_within{};
  mutable std::optional<Triangle<T>> within{};

  /// A factor's levels must be flat, or have no rows. That fails if its baseline has none, or if
  /// so few rows need a prior on all flat directions.
  [[nodiscard]] bool can_eliminate() const {
    if (!partition.has_flat_levels) return true;
    T baseline = squares(0);
    for (Index level = 0; level < partition.levels; ++level) {
      baseline -= squares(partition.weight_at(level, 0));
    }
    return baseline > std::sqrt(epsilon_v<T>) * squares(0) &&
           row_counts.effective_count() >= static_cast<T>(squares.size());
  }

  [[nodiscard]] const Triangle<T>& within_factor() const {
    if (!within) within = factor_within();
    return *within;
  }
};

}  // namespace blr::detail
