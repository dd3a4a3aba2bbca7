#pragma once

// A user's sparse matrix as lines: its rows or its columns, whichever it stores. Eigen/Core
// declares all the names used here, so a program without sparse matrices never parses them.

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <list>
#include <type_traits>
#include <utility>
#include <vector>

#include "blr/core/containers.hpp"
#include "blr/core/types.hpp"
#include "blr/linalg/index_range.hpp"

namespace blr::detail {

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

  /// Calls `take(line, place, value)` for what is stored in a rectangle, line by line.
  template <std::invocable<Index, Index, Value> Take>
  void visit(IndexRange lines, IndexRange wanted, const Take& take) const {
    for (Index line = lines.first; line < lines.end; ++line) {
      const Index k = first_line + line;
      IndexRange stored{0, vector_count};
      if (starts) stored = {starts[k], counts ? starts[k] + counts[k] : starts[k + 1]};
      stored = narrowed(stored, {0, length}, window);
      stored = narrowed(stored, window, {window.first + wanted.first, window.first + wanted.end});
      for (Index i = stored.first; i < stored.end; ++i) {
        take(line, places[i] - window.first, values[i]);
      }
    }
  }

  [[nodiscard]] IndexRange narrowed(IndexRange stored, IndexRange from, IndexRange to) const {
    const auto find = [&](Index place) {
      return std::lower_bound(places + stored.first, places + stored.end, place) - places;
    };
    if (to.first > from.first) stored.first = find(to.first);
    if (to.end < from.end) stored.end = find(to.end);
    return stored;
  }
};

/// The lines of an expression, which can only be walked from their start.
template <EigenSparse Expression>
class ComputedLines {
  using Evaluator = Eigen::internal::evaluator<Expression>;
  using Iterator = typename Evaluator::InnerIterator;

 public:
  using Scalar = typename Expression::Scalar;
  static constexpr bool are_rows = (int{Evaluator::Flags} & Eigen::RowMajorBit) != 0;

  explicit ComputedLines(const Expression& expression)
      : evaluator_(expression),
        count_(are_rows ? expression.rows() : expression.cols()),
        length_(are_rows ? expression.cols() : expression.rows()) {}

  /// As in StoredLines, for whole lines or for a part of every line.
  template <std::invocable<Index, Index, Scalar> Take>
  void visit(IndexRange lines, IndexRange wanted, const Take& take) const {
    if (wanted.first == 0 && wanted.end == length_) {
      for (Index line = lines.first; line < lines.end; ++line) {
        for (Iterator it(evaluator_, line); it; ++it) take(line, it.index(), it.value());
      }
      return;
    }
    std::list<Bookmark> bookmark = resume(wanted.first);
    for (Index line = 0; Iterator & it : bookmark.front().iterators) {
      for (; it && it.index() < wanted.end; ++it) {
        if (it.index() >= wanted.first) take(line, it.index(), it.value());
      }
      ++line;
    }
    bookmark.front().place = wanted.end;
    locked([&] {
      bookmarks_.splice(bookmarks_.begin(), bookmark);
      if (bookmarks_.size() > most_bookmarks) bookmarks_.pop_back();
    });
  }

 private:
  /// Where a reader stopped in each line, so that the next need not start again.
  struct Bookmark {
    Index place = 0;
    std::vector<Iterator> iterators;
  };
  static constexpr std::size_t most_bookmarks = 64;

  /// Takes out the last bookmark that is not past `place`, or makes one at the start.
  std::list<Bookmark> resume(Index place) const {
    std::list<Bookmark> taken;
    locked([&] {
      const auto best = std::ranges::max_element(bookmarks_, {}, [=](const Bookmark& bookmark) {
        return bookmark.place <= place ? bookmark.place : -1;
      });
      if (best != bookmarks_.end() && best->place <= place) {
        taken.splice(taken.begin(), bookmarks_, best);
      }
    });
    if (taken.empty()) {
      std::vector<Iterator>& iterators = taken.emplace_back().iterators;
      iterators.reserve(static_cast<std::size_t>(count_));
      for (Index line = 0; line < count_; ++line) iterators.emplace_back(evaluator_, line);
    }
    return taken;
  }

  /// Threads read one batch together. The action is brief, and does not throw.
  template <std::invocable Action>
  void locked(const Action& action) const {
    while (is_busy_.test_and_set(std::memory_order_acquire)) {
    }
    action();
    is_busy_.clear(std::memory_order_release);
  }

  Evaluator evaluator_;
  Index count_;
  Index length_;
  mutable std::list<Bookmark> bookmarks_;
  mutable std::atomic_flag is_busy_;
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
auto lines_of(const X& matrix) {
  if constexpr (!is_stored<X>) {
    return ComputedLines<X>(matrix);
  } else if constexpr (requires { matrix.startRow(); }) {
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
    return StoredLines<std::remove_const_t<typename X::Scalar>, typename X::StorageIndex>{
        matrix.valuePtr(),
        matrix.innerIndexPtr(),
        matrix.outerIndexPtr(),
        matrix.innerNonZeroPtr(),
        matrix.outerIndexPtr() ? 0 : matrix.nonZeros(),
        matrix.innerSize(),
        X::IsRowMajor != 0,
        0,
        {0, matrix.innerSize()}};
  }
}

}  // namespace blr::detail
