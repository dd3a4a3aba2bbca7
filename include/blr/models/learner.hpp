#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/single_input.hpp"
#include "blr/models/precision_weight.hpp"
#include "blr/models/sources.hpp"
#include "blr/models/wrong_inputs.hpp"

namespace blr::detail {

/// How models and summaries take in rows. An update that fails, by an Error or by an exception
/// from the map, leaves the object exactly as it was. The errors: NaN or infinity in an input, a
/// feature, a target or a weight; squares that overflow; sizes that differ; a negative weight.
template <Real Scalar, FeatureMap Map, std::copy_constructible State>
class Learner {
  using T = Wide<Scalar>;

 public:
  /// One observation, in O(D²).
  template <InputFor<Map> X = BracedInput<Map, Scalar>, Number W = int>
  void update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    learn(x, y, static_cast<T>(weight.value), [](const Fault& fault) { raise("update", fault); });
  }

  /// As `update`, but returns what that would throw.
  template <InputFor<Map> X = BracedInput<Map, Scalar>, Number W = int>
  [[nodiscard]] Status try_update(const X& x, T y, PrecisionWeight<W> weight = {1}) {
    Status status = Status::ok;
    learn(x, y, static_cast<T>(weight.value), [&](const Fault& fault) { status = fault.status; });
    return status;
  }

  /// N observations, one for each row of X, in O(N D²) time and O(D²) memory. The batch is read in
  /// place, and the map may be called on a row more than once.
  template <BatchFor<Map> X = BracedBatch<Map, Scalar>, Numbers Y = std::initializer_list<T>,
            class W = int>
  void update_batch(const X& inputs, const Y& targets, const PrecisionWeight<W>& weights = {1}) {
    using Source = TrainingSource<Scalar, Map, FeaturesOf<Map, X>, ReaderOf<Y>,
                                  decltype(read_weights<T>(weights.value))>;
    const Source source("update_batch", map_, inputs, targets, weights.value);
    const Tally<T> tally = source.tally();
    if (source.rows() > 0 && !state_.absorb(static_cast<const RowSource<Scalar>&>(source), tally)) {
      source.blame();
    }
  }

  /// The number of observations so far, without those of weight 0.
  [[nodiscard]] std::int64_t count() const { return state_.count(); }

  /// D, the number of features and of weights.
  [[nodiscard]] Index size() const { return state_.size(); }

  [[nodiscard]] const Map& feature_map() const { return map_; }

  void update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  Status try_update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;

 protected:
  template <class... Arguments>
  requires std::constructible_from<State, Index, const Arguments&...> Learner(
      const char* function, Map map, const Arguments&... arguments)
      : map_(std::move(map)), state_(checked_size(function, map_), arguments...) {}

  [[nodiscard]] State& state() { return state_; }
  [[nodiscard]] const State& state() const { return state_; }

  /// Takes in the factor of other data, made with this map.
  template <class Factor>
  requires requires(State state, const Factor factor) { state.absorb(factor); }
  void learn_factor(const char* function, const Map& map, const Factor& factor) {
    require(function, check_size("the size of the summary", factor.size(),
                                 "it must equal the number of features,", size()));
    if constexpr (std::equality_comparable<Map>) {
      if (map != map_) {
        raise(function, {Status::size_mismatch, "the summary has another feature map", std::nullopt,
                         "make both from copies of one map"});
      }
    }
    if (!state_.absorb(factor)) raise(function, sums_overflow);
  }

 private:
  static Index checked_size(const char* function, const Map& map) {
    require(function, check_count("the number of features", feature_count(map), 1, max_dimension));
    return feature_count(map);
  }

  template <InputFor<Map> X, std::invocable<const Fault&> Refuse>
  BLR_INLINE void learn(const X& x, T y, T weight, const Refuse& refuse) {
    if (const MaybeFault fault = check_not_negative("the weight", weight)) return refuse(*fault);
    typename State::Row row(size() + 1);
    if (const MaybeFault fault = evaluate_one(map_, x, row.values())) return refuse(*fault);
    row.values()[size()] = static_cast<Scalar>(y);
    if (weight > 0 && state_.absorb(row, weight)) [[likely]] {
      return;
    }
    if (const MaybeFault fault = blame(row.values(), y, weight)) refuse(*fault);
  }

  BLR_COLD MaybeFault blame(const Scalar* features, T y, T weight) const {
    if (const MaybeFault fault = find_bad_feature<Map>(features, size(), 1)) return fault;
    if (const MaybeFault fault = check_finite("y", y)) return fault;
    return weight > 0 ? MaybeFault(sums_overflow) : std::nullopt;
  }

  [[no_unique_address]] Map map_;
  State state_;
};

}  // namespace blr::detail
