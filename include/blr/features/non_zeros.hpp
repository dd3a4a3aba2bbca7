#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "blr/core/checks.hpp"
#include "blr/core/types.hpp"

namespace blr::inline BLR_ABI {

/// What the sparse form of a feature map writes to: the features of a block that are not zero.
template <Real T>
class NonZeros {
 public:
  struct Entry {
    Index row;
    Index column;
    T value;
  };

  /// In any order. Values for one place add up. Ascending columns in each row save a sort.
  void add(Index row, Index column, T value) { entries_.push_back({row, column, value}); }

  /// Checks the places, and leaves the columns of each row ascending, each once.
  [[nodiscard]] MaybeFault finish(Index rows, Index columns) {
    std::vector<Index> last(static_cast<std::size_t>(rows), -1);
    bool is_ordered = true;
    for (const Entry& entry : entries_) {
      if (entry.row < 0 || entry.row >= rows) return outside("a non-zero's row", entry.row, rows);
      if (entry.column < 0 || entry.column >= columns) {
        return outside("a non-zero's column", entry.column, columns).at(entry.row);
      }
      is_ordered = is_ordered && entry.column > last.data()[entry.row];
      last.data()[entry.row] = entry.column;
    }
    if (!is_ordered) sort_and_merge();
    return std::nullopt;
  }

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }

 private:
  BLR_COLD static Fault outside(const char* subject, Index index, Index size) {
    return {Status::out_of_range, subject, detail::reported(index),
            "the map must keep it at least 0 and below", detail::reported(size)};
  }

  /// A stable sort adds repeats in one order on every platform.
  void sort_and_merge() {
    std::stable_sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return a.row != b.row ? a.row < b.row : a.column < b.column;
    });
    auto kept = entries_.begin();
    for (auto next = kept + 1; next != entries_.end(); ++next) {
      if (next->row == kept->row && next->column == kept->column) {
        kept->value += next->value;
      } else {
        *++kept = *next;
      }
    }
    entries_.erase(kept + 1, entries_.end());
  }

  std::vector<Entry> entries_;
};

}  // namespace blr
