#pragma once

// The entries of Z = K⁻¹ on the pattern of L, by Takahashi's recurrence Z = D⁻¹L⁻¹ + (I - Lᵀ) Z,
// from the last supernode to the first. It costs about twice the factorisation.

#include <algorithm>

#include "blr/state/sparse/supernodal_factor.hpp"

namespace blr::inline BLR_ABI::detail {

template <class V>
class SelectedInverse {
 public:
  explicit SelectedInverse(const SupernodalFactor<V>& factor)
      : factor_(factor), pattern_(factor.pattern()), values_(pattern_.entries) {
    for (Index s = pattern_.supernodes.size() - 1; s >= 0; --s) {
      multiply_by_ancestors(pattern_.supernodes[s]);
      finish(pattern_.supernodes[s]);
    }
  }

  [[nodiscard]] V diagonal(Index j) const {
    const Supernode& node = pattern_.supernodes[pattern_.owner[j]];
    return values_[node.values + (j - node.first) * (node.height + 1)];
  }

 private:
  V* column(const Supernode& node, Index k) {
    return values_.data() + node.values + k * node.height;
  }

  /// With R the rows below the node's columns J, sets Z(R, J) to -Z(R, R) L(R, J). Z(R, R) is
  /// gathered one ancestor's columns at a time, and used as it is and transposed.
  void multiply_by_ancestors(const Supernode& node) {
    const int* const rows = pattern_.rows_of(node);
    for (Index first = node.width; first < node.height;) {
      const Supernode& ancestor = pattern_.supernodes[pattern_.owner[rows[first]]];
      const Index end = std::lower_bound(rows + first, rows + node.height, ancestor.end()) - rows;
      const Index height = node.height - first;
      const Index width = end - first;
      gather(ancestor, rows + first, height, width);
      const auto subtract = [&](DenseBlock<V> left, Index from) {
        product_.subtract(
            left, node.width, [&](Index k, Index j) { return factor_.column(node, j)[from + k]; },
            [&](Index j) { return column(node, j) + first; }, {});
      };
      subtract({block_.data(), height, width, height}, first);
      if (height > width) subtract({transposed_.data(), width, height - width, width}, end);
      first = end;
    }
  }

  void gather(const Supernode& ancestor, const int* rows, Index height, Index width) {
    block_.resize(height * width);
    transposed_.resize((height - width) * width);
    const int* const all = pattern_.rows_of(ancestor);
    const int* found = all;
    for (Index i = 0; i < height; ++i) {
      found = std::lower_bound(found, all + ancestor.height, rows[i]);
      for (Index k = 0; k < std::min(i + 1, width); ++k) {
        (i < width ? block_[i * height + k] : transposed_[(i - width) * width + k]) =
            block_[k * height + i] = column(ancestor, rows[k] - ancestor.first)[found - all];
      }
    }
  }

  /// Adds the terms from the node's own later columns, and fills its diagonal block, whole.
  void finish(const Supernode& node) {
    const Index below = node.height - node.width;
    for (Index j = node.width - 1; j >= 0; --j) {
      V* const z = column(node, j);
      const V* const l = factor_.column(node, j);
      const Index later = j + 1;
      for (Index k = later; k < node.width; ++k) {
        add_multiple(z + node.width, V{-l[k]}, column(node, k) + node.width, below);
        column(node, k)[j] = z[k] =
            -sum_of_products(column(node, k) + later, l + later, node.height - later);
      }
      z[j] = factor_.inverse_pivots()[node.first + j] +
             -sum_of_products(z + later, l + later, node.height - later);
    }
  }

  const SupernodalFactor<V>& factor_;
  const FactorPattern<>& pattern_;
  List<V> values_;
  List<V> block_;
  List<V> transposed_;
  BlockProduct<V> product_;
};

}  // namespace blr::detail
