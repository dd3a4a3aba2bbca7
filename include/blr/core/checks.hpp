#pragma once

// Each rule about arguments, written once. A check returns its fault; `require` throws it.

#include <cmath>
#include <cstdint>
#include <limits>

#include "blr/core/error.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Fault sums_overflow{Status::overflow,
                                     "the squares of the data overflow the scalar type",
                                     std::nullopt, "choose units nearer to 1"};

inline constexpr Fault result_overflow{Status::overflow, "the result overflows the scalar type",
                                       std::nullopt, "choose units nearer to 1"};

template <Number T>
constexpr long double reported(T value) {
  return static_cast<long double>(value);
}

template <Real T>
inline MaybeFault check_finite(const char* subject, T value) {
  if (std::isfinite(value)) return std::nullopt;
  return Fault{Status::not_finite, subject, value, "it must be finite"};
}

/// For the arguments of distribution functions, where infinity has a meaning.
template <Real T>
BLR_INLINE MaybeFault check_not_nan(const char* subject, T value) {
  if (!std::isnan(value)) return std::nullopt;
  return Fault{Status::not_finite, subject, value, "it must be a number"};
}

template <Real T>
inline MaybeFault check_positive(const char* subject, T value) {
  if (!std::isfinite(value)) return check_finite(subject, value);
  if (value > 0) return std::nullopt;
  return Fault{Status::out_of_range, subject, value, "it must be positive"};
}

template <Real T>
inline MaybeFault check_not_negative(const char* subject, T value) {
  if (!std::isfinite(value)) return check_finite(subject, value);
  if (value >= 0) return std::nullopt;
  return Fault{Status::out_of_range, subject, value, "it must not be negative"};
}

/// For a positive quantity derived from valid arguments, such as a square or a reciprocal.
template <Real T>
BLR_INLINE MaybeFault check_representable(const char* subject, T value) {
  if (std::isnormal(value)) return std::nullopt;
  return Fault{Status::overflow, subject, value,
               "it overflows or underflows the scalar type, so choose units nearer to 1"};
}

/// For a result computed from valid arguments.
template <Real T>
BLR_INLINE MaybeFault check_no_overflow(const char* subject, T value) {
  if (std::isfinite(value)) return std::nullopt;
  return check_representable(subject, value);
}

/// `rule` ends where the expected size is to follow, as in "it must equal the rows of X,".
BLR_INLINE MaybeFault check_size(const char* subject, Index size, const char* rule,
                                 Index expected) {
  if (size == expected) return std::nullopt;
  return Fault{Status::size_mismatch, subject, reported(size), rule, reported(expected)};
}

inline MaybeFault check_count(const char* subject, std::int64_t count, std::int64_t least,
                              std::int64_t most) {
  if (count < least) {
    return Fault{Status::out_of_range, subject, reported(count), "it must be at least",
                 reported(least)};
  }
  if (count <= most) return std::nullopt;
  return Fault{Status::too_large, subject, reported(count), "the limit is", reported(most)};
}

inline MaybeFault check_index(Index index, Index size) {
  if (index >= 0 && index < size) return std::nullopt;
  return Fault{Status::out_of_range, "the index", reported(index),
               "it must be at least 0 and below", reported(size)};
}

/// Applies a check of one value to every coefficient, and adds the position to its fault.
template <class Derived, std::invocable<const char*, typename Derived::Scalar> Check>
MaybeFault check_each(const char* subject, const Eigen::DenseBase<Derived>& values, Check check) {
  for (Index column = 0; column < values.cols(); ++column) {
    for (Index row = 0; row < values.rows(); ++row) {
      if (const MaybeFault fault = check(subject, values(row, column))) {
        return fault->at(row, values.cols() > 1 ? column : -1);
      }
    }
  }
  return std::nullopt;
}

template <class Derived>
MaybeFault check_all_finite(const char* subject, const Eigen::DenseBase<Derived>& values) {
  return check_each(subject, values, check_finite<typename Derived::Scalar>);
}

}  // namespace blr::detail
