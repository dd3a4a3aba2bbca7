#pragma once

// The weights as a report shows them.
//
//   std::cout << blr::weight_table(fitted, {"intercept", "dose", "age"});

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <iosfwd>
#include <ranges>
#include <string>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/evidence/model_or_fit.hpp"
#include "blr/features/feature_map.hpp"

namespace blr {

template <Real Scalar>
struct WeightRow {
  std::string name;  ///< exactly as it was given
  Scalar mean;
  Scalar stddev;  ///< infinite for a Student-t with at most 2 degrees of freedom
  Interval<Scalar> interval;
};

namespace detail {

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

inline std::string with_digits(long double value, int digits) {
  std::array<char, 40> text{};
  const int length = std::snprintf(text.data(), text.size(), "%.*Lg", digits, value + 0);
  return {text.data(), static_cast<std::size_t>(length)};
}

using TableLine = std::array<std::string, 5>;

/// The first column to the left, and the others to the right.
inline std::string align(const std::vector<TableLine>& lines) {
  std::array<std::size_t, std::tuple_size_v<TableLine>> widths{};
  for (const TableLine& line : lines) {
    for (std::size_t j = 0; j < widths.size(); ++j) {
      widths[j] = std::max(widths[j], text_width(line[j]));
    }
  }
  std::string text;
  for (const TableLine& line : lines) {
    text += line[0] + std::string(widths[0] - text_width(line[0]), ' ');
    for (std::size_t j = 1; j < widths.size(); ++j) {
      text += std::string(2 + widths[j] - line[j].size(), ' ') + line[j];
    }
    text += '\n';
  }
  return text;
}

template <class Distribution>
concept HasMarginals = requires(const Distribution& weights) {
  weights.marginal(0);
  weights.interval(0.5).lower(0);
};

template <class Names>
concept NameRange =
    std::ranges::random_access_range<const Names> && std::ranges::sized_range<const Names> &&
    std::constructible_from<std::string, std::ranges::range_reference_t<const Names>>;

}  // namespace detail

template <Real Scalar>
struct WeightTable {
  std::vector<WeightRow<Scalar>> rows;
  double probability;  ///< of each central interval

  /// A heading and a line for each weight, with 1 to 21 significant digits.
  [[nodiscard]] std::string to_string(int digits = 6) const {
    using detail::with_digits;
    detail::require("WeightTable::to_string",
                    detail::check_count("the number of digits", digits, 1, 21));
    std::vector<detail::TableLine> lines{{"name", "mean", "sd",
                                          with_digits(50 * (1 - probability), 8) + "%",
                                          with_digits(50 * (1 + probability), 8) + "%"}};
    for (const WeightRow<Scalar>& row : rows) {
      lines.push_back({detail::printable(row.name), with_digits(row.mean, digits),
                       with_digits(row.stddev, digits), with_digits(row.interval.lower, digits),
                       with_digits(row.interval.upper, digits)});
    }
    return detail::align(lines);
  }

  /// With the stream's precision. A template, so that only a file that prints needs <ostream>.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const WeightTable& table) {
    return out << table.to_string(
               static_cast<int>(std::clamp<decltype(out.precision())>(out.precision(), 1, 21)));
  }
};

/// Of `posterior()`, `original_weights(model)` or any joint distribution, in O(D³). The default
/// names are w0, w1 and so on. Errors: another number of names; a probability outside [0, 1].
template <detail::HasMarginals Distribution, detail::NameRange Names = std::vector<std::string>>
[[nodiscard]] auto weight_table(const Distribution& weights, const Names& names = {},
                                double probability = 0.95) {
  constexpr const char* function = "weight_table";
  detail::require(function, detail::check_probability(probability));
  if (!std::ranges::empty(names)) {
    detail::require(function,
                    detail::check_size("the number of names", std::ssize(names),
                                       "with the intercept's, it must equal the number of weights,",
                                       weights.size()));
  }
  const auto stddevs = weights.stddev();
  const auto [lower, upper] = weights.interval(probability);
  WeightTable<typename decltype(stddevs)::Scalar> table{{}, probability};
  for (Index j = 0; j < weights.size(); ++j) {
    table.rows.push_back({std::ranges::empty(names) ? "w" + std::to_string(j)
                                                    : std::string(std::ranges::begin(names)[j]),
                          weights.mean()(j),
                          stddevs(j),
                          {lower(j), upper(j)}});
  }
  return table;
}

/// Of a model's or a fit's posterior. An intercept's default name is "intercept".
template <ModelOrFit Candidate, detail::NameRange Names = std::vector<std::string>>
[[nodiscard]] auto weight_table(const Candidate& candidate, const Names& names = {},
                                double probability = 0.95) {
  const auto& model = detail::model_of(candidate);
  auto table = weight_table(model.posterior(), names, probability);
  if (std::ranges::empty(names) &&
      has_intercept<std::remove_cvref_t<decltype(model.feature_map())>>) {
    table.rows.front().name = "intercept";
  }
  return table;
}

/// With the default names.
template <class Source, std::floating_point Probability>
requires ModelOrFit<Source> || detail::HasMarginals<Source>
[[nodiscard]] auto weight_table(const Source& source, Probability probability) {
  return weight_table(source, {}, static_cast<double>(probability));
}

}  // namespace blr
