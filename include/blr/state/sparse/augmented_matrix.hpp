#pragma once

// The matrix that is factored. Most rows are summed into ΦᵀWΦ, but some, Ψ, stay as nodes:
//
//   K = [ Λ + ΦᵀWΦ    Ψᵀ  ]      The leading block of K⁻¹ is A⁻¹. K is quasi-definite, so it has a
//       [    Ψ      -W⁻¹ ]      factor L D Lᵀ in any order (Vanderbei, 1995).
//
// To eliminate a row first joins all its features, and to eliminate a feature first joins all its
// rows. Where features outnumber rows, the second is cheaper. So a row stays if its share of the
// features, Σ 1 / (rows that have the feature), is above 1. A feature seen once is then a leaf,
// which costs no fill, and a dense row is one node, which comes last.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "blr/state/sparse/block_product.hpp"
#include "blr/state/sparse/minimum_degree.hpp"
#include "blr/state/sparse/sparse_system.hpp"
#include "blr/state/sparse/supernodes.hpp"

namespace blr::inline BLR_ABI::detail {

template <class V>
struct MatrixEntry {
  int index;
  V value;
};

/// A triangle of K, without Λ, by rows or by columns.
template <class V>
using MatrixLines = Groups<MatrixEntry<V>>;

/// The rows that stay as nodes, in ascending order.
template <Real T>
List<int> rows_to_keep(const SparseSystem<T>& system) {
  const SparseBatch<T>& rows = system.rows();
  List<float> shares(system.size());
  for (const int slot : rows.columns) ++shares[slot];
  for (Index j = 0; j < shares.size(); ++j) {
    // A flat feature in a kept row goes to the dense tail, which can hold only a few.
    const bool is_one_of_many = system.flat_count() > 1 && system.slots()[j].may_be_flat;
    shares[j] = is_one_of_many ? 0 : 1 / std::max(shares[j], 1.0F);
  }
  List<int> kept;
  for (Index i = system.penalty_rows(); i < rows.rows(); ++i) {
    float share = 0;
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) share += shares[rows.columns[k]];
    if (share > 1 && system.weight(i) >= min_reliable<T>) kept.push_back(static_cast<int>(i));
  }
  return kept;
}

BLR_INLINE void prefetch_each(const auto*... addresses) {
  (PrefetchStream{reinterpret_cast<std::uintptr_t>(addresses), 0}.advance<3>(), ...);
}

/// A row, up to and with one of its slots.
struct RowPrefix {
  Index start;
  int length;
  int row;
};

/// For each slot, those of the rows that are not kept.
template <Real T>
Groups<RowPrefix> prefixes_of(const SparseSystem<T>& system, const List<int>& kept) {
  const SparseBatch<T>& rows = system.rows();
  return Groups<RowPrefix>(system.size(), [&](const auto& put) {
    for (Index i = 0, next = 0; i < rows.rows(); ++i) {
      const bool is_kept = next < kept.size() && kept[next] == i;
      next += is_kept ? 1 : 0;
      for (Index k = rows.starts[i]; !is_kept && k < rows.starts[i + 1]; ++k) {
        put(rows.columns[k], RowPrefix{rows.starts[i], static_cast<int>(k + 1 - rows.starts[i]),
                                       static_cast<int>(i)});
      }
    }
  });
}

/// The lower triangle by rows: the slots, then the kept rows. Nothing, past `limit` entries.
template <class V, Real T>
std::optional<MatrixLines<V>> lower_triangle(const SparseSystem<T>& system, const List<int>& kept,
                                             Index limit) {
  const SparseBatch<T>& rows = system.rows();
  const Groups<RowPrefix> prefixes = prefixes_of(system, kept);
  MatrixLines<V> lines;
  List<int> places(system.size(), -1);
  for (Index j = 0; j < system.size(); ++j) {
    const Index start = lines.items.size();
    for (Index p = prefixes.starts[j]; p < prefixes.starts[j + 1]; ++p) {
      const RowPrefix& soon = prefixes.items[std::min(p + 16, prefixes.items.size() - 1)];
      prefetch_each(&rows.columns[soon.start], &rows.values[soon.start], &rows.weights[soon.row]);
      const RowPrefix& prefix = prefixes.items[p];
      const Index end = prefix.start + prefix.length;
      const V weighted = V{rows.values[end - 1]} * system.weight(prefix.row);
      for (Index k = prefix.start; k < end; ++k) {
        int& place = places[rows.columns[k]];
        if (place < start) {
          place = static_cast<int>(lines.items.size());
          lines.items.push_back({rows.columns[k], V{}});
        }
        lines.items[place].value = lines.items[place].value + weighted * rows.values[k];
      }
    }
    lines.end_group();
    if (lines.items.size() > limit) return std::nullopt;
  }
  for (const int i : kept) {
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      lines.items.push_back({rows.columns[k], V{rows.values[k]}});
    }
    lines.items.push_back({static_cast<int>(lines.size()), V{-1 / system.weight(i)}});
    lines.end_group();
    if (lines.items.size() > limit) return std::nullopt;
  }
  return lines;
}

/// The same by columns, in the order of elimination.
template <class V>
MatrixLines<V> permuted(const MatrixLines<V>& lower, const List<int>& position) {
  return {lower.size(), [&](const auto& put) {
            for (Index i = 0; i < lower.size(); ++i) {
              for (const MatrixEntry<V>& entry : lower[i]) {
                const auto [column, row] = std::minmax(position[i], position[entry.index]);
                put(column, MatrixEntry<V>{row, entry.value});
              }
            }
          }};
}

template <class V>
Groups<int> graph_of(const MatrixLines<V>& lower) {
  return {lower.size(), [&](const auto& put) {
            for (int i = 0; i < lower.size(); ++i) {
              for (const MatrixEntry<V>& entry : lower[i]) {
                if (entry.index == i) continue;
                put(i, entry.index);
                put(entry.index, i);
              }
            }
          }};
}

/// Takes the nodes of highest degree out of `included`, and returns them in ascending degree. A
/// node of degree d costs the ordering about d² steps. As the h-th of a dense tail it costs h²
/// multiplications, which are a hundred times quicker.
template <std::signed_integral Id>
List<Id> take_hubs(const Groups<Id>& graph, List<char>& included) {
  List<Index> degrees;
  for (Id i = 0; i < graph.size(); ++i) {
    if (included[i] != 0) degrees.push_back(graph.length(i));
  }
  List<Id> hubs;
  if (degrees.empty()) return hubs;
  std::nth_element(degrees.begin(), degrees.begin() + degrees.size() / 2, degrees.end());
  const Index usual = std::max<Index>(8 * degrees[degrees.size() / 2], 64);
  for (Id i = 0; i < graph.size(); ++i) {
    if (included[i] != 0 && graph.length(i) > usual) hubs.push_back(i);
  }
  std::sort(hubs.begin(), hubs.end(), [&](Id a, Id b) {
    return std::pair(graph.length(a), a) > std::pair(graph.length(b), b);
  });
  Index count = 0;
  while (count < hubs.size() && graph.length(hubs[count]) > count / 10) included[hubs[count++]] = 0;
  hubs.resize(count);
  std::reverse(hubs.begin(), hubs.end());
  return hubs;
}

/// Leaves first, then by minimum degree, then the hubs. A feature with a flat prior has no pivot
/// until its kept rows are eliminated, so it comes last.
template <Real T>
std::optional<List<int>> elimination_order(const SparseSystem<T>& system, const Groups<int>& graph,
                                           Index fill_limit) {
  List<int> order;
  List<int> last;
  List<char> included(graph.size(), 1);
  for (int j = 0; j < system.size(); ++j) {
    const bool has_kept_row = graph.length(j) > 0 && graph[j].back() >= system.size();
    const bool is_late = has_kept_row && system.slots()[j].may_be_flat;
    if (!is_late && graph.length(j) > (has_kept_row ? 1 : 0)) continue;
    (is_late ? last : order).push_back(j);
    included[j] = 0;
  }
  const List<int> hubs = take_hubs(graph, included);
  if (!MinimumDegree<>(graph, included).run(fill_limit, order)) return std::nullopt;
  order.insert(order.end(), hubs.begin(), hubs.end());
  order.insert(order.end(), last.begin(), last.end());
  return order;
}

/// The symbolic step. Nothing, past the limit.
template <Real T, class V>
std::optional<FactorPattern<>> pattern_of(const SparseSystem<T>& system,
                                          const MatrixLines<V>& lower, Index fill_limit) {
  const Groups<int> graph = graph_of(lower);
  std::optional<List<int>> order = elimination_order(system, graph, fill_limit);
  if (!order) return std::nullopt;
  return SupernodeFinder<>::find(graph, std::move(*order), fill_limit);
}

/// All that a factorisation needs but the prior's precisions, so tuning does it once.
template <Real T>
struct Analysis {
  List<int> kept;
  FactorPattern<> pattern;
  MatrixLines<T> columns;
};

/// Null if the factor would have more than `fill_limit` entries. An entry of K takes as much memory
/// as four of those, so it may have a quarter as many.
template <Real T>
std::shared_ptr<const Analysis<T>> analyse(const SparseSystem<T>& system, Index fill_limit) {
  List<int> kept = rows_to_keep(system);
  const std::optional<MatrixLines<T>> lower = lower_triangle<T>(system, kept, fill_limit / 4);
  if (!lower) return nullptr;
  auto pattern = pattern_of(system, *lower, fill_limit);
  if (!pattern) return nullptr;
  MatrixLines<T> columns = permuted(*lower, pattern->position);
  return std::make_shared<const Analysis<T>>(
      Analysis<T>{std::move(kept), std::move(*pattern), std::move(columns)});
}

}  // namespace blr::detail
