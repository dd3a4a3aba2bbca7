#pragma once

// The approximate minimum degree ordering (Amestoy, Davis and Duff, 1996). An eliminated variable
// becomes an element, which stands for the clique of its neighbours, so the graph never grows.
// Eigen's AMDOrdering cannot be stopped, however hopeless the fill of a graph has become. This
// one counts its fill and its work as it goes, and gives up.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "blr/state/sparse/groups.hpp"

namespace blr::inline BLR_ABI::detail {

template <std::signed_integral Id = int>
class MinimumDegree {
 public:
  /// Of the part of a graph on the `included` nodes.
  MinimumDegree(const Groups<Id>& graph, const List<char>& included)
      : nodes_(graph.size()), first_of_degree_(graph.size() + 1, -1) {
    lists_.make_room(graph.items.size() + graph.items.size() / 2);
    for (Id i = 0; i < graph.size(); ++i) {
      if (included[i] == 0) continue;
      Node& node = nodes_[i];
      node.start = lists_.size();
      for (const Id other : graph[i]) {
        if (included[other] != 0) lists_.push_back(other);
      }
      node.degree = node.length = static_cast<Id>(lists_.size() - node.start);
      node.weight = 1;
      node.last_member = i;
      link(i);
      ++remaining_;
    }
  }

  /// Appends the nodes to `order`. False as soon as the factor must have more than `fill_limit`
  /// entries, or the search has cost about as much as such a factor would.
  [[nodiscard]] bool run(Index fill_limit, List<Id>& order) {
    const std::int64_t work_limit = 16 * std::int64_t{lists_.size()} + 4 * std::int64_t{fill_limit};
    std::int64_t fill = 0;
    while (remaining_ > 0) {
      while (first_of_degree_[least_degree_] < 0) ++least_degree_;
      const Id pivot = first_of_degree_[least_degree_];
      const std::int64_t before = remaining_;
      eliminate(pivot);
      for (Id i = pivot; i >= 0; i = nodes_[i].next_member) order.push_back(i);
      const std::int64_t width = before - remaining_;
      const std::int64_t degree = nodes_[pivot].degree;
      fill += width * degree + width * (width + 1) / 2;
      if (fill + degree * degree / 2 > fill_limit || work_ > work_limit) return false;
    }
    return true;
  }

 private:
  static constexpr Id absorbed = -1;

  struct Node {
    Index start =
        0;  ///< of its list: a variable's elements and then variables, or an element's variables
    Id length = 0;
    Id elements = 0;
    Id weight = 0;  ///< the nodes that a variable stands for; negated while it is next to the pivot
    Id degree = 0;  ///< a bound on a variable's; the weight of an element's variables
    Id stamp = 0;   ///< the step at which `outside` was set, or `absorbed`
    Id outside = 0;  ///< the weight of an element's variables that are not next to the pivot
    Id next = -1;    ///< of the same degree, or of the same hash
    Id previous = -1;
    Id next_member = -1;
    Id last_member = -1;
  };

  BLR_INLINE std::span<Id> list_of(const Node& node) {
    return {lists_.data() + node.start, lists_.data() + node.start + node.length};
  }

  BLR_INLINE void link(Id i) {
    Node& node = nodes_[i];
    node.previous = -1;
    node.next = std::exchange(first_of_degree_[node.degree], i);
    if (node.next >= 0) nodes_[node.next].previous = i;
    least_degree_ = std::min(least_degree_, node.degree);
  }

  BLR_INLINE void unlink(const Node& node) {
    if (node.next >= 0) nodes_[node.next].previous = node.previous;
    (node.previous >= 0 ? nodes_[node.previous].next : first_of_degree_[node.degree]) = node.next;
  }

  /// Variable i will be ordered right after the leader.
  BLR_INLINE void join(Node& leader, Id i) {
    nodes_[std::exchange(leader.last_member, nodes_[i].last_member)].next_member = i;
    nodes_[i].weight = 0;
  }

  void eliminate(Id pivot) {
    Node& element = nodes_[pivot];
    unlink(element);
    remaining_ -= std::exchange(element.weight, 0);
    gather_neighbours(element);
    measure_elements(element);
    buckets_.assign(std::bit_ceil(2 * static_cast<std::size_t>(element.length) + 1), -1);
    for (const Id i : list_of(element)) prune(i, pivot);
    for (const Id first : buckets_) {
      for (Id i = first; i >= 0 && nodes_[i].next >= 0; i = nodes_[i].next) merge_twins(i);
    }
    Id length = 0;
    for (const Id i : list_of(element)) {
      Node& node = nodes_[i];
      if (node.weight == 0) continue;
      node.weight = -node.weight;
      node.degree = std::min(node.degree + element.degree, remaining_) - node.weight;
      link(i);
      lists_[element.start + length++] = i;
    }
    element.length = length;
    lists_.resize(element.start + length);
  }

  /// Makes the pivot an element, which absorbs those next to it.
  void gather_neighbours(Node& pivot) {
    const Index start = lists_.size();
    pivot.degree = 0;
    const auto take = [&](Index first, Index end) {
      for (Index k = first; k < end; ++k) {
        const Id i = lists_[k];
        Node& node = nodes_[i];
        if (node.weight <= 0) continue;
        pivot.degree += std::exchange(node.weight, -node.weight);
        unlink(node);
        lists_.push_back(i);
      }
    };
    for (Index k = pivot.start; k < pivot.start + pivot.elements; ++k) {
      Node& element = nodes_[lists_[k]];
      if (std::exchange(element.stamp, absorbed) != absorbed) {
        take(element.start, element.start + element.length);
      }
    }
    take(pivot.start + pivot.elements, pivot.start + pivot.length);
    pivot.start = start;
    pivot.length = static_cast<Id>(lists_.size() - start);
  }

  void measure_elements(const Node& pivot) {
    ++step_;
    for (const Id i : list_of(pivot)) {
      const Node& node = nodes_[i];
      work_ += node.length;
      for (Index k = node.start; k < node.start + node.elements; ++k) {
        Node& element = nodes_[lists_[k]];
        if (element.stamp == absorbed) continue;
        element.outside = (element.stamp == step_ ? element.outside : element.degree) + node.weight;
        element.stamp = step_;
      }
    }
  }

  /// Drops from a neighbour's list what the pivot now covers, and bounds the rest of its degree.
  void prune(Id i, Id pivot) {
    Node& node = nodes_[i];
    Id* const list = lists_.data() + node.start;
    Id length = 0;
    std::int64_t degree = 0;
    std::uint32_t hash = 0;
    const auto keep = [&](Id other, Id weight) {
      list[length++] = other;
      degree += weight;
      hash += static_cast<std::uint32_t>(other);
    };
    for (Id k = 0; k < node.elements; ++k) {
      Node& element = nodes_[list[k]];
      if (element.outside == 0) element.stamp = absorbed;
      if (element.stamp != absorbed) keep(list[k], element.outside);
    }
    const Id elements = length;
    for (Id k = node.elements; k < node.length; ++k) {
      if (const Id weight = nodes_[list[k]].weight; weight > 0) keep(list[k], weight);
    }
    if (length == 0) {
      nodes_[pivot].degree += node.weight;
      remaining_ += node.weight;
      return join(nodes_[pivot], i);
    }
    // The pivot, or an element that it absorbed, has left room.
    list[length] = list[elements];
    list[elements] = list[0];
    list[0] = pivot;
    node.length = length + 1;
    node.elements = elements + 1;
    node.degree = static_cast<Id>(std::min<std::int64_t>(node.degree, degree));
    node.previous = static_cast<Id>(hash >> 1);
    node.next = std::exchange(buckets_[static_cast<Index>(hash >> 1) & (buckets_.size() - 1)], i);
  }

  /// Joins to variable i those later in its bucket that have the same list.
  void merge_twins(Id i) {
    Node& node = nodes_[i];
    bool is_marked = false;
    for (Id j = node.next; j >= 0 && node.weight != 0; j = nodes_[j].next) {
      const Node& other = nodes_[j];
      if (other.weight == 0 || other.previous != node.previous || other.length != node.length) {
        continue;
      }
      if (!std::exchange(is_marked, true)) {
        --mark_;
        for (const Id k : list_of(node)) nodes_[k].outside = mark_;
      }
      if (std::ranges::all_of(list_of(other), [&](Id k) { return nodes_[k].outside == mark_; })) {
        node.weight += other.weight;
        join(node, j);
      }
    }
  }

  List<Node> nodes_;
  List<Id> lists_;
  List<Id> first_of_degree_;
  List<Id> buckets_;
  Id least_degree_ = 0;
  Id remaining_ = 0;
  Id step_ = 0;
  Id mark_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace blr::detail
