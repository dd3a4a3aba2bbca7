#pragma once

// From a batch of inputs, as the user holds it, to its features, a block of rows at a time.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/single_input.hpp"
#include "blr/rows/panel.hpp"
#include "blr/rows/sparse_reader.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI {

/// A batch for this map: a vector of numbers, a dense or sparse table with one row for each input,
/// or a sequence of the map's own Input.
template <class X, class Map>
concept BatchFor = (detail::TakesNumber<Map> && Numbers<X>) ||
                   (detail::TakesVector<Map> && detail::AnyTable<X>) ||
                   (detail::TakesObject<Map> && Sequence<X> &&
                    detail::ConvertsTo<std::ranges::range_value_t<const X>, typename Map::Input>);

namespace detail {

template <FeatureMap Map, Real Scalar>
using BracedBatch = std::initializer_list<BracedInput<Map, Scalar>>;

inline constexpr Index rows_per_read = 256;

/// Turns the row of a fault in a block into its row in the batch.
inline MaybeFault in_batch(const MaybeFault& fault, Index first) {
  return fault && fault->row >= 0 ? fault->at(first + fault->row, fault->column) : fault;
}

/// Sets each row of weight 0 to `value(column)`.
template <Real T, Real Weight, std::invocable<Index> Value>
void fill_unweighted(Block<T> rows, const Weight* weights, const Value& value) {
  // Listing them first avoids a branch that scattered zeros would mispredict.
  std::array<Index, rows_per_read> listed;
  for (Index first = 0; first < rows.rows(); first += rows_per_read) {
    Index* end = listed.data();
    for (Index i = first; i < std::min(first + rows_per_read, rows.rows()); ++i) {
      *end = i;
      end += weights[i] > 0 ? 0 : 1;
    }
    for (Index j = 0; j < rows.cols(); ++j) {
      T* const column = &rows(0, j);
      std::for_each(listed.data(), end, [column, entry = value(j)](Index i) { column[i] = entry; });
    }
  }
}

/// Null `weights` mean that no row has weight 0.
template <Real T, Real Weight>
void clear_unweighted(Block<T> rows, const Weight* weights) {
  if (weights) fill_unweighted(rows, weights, [](Index /*column*/) { return T{0}; });
}

/// Features of numbers and vectors. As with `evaluate_one`, they may hold NaN or infinity. A row of
/// weight 0 reads as zeros, and the map never sees it.
template <FeatureMap Map, std::destructible Reader>
class FeatureReader {
 public:
  static constexpr bool inputs_are_thread_safe = Reader::thread_safe;
  static constexpr bool thread_safe = is_thread_safe<Map> && inputs_are_thread_safe;

  template <BatchFor<Map> X>
  FeatureReader(const Map& map, const X& inputs)
      : map_(map), inputs_(make_reader(inputs, input_size(map) == 1)) {}

  /// The same inputs, for a map that must outlive the result.
  template <FeatureMap Other>
  [[nodiscard]] FeatureReader<Other, Reader> through(const Other& map) const {
    return {map, *this};
  }

  [[nodiscard]] const Map& map() const { return map_; }
  [[nodiscard]] const Reader& inputs() const { return inputs_; }
  [[nodiscard]] Index rows() const { return inputs_.rows(); }
  [[nodiscard]] Region region(Index first, Index count) const {
    return inputs_.region(first, count);
  }

  [[nodiscard]] MaybeFault check_shape() const {
    if (rows() == 0) return std::nullopt;
    const MaybeFault fault = check_input_size(map_, "the number of columns of X", inputs_.cols());
    if constexpr (ReadsSparse<Reader>) {
      if (!fault) return inputs_.check_indices("X");
    }
    return fault;
  }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> features,
                                const Wide<T>* weights = nullptr) const {
    MaybeFault fault;
    if constexpr (KeepsInputs<Map>) {
      if constexpr (has_intercept<Map>) features.col(0).setOnes();
      fault = inputs_.read(first, columns_of(features, intercepts<Map>, inputs_.cols()));
    } else {
      fault = with_inputs<T>(first, features.rows(), weights, [&](const auto& inputs) {
        return evaluate_block(map_, inputs, features);
      });
    }
    clear_unweighted(features, weights);
    return fault;
  }

  /// Calls `take(row - first, column, value)` for the non-zeros of the rows whose weight is not 0.
  template <Real T, std::invocable<Index, Index, T> Take>
  [[nodiscard]] MaybeFault list(Index first, Index count, const Take& take,
                                const Wide<T>* weights) const {
    return with_inputs<T>(first, count, weights, [&](const auto& inputs) {
      return list_block<T>(map_, inputs, [&](Index i, Index j, T value) {
        if (!weights || weights[i] != 0) take(i, j, value);
      });
    });
  }

  /// Reads and checks the inputs, and calls `use` on them unless every weight is 0.
  template <Real In, Real Weight, std::invocable<ConstBlock<In>> Use>
  [[nodiscard]] MaybeFault read_inputs(Index first, Block<In> inputs, const Weight* weights,
                                       const Use& use) const {
    if (const MaybeFault fault = inputs_.read(first, inputs)) return fault;

    // One row that counts stands in for those that do not, so the map still gets a whole block.
    Index stand_in = 0;
    if (weights) {
      while (stand_in < inputs.rows() && weights[stand_in] == 0) ++stand_in;
      if (stand_in == inputs.rows()) return std::nullopt;
      fill_unweighted(inputs, weights, [&](Index j) { return inputs(stand_in, j); });
    }
    MaybeFault fault = inputs.outerStride() == inputs.rows()
                           ? check_inputs_finite(map_, "X", inputs)
                           : find_bad_input(map_, "X", inputs);
    if (!fault) fault = use(read_only(inputs));
    if (fault && fault->row >= 0) fault->row = std::max(fault->row, stand_in);
    return in_batch(fault, first);
  }

 private:
  template <FeatureMap, std::destructible>
  friend class FeatureReader;

  template <FeatureMap Other>
  FeatureReader(const Map& map, const FeatureReader<Other, Reader>& other)
      : map_(map), inputs_(other.inputs_) {}

  template <Real T, Class Use>
  [[nodiscard]] MaybeFault with_inputs(Index first, Index count, const Wide<T>* weights,
                                       const Use& use) const {
    Scratch<InputScalar<T, typename Reader::Scalar>, 512> memory(count * inputs_.cols());
    return read_inputs(first, block_at(memory.data(), count, inputs_.cols(), count), weights, use);
  }

  const Map& map_;
  Reader inputs_;
};

/// Features of any other type of input.
template <FeatureMap Map, Sequence Inputs>
class ObjectFeatureReader {
  using Input = typename Map::Input;
  using Given = std::ranges::range_value_t<const Inputs>;

 public:
  /// A conversion to a class or from one may be the user's code.
  static constexpr bool thread_safe =
      is_thread_safe<Map> && ThreadSafeRange<Inputs> &&
      (std::same_as<Given, Input> || !(std::is_class_v<Given> || std::is_class_v<Input>));

  ObjectFeatureReader(const Map& map, const Inputs& inputs) : map_(map), inputs_(inputs) {}

  template <FeatureMap Other>
  [[nodiscard]] ObjectFeatureReader<Other, Inputs> through(const Other& map) const {
    return {map, inputs_};
  }

  [[nodiscard]] const Map& map() const { return map_; }
  [[nodiscard]] Index rows() const { return static_cast<Index>(std::ranges::size(inputs_)); }
  [[nodiscard]] static Region region(Index /*first*/, Index /*count*/) { return {}; }
  [[nodiscard]] static MaybeFault check_shape() { return std::nullopt; }

  template <Real T>
  [[nodiscard]] MaybeFault read(Index first, Block<T> features,
                                const Wide<T>* weights = nullptr) const {
    const MaybeFault fault =
        for_each_span(first, features.rows(), weights, [&](Index i, std::span<const Input> inputs) {
          return evaluate_block(map_, inputs,
                                block_at(features.data() + i, std::ssize(inputs), features.cols(),
                                         features.outerStride()));
        });
    if (!fault) clear_unweighted(features, weights);
    return fault;
  }

  template <Real T, std::invocable<Index, Index, T> Take>
  [[nodiscard]] MaybeFault list(Index first, Index count, const Take& take,
                                const Wide<T>* weights) const {
    return for_each_span(first, count, weights, [&](Index start, std::span<const Input> inputs) {
      return list_block<T>(map_, inputs, [&](Index i, Index j, T x) { take(start + i, j, x); });
    });
  }

 private:
  /// Calls `use(row - first, inputs)` until it has covered the rows whose weight is not 0.
  template <Real Weight, Class Use>
  [[nodiscard]] MaybeFault for_each_span(Index first, Index count, const Weight* weights,
                                         const Use& use) const {
    if constexpr (std::ranges::contiguous_range<const Inputs> && std::same_as<Given, Input>) {
      const std::span<const Input> block(std::ranges::data(inputs_) + first,
                                         static_cast<std::size_t>(count));
      if (!weights) return in_batch(use(0, block), first);
    }
    for (Index i = 0; i < count; ++i) {
      if (weights && weights[i] == 0) continue;
      const auto& input = static_cast<const Input&>(std::ranges::begin(inputs_)[first + i]);
      const MaybeFault fault = use(i, std::span<const Input>(&input, 1));
      if (fault) return in_batch(fault, first + i);
    }
    return std::nullopt;
  }

  const Map& map_;
  const Inputs& inputs_;
};

/// A reader of the features of `inputs`. Both arguments must outlive it.
template <FeatureMap Map, BatchFor<Map> X>
auto read_features(const Map& map, const X& inputs) {
  if constexpr (TakesObject<Map>) {
    return ObjectFeatureReader<Map, X>(map, inputs);
  } else {
    return FeatureReader<Map, decltype(make_reader(inputs, false))>(map, inputs);
  }
}

/// Whether T holds a reader's inputs without rounding them.
template <class T, class Features>
concept HoldsInputs = !requires(const Features features) {
  features.inputs();
}
|| std::same_as<T, InputScalar<T, typename std::remove_cvref_t<
                                      decltype(std::declval<const Features&>().inputs())>::Scalar>>;

/// The first feature of a block that is not finite. `first` is the block's place in its batch.
template <FeatureMap Map, Real T>
BLR_COLD MaybeFault find_bad_features(ConstBlock<T> features, Index first) {
  for (Index i = 0; i < features.rows(); ++i) {
    const MaybeFault fault = find_bad_feature<Map>(features.data() + i, features.cols(),
                                                   features.outerStride(), first + i);
    if (fault) return fault;
  }
  return std::nullopt;
}

/// Calls `take(first, features)` for each block of these rows, until that or the reader has a
/// fault. `weights`, if given, are those of these rows.
template <Real T, std::destructible Reader, std::invocable<Index, Block<T>> Take>
MaybeFault for_each_feature_block(const Reader& reader, Index size, IndexRange rows,
                                  const Take& take, const Wide<T>* weights = nullptr) {
  Panel<T> panel(std::min(rows.end - rows.first, rows_per_read), size);
  for (Index first = rows.first; first < rows.end; first += rows_per_read) {
    const Block<T> features = panel.start(std::min(rows_per_read, rows.end - first));
    const Wide<T>* const part = weights ? weights + (first - rows.first) : nullptr;
    if (const MaybeFault fault = reader.read(first, features, part)) return fault;
    if (const MaybeFault fault = take(first, features)) return fault;
  }
  return std::nullopt;
}

/// Reads a block of features, and refuses any that is not finite.
template <FeatureMap Map, std::destructible Reader, Real T>
MaybeFault read_finite(const Reader& reader, Index first, Block<T> features) {
  if (const MaybeFault fault = reader.read(first, features)) return fault;
  if (features.allFinite()) return std::nullopt;
  return find_bad_features<Map>(read_only(features), first);
}

}  // namespace detail

/// Φ: one row of features for each input. Models never build it. Errors: an input of the wrong
/// size, and an input or a feature that is not finite.
template <Real Scalar = double, FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, Scalar>>
Matrix<Scalar> design_matrix(const Map& map, const X& inputs) {
  constexpr const char* function = "design_matrix";
  const auto reader = detail::read_features(map, inputs);
  detail::require(function, reader.check_shape());
  Matrix<Scalar> features(reader.rows(), feature_count(map));
  for (Index first = 0; first < features.rows(); first += detail::rows_per_read) {
    const Index count = std::min(detail::rows_per_read, features.rows() - first);
    const Block<Scalar> block =
        detail::block_at(features.data() + first, count, features.cols(), features.rows());
    detail::require(function, detail::read_finite<Map>(reader, first, block));
  }
  return features;
}

}  // namespace blr
