#pragma once

// What `diagnose` returns, and its text.

#include <algorithm>
#include <cmath>
#include <locale>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "blr/diagnostics/table_text.hpp"

namespace blr::inline BLR_ABI {

/// What a model takes for granted, and residuals can contradict.
enum class Assumption {
  right_mean,         ///< the features can follow the mean of y
  independent_noise,  ///< a row's noise is unrelated to that of the row before
  even_noise,         ///< the noise has one variance, apart from the precision weights
  gaussian_noise,     ///< there are no outliers
  noise_level,        ///< a known noise variance is about right
};

struct Warning {
  Assumption assumption;
  std::string message;  ///< one sentence, which names the call that mends it
};

struct InfluentialRow {
  Index row;
  double cooks_distance;  ///< the squared move of the fit without it, over σ² for each parameter
  double leverage;        ///< the share of its own fitted value that its y supplies
  double residual;        ///< over its own standard deviation
};

/// The statistics of the residuals allow for the weights, the leverages and the fit's kind of
/// noise. They are 0 for an exact fit.
struct Diagnosis {
  Index count = 0;                    ///< of the rows whose weight is not 0
  double effective_parameters = 0;    ///< the sum of the leverages, with the intercept's
  double r_squared = 0;               ///< 1 for an exact fit
  double leave_one_out_error = 0;     ///< the root of the weighted mean square
  double leave_one_out_coverage = 0;  ///< the share of y inside their 95% intervals
  double lag_one_correlation = 0;     ///< in the order of the rows
  double excess_kurtosis = 0;         ///< 0 for Gaussian tails
  double spread_correlation = 0;      ///< of √|residual| with the fitted mean
  std::vector<InfluentialRow> influential_rows{};  ///< up to five, the most influential first
  std::vector<Warning> warnings{};                 ///< the most likely cause first

  [[nodiscard]] bool ok() const { return warnings.empty(); }

  [[nodiscard]] bool fails(Assumption assumption) const {
    return std::any_of(warnings.begin(), warnings.end(),
                       [&](const Warning& warning) { return warning.assumption == assumption; });
  }

  /// With 1 to 21 significant digits.
  [[nodiscard]] std::string to_string(int digits = 6,
                                      const std::locale& locale = std::locale::classic()) const {
    detail::require("Diagnosis::to_string", detail::check_digits(digits));
    const auto number = [&](double value) { return detail::with_digits(value, digits, locale); };
    std::string text = detail::align({{"rows", {std::to_string(count)}},
                                      {"effective parameters", {number(effective_parameters)}},
                                      {"R²", {number(r_squared)}},
                                      {"leave-one-out error", {number(leave_one_out_error)}},
                                      {"inside 95% intervals", {number(leave_one_out_coverage)}},
                                      {"lag-one correlation", {number(lag_one_correlation)}},
                                      {"excess kurtosis", {number(excess_kurtosis)}},
                                      {"spread against mean", {number(spread_correlation)}}});
    std::vector<detail::TableLine> lines{{"row", {"Cook's distance", "leverage", "residual"}}};
    for (const InfluentialRow& row : influential_rows) {
      lines.push_back({std::to_string(row.row),
                       {number(row.cooks_distance), number(row.leverage), number(row.residual)}});
    }
    if (!influential_rows.empty()) text.append("\n").append(detail::align(lines));
    text += ok() ? "\nNo assumption clearly fails.\n" : "\n";
    for (const Warning& warning : warnings) text.append(warning.message).append("\n");
    return text;
  }

  /// With the stream's precision and locale.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const Diagnosis& diagnosis) {
    return detail::print_report(out, diagnosis);
  }
};

namespace detail {

struct Finding {
  Assumption assumption;
  double size;                    ///< a correlation, or the ratio of the residuals to a known noise
  std::optional<Index> column{};  ///< of X, that a pattern follows; empty for the fitted mean
};

struct InputColumn {
  std::optional<Index> index;
  std::string name;
  bool has_smooth = false;
};

/// It never advises what the fit has done already. It holds no fraction, so that it reads the same
/// in every locale.
inline std::string sentence_for(const Finding& finding, const InputColumn& subject,
                                bool is_autocorrelated) {
  const std::string column = subject.index ? std::to_string(*subject.index) : "column";
  const std::string& along = subject.name;
  switch (finding.assumption) {
    case Assumption::right_mean:
      return "The residuals follow a curve along " + along +
             ", so the features miss part of the mean: " +
             (subject.has_smooth
                  ? "give term::smooth a larger size, or add an interaction with term::surface."
                  : "fit blr::Terms with term::smooth(" + column + ").");
    case Assumption::independent_noise:
      if (is_autocorrelated) {
        return "The residuals are correlated beyond what one correlation explains: average blocks "
               "of rows, or add a term::cyclic or a term::smooth of time.";
      }
      return std::string("Neighbouring rows have correlated residuals, so the intervals are too ") +
             (finding.size > 0 ? "narrow" : "wide") +
             ": fit with noise::autocorrelated(), or with term::random if the rows come in groups.";
    case Assumption::even_noise:
      return "The spread of the residuals changes with " + along +
             ", so the intervals are too narrow where it is large: pass precision_weight(w), with "
             "w "
             "the inverse of each row's noise variance.";
    case Assumption::gaussian_noise:
      return "The residuals have heavy tails, so a few rows can pull the fit: fit with "
             "noise::student_t().";
    case Assumption::noise_level:
      break;
  }
  return "The residuals are " +
         with_digits(std::round(100 * finding.size), 15, std::locale::classic()) +
         "% of the size that the known noise implies: correct noise::variance, or let fit estimate "
         "it by leaving it out.";
}

}  // namespace detail
}  // namespace blr
