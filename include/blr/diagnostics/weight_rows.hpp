#pragma once

// What `weight_table` returns, and its text.

#include <concepts>
#include <locale>
#include <optional>
#include <ostream>
#include <ranges>
#include <string>
#include <vector>

#include "blr/diagnostics/table_text.hpp"
#include "blr/distributions/interval.hpp"
#include "blr/distributions/normal.hpp"
#include "blr/distributions/student_t.hpp"
#include "blr/tuning/fit_result.hpp"

namespace blr::inline BLR_ABI {

template <Real Scalar>
struct WeightRow {
  std::string name;  ///< exactly as it was given
  Scalar mean;
  Scalar stddev;  ///< infinite for a Student-t with at most 2 degrees of freedom
  Interval<Scalar> interval;
  bool pruned = false;  ///< by `fit_ard`
  Scalar probability_positive = 0;
};

/// A term that stands in place of its weights.
template <Real Scalar>
struct TermRow {
  std::string name;
  Index weights;
  Scalar effective_parameters;
  std::vector<Scalar> variances;  ///< none if its prior is flat; two for a surface or a random line
};

template <Real Scalar>
struct WeightTable {
  std::vector<WeightRow<Scalar>> rows;
  double probability;                    ///< of each central interval
  std::vector<TermRow<Scalar>> terms{};  ///< of a fit on Terms
  std::optional<FitStatus> status{};     ///< of a fit

  /// A heading and a line for each weight, then the terms and the status, with 1 to 21 significant
  /// digits.
  [[nodiscard]] std::string to_string(int digits = 6,
                                      const std::locale& locale = std::locale::classic()) const {
    detail::require("WeightTable::to_string", detail::check_digits(digits));
    const auto percent = [&](double share) { return detail::with_digits(share, 8, locale) + "%"; };
    const auto number = [&](Scalar value) { return detail::with_digits(value, digits, locale); };
    std::vector<detail::TableLine> lines{{"name",
                                          {"mean", "sd", percent(50 * (1 - probability)),
                                           percent(50 * (1 + probability)), "P(>0)"}}};
    for (const WeightRow<Scalar>& row : rows) {
      lines.push_back({detail::printable(row.name),
                       {number(row.mean), number(row.stddev), number(row.interval.lower),
                        number(row.interval.upper), number(row.probability_positive)},
                       row.pruned ? "pruned" : ""});
    }
    std::string text = detail::align(lines);
    lines = {{"term", {"weights", "effective", "variance"}}};
    for (const TermRow<Scalar>& term : terms) {
      lines.push_back({detail::printable(term.name),
                       {std::to_string(term.weights), number(term.effective_parameters)}});
      for (const Scalar variance : term.variances) lines.back().numbers.push_back(number(variance));
    }
    if (!terms.empty()) text.append("\n").append(detail::align(lines));
    if (status) text.append("status: ").append(blr::to_string(*status)).append("\n");
    return text;
  }

  /// With the stream's precision and locale.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const WeightTable& table) {
    return detail::print_report(out, table);
  }
};

namespace detail {

template <class Names>
concept NameRange =
    std::ranges::random_access_range<const Names> && std::ranges::sized_range<const Names> &&
    std::constructible_from<std::string, std::ranges::range_reference_t<const Names>>;

template <NameRange Names>
void check_table_arguments(const Names& names, Index size, double probability) {
  require("weight_table", check_probability(probability));
  if (std::ranges::empty(names)) return;
  require("weight_table",
          check_size("the number of names", std::ssize(names),
                     "with the intercept's, it must equal the number of weights,", size));
}

template <Real T, Class Distribution>
auto shape_of(const Distribution& weights) {
  if constexpr (requires { weights.degrees_of_freedom(); }) {
    return StudentShape<T>(weights.degrees_of_freedom());
  } else {
    return NormalShape<T>{};
  }
}

template <Real Scalar, Shape S>
Scalar probability_positive(Scalar mean, typename S::Scalar scale, const S& shape) {
  if (scale == 0) return mean > 0 ? 1 : 0;
  return static_cast<Scalar>(shape.cdf(mean / scale));
}

}  // namespace detail
}  // namespace blr
