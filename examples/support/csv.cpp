#include "support/csv.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "support/console.hpp"

namespace example {
namespace {

using Cells = std::vector<std::string>;

struct Header {
  char separator;
  Cells cells;
  std::vector<std::size_t> wanted;
};

// A line ends in LF, CR LF or CR.
std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines(1);
  for (char c = 0, previous = 0; file.get(c); previous = c) {
    if (c != '\r' && c != '\n') {
      lines.back() += c;
    } else if (c == '\r' || previous != '\r') {
      lines.emplace_back();
    }
  }
  if (!file.eof()) throw std::runtime_error("cannot read " + path);
  return lines;
}

Cells split(const std::string& line, char separator) {
  Cells cells(1);
  bool in_quotes = false;
  for (const char c : line) {
    if (c == '"') {
      in_quotes = !in_quotes;
    } else if (c == separator && !in_quotes) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) {
    cell.erase(cell.find_last_not_of(" \t") + 1);
    cell.erase(0, cell.find_first_not_of(" \t"));
  }
  return cells;
}

bool same_name(const std::string& a, const std::string& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  });
}

std::optional<Header> as_header(std::string line, const Cells& names) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  for (const char separator : {',', ';', '\t'}) {
    Header header{separator, split(line, separator), {}};
    const Cells& cells = header.cells;
    for (const std::string& name : names) {
      const auto matches = [&](const std::string& cell) { return same_name(cell, name); };
      if (std::count_if(cells.begin(), cells.end(), matches) != 1) break;
      const auto position = std::find_if(cells.begin(), cells.end(), matches) - cells.begin();
      header.wanted.push_back(static_cast<std::size_t>(position));
    }
    if (header.wanted.size() == names.size()) return header;
  }
  return std::nullopt;
}

void append_row(const std::string& line, const Header& header, const std::string& place,
                std::vector<double>& values) {
  const Cells cells = split(line, header.separator);
  const auto is_empty = [](const std::string& cell) { return cell.empty(); };
  if (std::all_of(cells.begin(), cells.end(), is_empty)) return;
  if (cells.size() != header.cells.size()) {
    throw std::runtime_error(place + ": the header has " + std::to_string(header.cells.size()) +
                             " cells, but this row has " + std::to_string(cells.size()));
  }
  for (const std::size_t column : header.wanted) {
    const auto value = to_number(cells[column]);
    if (!value) {
      throw std::runtime_error(place + ": " + header.cells[column] + " is \"" + cells[column] +
                               "\"; write a number such as 1234.5, or remove the row");
    }
    values.push_back(*value);
  }
}

}  // namespace

Eigen::MatrixXd read_csv(const std::string& path, const std::vector<std::string>& names) {
  std::optional<Header> header;
  std::vector<double> values;
  long number = 0;
  for (const std::string& line : read_lines(path)) {
    ++number;
    if (header) {
      append_row(line, *header, path + ":" + std::to_string(number), values);
    } else {
      header = as_header(line, names);
    }
  }
  if (values.empty()) {
    std::string message = path + ": expected UTF-8 rows under a header that has, once each,";
    for (const std::string& name : names) message.append(" \"").append(name).append("\"");
    throw std::runtime_error(message);
  }
  const auto columns = static_cast<Eigen::Index>(names.size());
  const auto rows = static_cast<Eigen::Index>(values.size()) / columns;
  return Eigen::MatrixXd::Map(values.data(), columns, rows).transpose();
}

}  // namespace example
