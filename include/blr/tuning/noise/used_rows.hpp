#pragma once

// The rows that the searches for a kind of noise read again and again.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "blr/batch/dense/absorb_batch.hpp"
#include "blr/core/checks.hpp"
#include "blr/rows/row_sources.hpp"

namespace blr::inline BLR_ABI::detail {

/// The rows [φ y] of positive weight, scaled to equal noise. With an intercept they are measured
/// from the first of them, so that sums of rows keep the digits of timestamps.
template <Real T>
class UsedRows {
 public:
  struct Form {
    Index size;
    bool has_intercept;
    bool shifts_target;
    bool weights_are_counts;
  };

  UsedRows(const RowSource<T>& source, Form form)
      : source_(source), form_(form), origin_(Vector<T>::Zero(form.size)) {
    if (source.is_weighted()) find_weights();
    if (!form.has_intercept) return;
    T weight = 1;
    source.read(given_row(0), block_at(origin_.data(), 1, size(), 1), &weight);
    origin_(0) = 0;
    if (!form.shifts_target) origin_(size() - 1) = 0;
  }

  [[nodiscard]] Index rows() const { return is_listed() ? std::ssize(listed_) : source_.rows(); }
  [[nodiscard]] Index size() const { return form_.size; }
  [[nodiscard]] bool is_thread_safe() const { return source_.is_thread_safe(); }
  [[nodiscard]] const Vector<T>& origin() const { return origin_; }

  /// Whether the source has other rows too.
  [[nodiscard]] bool is_listed() const { return !listed_.empty(); }
  [[nodiscard]] std::span<const Index> listed() const { return listed_; }
  [[nodiscard]] Index given_rows() const { return source_.rows(); }
  [[nodiscard]] Index given_row(Index i) const { return is_listed() ? listed_.data()[i] : i; }

  /// The roots of the precision weights, and the frequency weights. Each is empty if all are 1.
  [[nodiscard]] const Vector<T>& scales() const { return scales_; }
  [[nodiscard]] const Vector<T>& counts() const { return counts_; }

  /// Neither shifted nor scaled. `weights` is scratch, with room for each row.
  void read_as_given(Index first, Block<T> to, T* weights) const {
    if (is_listed()) {
      IndexedSource<T>(source_, listed_).read(first, to, weights);
    } else {
      source_.read(first, to, weights);
    }
  }

  /// At most a panel.
  void read(Index first, Block<T> to) const {
    std::array<T, panel_rows<T>> weights;
    read_as_given(first, to, weights.data());
    for (Index j = 0; j < size(); ++j) {
      Eigen::Map<Vector<T>> column(&to(0, j), to.rows());
      if (origin_(j) != 0) column.array() -= origin_(j);
      if (scales_.size() > 0) column.array() *= scales_.segment(first, to.rows()).array();
    }
  }

  /// Turns a factor of linear combinations of these rows into one in the given coordinates.
  void restore_origin(TriangleView<T> factor) const {
    factor.tail(0, size()) += origin_.tail(size() - 1);
    if (!recompute_trace(factor)) raise("fit", sums_overflow);
  }

 private:
  void find_weights() {
    std::vector<T> positive;
    PanelReader<T, T> reader(source_, size());
    for (Index first = 0; first < source_.rows();) {
      const Index count = reader.read(first, source_.rows());
      for (Index i = 0; i < count; ++i, ++first) {
        if (reader.weights()(i) == 0) continue;
        listed_.push_back(first);
        positive.push_back(reader.weights()(i));
      }
    }
    if (std::ssize(listed_) == source_.rows()) listed_ = std::vector<Index>();
    const ConstValues<T> weights(positive.data(), std::ssize(positive));
    if (form_.weights_are_counts) {
      counts_ = weights;
    } else {
      scales_ = weights.cwiseSqrt();
    }
  }

  const RowSource<T>& source_;
  Form form_;
  Vector<T> origin_;
  std::vector<Index> listed_;
  Vector<T> scales_;
  Vector<T> counts_;
};

template <Real T>
Triangle<T> factor_of_rows(const RowSource<T>& rows, Index size) {
  Triangle<T> factor(size);
  if (!absorb_batch(factor.view(), rows)) raise("fit", sums_overflow);
  return factor;
}

}  // namespace blr::detail
