#pragma once

// Rows that follow each other in time.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "blr/core/checks.hpp"
#include "blr/core/containers.hpp"
#include "blr/rows/panel.hpp"

namespace blr::inline BLR_ABI::detail {

/// Calls `visit(i, weight)` for each row of a source in turn, with its first `columns` values in
/// `values`.
template <Real T, std::invocable<Index, T> Visit>
void visit_rows(const RowSource<T>& source, Index columns, T* values, const Visit& visit) {
  constexpr Index most = 32;
  Scratch<T, 512> memory(most * columns);
  std::array<T, most> weights;
  weights.fill(1);
  for (Index first = 0; first < source.rows(); first += most) {
    const Index count = std::min(most, source.rows() - first);
    const Block<T> block = block_at(memory.data(), count, columns, count);
    source.read(first, block, weights.data());
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < columns; ++j) values[j] = block(i, j);
      visit(first + i, weights.data()[i]);
    }
  }
}

/// Rows that are one unit of time apart.
struct EvenTimes {};

/// The time from the row before to each row. The first is 0.
template <Real T>
struct Gaps {
  Vector<T> values;
};

template <Real T>
Gaps<T> gaps_of(const char* /*function*/, EvenTimes /*times*/, Index rows) {
  Gaps<T> gaps{Vector<T>::Ones(rows)};
  if (rows > 0) gaps.values(0) = 0;
  return gaps;
}

template <Real T>
Gaps<T> gaps_of(const char* /*function*/, const Gaps<T>& gaps, Index /*rows*/) {
  return gaps;
}

/// Times are subtracted in their own type, so integer nanoseconds keep every digit.
template <Real T, Numbers Times>
Gaps<T> gaps_of(const char* function, const Times& times, Index rows) {
  using Time = ElementOf<Times>;
  using Exact = std::conditional_t<Real<Time>, long double, std::uint64_t>;
  require(function, check_is_vector("times", times));
  const auto& values = as_eigen(times);
  require(function, check_size("the number of times", values.size(),
                               "it must equal the number of inputs in X,", rows));
  const auto at = [&](Index i) -> Time { return values.cols() == 1 ? values(i, 0) : values(0, i); };
  Gaps<T> gaps{Vector<T>::Zero(rows)};
  for (Index i = 0; i < rows; ++i) {
    if (const MaybeFault fault = check_finite("times", reported(at(i)))) {
      raise(function, fault->at(i));
    }
    if (i == 0) continue;
    if (at(i) < at(i - 1)) {
      raise(function, Fault{Status::out_of_range, "times", reported(at(i)),
                            "times must not go back, so sort the rows; the one before is",
                            reported(at(i - 1))}
                          .at(i));
    }
    gaps.values(i) = static_cast<T>(static_cast<Exact>(at(i)) - static_cast<Exact>(at(i - 1)));
  }
  return gaps;
}

/// A horizon for each row, from a number or a vector.
template <Real T, class Horizons>
requires Number<Horizons> || Numbers<Horizons> Vector<T> horizons_of(const char* function,
                                                                     const Horizons& given,
                                                                     Index rows) {
  if constexpr (Number<Horizons>) {
    require(function, check_not_negative("the horizon", static_cast<T>(given)));
    return Vector<T>::Constant(rows, static_cast<T>(given));
  } else {
    require(function, check_is_vector("horizon", given));
    require(function, check_size("the number of horizons", as_eigen(given).size(),
                                 "it must equal the number of inputs in X,", rows));
    Vector<T> horizons(rows);
    copy_vector(given, horizons.data());
    require(function, check_each("horizon", horizons, check_not_negative<T>));
    return horizons;
  }
}

}  // namespace blr::detail
