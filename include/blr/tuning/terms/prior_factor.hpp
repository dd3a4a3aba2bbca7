#pragma once

// A term's prior as a triangular factor, with an exactly zero pivot for each flat direction.
// Rounding would leave tiny pivots there, so their columns are found first, from the null space.

#include <algorithm>
#include <cmath>

#include "blr/factor/rotations.hpp"
#include "blr/tuning/terms/term_prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// Marks each weight at which some flat direction has its last non-zero.
template <Real T>
List<char> zero_pivots(const TermPrior<T>& term) {
  constexpr T negligible = 1 << 16;
  List<Vector<T>> open;
  for (Index j = 0; j < term.width; ++j) {
    if (term.precisions(j) > 0) continue;
    open.emplace_back(term.basis.col(j) / term.basis.col(j).cwiseAbs().maxCoeff());
  }
  List<char> is_zero(term.width);
  for (Index j = term.width - 1; j >= 0 && !open.empty(); --j) {
    for (Vector<T>& direction : open) {
      if (std::abs(direction(j)) > std::abs(open.back()(j))) direction.swap(open.back());
    }
    if (j >= open.size() && std::abs(open.back()(j)) <= negligible * epsilon_v<T>) continue;
    is_zero[j] = 1;
    for (Index k = 0; k + 1 < open.size(); ++k) {
      add_scaled(open[k].data(), -open[k](j) / open.back()(j), open.back().data(), j);
    }
    open.pop_back();
  }
  return is_zero;
}

/// Of one block of a term that has a basis. O(width³).
template <Real T>
Triangle<T> block_factor(const TermPrior<T>& term) {
  const List<char> is_zero = zero_pivots(term);
  List<Index> order;
  for (Index j = 0; j < term.width; ++j) order.push_back(j);
  std::stable_partition(order.begin(), order.end(), [&](Index j) { return is_zero[j] == 0; });

  // The rows are used up before they reach the columns that were moved to the end.
  Triangle<T> moved(term.width);
  RowBuffer<T> row(term.width);
  for (Index i = 0; i < term.width; ++i) {
    if (term.precisions(i) == 0) continue;
    std::fill_n(row.work(), padded_size(term.width), T{0});
    for (Index j = 0; j < term.width; ++j) row.work()[j] = term.coordinates(i, order[j]);
    absorb_counted_row<Fastest>(moved.view(), row.work(), 0, term.precisions(i));
  }
  Triangle<T> factor(term.width);
  for (Index i = 0; i < term.width && is_zero[order[i]] == 0; ++i) {
    factor.view().pivots()[order[i]] = moved.view().pivots()[i];
    for (Index j = i + 1; j < term.width; ++j) {
      if (order[j] > order[i]) factor.view().row(order[i])[order[j]] = moved.view().row(i)[j];
    }
  }
  return factor;
}

/// Writes all blocks of a term into an empty factor, from column `first` on.
template <Real T>
void write_term_prior(const TermPrior<T>& term, Index first, TriangleView<T> to) {
  const Triangle<T> block = term.has_basis() ? block_factor(term) : Triangle<T>(0);
  const T* const pivots = term.has_basis() ? block.view().pivots() : term.precisions.data();
  for (Index r = 0; r < term.repeats; ++r, first += term.width) {
    std::copy_n(pivots, term.width, to.pivots() + first);
    for (Index i = 0; i < block.size(); ++i) {
      std::copy_n(block.view().row(i) + i + 1, term.width - i - 1,
                  to.row(first + i) + first + i + 1);
    }
  }
}

/// The PriorForm of tuned terms. Its precisions are in units of σ² already.
template <Real T>
struct TunedTermsPrior {
  const TermPriors<T>* priors;

  template <Real Value>
  [[nodiscard]] MaybeFault write(TriangleView<Value> factor, long double /*scale*/) const {
    for (const TermPrior<T>& term : priors->terms) write_term_prior(term, term.first, factor);
    return std::nullopt;
  }
};

}  // namespace blr::detail
