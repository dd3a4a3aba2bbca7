#pragma once

#include <cmath>
#include <concepts>
#include <utility>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// b0 + a1 / (b1 + a2 / (b2 + ...)), where `term(n)` is the pair (an, bn). This is Steed's method,
/// for fractions that converge and whose partial denominators stay positive.
template <Real T, std::invocable<T> Term>
T continued_fraction(T b0, Term term) {
  const auto [a1, b1] = term(T{1});
  T ratio = 1 / b1;
  T change = a1 * ratio;
  T rest = change;
  for (T n = 2; std::abs(change) > epsilon_v<T> / 8 * (b0 + rest); ++n) {
    const auto [a, b] = term(n);
    const T next = 1 / (b + a * ratio);
    change *= -a * ratio * next;
    rest += change;
    ratio = next;
  }
  return b0 + rest;
}

/// 1 + r1 (1 + r2 (1 + ...)), where `ratio(n)` is rn: positive, and in the end below 1.
template <Real T, std::invocable<T> Ratio>
T ratio_series(Ratio ratio) {
  T sum = 1;
  T term = 1;
  for (T n = 1; term > epsilon_v<T> / 4 * sum; ++n) {
    term *= ratio(n);
    sum += term;
  }
  return sum;
}

}  // namespace blr::detail
