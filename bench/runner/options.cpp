#include "options.hpp"

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace blr::bench {
namespace {

// BLAS counts in int, and a model has at most 32,768 features.
constexpr Index max_rows = 1'000'000'000;
constexpr Index max_features = 32'768;

/// Always gives at least one part, and keeps empty ones.
std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text + separator);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(part);
  }
  return parts;
}

/// Read as a double, so that 1e6 is a count.
Index parse_count(const std::string& text, const std::string& what, Index limit) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end != '\0' || value != std::floor(value) || value < 1 ||
      value > static_cast<double>(limit)) {
    throw std::invalid_argument("the number of " + what + " is '" + text +
                                "', but must be a whole number from 1 to " + std::to_string(limit));
  }
  return static_cast<Index>(value);
}

Size parse_size(const std::string& text) {
  const auto parts = split(text, 'x');
  if (parts.size() != 2) {
    throw std::invalid_argument("the size is '" + text + "', but must look like 1e5x37");
  }
  return {parse_count(parts[0], "rows", max_rows), parse_count(parts[1], "features", max_features)};
}

}  // namespace

Options parse_options(std::span<char* const> arguments) {
  Options options;
  for (const std::string argument : arguments) {
    const auto values = split(argument.substr(argument.find('=') + 1), ',');
    if (argument.starts_with("--jobs=")) {
      options.jobs.insert(options.jobs.end(), values.begin(), values.end());
    } else if (argument.starts_with("--sizes=")) {
      for (const auto& value : values) {
        options.sizes.push_back(parse_size(value));
      }
    } else if (argument.starts_with("--features=")) {
      for (const auto& value : values) {
        options.features.push_back(parse_count(value, "features", max_features));
      }
    } else if (argument.starts_with("--results=")) {
      options.results_file = argument.substr(argument.find('=') + 1);
    } else if (argument == "--quick") {
      options.quick = true;
    } else {
      throw std::invalid_argument("unknown argument '" + argument + "'; see --help");
    }
  }
  return options;
}

void print_help() {
  std::cout << "--quick            smaller data and fewer passes\n"
               "--results=FILE     also write the table as tab-separated values\n"
               "--jobs=NAME,...    run only these jobs, such as update_batch\n"
               "--sizes=NxD,...    time the batch jobs at these shapes, such as 1e5x37,200x7\n"
               "--features=D,...   time the single-row jobs at these feature counts\n"
               "--benchmark_filter=REGEX, --benchmark_list_tests, --benchmark_repetitions=N,\n"
               "--benchmark_min_time=SECONDS, --benchmark_out=FILE and the other flags of\n"
               "Google Benchmark work as usual.\n";
}

}  // namespace blr::bench
