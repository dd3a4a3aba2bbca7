#pragma once

#include <deque>
#include <ostream>
#include <string>

#include "blr/bench/case.hpp"
#include "hardware.hpp"

namespace blr::bench {

/// Prints a line for each timed variant and each group of its peers, then a count of the targets
/// met. `values` gets the same cells between tabs. Returns false if any answers differ.
bool print_table(std::ostream& out, std::ostream& values, const std::deque<Case>& cases,
                 const Hardware& hardware);

/// Such as "1000000x8", or "D=8" where times are per row.
std::string size_label(const Spec& spec);

}  // namespace blr::bench
