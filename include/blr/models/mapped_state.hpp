#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/single_input.hpp"
#include "blr/models/precision_weight.hpp"
#include "blr/models/sources.hpp"
#include "blr/models/witnesses.hpp"

namespace blr::detail {

template <Real T>
MaybeFault check_forgetting(T factor) {
  if (factor >= 0 && factor <= 1) return std::nullopt;
  if (const MaybeFault fault = check_finite("the factor", factor)) return fault;
  return Fault{Status::out_of_range, "the factor", factor, "it must be at least 0 and at most 1"};
}

/// A feature map, and the state into which its rows go. A call that fails, by an Error or by an
/// exception from the map, leaves the object exactly as it was. An update's errors: NaN or infinity
/// in an input, a feature, a target or a weight; squares that overflow; sizes that differ; a
/// negative weight. Each `try_` form returns what the plain one would throw.
template <Real Scalar, FeatureMap Map, std::copy_constructible State>
class MappedState : public Witnessed<Map> {
  using T = Wide<Scalar>;
  friend struct Layout;

 public:
  /// Multiplies the weight of every row so far by a factor in [0, 1]. The prior is untouched.
  /// O(D³) for a model, and O(D²) for a summary.
  void forget(T factor) { require("forget", discount_rows(factor)); }
  [[nodiscard]] Status try_forget(T factor) { return status_of(discount_rows(factor)); }

  /// The observations so far, without those removed or of weight 0. Forgetting does not lower it.
  [[nodiscard]] std::int64_t count() const { return state_.tally().count(); }

  /// The same, with each observation counted by the share that forgetting has left of it.
  [[nodiscard]] T effective_count() const { return state_.tally().effective_count(); }

  /// D, the number of features and of weights.
  [[nodiscard]] Index size() const { return state_.size(); }

  [[nodiscard]] const Map& feature_map() const { return map_; }

 protected:
  using Row = typename State::Row;

  template <class... Arguments>
  requires std::constructible_from<State, Index, const Arguments&...> MappedState(
      const char* function, Map map, const Arguments&... arguments)
      : map_(std::move(map)), state_(checked_size(function, map_), arguments...) {}

  [[nodiscard]] State& state() { return state_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Index row_size() const { return size() + state_.targets(); }

  /// Fills the row with features and targets, which `blame` checks. At weight 0 nothing is read.
  template <InputFor<Map> X, Numbers Y>
  BLR_INLINE MaybeFault load(const X& x, const Y& targets, T weight, Row& row) const {
    if (const MaybeFault fault = check_not_negative("the weight", weight)) return fault;
    if (weight == 0) return check_input_shape(map_, x);
    copy_vector(targets, row.values() + size());
    return evaluate_one(map_, x, row.values());
  }

  template <InputFor<Map> X, Numbers Y, std::invocable<const Fault&> Refuse>
  BLR_INLINE void learn(const X& x, const Y& targets, T weight, Row& row, const Refuse& refuse) {
    if (const MaybeFault fault = load(x, targets, weight, row)) return refuse(*fault);
    if (weight == 0) return;
    if (is_in_range(row) && state_.absorb(row, weight)) [[likely]] {
      return witnesses_of(*this).add(x);
    }
    if (const MaybeFault fault = blame(row, targets)) return refuse(*fault);
    refuse(sums_overflow);
  }

  template <Numbers Y>
  BLR_COLD MaybeFault blame(Row& row, const Y& targets) const {
    if (const MaybeFault fault = find_bad_feature<Map>(row.values(), size(), 1)) return fault;
    const auto values = as_eigen(targets).reshaped().template cast<long double>();
    const MaybeFault fault = check_all_finite("y", values);
    return fault && values.size() == 1 ? fault->at(-1) : fault;
  }

  /// `afterwards` may read the rows again.
  template <BatchFor<Map> X, Table Y, class W, std::copy_constructible Afterwards = std::identity>
  void learn_batch(const char* function, const X& inputs, const Y& targets,
                   const PrecisionWeight<W>& weights, const Afterwards& afterwards = {}) {
    using Read = decltype(batch_scalar<Scalar, Map, X, Y>());
    const auto source = training_source<Scalar, Read>(function, map_, inputs, targets,
                                                      weights.value, state_.targets());
    const Tally<T> tally = source.tally();
    const RowSource<Read>& rows = source;
    this->witness_batch(map_, inputs, weights.value, [&] {
      if (rows.rows() > 0 && !state_.absorb(rows, tally)) source.blame();
    });
    static_cast<void>(afterwards(rows));
  }

 private:
  /// A value that only the wider state can hold would make every later result overflow.
  BLR_INLINE bool is_in_range([[maybe_unused]] Row& row) const {
    return std::same_as<T, Scalar> ||
           std::none_of(row.values(), row.values() + row_size(), [](T value) {
             return std::abs(value) > std::numeric_limits<Scalar>::max();
           });
  }

  static Index checked_size(const char* function, const Map& map) {
    require(function, check_count("the number of features", feature_count(map), 1, max_dimension));
    return feature_count(map);
  }

  MaybeFault discount_rows(T factor) {
    const MaybeFault fault = check_forgetting(factor);
    if (!fault && factor < 1) state_.forget(factor);
    return fault;
  }

  [[no_unique_address]] Map map_;
  State state_;
};

}  // namespace blr::detail
