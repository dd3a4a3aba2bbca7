#pragma once

#include <concepts>
#include <initializer_list>

#include "blr/inference/removal.hpp"
#include "blr/models/mapped_state.hpp"
#include "blr/models/wrong_inputs.hpp"

namespace blr {

namespace detail {

template <class Model>
concept Windowable = std::copy_constructible<Model> && FeatureMap<typename Model::MapType>;

}  // namespace detail

template <detail::Windowable Model>
class SlidingWindow;

namespace detail {

/// How a model or a summary with one target takes rows in and gives them back.
template <Real Scalar, FeatureMap Map, std::copy_constructible State>
class Learner : public MappedState<Scalar, Map, State> {
  using T = Wide<Scalar>;
  using Base = MappedState<Scalar, Map, State>;
  using One = BracedInput<Map, Scalar>;
  template <Windowable>
  friend class blr::SlidingWindow;

 public:
  using ScalarType = Scalar;
  using MapType = Map;

  /// One observation, in O(D²).
  template <InputFor<Map> X = One, Number W = int>
  void update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    Row row(this->row_size());
    this->learn(x, single(y), static_cast<T>(weight.value), row,
                [](const Fault& fault) { raise("update", fault); });
  }

  template <InputFor<Map> X = One, Number W = int>
  [[nodiscard]] Status try_update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    Row row(this->row_size());
    Status status = Status::ok;
    this->learn(x, single(y), static_cast<T>(weight.value), row,
                [&](const Fault& fault) { status = fault.status; });
    return status;
  }

  /// N observations, one for each row of X, in O(N D²) time and O(D²) memory. The batch is read in
  /// place, and the map may be called on a row more than once.
  template <BatchFor<Map> X = BracedBatch<Map, Scalar>, Numbers Y = std::initializer_list<T>,
            class W = int>
  void update_batch(const X& inputs, const Y& targets, const PrecisionWeight<W>& weights = {1}) {
    this->learn_batch("update_batch", inputs, targets, weights);
  }

  /// Takes back an observation, given as it was added, in O(D²). It is refused if the data cannot
  /// hold it, if what is left would keep fewer than about six digits, and after any forgetting.
  template <InputFor<Map> X = One, Number W = int>
  void remove(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    require("remove", unlearn(x, y, static_cast<T>(weight.value)));
  }

  template <InputFor<Map> X = One, Number W = int>
  [[nodiscard]] Status try_remove(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    return status_of(unlearn(x, y, static_cast<T>(weight.value)));
  }

  void update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  Status try_update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;

 protected:
  using Base::Base;
  using typename Base::Row;

  /// Takes in the factor of other data, made with `map`, which has these witnesses.
  template <class Factor>
  requires requires(State state, const Factor factor) { state.absorb(factor); }
  void learn_factor(const char* function, const Map& map, const Factor& factor,
                    const Witnesses<Map>& witnesses) {
    const Map& own = this->feature_map();
    require(function, check_size("the size of the summary", factor.size(),
                                 "it must equal the number of features,", this->size()));
    if (!look_alike(map, own)) {
      raise(function, {Status::size_mismatch, "the summary has another feature map", std::nullopt,
                       "make both from copies of one map"});
    }
    auto difference = witnesses.compare(own, map);
    if (!difference) difference = witnesses_of(*this).compare(own, map);
    if (difference) {
      raise(function,
            difference->fault(Status::size_mismatch,
                              "the summary has another feature map: at a learnt input, its feature",
                              "make both from copies of one map, since this object's gives"));
    }
    require(function, this->state().tally().check_room(factor.count()));
    if (!this->state().absorb(factor)) raise(function, sums_overflow);
    witnesses_of(*this).merge(witnesses);
  }

 private:
  BLR_INLINE static Vector<T, 1> single(T y) { return Vector<T, 1>::Constant(y); }

  template <InputFor<Map> X>
  MaybeFault unlearn(const X& x, T y, T weight) {
    Row row(this->row_size());
    if (const MaybeFault fault = this->load(x, single(y), weight, row)) return fault;
    if (weight == 0) return std::nullopt;
    if (const MaybeFault fault = this->blame(row, single(y))) return fault;
    return this->state().remove(row, weight);
  }
};

}  // namespace detail
}  // namespace blr
