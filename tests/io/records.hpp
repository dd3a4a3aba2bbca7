#pragma once

// Records put together by hand from docs/file_format.md, with none of the library's code.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <vector>

namespace records {

/// Each function gives the bytes of one field.
inline std::string integer(std::int64_t value, int size = 8) {
  std::string bytes;
  for (int k = 0; k < size; ++k) bytes += static_cast<char>(value >> (8 * k));
  return bytes;
}
inline std::string flag(bool value) { return integer(value ? 1 : 0, 1); }
inline std::string text(const std::string& value) { return integer(std::ssize(value)) + value; }
inline std::string reals(const std::vector<double>& values) {
  std::string bytes;
  for (const double value : values) bytes += integer(std::bit_cast<std::int64_t>(value));
  return bytes;
}

/// CRC-32, a bit at a time.
inline std::string checksum(const std::string& bytes) {
  std::uint32_t crc = 0xffffffff;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc & 1) != 0 ? (crc >> 1) ^ 0xedb88320 : crc >> 1;
  }
  return integer(~crc, 4);
}

inline std::string header(std::int64_t length, int version = 2) {
  const std::string start =
      std::string("\x89") + "BLR\r\n\x1a\n" + integer(version, 4) + integer(length);
  return start + checksum(start);
}

inline std::string record(const std::string& body, int version = 2) {
  return header(std::ssize(body), version) + body + checksum(body);
}

inline std::span<const std::byte> bytes(const std::string& data) {
  return std::as_bytes(std::span(data));
}

inline std::string string_of(const std::vector<std::byte>& data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

inline std::string contents(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

}  // namespace records
