#pragma once

#include <numeric>
#include <span>

#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

/// Lists of items, end to end: the lines of a sparse matrix, or the neighbours in a graph.
template <std::copyable Item>
struct Groups {
  List<Index> starts = List<Index>(1);
  List<Item> items;

  Groups() = default;

  /// A stable counting sort. `list(put)` calls `put(group, item)`, and is called twice.
  template <Class Lister>
  Groups(Index count, const Lister& list) : starts(count + 2) {
    list([&](Index group, const Item& /*item*/) { ++starts[group + 2]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    items.resize(starts.back());
    list([&](Index group, const Item& item) { items[starts[group + 1]++] = item; });
    starts.pop_back();
  }

  [[nodiscard]] Index size() const { return starts.size() - 1; }
  [[nodiscard]] BLR_INLINE Index length(Index group) const {
    return starts[group + 1] - starts[group];
  }
  BLR_INLINE std::span<const Item> operator[](Index group) const {
    return {items.data() + starts[group], items.data() + starts[group + 1]};
  }

  /// Of the items pushed since the last group.
  void end_group() { starts.push_back(items.size()); }
};

}  // namespace blr::detail
