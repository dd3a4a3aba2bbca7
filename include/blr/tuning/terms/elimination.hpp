#pragma once

// The posterior of GroupedData under given priors. With Λ a root of a level's prior covariance,
// rotations take its rows and its prior to
//
//   [ R_l Λ  C_l ]      [ P_l  G_l C_l ]
//   [   I     0  ]  →   [  0   N_l C_l ]
//
// The dense part then has the precision within + Σ C_lᵀN_lᵀN_l C_l + prior. Every term is positive
// semi-definite, so nothing cancels, however small the noise is.

#include <algorithm>
#include <cmath>
#include <optional>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/factor/conditioning.hpp"
#include "blr/tuning/terms/grouped_data.hpp"
#include "blr/tuning/terms/prior_factor.hpp"

namespace blr::inline BLR_ABI::detail {

/// Whether a factor may come from a Gram matrix, whose sums have cancelled to the share `left`.
template <Real T>
bool keeps_half_the_digits(ConstTriangleView<T> factor, T left = 1) {
  return left * independence(factor, 0, factor.size()) > std::sqrt(epsilon_v<T>);
}

/// The rows N_l C_l of all levels.
template <Real T>
class BetweenRows final : public RowSource<T> {
 public:
  BetweenRows(const GroupedData<T>& data, const LevelMatrices<T>& shares)
      : data_(data), shares_(shares), width_(data.partition.width()) {}

  [[nodiscard]] Index rows() const override { return data_.partition.levels * width_; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }

  void read(Index first, Block<T> to, T* /*weights*/) const override {
    to.setZero();
    for (Index i = 0; i < to.rows(); ++i) {
      const Index level = (first + i) / width_;
      data_.crossed[level].combine(&shares_(level, (first + i) % width_, 0), 1, width_,
                                   [&](Index j, T value) { to(i, j) = value; });
    }
  }

 private:
  const GroupedData<T>& data_;
  const LevelMatrices<T>& shares_;
  Index width_;
};

template <Real T>
class Elimination {
 public:
  explicit Elimination(const GroupedData<T>& grouped)
      : data(grouped),
        roots(grouped.partition),
        gains(grouped.partition),
        factor(grouped.partition.dense_size() + 1),
        remainders_(grouped.partition) {}

  const GroupedData<T>& data;
  LevelMatrices<T> roots;  ///< P_l, which is upper triangular
  LevelMatrices<T> gains;  ///< G_l
  Triangle<T> factor;      ///< of the dense part, with the levels integrated out
  T log_determinant = 0;   ///< of the posterior precision over the prior's, up to a constant

  T added_squares = 0;  ///< to the residuals of an exact fit

  /// The weighted squares of the residuals, plus the penalty.
  [[nodiscard]] T misfit() const { return factor.view().pivots()[factor.size() - 1]; }

  /// False on overflow. Without `has_levels`, the eliminated weights are fixed at 0.
  [[nodiscard]] bool solve(const TermPriors<T>& priors, bool has_levels = true) {
    log_determinant = 0;
    if (has_levels && data.partition.has_flat_levels) {
      take_flat_levels();
    } else {
      rotate_levels(priors, has_levels);
    }
    if (!try_gram(priors) && !reflect(priors)) return false;
    factor.view().pivots()[factor.size() - 1] += added_squares;
    log_determinant += log_pivot_product<T>(factor.view(), factor.size() - 1);
    for (const TermPrior<T>& term : priors.terms) {
      for (Index j = 0; !term.place.is_eliminated && j < term.width; ++j) {
        log_determinant -= static_cast<T>(2 * term.repeats) * std::log(term.scale(j));
      }
    }
    return true;
  }

 private:
  /// A flat level takes its row whole. One with no rows keeps its prior.
  void take_flat_levels() {
    for (Index level = 0; level < data.partition.levels; ++level) {
      const T own = data.own(level, 0, 0);
      roots(level, 0, 0) = own > 0 ? own : 1;
      gains(level, 0, 0) = 1;
      remainders_(level, 0, 0) = 0;
      log_determinant += 2 * std::log(roots(level, 0, 0));
    }
  }

  void rotate_levels(const TermPriors<T>& priors, bool has_levels) {
    const Index width = data.partition.width();
    Matrix<T> prior_root = Matrix<T>::Zero(width, width);
    for (const TermPrior<T>& term : priors.terms) {
      if (!has_levels || !term.place.is_eliminated) continue;
      for (Index j = 0, at = term.place.first; j < term.width; ++j) {
        for (Index i = 0; i < term.width; ++i) {
          prior_root(at + i, at + j) = (term.has_basis() ? term.basis(i, j) : 1) / term.scale(j);
        }
      }
    }
    List<T> row(width);
    for (Index level = 0; level < data.partition.levels; ++level) {
      rotate_level(level, prior_root, row.data());
    }
  }

  void rotate_level(Index level, const Matrix<T>& prior_root, T* row) {
    const Index width = prior_root.rows();
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b < width; ++b) {
        roots(level, a, b) = remainders_(level, a, b) = a == b ? 1 : 0;
        gains(level, a, b) = 0;
      }
    }
    for (Index i = 0; i < width; ++i) {
      for (Index b = 0; b < width; ++b) {
        row[b] = 0;
        for (Index a = 0; a < width; ++a) row[b] += data.own(level, i, a) * prior_root(a, b);
      }
      for (Index a = 0; a < width; ++a) {
        const T length = std::sqrt(roots(level, a, a) * roots(level, a, a) + row[a] * row[a]);
        const T c = roots(level, a, a) / length;
        const T s = row[a] / length;
        rotate(c, s, &roots(level, a, a), row + a, width - a);
        rotate(c, s, &gains(level, a, 0), &remainders_(level, i, 0), width);
      }
    }
    for (Index a = 0; a < width; ++a) log_determinant += 2 * std::log(roots(level, a, a));
  }

  static void rotate(T c, T s, T* upper, T* lower, Index count) {
    for (Index j = 0; j < count; ++j) {
      const T above = upper[j];
      upper[j] = c * above + s * lower[j];
      lower[j] = c * lower[j] - s * above;
    }
  }

  /// The route that is accurate for any rows.
  [[nodiscard]] bool reflect(const TermPriors<T>& priors) {
    const TriangleView<T> to = factor.view();
    copy_triangle(data.within_factor().view(), to);
    if (data.partition.levels > 0 && !absorb_batch(to, BetweenRows<T>(data, remainders_))) {
      return false;
    }
    Triangle<T> prior(to.size());
    for (const TermPrior<T>& term : priors.terms) {
      if (!term.place.is_eliminated) write_term_prior(term, term.place.first, prior.view());
    }
    return recompute_trace(prior.view()) && merge_triangles<Fastest, T>(to, prior.view());
  }

  /// The route whose sums cost by the non-zeros.
  [[nodiscard]] bool try_gram(const TermPriors<T>& priors) {
    if (!data.within_gram) return false;
    gram_ = data.within_gram;
    const Index width = data.partition.width();
    List<T> work;
    for (Index i = 0; i < data.partition.levels * width; ++i) {
      add_row_products<T>(*gram_, data.crossed[i / width], &remainders_(i / width, i % width, 0),
                          width, 1, work);
    }
    for (const TermPrior<T>& term : priors.terms) {
      if (!term.place.is_eliminated) add_precision(term);
    }
    const TriangleView<T> to = factor.view();
    T left = 1;  // of a sum of squares, once the levels are taken out
    for (Index j = 0; j < to.size(); ++j) {
      if (data.summed(j) > 0) left = std::min(left, gram_->row(j)[j] / data.summed(j));
    }
    return gram_->factor_into(to, to.size() - 1) && keeps_half_the_digits<T>(to, left);
  }

  void add_precision(const TermPrior<T>& term) {
    Matrix<T> block;
    if (term.has_basis()) {
      block = term.coordinates;
      for (Index j = 0; j < term.width; ++j) block.row(j) *= std::sqrt(term.precisions(j));
      block = gram_matrix(block);
    }
    for (Index j = 0; j < term.repeats * term.width; ++j) {
      const Index at = term.place.first + j;
      const Index i = j % term.width;
      if (term.has_basis()) {
        add_scaled(gram_->row(at) + at, T{1}, &block(i, i), term.width - i);
      } else {
        gram_->row(at)[at] += term.precisions(i);
      }
    }
  }

  LevelMatrices<T> remainders_;  // N_l
  std::optional<Gram<T, Fastest>> gram_;
};

}  // namespace blr::detail
