#pragma once

// The posterior of the dense part in the whitened coordinates v = W θ. With the factor Uᵀ diag(d) U
// and X = W U⁻¹ / √d, its covariance over σ² is K = X Xᵀ. W is block diagonal, so X is all but
// triangular, and each of the two steps takes size³ / 6 multiply-adds.

#include <algorithm>
#include <array>
#include <cmath>

#include "blr/batch/dense/gram.hpp"
#include "blr/batch/dense/panel_solve.hpp"
#include "blr/tuning/terms/term_prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// The block of W that holds a dense column.
template <Real T>
struct WhiteningBlock {
  const TermPrior<T>* term = nullptr;  ///< null where the block is 1 × 1
  Index first = 0;
  Index width = 1;
  T scale = 1;  ///< of the column's own coordinate

  /// Entries of W and W⁻¹, without the scales. i and j count from `first`.
  [[nodiscard]] T forward(Index i, Index j) const { return term ? term->coordinates(i, j) : 1; }
  [[nodiscard]] T backward(Index i, Index j) const { return term ? term->basis(i, j) : 1; }
};

/// The factor without its first rows and columns, which are whole groups.
template <Real T>
void copy_trailing(ConstTriangleView<T> from, Index first, TriangleView<T> to) {
  std::copy_n(from.pivots() + first, padded_size(to.size()), to.pivots());
  const Index count = to.data() + to.storage(to.size()) - to.row(0);
  std::copy_n(from.row(first) + first, count, to.row(0));
}

template <Real T>
class DensePosterior {
 public:
  explicit DensePosterior(Index size) : blocks(size), size_(size), work_(size + 1) {}

  List<WhiteningBlock<T>> blocks;
  Vector<T> weights;     ///< the mean of θ, and then -1 for the target
  Vector<T> mean;        ///< of v
  Matrix<T> covariance;  ///< K

  void update(const TermPriors<T>& priors, ConstTriangleView<T> factor) {
    list_blocks(priors);
    weights.setConstant(size_ + 1, -1);
    regress(factor, size_, weights.data(), size_);
    mean.setZero(size_);
    for (Index i = 0; i < size_; ++i) {
      for_each_in_row(i, [&](Index j, T entry) { mean(i) += entry * weights(j); });
    }
    root_.setZero(round_up(size_, line_count<T>) | line_count<T>, size_);
    for (Index first = 0; first < size_; first += height) invert_rows(factor, first);
    multiply_out();
  }

 private:
  // Short enough to skip most zeros, and a whole number of tiles in every instruction set.
  static constexpr Index height = 48;

  void list_blocks(const TermPriors<T>& priors) {
    for (const TermPrior<T>& term : priors.terms) {
      for (Index j = 0; !term.place.is_eliminated && j < term.repeats * term.width; ++j) {
        const Index at = term.place.first + j;
        const Index i = j % term.width;
        blocks[at] = term.has_basis() ? WhiteningBlock<T>{&term, at - i, term.width, term.scale(i)}
                                      : WhiteningBlock<T>{nullptr, at, 1, term.scale(i)};
      }
    }
  }

  template <std::invocable<Index, T> Take>
  void for_each_in_row(Index i, const Take& take) const {
    const WhiteningBlock<T>& block = blocks[i];
    for (Index j = 0; j < block.width; ++j) {
      take(block.first + j, block.scale * block.forward(i - block.first, j));
    }
  }

  /// Some rows of X, which go to the columns of `root_`.
  void invert_rows(ConstTriangleView<T> factor, Index first) {
    const Index count = std::min(height, size_ - first);
    const Index start = blocks[first].first & -row_group;
    const TriangleView<T> trailing(work_.view().data(), size_ + 1 - start);
    copy_trailing(factor, start, trailing);
    Panel<T> panel(count, trailing.size());
    Block<T> rows = panel.start(count);
    rows.setZero();
    for (Index i = 0; i < count; ++i) {
      for_each_in_row(first + i, [&](Index j, T entry) { rows(i, j - start) = entry; });
    }
    alignas(cache_line) std::array<T, height> variances;
    solve_panel<Fastest, T>(trailing, panel, size_ - start, variances.data());
    for (Index j = start; j < size_; ++j) {
      const T scale = 1 / std::sqrt(factor.pivots()[j]);
      for (Index i = 0; i < count; ++i) root_(j, first + i) = scale * rows(i, j - start);
    }
  }

  void multiply_out() {
    constexpr Index depth = 2 * height;
    Gram<T, Fastest> sums(size_);
    for (Index first = 0, count = 0; first < size_; first += depth) {
      const Index rows = std::min(depth, round_up(size_ - first, line_count<T>));
      while (count < size_ && blocks[count].first < first + rows) ++count;
      sums.add(Columns<T>{&root_(first, 0), rows, root_.rows()}, {0, count});
    }
    covariance = sums.symmetric();
  }

  Index size_;
  Triangle<T> work_;
  Matrix<T> root_;  // Xᵀ
};

}  // namespace blr::detail
