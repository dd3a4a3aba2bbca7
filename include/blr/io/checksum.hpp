#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "blr/io/encoding.hpp"

namespace blr::inline BLR_ABI::detail {

/// Table k holds the remainder of each byte that is followed by k zero bytes.
inline constexpr auto crc_tables = [] {
  constexpr std::uint32_t polynomial = 0xedb88320;
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder & 1) * polynomial;
      table[byte] = remainder;
    }
  }
  return tables;
}();

/// The CRC-32 of zlib and PNG, eight bytes at a time.
inline std::uint32_t crc32(std::span<const std::byte> bytes) {
  std::uint32_t crc = 0xffffffff;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = decode<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    BLR_UNROLL
    for (std::size_t k = 0; k < 8; ++k) crc ^= crc_tables[7 - k][(word >> (8 * k)) & 0xff];
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ crc_tables[0][(crc & 0xff) ^ std::to_integer<std::uint32_t>(byte)];
  }
  return ~crc;
}

}  // namespace blr::detail
