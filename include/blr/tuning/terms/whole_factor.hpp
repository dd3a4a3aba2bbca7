#pragma once

// The factor of the whole posterior, with the weights in their own order, from its parts. The dense
// part's rows go straight to their places. Each level's rows are then rotated in, the last first, so
// they meet only the dense rows before them: with p of those, that is O(p D²) and not O(D³).

#include <algorithm>

#include "blr/factor/rotations.hpp"
#include "blr/tuning/terms/elimination.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class WholeFactor {
 public:
  WholeFactor(const TermPriors<T>& priors, const Elimination<T>& solved, TriangleView<T> to)
      : priors_(priors), solved_(solved), partition_(solved.data.partition), to_(to), row_(to.size()) {}

  /// Overwrites the factor of the prior.
  void write() {
    for (const TermPrior<T>& term : priors_.terms) {
      if (term.place.is_eliminated) clear_prior(term);
    }
    place_dense_rows();
    for (Index k = priors_.terms.size() - 1; k >= 0; --k) {
      const TermPrior<T>& term = priors_.terms[k];
      for (Index j = term.repeats * term.width - 1; term.place.is_eliminated && j >= 0; --j) {
        write_row(j / term.width, term.place.first + j % term.width);
        rotate_in(term, j / term.width);
      }
    }
    for (Index j = 1; j <= partition_.dense_size(); ++j) {
      to_.row(0)[partition_.dense_weights[j]] += solved_.data.shifts(j);
    }
    to_.trace() += solved_.data.squares.sum();
  }

 private:
  void clear_prior(const TermPrior<T>& term) {
    for (Index j = term.first; j < term.first + term.repeats * term.width; ++j) {
      to_.pivots()[j] = 0;
      to_.row(j)[j + 1] = 0;
    }
  }

  void place_dense_rows() {
    const ConstTriangleView<T> dense = solved_.factor.view();
    const List<Index>& places = partition_.dense_weights;
    for (Index i = 0; i < dense.size(); ++i) {
      to_.pivots()[places[i]] = dense.pivots()[i];
      T* const row = to_.row(places[i]);
      for (Index j = i + 1; j < dense.size(); ++j) row[places[j]] = dense.row(i)[j];
    }
  }

  /// Row a of [P_l Λ⁻¹, G_l C_l].
  void write_row(Index level, Index a) {
    T* const x = row_.work();
    std::fill_n(x, padded_size(to_.size()), T{0});
    solved_.data.crossed[level].combine(
        &solved_.gains(level, a, 0), 1, partition_.width(),
        [&](Index j, T value) { x[partition_.dense_weights[j]] = value; });
    for (const TermPrior<T>& term : priors_.terms) {
      for (Index i = 0; term.place.is_eliminated && i < term.width; ++i) {
        const T entry = solved_.roots(level, a, term.place.first + i) * term.scale(i);
        for (Index j = 0; j < term.width; ++j) {
          x[partition_.weight_at(level, term.place.first + j)] +=
              entry * (term.has_basis() ? term.coordinates(i, j) : 1);
        }
      }
    }
  }

  void rotate_in(const TermPrior<T>& term, Index level) {
    const Index own = term.first + level * term.width;
    const Index* const places = partition_.dense_weights.data();
    Fastest::run<T>([&, to = to_, x = row_.work()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      T weight = 1;
      T scales = 1;
      for (Index i = 0; places[i] < own; ++i) weight = rotate_pivot<P>(to, x, places[i], weight, scales);
      for (Index j = own; j < own + term.width && weight > 0; ++j) {
        weight = rotate_pivot<P>(to, x, j, weight, scales);
      }
    });
  }

  const TermPriors<T>& priors_;
  const Elimination<T>& solved_;
  const Partition& partition_;
  TriangleView<T> to_;
  RowBuffer<T> row_;
};

template <Real T>
void write_whole_factor(const TermPriors<T>& priors, const Elimination<T>& solved,
                        TriangleView<T> to) {
  WholeFactor<T>(priors, solved, to).write();
}

}  // namespace blr::detail
