#pragma once

// Answers from a factor. A row that is newer than the factor is one more node of K, eliminated
// after all others: its row of L is its own reach, and its pivot is minus its predictive variance.
// So the factor itself never changes, and copies of a model share it.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "blr/state/sparse/checked_factor.hpp"
#include "blr/state/sparse/selected_inverse.hpp"

namespace blr::inline BLR_ABI::detail {

template <class V, Real T = ScalarOf<V>>
class DirectSolver final : public SparseSolver<T> {
  using Exact = Doubled<T>;
  using SparseSolver<T>::mean_;
  using SparseSolver<T>::misfit_;

 public:
  DirectSolver(const SparseSystem<T>& system, const std::shared_ptr<const Analysis<T>>& analysis)
      : base_(std::make_shared<const CheckedFactor<V>>(system, analysis)),
        rows_(system.rows().rows()),
        log_determinant_(base_->log_determinant()) {
    // A new factor, in the scalar multiply-adds that `Reach::work` counts.
    const FactorPattern<>& pattern = analysis->pattern;
    budget_ = pattern.multiplications / 16 + 8 * static_cast<double>(pattern.entries) +
              64 * static_cast<double>(system.rows().values.size()) +
              256 * static_cast<double>(pattern.size());
  }

  [[nodiscard]] bool is_accurate() const { return base_->error() <= T{sparse_tolerance}; }

  QuadraticForm<T> solve(List<Exact>& b, T /*slack*/) const override {
    List<V> x(columns());
    for (Index j = 0; j < b.size(); ++j) x[base_->column_of(j)] = converted<V>(b[j]);
    base_->factor().forward(x.data());
    List<V> own;
    for (const Border& row : borders_) own.push_back(-times(row.reach, x, own));
    Exact sum;
    T magnitude = 0;
    const auto scale = [&](V& z, const V& inverse_pivot) {
      const V term = z * (z * inverse_pivot);
      z = z * inverse_pivot;
      sum = sum + converted<Exact>(term);
      magnitude += std::abs(leading(term));
    };
    const Index size = base_->factor().size();
    for (Index j = 0; j < x.size(); ++j) {
      scale(x[j], j < size ? base_->factor().inverse_pivots()[j] : newer_[j - size]);
    }
    for (Index k = 0; k < own.size(); ++k) {
      scale(own[k], borders_[k].inverse_pivot);
      magnitude += leading(own[k]) * leading(own[k]) * borders_[k].reach.magnitude;
    }
    backward(x, own);
    for (Index j = 0; j < b.size(); ++j) b[j] = converted<Exact>(x[base_->column_of(j)]);
    return {leading(sum),
            is_last_resort() ? base_->error_from(x, magnitude) : base_->error() * magnitude};
  }

  [[nodiscard]] bool project(const Queries<T>& queries, T* fitted, T* forms) const override {
    // A long batch pays for a new factor.
    if (static_cast<double>(queries.size() - 1) * border_size_ > budget_) return false;
    for (Index first = 0; first < queries.size(); first += queries_at_once) {
      Index i = first;
      for (const Reach<V>& reach : reach_of(queries, first)) {
        fitted[i] = leading(fitted_value(queries[i], reach));
        forms[i] = leading(reach.product(reach));
        if (!QuadraticForm<T>{forms[i], error_of(reach, forms[i])}.is_accurate()) return false;
        ++i;
      }
    }
    return true;
  }

  [[nodiscard]] bool project_jointly(const Queries<T>& queries, T* fitted,
                                     Matrix<T>& root) const override {
    List<Reach<V>> reaches;
    List<V> diagonal;
    List<T> errors;
    for (Index first = 0; first < queries.size(); first += queries_at_once) {
      for (Reach<V>& reach : reach_of(queries, first)) {
        fitted[reaches.size()] = leading(fitted_value(queries[reaches.size()], reach));
        diagonal.push_back(reach.product(reach));
        errors.push_back(error_of(reach, std::min(leading(diagonal.back()), T{1})));
        if (!QuadraticForm<T>{leading(diagonal.back()), errors.back()}.is_accurate()) return false;
        reaches.push_back(std::move(reach));
      }
    }
    root = pivoted_root(diagonal, errors,
                        [&](Index i, Index j) { return reaches[i].product(reaches[j]); });
    // The joint density needs each variance given the others, beside that of the noise.
    for (Index i = 0; i < diagonal.size(); ++i) {
      if (!(errors[i] <= T{sparse_tolerance} * (leading(diagonal[i]) + 1))) return false;
    }
    return true;
  }

  [[nodiscard]] bool variances(List<T>& result) const override {
    if (!borders_.empty() || !newer_.empty()) return false;
    const SelectedInverse<V> inverse(base_->factor());
    result.resize(mean_.size());
    for (Index j = 0; j < result.size(); ++j) {
      const Index column = base_->column_of(j);
      result[j] = leading(inverse.diagonal(column));
      const T magnitude = std::max(result[j], leading(base_->factor().inverse_pivots()[column]));
      if (QuadraticForm<T>{result[j], base_->error() * magnitude}.is_accurate()) continue;
      if (T mean = 0; !is_last_resort() || !project(unit_query<T>(j), &mean, &result[j])) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] T log_determinant() const override { return log_determinant_; }

  [[nodiscard]] List<Exact> mean() const override {
    List<Exact> mean = mean_;
    if (borders_.empty()) return mean;
    List<V> x(columns());
    List<V> own;
    for (const Border& row : borders_) own.push_back(row.innovation * row.inverse_pivot);
    backward(x, own);
    for (Index j = 0; j < mean.size(); ++j) {
      mean[j] = mean[j] + converted<Exact>(x[base_->column_of(j)]);
    }
    return mean;
  }

  /// It gives up once the rows since the factor would have cost as much as a new one, which at
  /// worst doubles the least possible cost.
  [[nodiscard]] bool extend(const SparseSystem<T>& system) override {
    const SparseBatch<T>& rows = system.rows();
    while (mean_.size() < system.size()) {
      const auto& slot = system.slots()[mean_.size()];
      mean_.push_back({slot.mean});
      newer_.push_back(reciprocal(V{slot.precision}));
    }
    for (; rows_ < rows.rows(); ++rows_) {
      Queries<T> query;
      for (Index k = rows.starts[rows_]; k < rows.starts[rows_ + 1]; ++k) {
        const int slot = rows.columns[k];
        query.items.push_back({slot, rows.values[k], system.slots()[slot].precision});
      }
      query.end_group();
      Reach<V> reach = std::move(reach_of(query, 0)[0]);
      // Each later row meets the ones between, and a query or so is asked for each.
      const auto waiting = static_cast<double>(rows.rows() - rows_);
      const auto length = static_cast<double>(8 * reach.sparse.size() + reach.tail.size() + 32) / 2;
      if (spent_ + waiting * (reach.work + 2 * border_size_ + waiting * length / 2) > budget_) {
        return false;
      }
      spent_ += reach.work + 2 * border_size_;
      border_size_ += length;
      const Exact innovation = Exact{rows.targets[rows_]} + -fitted_value(query[0], reach);
      if (!add_border(std::move(reach), converted<V>(innovation), system.weight(rows_))) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::unique_ptr<SparseSolver<T>> clone() const override {
    return std::make_unique<DirectSolver>(*this);
  }

 private:
  static constexpr Index queries_at_once = 64;

  /// The tail of a reach goes on with an entry for each border before it.
  struct Border {
    Reach<V> reach;
    V inverse_pivot;
    V innovation;  ///< the target less its forecast
  };

  [[nodiscard]] Index columns() const { return base_->factor().size() + newer_.size(); }
  [[nodiscard]] Index tail_length() const {
    return base_->factor().size() - base_->pattern().tail_column();
  }

  [[nodiscard]] bool is_last_resort() const { return !Real<V> && borders_.empty(); }

  /// Before a refusal, it pays for the sharper bound, unless the error is small beside `value`.
  [[nodiscard]] T error_of(const Reach<V>& reach, T value) const {
    const T error = base_->error() * reach.magnitude;
    if (!is_last_resort() || QuadraticForm<T>{value, error}.is_accurate()) return error;
    List<V> u(base_->factor().size());
    for (const auto& entry : reach.sparse) {
      if (entry.column < u.size()) u[entry.column] = entry.scaled;
    }
    std::ranges::copy(reach.scaled_tail, u.begin() + base_->pattern().tail_column());
    base_->factor().backward(u.data());
    return base_->error_from(u, reach.magnitude);
  }

  [[nodiscard]] List<Reach<V>> reach_of(const Queries<T>& queries, Index first) const {
    List<Reach<V>> reaches =
        base_->reach(queries, {first, std::min(first + queries_at_once, queries.size())});
    for (Reach<V>& reach : reaches) {
      for (const Border& row : borders_) {
        const V value = -reach.product(row.reach);
        const V scaled = value * row.inverse_pivot;
        reach.tail.push_back(value);
        reach.scaled_tail.push_back(scaled);
        reach.magnitude += leading(scaled) * leading(scaled) * row.reach.magnitude;
      }
    }
    return reaches;
  }

  [[nodiscard]] Exact fitted_value(std::span<const QueryEntry<T>> query,
                                   const Reach<V>& reach) const {
    V shift{};
    for (Index k = 0, first = tail_length(); k < borders_.size(); ++k) {
      shift = shift + reach.scaled_tail[first + k] * borders_[k].innovation;
    }
    return this->fitted_by_mean(query) + converted<Exact>(shift);
  }

  [[nodiscard]] bool add_border(Reach<V> reach, const V& innovation, T weight) {
    const V variance = reach.product(reach) + V{1 / weight};
    reach.magnitude += 1 / weight;
    const T value = leading(variance);
    if (!std::isfinite(reach.magnitude) ||
        !QuadraticForm<T>{value, base_->error() * reach.magnitude}.is_accurate()) {
      return false;
    }
    misfit_ += leading(innovation) / value * leading(innovation);
    log_determinant_ += std::log(value * weight);
    borders_.push_back({std::move(reach), -reciprocal(variance), innovation});
    return true;
  }

  /// A border's row of L, times the columns and the borders before it.
  [[nodiscard]] V times(const Reach<V>& row, const List<V>& x, const List<V>& own) const {
    const V* const tail = row.scaled_tail.data();
    V sum = sum_of_products(tail, x.data() + base_->pattern().tail_column(), tail_length()) +
            sum_of_products(tail + tail_length(), own.data(), own.size());
    for (const auto& entry : row.sparse) sum = sum + entry.scaled * x[entry.column];
    return sum;
  }

  void backward(List<V>& x, List<V>& own) const {
    for (Index k = borders_.size() - 1; k >= 0; --k) {
      const Reach<V>& row = borders_[k].reach;
      const V factor = -own[k];
      const V* const tail = row.scaled_tail.data();
      add_multiple(x.data() + base_->pattern().tail_column(), factor, tail, tail_length());
      add_multiple(own.data(), factor, tail + tail_length(), k);
      for (const auto& entry : row.sparse) {
        x[entry.column] = x[entry.column] + factor * entry.scaled;
      }
    }
    base_->factor().backward(x.data());
  }

  std::shared_ptr<const CheckedFactor<V>> base_;
  List<V> newer_;  // the inverse pivots of the slots that are newer than the factor
  List<Border> borders_;
  Index rows_;
  T log_determinant_;
  double budget_ = 0;
  double spent_ = 0;
  double border_size_ = 0;
};

/// Null if rounding would cost too many digits.
template <class V, Real T>
std::unique_ptr<SparseSolver<T>> solve_directly(
    const SparseSystem<T>& system, const std::shared_ptr<const Analysis<T>>& analysis) {
  auto solver = std::make_unique<DirectSolver<V>>(system, analysis);
  if (!solver->is_accurate() || !solver->minimise(system)) return nullptr;
  return solver;
}

}  // namespace blr::detail
