#pragma once

// The weights of Terms in two parts. The random terms on one grouping column have a block-diagonal
// precision, with a small block for each level, since no row meets two levels. They are eliminated
// first, as in MixedModels.jl. All other weights, and then the target, are the dense part.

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

inline constexpr Index no_grouping = -1;

/// The weights of the random terms that are grouped by this column.
inline Index weights_grouped_by(const Terms& terms, Index column) {
  Index count = 0;
  for (Index k = 0; k < terms.term_count(); ++k) {
    const TermInfo& term = terms.info(k);
    if (term.is_random() && term.columns.front() == column) count += term.size;
  }
  return count;
}

/// The grouping column with the most weights, if there is one.
inline Index largest_grouping(const Terms& terms) {
  Index best = no_grouping;
  for (Index k = 0; k < terms.term_count(); ++k) {
    if (!terms.info(k).is_random()) continue;
    const Index column = terms.info(k).columns.front();
    if (weights_grouped_by(terms, column) > weights_grouped_by(terms, best)) best = column;
  }
  return best;
}

/// The same, but only if to eliminate it saves more than it costs.
inline Index grouping_to_eliminate(const Terms& terms) {
  constexpr Index fewest_weights = 64;
  const Index column = largest_grouping(terms);
  const bool pays = weights_grouped_by(terms, column) >= std::max(fewest_weights, terms.size() / 4);
  return pays ? column : no_grouping;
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
  List<Index> dense_weights;  ///< ascending; the last is D, for the target

  Partition(const Terms& terms, Index grouping) : dense_weights(1) {
    for (Index k = 0; k < terms.term_count(); ++k) {
      const TermInfo& term = terms.info(k);
      if (term.is_random() && term.columns.front() == grouping) {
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
    const Index count = width_of(term);
    places.push_back({true, width()});
    levels = term.size / count;
    for (Index a = 0; a < count; ++a) {
      slots.push_back({term.first + a, count, a == 0 && term.kind != TermKind::random_slope});
    }
  }
};

}  // namespace blr::detail
