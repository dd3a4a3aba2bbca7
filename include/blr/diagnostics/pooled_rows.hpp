#pragma once

// Rows with equal features but unequal targets leave a residual, and rounding leaves a trace of
// their features beside it. Under a prior variance v, a direction that no row determines takes
// about ε v of that residual. Giving such rows their mean target removes the residual, and changes
// no weight.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "blr/rows/row_hash.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// Calls `visit(i, row, weight)` for each row of a source that has this many columns.
template <Real T, class Visit>
void for_each_row(const RowSource<T>& source, Index columns, const Visit& visit) {
  const Index height = std::clamp<Index>((1 << 16) / columns, 1, panel_rows<T>);
  Matrix<T> values(height, columns);
  Vector<T> weights = Vector<T>::Ones(height);
  for (Index first = 0; first < source.rows(); first += height) {
    const Index count = std::min(height, source.rows() - first);
    source.read(first, block_at(values.data(), count, columns, height), weights.data());
    for (Index i = 0; i < count; ++i) visit(first + i, values.row(i), weights(i));
  }
}

/// For each row, the first that has the same features. Empty if no two are the same.
template <Real T>
std::vector<Index> first_equals(const RowSource<T>& source, Index features, Index targets) {
  std::unordered_map<std::uint64_t, Index> seen;
  std::vector<Index> firsts;
  bool has_copies = false;
  for_each_row(source, features + targets, [&](Index i, const auto& row, T weight) {
    const std::uint64_t hash = hash_row(row.data(), features, row.innerStride());
    firsts.push_back(weight > 0 ? seen.try_emplace(hash, i).first->second : i);
    has_copies = has_copies || firsts.back() != i;
  });
  return has_copies ? firsts : std::vector<Index>();
}

/// The rows of a source, each with the mean target of its group. The source must outlive it.
template <Real T>
class PooledSource final : public RowSource<T> {
 public:
  PooledSource(const RowSource<T>& source, Index features, Index targets, std::vector<Index> firsts)
      : source_(source),
        firsts_(std::move(firsts)),
        has_copy_(firsts_.size()),
        means_(Matrix<T>::Zero(source.rows(), targets)),
        squares_(Vector<T>::Zero(targets)) {
    Vector<T> totals = Vector<T>::Zero(source.rows());
    for_each_row(source, features + targets, [&](Index i, const auto& row, T weight) {
      if (weight == 0) return;
      const Index group = firsts_.data()[i];
      if (group != i) {
        has_copy_[static_cast<std::size_t>(i)] = has_copy_[static_cast<std::size_t>(group)] = true;
      }
      const T before = totals(group);
      const T share = weight / (totals(group) += weight);
      for (Index k = 0; k < targets; ++k) {
        const T difference = row(features + k) - means_(group, k);
        means_(group, k) += share * difference;
        squares_(k) += before * share * difference * difference;
      }
    });
  }

  [[nodiscard]] bool has_copy(Index row) const { return has_copy_[static_cast<std::size_t>(row)]; }

  /// For each target, the sum of squares within the groups, which the rows no longer hold.
  [[nodiscard]] const Vector<T>& squares() const { return squares_; }

  [[nodiscard]] Index rows() const override { return source_.rows(); }
  [[nodiscard]] bool is_weighted() const override { return source_.is_weighted(); }
  [[nodiscard]] bool is_thread_safe() const override { return source_.is_thread_safe(); }

  void read(Index first, Block<T> to, T* weights) const override {
    source_.read(first, to, weights);
    for (Index i = 0; i < to.rows(); ++i) {
      to.row(i).tail(means_.cols()) = means_.row(firsts_.data()[first + i]);
    }
  }

 private:
  const RowSource<T>& source_;
  std::vector<Index> firsts_;
  std::vector<bool> has_copy_;
  Matrix<T> means_;
  Vector<T> squares_;
};

}  // namespace blr::detail
