#pragma once

// A feature map, and the state into which its rows go: what models and summaries share.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include "blr/core/access.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/size_limits.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/single_input.hpp"
#include "blr/models/relative_covariance.hpp"
#include "blr/models/row_weights.hpp"
#include "blr/models/short_batches.hpp"
#include "blr/models/sources.hpp"
#include "blr/models/witnesses/witnesses.hpp"
#include "blr/models/wrong_inputs.hpp"
#include "blr/simd/float_pair.hpp"
#include "blr/state/state.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

template <class Model>
concept Windowable = std::copy_constructible<Model> && FeatureMap<typename Model::MapType>;

}  // namespace detail

template <detail::Windowable Model>
class SlidingWindow;

namespace detail {

/// What may follow the rows of a batch.
template <class W>
concept BatchWeights = RowWeights<W> || is_covariance<W>;

template <Real T>
MaybeFault check_forgetting(T factor) {
  if (factor >= 0 && factor <= 1) return std::nullopt;
  if (const MaybeFault fault = check_finite("the factor", factor)) return fault;
  return Fault{Status::out_of_range, "the factor", factor, "it must be at least 0 and at most 1"};
}

/// A call that fails, by an Error or by an exception from the map, leaves the object exactly as it
/// was. An update's errors: NaN or infinity in an input, a feature, a target or a weight; squares
/// that overflow; sizes that differ; a negative weight; a count that is not whole. Each `try_` form
/// returns what the plain one would throw.
template <Real Scalar, FeatureMap Map, LearningState State>
class Learner : public Witnessed<Map> {
  using T = Wide<Scalar>;
  using One = BracedInput<Map, Scalar>;
  friend Access;
  template <Windowable>
  friend class blr::SlidingWindow;

 public:
  using ScalarType = Scalar;
  using MapType = Map;

  /// One observation, in O(D²).
  template <InputFor<Map> X = One, OneWeight W = UnitWeight>
  void update(const X& x, T y, W weight = {}) {
    Row row(row_size());
    learn(x, single(y), weight, row, [](const Fault& fault) { raise("update", fault); });
  }

  template <InputFor<Map> X = One, OneWeight W = UnitWeight>
  [[nodiscard]] Status try_update(const X& x, T y, W weight = {}) {
    Row row(row_size());
    return learn(x, single(y), weight, row, [](const Fault& fault) { return fault.status; });
  }

  /// N observations, one for each row of X, in O(N D²) time and O(D²) memory. The batch is read in
  /// place, and the map may be called on a row more than once. With a `relative_covariance` in
  /// place of weights, it is copied.
  template <BatchFor<Map> X = BracedBatch<Map, Scalar>, Numbers Y = std::initializer_list<T>,
            BatchWeights W = Unweighted>
  void update_batch(const X& inputs, const Y& targets, const W& weights = {1}) {
    if constexpr (LearnsFewRows<State> && InputsInMemory<X, Map, Scalar> &&
                  TableInMemory<Y, Scalar> && OneWeight<W>) {
      if (weights.value == 1 &&
          try_learn_short<Map>(state_, make_reader(inputs, input_size(map_) == 1),
                               make_reader(targets, true))) {
        return;
      }
    }
    learn_batch("update_batch", inputs, targets, weights);
  }

  /// Takes back an observation, given as it was added, in O(D²). It is refused if the data cannot
  /// hold it, if what is left would keep fewer than about six digits, and after any forgetting.
  template <InputFor<Map> X = One, OneWeight W = Unweighted>
  requires CanRemove<State>
  void remove(const X& x, T y, W weight = {1}) { require("remove", unlearn(x, y, weight)); }
  template <InputFor<Map> X = One, OneWeight W = Unweighted>
  requires CanRemove<State>
  [[nodiscard]] Status try_remove(const X& x, T y, W weight = {1}) {
    return status_of(unlearn(x, y, weight));
  }

  /// Multiplies the weight of every row so far by a factor in [0, 1]. The prior is untouched.
  /// O(D³) for a model, and O(D²) for a summary.
  void forget(T factor) requires CanForget<State> { require("forget", discount_rows(factor)); }
  [[nodiscard]] Status try_forget(T factor) requires CanForget<State> {
    return status_of(discount_rows(factor));
  }

  /// Directional forgetting, in O(D²): discounts what the data know in the one direction that an
  /// observation at x would teach, by a factor in [0, 1]. Call it before `update(x, y)`. The mean
  /// stays, and the prior is never discounted. Afterwards there is no evidence and no `remove`.
  template <InputFor<Map> X = One>
  requires CanForgetAlong<State>
  void forget_along(const X& x, T factor) { require("forget_along", discount_along(x, factor)); }
  template <InputFor<Map> X = One>
  requires CanForgetAlong<State>
  [[nodiscard]] Status try_forget_along(const X& x, T factor) {
    return status_of(discount_along(x, factor));
  }

  /// The observations so far, without those removed or of weight 0. Forgetting does not lower it.
  [[nodiscard]] std::int64_t count() const { return state_.row_counts().count(); }

  /// The same, with each observation counted by the share that forgetting has left of it.
  [[nodiscard]] T effective_count() const { return state_.row_counts().effective_count(); }

  /// D, the number of features and of weights.
  [[nodiscard]] Index size() const { return state_.size(); }

  [[nodiscard]] const Map& feature_map() const { return map_; }

  void update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  Status try_update(const NotInputFor<Map> auto&, T, const auto&...) BLR_WRONG_INPUT;
  void update_batch(const NotBatchFor<Map> auto&, const auto&...) BLR_WRONG_BATCH;

 protected:
  using Row = typename State::Row;

  template <class... Arguments>
  requires std::is_constructible_v<State, Index, const Arguments&...> Learner(
      const char* function, Map map, const Arguments&... arguments)
      : map_(std::move(map)), state_(checked_size(function, map_), arguments...) {}

  Learner(Map map, State state) : map_(std::move(map)), state_(std::move(state)) {}

  [[nodiscard]] State& state() { return state_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Index row_size() const { return size() + state_.targets(); }
  BLR_INLINE static Vector<T, 1> single(T y) { return Vector<T, 1>::Constant(y); }

  /// `absorb(weight)` gives the filled row to the state, and returns its fault. A row of weight 0
  /// is not read. The result is that of `refuse(fault)`, or else an empty one, such as Status::ok.
  template <InputFor<Map> X, Numbers Y, OneWeight W, Class Refuse, Class Absorb>
  BLR_INLINE auto learn(const X& x, const Y& targets, W weight, Row& row, const Refuse& refuse,
                        const Absorb& absorb) {
    using Outcome = decltype(refuse(Fault()));
    if (const MaybeFault fault = load(x, targets, weight, row)) return refuse(*fault);
    if (static_cast<T>(weight.value) == 0) return Outcome();
    if (!is_in_range(row)) return refuse(blame(row, targets).value_or(sums_overflow));
    if (const MaybeFault fault = absorb(state_weight<T>(weight))) [[unlikely]] {
      return refuse(blame(row, targets).value_or(*fault));
    }
    witnesses_of(*this).add(x);
    return Outcome();
  }

  template <InputFor<Map> X, Numbers Y, OneWeight W, Class Refuse>
  BLR_INLINE auto learn(const X& x, const Y& targets, W weight, Row& row, const Refuse& refuse) {
    return learn(x, targets, weight, row, refuse,
                 [&](auto counted) BLR_INLINE_LAMBDA { return learn_row(state_, row, counted); });
  }

  template <BatchFor<Map> X, Table Y, RowWeights W>
  void learn_batch(const char* function, const X& inputs, const Y& targets, const W& weights) {
    using Exact = decltype(batch_scalar<Scalar, Map, X, Y>());
    using Read = std::conditional_t<LearnsRowsOf<State, Exact>, Exact, T>;
    const auto source = training_source<Scalar, Read>(function, map_, inputs, targets,
                                                      weights.value, state_.targets());
    const RowCounts<T> row_counts = count_rows(function, source, weights);
    // A sparse state calls the source's `list_rows`, which is not virtual, so no other compiles it.
    const std::conditional_t<IsSparseRow<Row>, decltype(source), RowSource<Read>>& rows = source;
    if (rows.rows() == 0) return;
    learn_source(function, inputs, weights.value, source, rows, row_counts);
  }

  template <BatchFor<Map> X, Table Y, Real Work, int Size>
  void learn_batch(const char* function, const X& inputs, const Y& targets,
                   const RelativeCovariance<Work, Size>& covariance) {
    const auto source =
        training_source<Scalar>(function, map_, inputs, targets, 1, state_.targets());
    require(function, check_size("the size of the covariance", covariance.size(),
                                 "it must equal the number of inputs in X,", source.rows()));
    if (source.rows() == 0) return;
    const DecorrelatedRows<T> rows(source, row_size(), covariance);
    const RowCounts<T> row_counts = rows.row_counts();
    if (row_counts.count() < rows.rows()) raise(function, sums_overflow);
    learn_source(function, inputs, 1, source, static_cast<const RowSource<T>&>(rows), row_counts);
  }

  /// Takes in the rows of a summary, which must have the same map.
  template <LearningState Other>
  void learn_summary(const char* function, const Learner<Scalar, Map, Other>& summary) {
    require(function, check_size("the size of the summary", summary.size(),
                                 "it must equal the number of features,", size()));
    if (!look_alike(summary.feature_map(), map_)) {
      raise(function, {Status::size_mismatch, "the summary has another feature map", std::nullopt,
                       "make both from copies of one map"});
    }
    auto difference = witnesses_of(summary).compare(map_, summary.feature_map());
    if (!difference) difference = witnesses_of(*this).compare(map_, summary.feature_map());
    if (difference) {
      raise(function,
            difference->fault(Status::size_mismatch,
                              "the summary has another feature map: at a learnt input, its feature",
                              "make both from copies of one map, since this object's gives"));
    }
    require(function, state_.learn(state_of(summary)));
    witnesses_of(*this).merge(witnesses_of(summary));
  }

  /// Checks that y has a value for each of several targets.
  template <Numbers Y>
  [[nodiscard]] MaybeFault check_targets(const Y& y) const {
    if (const MaybeFault fault = check_is_vector("y", y)) return fault;
    return check_size("the size of y", as_eigen(y).size(), "it must equal the number of targets,",
                      state_.targets());
  }

 private:
  /// `rows` stand for those of `source`, which is read again to explain a refusal.
  template <BatchFor<Map> X, class W, Class Source, Class Rows>
  void learn_source(const char* function, const X& inputs, const W& weights, const Source& source,
                    const Rows& rows, const RowCounts<T>& row_counts) {
    this->witness_batch(map_, inputs, weights, [&] {
      const MaybeFault fault = state_.learn(rows, row_counts);
      if (status_of(fault) == Status::overflow) source.blame();
      require(function, fault);
    });
  }

  static Index checked_size(const char* function, const Map& map) {
    const Index size = feature_count(map);
    require(function, check_feature_count(size, 1, State::max_features));
    return size;
  }

  /// Fills the row with features and targets, which `blame` checks. At weight 0 nothing is read.
  template <InputFor<Map> X, Numbers Y, OneWeight W>
  BLR_INLINE MaybeFault load(const X& x, const Y& targets, W weight, Row& row) const {
    if (const MaybeFault fault = check_weight<T>(weight)) return fault;
    if (static_cast<T>(weight.value) == 0) return check_input_shape(map_, x);
    if constexpr (IsSparseRow<Row>) {
      row.target = targets(0);
      return list_one<Scalar>(learning_map(map_), x, row);
    } else {
      copy_vector(targets, row.values() + size());
      return evaluate_one(learning_map(map_), x, row.values());
    }
  }

  template <Numbers Y>
  BLR_COLD MaybeFault blame(Row& row, const Y& targets) const {
    if (const MaybeFault fault = find_bad_feature<Map>(row, size())) return fault;
    const auto values = as_eigen(targets).reshaped().template cast<long double>();
    const MaybeFault fault = check_all_finite("y", values);
    return fault && values.size() == 1 ? fault->at(-1) : fault;
  }

  /// A value that only the wider state can hold would make every later result overflow.
  BLR_INLINE bool is_in_range([[maybe_unused]] Row& row) const {
    const auto is_too_large = [](T value) BLR_INLINE_LAMBDA {
      return !std::same_as<T, Scalar> && is_smaller(T{std::numeric_limits<Scalar>::max()}, value);
    };
    if constexpr (IsSparseRow<Row>) {
      return !is_too_large(row.target);
    } else {
      return std::same_as<T, Scalar> ||
             std::none_of(row.values(), row.values() + row_size(), is_too_large);
    }
  }

  template <InputFor<Map> X, OneWeight W>
  MaybeFault unlearn(const X& x, T y, W weight) {
    Row row(row_size());
    if (const MaybeFault fault = load(x, single(y), weight, row)) return fault;
    if (static_cast<T>(weight.value) == 0) return std::nullopt;
    if (const MaybeFault fault = blame(row, single(y))) return fault;
    return state_.remove(row, state_weight<T>(weight));
  }

  MaybeFault discount_rows(T factor) requires CanForget<State> {
    const MaybeFault fault = check_forgetting(factor);
    if (!fault && factor < 1) state_.forget(factor);
    return fault;
  }

  template <InputFor<Map> X>
  MaybeFault discount_along(const X& x, T factor) {
    if (const MaybeFault fault = check_forgetting(factor)) return fault;
    Row row(row_size());
    if (const MaybeFault fault = load(x, single(0), Unweighted{1}, row)) return fault;
    if (!(ConstValues<T>(row.values(), size()).squaredNorm() <= max_trace<T>)) {
      return blame(row, single(0)).value_or(sums_overflow);
    }
    // While the weights are undetermined, there is no estimate to keep and nothing to discount.
    if (factor < 1 && !state_.check_determined()) state_.forget_along(factor, row);
    return std::nullopt;
  }

  [[no_unique_address]] Map map_;
  State state_;
};

}  // namespace detail
}  // namespace blr
