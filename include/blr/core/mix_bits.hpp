#pragma once

#include <cstdint>

#include "blr/core/compiler.hpp"

namespace blr::inline BLR_ABI::detail {

/// The first output of SplitMix64 from this seed: each bit depends on every bit of it.
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace blr::detail
