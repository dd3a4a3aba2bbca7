#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// All take numbers or vectors, or all take the same type of object.
template <class... Maps>
concept ShareInput = (!TakesObject<Maps> && ...) ||
                     (std::same_as<std::tuple_element_t<0, std::tuple<typename Maps::Input...>>,
                                   typename Maps::Input> &&
                      ...);

}  // namespace detail

/// What `concatenate` and `with_intercept` return.
template <bool Intercept, FeatureMap... Maps>
requires detail::ShareInput<Maps...>
class Concatenation {
  using First = std::tuple_element_t<0, std::tuple<Maps...>>;
  static constexpr const char* name = sizeof...(Maps) == 1 ? "with_intercept" : "concatenate";
  static constexpr int constants = Intercept ? 1 : 0;
  static_assert(Intercept || !(blr::has_intercept<Maps> || ...),
                "blr: a concatenation must have an intercept if any of its parts has one");

 public:
  using Input = std::conditional_t<(detail::TakesNumber<Maps> || ...), AnyNumber,
                                   detail::WrapperInput<First>>;
  static constexpr bool thread_safe = (is_thread_safe<Maps> && ...);
  static constexpr bool has_intercept = Intercept;
  static constexpr bool mostly_zero = (detail::MostlyZero<Maps> || ...);
  static constexpr int fixed_size =
      (detail::HasFixedSize<Maps> && ...)
          ? (constants + ... + (blr::fixed_size<Maps> - detail::intercepts<Maps>))
          : Dynamic;

  explicit Concatenation(Maps... maps)
      : size_((constants + ... + detail::varying_count(maps))),
        input_size_(std::max({blr::input_size(maps)...})),
        maps_(std::move(maps)...) {
    detail::require(name,
                    detail::check_count("the number of features", size_, 1, max_sparse_dimension));
    std::apply([this](const Maps&... parts) { (require_input_size(blr::input_size(parts)), ...); },
               maps_);
  }

  [[nodiscard]] Index size() const { return fixed_size == Dynamic ? size_ : fixed_size; }
  [[nodiscard]] Index input_size() const { return input_size_; }
  [[nodiscard]] const std::tuple<Maps...>& parts() const { return maps_; }
  [[nodiscard]] bool reads_input(Index j) const {
    return std::apply([j](const Maps&... parts) { return (detail::reads_input(parts, j) || ...); },
                      maps_);
  }

  template <Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate(detail::WrapperBlock<Input, T> inputs,
                                               Block<T> features) const {
    if constexpr (Intercept && !blr::has_intercept<First>) {
      const MaybeFault fault = evaluate_parts<sizeof...(Maps)>(inputs, features, size());
      features.col(0).setOnes();
      return fault;
    } else {
      return evaluate_parts<sizeof...(Maps)>(inputs, features, size());
    }
  }

  /// Only if every part has a sparse form, since the block form is quicker for dense ones.
  template <Real T>
  requires(detail::HasSparseForm<Maps>&&...) [[nodiscard]] MaybeFault
      list_non_zeros(detail::WrapperBlock<Input, T> inputs, NonZeros<T>& features) const {
    for (Index i = 0; Intercept && i < detail::count_of(inputs); ++i) features.add(i, 0, 1);
    MaybeFault fault;
    Index first = constants;
    const auto list = [&]<class Part>(const Part& part) {
      constexpr Index own = detail::intercepts<Part>;
      fault = detail::call_sparse_form<T>(part, inputs, [&](Index i, Index j, T value) {
        if (j >= own) features.add(i, first + j - own, value);
      });
      first += detail::varying_count(part);
      return !fault;
    };
    std::apply([&](const Maps&... parts) { static_cast<void>((list(parts) && ...)); }, maps_);
    return fault;
  }

  /// Each part's transform, with all their constants gathered in the first row.
  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform() const {
    const Index padded_size = size() - constants + 1;
    detail::PaddedTransform<T> whole{Matrix<T>::Identity(padded_size, padded_size)};
    Index first = 1;
    const auto place = [&](const detail::PaddedTransform<T>& part) {
      const Index count = part.matrix.cols() - 1;
      whole.matrix.block(0, first, 1, count) = part.matrix.topRightCorner(1, count);
      whole.matrix.block(first, first, count, count) = part.matrix.bottomRightCorner(count, count);
      whole.reports_constant = whole.reports_constant || part.reports_constant;
      first += count;
    };
    std::apply([&](const Maps&... parts) { (place(detail::padded_transform<T>(parts)), ...); },
               maps_);
    return whole.unpadded(Intercept);
  }

  bool operator==(const Concatenation&) const
      requires(std::equality_comparable<Maps>&&...) = default;

 private:
  void require_input_size(Index size) const {
    if (size == Dynamic) return;
    detail::require(
        name,
        detail::check_size("the input size of one map", size,
                           "use select_columns, or make it equal that of another,", input_size_));
  }

  /// Fills the columns before `end` from the first `Count` parts. The last part goes first, so the
  /// intercept that it writes lands on a column that is still to be filled.
  template <std::size_t Count, Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate_parts(detail::WrapperBlock<Input, T> inputs,
                                                     Block<T> features, Index end) const {
    const auto& map = std::get<Count - 1>(maps_);
    const Index count = feature_count(map);
    const MaybeFault fault =
        detail::evaluate_block(map, inputs, detail::columns_of(features, end - count, count));
    if constexpr (Count > 1) {
      if (!fault) {
        return evaluate_parts<Count - 1>(inputs, features, end - detail::varying_count(map));
      }
    }
    return fault;
  }

  Index size_;
  Index input_size_;
  std::tuple<Maps...> maps_;
};

/// The features of several maps of the same input, side by side. If any has an intercept, the
/// result has one, in first place. Errors: maps whose input sizes differ.
template <FeatureMap First, FeatureMap... Others>
requires detail::ShareInput<First, Others...>
[[nodiscard]] auto concatenate(First first, Others... others) {
  constexpr bool intercept = (has_intercept<First> || ... || has_intercept<Others>);
  return Concatenation<intercept, First, Others...>(std::move(first), std::move(others)...);
}

/// φ(x) = (1, map(x)). A map that has an intercept gets no second one.
template <FeatureMap Map>
[[nodiscard]] Concatenation<true, Map> with_intercept(Map map) {
  return Concatenation<true, Map>(std::move(map));
}

}  // namespace blr
