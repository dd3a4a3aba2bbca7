#pragma once

// A user's sparse matrix as lines: its rows or its columns, whichever it stores. Eigen/Core
// declares all the names used here, so a program without sparse matrices never parses them.

#include <algorithm>
#include <concepts>
#include <limits>
#include <type_traits>

#include "blr/core/containers.hpp"
#include "blr/core/index_range.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI::detail {

/// Lines in memory. Matrices, maps, and their blocks and transposes share this.
template <Number Value, std::integral Stored>
struct StoredLines {
  using Scalar = Value;

  const Value* values;
  const Stored* places;
  const Stored* starts;  ///< null for a vector
  const Stored* counts;  ///< null if compressed
  Index vector_count;
  Index length;  ///< of a whole line
  bool are_rows;
  Index first_line;
  IndexRange window;  ///< the places that a block covers
  Index margin;       ///< how many entries on each side of the window `check_indices` looks at

  /// Calls `take(line, place, value)` for what is stored in a rectangle, line by line.
  template <std::invocable<Index, Index, Value> Take>
  void visit(IndexRange lines, IndexRange wanted, const Take& take) const {
    for (Index line = lines.first; line < lines.end; ++line) {
      IndexRange stored = narrowed(whole(line), {0, length}, window);
      stored = narrowed(stored, window, {window.first + wanted.first, window.first + wanted.end});
      for (Index i = stored.first; i < stored.end; ++i) {
        take(line, static_cast<Index>(places[i]) - window.first, values[i]);
      }
    }
  }

  /// The window is found by bisection, so indices outside it matter too. A fault gives the place
  /// in the matrix of which this may be a block.
  [[nodiscard]] MaybeFault check_indices(const char* subject, Index lines) const {
    for (Index line = 0; line < lines; ++line) {
      const IndexRange all = whole(line);
      const IndexRange inside = narrowed(all, {0, length}, window);
      const Index end = inside.end + std::min(margin, all.end - inside.end);
      Index last = -1;
      for (Index i = inside.first - std::min(margin, inside.first - all.first); i < end; ++i) {
        const auto place = static_cast<Index>(places[i]);
        if (place <= last || place >= length) {
          return Fault{Status::out_of_range, subject, std::nullopt,
                       " is stored out of place; the stored indices must ascend, without repeats, "
                       "and lie inside the matrix"}
              .at(are_rows ? first_line + line : place, are_rows ? place : first_line + line);
        }
        last = place;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] IndexRange whole(Index line) const {
    if (!starts) return {0, vector_count};
    const Index k = first_line + line;
    return {static_cast<Index>(starts[k]),
            static_cast<Index>(counts ? starts[k] + counts[k] : starts[k + 1])};
  }

  [[nodiscard]] IndexRange narrowed(IndexRange stored, IndexRange from, IndexRange to) const {
    const auto find = [&](Index place) {
      return static_cast<Index>(
          std::lower_bound(places + stored.first, places + stored.end, place) - places);
    };
    if (to.first > from.first) stored.first = find(to.first);
    if (to.end < from.end) stored.end = find(to.end);
    return stored;
  }
};

template <class X>
inline constexpr bool is_stored = requires(const X matrix) {
  matrix.innerNonZeroPtr();
};

template <class X>
inline constexpr bool is_stored<Eigen::Transpose<X>> = is_stored<std::remove_const_t<X>>;

template <class X, int Rows, int Columns, bool Panel>
inline constexpr bool is_stored<Eigen::Block<X, Rows, Columns, Panel>> =
    is_stored<std::remove_const_t<X>>;

/// The lines of a matrix that must outlive them.
template <EigenSparse X>
requires is_stored<X>
auto lines_of(const X& matrix) {
  if constexpr (requires { matrix.startRow(); }) {
    auto lines = lines_of(matrix.nestedExpression());
    lines.first_line += lines.are_rows ? matrix.startRow() : matrix.startCol();
    lines.window.first += lines.are_rows ? matrix.startCol() : matrix.startRow();
    lines.window.end = lines.window.first + (lines.are_rows ? matrix.cols() : matrix.rows());
    return lines;
  } else if constexpr (requires { matrix.nestedExpression(); }) {
    auto lines = lines_of(matrix.nestedExpression());
    lines.are_rows = !lines.are_rows;
    return lines;
  } else {
    // Eigen keeps its own matrices sorted, and to check all of one for each of its rows would take
    // quadratic time. A map of someone else's arrays is checked in full.
    constexpr Index margin =
        std::same_as<X, typename X::PlainObject> ? 64 : std::numeric_limits<Index>::max();
    return StoredLines<std::remove_const_t<typename X::Scalar>, typename X::StorageIndex>{
        matrix.valuePtr(),
        matrix.innerIndexPtr(),
        matrix.outerIndexPtr(),
        matrix.innerNonZeroPtr(),
        matrix.outerIndexPtr() ? 0 : matrix.nonZeros(),
        matrix.innerSize(),
        X::IsRowMajor != 0,
        0,
        {0, matrix.innerSize()},
        margin};
  }
}

/// Checks every stored matrix that X refers to: Eigen evaluates unsorted ones wrongly, or aborts.
template <class X>
MaybeFault check_stored_indices([[maybe_unused]] const char* subject, [[maybe_unused]] const X& x) {
  if constexpr (EigenSparse<X> && is_stored<X>) {
    const auto lines = lines_of(x);
    return lines.check_indices(subject, lines.are_rows ? x.rows() : x.cols());
  } else if constexpr (requires { x.nestedExpression(); }) {
    return check_stored_indices(subject, x.nestedExpression());
  } else if constexpr (requires { x.lhs(); }) {
    const MaybeFault fault = check_stored_indices(subject, x.lhs());
    return fault ? fault : check_stored_indices(subject, x.rhs());
  } else {
    return std::nullopt;
  }
}

}  // namespace blr::detail
