#pragma once

#include <concepts>
#include <limits>

#include "blr/core/types.hpp"
#include "blr/features/bases/basis_kernel.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/parameters.hpp"
#include "blr/simd/pack_trig.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

struct HarmonicFormula {
  static constexpr bool takes_number = true;
  double period;
  double frequency;

  /// The argument reduction is exact, so a timestamp has as accurate a phase as a small number. A
  /// phase within the rounding of x of a quarter turn snaps to it. So a wave that vanishes at every
  /// input, such as harmonic 6 of monthly data in years, is exactly 0 and not noise to be fitted.
  template <Packed P>
  [[nodiscard]] BLR_INLINE P add(const P& /*zero*/, const P& x, const P& harmonic,
                                 Index /*k*/) const {
    constexpr double rounding = 4 * detail::epsilon_v<double>;
    constexpr double widest_snap = 1e-10;
    const P cycles = x * filled<P>(frequency);
    const P turns = exact_add_product(x, filled<P>(-period), nearby_integer(cycles)) * harmonic /
                    filled<P>(period);
    const P quarter = nearby_integer(turns * filled<P>(4)) * filled<P>(0.25);
    const P offset = difference(turns, quarter);
    const P blur =
        at_most(magnitude(cycles) * harmonic * filled<P>(rounding), filled<P>(widest_snap));
    return quarter + zero_below(magnitude(offset), blur, offset);
  }

  template <Packed P>
  BLR_INLINE static std::array<P, 2> finish(const P& turns, const PackSource auto& /*harmonic*/) {
    return cos_sin_of_turns(turns);
  }
};

}  // namespace detail

/// φ(x) = (cos ωx, sin ωx, cos 2ωx, sin 2ωx, ...) with ω = 2π / period, and no constant.
/// `Fourier<>(period, harmonics)` takes the count at run time. Errors: a period that is not
/// positive.
template <int Harmonics = Dynamic>
class Fourier {
 public:
  using Input = AnyNumber;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = detail::add_sizes(Harmonics, Harmonics);

  explicit Fourier(double period) requires(Harmonics != Dynamic) : Fourier(period, Harmonics) {}

  Fourier(double period, std::integral auto harmonics)
      : harmonics_("Fourier", "the number of harmonics", static_cast<Index>(harmonics)),
        orders_(harmonics_.value(), 1),
        period_(period) {
    detail::require("Fourier", detail::check_scale("the period", period));
    for (Index k = 0; k < harmonics_.value(); ++k) {
      orders_.block()(k, 0) = static_cast<double>(k + 1);
    }
  }

  [[nodiscard]] double period() const { return period_; }
  [[nodiscard]] Index harmonics() const { return harmonics_.value(); }
  [[nodiscard]] Index size() const { return 2 * harmonics(); }

  template <Real T, detail::KernelBackend Backend = detail::Fastest>
  void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    detail::fill_basis<Backend>(inputs, orders_.block(), features,
                                detail::HarmonicFormula{period_, 1 / period_});
  }

  bool operator==(const Fourier&) const = default;

 private:
  [[no_unique_address]] detail::Extent<Harmonics, 1, max_dimension / 2> harmonics_;
  detail::ParameterTable<double, Harmonics, 1> orders_;
  double period_;
};

}  // namespace blr
