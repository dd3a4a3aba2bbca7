#pragma once

// Saves and loads every model, summary and window. A loaded object resumes bit for bit.
//
//   blr::save("model.blr", model);
//   auto again = blr::load<decltype(model)>("model.blr");
//
// Time and memory follow the size of the object. docs/file_format.md gives the format.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <istream>
#include <ostream>
#include <span>
#include <type_traits>
#include <vector>

#include "blr/io/files.hpp"
#include "blr/io/formats.hpp"
#include "blr/io/saved_drifting.hpp"
#include "blr/io/saved_sparse.hpp"

namespace blr::inline BLR_ABI {

/// The bytes that `save` writes.
template <detail::Savable Object>
[[nodiscard]] std::vector<std::byte> to_bytes(const Object& object) {
  return detail::write_object(object);
}

/// Writes to the start of `buffer`, and returns the number of bytes. Errors: too small a buffer,
/// which is then untouched.
template <detail::Savable Object>
std::size_t save(std::span<std::byte> buffer, const Object& object) {
  const std::vector<std::byte> bytes = to_bytes(object);
  if (buffer.size() < bytes.size()) {
    detail::raise("save",
                  {Status::size_mismatch, "the size of the buffer", detail::reported(buffer.size()),
                   "it must be at least", detail::reported(bytes.size())});
  }
  std::ranges::copy(bytes, buffer.begin());
  return bytes.size();
}

/// Writes to a binary stream, and flushes it. Errors: the stream fails.
template <detail::Savable Object>
void save(std::ostream& out, const Object& object) {
  detail::write_record(out, to_bytes(object));
}

/// Replaces the file in one step: at every moment it is the old one or the new one, whole. Errors:
/// any failure to write, which leaves the old file.
template <detail::Savable Object>
void save(const std::filesystem::path& path, const Object& object) {
  detail::write_record(path, to_bytes(object));
}

/// The object that `bytes` start with. Built-in maps are rebuilt. Pass each map of your own, or the
/// whole map that holds them; it is checked against what was saved of it. Errors: `corrupt` for
/// bytes that are truncated, damaged or impossible; `type_mismatch` for another class, scalar,
/// noise or map; `unsupported` for a newer format.
template <class Object, FeatureMap... Maps>
requires detail::Savable<std::remove_cv_t<Object>>
[[nodiscard]] std::remove_cv_t<Object> load(std::span<const std::byte> bytes, const Maps&... maps) {
  return detail::read_object<std::remove_cv_t<Object>>(bytes, maps...);
}

/// The next object in a binary stream, which is left just after it and need not be able to seek.
template <class Object, FeatureMap... Maps>
requires detail::Savable<std::remove_cv_t<Object>>
[[nodiscard]] std::remove_cv_t<Object> load(std::istream& in, const Maps&... maps) {
  return load<Object>(detail::read_record(in), maps...);
}

/// The first object in a file.
template <class Object, FeatureMap... Maps>
requires detail::Savable<std::remove_cv_t<Object>>
[[nodiscard]] std::remove_cv_t<Object> load(const std::filesystem::path& path,
                                            const Maps&... maps) {
  return load<Object>(detail::read_record(path), maps...);
}

}  // namespace blr
