// Whatever its bytes, a record is either refused with a blr::Error, or gives an object that can be
// saved again and used. The checksums are repaired first, so that the parser sees every input.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "io/samples.hpp"

namespace {

using blr::detail::Bytes;

/// Runs a step that may be refused.
bool succeeds(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const blr::Error&) {
    return false;
  }
}

template <class Object>
void use(Object& object) {
  if constexpr (requires { object.predict(0.5); }) succeeds([&] { (void)object.predict(0.5); });
  if constexpr (requires { object.log_evidence(); }) succeeds([&] { (void)object.log_evidence(); });
  succeeds([&] { samples::feed(object, 30, 32); });
  if constexpr (requires { object.remove(0, 0); }) succeeds([&] { object.remove(0.5, 1); });
  if constexpr (requires { object.forget_along(0, 1); }) {
    succeeds([&] { object.forget_along(0.5, 0.5); });
  }
  if constexpr (requires { object.forget(1); }) object.forget(0.5);
}

struct Kind {
  Bytes sample;
  std::function<void(const Bytes&)> load;
  std::function<void(std::istream&)> read;
};

std::vector<Kind> make_kinds() {
  std::vector<Kind> kinds;
  samples::for_each([&]<class Object>(const char*, const Object& sample, const auto&... maps) {
    const auto load = [=](const Bytes& record) {
      std::optional<Object> object;
      if (!succeeds([&] { object.emplace(blr::load<Object>(record, maps...)); })) return;
      const Bytes saved = blr::to_bytes(*object);
      if (blr::to_bytes(blr::load<Object>(saved, maps...)) != saved) std::abort();
      use(*object);
    };
    const auto read = [=](std::istream& in) { (void)blr::load<Object>(in, maps...); };
    kinds.push_back({blr::to_bytes(sample), load, read});
  });
  return kinds;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using blr::detail::checksum_size;
  using blr::detail::header_size;
  static const std::vector<Kind> kinds = make_kinds();
  const auto input = std::as_bytes(std::span(data, size));
  Bytes record(input.begin(), input.end());
  record.resize(std::max(size, header_size + checksum_size));

  // The envelope, with whatever version and length it claims.
  blr::detail::write_checksum(std::span(record).first(header_size));
  std::istringstream in(std::string(reinterpret_cast<const char*>(record.data()), size));
  succeeds([&] { kinds.front().read(in); });

  // The body, as the kind of object that it starts most like.
  record.resize(record.size() - checksum_size);
  blr::detail::seal(record);
  const auto shared_start = [&](const Kind& kind) {
    const auto body = std::span(record).subspan(header_size);
    return std::ranges::mismatch(body, std::span(kind.sample).subspan(header_size)).in1 -
           body.begin();
  };
  std::ranges::max_element(kinds, {}, shared_start)->load(record);
  return 0;
}
