#include "support/console.hpp"

#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <limits>
#include <sstream>
#include <stdexcept>

namespace example {

void print(const std::string& label, const std::string& text) {
  constexpr int label_width = 40;
  std::cout << "  " << std::left << std::setw(label_width) << label + ":" << ' ' << text << '\n';
}

void print(const std::string& label, double value, int digits) {
  print(label, to_text(value, digits));
}

void print(const std::string& label, const Eigen::MatrixXd& values, int digits) {
  const char* between_rows = values.cols() == 1 ? ", " : " | ";
  std::string text;
  for (Eigen::Index row = 0; row < values.rows(); ++row) {
    if (row > 0) text += between_rows;
    for (Eigen::Index column = 0; column < values.cols(); ++column) {
      if (column > 0) text += ", ";
      text += to_text(values(row, column), digits);
    }
  }
  print(label, text);
}

std::string to_text(double value, int digits) {
  std::ostringstream text;
  text << std::setprecision(digits) << value + 0.0;  // the sum turns -0 into 0
  return text.str();
}

std::optional<double> to_number(const std::string& text) {
  std::istringstream stream(text);
  double value = 0;
  if (stream >> value && stream.eof()) return value;
  return std::nullopt;
}

std::string text_argument(int argc, char** argv, const std::string& name,
                          const std::string& fallback) {
  std::string text = argc > 1 ? argv[1] : fallback;
  if (argc > 2 || text == "--help" || text == "-h") {
    throw std::invalid_argument("the only argument is the " + name + " (default " + fallback + ")");
  }
  return text;
}

double number_argument(int argc, char** argv, const std::string& name, double fallback) {
  const std::string text =
      text_argument(argc, argv, name, to_text(fallback, std::numeric_limits<double>::digits10));
  if (const auto value = to_number(text)) return *value;
  throw std::invalid_argument("the " + name + " is \"" + text +
                              "\"; it must be a finite number, such as 0.25");
}

int fail(const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return EXIT_FAILURE;
}

}  // namespace example
