#pragma once

#include <Eigen/Core>
#include <exception>
#include <optional>
#include <string>

namespace example {

/// Prints "label: value", with the values in one column. A matrix has '|' between its rows.
void print(const std::string& label, const std::string& text);
void print(const std::string& label, double value, int digits = 10);
void print(const std::string& label, const Eigen::MatrixXd& values, int digits = 10);

/// The value to so many significant digits, with no trailing zeros.
std::string to_text(double value, int digits = 10);

/// The number, if the whole text is one and it is finite.
std::optional<double> to_number(const std::string& text);

/// The program's one optional argument. More arguments, or --help, are an error that gives the
/// usage.
std::string text_argument(int argc, char** argv, const std::string& name,
                          const std::string& fallback);
double number_argument(int argc, char** argv, const std::string& name, double fallback);

/// Prints the error and returns the exit status for it.
int fail(const std::exception& error);

}  // namespace example
