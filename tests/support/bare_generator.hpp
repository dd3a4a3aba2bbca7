#pragma once

#include <cstdint>
#include <random>

/// The numbers of std::mt19937, with only what std::uniform_random_bit_generator asks for: it has
/// no `result_type`.
class BareGenerator {
 public:
  static constexpr std::uint32_t min() { return 0; }
  static constexpr std::uint32_t max() { return 0xffffffff; }
  std::uint32_t operator()() { return static_cast<std::uint32_t>(engine_()); }

 private:
  std::mt19937 engine_;
};
