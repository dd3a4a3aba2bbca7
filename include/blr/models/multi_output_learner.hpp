#pragma once

// The updates that take K targets for each input, for a model or a summary.

#include <initializer_list>

#include "blr/models/learner.hpp"
#include "blr/state/dense/multi_target_state.hpp"

namespace blr::inline BLR_ABI::detail {

template <Class Base>
class MultiOutputLearner : public Base {
  using Scalar = typename Base::ScalarType;
  using Map = typename Base::MapType;
  using T = Wide<Scalar>;
  using One = BracedInput<Map, Scalar>;
  using Values = std::initializer_list<T>;

 public:
  [[nodiscard]] Index targets() const { return this->state().targets(); }

  /// One input with its K targets.
  template <InputFor<Map> X = One, Numbers Y = Values, OneWeight W = Unweighted>
  void update(const X& x, const Y& y, W weight = {1}) {
    require("update", learn_one(x, y, weight));
  }

  template <InputFor<Map> X = One, Numbers Y = Values, OneWeight W = Unweighted>
  [[nodiscard]] Status try_update(const X& x, const Y& y, W weight = {1}) {
    return status_of(learn_one(x, y, weight));
  }

  /// Y has a row for each input and a column for each target. A weight is for a whole row.
  template <BatchFor<Map> X = BracedBatch<Map, Scalar>, Table Y = std::initializer_list<Values>,
            BatchWeights W = Unweighted>
  void update_batch(const X& inputs, const Y& targets, const W& weights = {1}) {
    this->learn_batch("update_batch", inputs, targets, weights);
  }

  void update(const NotInputFor<Map> auto&, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;

 protected:
  using Base::Base;

  template <LearningState Other>
  void learn_targets_of(const char* function, const Learner<Scalar, Map, Other>& summary) {
    require(function, check_size("the summary's number of targets", state_of(summary).targets(),
                                 "it must equal this object's,", targets()));
    this->learn_summary(function, summary);
  }

 private:
  template <InputFor<Map> X, Numbers Y, OneWeight W>
  MaybeFault learn_one(const X& x, const Y& y, W weight) {
    if (const MaybeFault fault = this->check_targets(y)) return fault;
    typename Base::Row row(this->row_size());
    return this->learn(x, y, weight, row, [](const Fault& fault) { return MaybeFault(fault); });
  }
};

}  // namespace blr::detail
