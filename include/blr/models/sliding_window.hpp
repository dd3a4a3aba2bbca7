#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/models/learner.hpp"
#include "blr/models/observe_calls.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

struct Layout;

/// A window on a model has `observe`, and one on a summary has not.
template <Windowable Model>
class WindowCalls {};

template <Windowable Model>
requires requires { typename Model::Prediction; }
class WindowCalls<Model>
    : public ObserveCalls<SlidingWindow<Model>, typename Model::ScalarType, typename Model::MapType,
                          typename Model::Prediction, false> {};

}  // namespace detail

/// A model, or a summary, of the last `length` observations. It keeps their features, so memory is
/// O(length · D). A row leaves by a removal; when that would cost digits, and once in every
/// `length` rows, the window is fitted afresh. So a step takes O(D²) on average, and O(length · D²)
/// at worst.
template <detail::Windowable Model>
class SlidingWindow : public detail::WindowCalls<Model> {
  using Scalar = typename Model::ScalarType;
  using Map = typename Model::MapType;
  using T = Wide<Scalar>;
  using Row = typename Model::Row;
  using State = std::remove_cvref_t<decltype(detail::state_of(std::declval<const Model&>()))>;
  friend detail::Layout;
  template <class, Real, FeatureMap, std::movable, bool>
  friend class detail::ObserveCalls;

  static constexpr const char* name = "SlidingWindow";
  static constexpr Index max_values = std::numeric_limits<std::int32_t>::max();

 public:
  /// The model must have no data, and length · (D + 2) must be below 2³¹. Up to 128 features,
  /// only this allocates, and the first rows through a user's map of dynamic size.
  SlidingWindow(Model empty_model, Index length)
      : model_(std::move(empty_model)), empty_(detail::state_of(model_)), length_(length) {
    detail::require(name,
                    detail::check_count("the length", length, 1, max_values / (model_.size() + 2)));
    if (model_.count() > 0) {
      detail::raise(name,
                    {Status::out_of_range, "the model's count", detail::reported(model_.count()),
                     "it must be empty, so to start from its data make posterior() the prior"});
    }
    rows_.setZero(model_.size() + 2, length);
    empty_.make_room_for_peaks();
    detail::state_of(model_) = empty_;
  }

  /// Adds an observation, and drops the oldest from a full window. A weight of 0 does neither, and
  /// a frequency weight fills as many places as its rows would. The errors are those of the model's
  /// `update`, and leave the window as it was.
  template <InputFor<Map> X = detail::BracedInput<Map, Scalar>,
            detail::OneWeight W = detail::Unweighted>
  void update(const X& x, T y, W weight = {1}) {
    detail::require("update", advance(x, y, weight));
  }

  template <InputFor<Map> X = detail::BracedInput<Map, Scalar>,
            detail::OneWeight W = detail::Unweighted>
  [[nodiscard]] Status try_update(const X& x, T y, W weight = {1}) {
    return detail::status_of(advance(x, y, weight));
  }

  [[nodiscard]] const Model& model() const& { return model_; }
  [[nodiscard]] Model model() && { return std::move(model_); }
  [[nodiscard]] Index length() const { return length_; }

 private:
  template <InputFor<Map> X, detail::OneWeight W>
  MaybeFault advance(const X& x, T y, W weight) {
    Row row(model_.row_size());
    MaybeFault refusal;
    model_.learn(
        x, Model::single(y), weight, row, [&](const Fault& fault) { refusal = fault; },
        [&](detail::CountedWeight<T> counted) { return admit(x, row, counted); });
    return refusal;
  }

  template <InputFor<Map> X, class Y, detail::OneWeight W, std::copyable Guard,
            std::movable Prediction>
  MaybeFault observe_row(const X& x, const Y& y, W weight, Guard guard,
                         std::optional<Prediction>& result) {
    return model_.observe_by(
        x, y, weight, guard, result,
        [&](Row& row, detail::CountedWeight<T> counted) { return admit(x, row, counted); });
  }

  /// Learns a filled row, and drops as many old ones as it displaces.
  template <InputFor<Map> X>
  MaybeFault admit(const X& x, Row& row, detail::CountedWeight<T> weight) {
    State& state = detail::state_of(model_);
    std::int64_t filled = model_.count();
    weight.count = std::min<std::int64_t>(weight.count, length_);
    if (const MaybeFault fault = detail::learn_row(state, row, weight)) return fault;

    // Far less loss than a user's removal may have, since errors add up over a window.
    constexpr T max_loss = 1e4;
    Row oldest(model_.row_size());
    bool needs_refit = false;
    for (; weight.count > 0; --weight.count, ++filled) {
      if (filled >= length_ && !needs_refit) {
        const T oldest_weight = recall(next_, oldest);
        needs_refit = next_ + 1 == length_ || state.remove(oldest, oldest_weight, {max_loss});
      }
      store(x, row, weight.precision);
    }
    if (needs_refit) refit(oldest);
    return std::nullopt;
  }

  template <InputFor<Map> X>
  void store(const X& x, Row& row, T weight) {
    std::copy_n(row.values(), model_.row_size(), &rows_(0, next_));
    rows_(model_.row_size(), next_) = weight;
    next_ = next_ + 1 == length_ ? 0 : next_ + 1;
    recent_.add(x);
    if (next_ == 0) {
      witnesses_of(model_) = recent_;
      recent_.clear();
    }
  }

  /// Returns the row's weight.
  T recall(Index slot, Row& row) const {
    detail::copy_vector(rows_.col(slot).head(model_.row_size()), row.values());
    return rows_(model_.row_size(), slot);
  }

  // These rows have all been in the model together, so none can be refused.
  void refit(Row& row) {
    detail::state_of(model_) = empty_;
    for (Index age = 0; age < length_; ++age) {
      const T weight = recall((next_ + age) % length_, row);
      static_cast<void>(detail::state_of(model_).learn(row, weight));
    }
  }

  Model model_;
  State empty_;
  Index length_;
  Index next_ = 0;
  // Of the rows since slot 0. They replace the model's, which would fill with rows long gone.
  [[no_unique_address]] detail::Witnesses<Map> recent_;
  Matrix<T> rows_;  // a ring of columns: features, target, weight
};

}  // namespace blr
