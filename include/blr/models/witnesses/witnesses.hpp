#pragma once

// Code cannot be compared, so an object with a user's map keeps a sample of the inputs that it has
// learnt, its witnesses. Another map counts as equal if it gives the same features at them.

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/scratch.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/features/single_input.hpp"
#include "blr/models/witnesses/flat_input.hpp"
#include "blr/models/witnesses/input_sample.hpp"
#include "blr/models/witnesses/own_maps.hpp"
#include "blr/models/witnesses/same_features.hpp"
#include "blr/models/witnesses/sample_table.hpp"

namespace blr::inline BLR_ABI::detail {

template <FeatureMap Map>
using OwnedInput = std::conditional_t<std::same_as<typename Map::Input, std::string_view>,
                                      std::string, typename Map::Input>;

template <class Map>
concept TakesStdVector = std::same_as<typename Map::Input, std::vector<double>> ||
    std::same_as<typename Map::Input, std::vector<float>>;

template <class Map>
concept TakesFlatObject = TakesObject<Map> && Flattens<OwnedInput<Map>>;

template <class Map>
concept NeedsWitnesses = holds_own_map<Map, false> &&
    (!TakesObject<Map> || TakesStdVector<Map> || TakesFlatObject<Map>);

/// The features of an input that is stored as `size` numbers; NaN if the map refuses it.
template <FeatureMap Map>
void features_at(const Map& map, const double* x, [[maybe_unused]] Index size, double* to) {
  features_or_nan(to, feature_count(map), [&] {
    if constexpr (TakesFlatObject<Map>) {
      return evaluate_one(map, Flat<OwnedInput<Map>>::read(x), to);
    } else if constexpr (TakesObject<Map>) {
      return evaluate_one(map, typename Map::Input(x, x + size), to);
    } else if constexpr (TakesNumber<Map>) {
      return evaluate_one(map, *x, to);
    } else {
      return evaluate_one(map, Eigen::Map<const Vector<double>>(x, size), to);
    }
  });
}

/// Empty, for a built-in map, a map with a `fingerprint()`, and inputs that cannot be stored.
template <FeatureMap Map>
class Witnesses {
 public:
  static void add(const auto& /*x*/) {}
  static void add_batch(const Map& /*map*/, const auto& /*inputs*/, const auto& /*weights*/) {}
  static void merge(const Witnesses& /*other*/) {}
  static void clear() {}
  static bool is_empty() { return true; }
  static std::optional<FeatureDifference> compare(const Map& /*own*/, const Map& /*other*/) {
    return std::nullopt;
  }
};

template <FeatureMap Map>
requires NeedsWitnesses<Map>
class Witnesses<Map> {
  using Input = typename Map::Input;

  static constexpr int width = [] {
    if constexpr (TakesNumber<Map>) {
      return 1;
    } else if constexpr (Flattens<OwnedInput<Map>>) {
      return Flat<OwnedInput<Map>>::width;
    } else {
      return Dynamic;
    }
  }();
  // The parts of two objects must not be mixed, so objects get room for whole extreme rows.
  static constexpr int room = width != Dynamic                  ? std::max(1024, 4 * width * width)
                              : is_inline_size(fixed_size<Map>) ? 1024
                                                                : Dynamic;

 public:
  using Sample = InputSample<width, room>;
  static constexpr int fixed_width = width;

  [[nodiscard]] Sample& sample() { return sample_; }
  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] bool is_empty() const { return sample_.size() == 0; }
  void clear() { sample_.clear(); }

  /// An input that has been learnt.
  template <InputFor<Map> X>
  void add(const X& x) {
    if constexpr (TakesFlatObject<Map>) {
      std::array<double, width> numbers{};
      double* to = numbers.data();
      if (Flat<OwnedInput<Map>>::write(static_cast<const Input&>(x), to)) {
        sample_.add(numbers.data(), width);
      }
    } else if constexpr (TakesObject<Map>) {
      add_vector(static_cast<const Input&>(x));
    } else if constexpr (Number<X>) {
      const auto number = static_cast<double>(x);
      sample_.add(&number, 1);
    } else if constexpr (SparseVector<X>) {
      add_vector(make_reader(x, true).dense_column());
    } else {
      add_vector(x);
    }
  }

  /// A batch whose shape has been checked. `weights` is a number, or one for each row.
  template <BatchFor<Map> X, class W>
  void add_batch(const Map& map, const X& inputs, const W& weights) {
    if constexpr (TakesObject<Map>) {
      for_each_learnt(weights, std::ranges::ssize(inputs), rows_per_read,
                      [&](Index first, LearntRows rows) {
                        for (const Index i : rows) {
                          add(static_cast<const Input&>(std::ranges::begin(inputs)[first + i]));
                        }
                      });
    } else {
      sample_table(make_reader(inputs, input_size(map) == 1), weights, sample_);
    }
  }

  void merge(const Witnesses& other) {
    const Sample& more = other.sample_;
    sample_.merge(more.width(), more.extremes(), more.size(), [&](Index i) { return more.row(i); });
  }

  /// `inputs` and the result have a column for each witness.
  [[nodiscard]] static Matrix<double> features(const Map& map, const Matrix<double>& inputs) {
    Matrix<double> result(feature_count(map), inputs.cols());
    for (Index k = 0; k < inputs.cols(); ++k) {
      features_at(map, inputs.col(k).data(), inputs.rows(), result.col(k).data());
    }
    return result;
  }

  /// It allocates only if the features are not equal to the last bit.
  [[nodiscard]] std::optional<FeatureDifference> compare(const Map& own, const Map& other) const {
    const Index size = feature_count(own);
    Scratch<double> memory(2 * size);
    double* const first = memory.data();
    for (Index i = 0; i < sample_.size(); ++i) {
      features_at(own, sample_.row(i), sample_.width(), first);
      features_at(other, sample_.row(i), sample_.width(), first + size);
      if (!std::equal(first, first + size, first + size)) {
        const Matrix<double> inputs = distinct_columns(sample_.columns());
        return find_difference(features(own, inputs), features(other, inputs));
      }
    }
    return std::nullopt;
  }

 private:
  template <Numbers X>
  void add_vector(const X& x) {
    const Index size = as_eigen(x).size();
    Scratch<double> numbers(size);
    copy_vector(x, numbers.data());
    sample_.add(numbers.data(), size);
  }

  Sample sample_;
};

/// The base of every class that learns through a map. It takes no room if there are no witnesses.
template <FeatureMap Map>
class Witnessed {
  friend Witnesses<Map>& witnesses_of(Witnessed& object) { return object.witnesses_; }
  friend const Witnesses<Map>& witnesses_of(const Witnessed& object) { return object.witnesses_; }

 protected:
  /// Calls `absorb`, which throws or learns this batch, and only then keeps witnesses of it.
  template <BatchFor<Map> X, class W, std::invocable Absorb>
  void witness_batch(const Map& map, const X& inputs, const W& weights, const Absorb& absorb) {
    Witnesses<Map> next = witnesses_;
    next.add_batch(map, inputs, weights);
    absorb();
    witnesses_ = std::move(next);
  }

 private:
  [[no_unique_address]] Witnesses<Map> witnesses_;
};

}  // namespace blr::detail
