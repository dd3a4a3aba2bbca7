#pragma once

// The weights of Terms in two parts. A factor, or the random terms on one column, have a
// block-diagonal precision, with a small block for each level, since no row meets two levels. They
// are eliminated first, as in MixedModels.jl. All other weights, and then the target, are the dense
// part.

#include <algorithm>
#include <numeric>

#include "blr/features/terms/terms.hpp"
#include "blr/rows/sparse_batch.hpp"

namespace blr::inline BLR_ABI::detail {

/// The weights of a term for each of its levels; or all of them, if it is not random.
inline Index width_of(const TermInfo& term) {
  if (!term.is_random()) return term.size;
  return term.kind == TermKind::random_line ? 2 : 1;
}

/// A grouping goes by the index of a term: a factor alone, or all random terms on that one's
/// column.
inline constexpr Index no_grouping = -1;

inline bool is_in_grouping(const Terms& terms, Index k, Index grouping) {
  if (grouping == no_grouping) return false;
  const TermInfo& term = terms.info(k);
  const TermInfo& other = terms.info(grouping);
  return k == grouping ||
         (term.is_random() && other.is_random() && term.columns.front() == other.columns.front());
}

inline Index weights_grouped_by(const Terms& terms, Index grouping) {
  Index count = 0;
  for (Index k = 0; k < terms.term_count(); ++k) {
    if (is_in_grouping(terms, k, grouping)) count += terms.info(k).size;
  }
  return count;
}

/// The random grouping with the most weights, if there is one.
inline Index largest_grouping(const Terms& terms) {
  Index best = no_grouping;
  for (Index k = 0; k < terms.term_count(); ++k) {
    if (!terms.info(k).is_random()) continue;
    if (weights_grouped_by(terms, k) > weights_grouped_by(terms, best)) best = k;
  }
  return best;
}

/// The grouping, or none if to eliminate it costs more than it saves.
inline Index if_it_pays(const Terms& terms, Index grouping) {
  constexpr Index fewest_weights = 64;
  const Index least = std::max(fewest_weights, terms.size() / 4);
  return weights_grouped_by(terms, grouping) >= least ? grouping : no_grouping;
}

inline Index grouping_to_eliminate(const Terms& terms) {
  return if_it_pays(terms, largest_grouping(terms));
}

/// The same, or a larger factor. The rows may forbid that one: see `GroupedData::can_eliminate`.
inline Index grouping_or_factor_to_eliminate(const Terms& terms) {
  Index best = largest_grouping(terms);
  for (Index k = 0; k < terms.term_count(); ++k) {
    const TermInfo& term = terms.info(k);
    if (term.kind == TermKind::factor && term.size > weights_grouped_by(terms, best)) best = k;
  }
  return if_it_pays(terms, best);
}

struct Partition {
  struct Place {
    bool is_eliminated;
    Index first;  ///< in a level's block, or in the dense part
  };

  /// A position in every level's block.
  struct Slot {
    Index first;   ///< its weight in level 0
    Index stride;  ///< to that in the next level
    bool is_intercept;
  };

  List<Place> places;  ///< of each term
  List<Slot> slots;
  Index levels = 0;
  bool has_flat_levels = false;  ///< those of a factor, less its baseline
  List<Index> dense_weights;     ///< ascending; the last is D, for the target

  Partition(const Terms& terms, Index grouping) : dense_weights(1) {
    for (Index k = 0; k < terms.term_count(); ++k) {
      const TermInfo& term = terms.info(k);
      if (is_in_grouping(terms, k, grouping)) {
        eliminate(term);
        continue;
      }
      places.push_back({false, dense_weights.size()});
      for (Index j = 0; j < term.size; ++j) dense_weights.push_back(term.first + j);
    }
    dense_weights.push_back(terms.size());
  }

  /// Without the target, whose column this is.
  [[nodiscard]] Index dense_size() const { return dense_weights.size() - 1; }
  [[nodiscard]] Index width() const { return slots.size(); }
  [[nodiscard]] Index weight_at(Index level, Index slot) const {
    return slots[slot].first + level * slots[slot].stride;
  }

  /// The place of each weight, and of the target, if the levels' blocks come first.
  [[nodiscard]] List<Index> elimination_order() const {
    List<Index> order(dense_weights.back() + 1);
    for (Index i = 0; i < levels * width(); ++i) order[weight_at(i / width(), i % width())] = i;
    for (Index j = 0; j <= dense_size(); ++j) order[dense_weights[j]] = levels * width() + j;
    return order;
  }

 private:
  void eliminate(const TermInfo& term) {
    has_flat_levels = !term.is_random();
    const Index count = has_flat_levels ? 1 : width_of(term);
    places.push_back({true, width()});
    levels = term.size / count;
    for (Index a = 0; a < count; ++a) {
      slots.push_back({term.first + a, count, a == 0 && term.kind != TermKind::random_slope});
    }
  }
};

}  // namespace blr::detail
