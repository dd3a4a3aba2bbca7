#pragma once

// XᵀWX of sparse rows, in one step for each pair of non-zeros in a row. A Gram matrix squares the
// condition number, and sparse columns cannot be centred, so it is summed and factored in
// double-word arithmetic. That is as accurate as reflections, unless a few rows dominate.

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "blr/batch/sparse/doubled_matrix.hpp"
#include "blr/factor/solve.hpp"
#include "blr/factor/triangle.hpp"
#include "blr/rows/sparse_panel.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class SparseGram {
  using Entry = typename SparsePanel<T>::Entry;

 public:
  /// For a factor of this size and height.
  SparseGram(Index size, Index height)
      : sums_(size, std::min(size, height + 1)),
        height_(height),
        counts_(Vector<T>::Zero(size)),
        exponents_(Vector<T>::Zero(size)) {}

  void add(const SparsePanel<T>& panel) {
    rows_ += panel.rows();
    const Vector<T> roots = panel.weights().cwiseSqrt();
    lightest_ =
        (roots.array() > 0).select(panel.weights(), lightest_).cwiseMin(lightest_).minCoeff();
    Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      panel.for_each_by_column(
          [&](Index j) BLR_INLINE_LAMBDA {
            if (j < height_) sums_.prefetch(j);
          },
          [&](const Entry& left, std::span<const Entry> rest)
              BLR_INLINE_LAMBDA { add_products(left, rest, roots.data()[left.row]); });
    });
  }

  [[nodiscard]] bool is_finite() const { return std::isfinite(squares().sum()); }

  /// Writes the factor of these rows alone over a zero one, and destroys the sums. Returns false if
  /// digits were lost. The residuals of the columns past `features` count as orthogonal.
  [[nodiscard]] bool factor_into(TriangleView<T> factor, Index features) {
    const Vector<T> own = squares();
    const T least = static_cast<T>(rows_) * min_reliable<T> / epsilon_v<T>;
    if ((counts_.array() > 0 && own.array() < least).any()) return false;

    const Index size = sums_.size();
    const T rounding = doubled_epsilon<T> * (static_cast<T>(size) + std::sqrt(T(rows_)));
    // A column has the rounding of the largest that is subtracted from it.
    Vector<T> largest = own;
    std::vector<Doubled<T>> pivots;
    bool is_dominated = false;
    for (Index i = 0; i < size; ++i) {
      const Doubled<T> pivot = eliminate(i, pivots);
      is_dominated = is_dominated || own(i) > most_dominance * typical_squares(i);
      if (is_dominated && pivot.high < small_pivot * rounding * largest(i)) return false;

      const bool is_pivot = i < features && pivot.high > rounding * own(i) &&
                            (pivot.high > rounding * largest(i) ||
                             pivot.high > rounding * cancelled_squares(factor, own, i));
      pivots.push_back(is_pivot ? pivot : Doubled<T>{});
      if (i >= features) factor.pivots()[i] = std::max(pivot.high, T{0});
      if (!is_pivot) continue;
      divide_row(i, factor);
      auto later = largest.tail(size - i - 1);
      later = later.cwiseMax((std::sqrt(own(i)) * factor.tail(i, size)).cwiseAbs2());
    }
    return recompute_trace(factor);
  }

 private:
  /// A pivot within this factor of its rounding error counts as linear dependence, unless a
  /// column's squares sum to `most_dominance` times what its typical entry would give.
  static constexpr T small_pivot = 1e10;
  static constexpr T most_dominance = 1e12;

  BLR_INLINE static int exponent_of(T value) {
    if constexpr (std::same_as<T, double>) {
      constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
      const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
      return static_cast<int>(bits >> (std::numeric_limits<T>::digits - 1)) - bias;
    } else {
      return std::ilogb(value);
    }
  }

  /// The squared sum of the norms that cancel in pivot i, which bounds its error. It costs O(i²),
  /// but is far below the running bound where large multiples undo each other, as with timestamps.
  static T cancelled_squares(ConstTriangleView<T> factor, const Vector<T>& own, Index i) {
    Vector<T> coefficients(i);
    regress(factor, i, coefficients.data(), i);
    T sum = std::sqrt(own(i));
    for (Index k = 0; k < i; ++k) sum += std::abs(coefficients(k)) * std::sqrt(own(k));
    return sum * sum;
  }

  /// The rowless columns share one row for their squares.
  [[nodiscard]] BLR_INLINE auto row_of(Index i) const { return sums_[std::min(i, height_)]; }

  /// Subtracts the rows above from row i, and returns its pivot.
  Doubled<T> eliminate(Index i, const std::vector<Doubled<T>>& pivots) {
    const auto multiple = [&](Index j, Index k) { return -(pivots.data()[k] * sums_[k][j]); };
    if (i >= height_) {
      Doubled<T> pivot = row_of(i)[i];
      for (Index k = 0; k < height_; ++k) pivot = pivot + multiple(i, k) * sums_[k][i];
      return pivot;
    }
    const Index group = i & -row_group;
    if (i == group) {
      sums_.add_rows({i, std::min(i + row_group, height_)}, {0, group}, group, multiple);
    }
    sums_.add_rows({i, i + 1}, {group, i}, group, multiple);
    return sums_[i][i];
  }

  BLR_INLINE void add_products(const Entry& left, std::span<const Entry> rest, T root) {
    const auto sums = row_of(left.column);
    const T value = root * left.value;
    sums.set(left.column, sums[left.column] + Doubled<T>::product(value, value));
    for (const Entry& right : rest.first(left.column < height_ ? rest.size() : 0)) {
      sums.set(right.column, sums[right.column] + Doubled<T>::product(value, root * right.value));
    }
    if (root == 0) return;
    counts_.data()[left.column] += 1;
    exponents_.data()[left.column] += exponent_of(left.value);
  }

  [[nodiscard]] Vector<T> squares() const {
    return Vector<T>::NullaryExpr(sums_.size(), [this](Index i) { return row_of(i)[i].high; });
  }

  /// The sum of squares if every entry were the column's geometric mean, with the least row weight.
  [[nodiscard]] T typical_squares(Index i) const {
    return counts_(i) == 0 ? 0 : counts_(i) * lightest_ * std::exp2(2 * exponents_(i) / counts_(i));
  }

  void divide_row(Index i, TriangleView<T> factor) {
    const auto row = sums_[i];
    const Doubled<T> reciprocal = row[i].reciprocal();
    factor.pivots()[i] = row[i].high;
    for (Index j = i + 1; j < sums_.size(); ++j) {
      row.set(j, Doubled<T>{} + row[j] * reciprocal);
      factor.row(i)[j] = row[j].high;
    }
  }

  DoubledMatrix<T> sums_;  // only the upper triangle has a meaning
  Index height_;
  Vector<T> counts_;
  Vector<T> exponents_;
  T lightest_ = std::numeric_limits<T>::max();
  Index rows_ = 0;
};

}  // namespace blr::detail
