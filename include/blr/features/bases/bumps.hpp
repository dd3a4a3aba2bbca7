#pragma once

// Bumps and steps along one input. Whatever `Scalar` is, these maps keep their parameters and do
// their work in at least double, so a float model can take timestamps.

#include <array>
#include <initializer_list>

#include "blr/core/types.hpp"
#include "blr/features/bases/basis_kernel.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/local/local_form.hpp"
#include "blr/features/parameters.hpp"
#include "blr/simd/pack_exp.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

struct GaussianShape {
  static constexpr const char* name = "GaussianBasis";

  template <Packed P>
  BLR_INLINE static P at(const P& u) {
    return exponential(P::broadcast(-0.5) * u * u);
  }
};

struct SigmoidShape {
  static constexpr const char* name = "SigmoidBasis";

  template <Packed P>
  BLR_INLINE static P at(const P& u) {
    const P one = P::broadcast(1);
    return one / (one + exponential(P::zero() - u));
  }
};

template <class Shape>
concept BumpShape = requires(const Pack<double, 1> u) {
  Shape::at(u);
};

template <BumpShape Shape, Real Parameter>
struct BumpFormula {
  static constexpr bool takes_number = true;
  Parameter inverse_width;

  template <Packed P>
  [[nodiscard]] BLR_INLINE P add(const P& /*zero*/, const P& x, const P& centre,
                                 Index /*k*/) const {
    return difference(x, centre) * filled<P>(inverse_width);
  }

  template <Packed P>
  BLR_INLINE static std::array<P, 1> finish(const P& u, const PackSource auto& /*centre*/) {
    return {Shape::at(u)};
  }
};

/// Copies of one shape, moved to each centre and scaled by one width.
template <class Derived, BumpShape Shape, Real Parameter, int Size>
class Bumps {
 public:
  using Input = AnyNumber;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = Size;

  /// Errors: no centres, a centre that is not finite, and a width that is not positive.
  template <Numbers Centres = std::initializer_list<Parameter>>
  Bumps(const Centres& centres, Parameter width)
      : size_(Shape::name, "the number of centres", length_of(Shape::name, "centres", centres)),
        centres_(size(), 1),
        width_(width) {
    centres_.block() =
        checked_vector<Parameter>(Shape::name, "centres", centres, check_finite<Parameter>);
    require(Shape::name, check_scale("the width", width));
  }

  /// `count` centres from `lower` to `upper`, with a width equal to their spacing.
  [[nodiscard]] static Derived grid(Parameter lower, Parameter upper, std::integral auto count) {
    const Vector<Parameter> centres =
        even_grid(Shape::name, lower, upper, static_cast<Index>(count));
    return {centres, (upper - lower) / static_cast<Parameter>(count - 1)};
  }

  [[nodiscard]] static Derived grid(Parameter lower, Parameter upper, std::integral auto count,
                                    Parameter width) {
    return {even_grid(Shape::name, lower, upper, static_cast<Index>(count)), width};
  }

  [[nodiscard]] Index size() const { return size_.value(); }
  [[nodiscard]] Vector<Parameter> centres() const { return centres_.block(); }
  [[nodiscard]] Parameter width() const { return width_; }

  template <Real T, KernelBackend Backend = Fastest>
  void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    evaluate_from<T, Backend>(0, inputs, features);
  }

  bool operator==(const Bumps&) const = default;

 private:
  friend struct LocalForm<Derived>;

  /// As many features from `first` on as there are columns.
  template <Real T, KernelBackend Backend = Fastest>
  void evaluate_from(Index first, ConstBlock<T> inputs, Block<T> features) const {
    using Work = std::common_type_t<T, Parameter>;
    const ConstBlock<Parameter> all = centres_.block();
    fill_basis<Backend>(inputs, block_at(all.data() + first, features.cols(), 1, all.outerStride()),
                        features, BumpFormula<Shape, Work>{1 / static_cast<Work>(width_)});
  }

  [[no_unique_address]] FeatureExtent<Size> size_;
  ParameterTable<Parameter, Size, 1> centres_;
  Parameter width_;
};

}  // namespace detail

/// φ_j(x) = exp(-(x - c_j)² / (2 width²)), with no constant. Made by
/// `GaussianBasis<>(centres, width)` or `GaussianBasis<>::grid(lower, upper, count)`.
template <Real Scalar = double, int Size = Dynamic>
struct GaussianBasis
    : detail::Bumps<GaussianBasis<Scalar, Size>, detail::GaussianShape, Wide<Scalar>, Size> {
  using detail::Bumps<GaussianBasis, detail::GaussianShape, Wide<Scalar>, Size>::Bumps;
};

/// φ_j(x) = 1 / (1 + exp(-(x - c_j) / width)), with no constant. Made like GaussianBasis.
template <Real Scalar = double, int Size = Dynamic>
struct SigmoidBasis
    : detail::Bumps<SigmoidBasis<Scalar, Size>, detail::SigmoidShape, Wide<Scalar>, Size> {
  using detail::Bumps<SigmoidBasis, detail::SigmoidShape, Wide<Scalar>, Size>::Bumps;
};

}  // namespace blr
