#pragma once

// The posterior of the eliminated weights, in whitened coordinates. Given the dense part v, level l
// has the covariance J_l = (P_lᵀP_l)⁻¹ over σ², and its mean moves by -B_l v, where
// B_l = P_l⁻¹ G_l C_l W⁻¹. So the whole covariance is J + B K Bᵀ.

#include <algorithm>

#include "blr/tuning/terms/dense_posterior.hpp"
#include "blr/tuning/terms/elimination.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class LevelPosterior {
 public:
  explicit LevelPosterior(const Partition& partition)
      : conditional(partition),
        couplings(partition.levels),
        means(partition.width(), partition.levels),
        width_(partition.width()),
        inverse_(width_, width_),
        shares_(width_, width_) {}

  LevelMatrices<T> conditional;  ///< J_l
  List<LevelRows<T>> couplings;  ///< B_l
  Matrix<T> means;

  void update(const Elimination<T>& solved, const DensePosterior<T>& dense) {
    for (Index level = 0; level < couplings.size(); ++level) {
      invert(solved, level);
      couple(solved.data.crossed[level], dense, level);
    }
  }

 private:
  /// Sets J_l, and `shares_` to P_l⁻¹ G_l.
  void invert(const Elimination<T>& solved, Index level) {
    for (Index a = width_ - 1; a >= 0; --a) {
      for (Index b = 0; b < width_; ++b) {
        T unit = a == b ? 1 : 0;
        T gain = solved.gains(level, a, b);
        for (Index c = a + 1; c < width_; ++c) {
          unit -= solved.roots(level, a, c) * inverse_(c, b);
          gain -= solved.roots(level, a, c) * shares_(c, b);
        }
        inverse_(a, b) = unit / solved.roots(level, a, a);
        shares_(a, b) = gain / solved.roots(level, a, a);
      }
      for (Index b = a; b < width_; ++b) {
        T sum = 0;
        for (Index c = b; c < width_; ++c) sum += inverse_(a, c) * inverse_(b, c);
        conditional(level, a, b) = conditional(level, b, a) = sum;
      }
    }
  }

  void couple(const LevelRows<T>& crossed, const DensePosterior<T>& dense, Index level) {
    LevelRows<T>& to = couplings[level];
    if (to.size() == 0) list_columns(crossed, dense, to);
    std::fill(to.values.begin(), to.values.end(), T{0});
    for (Index a = 0; a < width_; ++a) {
      T mean = 0;
      Index at = 0;
      crossed.combine(&shares_(a, 0), width_, width_, [&](Index j, T value) {
        mean -= value * dense.weights(j);
        if (j == dense.blocks.size()) return;
        const WhiteningBlock<T>& block = dense.blocks[j];
        while (to.columns[at] < block.first) ++at;
        for (Index i = 0; i < block.width; ++i) {
          to.values[(at + i) * width_ + a] += value * block.backward(j - block.first, i);
        }
      });
      means(a, level) = mean;
      for (Index i = 0; i < to.size(); ++i) {
        to.values[i * width_ + a] /= dense.blocks[to.columns[i]].scale;
      }
    }
  }

  /// W⁻¹ fills each block that a row meets.
  void list_columns(const LevelRows<T>& crossed, const DensePosterior<T>& dense, LevelRows<T>& to) {
    listed_.clear();
    for (const int j : crossed.columns) {
      if (j == dense.blocks.size() || (!listed_.empty() && listed_.back() >= j)) continue;
      const WhiteningBlock<T>& block = dense.blocks[j];
      for (Index i = 0; i < block.width; ++i) listed_.push_back(static_cast<int>(block.first + i));
    }
    to.columns = listed_;
    to.values.resize(to.size() * width_);
  }

  Index width_;
  Matrix<T> inverse_;
  Matrix<T> shares_;
  List<int> listed_;
};

}  // namespace blr::detail
