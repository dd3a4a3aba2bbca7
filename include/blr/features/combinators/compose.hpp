#pragma once

#include <concepts>
#include <utility>

#include "blr/core/checks.hpp"
#include "blr/core/scratch.hpp"
#include "blr/features/evaluate_block.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/single_input.hpp"
#include "blr/features/weight_transform.hpp"

namespace blr::inline BLR_ABI {

/// What `compose` returns.
template <NumericFeatureMap Outer, FeatureMap Inner>
class Composition {
  static constexpr int bypassed = blr::has_intercept<Inner> && !blr::has_intercept<Outer> ? 1 : 0;

 public:
  using Input = detail::WrapperInput<Inner>;
  static constexpr bool thread_safe = is_thread_safe<Outer> && is_thread_safe<Inner>;
  static constexpr bool has_intercept = blr::has_intercept<Outer> || blr::has_intercept<Inner>;
  static constexpr bool mostly_zero = detail::MostlyZero<Outer>;
  static constexpr int fixed_size = detail::add_sizes(blr::fixed_size<Outer>, bypassed);

  Composition(Outer outer, Inner inner) : outer_(std::move(outer)), inner_(std::move(inner)) {
    detail::require("compose", detail::check_input_size(
                                   outer_, "the number of inner features, less any intercept,",
                                   detail::varying_count(inner_)));
  }

  [[nodiscard]] Index size() const { return feature_count(outer_) + bypassed; }
  [[nodiscard]] Index input_size() const { return blr::input_size(inner_); }
  [[nodiscard]] const Outer& outer() const { return outer_; }
  [[nodiscard]] const Inner& inner() const { return inner_; }
  [[nodiscard]] bool reads_input(Index j) const {
    return detail::KeepsInputs<Inner> ? detail::reads_input(outer_, j)
                                      : detail::reads_input(inner_, j);
  }

  template <Real T>
  [[nodiscard]] BLR_INLINE MaybeFault evaluate(detail::WrapperBlock<Input, T> inputs,
                                               Block<T> features) const {
    const Index rows = features.rows();
    // The inner features may be timestamps, which float would round.
    detail::Scratch<Wide<T>> memory(rows * feature_count(inner_));
    const Block<Wide<T>> inner = detail::block_at(memory.data(), rows, feature_count(inner_), rows);
    if (const MaybeFault fault = detail::evaluate_block(inner_, inputs, inner)) return fault;
    if (const MaybeFault fault = detail::check_inputs_finite(outer_, "inner feature", inner,
                                                             detail::intercepts<Inner>)) {
      return fault;
    }
    if constexpr (bypassed != 0) features.col(0).setOnes();
    return detail::evaluate_block(
        outer_,
        detail::columns_of(detail::read_only(inner), detail::intercepts<Inner>,
                           detail::varying_count(inner_)),
        detail::columns_of(features, bypassed, feature_count(outer_)));
  }

  /// Errors: an inner map that has a transform, under an outer one other than Identity or Affine.
  template <Real T = double>
  [[nodiscard]] Matrix<T> weight_transform() const {
    const auto inner = detail::padded_transform<T>(inner_);
    if constexpr (detail::KeepsInputs<Outer>) {
      return inner.unpadded(has_intercept);
    } else {
      if (!inner.matrix.isIdentity(0)) {
        detail::raise(
            "weight_transform",
            {Status::unsupported, "no matrix undoes the inner map of compose through the outer map",
             std::nullopt, "apply standardize last"});
      }
      return detail::padded_transform<T>(outer_).unpadded(has_intercept);
    }
  }

  bool operator==(const Composition&)
      const requires std::equality_comparable<Outer> && std::equality_comparable<Inner>
  = default;

 private:
  Outer outer_;
  Inner inner_;
};

/// φ(x) = outer(inner(x)). An intercept of `inner` bypasses `outer` and stays in first place.
/// Errors: `outer` takes another number of inputs than `inner` gives.
template <NumericFeatureMap Outer, FeatureMap Inner>
[[nodiscard]] Composition<Outer, Inner> compose(Outer outer, Inner inner) {
  return {std::move(outer), std::move(inner)};
}

}  // namespace blr
