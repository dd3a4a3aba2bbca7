#pragma once

// Text for reports: names that stay on their line, numbers in a locale, and aligned columns.

#include <algorithm>
#include <cstddef>
#include <locale>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "blr/core/checks.hpp"

namespace blr::inline BLR_ABI::detail {

/// Writes control characters as \xNN, so that a name can neither break its line nor steer a
/// terminal. U+0080 to U+009F are controls too.
inline std::string printable(const std::string& name) {
  constexpr const char* digits = "0123456789abcdef";
  const auto byte_at = [&](std::size_t i) { return static_cast<unsigned char>(name[i]); };
  std::string text;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_high_control = byte_at(i) == 0xc2 && (byte_at(i + 1) & 0xe0) == 0x80;
    if (is_high_control) ++i;
    if (is_high_control || byte_at(i) < 0x20 || byte_at(i) == 0x7f) {
      text += {'\\', 'x', digits[byte_at(i) / 16], digits[byte_at(i) % 16]};
    } else {
      text += name[i];
    }
  }
  return text;
}

/// In UTF-8 code points.
inline std::size_t text_width(const std::string& text) {
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), [](char c) {
    return (static_cast<unsigned char>(c) & 0xc0) != 0x80;
  }));
}

inline std::string with_digits(long double value, int digits, const std::locale& locale) {
  std::ostringstream text;
  text.imbue(locale);
  text.precision(digits);
  text << value + 0;
  return text.str();
}

inline MaybeFault check_digits(int digits) {
  return check_count("the number of digits", digits, 1, 21);
}

struct TableLine {
  std::string name;
  std::vector<std::string> numbers;
  std::string remark{};
};

/// The names to the left, and the numbers to the right.
inline std::string align(const std::vector<TableLine>& lines) {
  std::size_t name_width = 0;
  std::vector<std::size_t> widths;
  for (const TableLine& line : lines) {
    name_width = std::max(name_width, text_width(line.name));
    widths.resize(std::max(widths.size(), line.numbers.size()));
    for (std::size_t j = 0; j < line.numbers.size(); ++j) {
      widths[j] = std::max(widths[j], line.numbers[j].size());
    }
  }
  std::string text;
  for (const TableLine& line : lines) {
    text += line.name + std::string(name_width - text_width(line.name), ' ');
    for (std::size_t j = 0; j < line.numbers.size(); ++j) {
      text += std::string(2 + widths[j] - line.numbers[j].size(), ' ') + line.numbers[j];
    }
    text += line.remark.empty() ? "\n" : "  " + line.remark + "\n";
  }
  return text;
}

/// Writes a report's `to_string` with the stream's precision and locale.
template <class Traits, Class Report>
std::basic_ostream<char, Traits>& print_report(std::basic_ostream<char, Traits>& out,
                                               const Report& report) {
  const auto digits = std::clamp<decltype(out.precision())>(out.precision(), 1, 21);
  return out << report.to_string(static_cast<int>(digits), out.getloc());
}

}  // namespace blr::detail
