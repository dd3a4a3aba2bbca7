#pragma once

// The factor of the whole posterior, with the weights in their own order, from its parts. The dense
// part's rows go straight to their places. Each level's rows are then rotated in, the last first,
// so they meet only the dense rows before them: with p of those, that is O(p D²) and not O(D³).
// Where p is large, Cholesky's method on the register tiles is quicker, if it is accurate.

#include <algorithm>

#include "blr/factor/rotations.hpp"
#include "blr/tuning/terms/elimination.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class WholeFactor {
 public:
  WholeFactor(const TermPriors<T>& priors, const Elimination<T>& solved, TriangleView<T> to)
      : priors_(priors),
        solved_(solved),
        partition_(solved.data.partition),
        to_(to),
        row_(to.size()) {}

  /// Overwrites the factor of the prior.
  void write() {
    if (!try_gram()) rotate_levels();
    for (Index j = 1; j <= partition_.dense_size(); ++j) {
      to_.row(0)[partition_.dense_weights[j]] += solved_.data.shifts(j);
    }
    to_.trace() += solved_.data.squares.sum() + solved_.added_squares;
  }

 private:
  [[nodiscard]] bool is_gram_quicker() const {
    // A rotation takes two multiply-adds for each entry, at a fifth of the tiles' speed.
    constexpr double lead = 10;
    const List<Index>& places = partition_.dense_weights;
    double rotations = 0;
    for (const Partition::Slot& slot : partition_.slots) {
      const Index before =
          std::lower_bound(places.begin(), places.end(), slot.first) - places.begin();
      rotations += static_cast<double>(before * partition_.levels);
    }
    const auto size = static_cast<double>(to_.size());
    return size > panel_rows<T> && lead * rotations > size * size / 6;
  }

  [[nodiscard]] bool try_gram() {
    const ConstTriangleView<T> dense = solved_.factor.view();
    if (!is_gram_quicker() || !keeps_half_the_digits(dense)) return false;
    const List<Index>& places = partition_.dense_weights;
    Gram<T, Fastest> gram(to_.size());
    const Matrix<T> products = gram_matrix(dense_root(dense, dense.size()));
    for (Index i = 0; i < dense.size(); ++i) {
      for (Index j = i; j < dense.size(); ++j) gram.row(places[i])[places[j]] = products(j, i);
    }
    LevelRows<T> listed;
    List<T> work;
    const T one = 1;
    for (Index i = 0; i < partition_.levels * partition_.width(); ++i) {
      write_row(i / partition_.width(), i % partition_.width());
      list_row(listed);
      add_row_products<T>(gram, listed, &one, 1, 1, work);
    }
    if (gram.factor_into(to_, to_.size() - 1) && keeps_half_the_digits<T>(to_)) return true;
    std::fill_n(to_.pivots(), to_.size(), T{0});
    for (Index i = 0; i < to_.size(); ++i) to_.tail(i, to_.size()).setZero();
    return false;
  }

  void list_row(LevelRows<T>& to) {
    to.columns.clear();
    to.values.clear();
    for (Index j = 0; j < to_.size(); ++j) {
      if (row_.work()[j] == 0) continue;
      to.columns.push_back(static_cast<int>(j));
      to.values.push_back(row_.work()[j]);
    }
  }

  void rotate_levels() {
    for (const TermPrior<T>& term : priors_.terms) {
      if (term.place.is_eliminated) clear_prior(term);
    }
    place_dense_rows();
    for (Index k = priors_.terms.size() - 1; k >= 0; --k) {
      const TermPrior<T>& term = priors_.terms[k];
      for (Index j = term.repeats * term.width - 1; term.place.is_eliminated && j >= 0; --j) {
        write_row(j / term.level_width(), term.place.first + j % term.level_width());
        rotate_in(term, j / term.level_width());
      }
    }
  }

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
      for (Index i = 0; term.place.is_eliminated && i < term.level_width(); ++i) {
        const T entry = solved_.roots(level, a, term.place.first + i) *
                        term.scale(partition_.has_flat_levels ? level : i);
        for (Index j = 0; j < term.level_width(); ++j) {
          x[partition_.weight_at(level, term.place.first + j)] +=
              entry * (term.has_basis() ? term.coordinates(i, j) : 1);
        }
      }
    }
  }

  void rotate_in(const TermPrior<T>& term, Index level) {
    const Index own = term.first + level * term.level_width();
    const Index* const places = partition_.dense_weights.data();
    Fastest::run<T>([&, to = to_, x = row_.work()]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      T weight = 1;
      T scales = 1;
      for (Index i = 0; places[i] < own; ++i) {
        weight = rotate_pivot<P>(to, x, places[i], weight, scales);
      }
      for (Index j = own; j < own + term.level_width() && weight > 0; ++j) {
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
