#pragma once

// The factor of a system, with a measure of its rounding. With z = L⁻¹φ, a variance is Σ z² / d,
// whose terms have either sign. Its error is at most about `error()` times Σ z² / |d|.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "blr/state/sparse/sparse_solver.hpp"
#include "blr/state/sparse/spin_lock.hpp"
#include "blr/state/sparse/supernodal_factor.hpp"

namespace blr::inline BLR_ABI::detail {

/// z = L⁻¹φ, which is zero off the paths from φ's features to the root of the elimination tree.
template <class V>
struct Reach {
  struct Entry {
    int column;
    V value;
    V scaled;  ///< over its pivot
  };

  List<Entry> sparse;  ///< in ascending order
  List<V> tail;
  List<V> scaled_tail;
  ScalarOf<V> magnitude = 0;  ///< Σ z² / |d|
  double work = 0;

  /// φᵀK⁻¹ψ.
  [[nodiscard]] V product(const Reach& other) const {
    V sum = sum_of_products(tail.data(), other.scaled_tail.data(),
                            std::min(tail.size(), other.tail.size()));
    for (Index a = 0, b = 0; a < sparse.size() && b < other.sparse.size();) {
      const int left = sparse[a].column;
      const int right = other.sparse[b].column;
      if (left == right) sum = sum + sparse[a].value * other.sparse[b].scaled;
      a += left <= right ? 1 : 0;
      b += right <= left ? 1 : 0;
    }
    return sum;
  }

  void add(Index column, const V& value, const V& inverse_pivot) {
    sparse.push_back({static_cast<int>(column), value, value * inverse_pivot});
    magnitude += std::abs(leading(value) * leading(sparse.back().scaled));
  }
};

template <class V>
class CheckedFactor {
  using T = ScalarOf<V>;

 public:
  CheckedFactor(const SparseSystem<T>& system, std::shared_ptr<const Analysis<T>> analysis)
      : analysis_(std::move(analysis)),
        slots_(system.size()),
        factor_(factor_of(system, *analysis_)) {
    Doubled<T> logs;
    for (Index node = 0; node < factor_.size(); ++node) {
      const T pivot = leading(factor_.pivots()[pattern().position[node]]);
      const T prior = node < slots_ ? system.slots()[node].precision
                                    : -1 / system.weight(analysis_->kept[node - slots_]);
      const T ratio = prior == 0 ? pivot : pivot / prior;
      if (!(ratio > 0)) return;
      if (ratio != 1) logs = logs + Doubled<T>{std::log(ratio)};
    }
    log_determinant_ = leading(logs);
    if (factor_.size() == 0) {
      error_ = rounding_;
    } else if (std::isfinite(log_determinant_)) {
      measure_error(system);
    }
  }

  [[nodiscard]] const SupernodalFactor<V>& factor() const { return factor_; }
  [[nodiscard]] const FactorPattern<>& pattern() const { return analysis_->pattern; }
  [[nodiscard]] T error() const { return error_; }
  [[nodiscard]] T log_determinant() const { return log_determinant_; }

  /// A far sharper bound, which needs the whole solution u = K⁻¹φ.
  [[nodiscard]] T error_from(const List<V>& u, T magnitude) const {
    return 8 * rounding_ * (weighted_squares(u) + magnitude);
  }

  /// A slot that is newer than the factor is a column of its own, after the factor's.
  [[nodiscard]] BLR_INLINE Index column_of(Index slot) const {
    return slot < slots_ ? pattern().position[slot] : factor_.size() + (slot - slots_);
  }

  /// For some queries, which go through the dense tail together.
  [[nodiscard]] List<Reach<V>> reach(const Queries<T>& queries, IndexRange range) const {
    std::unique_ptr<Workspace> work = borrow();
    const Index count = range.end - range.first;
    const Index offset = pattern().tail_column();
    const Index length = factor_.size() - offset;
    List<Reach<V>> reaches(count);
    List<V> tails(length * count);
    for (Index j = 0; j < count; ++j) {
      reach_to_tail(queries[range.first + j], *work, reaches[j]);
      std::swap_ranges(work->x.begin() + offset, work->x.end(), tails.begin() + j * length);
    }
    for (Index s = pattern().first_of_tail; s < pattern().supernodes.size(); ++s) {
      factor_.forward(pattern().supernodes[s], tails.data(), offset, count, work->product);
    }
    for (Index j = 0; j < count; ++j) {
      Reach<V>& reach = reaches[j];
      reach.tail.assign(tails.begin() + j * length, tails.begin() + (j + 1) * length);
      reach.scaled_tail.resize(length);
      for (Index i = 0; i < length; ++i) {
        reach.scaled_tail[i] = reach.tail[i] * factor_.inverse_pivots()[offset + i];
        reach.magnitude += std::abs(leading(reach.tail[i]) * leading(reach.scaled_tail[i]));
      }
      reach.work += static_cast<double>(length) * static_cast<double>(length) / 4;
    }
    const Locked lock(lock_);
    spare_.push_back(std::move(work));
    return reaches;
  }

 private:
  /// All zeros between queries, so that a query pays only for its reach.
  struct Workspace {
    List<V> x;
    List<char> is_reached;
    List<int> reached{};
    List<QueryEntry<T>> newer{};
    BlockProduct<V> product{};
  };

  static SupernodalFactor<V> factor_of(const SparseSystem<T>& system, const Analysis<T>& analysis) {
    const List<int>& position = analysis.pattern.position;
    List<T> diagonal(position.size());
    for (Index j = 0; j < system.size(); ++j) diagonal[position[j]] = system.slots()[j].precision;
    if constexpr (Real<V>) {
      return {analysis.pattern, analysis.columns, diagonal};
    } else {
      const Index entries = analysis.columns.items.size();
      return {analysis.pattern,
              permuted(*lower_triangle<V>(system, analysis.kept, entries), position), diagonal};
    }
  }

  // Inverse iteration finds the direction u that rounding hurts most, and the condition number of
  // L |D| Lᵀ at unit diagonal. The rounding of long sums of like terms is far above ε, so it is
  // measured too: uᵀKu from the factor, against the same from the rows.
  void measure_error(const SparseSystem<T>& system) {
    const List<T>& magnitudes = factor_.magnitudes();
    List<V> u(factor_.size());
    for (Index j = 0; j < u.size(); ++j) {
      u[j] = V{std::sqrt(magnitudes[j]) * fixed_uniform<T>(j)};
    }
    factor_.forward(u.data());
    Doubled<T> gap;
    for (Index j = 0; j < u.size(); ++j) {
      const V scaled = u[j] * factor_.inverse_pivots()[j];
      gap = gap + -converted<Doubled<T>>(u[j] * scaled);
      u[j] = leading(factor_.pivots()[j]) > 0 ? scaled : -scaled;
    }
    factor_.backward(u.data());
    gap = gap + form_from_rows(system, u);
    const T length = weighted_squares(u);
    for (Index j = 0; j < u.size(); ++j) u[j] = u[j] * magnitudes[j];
    factor_.forward(u.data());
    T growth = 0;
    for (Index j = 0; j < u.size(); ++j) {
      growth += std::abs(leading(u[j]) * leading(u[j] * factor_.inverse_pivots()[j]));
    }
    rounding_ += 2 * std::abs(leading(gap)) / length;
    error_ = rounding_ * (growth / length);
  }

  [[nodiscard]] T weighted_squares(const List<V>& u) const {
    T sum = 0;
    for (Index j = 0; j < factor_.size(); ++j) {
      sum += factor_.magnitudes()[j] * leading(u[j]) * leading(u[j]);
    }
    return sum;
  }

  [[nodiscard]] Doubled<T> form_from_rows(const SparseSystem<T>& system, const List<V>& u) const {
    const List<int>& kept = analysis_->kept;
    List<V> theta(slots_);
    Doubled<T> sum;
    for (Index j = 0; j < slots_; ++j) {
      theta[j] = u[pattern().position[j]];
      sum = sum + converted<Doubled<T>>(theta[j] * system.slots()[j].precision * theta[j]);
    }
    for (Index i = 0, next = 0; i < system.rows().rows(); ++i) {
      const V fitted = system.fitted(i, theta.data());
      V term = fitted * system.weight(i) * fitted;
      if (next < kept.size() && kept[next] == i) {
        const V own = u[pattern().position[slots_ + next++]];
        term = (fitted + fitted + own * (-1 / system.weight(i))) * own;
      }
      sum = sum + converted<Doubled<T>>(term);
    }
    return sum;
  }

  [[nodiscard]] std::unique_ptr<Workspace> borrow() const {
    if (const Locked lock(lock_); !spare_.empty()) {
      std::unique_ptr<Workspace> work = std::move(spare_.back());
      spare_.pop_back();
      return work;
    }
    return std::make_unique<Workspace>(
        Workspace{List<V>(factor_.size()), List<char>(pattern().supernodes.size())});
  }

  /// Leaves the tail's right-hand side in the workspace.
  void reach_to_tail(std::span<const QueryEntry<T>> query, Workspace& work, Reach<V>& reach) const {
    work.reached.clear();
    work.newer.clear();
    for (const QueryEntry<T>& entry : query) {
      if (entry.slot >= slots_) {
        work.newer.push_back(entry);
        continue;
      }
      work.x[column_of(entry.slot)] = V{entry.value};
      for (int s = pattern().owner[column_of(entry.slot)];
           s >= 0 && s < pattern().first_of_tail && work.is_reached[s] == 0;
           s = pattern().supernodes[s].parent) {
        work.is_reached[s] = 1;
        work.reached.push_back(s);
      }
    }
    std::sort(work.reached.begin(), work.reached.end());
    for (const int s : work.reached) {
      const Supernode& node = pattern().supernodes[s];
      factor_.forward(node, work.x.data(), 0, 1, work.product);
      for (int j = node.first; j < node.end(); ++j) {
        const V value = std::exchange(work.x[j], V{});
        // Along a chain the values decay, and arithmetic on subnormal ones would be slow.
        if (std::abs(leading(value)) < min_reliable<T>) continue;
        reach.add(j, value, factor_.inverse_pivots()[j]);
      }
      work.is_reached[s] = 0;
      reach.work += 32.0 + node.width * node.height;
    }
    std::sort(work.newer.begin(), work.newer.end(),
              [](const auto& a, const auto& b) { return a.slot < b.slot; });
    for (const QueryEntry<T>& entry : work.newer) {
      reach.add(column_of(entry.slot), V{entry.value}, reciprocal(V{entry.precision}));
    }
  }

  std::shared_ptr<const Analysis<T>> analysis_;
  Index slots_;
  SupernodalFactor<V> factor_;
  T log_determinant_ = 0;
  T rounding_ = Real<V> ? epsilon_v<T> : 16 * doubled_epsilon<T>;
  T error_ = 1;
  mutable LockWord lock_ = 0;
  mutable std::vector<std::unique_ptr<Workspace>> spare_;
};

}  // namespace blr::detail
