#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <streambuf>
#include <string>

#if __has_include(<sys/resource.h>)
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#endif
#if defined(__linux__)
#include <sys/xattr.h>
#endif

#include "io/records.hpp"
#include "io/samples.hpp"
#include "support/refusal.hpp"

namespace {

namespace fs = std::filesystem;
using samples::CurveModel;

/// Like a pipe: it cannot seek, and gives a byte at a time. It takes no output.
class Trickle : public std::streambuf {
 public:
  explicit Trickle(std::string data) : data_(std::move(data)) {}

 protected:
  int_type underflow() override {
    if (next_ == data_.size()) return traits_type::eof();
    char* const byte = &data_[next_++];
    setg(byte, byte, byte + 1);
    return traits_type::to_int_type(*byte);
  }

 private:
  std::string data_;
  std::size_t next_ = 0;
};

struct ScratchFolder {
  fs::path path =
      fs::temp_directory_path() / ("blr-test-" + std::to_string(std::random_device()()));

  ScratchFolder() { fs::create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { fs::remove_all(path); }

  [[nodiscard]] auto entries() const { return std::distance(fs::directory_iterator(path), {}); }
};

CurveModel model_of(blr::Index rows) { return samples::fed(samples::empty_model(), rows); }

}  // namespace

TEST_CASE("Objects follow each other in a stream that cannot seek") {
  // It is read in several steps.
  const auto large = samples::fed(samples::CurveSummary(samples::Curve(-1, 1, 200)), 3);
  std::ostringstream out;
  blr::save(out, model_of(5));
  blr::save(out, large);
  out << "the end";

  Trickle pipe(out.str());
  std::istream in(&pipe);
  CHECK(blr::load<CurveModel>(in).count() == 5);
  CHECK((blr::to_bytes(blr::load<samples::CurveSummary>(in)) == blr::to_bytes(large)));
  std::string rest;
  std::getline(in, rest);
  CHECK(rest == "the end");
}

TEST_CASE("A stream that fails is an Error, whether or not it throws by itself") {
  for (const auto throws_on : {std::ios::goodbit, std::ios::failbit | std::ios::badbit}) {
    Trickle pipe("");
    std::iostream stream(&pipe);
    stream.exceptions(throws_on);
    CHECK_REFUSED(corrupt, "truncated", blr::load<CurveModel>(stream));
    CHECK_REFUSED(io_failure, "failed state", blr::load<CurveModel>(stream));
    stream.clear();
    CHECK_REFUSED(io_failure, "cannot be written", blr::save(stream, model_of(1)));
  }
}

TEST_CASE("A buffer takes an object at any alignment, or is left untouched") {
  const std::size_t size = blr::to_bytes(model_of(3)).size();
  std::vector<std::byte> buffer(size + 9);
  const std::span<std::byte> odd = std::span(buffer).subspan(1);
  CHECK_REFUSED(size_mismatch, "at least " + std::to_string(size),
                blr::save(odd.first(size - 1), model_of(3)));
  CHECK(std::ranges::count(buffer, std::byte{0}) == std::ssize(buffer));
  CHECK(blr::save(odd, model_of(3)) == size);
  CHECK(blr::load<const CurveModel>(odd).count() == 3);
}

TEST_CASE("Saving replaces a file in one step, and keeps its permissions and links") {
  const ScratchFolder folder;
  const fs::path file = folder.path / "model.blr";
  blr::save(file, model_of(1));
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(file, private_file);
  fs::create_symlink("model.blr", folder.path / "latest");

  std::ifstream early_reader(file, std::ios::binary);
  blr::save(folder.path / "latest", model_of(2));
  CHECK(blr::load<CurveModel>(early_reader).count() == 1);
  CHECK(blr::load<CurveModel>(file.string()).count() == 2);
  CHECK(fs::is_symlink(folder.path / "latest"));
  CHECK(fs::status(file).permissions() == private_file);
  CHECK(folder.entries() == 2);
}

TEST_CASE("A link to a file that is yet to be made is followed") {
  const ScratchFolder folder;
  fs::create_symlink("next", folder.path / "latest");
  fs::create_symlink("model.blr", folder.path / "next");
  blr::save(folder.path / "latest", model_of(2));
  CHECK(blr::load<CurveModel>(folder.path / "model.blr").count() == 2);
  CHECK(fs::is_symlink(folder.path / "latest"));

  fs::create_symlink("loop", folder.path / "loop");
  CHECK_REFUSED(io_failure, "cannot be written", blr::save(folder.path / "loop", model_of(1)));
  fs::create_symlink("missing/../knot", folder.path / "knot");
  CHECK_REFUSED(io_failure, "No such", blr::save(folder.path / "knot", model_of(1)));
  CHECK(folder.entries() == 5);
}

TEST_CASE("A read-only file is refused, also for root") {
  const ScratchFolder folder;
  const fs::path file = folder.path / "model.blr";
  blr::save(file, model_of(1));
  fs::permissions(file, fs::perms{0444});
  CHECK_REFUSED(io_failure, "read-only", blr::save(file, model_of(2)));
  CHECK(blr::load<CurveModel>(file).count() == 1);
  CHECK(folder.entries() == 1);
}

TEST_CASE("Another hard link keeps the old contents") {
  const ScratchFolder folder;
  blr::save(folder.path / "model.blr", model_of(1));
  fs::create_hard_link(folder.path / "model.blr", folder.path / "backup.blr");
  blr::save(folder.path / "model.blr", model_of(2));
  CHECK(blr::load<CurveModel>(folder.path / "model.blr").count() == 2);
  CHECK(blr::load<CurveModel>(folder.path / "backup.blr").count() == 1);
}

TEST_CASE("Any name that the system takes will do") {
  const ScratchFolder folder;
  const fs::path accented = folder.path / u8"Jos\u00e9 \u6a21";
  fs::create_directory(accented);
  const fs::path longest = accented / std::string(255, 'm');
  blr::save(longest, model_of(1));
  blr::save(longest, model_of(2));
  CHECK(blr::load<CurveModel>(longest).count() == 2);
  CHECK_REFUSED(io_failure, "Jos\xc3\xa9", blr::load<CurveModel>(accented / "none"));
  CHECK_REFUSED(io_failure, "too long", blr::save(accented / std::string(256, 'm'), model_of(1)));
  CHECK_REFUSED(io_failure, "null", blr::save(folder.path / std::string("a\0b", 3), model_of(1)));
  CHECK_REFUSED(io_failure, "empty", blr::save(fs::path(), model_of(1)));
  CHECK(folder.entries() == 1);
}

TEST_CASE("A path that cannot be used is named with the cause") {
  const ScratchFolder folder;
  const fs::path missing = folder.path / "no" / "model.blr";
  CHECK_REFUSED(io_failure, "model.blr cannot be written; No such",
                blr::save(missing, model_of(1)));
  CHECK_REFUSED(io_failure, "model.blr cannot be opened; No such", blr::load<CurveModel>(missing));
  CHECK_REFUSED(io_failure, "not a regular file", blr::save(folder.path, model_of(1)));
  CHECK_REFUSED(io_failure, "it is a folder", blr::load<CurveModel>(folder.path));
  std::ostringstream bytes;
  blr::save(bytes, model_of(1));
  CHECK_REFUSED(io_failure, "holds saved bytes", blr::load<CurveModel>(bytes.str()));
  CHECK(folder.entries() == 0);
}

#if __has_include(<sys/resource.h>)
namespace {

constexpr unsigned other_user = 54321;

struct stat stat_of(const fs::path& path) {
  struct stat result {};
  stat(path.c_str(), &result);
  return result;
}

/// While it lives, a test that runs as root has an ordinary user's rights.
struct OrdinaryUser {
  bool was_root = geteuid() == 0 && seteuid(other_user) == 0;

  OrdinaryUser() = default;
  OrdinaryUser(const OrdinaryUser&) = delete;
  OrdinaryUser& operator=(const OrdinaryUser&) = delete;
  ~OrdinaryUser() {
    if (was_root && seteuid(0) != 0) std::abort();
  }
};

}  // namespace

TEST_CASE("A new file follows the umask, and a temporary one is private until it is whole") {
  const ScratchFolder folder;
  const mode_t mask = umask(002);
  blr::save(folder.path / "model.blr", model_of(1));
  const blr::detail::TemporaryFile temporary(folder.path, true);
  umask(mask);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path)) {
    CHECK(entry.status().permissions() ==
          fs::perms(entry.path().extension() == ".tmp" ? 0200 : 0664));
  }
}

TEST_CASE("A file of another owner keeps its owner, group and mode, or is refused") {
  const ScratchFolder folder;
  const fs::path file = folder.path / "model.blr";
  blr::save(file, model_of(1));
  if (chown(file.c_str(), other_user + 1, other_user + 2) != 0) return;  // It takes root.
  for (const unsigned mode : {0600U, 0640U, 0666U}) {
    fs::permissions(file, fs::perms(mode));
    blr::save(file, model_of(2));
    CHECK(stat_of(file).st_uid == other_user + 1);
    CHECK(stat_of(file).st_gid == other_user + 2);
    CHECK(fs::status(file).permissions() == fs::perms(mode));
  }

  fs::permissions(folder.path, fs::perms::all);
  {
    const OrdinaryUser user;
    CHECK_REFUSED(io_failure, "owner and group", blr::save(file, model_of(3)));
  }
  fs::permissions(file, fs::perms{0644});
  {
    const OrdinaryUser user;
    CHECK_REFUSED(io_failure, "read-only", blr::save(file, model_of(3)));
  }
  CHECK(blr::load<CurveModel>(file).count() == 2);
  CHECK(folder.entries() == 1);

  // The user's own file, whose foreign group has no more rights than anyone.
  REQUIRE(chown(file.c_str(), other_user, other_user + 2) == 0);
  const OrdinaryUser user;
  CHECK_NOTHROW(blr::save(file, model_of(3)));
}

TEST_CASE("A folder that cannot be written, and a FIFO, are refused") {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder.path / "pipe").c_str(), 0600) == 0);
  CHECK_REFUSED(io_failure, "not a regular file", blr::save(folder.path / "pipe", model_of(1)));
  CHECK(fs::is_fifo(folder.path / "pipe"));

  fs::permissions(folder.path, fs::perms{0555});
  if (const OrdinaryUser user; geteuid() != 0) {
    CHECK_REFUSED(io_failure, "Permission denied", blr::save(folder.path / "new", model_of(1)));
  }
  fs::permissions(folder.path, fs::perms::owner_all);
}

#if defined(__linux__)
TEST_CASE("A file keeps its access control list") {
  using records::integer;
  const ScratchFolder folder;
  const fs::path file = folder.path / "model.blr";
  blr::save(file, model_of(1));
  const auto entry = [](int tag, int rights, std::int64_t id = -1) {
    return integer(tag, 2) + integer(rights, 2) + integer(id, 4);
  };
  // The owner and one other user may read and write. The group may not, though the mode says so.
  const std::string list = integer(2, 4) + entry(1, 6) + entry(2, 6, other_user) + entry(4, 0) +
                           entry(16, 6) + entry(32, 0);
  constexpr const char* name = "system.posix_acl_access";
  if (setxattr(file.c_str(), name, list.data(), list.size(), 0) != 0) return;  // It has none.
  blr::save(file, model_of(2));
  std::string kept(list.size(), ' ');
  CHECK(getxattr(file.c_str(), name, kept.data(), kept.size()) == std::ssize(list));
  CHECK((kept == list));
}
#endif

TEST_CASE("A write that fails midway leaves the old file whole") {
  const ScratchFolder folder;
  const fs::path file = folder.path / "model.blr";
  blr::save(file, model_of(1));
  const std::string before = records::contents(file);

  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit tight{100, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &tight) == 0);
  // Nothing may be reported until the limit is lifted, since the report may go to a file.
  std::string message;
  try {
    blr::save(file, model_of(2));
  } catch (const blr::Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &limit);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  CHECK_THAT(message, Catch::Matchers::ContainsSubstring("cannot be written; File too large"));
  CHECK((records::contents(file) == before));
  CHECK(folder.entries() == 1);
}
#endif
