#pragma once

#include <array>
#include <cstddef>

#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// c[0] + c[1] x + c[2] x^2 + ...
template <Real T, std::size_t Size>
constexpr T polynomial_at(const std::array<T, Size>& coefficients, T x) {
  T sum = 0;
  BLR_UNROLL
  for (std::size_t k = 1; k <= Size; ++k) sum = sum * x + coefficients[Size - k];
  return sum;
}

}  // namespace blr::detail
