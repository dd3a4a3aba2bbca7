#pragma once

// The symbolic step of a sparse Cholesky factorisation. Neighbouring columns of the factor with
// nearly the same rows form a supernode, which is stored as one dense, column-major panel.

#include <algorithm>
#include <optional>
#include <utility>

#include "blr/batch/dense/tiles.hpp"
#include "blr/state/sparse/groups.hpp"

namespace blr::inline BLR_ABI::detail {

inline constexpr Index max_supernode_width = 2 * cached_columns;

struct Supernode {
  int first;  ///< column
  int width;
  int height;    ///< its own columns are its first rows
  int parent;    ///< the supernode of its first row below them, or -1
  Index rows;    ///< where they start in the list of all
  Index values;  ///< likewise

  [[nodiscard]] BLR_INLINE int end() const { return first + width; }
};

template <std::signed_integral Id = int>
struct FactorPattern {
  List<Id> position;  ///< the column of each node
  List<Id> owner;     ///< the supernode of each column
  List<Supernode> supernodes;
  List<Id> rows;
  Index entries = 0;
  double multiplications = 0;
  /// The dense tail: the most supernodes at the end whose triangle is half full.
  Index first_of_tail = 0;

  [[nodiscard]] Index size() const { return position.size(); }
  [[nodiscard]] BLR_INLINE const Id* rows_of(const Supernode& node) const {
    return rows.data() + node.rows;
  }
  [[nodiscard]] Index tail_column() const {
    return first_of_tail < supernodes.size() ? supernodes[first_of_tail].first : size();
  }
};

/// The parent of each column in the elimination tree, by Liu's algorithm. A root has the size.
template <std::signed_integral Id>
List<Id> elimination_tree(const Groups<Id>& graph, const List<Id>& order,
                          const List<Id>& position) {
  const auto size = static_cast<Id>(order.size());
  List<Id> parent(size, size);
  List<Id> ancestor(size, size);
  for (Id k = 0; k < size; ++k) {
    for (const Id neighbour : graph[order[k]]) {
      for (Id i = position[neighbour]; i < k;) {
        if (ancestor[i] == size) parent[i] = k;
        i = std::exchange(ancestor[i], k);
      }
    }
  }
  return parent;
}

/// Finds the rows of each column from those of its children, and groups the columns as it goes.
template <std::signed_integral Id = int>
class SupernodeFinder {
 public:
  /// `order` lists the nodes. Nothing, if the factor has more than `limit` entries.
  static std::optional<FactorPattern<Id>> find(const Groups<Id>& graph, List<Id> order,
                                               Index limit) {
    SupernodeFinder finder(order.size());
    const List<Id> parent = finder.postorder(graph, order);
    for (Id j = 0; j < order.size(); ++j) {
      finder.add_column(j, graph[order[j]], j > 0 && parent[j - 1] == j);
      if (finder.pattern_.entries > limit) return std::nullopt;
    }
    finder.close(static_cast<Id>(order.size()), finder.open_rows_.size());
    if (finder.pattern_.entries > limit) return std::nullopt;
    finder.link_tree();
    return std::move(finder.pattern_);
  }

 private:
  explicit SupernodeFinder(Index size) : marks_(size, -1), first_child_(size, -1) {
    pattern_.position.resize(size);
    pattern_.owner.resize(size);
  }

  /// Renumbers the columns, at no fill, so that each follows its last child. Returns their parents.
  List<Id> postorder(const Groups<Id>& graph, List<Id>& order) {
    const auto size = static_cast<Id>(order.size());
    List<Id>& position = pattern_.position;
    for (Id k = 0; k < size; ++k) position[order[k]] = k;
    const List<Id> parent = elimination_tree(graph, order, position);
    List<Id> subtree(size + 1, 1);
    for (Id k = 0; k < size; ++k) subtree[parent[k]] += subtree[k];
    List<Id> renumbered(size + 1, size);
    List<Id> free_end(size + 1, size);
    List<Id> result(size);
    for (Id k = size - 1; k >= 0; --k) {
      free_end[k] = renumbered[k] = free_end[parent[k]] - 1;
      free_end[parent[k]] -= subtree[k];
      result[renumbered[k]] = renumbered[parent[k]];
      position[order[k]] = renumbered[k];
    }
    for (Id node = 0; node < size; ++node) order[position[node]] = node;
    return result;
  }

  void add_column(Id j, std::span<const Id> neighbours, bool follows_child) {
    if (!follows_child) {
      close(j, open_rows_.size());
      open_rows_.clear();
      chain_ = j;
    }
    const Index before = open_rows_.size();
    const auto add = [&](Id row) {
      if (row > j && std::exchange(marks_[row], chain_) != chain_) open_rows_.push_back(row);
    };
    for (const Id neighbour : neighbours) add(pattern_.position[neighbour]);
    for (Id child = first_child_[j]; child >= 0; child = next_child_[child]) {
      const Supernode& node = pattern_.supernodes[child];
      std::for_each(pattern_.rows_of(node) + node.width, pattern_.rows_of(node) + node.height, add);
    }
    // A few stored zeros buy wider panels, which are far quicker for each entry.
    const Index width = j - first_;
    zeros_ += width * (open_rows_.size() - before);
    if (width == max_supernode_width || zeros_ > 16 + width * open_rows_.size() / 8) {
      close(j, before);
      std::erase_if(open_rows_, [j](Id row) { return row <= j; });
    }
  }

  /// Ends the open supernode before column `end`, with the first `count` of the open rows.
  void close(Id end, Index count) {
    if (end == first_) return;
    List<Id>& rows = pattern_.rows;
    const auto id = static_cast<Id>(pattern_.supernodes.size());
    Supernode node{first_, end - first_, 0, -1, rows.size(), pattern_.entries};
    for (Id j = first_; j < end; ++j) {
      rows.push_back(j);
      pattern_.owner[j] = id;
    }
    for (Index k = 0; k < count; ++k) {
      if (open_rows_[k] >= end) rows.push_back(open_rows_[k]);
    }
    const Index below = node.rows + node.width;
    std::sort(rows.begin() + below, rows.end());
    node.height = static_cast<int>(rows.size() - node.rows);
    next_child_.push_back(below < rows.size() ? std::exchange(first_child_[rows[below]], id) : -1);
    pattern_.supernodes.push_back(node);
    pattern_.entries += Index{node.width} * node.height;
    pattern_.multiplications += 0.5 * node.width * node.height * node.height;
    first_ = end;
    zeros_ = 0;
  }

  void link_tree() {
    for (Index s = pattern_.supernodes.size() - 1; s >= 0; --s) {
      Supernode& node = pattern_.supernodes[s];
      if (node.height > node.width) {
        node.parent = pattern_.owner[pattern_.rows_of(node)[node.width]];
      }
      const std::int64_t columns = pattern_.size() - node.first;
      if (pattern_.entries - node.values >= columns * columns / 4) pattern_.first_of_tail = s;
    }
  }

  FactorPattern<Id> pattern_;
  List<Id> marks_;  // the last chain that had each row
  List<Id> first_child_;
  List<Id> next_child_;
  List<Id> open_rows_;
  Id chain_ = 0;
  Id first_ = 0;
  Index zeros_ = 0;
};

}  // namespace blr::detail
