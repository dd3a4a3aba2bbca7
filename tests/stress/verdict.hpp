#pragma once

// How an answer is judged, and the count of what was judged.
//
// The truth comes from the normal equations in 320 bits. The yardstick is the largest error of five
// runs of Householder QR, in different row orders and units, and in float once a float model has
// had a long batch. An answer passes within 100 times that, plus four roundings. However badly QR
// does, a variance must be within 10%, except after forget_along and past a condition number of
// 1 / ε. A refusal passes if QR keeps under a third of the digits, or if the manual states the
// limit; a refused removal, if 100 times QR's error would leave under six digits.
//
// Where the manual promises less than QR gives, the promise is the test:
//   removal, windows             QR of all the rows, and then a downdate
//   over 240 rows, from_moments  also the Gram route's 2e-11, or 1.5e-5 in float
//   a shorter first batch        also that route's 2.2e-13
//   the figures of a fit         also 1e-10
//   a wide model                 QR of rows rounded to 14 digits, or 16 - k beside a row 10ᵏ larger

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
