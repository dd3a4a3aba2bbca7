#pragma once

#include <span>

#include "blr/bench/suite.hpp"

namespace blr::bench {

/// Reads what Google Benchmark left of the command line. Throws std::invalid_argument.
Options parse_options(std::span<char* const> arguments);

void print_help();

}  // namespace blr::bench
