#pragma once

// K = L D Lᵀ, by the left-looking supernodal method (Ng and Peyton, 1993). L has a unit diagonal,
// and the pivots D have either sign. Vectors are in the order of elimination.

#include <algorithm>
#include <cmath>
#include <utility>

#include "blr/state/sparse/augmented_matrix.hpp"
#include "blr/state/sparse/block_product.hpp"

namespace blr::inline BLR_ABI::detail {

template <class V>
class SupernodalFactor {
  using T = ScalarOf<V>;

 public:
  /// Of the matrix with these columns and this much more on its diagonal. The pattern must outlive
  /// it. If a pivot is 0, the rest is not finite.
  SupernodalFactor(const FactorPattern<>& pattern, const MatrixLines<V>& columns,
                   const List<T>& diagonal)
      : pattern_(pattern), pivots_(size()), inverses_(size()), magnitudes_(size()) {
    values_.make_room(pattern.entries);
    const Index count = pattern.supernodes.size();
    Work work{List<int>(size()), List<int>(count, -1), List<int>(count), List<int>(count)};
    for (int s = 0; s < count; ++s) {
      const Supernode& node = pattern.supernodes[s];
      values_.resize(node.values + Index{node.width} * node.height);
      for (int i = 0; i < node.height; ++i) work.places[pattern.rows_of(node)[i]] = i;
      for (int k = 0; k < node.width; ++k) {
        V* const to = column(node, k);
        for (const auto& entry : columns[node.first + k]) {
          to[work.places[entry.index]] = entry.value;
        }
        to[k] = to[k] + V{diagonal[node.first + k]};
      }
      for (int d = work.first_waiting[s]; d >= 0;) {
        update(node, std::exchange(d, work.next_waiting[d]), work);
      }
      factor_columns(node, 0, node.width, work.product);
      add_magnitudes(node, work.squares);
      wait_at(s, node.width, work);
    }
  }

  [[nodiscard]] const FactorPattern<>& pattern() const { return pattern_; }
  [[nodiscard]] Index size() const { return pattern_.size(); }
  [[nodiscard]] const List<V>& pivots() const { return pivots_; }
  [[nodiscard]] const List<V>& inverse_pivots() const { return inverses_; }

  /// The diagonal of L |D| Lᵀ. Rounding has changed K(i, j) by about ε √(magnitude i · magnitude
  /// j).
  [[nodiscard]] const List<T>& magnitudes() const { return magnitudes_; }

  /// Only the entries below k have a meaning.
  [[nodiscard]] BLR_INLINE const V* column(const Supernode& node, Index k) const {
    return values_.data() + node.values + k * node.height;
  }

  /// One supernode's part of x ← L⁻¹x, for `count` vectors that start at row `offset`.
  void forward(const Supernode& node, V* x, Index offset, Index count,
               BlockProduct<V>& product) const {
    const Index stride = size() - offset;
    const Index step = count > 1 ? 32 : node.width;
    for (Index first = 0; first < node.width; first += step) {
      const Index end = std::min<Index>(first + step, node.width);
      V* const own = x + (node.first - offset);
      for (Index j = 0; j < count; ++j) {
        V* const z = own + j * stride;
        for (Index k = first; k + 1 < end; ++k) {
          add_multiple(z + k + 1, V{-z[k]}, column(node, k) + k + 1, end - k - 1);
        }
      }
      product.subtract(
          {column(node, first) + end, node.height - end, end - first, node.height}, count,
          [&](Index k, Index j) { return own[j * stride + first + k]; },
          [&](Index j) { return x + j * stride; }, {pattern_.rows_of(node) + end, offset});
    }
  }

  /// x ← L⁻¹x.
  void forward(V* x) const {
    BlockProduct<V> product;
    for (const Supernode& node : pattern_.supernodes) forward(node, x, 0, 1, product);
  }

  /// x ← L⁻ᵀx.
  void backward(V* x) const {
    List<V> part;
    for (Index s = pattern_.supernodes.size() - 1; s >= 0; --s) {
      const Supernode& node = pattern_.supernodes[s];
      if (part.size() < node.height) part.resize(node.height);
      for (Index i = 0; i < node.height; ++i) part[i] = x[pattern_.rows_of(node)[i]];
      for (Index k = node.width - 1; k >= 0; --k) {
        x[node.first + k] = part[k] =
            part[k] +
            -sum_of_products(column(node, k) + k + 1, part.data() + k + 1, node.height - k - 1);
      }
    }
  }

 private:
  /// Each finished supernode waits in the list of the next one that it updates.
  struct Work {
    List<int> places;  ///< of each row, in the current supernode
    List<int> first_waiting;
    List<int> next_waiting;
    List<int> next_row;
    List<int> targets{};
    List<T> squares{};
    BlockProduct<V> product{};
  };

  BLR_INLINE V* column(const Supernode& node, Index k) {
    return values_.data() + node.values + k * node.height;
  }

  void wait_at(int s, int row, Work& work) const {
    const Supernode& node = pattern_.supernodes[s];
    if (row == node.height) return;
    work.next_row[s] = row;
    work.next_waiting[s] =
        std::exchange(work.first_waiting[pattern_.owner[pattern_.rows_of(node)[row]]], s);
  }

  void update(const Supernode& node, int descendant, Work& work) {
    const Supernode& from = pattern_.supernodes[descendant];
    const int first = work.next_row[descendant];
    const int* const rows = pattern_.rows_of(from) + first;
    const int height = from.height - first;
    if (work.targets.size() < height) work.targets.resize(height);
    int columns = 0;
    for (int i = 0; i < height; ++i) {
      work.targets[i] = work.places[rows[i]];
      columns += rows[i] < node.end() ? 1 : 0;
    }
    const DenseBlock<V> left{column(from, 0) + first, height, from.width, from.height};
    work.product.subtract(
        left, columns, [&](Index k, Index j) { return left[k][j] * pivots_[from.first + k]; },
        [&](Index j) { return column(node, work.targets[j]); }, {work.targets.data()}, true);
    wait_at(descendant, first + columns, work);
  }

  /// By halves, so that nearly all the work is in products.
  void factor_columns(const Supernode& node, Index first, Index end, BlockProduct<V>& product) {
    V* const pivots = pivots_.data() + node.first;
    if (end - first > (node.height < 2 * shortest_vector ? 2 * row_group : row_group)) {
      const Index middle = first + round_up((end - first) / 2, row_group);
      factor_columns(node, first, middle, product);
      const DenseBlock<V> left{column(node, first) + middle, node.height - middle, middle - first,
                               node.height};
      product.subtract(
          left, end - middle, [&](Index k, Index j) { return left[k][j] * pivots[first + k]; },
          [&](Index j) { return column(node, middle + j) + middle; }, {}, true);
      return factor_columns(node, middle, end, product);
    }
    for (Index j = first; j < end; ++j) {
      V* const to = column(node, j);
      for (Index k = first; k < j; ++k) {
        const V* const from = column(node, k) + j;
        add_multiple(to + j, V{-(*from * pivots[k])}, from, node.height - j);
      }
      pivots[j] = to[j];
      const V inverse = inverses_[node.first + j] = reciprocal(to[j]);
      for (Index i = j + 1; i < node.height; ++i) to[i] = to[i] * inverse;
    }
  }

  void add_magnitudes(const Supernode& node, List<T>& squares) {
    squares.assign(static_cast<std::size_t>(node.height), 0);
    for (Index k = 0; k < node.width; ++k) {
      const T pivot = std::abs(leading(pivots_[node.first + k]));
      const V* const from = column(node, k);
      squares[k] += pivot;
      for (Index i = k + 1; i < node.height; ++i) {
        squares[i] += pivot * leading(from[i]) * leading(from[i]);
      }
    }
    for (Index i = 0; i < node.height; ++i) magnitudes_[pattern_.rows_of(node)[i]] += squares[i];
  }

  const FactorPattern<>& pattern_;
  List<V> values_;
  List<V> pivots_;
  List<V> inverses_;
  List<T> magnitudes_;
};

}  // namespace blr::detail
