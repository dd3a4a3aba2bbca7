#pragma once

// The weights as a report shows them.
//
//   std::cout << blr::weight_table(fitted, {"intercept", "dose", "age"});

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <locale>
#include <ostream>
#include <ranges>
#include <sstream>
#include <string>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/features/feature_map.hpp"
#include "blr/tuning/effective_parameters.hpp"
#include "blr/tuning/model_or_fit.hpp"

namespace blr::inline BLR_ABI {

template <Real Scalar>
struct WeightRow {
  std::string name;  ///< exactly as it was given
  Scalar mean;
  Scalar stddev;  ///< infinite for a Student-t with at most 2 degrees of freedom
  Interval<Scalar> interval;
  bool pruned = false;  ///< by `fit_ard`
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

inline std::string with_digits(long double value, int digits, const std::locale& locale) {
  std::ostringstream text;
  text.imbue(locale);
  text.precision(digits);
  text << value + 0;
  return text.str();
}

struct TableLine {
  std::string name;
  std::array<std::string, 4> numbers;
  bool pruned = false;
};

/// The names to the left, and the numbers to the right.
inline std::string align(const std::vector<TableLine>& lines) {
  std::size_t name_width = 0;
  std::array<std::size_t, 4> widths{};
  for (const TableLine& line : lines) {
    name_width = std::max(name_width, text_width(line.name));
    for (std::size_t j = 0; j < widths.size(); ++j) {
      widths[j] = std::max(widths[j], line.numbers[j].size());
    }
  }
  std::string text;
  for (const TableLine& line : lines) {
    text += line.name + std::string(name_width - text_width(line.name), ' ');
    for (std::size_t j = 0; j < widths.size(); ++j) {
      text += std::string(2 + widths[j] - line.numbers[j].size(), ' ') + line.numbers[j];
    }
    text += line.pruned ? "  pruned\n" : "\n";
  }
  return text;
}

/// Sets a row's mean, and multiplies its standard deviation and its interval's width.
template <Real Scalar, Real T>
void widen(WeightRow<Scalar>& row, T mean, T factor) {
  const T reach = factor * (T{row.interval.upper} - T{row.interval.lower}) / 2;
  row.mean = static_cast<Scalar>(mean);
  row.stddev = static_cast<Scalar>(factor * row.stddev);
  row.interval = {static_cast<Scalar>(mean - reach), static_cast<Scalar>(mean + reach)};
}

/// Corrects for selection bias: a prior variance that was tuned for one slope overstates what is
/// known of it. So each slope is estimated given the others, with its own prior variance a thousand
/// times as large. That is nearly flat where the data determine the slope, and proper where they do
/// not. The intercept is the mean of y less the slopes times their features' means, so it inherits
/// their variance.
template <Real Scalar, IsFit Result>
void allow_for_selection(std::vector<WeightRow<Scalar>>& rows, const Result& fitted, Index first) {
  using T = Wide<Scalar>;
  const auto factor = state_of(fitted.model).factor().triangle();
  const Vector<T> shares = determined_shares<T>(state_of(fitted.model).prior_factor(), factor);
  const Vector<T> scales = fitted.model.posterior().scale().template cast<T>();
  T inherited = 0;
  for (Index j = first; j < shares.size(); ++j) {
    WeightRow<Scalar>& row = rows[static_cast<std::size_t>(j)];
    const T growth = 1 / (shares(j) + (1 - shares(j)) / 1000);
    if (first == 1 && scales(0) > 0) {
      const T lever = factor.row(0)[j] / scales(0);
      inherited += (growth - 1) * (Eigen::numext::abs2(lever * scales(j)) +
                                   (growth - 1) * Eigen::numext::abs2(lever * row.mean));
    }
    widen(row, growth * row.mean, std::sqrt(growth));
    row.pruned = !std::binary_search(fitted.kept.begin(), fitted.kept.end(), j);
  }
  if (first == 1) widen(rows.front(), T{rows.front().mean}, std::sqrt(1 + inherited));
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
  [[nodiscard]] std::string to_string(int digits = 6,
                                      const std::locale& locale = std::locale::classic()) const {
    detail::require("WeightTable::to_string",
                    detail::check_count("the number of digits", digits, 1, 21));
    const auto percent = [&](double share) { return detail::with_digits(share, 8, locale) + "%"; };
    const auto number = [&](Scalar value) { return detail::with_digits(value, digits, locale); };
    std::vector<detail::TableLine> lines{
        {"name", {"mean", "sd", percent(50 * (1 - probability)), percent(50 * (1 + probability))}}};
    for (const WeightRow<Scalar>& row : rows) {
      lines.push_back({detail::printable(row.name),
                       {number(row.mean), number(row.stddev), number(row.interval.lower),
                        number(row.interval.upper)},
                       row.pruned});
    }
    return detail::align(lines);
  }

  /// With the stream's precision and locale.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const WeightTable& table) {
    const auto digits = std::clamp<decltype(out.precision())>(out.precision(), 1, 21);
    return out << table.to_string(static_cast<int>(digits), out.getloc());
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

/// Of a model's or a fit's posterior. An intercept's default name is "intercept". The table of an
/// ArdFit marks the pruned weights, and its estimates and intervals allow for the selection.
/// Several targets follow one another, with names such as "y1:intercept".
template <ModelOrFit Candidate, detail::NameRange Names = std::vector<std::string>>
[[nodiscard]] auto weight_table(const Candidate& candidate, const Names& names = {},
                                double probability = 0.95) {
  const auto& model = detail::model_of(candidate);
  constexpr Index first = detail::intercepts<std::remove_cvref_t<decltype(model.feature_map())>>;
  const auto table_of = [&](const auto& posterior) {
    auto table = weight_table(posterior, names, probability);
    if (std::ranges::empty(names) && first == 1) table.rows.front().name = "intercept";
    return table;
  };
  if constexpr (requires { model.targets(); }) {
    decltype(table_of(model.output(0).posterior())) table{{}, probability};
    for (Index k = 0; k < model.targets(); ++k) {
      for (auto& row : table_of(model.output(k).posterior()).rows) {
        row.name = std::string("y").append(std::to_string(k)).append(":").append(row.name);
        table.rows.push_back(std::move(row));
      }
    }
    return table;
  } else {
    auto table = table_of(model.posterior());
    if constexpr (requires { candidate.kept; }) {
      detail::allow_for_selection(table.rows, candidate, first);
    }
    return table;
  }
}

/// With the default names.
template <class Source, std::floating_point Probability>
requires ModelOrFit<Source> || detail::HasMarginals<Source>
[[nodiscard]] auto weight_table(const Source& source, Probability probability) {
  return weight_table(source, {}, static_cast<double>(probability));
}

}  // namespace blr
