#pragma once

// Which features carry the units of the input, so that their scale is arbitrary, and which are
// dimensionless. A bump that is near zero on all the data must stay small: standardised, it would
// be huge where the data are absent.

#include <limits>
#include <tuple>

#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/features/bases/b_spline.hpp"
#include "blr/features/bases/bumps.hpp"
#include "blr/features/bases/fourier.hpp"
#include "blr/features/bases/one_hot.hpp"
#include "blr/features/bases/orthogonal_polynomials.hpp"
#include "blr/features/bases/radial_basis.hpp"
#include "blr/features/bases/random_fourier.hpp"
#include "blr/features/combinators/compose.hpp"
#include "blr/features/combinators/concatenate.hpp"
#include "blr/features/combinators/select_columns.hpp"
#include "blr/features/combinators/select_member.hpp"
#include "blr/features/feature_map.hpp"

namespace blr::inline BLR_ABI {

template <FeatureMap Map>
class Standardized;

namespace detail {

using Flags = Eigen::Array<bool, Dynamic, 1>;

/// No feature of this map has units. A user's map says so by `static constexpr bool unitless`.
template <class Map>
inline constexpr bool is_unitless = requires {
  requires Map::unitless;
};

template <Real Scalar, int Size>
inline constexpr bool is_unitless<GaussianBasis<Scalar, Size>> = true;
template <Real Scalar, int Size>
inline constexpr bool is_unitless<SigmoidBasis<Scalar, Size>> = true;
template <Real Scalar, int Size>
inline constexpr bool is_unitless<RadialBasis<Scalar, Size>> = true;
template <int Size>
inline constexpr bool is_unitless<BSpline<Size>> = true;
template <int Harmonics>
inline constexpr bool is_unitless<Fourier<Harmonics>> = true;
template <int Size>
inline constexpr bool is_unitless<RandomFourier<Size>> = true;
template <std::totally_ordered Category, int Size>
inline constexpr bool is_unitless<OneHot<Category, Size>> = true;
template <PolynomialFamily Family, int Degree>
inline constexpr bool is_unitless<OrthogonalPolynomials<Family, Degree>> = true;
template <FeatureMap Map>
inline constexpr bool is_unitless<Standardized<Map>> = true;

/// Each overload takes a flag for each input, or none for the user's own inputs, which all have
/// units. It gives a flag for each feature but the intercept.
struct UnitsOf {
  template <FeatureMap Map>
  static Flags features(const Map& map, const Flags& inputs) {
    if (KeepsInputs<Map> && inputs.size() > 0) return inputs;
    return Flags::Constant(varying_count(map),
                           !is_unitless<Map> && (inputs.size() == 0 || inputs.any()));
  }

  template <bool Intercept, FeatureMap... Maps>
  static Flags features(const Concatenation<Intercept, Maps...>& map, const Flags& inputs) {
    Flags all(varying_count(map));
    Index first = 0;
    const auto append = [&](const Flags& part) {
      all.segment(first, part.size()) = part;
      first += part.size();
    };
    std::apply([&](const Maps&... parts) { (append(features(parts, inputs)), ...); }, map.parts());
    return all;
  }

  template <NumericFeatureMap Outer, FeatureMap Inner>
  static Flags features(const Composition<Outer, Inner>& map, const Flags& inputs) {
    return features(map.outer(), features(map.inner(), inputs));
  }

  template <NumericFeatureMap Map>
  static Flags features(const ColumnSelection<Map>& map, const Flags& inputs) {
    return features(map.map(), inputs.size() > 0 ? Flags(inputs(map.columns())) : inputs);
  }

  template <FeatureMap Map, std::destructible Record, std::destructible Member>
  static Flags features(const MemberSelection<Map, Record, Member>& map, const Flags& inputs) {
    return features(map.map(), inputs);
  }
};

/// For each feature but the intercept: whether it carries the units of the input. O(D).
template <FeatureMap Map>
Flags carries_units(const Map& map) {
  return UnitsOf::features(map, Flags());
}

/// The ε of the numbers in a batch, or 0 if they are not floating-point.
template <class X>
constexpr double input_epsilon() {
  if constexpr (AnyTable<X>) {
    return static_cast<double>(detail::epsilon_v<ElementOf<X>>);
  } else {
    return 0;
  }
}

}  // namespace detail
}  // namespace blr
