#pragma once

#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>

#include "blr/core/types.hpp"

// These are outside BLR_ABI, so that a unit catches what one with other flags throws.
namespace blr {

/// Why a call was refused.
enum class Status {
  ok,
  not_finite,             ///< NaN or infinity in an argument or a feature
  overflow,               ///< finite arguments whose squares or results leave the scalar's range
  size_mismatch,          ///< two sizes that must agree do not
  out_of_range,           ///< a negative weight, a variance that is not positive, a bad index
  not_symmetric,          ///< a covariance or precision matrix
  not_positive_definite,  ///< a covariance or precision matrix
  undetermined,           ///< the data are rank-deficient where the prior is flat
  too_large,              ///< a size past a stated limit
  unsupported,            ///< the request has no meaning for this model
  digits_lost,            ///< the answer would be mostly rounding
  corrupt,                ///< saved bytes that are cut short, damaged or impossible
  type_mismatch,          ///< saved bytes of another class, scalar, noise or map
  io_failure,             ///< a file, a stream or MPI failed
};

/// The name of the enumerator, for a log.
constexpr const char* to_string(Status status) {
  constexpr std::array names{"ok",
                             "not_finite",
                             "overflow",
                             "size_mismatch",
                             "out_of_range",
                             "not_symmetric",
                             "not_positive_definite",
                             "undetermined",
                             "too_large",
                             "unsupported",
                             "digits_lost",
                             "corrupt",
                             "type_mismatch",
                             "io_failure"};
  static_assert(names.size() == static_cast<std::size_t>(Status::io_failure) + 1,
                "blr: every Status must have a name");
  return names[static_cast<std::size_t>(status)];
}

/// What every refused call throws. The object that was called is unchanged.
class Error : public std::runtime_error {
 public:
  Error(Status code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] Status code() const noexcept { return code_; }

 private:
  Status code_;
};

}  // namespace blr

namespace blr::inline BLR_ABI {

/// The cause of a refusal, held without allocating. It reads as "<subject>(<row>, <column>) is
/// <value>; <rule> <bound>", less the parts that are absent. A rule that starts with a space is a
/// predicate: " must be a vector" follows the subject directly, or "; it" if there is a value.
struct Fault {
  Status status = Status::ok;
  const char* subject = "";
  std::optional<long double> value = std::nullopt;
  const char* rule = "";
  std::optional<long double> bound = std::nullopt;
  Index row = -1;
  Index column = -1;
  /// Writes a last clause about `about`, which must still exist. Only a thrown message pays for it.
  std::string (*remark)(const void* about) = nullptr;
  const void* about = nullptr;

  [[nodiscard]] constexpr Fault at(Index at_row, Index at_column = -1) const {
    return {status, subject, value, rule, bound, at_row, at_column, remark, about};
  }
};

/// The outcome of a check: empty when all is well.
using MaybeFault = std::optional<Fault>;

namespace detail {

inline std::string to_text(long double value) {
  std::array<char, 48> buffer{};
  const int length = std::snprintf(buffer.data(), buffer.size(), "%.15Lg", value);
  std::string text(buffer.data(), static_cast<std::size_t>(length));
  // snprintf writes the decimal point of the C locale, which may take several bytes.
  if (const auto point = text.find_first_not_of("+-0123456789einfa"); point != std::string::npos) {
    text.replace(point, text.find_first_of("0123456789", point) - point, 1, '.');
  }
  return text;
}

inline std::string describe(const char* function, const Fault& fault) {
  std::string message = std::string("blr::") + function + ": " + fault.subject;
  if (fault.row >= 0) {
    message.append("(").append(std::to_string(fault.row));
    if (fault.column >= 0) message.append(", ").append(std::to_string(fault.column));
    message.append(")");
  }
  if (fault.value) message.append(" is ").append(to_text(*fault.value));
  if (fault.rule[0] != ' ') {
    message.append("; ");
  } else if (fault.value) {
    message.append("; it");
  }
  message.append(fault.rule);
  if (fault.bound) message.append(" ").append(to_text(*fault.bound));
  if (fault.remark) message.append(fault.remark(fault.about));
  return message;
}

/// Throws the fault as an Error, or aborts where exceptions are turned off.
[[noreturn]] BLR_COLD inline void raise([[maybe_unused]] const char* function,
                                        [[maybe_unused]] const Fault& fault) {
#if defined(__cpp_exceptions)
  throw Error(fault.status, describe(function, fault));
#else
  std::abort();
#endif
}

BLR_INLINE Status status_of(const MaybeFault& fault) { return fault ? fault->status : Status::ok; }

BLR_INLINE void require(const char* function, const MaybeFault& fault) {
  if (fault) raise(function, *fault);
}

}  // namespace detail
}  // namespace blr
