#pragma once

#include <type_traits>
#include <utility>

#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/models/row_weights.hpp"
#include "blr/models/summary.hpp"

namespace blr::inline BLR_ABI::detail {

template <class X, Table Y>
constexpr auto common_element() {
  using Inputs = std::conditional_t<AnyTable<X>, X, Y>;
  return std::common_type_t<ElementOf<Inputs>, ElementOf<Y>>{};
}

/// The scalar of a model that is made from data alone: the widest in X and y, or double for
/// integers.
template <class X, Table Y, class Element = decltype(common_element<X, Y>())>
using DataScalar = std::conditional_t<Real<Element>, Element, double>;

template <Numbers Y>
MaybeFault check_one_target(const Y& targets) {
  MaybeFault fault = check_is_vector("y", targets);
  if (fault) {
    fault->rule =
        " must be a vector, so call blr::fit_targets for a matrix of targets; the number of its "
        "columns is";
  }
  return fault;
}

struct Summarizer {
  static constexpr const char* default_name = "fit";

  /// As `update_batch`, with errors in the name of `function`.
  template <FeatureMap Map, BatchFor<Map> X, Numbers Y, BatchWeights W = Unweighted>
  static auto read(const char* function, Map map, const X& inputs, const Y& targets,
                   const W& weights = {1}) {
    require(function, check_one_target(targets));
    Summary<DataScalar<X, Y>, Map> summary(function, std::move(map));
    summary.learn_batch(function, inputs, targets, weights);
    return summary;
  }
};

}  // namespace blr::detail
