#pragma once

#include <utility>

#include "blr/models/extend.hpp"
#include "blr/models/multi_output_learner.hpp"

namespace blr::inline BLR_ABI {
namespace detail {
struct TargetsSummarizer;
}  // namespace detail

/// A Summary of K targets on the same inputs, in O(D² + D K) memory. Give it to `fit_targets`, or
/// to the `update` of a MultiOutputRegression.
template <Real Scalar, FeatureMap Map>
class MultiOutputSummary
    : public detail::MultiOutputLearner<
          detail::Learner<Scalar, Map, detail::MultiTargetSummaryState<Scalar>>> {
 public:
  explicit MultiOutputSummary(Index targets, Map map = Map())
      : MultiOutputSummary("MultiOutputSummary", targets, std::move(map)) {}

  /// As Summary::merge, in O(D³ + D² K). The numbers of targets must be equal.
  void merge(const MultiOutputSummary& other) {
    if (&other == this) return merge(MultiOutputSummary(other));
    this->learn_targets_of("merge", other);
  }

  /// As Summary::extended, in O(D² + D K).
  template <FeatureMap Larger>
  [[nodiscard]] MultiOutputSummary<Scalar, Larger> extended(Larger map) const {
    return detail::extend<MultiOutputSummary<Scalar, Larger>>(*this, std::move(map));
  }

 private:
  friend detail::Access;
  friend detail::TargetsSummarizer;

  MultiOutputSummary(Map map, detail::MultiTargetSummaryState<Scalar> state)
      : MultiOutputSummary::MultiOutputLearner(std::move(map), std::move(state)) {}

  MultiOutputSummary(const char* function, Index targets, Map map)
      : MultiOutputSummary::MultiOutputLearner(function, std::move(map), function, targets) {}
};

}  // namespace blr
