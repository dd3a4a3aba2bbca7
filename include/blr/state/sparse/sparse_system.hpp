#pragma once

// The penalised least-squares problem that a sparse model stands for: its rows, or fewer with the
// same sums, over the features that they have touched. With Λ the prior's precisions,
//
//   misfit(θ) = Σ w (y - φᵀθ)² + (θ - m0)ᵀΛ(θ - m0),      A = Λ + ΦᵀWΦ
//
// The prior's blocks are the first rows. The rows are kept because ΦᵀWΦ has up to k times their
// non-zeros, for k in a row, and only half their digits.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "blr/simd/doubled.hpp"
#include "blr/state/sparse/feature_index.hpp"
#include "blr/state/sparse/sparse_prior.hpp"

namespace blr::inline BLR_ABI::detail {

/// Rows and features are the nodes of a graph, and are counted in an int.
inline constexpr Index max_sparse_rows = Index{1} << 30;

template <Real T>
class SparseSystem {
 public:
  /// Stands for an infinite precision, so that the solvers need no special case.
  static constexpr T fixing_precision = max_trace<T> * epsilon_v<T>;

  /// max_trace leaves room for the stored weights to be this much too large.
  static constexpr T least_scale = 0x1p-16;

  struct Slot {
    int feature;
    bool may_be_flat;  ///< it has a part in the prior's null space
    T precision;
    T mean;
  };

  explicit SparseSystem(std::shared_ptr<const SparsePrior<T>> prior)
      : prior_(std::move(prior)), index_(prior_->size()) {
    prior_->for_each_run([&](IndexRange features, const auto& run) {
      for (Index j = features.first; run.precision == 0 && j < features.end; ++j) {
        slot_for(static_cast<int>(j));
      }
    });
    flat_count_ = size();
    for (const auto& blocks : prior_->blocks) add_penalty(blocks);
    penalty_rows_ = rows_.rows();
  }

  [[nodiscard]] const SparsePrior<T>& prior() const { return *prior_; }
  [[nodiscard]] const auto& shared_prior() const { return prior_; }
  [[nodiscard]] Index size() const { return slots_.size(); }
  [[nodiscard]] const List<Slot>& slots() const { return slots_; }
  [[nodiscard]] int find(int feature) const { return index_.find(feature); }

  /// Their columns are slots, in ascending order. Use `weight` for their weights.
  [[nodiscard]] const SparseBatch<T>& rows() const { return rows_; }
  [[nodiscard]] BLR_INLINE T weight(Index i) const {
    return i < penalty_rows_ ? 1 : scale_ * rows_.weights[i];
  }
  [[nodiscard]] Index penalty_rows() const { return penalty_rows_; }
  [[nodiscard]] Index flat_count() const { return flat_count_; }
  [[nodiscard]] T log_penalty_determinant() const { return log_penalty_determinant_; }
  [[nodiscard]] T largest_target() const { return largest_target_; }

  /// What forgetting has left of the stored weights.
  [[nodiscard]] T scale() const { return scale_; }

  /// The observations, with features for columns, and this multiple of their stored weights.
  [[nodiscard]] SparseBatch<T> observations() const { return observations(scale_); }
  [[nodiscard]] SparseBatch<T> observations(T scale) const {
    SparseBatch<T> batch;
    for (Index i = penalty_rows_; i < rows_.rows(); ++i) copy_row(i, batch, scale);
    return batch;
  }

  /// A feature that has no slot gets the next.
  BLR_INLINE int slot_for(int feature) {
    if (const int slot = index_.find(feature); slot >= 0) return slot;
    const auto slot = static_cast<int>(size());
    index_.reserve(slot + 1);
    slots_.push_back(slot_of(feature));
    index_.add(feature, slot);
    return slot;
  }

  /// A fault of overflow may stem from a value that is not finite.
  [[nodiscard]] MaybeFault check(const SparseBatch<T>& batch) const {
    if (!(trace_ + trace_of(batch) <= max_trace<T>)) return sums_overflow;
    if (batch.rows() <= max_sparse_rows - rows_.rows()) return std::nullopt;
    return Fault{Status::too_large, "the number of rows",
                 reported(rows_.rows()) + reported(batch.rows()),
                 "BayesianLinearRegression takes any number, but a sparse model keeps these, "
                 "and its limit is",
                 reported(max_sparse_rows)};
  }

  /// Rows that passed `check`, with features for columns. Those of weight 0 are empty.
  void append(SparseBatch<T> batch) {
    const T added = trace_of(batch);
    if (index_.is_array_smaller(batch.columns.size())) add_slots_in_order(batch.columns);
    for (int& column : batch.columns) column = slot_for(column);
    Index kept = 0;
    for (Index i = 0; i < batch.rows(); ++i) {
      if (batch.weights[i] == 0) continue;
      sort_row(batch, i);
      batch.starts[kept + 1] = batch.starts[i + 1];
      batch.targets[kept] = batch.targets[i];
      batch.weights[kept++] = batch.weights[i] / scale_;
    }
    batch.starts.resize(kept + 1);
    batch.targets.resize(kept);
    batch.weights.resize(kept);
    const T largest =
        kept > 0 ? ConstValues<T>(batch.targets.data(), kept).cwiseAbs().maxCoeff() : 0;
    rows_.append(std::move(batch));
    trace_ += added;
    largest_target_ = std::max(largest_target_, largest);
  }

  /// In amortised O(1). Once in a while, the rows that no longer matter are dropped.
  void forget(T kept) {
    if (scale_ * kept < least_scale) {
      *this = without_negligible_rows(kept);
    } else {
      scale_ *= kept;
      trace_ *= kept;
    }
  }

  /// For tuning. The prior must be flat, and have blocks, where the present one does.
  void replace_prior(std::shared_ptr<const SparsePrior<T>> prior) {
    prior_ = std::move(prior);
    for (Slot& slot : slots_) slot = slot_of(slot.feature);
  }

  /// misfit(θ), and in `descent` minus half its gradient. Pairs of scalars keep the residuals of a
  /// close fit, and of huge targets.
  Doubled<T> misfit(const List<Doubled<T>>& theta, List<Doubled<T>>& descent) const {
    descent.resize(size());
    return Fastest::run<T, 32>([&]<Packed P>(Registers<P>) BLR_INLINE_LAMBDA {
      Doubled<T> sum;
      for (Index j = 0; j < size(); ++j) {
        const Doubled<T> gap = Doubled<T>{slots_[j].mean} + -theta[j];
        descent[j] = gap * slots_[j].precision;
        sum = sum + descent[j] * gap;
      }
      for (Index i = 0; i < rows_.rows(); ++i) {
        const Doubled<T> residual = Doubled<T>{rows_.targets[i]} + -fitted(i, theta.data());
        const Doubled<T> weighted = residual * weight(i);
        sum = sum + weighted * residual;
        for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
          descent[rows_.columns[k]] = descent[rows_.columns[k]] + weighted * rows_.values[k];
        }
      }
      return sum;
    });
  }

  /// Of each slot's column, and last of the targets, from row `first` on.
  [[nodiscard]] List<T> column_squares(Index first = 0) const {
    List<T> squares(size() + 1);
    for (Index i = first; i < rows_.rows(); ++i) {
      for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
        squares[rows_.columns[k]] += weight(i) * rows_.values[k] * rows_.values[k];
      }
      squares.back() += weight(i) * rows_.targets[i] * rows_.targets[i];
    }
    return squares;
  }

  /// Row i's value in slot 0. That of an intercept is 1 only until the rows are condensed.
  [[nodiscard]] BLR_INLINE T first_value(Index i) const {
    const auto [first, end] = rows_.row(i);
    return first < end && rows_.columns[first] == 0 ? rows_.values[first] : 0;
  }

  /// φᵀθ for row i.
  template <class V>
  [[nodiscard]] BLR_INLINE V fitted(Index i, const V* theta) const {
    V sum{};
    for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
      sum = sum + theta[rows_.columns[k]] * rows_.values[k];
    }
    return sum;
  }

 private:
  static T trace_of(const SparseBatch<T>& batch) {
    T trace = 0;
    for (Index i = 0; i < batch.rows(); ++i) {
      T squares = batch.targets[i] * batch.targets[i];
      for (Index k = batch.starts[i]; k < batch.starts[i + 1]; ++k) {
        squares += batch.values[k] * batch.values[k];
      }
      trace += batch.weights[i] * squares;
      if (!(std::max(squares, batch.weights[i]) <= max_trace<T>)) return 2 * max_trace<T>;
    }
    return trace;
  }

  [[nodiscard]] Slot slot_of(int feature) const {
    const auto& run = prior_->at(feature);
    return {feature, run.precision == 0, std::min(run.precision, fixing_precision), run.mean};
  }

  /// Features with near numbers often share rows, as in a spline or a grid, so their slots should
  /// share cache lines.
  void add_slots_in_order(const List<int>& features) {
    List<char> is_present(prior_->size());
    for (const int feature : features) is_present[feature] = 1;
    index_.reserve(features.size());
    slots_.make_room(std::count(is_present.begin(), is_present.end(), 1));
    for (int j = 0; j < is_present.size(); ++j) {
      if (is_present[j] != 0) slot_for(j);
    }
  }

  void sort_row(SparseBatch<T>& batch, Index i) {
    const auto [first, end] = batch.row(i);
    if (std::is_sorted(batch.columns.begin() + first, batch.columns.begin() + end)) return;
    sorted_.clear();
    for (Index k = first; k < end; ++k) sorted_.emplace_back(batch.columns[k], batch.values[k]);
    std::sort(sorted_.begin(), sorted_.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    for (Index k = first; k < end; ++k) {
      batch.columns[k] = sorted_[k - first].first;
      batch.values[k] = sorted_[k - first].second;
    }
  }

  void add_penalty(const typename SparsePrior<T>::Blocks& blocks) {
    const auto& [first, repeats, root] = blocks;
    for (Index group = first; group < first + repeats * root.cols(); group += root.cols()) {
      const int slot = find(static_cast<int>(group));
      for (Index j = 0; j < root.cols(); ++j) {
        slots_[slot + j].may_be_flat = root.rows() < root.cols();
      }
      for (Index i = 0; i < root.rows(); ++i) {
        for (Index j = 0; j < root.cols(); ++j) rows_.add(slot + j, root(i, j));
        rows_.end_row();
        rows_.targets.push_back(0);
        rows_.weights.push_back(1);
      }
    }
    flat_count_ -= repeats * root.rows();
    log_penalty_determinant_ += static_cast<T>(repeats) * blocks.log_determinant();
  }

  void copy_row(Index i, SparseBatch<T>& to, T scale) const {
    for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
      to.add(slots_[rows_.columns[k]].feature, rows_.values[k]);
    }
    to.end_row();
    to.targets.push_back(rows_.targets[i]);
    to.weights.push_back(scale * rows_.weights[i]);
  }

  // A row is negligible if its square is below ε² of each of its features' prior precision, and of
  // the other rows' sum for the target and for a feature that has none.
  [[nodiscard]] SparseSystem without_negligible_rows(T kept) const {
    List<T> references = column_squares();
    for (Index j = 0; j < size(); ++j) {
      if (slots_[j].precision > 0) references[j] = slots_[j].precision / kept;
    }
    SparseBatch<T> batch;
    for (Index i = penalty_rows_; i < rows_.rows(); ++i) {
      const auto matters = [&](T value, T reference) {
        return weight(i) * value * value > doubled_epsilon<T> * reference;
      };
      bool stays = matters(rows_.targets[i], references.back());
      for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
        stays = stays || matters(rows_.values[k], references[rows_.columns[k]]);
      }
      if (stays && kept * weight(i) >= min_reliable<T>) copy_row(i, batch, kept * scale_);
    }
    SparseSystem result(prior_);
    result.append(std::move(batch));
    return result;
  }

  std::shared_ptr<const SparsePrior<T>> prior_;
  FeatureIndex<> index_;
  List<Slot> slots_;
  SparseBatch<T> rows_;
  List<std::pair<int, T>> sorted_;
  Index penalty_rows_ = 0;
  Index flat_count_ = 0;
  T log_penalty_determinant_ = 0;
  T scale_ = 1;  // of the stored weights
  T trace_ = 0;
  T largest_target_ = 0;
};

}  // namespace blr::detail
