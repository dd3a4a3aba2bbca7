#pragma once

#include <array>
#include <initializer_list>

#include "blr/core/types.hpp"
#include "blr/features/bases/basis_kernel.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/parameters.hpp"
#include "blr/rows/table_reader.hpp"
#include "blr/simd/pack_exp.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// Differences come first: expanding the square into a matrix product would cancel the digits of
/// inputs that lie far from 0.
template <Real Parameter>
struct RadialFormula {
  static constexpr bool takes_number = false;
  const Parameter* inverse_widths;

  template <Packed P>
  [[nodiscard]] BLR_INLINE P add(const P& squares, const P& x, const P& centre, Index k) const {
    const P u = difference(x, centre) * filled<P>(inverse_widths[k]);
    return add_product(squares, u, u);
  }

  template <Packed P>
  BLR_INLINE static std::array<P, 1> finish(const P& squares, const PackSource auto& /*centre*/) {
    return {exponential(squares * filled<P>(-0.5))};
  }
};

}  // namespace detail

/// φ_j(x) = exp(-Σ_k (x_k - c_jk)² / (2 width_k²)) for vectors x, with no constant.
template <Real Scalar = double, int Size = Dynamic>
class RadialBasis {
  using Parameter = Wide<Scalar>;
  static constexpr const char* name = "RadialBasis";

 public:
  using Input = AnyVector;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = Size;

  /// `centres` has one row for each bump. `widths` is one number, or one for each input. Errors: no
  /// centres, a centre that is not finite, and a width that is not positive.
  template <Table Centres = std::initializer_list<std::initializer_list<Parameter>>,
            detail::OneOrMoreNumbers Widths = std::initializer_list<Parameter>>
  RadialBasis(const Centres& centres, const Widths& widths)
      : RadialBasis(detail::checked_vector<Parameter>(name, "width", widths,
                                                      detail::check_scale<Parameter>),
                    detail::make_reader(centres, false), Number<Widths>) {}

  [[nodiscard]] Index size() const { return size_.value(); }
  [[nodiscard]] Index input_size() const { return inputs_.value(); }
  [[nodiscard]] Matrix<Parameter> centres() const { return centres_.block(); }
  [[nodiscard]] Vector<Parameter> widths() const { return widths_.block().col(0); }

  template <Real T, detail::KernelBackend Backend = detail::Fastest>
  void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    detail::fill_basis<Backend>(inputs, centres_.block(), features,
                                detail::RadialFormula<Parameter>{widths_.block().col(1).data()});
  }

  bool operator==(const RadialBasis&) const = default;

 private:
  template <std::destructible Reader>
  RadialBasis(Vector<Parameter> widths, const Reader& centres, bool one_width)
      : size_(name, "the number of centres", centres.rows()),
        inputs_(name, "the number of columns of centres", centres.cols()),
        centres_(size(), input_size()),
        widths_(input_size(), 2) {
    detail::require(name, centres.read(0, centres_.block()));
    detail::require(name, detail::check_all_finite("centres", centres_.block()));
    if (one_width) widths.setConstant(input_size(), Parameter{widths(0)});
    detail::require(
        name, detail::check_size("the number of widths", widths.size(),
                                 "it must equal the number of columns of centres,", input_size()));
    widths_.block() << widths, widths.cwiseInverse();
  }

  [[no_unique_address]] detail::FeatureExtent<Size> size_;
  detail::Extent<Dynamic, 1> inputs_;
  detail::ParameterTable<Parameter, Dynamic, Dynamic> centres_;
  detail::ParameterTable<Parameter, Dynamic, 2> widths_;  // and their reciprocals
};

}  // namespace blr
