#pragma once

#include <set>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/models/precision_weight.hpp"
#include "blr/models/summary.hpp"

namespace blr::detail {

template <class X, Numbers Y>
constexpr auto common_element() {
  using Inputs = std::conditional_t<AnyTable<X>, X, Y>;
  return std::common_type_t<ElementOf<Inputs>, ElementOf<Y>>{};
}

/// The scalar of a model that is made from data alone: the widest in X and y, or double for
/// integers.
template <class X, Numbers Y, class Element = decltype(common_element<X, Y>())>
using DataScalar = std::conditional_t<Real<Element>, Element, double>;

/// How many of the `count` rows of positive weight are copies of another, target and all. It is 0
/// unless the distinct rows are so few that the features could fit any targets on them. More than
/// three copies of each are taken for what they seem: observations with no noise.
template <Real Scalar>
Index count_repeats(const RowSource<Scalar>& source, Index features, Index count) {
  constexpr Index most_copies = 3;
  if (count > most_copies * features) return 0;
  std::set<std::vector<Scalar>> distinct;
  std::vector<Scalar> row(static_cast<std::size_t>(features + 1));
  for (Index i = 0; i < source.rows(); ++i) {
    Wide<Scalar> weight = 1;
    source.read(i, block_at(row.data(), 1, features + 1, 1), &weight);
    if (weight > 0) distinct.insert(row);
    if (std::ssize(distinct) > features) return 0;
  }
  const Index size = std::ssize(distinct);
  return size > 1 && count <= most_copies * size ? count - size : 0;
}

/// A summary, and what it cannot tell of its rows.
template <Real Scalar, FeatureMap Map>
struct SummarizedRows {
  Summary<Scalar, Map> summary;
  Index repeats;
};

struct Summarizer {
  /// As `update_batch`, with errors in the name of `function`.
  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, class W = int>
  static auto read(const char* function, Map map, const X& inputs, const Y& targets,
                   const PrecisionWeight<W>& weights = {1}) {
    using Scalar = DataScalar<X, Y>;
    Summary<Scalar, Map> summary(function, std::move(map));
    Index repeats = 0;
    summary.learn_batch(function, inputs, targets, weights, [&](const auto& rows) {
      repeats = count_repeats(rows, summary.size(), summary.count());
    });
    return SummarizedRows<Scalar, Map>{std::move(summary), repeats};
  }
};

}  // namespace blr::detail
