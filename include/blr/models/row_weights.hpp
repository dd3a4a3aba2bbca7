#pragma once

// The two kinds of weight that a row may have. Both multiply its share of ΦᵀWΦ. They differ in
// what is counted: a precision weight w is one row, and adds log(w) / 2 to the log evidence; a
// frequency weight n is n rows.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/factor/row_counts.hpp"
#include "blr/features/feature_reader.hpp"
#include "blr/models/precision_weight.hpp"
#include "blr/rows/table_reader.hpp"

namespace blr::inline BLR_ABI {

/// A count, or a vector with a count for each row. It refers to a named vector, and keeps a
/// temporary one.
template <class Value>
requires Number<Value> || Numbers<std::remove_cvref_t<Value>>
struct FrequencyWeight {
  Value value;
};

/// Makes a row stand for `count` equal rows, in the posterior, `count()`, the degrees of freedom
/// and the evidence. It is a whole number below 2⁵³, of any type. A count of 0 skips the row.
template <Number Value>
[[nodiscard]] constexpr FrequencyWeight<Value> frequency_weight(Value count) {
  return {count};
}

template <class Values>
requires Numbers<std::remove_cvref_t<Values>>
[[nodiscard]] FrequencyWeight<Values> frequency_weight(Values&& counts) {
  return {std::forward<Values>(counts)};
}

[[nodiscard]] inline FrequencyWeight<std::vector<double>> frequency_weight(
    std::initializer_list<double> counts) {
  return {counts};
}

namespace detail {

template <class W>
inline constexpr bool is_precision = false;
template <class Value>
inline constexpr bool is_precision<PrecisionWeight<Value>> = true;

/// The weight of one row that is given none. As a constant, it costs no check and no arithmetic.
struct UnitWeight {
  static constexpr int value = 1;
};
template <>
inline constexpr bool is_precision<UnitWeight> = true;

template <class W>
inline constexpr bool is_frequency = false;
template <class Value>
inline constexpr bool is_frequency<FrequencyWeight<Value>> = true;

/// What `precision_weight` or `frequency_weight` returns.
template <class W>
concept RowWeights = is_precision<W> || is_frequency<W>;

template <class W>
concept OneWeight = RowWeights<W> && Number<std::remove_const_t<decltype(W::value)>>;

/// The type of a weight that is left out.
using Unweighted = PrecisionWeight<int>;

template <Real T>
MaybeFault check_frequency(const char* subject, T count) {
  // Past this, a double does not hold every whole number.
  constexpr T most = (std::int64_t{1} << 53) - 1;
  if (const MaybeFault fault = check_not_negative(subject, count)) return fault;
  if (count > most) return Fault{Status::too_large, subject, count, "the limit is", most};
  if (count == std::floor(count)) return std::nullopt;
  return Fault{Status::out_of_range, subject, count,
               "it must be a whole number of rows, so give a share or an inverse variance as a "
               "precision_weight"};
}

template <Real T, OneWeight W>
BLR_INLINE MaybeFault check_weight(W weight) {
  if constexpr (is_frequency<W>) {
    return check_frequency("the frequency weight", static_cast<T>(weight.value));
  } else {
    return check_not_negative("the weight", static_cast<T>(weight.value));
  }
}

/// A checked weight as a state takes it.
template <Real T, OneWeight W>
BLR_INLINE auto state_weight(W weight) {
  if constexpr (is_frequency<W>) {
    return CountedWeight<T>(1, static_cast<std::int64_t>(weight.value));
  } else {
    return static_cast<T>(weight.value);
  }
}

template <Real T, Number Value>
RowCounts<T> sum_frequencies(const char* function, Value each, Index rows) {
  require(function, check_weight<T>(frequency_weight(each)));
  const auto count = static_cast<std::int64_t>(each);
  if (rows > 0 && count > max_count / rows) {
    raise(function, count_overflow(reported(count) * reported(rows)));
  }
  return RowCounts<T>(count * rows);
}

template <Real T, Numbers Values>
RowCounts<T> sum_frequencies(const char* function, const Values& values, Index rows) {
  const auto reader = make_reader(values, true);
  std::array<T, rows_per_read> counts;
  std::int64_t sum = 0;
  for (Index first = 0; first < rows; first += rows_per_read) {
    const Index length = std::min(rows_per_read, rows - first);
    require(function, reader.read(first, block_at(counts.data(), length, 1, length)));
    for (Index i = 0; i < length; ++i) {
      const T count = counts.data()[i];
      if (const MaybeFault fault = check_frequency("frequency weight", count)) {
        raise(function, fault->at(first + i));
      }
      if (static_cast<std::int64_t>(count) > max_count - sum) {
        raise(function, count_overflow(reported(sum) + count));
      }
      sum += static_cast<std::int64_t>(count);
    }
  }
  return RowCounts<T>(sum);
}

/// Checks the weights of a training source that was made from `weights.value`, and counts its rows.
template <Class Source, RowWeights W>
auto count_rows([[maybe_unused]] const char* function, const Source& source,
                [[maybe_unused]] const W& weights) {
  if constexpr (is_frequency<W>) {
    using T = decltype(source.row_counts().effective_count());
    return sum_frequencies<T>(function, weights.value, source.rows());
  } else {
    return source.row_counts();
  }
}

}  // namespace detail
}  // namespace blr
