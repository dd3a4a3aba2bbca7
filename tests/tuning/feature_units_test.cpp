#include "blr/features/feature_units.hpp"

#include <string>

#include "blr/features/maps.hpp"
#include "support/catch.hpp"

namespace {

/// "u" for each feature with units, and "-" for each without.
std::string units_pattern(const blr::FeatureMap auto& map) {
  std::string pattern;
  for (const bool has_units : blr::detail::carries_units(map)) pattern += has_units ? 'u' : '-';
  return pattern;
}

struct Sale {
  int shop;
  double price;
};

struct Dummies {
  using Input = double;
  static constexpr int fixed_size = 1;
  static constexpr bool unitless = true;
  double operator()(double x) const { return x > 0 ? 1 : 0; }
};

}  // namespace

TEST_CASE("each feature is known to carry the input's units, or not to", "[fit]") {
  const auto seasonal = blr::concatenate(blr::Fourier<1>(12), blr::Polynomial<2>());
  CHECK(units_pattern(seasonal) == "--uu");
  CHECK(units_pattern(blr::compose(blr::Affine<4>(), seasonal)) == "--uu");
  CHECK(units_pattern(blr::compose(blr::select_columns(blr::Identity<2>(), {3, 0}), seasonal)) ==
        "u-");
  CHECK(units_pattern(blr::compose(blr::PolynomialTerms<2, 2>(), blr::Fourier<1>(12))) == "-----");
  CHECK(units_pattern(blr::compose(blr::Legendre<2>(0, 1), blr::Polynomial<1>())) == "--");
  CHECK(units_pattern(blr::concatenate(blr::select_member(blr::OneHot<>({1, 2}), &Sale::shop),
                                       blr::select_member(blr::Polynomial<1>(), &Sale::price))) ==
        "--u");
  CHECK(units_pattern(blr::feature_map<double>([](double x) { return x; })) == "u");
  CHECK(units_pattern(Dummies()) == "-");
}
