#include "table.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

#include "comparison.hpp"

namespace blr::bench {
namespace {

using Line = std::vector<std::string>;

struct Column {
  const char* title;
  bool is_number;
};

constexpr std::array<Column, 13> columns{{{"job", false},
                                          {"size", true},
                                          {"scalar", false},
                                          {"variant", false},
                                          {"blr", true},
                                          {"heap", true},
                                          {"of limit", true},
                                          {"best peer", false},
                                          {"peer", true},
                                          {"differs", true},
                                          {"ratio", true},
                                          {"target", true},
                                          {"verdict", false}}};

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string scientific(double value) {
  std::ostringstream text;
  text << std::scientific << std::setprecision(0) << value;
  return text.str();
}

/// Three digits and a unit; each unit is 1000 times the last.
std::string scaled(double value, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) {
    value /= 1000;
  }
  const int decimals = static_cast<int>(value < 99.95) + static_cast<int>(value < 9.995);
  return fixed(value, decimals) + units.at(unit);
}

std::string time_label(const Spec& spec, double seconds) {
  const double share = spec.per_row ? 1 / static_cast<double>(spec.size.rows) : 1;
  return scaled(1e9 * seconds * share, {" ns", " us", " ms", " s "});
}

Line variant_cells(const Spec& spec, const Entry& variant, const Hardware& hardware) {
  const double share = hardware.limit_seconds(spec) / variant.seconds;
  return {spec.job,
          size_label(spec),
          name_of(spec.precision),
          variant.name,
          time_label(spec, variant.seconds),
          variant.heap_bytes ? scaled(*variant.heap_bytes, {" B ", " kB", " MB", " GB"}) : "",
          share > 0 ? fixed(100 * share, 0) + "%" : ""};
}

class Table {
 public:
  void add(const Case& timed, const Entry& variant, const Hardware& hardware) {
    Line line = variant_cells(timed.spec, variant, hardware);
    const auto comparisons = compare(timed, variant);
    if (comparisons.empty()) {
      lines_.push_back(line);
    }
    for (const Comparison& comparison : comparisons) {
      Line& full = lines_.emplace_back(line);
      full.insert(
          full.end(),
          {comparison.peer, time_label(timed.spec, comparison.peer_seconds),
           timed.spec.tolerance == not_compared ? "" : scientific(comparison.distance),
           fixed(comparison.ratio, 2), comparison.target ? fixed(*comparison.target, 2) : "",
           judge(comparison), comparison.label});
    }
  }

  void print(std::ostream& out) const {
    Line titles;
    std::array<std::size_t, columns.size()> widths{};
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (const Line& line : lines_) {
        if (i < line.size()) {
          titles.resize(i + 1, columns.at(i).title);
          widths.at(i) = std::max({widths.at(i), line[i].size(), titles[i].size()});
        }
      }
    }
    print_line(out, titles, widths);
    for (const Line& line : lines_) {
      print_line(out, line, widths);
    }
    if (met_ + missed_ > 0) {
      out << '\n' << met_ << " of " << met_ + missed_ << " targets met.\n";
    }
    if (!answers_agree()) {
      out << "Comparisons in which the answers differ: " << disagreements_ << ".\n";
    }
  }

  void write_values(std::ostream& out) const {
    for (const Column& column : columns) out << column.title << '\t';
    out << "peer group\n";
    for (Line line : lines_) {
      line.resize(columns.size() + 1);
      for (const std::string& cell : line) out << cell << (&cell == &line.back() ? '\n' : '\t');
    }
  }

  [[nodiscard]] bool answers_agree() const { return disagreements_ == 0; }

 private:
  std::string judge(const Comparison& comparison) {
    disagreements_ += comparison.agrees ? 0 : 1;
    std::string verdict;
    if (comparison.target) {
      const bool met = comparison.meets_target();
      ++(met ? met_ : missed_);
      verdict = met ? "met" : "MISSED";
    }
    return comparison.agrees ? verdict : "ANSWERS DIFFER";
  }

  static void print_line(std::ostream& out, const Line& line,
                         const std::array<std::size_t, columns.size()>& widths) {
    std::string text;
    for (std::size_t i = 0; i < std::min(line.size(), columns.size()); ++i) {
      const std::string padding(widths.at(i) - line[i].size(), ' ');
      text += (columns.at(i).is_number ? padding + line[i] : line[i] + padding) + "  ";
    }
    out << text.erase(text.find_last_not_of(' ') + 1) << '\n';
  }

  std::vector<Line> lines_;
  int met_ = 0;
  int missed_ = 0;
  int disagreements_ = 0;
};

}  // namespace

std::string size_label(const Spec& spec) {
  return (spec.per_row ? "D=" : std::to_string(spec.size.rows) + "x") +
         std::to_string(spec.size.features);
}

bool print_table(std::ostream& out, std::ostream& values, const std::deque<Case>& cases,
                 const Hardware& hardware) {
  Table table;
  for (const Case& timed : cases) {
    for (const Entry& variant : timed.variants) {
      if (variant.timed()) {
        table.add(timed, variant, hardware);
      }
    }
  }
  table.print(out);
  table.write_values(values);
  return table.answers_agree();
}

}  // namespace blr::bench
