#pragma once

// Atomic replacement of a file: write a temporary file beside it, flush that, and rename it.

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif
#if defined(__linux__)
#include <sys/xattr.h>
#endif

#include "blr/io/record.hpp"

namespace blr::inline BLR_ABI::detail {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

inline void require_call(bool succeeded) {
  if (!succeeded) throw std::system_error(last_error());
}

#if defined(_WIN32)

inline int create_file(const std::filesystem::path& path, bool /*is_private*/) {
  return _wopen(path.c_str(), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}
inline std::ptrdiff_t write_some(int file, ByteSpan bytes) {
  return _write(file, bytes.data(), static_cast<unsigned>(bytes.size()));
}
inline int flush_file(int file) { return _commit(file); }
inline int close_file(int file) { return _close(file); }
inline bool may_write(const std::filesystem::path& path) { return _waccess(path.c_str(), 2) == 0; }

/// A new file inherits the access list of its folder.
inline void copy_access(const std::filesystem::path& /*from*/, int /*file*/) {}

#else

inline int create_file(const std::filesystem::path& path, bool is_private) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0200 : 0666);
}
inline std::ptrdiff_t write_some(int file, ByteSpan bytes) {
  return write(file, bytes.data(), bytes.size());
}
inline int flush_file(int file) { return fsync(file); }
inline int close_file(int file) { return close(file); }
inline bool may_write(const std::filesystem::path& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0 || errno != EACCES;
}

/// With an access control list, the group's bits are its mask, so the mode alone could be wider.
inline void copy_access_list([[maybe_unused]] const std::filesystem::path& from,
                             [[maybe_unused]] int file) {
#if defined(__linux__)
  constexpr const char* name = "system.posix_acl_access";
  std::vector<char> list(std::size_t{1} << 16);  // The kernel's limit for an attribute.
  const ssize_t size = getxattr(from.c_str(), name, list.data(), list.size());
  if (size > 0) {
    require_call(fsetxattr(file, name, list.data(), static_cast<std::size_t>(size), 0) == 0);
  } else {
    fremovexattr(file, name);  // The folder may have handed one down.
  }
#endif
}

/// Gives `file` the owner, group and mode of `from`. The mode comes last, so that it never applies
/// to the wrong people. Calls that would change nothing are left out: some file systems lack them.
inline void copy_access(const std::filesystem::path& from, int file) {
  struct stat old {};
  struct stat fresh {};
  require_call(stat(from.c_str(), &old) == 0 && fstat(file, &fresh) == 0);
  const bool same_owner = old.st_uid == fresh.st_uid;
  const bool group_matters = ((old.st_mode >> 3) & 7) != (old.st_mode & 7);
  if ((!same_owner || old.st_gid != fresh.st_gid) && fchown(file, old.st_uid, old.st_gid) != 0 &&
      (!same_owner || group_matters)) {
    throw std::runtime_error(
        "this user cannot give a new file its owner and group, so remove it or save to a stream");
  }
  copy_access_list(from, file);
  require_call(old.st_mode == fresh.st_mode || fchmod(file, old.st_mode & 07777) == 0);
}

#endif

/// A new file in a folder, which is removed unless it is renamed.
class TemporaryFile {
 public:
  TemporaryFile(const std::filesystem::path& folder, bool is_private)
      : path_(folder / random_name()), file_(create_file(path_, is_private)) {
    require_call(file_ >= 0);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (file_ >= 0) close_file(file_);
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  [[nodiscard]] int descriptor() const { return file_; }

  void append(ByteSpan bytes) const {
    constexpr std::size_t most = 1 << 30;
    while (!bytes.empty()) {
      const std::ptrdiff_t written = write_some(file_, bytes.first(std::min(bytes.size(), most)));
      require_call(written > 0 || (written < 0 && errno == EINTR));
      if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
  }

  void rename(const std::filesystem::path& target) {
    // Without the flush, a power cut could leave the new name on a file that is not yet written.
    require_call(flush_file(file_) == 0);
    require_call(close_file(std::exchange(file_, -1)) == 0);
    std::filesystem::rename(path_, target);
  }

 private:
  static std::string random_name() {
    std::random_device random;
    return ".blr-" + std::to_string(random()) + "-" + std::to_string(random()) + ".tmp";
  }

  std::filesystem::path path_;
  int file_;
};

/// Where a chain of symbolic links ends, which need not exist. Any ".." is left for the system to
/// resolve: to cancel it against a folder's name would lead somewhere else.
inline std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int most_links = 40;
  for (int links = 0; is_symlink(path); ++links) {
    if (links == most_links) {
      throw std::system_error(std::make_error_code(std::errc::too_many_symbolic_link_levels));
    }
    path = path.parent_path() / read_symlink(path);
  }
  return path;
}

/// Throws a std::system_error, or a std::runtime_error that gives the cause.
inline void replace_file(const std::filesystem::path& path, ByteSpan contents) {
  using std::filesystem::perms;
  const std::filesystem::file_status old = status(path);
  const std::filesystem::path target = follow_links(path);
  if (exists(old)) {
    // A link in /proc may lead to a file that has no name.
    if (!is_regular_file(old) || !exists(target)) {
      throw std::runtime_error("it is not a regular file, so use a stream");
    }
    // A rename asks only the folder. The mode holds for root too, as it states the owner's wish.
    constexpr perms any_write = perms::owner_write | perms::group_write | perms::others_write;
    if ((old.permissions() & any_write) == perms::none || !may_write(target)) {
      throw std::runtime_error("it is read-only, so make it writable or remove it");
    }
  }
  TemporaryFile file(target.parent_path(), exists(old));
  file.append(contents);
  if (exists(old)) copy_access(target, file.descriptor());
  file.rename(target);
}

}  // namespace blr::detail
