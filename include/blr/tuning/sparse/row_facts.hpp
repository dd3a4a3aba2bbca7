#pragma once

// What `fit` reads from a summary before it tunes, here from the rows of a sparse system.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "blr/core/mix_bits.hpp"
#include "blr/rows/row_hash.hpp"
#include "blr/state/dense/row_hashes.hpp"
#include "blr/state/sparse/sparse_system.hpp"

namespace blr::inline BLR_ABI::detail {

/// The lengths of the columns after the intercept, with the target's last, as in FactorLengths.
template <Real T>
struct SlotLengths {
  T total_weight = 0;
  Vector<T> centred;
  Vector<T> wholes;

  explicit SlotLengths(const SparseSystem<T>& system) {
    const SparseBatch<T>& rows = system.rows();
    const Index first = system.flat_count();
    const Index size = system.size() + 1;
    const auto for_each_value = [&](const auto& take) {
      for (Index i = 0; i < rows.rows(); ++i) {
        for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
          take(rows.columns[k], system.weight(i), rows.values[k]);
        }
        take(size - 1, system.weight(i), rows.targets[i]);
      }
    };
    Vector<T> weights = Vector<T>::Zero(size);
    Vector<T> means = weights;
    Vector<T> squares = weights;
    // Welford's update over the non-zeros, and then the zeros as one more value.
    for_each_value([&](Index j, T weight, T value) {
      const T before = std::exchange(weights(j), weights(j) + weight);
      const T gap = value - means(j);
      means(j) += weight / weights(j) * gap;
      squares(j) += before / weights(j) * weight * gap * gap;
    });
    total_weight = weights(size - 1);
    centred.resize(size - first);
    wholes.resize(size - first);
    for (Index j = first; j < size; ++j) {
      const T offset = weights(j) * means(j) * means(j);
      const T zeros = first == 1 ? 1 - weights(j) / total_weight : 1;
      centred(j - first) = std::sqrt(squares(j) + zeros * offset);
      wholes(j - first) = std::sqrt(squares(j) + offset);
    }
  }
};

/// As in RowHashes: the number of distinct rows among the `count` that the system stands for, if
/// the features might fit any targets on them, and the others are a few copies, target and all.
template <Real T>
std::optional<Index> distinct_rows(const SparseSystem<T>& system, std::int64_t count,
                                   T target_rounding) {
  if (count > std::int64_t{most_copies} * system.size()) return std::nullopt;
  const SparseBatch<T>& rows = system.rows();
  List<std::pair<std::uint64_t, Index>> hashes(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    const auto [first, end] = rows.row(i);
    std::uint64_t hash = hash_row(rows.values.data() + first, end - first, 1);
    for (Index k = first; k < end; ++k) {
      hash = mix_bits(hash + static_cast<std::uint64_t>(rows.columns[k]));
    }
    hashes[i] = {hash, i};
  }
  std::sort(hashes.begin(), hashes.end());
  Index distinct = rows.rows();
  T squares = 0;
  for (Index k = 1; k < hashes.size(); ++k) {
    if (hashes[k].first != hashes[k - 1].first) continue;
    const Index i = hashes[k].second;
    const Index j = hashes[k - 1].second;
    const T gap = rows.targets[i] - rows.targets[j];
    squares += gap * gap / (1 / system.weight(i) + 1 / system.weight(j));
    --distinct;
  }
  if (count > std::int64_t{most_copies} * distinct || std::sqrt(squares) > target_rounding) {
    return std::nullopt;
  }
  return distinct;
}

}  // namespace blr::detail
