#pragma once

// Whether a larger map starts with the features of a smaller one. Both are tried at the same
// inputs; if the larger takes more numbers, the smaller gets the first of them. An input that
// either map refuses tells nothing.
//
// A user's code is tried only at inputs that it has learnt, or else at a few in (0, 1). Built-in
// maps are tried at many sizes, and at their own centres, knots and categories.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <optional>
#include <ranges>
#include <tuple>
#include <vector>

#include "blr/models/witnesses/witnesses.hpp"

namespace blr::inline BLR_ABI::detail {

/// Adds the values of this type that a built-in map was made from, up to 1,024 of each table.
template <std::copyable Value, class Part>
void collect_arguments(const Part& part, std::vector<Value>& values) {
  constexpr Index most = 1024;
  if constexpr (std::same_as<Part, Value> || (Number<Part> && Number<Value>)) {
    values.push_back(static_cast<Value>(part));
  } else if constexpr (BuiltIn<Part>) {
    std::apply([&](const auto&... each) { (collect_arguments(each, values), ...); },
               Recipe<Part>::arguments(part));
  } else if constexpr (EigenDense<Part>) {
    for (Index k = 0; k < std::min(part.size(), most); ++k) {
      collect_arguments(part(k / part.cols(), k % part.cols()), values);
    }
  } else if constexpr (Sequence<Part>) {
    for (Index k = 0; k < std::min<Index>(std::ranges::ssize(part), most); ++k) {
      collect_arguments(std::ranges::begin(part)[k], values);
    }
  }
}

/// Numbers in (0, 1), no two alike; then, if `is_bold`, small integers and numbers of any size.
inline std::vector<double> trial_numbers(Index count, bool is_bold) {
  constexpr double golden = 0.6180339887498949;
  std::vector<double> numbers(static_cast<std::size_t>(count));
  double share = 0;
  const auto next = [&] { return share = std::fmod(share + golden, 1.0); };
  for (double& number : numbers) number = next();
  if (!is_bold) return numbers;
  for (int k = 0; k < 32; ++k) numbers.push_back(std::floor(next() * (k < 16 ? 2 : 5)));
  for (int power = -3; power <= 9; ++power) {
    for (const int sign : {1, 1, -1, 1}) numbers.push_back(sign * next() * std::pow(10.0, power));
  }
  return numbers;
}

template <FeatureMap Old, FeatureMap Larger>
class FirstFeatures {
  static constexpr bool are_numeric = NumericFeatureMap<Old> && NumericFeatureMap<Larger>;
  static constexpr bool share_input = std::same_as<typename Old::Input, typename Larger::Input>;

 public:
  /// Sets the larger map's witnesses too.
  FirstFeatures(const Old& old, const Larger& larger, const Witnesses<Old>& witnesses,
                Witnesses<Larger>& carried)
      : old_(old), larger_(larger), now_(feature_count(larger)) {
    if constexpr (NeedsWitnesses<Old> && (are_numeric || share_input)) {
      if (!witnesses.is_empty()) {
        try_learnt(distinct_columns(witnesses.sample().columns()), carried);
        return;
      }
    }
    if constexpr (are_numeric) {
      try_numbers();
    } else if constexpr (share_input && std::copyable<typename Old::Input>) {
      std::vector<typename Old::Input> categories;
      collect_arguments(old, categories);
      for (const auto& category : categories) {
        compare(1, [&](const auto& map, Index /*k*/, double* to) {
          features_or_nan(to, feature_count(map), [&] { return evaluate_one(map, category, to); });
        });
      }
    }
  }

  [[nodiscard]] const std::optional<FeatureDifference>& difference() const { return difference_; }

 private:
  template <FeatureMap Map>
  static Index width_of([[maybe_unused]] const Map& map, Index otherwise) {
    if constexpr (NumericFeatureMap<Map>) {
      if (input_size(map) != Dynamic) return input_size(map);
    }
    return otherwise;
  }

  // The inputs that the old map did not have count as zero.
  void try_learnt(const Matrix<double>& learnt, [[maybe_unused]] Witnesses<Larger>& carried) {
    const Index width = width_of(larger_, learnt.rows());
    if (width < learnt.rows()) return;
    Matrix<double> inputs = Matrix<double>::Zero(width, learnt.cols());
    inputs.topRows(learnt.rows()) = learnt;
    compare(inputs, learnt.rows());
    if constexpr (NeedsWitnesses<Larger>) {
      for (Index k = 0; k < inputs.cols(); ++k) carried.sample().add(&inputs(0, k), width);
    }
  }

  void try_numbers() {
    constexpr bool is_bold = !holds_own_map<std::tuple<Old, Larger>, false> &&
                             !holds_own_map<std::tuple<Old, Larger>, true>;
    const Index old_width = width_of(old_, 0);
    const Index width = width_of(larger_, old_width);
    if (old_width == 0 || width < old_width) return;
    std::vector<double> numbers = trial_numbers(8, is_bold);
    if (is_bold) collect_arguments(old_, numbers);
    const Index count = std::ssize(numbers);
    // Equal entries suit a map that accepts few values, and unequal ones show their order.
    Matrix<double> inputs(width, 2);
    for (Index k = 0; k < count; ++k) {
      inputs.col(0).setConstant(numbers.data()[k]);
      for (Index j = 0; j < width; ++j) inputs(j, 1) = numbers.data()[(k + j) % count];
      compare(inputs, old_width);
    }
  }

  void compare(const Matrix<double>& inputs, Index old_width) {
    compare(inputs.cols(), [&](const auto& map, Index k, double* to) {
      features_at(map, &inputs(0, k), to == now_.data() ? inputs.rows() : old_width, to);
    });
  }

  /// `evaluate(map, k, to)` writes the features of input k.
  template <Class Evaluate>
  void compare(Index count, const Evaluate& evaluate) {
    if (difference_) return;
    Matrix<double> before(feature_count(old_), count);
    Matrix<double> after(before.rows(), count);
    for (Index k = 0; k < count; ++k) {
      evaluate(old_, k, &before(0, k));
      evaluate(larger_, k, now_.data());
      after.col(k) = now_.head(before.rows());
      if (!before.col(k).allFinite() || !after.col(k).allFinite()) {
        after.col(k) = before.col(k).setZero();
      }
    }
    if (before != after) difference_ = find_difference(before, after);
  }

  const Old& old_;
  const Larger& larger_;
  Vector<double> now_;
  std::optional<FeatureDifference> difference_;
};

}  // namespace blr::detail
