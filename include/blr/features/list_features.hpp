#pragma once

// The features of one input or of a batch, as a SparseBatch. Where the inputs or the map list their
// non-zeros, no step costs O(D).

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "blr/features/sparse_features.hpp"
#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The first feature from row `first` on that is not finite, or else is past `largest`.
template <FeatureMap Map, Real T>
MaybeFault check_listed(const SparseBatch<T>& rows, Index first, T largest, bool is_batch) {
  constexpr Index skipped = KeepsInputs<Map> ? intercepts<Map> : 0;
  const char* subject = !KeepsInputs<Map> ? "feature" : is_batch ? "X" : "x";
  MaybeFault overflow;
  for (Index i = first; i < rows.rows(); ++i) {
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      if (std::abs(rows.values[k]) <= largest) continue;
      if (const MaybeFault fault = check_finite(subject, rows.values[k])) {
        const Index column = rows.columns[k] - skipped;
        return is_batch ? fault->at(i - first, column) : fault->at(column);
      }
      overflow = sums_overflow;
    }
  }
  return overflow;
}

/// Whether one input's features cost only by their non-zeros.
template <class Map, class X>
concept ListsInput = (KeepsInputs<Map> && SparseVector<X>) || HasSparseForm<Map>;

/// Calls the sparse form at one input, and `take(0, column, value)` for what it lists.
template <Real T, HasSparseForm Map, InputFor<Map> X, std::invocable<Index, Index, T> Take>
MaybeFault list_input(const Map& map, const X& x, const Take& take) {
  if constexpr (TakesObject<Map>) {
    const typename Map::Input& input = x;
    return call_sparse_form<T>(map, std::span(&input, 1), take);
  } else {
    if (const MaybeFault fault = check_input_shape(map, x)) return fault;
    Vector<T> input(1);
    if constexpr (Number<X>) {
      input(0) = static_cast<T>(x);
    } else if constexpr (SparseVector<X>) {
      const auto reader = make_reader(x, true);
      if (const MaybeFault fault = reader.check_indices("x")) return fault;
      input = reader.dense_column().template cast<T>();
    } else {
      input.resize(as_eigen(x).size());
      copy_vector(x, input.data());
    }
    for (Index j = 0; j < input.size(); ++j) {
      if (std::isfinite(input(j)) || !reads_input(map, j)) continue;
      return check_finite("x", input(j))->at(TakesNumber<Map> ? -1 : j);
    }
    return call_sparse_form<T>(map, read_only(block_at(input.data(), 1, input.size(), 1)), take);
  }
}

/// Writes φ(x) to an empty row, and checks that Scalar holds each value.
template <Real Scalar, FeatureMap Map, InputFor<Map> X, Real T>
MaybeFault list_one(const Map& map, const X& x, SparseRow<T>& row) {
  if constexpr (KeepsInputs<Map> && SparseVector<X>) {
    if (const MaybeFault fault = check_input_shape(map, x)) return fault;
    const auto reader = make_reader(x, true);
    if (const MaybeFault fault = reader.check_indices("x")) return fault;
    if (has_intercept<Map>) row.add(0, 1);
    reader.for_each_entry(0, reader.rows(), [&](Index j, Index /*column*/, auto value) {
      row.add(j + intercepts<Map>, static_cast<T>(value));
    });
  } else if constexpr (HasSparseForm<Map>) {
    const auto take = [&](Index /*row*/, Index j, T value) { row.add(j, value); };
    if (const MaybeFault fault = list_input<T>(map, x, take)) {
      return fault->status == Status::not_finite ? fault : fault->at(-1);
    }
  } else {
    const Index size = feature_count(map);
    Scratch<T> features(size);
    if (const MaybeFault fault = evaluate_one(map, x, features.data())) return fault;
    for (Index j = 0; j < size; ++j) row.add(j, features.data()[j]);
  }
  row.end_row();
  return check_listed<Map>(row, 0, T{std::numeric_limits<Scalar>::max()}, false);
}

/// Writes φ(x) to a state's row, whether that is dense or sparse.
template <FeatureMap Map, InputFor<Map> X, Class Row>
BLR_INLINE MaybeFault fill_row(const Map& map, const X& x, Row& row) {
  if constexpr (IsSparseRow<Row>) {
    return list_one<decltype(row.target)>(map, x, row);
  } else {
    return evaluate_one(map, x, row.values());
  }
}

/// In a state's row. A sparse one was checked as it was filled.
template <FeatureMap Map, Class Row>
BLR_INLINE MaybeFault find_bad_feature([[maybe_unused]] Row& row, [[maybe_unused]] Index size) {
  if constexpr (IsSparseRow<Row>) {
    return std::nullopt;
  } else {
    return find_bad_feature<Map>(row.values(), size, 1);
  }
}

/// Appends all the rows of a reader, and checks them. A row of weight 0 becomes an empty one.
template <FeatureMap Map, std::destructible Features, Real T>
MaybeFault list_batch(const Features& features, Index size, const T* weights, T largest,
                      SparseBatch<T>& to) {
  const Index before = to.rows();
  const Index rows = features.rows();
  MaybeFault fault;
  if constexpr (ListsFeatures<Features, Map>) {
    to.append(rows, [&](const auto& take) {
      if (!fault) fault = for_each_non_zero<T, Map>(features, size, {0, rows}, take, weights);
    });
  } else {
    const auto take = [&](Index /*first*/, const Block<T>& block) {
      for (Index i = 0; i < block.rows(); ++i) {
        for (Index j = 0; j < size; ++j) to.add(j, block(i, j));
        to.end_row();
      }
      return MaybeFault();
    };
    const Index height = dense_rows_at_once(size);
    for (Index first = 0; first < rows && !fault; first += height) {
      fault = for_each_feature_block<T>(features, size, {first, std::min(first + height, rows)},
                                        take, weights ? weights + first : nullptr);
    }
  }
  return fault ? fault : check_listed<Map>(to, before, largest, true);
}

}  // namespace blr::detail
