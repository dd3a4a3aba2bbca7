#pragma once

// Records to and from streams and files.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <istream>
#include <ostream>
#include <stdexcept>
#include <string>
#include <system_error>

#include "blr/io/record.hpp"
#include "blr/io/replace_file.hpp"

namespace blr::inline BLR_ABI::detail {

/// Appends up to `count` bytes, and says whether there were that many.
inline bool append_from(std::istream& in, std::size_t count, Bytes& bytes) {
  const std::size_t start = bytes.size();
  bytes.reserve(start + count);
  bytes.resize(start + count);
  try {
    in.read(reinterpret_cast<char*>(&bytes[start]), static_cast<std::streamsize>(count));
  } catch (const std::ios_base::failure&) {  // The state of the stream says the same.
  }
  if (in.bad()) refuse("load", Status::io_failure, "the input cannot be read", "the stream failed");
  bytes.resize(start + static_cast<std::size_t>(in.gcount()));
  return !in.fail();
}

/// One record and no more, or as much of it as there is. The buffer grows with what has arrived,
/// not with what the header claims.
inline Bytes read_record(std::istream& in) {
  constexpr std::size_t first_step = 1 << 16;
  if (in.fail()) {
    refuse("load", Status::io_failure, "the stream is in a failed state", "check that it is open");
  }
  Bytes record;
  append_from(in, header_size, record);
  for (std::uint64_t missing = claimed_length(record); missing > 0;) {
    const auto step = static_cast<std::size_t>(
        std::min<std::uint64_t>(missing, std::max(first_step, record.size())));
    missing -= step;
    if (!append_from(in, step + (missing == 0 ? checksum_size : 0), record)) break;
  }
  return record;
}

/// The path for a message. On Windows that is UTF-8, since the code page may lack its letters.
inline std::string checked_name(const char* function, const std::filesystem::path& path) {
#if defined(_WIN32)
  const std::u8string letters = path.u8string();
#else
  const std::string& letters = path.native();
#endif
  std::string name(letters.begin(), letters.end());
  if (name.starts_with(std::string(signature.begin(), signature.end()))) {
    refuse(function, Status::io_failure,
           "a string is taken as a path, but this one holds saved bytes",
           "pass std::as_bytes(std::span(text))");
  }
  // The system would stop at a null character, and so reach another file.
  if (name.empty() || name.find('\0') != std::string::npos) {
    refuse(function, Status::io_failure, "the path is empty or holds a null character",
           "give the name of a file");
  }
  return name;
}

inline Bytes read_record(const std::filesystem::path& path) {
  const std::string subject = checked_name("load", path) + " cannot be opened";
  if (std::error_code ignored; is_directory(path, ignored)) {
    refuse("load", Status::io_failure, subject, "it is a folder");
  }
  std::ifstream in(path, std::ios::binary);
  if (!in) refuse("load", Status::io_failure, subject, last_error().message());
  return read_record(in);
}

inline void write_record(std::ostream& out, ByteSpan record) {
  try {
    out.write(reinterpret_cast<const char*>(record.data()), std::ssize(record)).flush();
  } catch (const std::ios_base::failure&) {  // The state of the stream says the same.
  }
  if (!out) refuse("save", Status::io_failure, "the output cannot be written", "the stream failed");
}

inline void write_record(const std::filesystem::path& path, ByteSpan record) {
  const std::string subject = checked_name("save", path) + " cannot be written";
  try {
    replace_file(path, record);
  } catch (const std::system_error& error) {
    refuse("save", Status::io_failure, subject, error.code().message());
  } catch (const std::runtime_error& error) {
    refuse("save", Status::io_failure, subject, error.what());
  }
}

}  // namespace blr::detail
