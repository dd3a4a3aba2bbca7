#pragma once

// All that the derivatives of the evidence need. In whitened coordinates, let v be the posterior
// mean and H = I - the posterior covariance over σ². For directions E and F,
//
//   freedom = tr HE     penalty = vᵀE v     overlap = tr HEHF     information = vᵀE H F v
//
// A variance's freedom is its effective number of parameters γ. The last is the average information
// of Gilmour, Thompson and Cullis (1995).

#include <algorithm>

#include "blr/batch/dense/product.hpp"
#include "blr/tuning/terms/level_posterior.hpp"
#include "blr/tuning/terms/level_products.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class Traces {
 public:
  explicit Traces(const Partition& partition)
      : partition_(partition), dense_(partition.dense_size()), levels_(partition) {}

  Vector<T> freedom;
  Vector<T> penalty;
  Matrix<T> overlap;
  Matrix<T> information;

  /// O(size³ + size · non-zeros), for the dense part's size and the levels' non-zeros.
  void update(const TermPriors<T>& priors, const Elimination<T>& solved) {
    directions_ = priors.directions();
    const Index count = directions_.size();
    freedom.setZero(count);
    penalty.setZero(count);
    overlap.setZero(count, count);
    information.setZero(count, count);
    if (count == 0) return;
    dense_.update(priors, solved.factor.view());
    moved_.setZero(partition_.dense_size(), count);
    add_dense_part();
    if (partition_.levels > 0 && !partition_.has_flat_levels) add_levels(solved);
    const Matrix<T> spread =
        multiply(dense_.covariance.topLeftCorner(moved_.rows(), moved_.rows()), moved_);
    multiply_add(information, moved_.transpose(), spread, -1);
  }

  /// Of a term's weights, where a flat one counts 1.
  [[nodiscard]] T effective_parameters(const TermPrior<T>& term) const {
    T sum = 0;
    for (Index m = 0; m < term.variances.size(); ++m) sum += freedom(term.parameter + m);
    for (Index j = 0; j < term.width; ++j) {
      if (!term.is_flat(j)) continue;
      const Index at = term.place.first + j;
      if (term.precisions(j) == 0) {
        sum += 1;
      } else if (freedom.size() > 0 && !term.place.is_eliminated) {
        sum += determined(at, at);
      }
    }
    return std::max(sum, T{0});
  }

 private:
  /// An entry of the dense part of H.
  [[nodiscard]] T determined(Index i, Index j) const {
    return (i == j ? 1 : 0) - dense_.covariance(i, j);
  }

  void add_dense_part() {
    for (Index e = 0; e < directions_.size(); ++e) {
      if (directions_[e].is_eliminated) continue;
      for (const auto& entry : directions_[e].entries) {
        freedom(e) += entry.value * determined(entry.row, entry.column);
        moved_(entry.row, e) += entry.value * dense_.mean(entry.column);
      }
      penalty(e) = dot(&moved_(0, e), dense_.mean.data(), moved_.rows());
      for (Index f = 0; f <= e; ++f) {
        if (directions_[f].is_eliminated) continue;
        overlap(e, f) = overlap(f, e) = dense_overlap(directions_[e], directions_[f]);
        information(e, f) = information(f, e) = dot(&moved_(0, e), &moved_(0, f), moved_.rows());
      }
    }
  }

  [[nodiscard]] T dense_overlap(const Direction<T>& first, const Direction<T>& second) const {
    T sum = 0;
    for (const auto& e : first.entries) {
      T inner = 0;
      for (const auto& f : second.entries) {
        inner += f.value * determined(f.row, e.column) * determined(f.column, e.row);
      }
      sum += e.value * inner;
    }
    return sum;
  }

  void add_levels(const Elimination<T>& solved) {
    const Index width = partition_.width();
    List<Index> own;
    List<Matrix<T>> blocks;
    for (Index e = 0; e < directions_.size(); ++e) {
      if (!directions_[e].is_eliminated) continue;
      own.push_back(e);
      Matrix<T>& block = blocks.emplace_back(Matrix<T>::Zero(width, width));
      for (const auto& entry : directions_[e].entries) block(entry.row, entry.column) = entry.value;
    }
    levels_.update(solved, dense_);
    LevelMatrices<T> inherited(partition_);
    LevelProducts<T>(levels_.couplings, blocks, partition_.dense_size())
        .run(dense_.covariance, products_, inherited);
    for (Index i = 0; i < own.size(); ++i) {
      add_own_sums(own[i], inherited);
      for (Index j = 0; j <= i; ++j) add_pair_sums(own[i], own[j], inherited);
      for (Index j = 0; j <= i; ++j) {
        overlap(own[i], own[j]) += trace_of_product(products_[i], products_[j]);
        overlap(own[j], own[i]) = overlap(own[i], own[j]);
      }
      add_crossed_overlaps(own[i], products_[i]);
    }
  }

  /// `inherited` is each B_l K B_lᵀ.
  void add_own_sums(Index e, const LevelMatrices<T>& inherited) {
    const Index width = partition_.width();
    for (const auto& [a, b, value] : directions_[e].entries) {
      for (Index l = 0; l < partition_.levels; ++l) {
        const T moved = value * levels_.means(b, l);
        const LevelRows<T>& coupling = levels_.couplings[l];
        freedom(e) += value * (given_dense(l, a, b) - inherited(l, a, b));
        penalty(e) += moved * levels_.means(a, l);
        for (Index i = 0; i < coupling.size(); ++i) {
          moved_(coupling.columns[i], e) -= moved * coupling.values[i * width + a];
        }
      }
    }
  }

  void add_pair_sums(Index e, Index f, const LevelMatrices<T>& inherited) {
    for (const auto& [a, b, left] : directions_[e].entries) {
      for (const auto& [c, d, right] : directions_[f].entries) {
        T traces = 0;
        T forms = 0;
        for (Index l = 0; l < partition_.levels; ++l) {
          traces += given_dense(l, d, a) * (given_dense(l, b, c) - 2 * inherited(l, b, c));
          forms += levels_.means(a, l) * given_dense(l, b, c) * levels_.means(d, l);
        }
        overlap(e, f) += left * right * traces;
        information(e, f) += left * right * forms;
      }
    }
    information(f, e) = information(e, f);
  }

  /// An entry of I - J_l.
  [[nodiscard]] T given_dense(Index level, Index a, Index b) const {
    return (a == b ? 1 : 0) - levels_.conditional(level, a, b);
  }

  /// With each dense direction F: tr(F · product · K), for the product K Σ B_lᵀ E B_l.
  void add_crossed_overlaps(Index e, const Matrix<T>& product) {
    for (Index f = 0; f < directions_.size(); ++f) {
      if (directions_[f].is_eliminated) continue;
      T sum = 0;
      for (Index j = 0; j < product.cols(); ++j) {
        for (const auto& entry : directions_[f].entries) {
          sum += entry.value * product(entry.row, j) * dense_.covariance(entry.column, j);
        }
      }
      overlap(e, f) = overlap(f, e) = sum;
    }
  }

  static T trace_of_product(const Matrix<T>& a, const Matrix<T>& b) {
    T sum = 0;
    for (Index strip = 0; strip < a.rows(); strip += row_group) {
      const Index end = std::min(strip + row_group, a.rows());
      for (Index j = 0; j < a.cols(); ++j) {
        for (Index i = strip; i < end; ++i) sum += a(i, j) * b(j, i);
      }
    }
    return sum;
  }

  const Partition& partition_;
  DensePosterior<T> dense_;
  LevelPosterior<T> levels_;
  List<Direction<T>> directions_;
  List<Matrix<T>> products_;
  Matrix<T> moved_;  // for each direction, the dense part of E v less Bᵀ times the levels' part
};

}  // namespace blr::detail
