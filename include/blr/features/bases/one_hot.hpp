#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/local/local_form.hpp"
#include "blr/features/sparse_rows.hpp"

namespace blr::inline BLR_ABI {

/// Feature j is 1 for the j-th category and 0 for the others. A category is a number, which may
/// come from a column of a table, or any ordered type, such as an enum or a std::string.
/// Cost: O(log(categories)) for each input, and clearing the other features. Errors: an input that
/// is none of the categories.
template <std::totally_ordered Category = int, int Size = Dynamic>
class OneHot {
  static constexpr const char* name = "OneHot";
  static constexpr Index no_feature = -1;
  // Numbers reach a map as floating-point values.
  using Key = std::conditional_t<Number<Category>, double, Category>;
  using Entry = std::pair<Key, Index>;

 public:
  using Input = std::conditional_t<Number<Category>, AnyNumber, Category>;
  /// The comparisons of any other class are the user's code.
  static constexpr bool thread_safe =
      !std::is_class_v<Category> || std::same_as<Category, std::string> ||
      std::same_as<Category, std::string_view> || is_thread_safe<Category>;
  static constexpr int fixed_size = Size;
  static constexpr bool mostly_zero = true;

  /// The categories 0, 1, ..., count - 1.
  explicit OneHot(std::integral auto count) requires Number<Category>
      : size_(name, "the number of categories", static_cast<Index>(count)) {
    for (Index j = 0; j < size(); ++j) entries_.emplace_back(static_cast<Key>(j), j);
  }

  /// The categories in the order of their features. Errors: one that is given twice.
  template <Sequence Categories>
  requires std::convertible_to<std::ranges::range_reference_t<const Categories>, Category>
  explicit OneHot(const Categories& categories)
      : size_(name, "the number of categories", std::ssize(categories)) {
    for (Index j = 0; const auto& category : categories) add(key_of(category), j++);
  }

  OneHot(std::initializer_list<Category> categories) : OneHot(std::span(categories)) {}

  /// With baselines, as from `with_baseline`.
  template <Sequence Categories, Sequence Baselines>
  requires std::convertible_to<std::ranges::range_reference_t<const Baselines>, Category> OneHot(
      const Categories& categories, const Baselines& baselines)
      : OneHot(categories) {
    for (const auto& baseline : baselines) add(key_of(baseline), no_feature);
  }

  /// The same map with one more category, whose features are all 0. Beside an intercept, the
  /// weights then measure differences from it, and the features are not collinear.
  [[nodiscard]] OneHot with_baseline(const Category& baseline) const {
    OneHot extended = *this;
    extended.add(key_of(baseline), no_feature);
    return extended;
  }

  [[nodiscard]] Index size() const { return size_.value(); }

  /// In the order of their features. Numbers are given as double.
  [[nodiscard]] std::vector<Key> categories() const { return keys(false); }
  [[nodiscard]] std::vector<Key> baselines() const { return keys(true); }

  template <Real T>
  [[nodiscard]] MaybeFault evaluate(detail::WrapperBlock<Input, T> inputs,
                                    Block<T> features) const {
    detail::clear(features);
    return for_each_feature(inputs.data(), features.rows(), [&](Index i, Index feature) {
      if (feature != no_feature) features(i, feature) = 1;
    });
  }

  bool operator==(const OneHot&) const = default;

 private:
  friend struct detail::LocalForm<OneHot>;

  /// Calls `take(row, feature)` for each category.
  template <std::totally_ordered Value, std::invocable<Index, Index> Take>
  [[nodiscard]] MaybeFault for_each_feature(const Value* categories, Index count,
                                            const Take& take) const {
    for (Index i = 0; i < count; ++i) {
      const Entry& entry = nearest(categories[i]);
      if (entry.first != categories[i]) {
        return fault(categories[i], " must be one of those given to OneHot").at(i);
      }
      take(i, entry.second);
    }
    return std::nullopt;
  }

  template <std::totally_ordered Value>
  BLR_COLD static Fault fault(const Value& category, const char* rule) {
    Fault result{Status::out_of_range, "category", std::nullopt, rule};
    if constexpr (Number<Value> || std::is_enum_v<Value>) {
      result.value = static_cast<long double>(category);
    }
    return result;
  }

  template <std::convertible_to<Category> Value>
  static Key key_of(const Value& category) {
    if constexpr (Number<Category>) {
      const auto key = static_cast<Key>(category);
      detail::require(name, detail::check_finite("category", key));
      // From here on, neighbouring integers share a double.
      if (std::abs(key) >= 0x1p53) detail::raise(name, fault(key, "its size must be below 2^53"));
      return key;
    } else {
      return category;
    }
  }

  [[nodiscard]] std::vector<Key> keys(bool of_baselines) const {
    std::vector<Entry> entries = entries_;
    std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
      return a.second != b.second ? a.second < b.second : a.first < b.first;
    });
    std::vector<Key> result;
    for (auto& [key, feature] : entries) {
      if ((feature == no_feature) == of_baselines) result.push_back(std::move(key));
    }
    return result;
  }

  void add(Key key, Index feature) {
    const auto place = std::ranges::lower_bound(entries_, key, {}, &Entry::first);
    if (place != entries_.end() && place->first == key) {
      detail::raise(name, fault(key, " was given before").at(feature));
    }
    entries_.emplace(place, std::move(key), feature);
  }

  template <std::totally_ordered Value>
  [[nodiscard]] BLR_INLINE const Entry& nearest(const Value& category) const {
    if constexpr (Number<Category>) {
      // Consecutive codes need no search.
      const auto place = static_cast<double>(category - entries_.front().first);
      if (place >= 0 && place < static_cast<double>(std::ssize(entries_))) {
        const Entry& guess = entries_.data()[static_cast<Index>(place)];
        if (guess.first == category) return guess;
      }
    }
    return *detail::last_not_above(entries_.data(), std::ssize(entries_),
                                   [&](const Entry& entry) { return entry.first <= category; });
  }

  [[no_unique_address]] detail::FeatureExtent<Size> size_;
  std::vector<Entry> entries_;  // sorted by category
};

}  // namespace blr
