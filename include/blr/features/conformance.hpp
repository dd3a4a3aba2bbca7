#pragma once

// A test for authors of a feature map. It needs no test framework.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/feature_reader.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// Holds sample inputs, and what a map gave for each of them alone.
template <Real T, FeatureMap Map>
class Conformance {
  static constexpr const char* function = "check_feature_map";
  /// More than two of the widest packs, and a remainder.
  static constexpr Index longest_block = 37;
  static constexpr Index margin = 16;
  static constexpr T untouched = std::numeric_limits<T>::lowest();

 public:
  template <BatchFor<Map> X>
  Conformance(const Map& map, const X& samples) : size_(feature_count(map)) {
    const auto reader = read_features(map, samples);
    const Index count = reader.rows();
    require(function, check_count("the map's size", size_, 1, max_wide_dimension));
    require(function, check_count("the number of samples", count, 1, max_dimension));
    require(function, reader.check_shape());
    if constexpr (HasFixedSize<Map> && requires { map.size(); }) {
      require(function, check_size("size()", static_cast<Index>(map.size()),
                                   "it must equal fixed_size,", size_));
    }
    samples_ = count;
    rows_ = std::max(count, longest_block);
    store(map, samples);
    alone_.resize(rows_, size_);
    for (Index i = 0; i < rows_; ++i) alone_.row(i) = evaluate(map, i, 1);
    const T precision =
        std::max<T>(detail::epsilon_v<T>, static_cast<T>(detail::epsilon_v<MapScalar<Map, T>>));
    tolerance_ = std::sqrt(precision) * alone_.cwiseAbs().colwise().maxCoeff().transpose();
  }

  void check_intercept() const {
    if constexpr (has_intercept<Map>) {
      for (Index i = 0; i < rows_; ++i) {
        if (alone_(i, 0) != 1) fail(i, 0, alone_(i, 0), "has_intercept promises", 1);
      }
    }
  }

  /// Backwards, so that no input follows the one that it followed before.
  void check_repeats(const Map& map, const char* rule) const {
    for (Index i = rows_ - 1; i >= 0; --i) compare(evaluate(map, i, 1), i, rule, 0);
  }

  void check_blocks(const Map& map) const {
    constexpr const char* rule = "that is in a block, but the same input alone gave";
    for (Index rows = 2; rows < longest_block; ++rows) compare(evaluate(map, 1, rows), 1, rule, 1);
    compare(evaluate(map, 0, rows_), 0, rule, 1);
  }

  void check_forms_agree(const Map& map) const {
    if constexpr (HasRowForm<Map, T> && HasBlockForm<Map, T>) {
      Matrix<T> row(1, size_);
      for (Index i = 0; i < rows_; ++i) {
        require(function, evaluate_row(map, row_input(i), row.data(), size_, 1));
        compare(row, i, "that is from the row form, but the block form gave", 1);
      }
    }
    if constexpr (HasSparseForm<Map, T>) {
      Matrix<T> listed(rows_, size_);
      require(function, scatter_sparse_form(map, input_block(0, rows_),
                                            block_at(listed.data(), rows_, size_, rows_)));
      compare(listed, 0, "that is from the sparse form, but the same input alone gave", 1);
    }
  }

 private:
  /// Repeats the samples to fill the longest block. Numbers get a gap after each column.
  template <BatchFor<Map> X>
  void store(const Map& map, const X& samples) {
    if constexpr (TakesObject<Map>) {
      for (Index i = 0; i < rows_; ++i) {
        inputs_.emplace_back(std::ranges::begin(samples)[i % samples_]);
      }
    } else {
      const auto reader = make_reader(samples, input_size(map) == 1);
      inputs_.setConstant(rows_ + margin, reader.cols(), std::numeric_limits<T>::quiet_NaN());
      const Block<T> given = block_at(inputs_.data(), samples_, inputs_.cols(), inputs_.rows());
      require(function, reader.read(0, given));
      require(function, find_bad_input(map, "samples", given));
      for (Index i = samples_; i < rows_; ++i) inputs_.row(i) = given.row(i % samples_);
    }
  }

  [[nodiscard]] auto input_block(Index first, Index rows) const {
    if constexpr (TakesObject<Map>) {
      return std::span<const typename Map::Input>(inputs_.data() + first,
                                                  static_cast<std::size_t>(rows));
    } else {
      return block_at(inputs_.data() + first, rows, inputs_.cols(), inputs_.rows());
    }
  }

  [[nodiscard]] RowInput<Map, T> row_input(Index i) const {
    if constexpr (TakesObject<Map>) {
      return inputs_[static_cast<std::size_t>(i)];
    } else if constexpr (TakesNumber<Map>) {
      return static_cast<MapScalar<Map, T>>(inputs_(i, 0));
    } else {
      return inputs_.row(i).template cast<MapScalar<Map, T>>();
    }
  }

  /// Evaluates into the middle of a larger matrix, and sees what was written where.
  [[nodiscard]] Matrix<T> evaluate(const Map& map, Index first, Index rows) const {
    Matrix<T> padded = Matrix<T>::Constant(rows + 2 * margin, size_ + 2 * margin, untouched);
    Block<T> block = block_at(&padded(margin, margin), rows, size_, padded.rows());
    require(function, in_batch(evaluate_block(map, input_block(first, rows), block), first));
    Matrix<T> features = block;
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i < rows; ++i) {
        if (features(i, j) == untouched) {
          fail(first + i, j, {},
               " was never set, so write every entry, and mind the block's outerStride()");
        }
        if (!std::isfinite(features(i, j))) fail(first + i, j, features(i, j), "it must be finite");
      }
    }
    block.setConstant(untouched);
    if ((padded.array() != untouched).any()) {
      raise(function, {Status::unsupported, "the block form", std::nullopt,
                       " wrote outside its block, whose number of rows is", reported(rows)});
    }
    return features;
  }

  void compare(const Matrix<T>& features, Index first, const char* rule, T slack) const {
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i < features.rows(); ++i) {
        const T expected = alone_(first + i, j);
        if (std::abs(features(i, j) - expected) <= slack * tolerance_(j)) continue;
        fail(first + i, j, features(i, j), rule, expected);
      }
    }
  }

  [[noreturn]] void fail(Index row, Index column, std::optional<long double> value,
                         const char* rule,
                         std::optional<long double> expected = std::nullopt) const {
    const Status status =
        value && !std::isfinite(*value) ? Status::not_finite : Status::unsupported;
    raise(function, {status, "feature", value, rule, expected, row % samples_, column});
  }

  Index size_;
  Index samples_ = 0;
  Index rows_ = 0;
  std::conditional_t<TakesObject<Map>, std::vector<typename Map::Input>, Matrix<T>> inputs_;
  Matrix<T> alone_;
  Vector<T> tolerance_;
};

}  // namespace detail

/// Tries a map on valid sample inputs, as a model of this scalar would call it. The first rule that
/// it breaks is thrown as an Error that names the sample and the feature:
///  - it sets every feature to a finite value, and writes nowhere else;
///  - a declared intercept is 1, and `size()` agrees with `fixed_size`;
///  - an input gives the same features each time, and from a copied or an assigned map;
///  - blocks of every length, and the other forms, agree with single inputs to half the digits.
template <Real Scalar = double, FeatureMap Map, BatchFor<Map> X = detail::BracedBatch<Map, Scalar>>
void check_feature_map(const Map& map, const X& samples) {
  const detail::Conformance<Scalar, Map> laws(map, samples);
  laws.check_intercept();
  laws.check_repeats(map, "a map must keep no state, but the same input gave");
  laws.check_blocks(map);
  laws.check_forms_agree(map);
  Map copy = map;
  laws.check_repeats(copy, "that is from a copy, but the original gave");
  if constexpr (std::is_copy_assignable_v<Map>) {
    copy = map;
    laws.check_repeats(copy, "that is after assignment, but the original gave");
  }
}

}  // namespace blr
