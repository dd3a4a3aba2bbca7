#pragma once

// The numbers that define a map: how they are checked, and how they are stored.

#include <array>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "blr/core/block.hpp"
#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/features/extent.hpp"

namespace blr::inline BLR_ABI::detail {

template <class Values>
concept OneOrMoreNumbers = Number<Values> || Numbers<Values>;

/// The count of numbers in a vector, or 1 for a lone number. Errors: a matrix.
template <OneOrMoreNumbers Values>
Index length_of(const char* function, const char* subject, const Values& values) {
  if constexpr (Number<Values>) {
    return 1;
  } else {
    require(function, check_is_vector(subject, values));
    return as_eigen(values).size();
  }
}

/// A copy of a vector or a lone number. Errors: a matrix, and whatever `check` finds.
template <Real T, OneOrMoreNumbers Values, std::invocable<const char*, T> Check>
Vector<T> checked_vector(const char* function, const char* subject, const Values& values,
                         Check check) {
  Vector<T> copy(length_of(function, subject, values));
  if constexpr (Number<Values>) {
    copy(0) = static_cast<T>(values);
    require(function, check(subject, copy(0)));
  } else {
    copy_vector(values, copy.data());
    require(function, check_each(subject, copy, check));
  }
  return copy;
}

/// For a width, a period or a length scale, by whose reciprocal a map multiplies.
template <Real T>
MaybeFault check_scale(const char* subject, T value) {
  if (const MaybeFault fault = check_positive(subject, value)) return fault;
  return check_representable(subject, value);
}

template <Real T>
MaybeFault check_interval(T lower, T upper) {
  if (const MaybeFault fault = check_finite("the lower end", lower)) return fault;
  if (const MaybeFault fault = check_finite("the upper end", upper)) return fault;
  if (upper > lower) return check_representable("the length of the interval", upper - lower);
  return Fault{Status::out_of_range, "the upper end", upper, "it must be above the lower end,",
               lower};
}

/// `count` evenly spaced points from `lower` to `upper`.
template <Real T>
Vector<T> even_grid(const char* function, T lower, T upper, Index count) {
  require(function, check_interval(lower, upper));
  require(function, check_count("the number of grid points", count, 2, max_wide_dimension));
  return Vector<T>::LinSpaced(count, lower, upper);
}

inline constexpr Index widest_pack = 8;

/// An odd number of whole packs, which spreads the columns over the cache.
constexpr Index parameter_stride(Index rows) { return round_up(rows, widest_pack) | widest_pack; }

constexpr std::size_t parameter_storage(Index rows, Index columns) {
  return static_cast<std::size_t>(parameter_stride(rows) * columns + widest_pack);
}

/// One row of parameters for each basis function. Columns are padded with zeros, so that a kernel
/// can load a whole pack from any entry. A table of fixed size needs no heap.
template <Real T, int Rows, int Columns>
class ParameterTable {
  static constexpr bool is_inline = is_inline_size(Rows) && Columns != Dynamic;
  static constexpr std::size_t inline_count = is_inline ? parameter_storage(Rows, Columns) : 0;

 public:
  ParameterTable(Index rows, Index columns) : rows_(rows), columns_(columns) {
    if constexpr (!is_inline) values_.resize(parameter_storage(rows, columns));
  }

  [[nodiscard]] Block<T> block() { return block_at(values_.data(), rows_, columns_, stride()); }
  [[nodiscard]] ConstBlock<T> block() const {
    return block_at(values_.data(), rows_, columns_, stride());
  }

  bool operator==(const ParameterTable&) const = default;

 private:
  [[nodiscard]] Index stride() const { return parameter_stride(rows_); }

  Index rows_;
  Index columns_;
  std::conditional_t<is_inline, std::array<T, inline_count>, std::vector<T>> values_{};
};

}  // namespace blr::detail
