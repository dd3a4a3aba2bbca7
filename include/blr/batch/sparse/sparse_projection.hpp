#pragma once

// Evaluates a factor at sparse rows φ. Given A⁻¹, the quadratic form φᵀA⁻¹φ takes one step for each
// pair of non-zeros. That sum can cancel, as when a broad prior leaves one-hot weights uncertain
// but their sum with the intercept is well determined. So each row takes the first of three methods
// that is accurate: plain arithmetic, double-word arithmetic, and forward substitution.

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "blr/batch/sparse/doubled_matrix.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/sparse_panel.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class SparseProjection {
  using Entry = typename SparsePanel<T>::Entry;
  using Entries = std::span<const Entry>;
  using Flags = Eigen::Array<bool, Dynamic, 1>;

 public:
  /// O(features³). The factor must outlive this, unchanged.
  SparseProjection(ConstTriangleView<T> factor, Index features)
      : factor_(factor),
        inverse_(features),
        roots_(features),
        weights_(features, factor.size() - features) {
    for (Index k = 0; k < weights_.cols(); ++k) {
      regress(factor, features + k, &weights_(0, k), features);
    }
    for (Index group = (features - 1) & -row_group; group >= 0; group -= row_group) {
      invert_group(group, std::min(group + row_group, features));
    }
  }

  /// Whether A⁻¹ is accurate and has not underflowed. If not, nothing else may be called.
  [[nodiscard]] bool is_accurate() const {
    constexpr T tolerance = 1e-9;
    constexpr T least = min_reliable<T> / epsilon_v<T>;
    T growth = 0;
    for (Index i = 0; i < roots_.size(); ++i) {
      if (factor_.is_exact(i)) continue;
      if (!(roots_(i) * roots_(i) >= least)) return false;
      const auto row = factor_.tail(i, roots_.size());
      const T reach = roots_(i) + row.cwiseAbs().dot(roots_.tail(row.size()));
      growth += factor_.pivots()[i] * reach * reach;
    }
    return doubled_epsilon<T> * growth <= tolerance;
  }

  /// A row for each of the panel's, and a column for each target.
  [[nodiscard]] Matrix<T> fitted(const SparsePanel<T>& panel) const {
    Matrix<T> values = Matrix<T>::Zero(panel.rows(), weights_.cols());
    for (Index k = 0; k < values.cols(); ++k) {
      for (const auto& [i, j, value] : panel.entries()) values(i, k) += value * weights_(j, k);
    }
    return values;
  }

  [[nodiscard]] Vector<T> quadratic_forms(const SparsePanel<T>& panel) const {
    Vector<T> least = Vector<T>::Zero(panel.rows());
    for (const auto& [i, j, value] : panel.entries()) least(i) += roots_(j) * std::abs(value);
    least = least.cwiseAbs2() / most_cancelled;

    Vector<T> values = Vector<T>::Zero(panel.rows());
    if (is_plain_likely()) add_plain(panel, values);
    const Flags cancelled = values.array() < least.array();
    if (cancelled.any()) redo_doubled(panel, cancelled, values);
    for (Index i = 0; i < panel.rows(); ++i) {
      const bool is_sound = values(i) >= epsilon_v<T> * least(i);
      if (!is_sound || !std::isfinite(values(i))) values(i) = substituted(panel.row(i));
    }
    return values;
  }

 private:
  /// The terms of a plain sum may exceed it by this factor, for a relative error near 1e-12.
  static constexpr T most_cancelled = 4096;

  [[nodiscard]] auto prefetcher() const {
    return [this](Index j) BLR_INLINE_LAMBDA { inverse_.prefetch(j); };
  }

  /// Row i of A⁻¹, right of its diagonal, is minus row i of U times the rows below.
  void invert_group(Index first, Index end) {
    const Index size = inverse_.size();
    const auto multiple = [&](Index i, Index k) { return Doubled<T>{-factor_.row(i)[k]}; };
    inverse_.add_rows({first, end}, {end, size}, first + row_group, multiple);
    for (Index i = end - 1; i >= first; --i) {
      inverse_.add_rows({i, i + 1}, {i + 1, end}, first + row_group, multiple);
      const auto row = inverse_[i];
      for (Index j = i + 1; j < end; ++j) row.set(j, -product_with_tail(i, j));
      const Doubled<T> own =
          factor_.is_exact(i) ? Doubled<T>{} : Doubled<T>{factor_.pivots()[i]}.reciprocal();
      row.set(i, own + -product_with_tail(i, i));
      for (Index j = i + 1; j < size; ++j) inverse_[j].set(i, row[j]);
      roots_(i) = std::sqrt(row[i].high);
    }
  }

  /// Row i of U times row j of A⁻¹, over the columns past i.
  [[nodiscard]] Doubled<T> product_with_tail(Index i, Index j) const {
    return Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      const T* const u = factor_.row(i);
      Doubled<T> sum;
      for (Index k = i + 1; k < inverse_.size(); ++k) sum = sum + inverse_[j][k] * u[k];
      return sum;
    });
  }

  /// False if a weight's marginal variance far exceeds its variance given the later weights.
  [[nodiscard]] bool is_plain_likely() const {
    const Eigen::Map<const Vector<T>> pivots(factor_.pivots(), roots_.size());
    return !(pivots.array() * roots_.array().square() > most_cancelled).any();
  }

  void add_plain(const SparsePanel<T>& panel, Vector<T>& values) const {
    panel.for_each_by_column(prefetcher(), [&](const Entry& left, Entries rest) {
      const auto inverse = inverse_[left.column];
      T half = inverse[left.column].high * left.value / 2;
      for (const Entry& right : rest) half += inverse[right.column].high * right.value;
      values(left.row) += 2 * half * left.value;
    });
  }

  void redo_doubled(const SparsePanel<T>& panel, const Flags& chosen, Vector<T>& values) const {
    std::vector<Doubled<T>> sums(static_cast<std::size_t>(panel.rows()));
    Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      panel.for_each_by_column(prefetcher(),
                               [&](const Entry& left, Entries rest) BLR_INLINE_LAMBDA {
                                 if (!chosen.data()[left.row]) return;
                                 const auto inverse = inverse_[left.column];
                                 Doubled<T> half = inverse[left.column] * (left.value / 2);
                                 for (const Entry& right : rest) {
                                   half = half + inverse[right.column] * right.value;
                                 }
                                 sums.data()[left.row] = sums.data()[left.row] + half * left.value;
                               });
    });
    for (Index i = 0; i < panel.rows(); ++i) {
      if (chosen(i)) values(i) = 2 * sums.data()[i].high;
    }
  }

  [[nodiscard]] T substituted(Entries row) const {
    RowBuffer<T> buffer(factor_.size());
    std::fill_n(buffer.values(), factor_.size(), T{0});
    for (const auto& entry : row) buffer.values()[entry.column] = entry.value;
    return solve_forward(factor_, buffer.values(), buffer.work(), inverse_.size());
  }

  ConstTriangleView<T> factor_;
  DoubledMatrix<T> inverse_;
  Vector<T> roots_;  // of its diagonal
  Matrix<T> weights_;
};

}  // namespace blr::detail
