#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <initializer_list>
#include <numbers>
#include <random>

#include "blr/core/types.hpp"
#include "blr/distributions/variates/generator.hpp"
#include "blr/features/bases/basis_kernel.hpp"
#include "blr/features/extent.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/features/parameters.hpp"
#include "blr/simd/pack_trig.hpp"

namespace blr::inline BLR_ABI {
namespace detail {

/// A wave's parameters are its turns per unit of each input, then its turns at x = 0.
template <bool FarFromOrigin>
struct WaveFormula {
  static constexpr bool takes_number = false;
  Index inputs;
  double amplitude;

  template <Packed P>
  BLR_INLINE static P add(const P& turns, const P& x, const P& frequency, Index /*k*/) {
    if constexpr (FarFromOrigin) {
      // Whole turns leave the product before it is rounded.
      return turns + exact_add_product(P::zero() - nearby_integer(frequency * x), frequency, x);
    } else {
      return add_product(turns, frequency, x);
    }
  }

  template <Packed P>
  [[nodiscard]] BLR_INLINE std::array<P, 2> finish(const P& turns,
                                                   const PackSource auto& wave) const {
    const std::array<P, 2> values = cos_sin_of_turns(turns + wave(inputs));
    return {filled<P>(amplitude) * values[0], filled<P>(amplitude) * values[1]};
  }
};

}  // namespace detail

/// D random waves, √(2/D) (cos(ω_1·x + b_1), sin(ω_1·x + b_1), cos(ω_2·x + b_2), ...), whose
/// product φ(x)·φ(x') estimates a kernel of variance 1 without bias and with an error near 1/√D.
/// Below, r² = Σ_k (x_k - x'_k)² / length_scale_k², and there is one length scale for each input.
template <int Size = Dynamic>
class RandomFourier {
  static constexpr const char* name = "RandomFourier";

 public:
  using Input = AnyVector;
  static constexpr bool thread_safe = true;
  static constexpr int fixed_size = Size;

  /// From the `frequencies()`, `phases()` and `size()` of a map, or waves of your own. Errors:
  /// sizes that disagree, and a value that is not finite.
  RandomFourier(const Matrix<double>& frequencies, const Vector<double>& phases, Index size)
      : size_(name, "the number of features", size),
        inputs_(name, "the number of columns of frequencies", frequencies.cols()),
        waves_(checked_waves(frequencies.rows(), phases.size()), input_size() + 1),
        highest_(input_size(), 1),
        amplitude_(std::sqrt(2 / static_cast<double>(size))) {
    detail::require(name, detail::check_all_finite("frequencies", frequencies));
    detail::require(name, detail::check_all_finite("phases", phases));
    waves_.block() << frequencies, phases;
    highest_.block() = frequencies.cwiseAbs().colwise().maxCoeff().transpose();
  }

  /// The kernel exp(-r² / 2). Errors: a length scale that is not positive.
  template <detail::OneOrMoreNumbers Scales = std::initializer_list<double>,
            std::uniform_random_bit_generator Generator>
  [[nodiscard]] static RandomFourier squared_exponential(const Scales& length_scales,
                                                         std::integral auto size, Generator& rng) {
    return draw(checked(length_scales), static_cast<Index>(size), rng, [] { return 1.0; });
  }

  /// The Matérn kernel of smoothness ν: exp(-r) at 0.5, (1 + √3 r) exp(-√3 r) at 1.5, and so on.
  /// Errors: a smoothness or a length scale that is not positive.
  template <detail::OneOrMoreNumbers Scales = std::initializer_list<double>,
            std::uniform_random_bit_generator Generator>
  [[nodiscard]] static RandomFourier matern(double smoothness, const Scales& length_scales,
                                            std::integral auto size, Generator& rng) {
    detail::require(name, detail::check_scale("the smoothness", smoothness));
    // The spectrum is Student's t with 2ν degrees of freedom: a normal of random precision.
    std::gamma_distribution<double> precision(smoothness, 1 / smoothness);
    detail::GeneratorRef bits(rng);
    return draw(checked(length_scales), static_cast<Index>(size), rng,
                [&] { return precision(bits); });
  }

  [[nodiscard]] Index size() const { return size_.value(); }
  [[nodiscard]] Index input_size() const { return inputs_.value(); }

  /// ω / 2π, with one row for each pair of features.
  [[nodiscard]] Matrix<double> frequencies() const { return waves_.block().leftCols(input_size()); }
  /// b / 2π.
  [[nodiscard]] Vector<double> phases() const { return waves_.block().col(input_size()); }

  template <Real T, detail::KernelBackend Backend = detail::Fastest>
  BLR_INLINE void evaluate(ConstBlock<T> inputs, Block<T> features) const {
    // A plain sum of this many turns is still good to about 1e-13.
    constexpr double most_plain_turns = 256;
    Wide<T> turns = 0;
    for (Index k = 0; k < input_size(); ++k) {
      const Wide<T> bound = inputs.col(k).cwiseAbs().maxCoeff() * highest_.block()(k, 0);
      turns = std::max(turns, bound);
    }
    if (turns > most_plain_turns) {
      detail::fill_basis<Backend>(inputs, waves_.block(), features,
                                  detail::WaveFormula<true>{input_size(), amplitude_});
    } else {
      detail::fill_basis<Backend>(inputs, waves_.block(), features,
                                  detail::WaveFormula<false>{input_size(), amplitude_});
    }
  }

  bool operator==(const RandomFourier&) const = default;

 private:
  template <detail::OneOrMoreNumbers Scales>
  static Vector<double> checked(const Scales& length_scales) {
    return detail::checked_vector<double>(name, "length_scales", length_scales,
                                          detail::check_scale<double>);
  }

  template <std::uniform_random_bit_generator Generator, std::invocable Precision>
  static RandomFourier draw(const Vector<double>& length_scales, Index size, Generator& rng,
                            const Precision& draw_precision) {
    const detail::FeatureExtent<Size> features(name, "the number of features", size);
    const detail::Extent<Dynamic, 1> inputs(name, "the number of length scales",
                                            length_scales.size());
    detail::GeneratorRef bits(rng);
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> phase;
    Matrix<double> frequencies(wave_count(features.value()), inputs.value());
    Vector<double> phases(frequencies.rows());
    for (Index j = 0; j < frequencies.rows(); ++j) {
      const double stddev = 1 / (2 * std::numbers::pi * std::sqrt(draw_precision()));
      for (Index k = 0; k < frequencies.cols(); ++k) {
        frequencies(j, k) = normal(bits) * stddev / length_scales(k);
      }
      phases(j) = phase(bits);
    }
    if (!frequencies.allFinite()) {
      detail::raise(name, {Status::overflow, "a random frequency overflows", std::nullopt,
                           "raise the smoothness or the length scales"});
    }
    return {frequencies, phases, size};
  }

  static Index wave_count(Index size) { return (size + 1) / 2; }

  [[nodiscard]] Index checked_waves(Index frequencies, Index phases) const {
    constexpr const char* rule = "it must be half the number of features, rounded up, which is";
    const Index waves = wave_count(size());
    detail::require(
        name, detail::check_size("the number of rows of frequencies", frequencies, rule, waves));
    detail::require(name, detail::check_size("the number of phases", phases, rule, waves));
    return waves;
  }

  [[no_unique_address]] detail::FeatureExtent<Size> size_;
  detail::Extent<Dynamic, 1> inputs_;
  detail::ParameterTable<double, Dynamic, Dynamic> waves_;
  detail::ParameterTable<double, Dynamic, 1> highest_;  // of the frequencies along each input
  double amplitude_;
};

}  // namespace blr
