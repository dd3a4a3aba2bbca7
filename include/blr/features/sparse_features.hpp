#pragma once

// The features of a batch as a list of non-zeros. A sparse matrix under Identity or Affine is such
// a list already, and a map with a sparse form writes one. For any other map that is
// `mostly_zero`, finding them takes O(D) a row.

#include <algorithm>
#include <concepts>

#include "blr/features/feature_reader.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Features, class Map>
concept ListsInputs = KeepsInputs<Map> && requires(const Features features) {
  { features.inputs() } -> ReadsSparse;
};

/// Whether the non-zeros are found without a look at the zeros.
template <class Features, class Map>
concept ListsFeatures = ListsInputs<Features, Map> || HasSparseForm<Map>;

/// Whether the sparse route is worth compiling.
template <class Features, class Map>
concept MayBeSparse = ListsFeatures<Features, Map> ||
    (MostlyZero<Map> && !is_inline_size(fixed_size<Map>));

/// Calls `take(row - first, column, value)` for the non-zeros of `count` rows of `size` features,
/// and perhaps for some zeros. The columns of each row come in ascending order. Given the
/// `weights` of these rows, it leaves out those of weight 0.
template <Real T, FeatureMap Map, MayBeSparse<Map> Features, std::invocable<Index, Index, T> Take>
MaybeFault for_each_non_zero(const Features& features, Index size, IndexRange rows,
                             const Take& take, const Wide<T>* weights = nullptr) {
  if constexpr (ListsInputs<Features, Map>) {
    const Index count = rows.end - rows.first;
    const auto offer = [&](Index i, Index j, T value) {
      if (!weights || weights[i] != 0) take(i, j, value);
    };
    for (Index i = 0; has_intercept<Map> && i < count; ++i) offer(i, 0, T{1});
    features.inputs().for_each_entry(rows.first, count, [&](Index i, Index j, auto value) {
      offer(i, j + intercepts<Map>, static_cast<T>(value));
    });
    return std::nullopt;
  } else if constexpr (HasSparseForm<Map>) {
    for (Index first = rows.first; first < rows.end; first += rows_per_read) {
      const Index done = first - rows.first;
      const MaybeFault fault = features.template list<T>(
          first, std::min(rows_per_read, rows.end - first),
          [&](Index i, Index j, T x) { take(done + i, j, x); }, weights ? weights + done : nullptr);
      if (fault) return fault;
    }
    return std::nullopt;
  } else {
    return for_each_feature_block<T>(
        features, size, rows,
        [&](Index first, const Block<T>& block) {
          scan_block(block, [&](Index i, Index j, T x) { take(first - rows.first + i, j, x); });
          return MaybeFault();
        },
        weights);
  }
}

/// The mean number of non-zeros in a row. A map is judged by its first rows, whose `weights` may be
/// given, and any fault in them is left for the reader proper.
template <Real T, FeatureMap Map, MayBeSparse<Map> Features>
double mean_non_zeros(const Features& features, Index size, const Wide<T>* weights) {
  constexpr bool is_listed = ListsInputs<Features, Map>;
  const Index rows = is_listed ? features.rows() : std::min(features.rows(), rows_per_read);
  Index count = 0;
  static_cast<void>(for_each_non_zero<T, Map>(
      features, size, {0, rows}, [&](Index, Index, T value) { count += value != 0 ? 1 : 0; },
      is_listed ? nullptr : weights));
  return static_cast<double>(count) / static_cast<double>(rows);
}

}  // namespace blr::detail
