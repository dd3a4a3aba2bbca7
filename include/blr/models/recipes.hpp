#pragma once

// The built-in maps, each as its name and its constructor's arguments. They are saved as these, so
// loading runs every check that the constructor has, and a map of fixed size shares its format
// with the dynamic one.

#include <algorithm>
#include <concepts>
#include <string>
#include <tuple>
#include <type_traits>

#include "blr/features/maps.hpp"
#include "blr/features/terms/terms.hpp"

namespace blr::inline BLR_ABI::detail {

template <FeatureMap Map>
struct Recipe {};

template <class Map>
concept BuiltIn = requires {
  Recipe<Map>::name();
};

template <Real Scalar>
std::string with_precision(const std::string& name) {
  return std::same_as<Scalar, long double> ? name + " of long double" : name;
}

template <int Inputs>
struct Recipe<Identity<Inputs>> {
  static std::string name() { return "Identity"; }
  static auto arguments(const Identity<Inputs>& map) { return std::tuple(map.input_size()); }
};

template <int Inputs>
struct Recipe<Affine<Inputs>> {
  static std::string name() { return "Affine"; }
  static auto arguments(const Affine<Inputs>& map) { return std::tuple(map.input_size()); }
};

template <>
struct Recipe<HashedFeatures> {
  static std::string name() { return "HashedFeatures"; }
  static auto arguments(const HashedFeatures& map) { return std::tuple(map.size()); }
};

template <int Degree>
struct Recipe<Polynomial<Degree>> {
  static std::string name() { return "Polynomial"; }
  static auto arguments(const Polynomial<Degree>& map) { return std::tuple(map.degree()); }
};

template <int Inputs, int Degree>
struct Recipe<PolynomialTerms<Inputs, Degree>> {
  static std::string name() { return "PolynomialTerms"; }
  static auto arguments(const PolynomialTerms<Inputs, Degree>& map) {
    return std::tuple(map.input_size(), map.degree());
  }
  /// The entries in the table that the constructor would make.
  static Index table_size(Index inputs, Index degree) {
    const auto bounded = [](Index value) {
      return std::clamp<Index>(value, 0, max_wide_dimension);
    };
    return term_count(bounded(inputs), bounded(degree));
  }
};

template <PolynomialFamily Family, int Degree>
struct Recipe<OrthogonalPolynomials<Family, Degree>> {
  static std::string name() {
    return Family == PolynomialFamily::legendre ? "Legendre" : "Chebyshev";
  }
  static auto arguments(const OrthogonalPolynomials<Family, Degree>& map) {
    return std::tuple(map.lower(), map.upper(), map.degree());
  }
};

template <Real Scalar, int Size>
struct Recipe<GaussianBasis<Scalar, Size>> {
  static std::string name() { return with_precision<Scalar>("GaussianBasis"); }
  static auto arguments(const GaussianBasis<Scalar, Size>& map) {
    return std::tuple(map.centres(), map.width());
  }
};

template <Real Scalar, int Size>
struct Recipe<SigmoidBasis<Scalar, Size>> {
  static std::string name() { return with_precision<Scalar>("SigmoidBasis"); }
  static auto arguments(const SigmoidBasis<Scalar, Size>& map) {
    return std::tuple(map.centres(), map.width());
  }
};

template <Real Scalar, int Size>
struct Recipe<RadialBasis<Scalar, Size>> {
  static std::string name() { return with_precision<Scalar>("RadialBasis"); }
  static auto arguments(const RadialBasis<Scalar, Size>& map) {
    return std::tuple(map.centres(), map.widths());
  }
};

template <int Harmonics>
struct Recipe<Fourier<Harmonics>> {
  static std::string name() { return "Fourier"; }
  static auto arguments(const Fourier<Harmonics>& map) {
    return std::tuple(map.period(), map.harmonics());
  }
};

template <int Size>
struct Recipe<RandomFourier<Size>> {
  static std::string name() { return "RandomFourier"; }
  static auto arguments(const RandomFourier<Size>& map) {
    return std::tuple(map.frequencies(), map.phases(), map.size());
  }
};

template <int Size>
struct Recipe<BSpline<Size>> {
  static std::string name() { return "BSpline"; }
  static auto arguments(const BSpline<Size>& map) {
    return std::tuple(map.knots(), map.degree(), map.outside());
  }
};

template <std::totally_ordered Category, int Size>
requires Number<Category> || std::is_enum_v<Category> || std::same_as<Category, std::string>
struct Recipe<OneHot<Category, Size>> {
  static std::string name() {
    if (Number<Category>) return "OneHot of numbers";
    return std::is_enum_v<Category> ? "OneHot of enumerators" : "OneHot of strings";
  }
  static auto arguments(const OneHot<Category, Size>& map) {
    return std::tuple(map.categories(), map.baselines());
  }
};

template <FeatureMap Map>
struct Recipe<Standardized<Map>> {
  static std::string name() { return "standardize"; }
  static auto arguments(const Standardized<Map>& map) {
    return std::tuple(map.map(), map.shift(), map.scale());
  }
};

template <NumericFeatureMap Map>
struct Recipe<ColumnSelection<Map>> {
  static std::string name() { return "select_columns"; }
  static auto arguments(const ColumnSelection<Map>& map) {
    return std::tuple(map.map(), map.columns(), map.input_size());
  }
};

template <NumericFeatureMap Outer, FeatureMap Inner>
struct Recipe<Composition<Outer, Inner>> {
  static std::string name() { return "compose"; }
  static auto arguments(const Composition<Outer, Inner>& map) {
    return std::tuple(map.outer(), map.inner());
  }
};

template <bool Intercept, FeatureMap... Maps>
struct Recipe<Concatenation<Intercept, Maps...>> {
  static std::string name() {
    return "concatenate of " + std::to_string(sizeof...(Maps)) +
           (Intercept ? " with intercept" : "");
  }
  static auto arguments(const Concatenation<Intercept, Maps...>& map) { return map.parts(); }
};

/// Its parts are known only at run time, so io/saved_terms.hpp saves them.
template <>
struct Recipe<Terms> {
  static std::string name() { return "Terms"; }
  static std::tuple<> arguments(const Terms& /*map*/) { return {}; }
};

/// A pointer to a member means nothing in another program, so this map can only be compared.
template <FeatureMap Map, std::destructible Record, std::destructible Member>
struct Recipe<MemberSelection<Map, Record, Member>> {
  static std::string name() { return "select_member"; }
  static auto arguments(const MemberSelection<Map, Record, Member>& map) {
    return std::tuple(map.map());
  }
};

}  // namespace blr::detail
