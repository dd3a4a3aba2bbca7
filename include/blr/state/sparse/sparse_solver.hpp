#pragma once

// What a sparse posterior asks of a way to solve with A. A solver bounds the error of each answer,
// and gives none that fails the tolerance. Its vectors have an entry for each slot.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "blr/core/mix_bits.hpp"
#include "blr/state/sparse/block_product.hpp"
#include "blr/state/sparse/groups.hpp"
#include "blr/state/sparse/sparse_system.hpp"

namespace blr::inline BLR_ABI::detail {

/// The relative error that a variance may have, so that seven digits are right.
inline constexpr double sparse_tolerance = 3e-8;

/// A feature of a query. One that no row has touched gets a slot of its own, past the system's.
template <Real T>
struct QueryEntry {
  int slot;
  T value;
  T precision;
};

template <Real T>
using Queries = Groups<QueryEntry<T>>;

template <Real T>
Queries<T> unit_query(Index slot) {
  return {1, [slot](const auto& put) { put(0, {static_cast<int>(slot), 1, 0}); }};
}

/// Entry j of a probe that is uniform on (-1, 1), and the same in every run.
template <Real T>
T fixed_uniform(Index j) {
  const auto bits = static_cast<std::int64_t>(mix_bits(static_cast<std::uint64_t>(j)));
  return static_cast<T>(bits) * T{0x1p-63};
}

/// bᵀA⁻¹b, and a bound on its error.
template <Real T>
struct QuadraticForm {
  T value = 0;
  T error = 0;

  /// One that has overflowed is reported as such by the caller.
  [[nodiscard]] bool is_accurate() const {
    return error <= T{sparse_tolerance} * value || std::isinf(error);
  }
};

template <Real T>
class SparseSolver {
 public:
  using Exact = Doubled<T>;

  virtual ~SparseSolver() = default;

  /// b ← A⁻¹b. An error that is small beside `slack` need not be reduced.
  virtual QuadraticForm<T> solve(List<Exact>& b, T slack) const = 0;

  /// Sets the fitted values of the slots and φᵀA⁻¹φ, for each query.
  [[nodiscard]] virtual bool project(const Queries<T>& queries, T* fitted, T* forms) const = 0;

  /// The same with a root of Φ A⁻¹ Φᵀ.
  [[nodiscard]] virtual bool project_jointly(const Queries<T>& queries, T* fitted,
                                             Matrix<T>& root) const = 0;

  /// The diagonal of A⁻¹.
  [[nodiscard]] virtual bool variances(List<T>& /*result*/) const { return false; }

  /// log det A, less the logarithms of the slots' positive precisions.
  [[nodiscard]] virtual T log_determinant() const = 0;

  [[nodiscard]] virtual List<Exact> mean() const { return mean_; }
  [[nodiscard]] T misfit() const { return misfit_; }

  /// Takes in the rows that the system has gained. After false, it is of no more use.
  [[nodiscard]] virtual bool extend(const SparseSystem<T>& /*system*/) { return false; }

  /// A copy to extend, or null.
  [[nodiscard]] virtual std::unique_ptr<SparseSolver> clone() const { return nullptr; }

  /// Finds the mean and the misfit by iterative refinement. The misfit comes from the residuals
  /// themselves, and a step is subtracted from it only once that step is small.
  [[nodiscard]] bool minimise(const SparseSystem<T>& system) {
    constexpr int most_steps = 8;
    constexpr T tolerance = 1e-13;
    for (const auto& slot : system.slots()) mean_.push_back({slot.mean});
    List<Exact> step;
    T negligible = 0;
    for (int count = 0; count < most_steps; ++count) {
      const T before = leading(system.misfit(mean_, step));
      // Far below the rounding of the targets, a residual counts as 0.
      if (count == 0) negligible = doubled_epsilon<T> * before / 1024;
      const QuadraticForm<T> gain = solve(step, count == 0 ? 0 : misfit_ + negligible);
      for (Index j = 0; j < step.size(); ++j) mean_[j] = mean_[j] + step[j];
      misfit_ = before - gain.value > negligible ? before - gain.value : 0;
      const T error = gain.error + epsilon_v<T> * before;
      if (error <= tolerance * (misfit_ + negligible)) return true;
      if (!(gain.error < before)) return false;
    }
    return false;
  }

 protected:
  [[nodiscard]] Exact fitted_by_mean(std::span<const QueryEntry<T>> query) const {
    Exact sum;
    for (const QueryEntry<T>& entry : query) {
      if (entry.slot < mean_.size()) sum = sum + mean_[entry.slot] * entry.value;
    }
    return sum;
  }

  List<Exact> mean_;
  T misfit_ = 0;
};

/// The first whose share of its whole is near the largest, or -1. So ties do not leave a root, and
/// a draw from it, to rounding.
template <class V, Real T>
Index next_pivot(const List<V>& diagonal, const List<V>& whole, const List<T>& errors,
                 const List<char>& is_taken) {
  constexpr T near_largest = 0.37;
  const auto share = [&](Index i) {
    const T left = leading(diagonal[i]);
    return is_taken[i] == 0 && left > errors[i] ? left / leading(whole[i]) : 0;
  };
  T largest = 0;
  for (Index i = 0; i < diagonal.size(); ++i) largest = std::max(largest, share(i));
  if (largest == 0) return -1;
  Index pivot = 0;
  while (share(pivot) < near_largest * largest) ++pivot;
  return pivot;
}

/// A root of a positive semi-definite matrix, by Cholesky's method with pivoting. What is left of
/// `diagonal(i)` below `errors(i)` counts as 0, and stays in `diagonal`, as the pivots do.
template <class V, Real T, std::invocable<Index, Index> Entry>
Matrix<T> pivoted_root(List<V>& diagonal, const List<T>& errors, const Entry& entry) {
  const Index size = diagonal.size();
  const List<V> whole = diagonal;
  List<char> is_taken(size);
  List<V> columns;
  List<Index> pivots;
  for (Index pivot = 0; (pivot = next_pivot(diagonal, whole, errors, is_taken)) >= 0;) {
    columns.resize(columns.size() + size);
    V* const column = columns.data() + pivots.size() * size;
    for (Index i = 0; i < size; ++i) column[i] = is_taken[i] == 0 ? entry(i, pivot) : V{};
    for (Index k = 0; k < pivots.size(); ++k) {
      const V* const earlier = columns.data() + k * size;
      add_multiple(column, V{-(earlier[pivot] * diagonal[pivots[k]])}, earlier, size);
    }
    const V inverse = reciprocal(diagonal[pivot]);
    for (Index i = 0; i < size; ++i) {
      const V ratio = is_taken[i] == 0 ? column[i] * inverse : V{};
      if (i != pivot) diagonal[i] = diagonal[i] + -(ratio * column[i]);
      column[i] = i == pivot ? V{1} : ratio;
    }
    is_taken[pivot] = 1;
    pivots.push_back(pivot);
  }
  Matrix<T> root(size, pivots.size());
  for (Index k = 0; k < pivots.size(); ++k) {
    const T scale = std::sqrt(leading(diagonal[pivots[k]]));
    for (Index i = 0; i < size; ++i) root(i, k) = scale * leading(columns[k * size + i]);
  }
  return root;
}

}  // namespace blr::detail
