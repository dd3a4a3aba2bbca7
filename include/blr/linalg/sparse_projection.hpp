#pragma once

// Reads a factor at sparse rows φ. With A⁻¹ at hand, φᵀA⁻¹φ takes one step for each pair of
// non-zeros. That sum can cancel, as when a broad prior leaves one-hot weights vague but their sum
// with the intercept sharp. So each row takes the first of three ways that keeps its digits: plain
// numbers, doubled numbers, and substitution.

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "blr/linalg/doubled_matrix.hpp"
#include "blr/linalg/solve.hpp"
#include "blr/linalg/sparse_panel.hpp"
#include "blr/linalg/triangle.hpp"

namespace blr::detail {

template <Real T>
class SparseProjection {
  using Entries = std::span<const typename SparsePanel<T>::Entry>;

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

  /// Whether A⁻¹ has kept its digits, and its range. If not, nothing else may be called.
  [[nodiscard]] bool is_accurate() const {
    constexpr T tolerance = 1e-9;
    constexpr T least = min_reliable<T> / std::numeric_limits<T>::epsilon();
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

  [[nodiscard]] Vector<T> forms(const SparsePanel<T>& panel) const {
    Vector<T> values(panel.rows());
    Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      for (Index i = 0; i < panel.rows(); ++i) values.data()[i] = form(panel.row(i));
    });
    return values;
  }

 private:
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
      for (Index k = i + 1; k < inverse_.size(); ++k) sum = sum + Doubled<T>{u[k]} * inverse_[j][k];
      return sum;
    });
  }

  [[nodiscard]] BLR_INLINE T form(Entries row) const {
    // The terms of a sum may outweigh it by this much, for a relative error near 1e-12.
    constexpr T most_cancelled = 4096;
    T plain = 0;
    T reach = 0;
    for (auto left = row.begin(); left != row.end(); ++left) {
      const auto inverse = inverse_[left->column];
      T half = inverse[left->column].high * left->value / 2;
      for (auto right = left + 1; right != row.end(); ++right) {
        half += inverse[right->column].high * right->value;
      }
      plain += 2 * half * left->value;
      reach += roots_.data()[left->column] * std::abs(left->value);
    }
    const T terms = reach * reach / most_cancelled;
    if (!std::isfinite(terms)) return substituted(row);
    if (plain >= terms) return plain;
    const T doubled = doubled_form(row);
    return doubled >= std::numeric_limits<T>::epsilon() * terms ? doubled : substituted(row);
  }

  [[nodiscard]] BLR_INLINE T doubled_form(Entries row) const {
    Doubled<T> sum;
    for (auto left = row.begin(); left != row.end(); ++left) {
      const auto inverse = inverse_[left->column];
      Doubled<T> half = inverse[left->column] * Doubled<T>{left->value / 2};
      for (auto right = left + 1; right != row.end(); ++right) {
        half = half + inverse[right->column] * Doubled<T>{right->value};
      }
      sum = sum + half * Doubled<T>{left->value};
    }
    return 2 * sum.high;
  }

  [[nodiscard]] BLR_NOINLINE T substituted(Entries row) const {
    RowBuffer<T> buffer(factor_.size());
    std::fill_n(buffer.values(), factor_.size(), T{0});
    for (const auto& entry : row) buffer.values()[entry.column] = entry.value;
    return solve_forward(factor_, buffer.values(), buffer.wide(), inverse_.size());
  }

  ConstTriangleView<T> factor_;
  DoubledMatrix<T> inverse_;
  Vector<T> roots_;  // of its diagonal
  Matrix<T> weights_;
};

}  // namespace blr::detail
