#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <streambuf>
#include <string>

#if __has_include(<sys/resource.h>)
#include <sys/resource.h>

#include <csignal>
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
