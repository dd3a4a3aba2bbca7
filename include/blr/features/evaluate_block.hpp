#pragma once

// Calls a map on a block of inputs, whichever form and scalar it has. Combinators call this too.

#include <cmath>
#include <numeric>
#include <span>
#include <type_traits>

#include "blr/core/block.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/sparse_rows.hpp"

namespace blr::inline BLR_ABI::detail {

/// The first entry that the map reads and that is not finite. Its inputs start at column `skipped`.
template <FeatureMap Map, Real T>
BLR_NOINLINE MaybeFault find_bad_input(const Map& map, const char* subject, const Block<T>& values,
                                       Index skipped = 0) {
  for (Index j = skipped; j < values.cols(); ++j) {
    if (std::isfinite(values.col(j).sum()) || !reads_input(map, j - skipped)) continue;
    if (const MaybeFault fault = check_all_finite(subject, values.col(j))) {
      return fault->at(fault->row, values.cols() > 1 ? j : -1);
    }
  }
  return std::nullopt;
}

/// The same for a block with no gaps between its columns: one sum, and a search only if that fails.
template <FeatureMap Map, Real T>
BLR_INLINE MaybeFault check_inputs_finite(const Map& map, const char* subject,
                                          const Block<T>& values, Index skipped = 0) {
  const Eigen::Map<const Vector<T>> flat(values.data(), values.size());
  // Wide loads of the values that a map has just stored one by one would stall.
  const T sum = values.rows() == 1 ? std::accumulate(flat.data(), flat.data() + flat.size(), T{0})
                                   : flat.sum();
  if (std::isfinite(sum)) return std::nullopt;
  return find_bad_input(map, subject, values, skipped);
}

/// Calls the row form, and writes its `size` features `step` apart.
template <FeatureMap Map, class Input, Real T>
requires std::invocable<const Map&, const Input&> BLR_INLINE MaybeFault
evaluate_row(const Map& map, const Input& input, T* features, Index size, Index step) {
  constexpr const char* subject = "the number of features that the map returned";
  constexpr const char* rule = "it must equal the map's size,";
  const auto& result = map(input);
  if constexpr (Number<std::remove_cvref_t<decltype(result)>>) {
    if (size != 1) return check_size(subject, 1, rule, size);
    *features = static_cast<T>(result);
  } else {
    const auto& values = as_eigen(result);
    if (const MaybeFault fault = check_is_vector("the map's result", values)) return fault;
    if (values.size() != size) return check_size(subject, values.size(), rule, size);
    for (Index j = 0; j < size; ++j) features[j * step] = static_cast<T>(values(j));
  }
  return std::nullopt;
}

template <FeatureMap Map, Real T>
BLR_INLINE MaybeFault call_block_form(const Map& map, BlockInput<Map, T> inputs,
                                      Block<T> features) {
  if constexpr (std::is_void_v<decltype(map.evaluate(inputs, features))>) {
    map.evaluate(inputs, features);
    return std::nullopt;
  } else {
    return map.evaluate(inputs, features);
  }
}

template <class Inputs, Real Otherwise>
constexpr auto scalar_of_block() {
  if constexpr (EigenDense<Inputs>) {
    return typename Inputs::Scalar{};
  } else {
    return Otherwise{};
  }
}

template <class Inputs>
Index count_of(const Inputs& inputs) {
  if constexpr (EigenDense<Inputs>) {
    return inputs.rows();
  } else {
    return std::ssize(inputs);
  }
}

/// Calls the sparse form on a block of numbers or a span of objects, and then `take(row, column,
/// value)` for each entry. The columns of each row come in ascending order.
template <Real Out, HasSparseForm Map, class Inputs, std::invocable<Index, Index, Out> Take>
MaybeFault call_sparse_form(const Map& map, const Inputs& inputs, const Take& take) {
  using In = decltype(scalar_of_block<Inputs, Out>());
  using Work = MapScalar<Map, std::common_type_t<In, Out>>;
  if constexpr (EigenDense<Inputs> && !std::same_as<In, Work>) {
    Matrix<Work> converted = inputs.template cast<Work>();
    return call_sparse_form<Out>(
        map, read_only(block_at(converted.data(), inputs.rows(), inputs.cols(), inputs.rows())),
        take);
  } else {
    NonZeros<Work> features;
    if constexpr (std::is_void_v<decltype(map.list_non_zeros(inputs, features))>) {
      map.list_non_zeros(inputs, features);
    } else if (const MaybeFault fault = map.list_non_zeros(inputs, features)) {
      return fault;
    }
    if (const MaybeFault fault = features.finish(count_of(inputs), feature_count(map))) {
      return fault;
    }
    for (const auto& entry : features.entries()) {
      take(entry.row, entry.column, static_cast<Out>(entry.value));
    }
    return std::nullopt;
  }
}

template <HasSparseForm Map, class Inputs, Real Out>
MaybeFault scatter_sparse_form(const Map& map, const Inputs& inputs, Block<Out> features) {
  clear(features);
  return call_sparse_form<Out>(map, inputs,
                               [&](Index i, Index j, Out value) { features(i, j) = value; });
}

/// Fills one row of `features` for each row of `inputs`. The row of a fault counts from the start
/// of the block. The features are not checked for NaN.
template <FeatureMap Map, Real In, Real Out>
BLR_INLINE MaybeFault evaluate_block(const Map& map, ConstBlock<In> inputs, Block<Out> features) {
  using Work = MapScalar<Map, std::common_type_t<In, Out>>;
  [[maybe_unused]] const Index rows = inputs.rows();
  if constexpr (!HasBlockForm<Map, Work> && HasSparseForm<Map> && !HasRowForm<Map>) {
    return scatter_sparse_form(map, inputs, features);
  } else if constexpr (!HasBlockForm<Map, Work>) {
    RowInput<Map, Work> input{};
    for (Index i = 0; i < rows; ++i) {
      if constexpr (TakesNumber<Map>) {
        input = static_cast<Work>(inputs(i, 0));
      } else {
        input = inputs.row(i).template cast<Work>();
      }
      const MaybeFault fault =
          evaluate_row(map, input, &features(i, 0), features.cols(), features.outerStride());
      if (fault) return fault->at(i);
    }
    return std::nullopt;
  } else if constexpr (!std::same_as<In, Work>) {
    Scratch<Work> memory(inputs.size());
    Block<Work> converted = block_at(memory.data(), rows, inputs.cols(), rows);
    converted = inputs.template cast<Work>();
    return evaluate_block(map, read_only(converted), features);
  } else if constexpr (!std::same_as<Out, Work>) {
    Scratch<Work> memory(features.size());
    const Block<Work> unconverted = block_at(memory.data(), rows, features.cols(), rows);
    const MaybeFault fault = call_block_form(map, inputs, unconverted);
    if (!fault) features = unconverted.template cast<Out>();
    return fault;
  } else {
    return call_block_form(map, inputs, features);
  }
}

template <FeatureMap Map, Real Out>
BLR_INLINE MaybeFault evaluate_block(const Map& map, std::span<const typename Map::Input> inputs,
                                     Block<Out> features) {
  if constexpr (HasBlockForm<Map, Out>) {
    return call_block_form(map, inputs, features);
  } else if constexpr (HasSparseForm<Map> && !HasRowForm<Map>) {
    return scatter_sparse_form(map, inputs, features);
  } else {
    Index i = 0;
    for (const auto& input : inputs) {
      const MaybeFault fault =
          evaluate_row(map, input, &features(i, 0), features.cols(), features.outerStride());
      if (fault) return fault->at(i);
      ++i;
    }
    return std::nullopt;
  }
}

/// Calls `take(row, column, value)` for each non-zero of a block, column by column.
template <Real T, std::invocable<Index, Index, T> Take>
void scan_block(const Block<T>& block, const Take& take) {
  for (Index j = 0; j < block.cols(); ++j) {
    const T* const column = block.data() + j * block.outerStride();
    for (Index i = 0; i < block.rows(); ++i) {
      if (column[i] != 0) take(i, j, column[i]);
    }
  }
}

/// As `call_sparse_form`, for any map. One without that form costs O(D) a row.
template <Real Out, FeatureMap Map, class Inputs, std::invocable<Index, Index, Out> Take>
MaybeFault list_block(const Map& map, const Inputs& inputs, const Take& take) {
  if constexpr (HasSparseForm<Map>) {
    return call_sparse_form<Out>(map, inputs, take);
  } else {
    const Index rows = count_of(inputs);
    Scratch<Out> memory(rows * feature_count(map));
    const Block<Out> features = block_at(memory.data(), rows, feature_count(map), rows);
    const MaybeFault fault = evaluate_block(map, inputs, features);
    if (!fault) scan_block(features, take);
    return fault;
  }
}

}  // namespace blr::detail
