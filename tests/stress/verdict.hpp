#pragma once

// How an answer is judged, and the count of what was judged.

#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>

#include "blr/core/error.hpp"
#include "stress/problem.hpp"

namespace stress {

using blr::Status;

struct Census {
  long comparisons = 0;   ///< with QR, of answers in double
  long tight = 0;         ///< those that had to reach six digits
  long in_float = 0;      ///< the comparisons of answers in float
  Exact worst_ratio = 0;  ///< of an error to QR's
  long refusals = 0;      ///< of valid calls that have an answer, where QR fails too
  long limits = 0;        ///< refusals where QR is right, past a limit that the manual states
};
inline Census census;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.precision(17);
  (out << ... << parts);
  return out.str();
}

inline void demand(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

/// For what does not depend on the conditioning.
inline void compare(const char* what, Exact actual, Exact expected, Exact tolerance) {
  if (actual == expected || std::abs(actual - expected) <= tolerance) return;
  demand(false, text(what, " is ", actual, ", not ", expected, " within ", tolerance));
}

/// The call's error, or Status::ok. Its message goes to `message`.
inline Status outcome(const std::function<void()>& call, std::string* message = nullptr) {
  try {
    call();
  } catch (const blr::Error& error) {
    if (message) *message = error.what();
    return error.code();
  }
  return Status::ok;
}

}  // namespace stress
