#pragma once

// Writer and Reader have the same operations, so one description of a type serves both.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/io/encoding.hpp"
#include "blr/io/record.hpp"

namespace blr::inline BLR_ABI::detail {

template <class T>
concept Discrete = (std::integral<T> && !std::same_as<T, bool>) || std::is_enum_v<T>;

/// Raises the fault as `corrupt`, with a preface to its message.
[[noreturn]] BLR_COLD inline void refuse_state(const char* function, const char* preface,
                                               Fault fault) {
  const std::string subject = preface + std::string(fault.subject);
  fault.status = Status::corrupt;
  fault.subject = subject.c_str();
  raise(function, fault);
}

/// `rule` is a predicate of the subject, so it starts with a space.
inline MaybeFault check_that(bool holds, const char* subject, const char* rule) {
  if (holds) return std::nullopt;
  return Fault{Status::corrupt, subject, std::nullopt, rule};
}

class Writer {
 public:
  static constexpr bool is_reading = false;

  [[nodiscard]] static constexpr std::uint32_t version() { return file_format_version; }

  /// An object that could not be loaded is not saved either.
  static void require(const MaybeFault& fault) {
    if (fault) refuse_state("save", "the object's state is impossible: ", *fault);
  }

  /// Announces this many numbers.
  template <Real T>
  void expect(Index count) {
    // The slack is for the short fields that follow, and spares them a copy of the whole.
    const std::size_t needed = bytes_.size() + static_cast<std::size_t>(count) * encoded_size<T>;
    bytes_.reserve(needed + needed / 8);
  }

  template <Number T>
  void numbers(const T* values, Index count) {
    const std::size_t start = bytes_.size();
    bytes_.resize(start + static_cast<std::size_t>(count) * encoded_size<T>);
    std::byte* to = bytes_.data() + start;
    for (Index i = 0; i < count; ++i, to += encoded_size<T>) encode(values[i], to);
  }

  void field(Real auto value) { numbers(&value, 1); }
  void field(Discrete auto value) {
    const auto wide = static_cast<std::int64_t>(value);
    numbers(&wide, 1);
  }
  void field(std::same_as<bool> auto value) { bytes_.push_back(std::byte{value}); }
  void field(const std::string& text) {
    field(text.size());
    numbers(text.data(), std::ssize(text));
  }
  template <std::copyable T>
  void field(const std::vector<T>& values) {
    field(values.size());
    for (const T& value : values) field(value);
  }
  template <Real T, int Columns>
  void field(const Eigen::Matrix<T, Dynamic, Columns, Eigen::ColMajor>& values) {
    field(values.rows());
    if constexpr (Columns == Dynamic) field(values.cols());
    numbers(values.data(), values.size());
  }

  void fields(const auto&... values) { (field(values), ...); }

  /// Names a part of the type.
  void label(const char* /*subject*/, const std::string& name) { field(name); }

  [[nodiscard]] Bytes finish() && {
    seal(bytes_);
    return std::move(bytes_);
  }

 private:
  Bytes bytes_ = Bytes(header_size);
};

/// Nothing is allocated for a count until the input is known to hold that many values.
class Reader {
 public:
  static constexpr bool is_reading = true;

  explicit Reader(ByteSpan record)
      : rest_(body_of(record)), version_(decode<std::uint32_t>(&record[version_offset])) {}

  [[nodiscard]] std::uint32_t version() const { return version_; }

  static void require(const MaybeFault& fault) {
    if (fault) refuse_state("load", "the saved state is impossible: ", *fault);
  }

  template <Number T>
  void expect(Index count, Index times = 1) const {
    const auto room = static_cast<Index>(rest_.size() / encoded_size<T>);
    if (count >= 0 && times >= 0 && (times == 0 || count <= room / times)) return;
    raise("load", {Status::corrupt, "the number of values that the saved object claims",
                   reported(count) * reported(times), "the rest of it holds", reported(room)});
  }

  template <Number T>
  void numbers(T* values, Index count) {
    expect<T>(count);
    const std::byte* from = rest_.data();
    for (Index i = 0; i < count; ++i, from += encoded_size<T>) values[i] = decode<T>(from);
    rest_ = rest_.subspan(static_cast<std::size_t>(count) * encoded_size<T>);
    if constexpr (std::same_as<T, long double>) {
      if (std::any_of(values, values + count, [](T value) { return std::isnan(value); })) {
        raise("load", {Status::corrupt, "a saved long double is not a number here", std::nullopt,
                       "it is NaN, or comes from a platform whose long double has more digits"});
      }
    }
  }

  void field(Real auto& value) { numbers(&value, 1); }
  template <Discrete T>
  void field(T& value) {
    std::int64_t wide = 0;
    numbers(&wide, 1);
    value = static_cast<T>(wide);
    if (static_cast<std::int64_t>(value) != wide) {
      require(Fault{Status::corrupt, "an integer", reported(wide), "its type cannot hold it"});
    }
  }
  void field(bool& value) {
    unsigned char byte = 0;
    numbers(&byte, 1);
    require(check_count("a flag", byte, 0, 1));
    value = byte == 1;
  }
  void field(std::string& text) {
    text.resize(length<char>());
    numbers(text.data(), std::ssize(text));
  }
  template <std::copyable T>
  void field(std::vector<T>& values) {
    values.resize(length<std::int64_t>());  // No element is shorter.
    for (T& value : values) field(value);
  }
  template <Real T, int Columns>
  void field(Eigen::Matrix<T, Dynamic, Columns, Eigen::ColMajor>& values) {
    const auto rows = read<Index>();
    const Index columns = Columns == Dynamic ? read<Index>() : Columns;
    expect<T>(rows, columns);
    values.resize(rows, columns);
    numbers(values.data(), values.size());
  }

  void fields(auto&... values) { (field(values), ...); }

  template <std::default_initializable T>
  [[nodiscard]] T read() {
    T value{};
    field(value);
    return value;
  }

  void label(const char* subject, const std::string& name) {
    auto saved = read<std::string>();
    if (saved == name) return;
    saved.resize(std::min<std::size_t>(saved.size(), 80));
    std::ranges::replace_if(
        saved, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    refuse("load", Status::type_mismatch, std::string("the saved ") + subject + " is " + saved,
           "it must be the one asked for, " + name);
  }

  void finish() const {
    require(check_count("the number of bytes left over", std::ssize(rest_), 0, 0));
  }

 private:
  template <Number Element>
  std::size_t length() {
    const auto count = read<Index>();
    expect<Element>(count);
    return static_cast<std::size_t>(count);
  }

  ByteSpan rest_;
  std::uint32_t version_;
};

template <class T>
concept Archive = std::same_as<T, Writer> || std::same_as<T, Reader>;

}  // namespace blr::detail
