#pragma once

// The envelope of a saved object, which no version of the format changes:
//
//   signature (8 bytes), version (4), length of the body (8), checksum of those (4),
//   body, checksum of the body (4)

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/io/checksum.hpp"
#include "blr/io/encoding.hpp"

namespace blr::inline BLR_ABI {

/// The version of the format that `save` writes, and the newest that `load` reads.
inline constexpr std::uint32_t file_format_version = 3;

namespace detail {

using Bytes = std::vector<std::byte>;
using ByteSpan = std::span<const std::byte>;

/// A transfer in text mode would alter one of these bytes.
inline constexpr std::array<unsigned char, 8> signature{0x89, 'B',  'L',  'R',
                                                        '\r', '\n', 0x1a, '\n'};
inline constexpr std::size_t version_offset = 8;
inline constexpr std::size_t length_offset = 12;
inline constexpr std::size_t header_size = 24;
inline constexpr std::size_t checksum_size = 4;

/// `raise`, for a message that is put together at run time.
[[noreturn]] BLR_COLD inline void refuse(const char* function, Status status,
                                         const std::string& subject, const std::string& rule) {
  raise(function, {status, subject.c_str(), std::nullopt, rule.c_str()});
}

/// Sets the last bytes of `part` to the checksum of the others.
inline void write_checksum(std::span<std::byte> part) {
  encode(crc32(part.first(part.size() - checksum_size)), part.last(checksum_size).data());
}

inline void require_checksum(const char* subject, ByteSpan part) {
  if (crc32(part.first(part.size() - checksum_size)) !=
      decode<std::uint32_t>(part.last(checksum_size).data())) {
    raise("load", {Status::corrupt, subject, std::nullopt,
                   "it does not match its checksum, so load another copy"});
  }
}

/// Completes a record, from room for its header followed by its body.
inline void seal(Bytes& record) {
  std::ranges::copy(std::as_bytes(std::span(signature)), record.begin());
  encode(file_format_version, &record[version_offset]);
  encode(std::uint64_t{record.size() - header_size}, &record[length_offset]);
  write_checksum(std::span(record).first(header_size));
  record.resize(record.size() + checksum_size);
  write_checksum(std::span(record).subspan(header_size));
}

[[noreturn]] inline void refuse_truncated(std::size_t size, long double needed) {
  raise("load", {Status::corrupt, "the input is truncated: its length in bytes", reported(size),
                 "it must be at least", needed});
}

/// Checks the header that `input` starts with, and returns the length that it claims for the body.
inline std::uint64_t claimed_length(ByteSpan input) {
  const std::size_t seen = std::min(input.size(), signature.size());
  if (!std::ranges::equal(input.first(seen), std::as_bytes(std::span(signature)).first(seen))) {
    raise("load", {Status::corrupt, "the input lacks the signature of a saved object", std::nullopt,
                   "it must come from blr::save, through streams in binary mode"});
  }
  if (input.size() < header_size) refuse_truncated(input.size(), header_size);
  require_checksum("the header is damaged", input.first(header_size));
  const auto version = decode<std::uint32_t>(&input[version_offset]);
  if (version < 1 || version > file_format_version) {
    raise("load", {Status::unsupported, "the version of the format", version,
                   "the newest that this release of blr reads is", file_format_version});
  }
  return decode<std::uint64_t>(&input[length_offset]);
}

/// Whether `input` is long enough for a record with a body of this length.
inline bool holds_record(ByteSpan input, std::uint64_t length) {
  constexpr std::size_t envelope = header_size + checksum_size;
  return input.size() >= envelope && input.size() - envelope >= length;
}

/// The checked body of the record that `input` starts with.
inline ByteSpan body_of(ByteSpan input) {
  const std::uint64_t length = claimed_length(input);
  if (!holds_record(input, length)) {
    refuse_truncated(input.size(), reported(length) + header_size + checksum_size);
  }
  const ByteSpan part =
      input.subspan(header_size, static_cast<std::size_t>(length) + checksum_size);
  require_checksum("the saved object is damaged", part);
  return part.first(part.size() - checksum_size);
}

}  // namespace detail
}  // namespace blr
