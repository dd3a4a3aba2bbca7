#pragma once

// Gentleman's rotations and the forward substitution in pairs of floats, for a processor with no
// unit for doubles. The factor stays in double, so all other code is shared, and the general
// kernels take whatever would leave the range of a float. There is one target.
//
// The limits below keep each step in that range. The trace bounds d(i) U(i, j)², so no entry of U
// passes 2^46. The growth bounds w p² / d(i), so no term of a row passes 2^82. What underflows is
// below 2^-60 of its column's norm. A pivot near the rounding of pairs is left to doubles too.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <limits>

#include "blr/factor/rotations.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/simd/float_pair.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr int max_paired_exponent = 100;
inline constexpr float max_paired = 0x1p100F;
inline constexpr int min_paired_pivot_exponent = -70;
inline constexpr int max_paired_exponent_gap = 90;  // from a pivot to the trace
inline constexpr float min_paired_weight = 0x1p-60F;

/// Converts the row from `first` on, and returns a bound on its squared norm. That is infinite if
/// the row or the factor is out of range.
BLR_NOINLINE inline float load_pairs(const ConstTriangleView<double>& factor, const double* row,
                                     LoosePair* x, Index first) {
  constexpr float out_of_range = std::numeric_limits<float>::infinity();
  const int trace = binary_exponent(factor.trace());
  if (trace > max_paired_exponent) return out_of_range;
  const int least = std::max(min_paired_pivot_exponent, trace - max_paired_exponent_gap);
  const double* const pivots = factor.pivots();
  float squares = 0;
  for (Index j = first; j < factor.size(); ++j) {
    const int pivot = binary_exponent(pivots[j]);
    if (pivot < least || pivot > max_paired_exponent ||
        binary_exponent(row[j]) > max_paired_exponent) {
      return out_of_range;
    }
    const auto [high, low] = to_pair(row[j]);
    x[j] = {high, low};
    squares += high * high;
  }
  constexpr float beyond_rounding = 1 + 0x1p-16F;
  return squares * beyond_rounding;
}

/// Writes a padded row that is zero before `first`.
BLR_NOINLINE inline void store_pairs(const LoosePair* x, double* row, Index first, Index size) {
  std::fill_n(row, padded_size(size), 0.0);
  for (Index j = first; j < size; ++j) store(normalised(x[j]), row[j]);
}

/// Rotates the pivots from i on, and returns the first that would grow too much, or else the size.
/// `left` becomes the weight of what is left of the row.
BLR_NOINLINE inline Index rotate_pairs(TriangleView<double> factor, LoosePair* x, Index i,
                                       FloatPair& left) {
  const LoosePair* const last = x + factor.size() - 1;
  double* const pivots = factor.pivots();
  for (FloatPair weight = left;; ++i) {
    left = {weight.high, weight.low};  // GCC would copy a whole pair through the stack
    LoosePair* rest = x + i;
    const FloatPair p = normalised(x[i]);
    const FloatPair pivot = to_pair(pivots[i]);
    const FloatPair weighted = weight * p;
    const FloatPair grown = pivot + weighted * p;
    if (!(grown.high <= max_short_form_growth * pivot.high) && rest != last) return i;
    if (weight.high < min_paired_weight) return i;
    store(grown, pivots[i]);
    if (rest == last) return i + 1;

    const FloatPair gain = quotient(weighted, grown);
    weight = weight + -(weighted * gain);
    double* u = factor.row(i) + i;
    do {
      const FloatPair entry = to_pair(*++u);
      const auto [high, low] = *++rest + -p * entry;
      *rest = {high, low};
      store(entry + gain * FloatPair{high, low}, *u);
    } while (rest != last);
  }
}

/// As `absorb_row`, but `first` may be any column.
template <int Size, InnovationReport<double> Report = NoInnovation>
[[nodiscard]] bool absorb_paired_row(TriangleView<double> factor, const double* row, double* work,
                                     double weight, Index first, Report innovation = {}) {
  std::array<LoosePair, std::size_t{Size}> x;
  const float squares = load_pairs(factor, row ? row : work, x.data(), first);
  FloatPair left =
      is_smaller(weight, 1 / double{min_paired_weight}) ? to_pair(weight) : FloatPair{};
  if (left.high >= min_paired_weight && left.high * squares < max_paired) [[likely]] {
    if (row) store(to_pair(factor.trace()) + FloatPair{left.high * squares}, factor.trace());
    first = rotate_pairs(factor, x.data(), first, left);
    if (first == Size) [[likely]] {
      if constexpr (!std::same_as<Report, NoInnovation>) {
        store(normalised(x.back()), *innovation.residuals);
        store(FloatPair{} + quotient({1}, left), *innovation.variance);
      }
      return true;
    }
    store_pairs(x.data(), work, first, Size);
    store(left, weight);
    row = nullptr;
  }
  return absorb_row(factor, row, work, weight, first & -row_group, innovation);
}

/// As `solve_forward` over the features. Returns false if some number is out of range.
template <int Size>
[[nodiscard]] bool solve_in_pairs(ConstTriangleView<double> factor, const double* row, double* z,
                                  double& quadratic_form) {
  std::array<LoosePair, std::size_t{Size}> pairs;
  LoosePair* const x = pairs.data();
  if (!(load_pairs(factor, row, x, 0) < max_paired)) return false;
  FloatPair sum;
  for (Index i = 0; i + 1 < Size; ++i) {
    const FloatPair p = normalised(x[i]);
    sum = sum + p * quotient(p, to_pair(factor.pivots()[i]));
    const double* const u = factor.row(i);
    for (Index j = i + 1; j < Size; ++j) {
      const auto [high, low] = x[j] + -p * to_pair(u[j]);
      x[j] = {high, low};
    }
  }
  const auto target = std::abs(normalised(pairs.back()).high);
  const bool is_in_range = sum.high >= min_paired_weight && sum.high < max_paired;
  if (!is_in_range || !(target < max_paired)) return false;
  store_pairs(x, z, 0, Size);
  store(sum, quadratic_form);
  return true;
}

}  // namespace blr::detail
