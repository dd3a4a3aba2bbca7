#pragma once

// Records to and from streams and files.

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <istream>
#include <memory>
#include <ostream>
#include <random>
#include <string>
#include <system_error>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

#include "blr/io/record.hpp"

namespace blr::detail {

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
    const auto step = std::min<std::uint64_t>(missing, std::max(first_step, record.size()));
    missing -= step;
    if (!append_from(in, step + (missing == 0 ? checksum_size : 0), record)) break;
  }
  return record;
}

inline std::error_code last_error() { return {errno, std::generic_category()}; }

inline Bytes read_record(const std::filesystem::path& path) {
  if (path.string().starts_with(std::string(signature.begin(), signature.end()))) {
    refuse("load", Status::io_failure,
           "a string is taken as a path, but this one holds saved bytes",
           "pass std::as_bytes(std::span(text))");
  }
  if (std::error_code ignored; is_directory(path, ignored)) {
    refuse("load", Status::io_failure, path.string() + " cannot be opened", "it is a folder");
  }
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    const std::string cause = last_error().message();
    refuse("load", Status::io_failure, path.string() + " cannot be opened", cause);
  }
  return read_record(in);
}

inline void write_record(std::ostream& out, ByteSpan record) {
  try {
    out.write(reinterpret_cast<const char*>(record.data()), std::ssize(record)).flush();
  } catch (const std::ios_base::failure&) {  // The state of the stream says the same.
  }
  if (!out) refuse("save", Status::io_failure, "the output cannot be written", "the stream failed");
}

/// A new file beside a target, which is removed unless it takes the target's place.
class Replacement {
 public:
  explicit Replacement(std::filesystem::path target) : target_(std::move(target)) {
    std::random_device random;
    path_ = target_.parent_path() /
            (".blr-" + std::to_string(random()) + "-" + std::to_string(random()) + ".tmp");
    file_.reset(std::fopen(path_.string().c_str(), "wbx"));
    check(file_ != nullptr);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    file_.reset();
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  void commit(ByteSpan contents) {
    const std::filesystem::file_status old = std::filesystem::status(target_);
    if (exists(old)) std::filesystem::permissions(path_, old.permissions());
    check(std::fwrite(contents.data(), 1, contents.size(), file_.get()) == contents.size());
    check(std::fflush(file_.get()) == 0);
    // Without this, a power cut could leave the new name on a file that is not yet written.
#if defined(_WIN32)
    check(_commit(_fileno(file_.get())) == 0);
#else
    check(fsync(fileno(file_.get())) == 0);
#endif
    check(std::fclose(file_.release()) == 0);
    std::filesystem::rename(path_, target_);
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  static void check(bool succeeded) {
    if (!succeeded) throw std::system_error(last_error());
  }

  std::filesystem::path target_;
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;
};

inline void write_record(const std::filesystem::path& path, ByteSpan record) {
  const std::string subject = path.string() + " cannot be written";
  try {
    // A link keeps pointing at the file, also at one that is yet to be made. A loop of links
    // throws.
    std::filesystem::path target = std::filesystem::weakly_canonical(path);
    while (is_symlink(target)) {
      target = weakly_canonical(target.parent_path() / read_symlink(target));
    }
    if (exists(target) && !is_regular_file(target)) {
      refuse("save", Status::io_failure, subject, "it is not a regular file, so use a stream");
    }
    Replacement(target).commit(record);
  } catch (const std::system_error& error) {
    refuse("save", Status::io_failure, subject, error.code().message());
  }
}

}  // namespace blr::detail
