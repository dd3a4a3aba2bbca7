#pragma once

// Conjugate gradients on A, scaled to a unit diagonal, for several right-hand sides at once. A flat
// intercept is eliminated first, which centres the features. Then A ≥ Λ, so the error of a solution
// with the residual r has the strict bound eᵀAe = rᵀA⁻¹r ≤ rᵀΛ⁻¹r. Eigen's solver stops on the
// length of r, which bounds nothing.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "blr/state/sparse/block_product.hpp"
#include "blr/state/sparse/sparse_system.hpp"

namespace blr::inline BLR_ABI::detail {

template <Real T>
class ConjugateGradients {
 public:
  /// One number for each right-hand side.
  template <int Lanes>
  using Values = Eigen::Array<T, Lanes, 1>;

  /// The step lengths and the ratios of squared residuals, which define the Lanczos matrix.
  template <int Lanes>
  using Steps = List<std::pair<Values<Lanes>, Values<Lanes>>>;

  /// Whether the prior is proper and diagonal, but for an intercept.
  static bool suits(const SparseSystem<T>& system) {
    return system.penalty_rows() == 0 && system.flat_count() <= 1;
  }

  explicit ConjugateGradients(const SparseSystem<T>& system)
      : first_(system.flat_count()), slots_(system.size()) {
    const SparseBatch<T>& rows = system.rows();
    const List<T> shifts = large_means(system);
    List<int> shifted;
    for (int j = 0; j < size(); ++j) {
      if (shifts[j] != 0) shifted.push_back(j);
    }
    List<T> squares(size());
    rows_.columns.make_room(rows.columns.size());
    rows_.values.make_room(rows.values.size());
    for (Index i = 0; i < rows.rows(); ++i) {
      const T root = std::sqrt(system.weight(i));
      const T one = first_ == 1 ? system.first_value(i) : 0;
      const auto add = [&](int j, T given) {
        const T value = root * (given - shifts[j] * one);
        rows_.add(j, value);
        squares[j] += value * value;
        if (first_ == 1) slots_[j].mean += root * one * value / total_weight_;
      };
      auto next = shifted.begin();
      for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
        for (; next != shifted.end() && *next <= rows.columns[k]; ++next) {
          if (*next < rows.columns[k]) add(*next, 0);
        }
        if (rows.columns[k] >= first_) add(rows.columns[k], rows.values[k]);
      }
      for (; next != shifted.end(); ++next) add(*next, 0);
      rows_.end_row();
      intercept_.push_back(root * one);
    }
    scale_to_unit_diagonal(system, shifts, squares);
  }

  [[nodiscard]] Index size() const { return slots_.size(); }
  [[nodiscard]] Index first() const { return first_; }

  /// Its weighted column, or zeros.
  [[nodiscard]] const List<T>& intercept() const { return intercept_; }

  /// The system whose matrix is I + W½ Φ Λ⁻¹ Φᵀ W½, without the intercept: a slot for each row.
  [[nodiscard]] SparseSystem<T> dual() const {
    const auto prior = std::make_shared<SparsePrior<T>>();
    prior->add(rows_.rows(), 1);
    SparseSystem<T> system(prior);
    for (int i = 0; i < rows_.rows(); ++i) system.slot_for(i);
    SparseBatch<T> columns;
    columns.append(size(), [&](const auto& take) {
      for (Index i = 0; i < rows_.rows(); ++i) {
        for (Index k = rows_.starts[i]; k < rows_.starts[i + 1]; ++k) {
          take(rows_.columns[k], i, rows_.values[k]);
        }
      }
    });
    columns.targets.resize(size());
    for (const Slot& slot : slots_) columns.weights.push_back(slot.inverse_ridge);
    system.append(std::move(columns));
    return system;
  }

  /// log det A - log det Λ, less the log determinant of the scaled matrix.
  [[nodiscard]] T log_diagonal() const {
    T sum = first_ == 1 ? std::log(total_weight_) : 0;
    for (Index j = first_; j < size(); ++j) sum += std::log(slots_[j].inverse_ridge);
    return sum;
  }

  /// Writes the scaled right-hand side for b, and returns the intercept's part of bᵀA⁻¹b.
  template <int Lanes>
  T scale(const List<Doubled<T>>& b, List<Values<Lanes>>& to, Index lane) const {
    const Doubled<T> intercept = first_ == 1 ? b[0] : Doubled<T>{};
    for (Index j = first_; j < size(); ++j) {
      to[j](lane) = slots_[j].scale * leading(b[j] + -(slots_[j].centre * intercept));
    }
    return first_ == 1 ? leading(intercept) / total_weight_ * leading(intercept) : 0;
  }

  /// Replaces b by A⁻¹b, from the scaled solution.
  void unscale(const List<Values<1>>& x, List<Doubled<T>>& b) const {
    if (first_ == 1) b[0] = b[0] * Doubled<T>{total_weight_}.reciprocal();
    for (Index j = first_; j < size(); ++j) {
      b[j] = {slots_[j].scale * x[j](0)};
      if (first_ == 1) b[0] = b[0] + -(slots_[j].centre * b[j]);
    }
  }

  template <int Lanes>
  struct Solution {
    List<Values<Lanes>> x;
    Values<Lanes> form;   ///< bᵀA⁻¹b
    Values<Lanes> error;  ///< a bound on eᵀAe, from the true residual
    Steps<Lanes> steps{};
  };

  /// Until the error is below `tolerance` times the form plus the slack, or there is no progress.
  template <int Lanes>
  [[nodiscard]] Solution<Lanes> solve(const List<Values<Lanes>>& b, T tolerance,
                                      const Values<Lanes>& slack) const {
    using Lane = Values<Lanes>;
    const Lane zero = Lane::Zero();
    Solution<Lanes> result{List<Lane>(size(), zero), zero, zero};
    List<Lane> residual = b;
    List<Lane> direction = b;
    List<Lane> image(size(), zero);
    Lane squares = measure(residual, result.error);
    // The recurrence drifts from the true residual, so it aims a little lower.
    while (result.steps.size() < most_steps && result.error.allFinite() &&
           (2 * result.error > tolerance * (result.form + slack)).any()) {
      multiply(direction, image);
      const Lane step = ratio<Lanes>(squares, product(direction, image));
      for (Index j = first_; j < size(); ++j) {
        result.x[j] += step * direction[j];
        residual[j] -= step * image[j];
      }
      result.form += step * squares;
      const Lane before = std::exchange(squares, measure(residual, result.error));
      const Lane turn = ratio<Lanes>(squares, before);
      for (Index j = first_; j < size(); ++j) direction[j] = residual[j] + turn * direction[j];
      result.steps.emplace_back(step, turn);
    }
    multiply(result.x, image);
    for (Index j = first_; j < size(); ++j) residual[j] = b[j] - image[j];
    measure(residual, result.error);
    result.form = product(result.x, b) + product(result.x, residual);
    return result;
  }

 private:
  void scale_to_unit_diagonal(const SparseSystem<T>& system, const List<T>& shifts,
                              const List<T>& squares) {
    for (Index j = first_; j < size(); ++j) {
      Slot& slot = slots_[j];
      const T precision = system.slots()[j].precision;
      const T diagonal =
          precision + std::max(squares[j] - total_weight_ * slot.mean * slot.mean, T{0});
      slot.centre = Doubled<T>{shifts[j]} + Doubled<T>{slot.mean};
      slot.scale = 1 / std::sqrt(diagonal);
      slot.mean *= slot.scale;
      slot.inverse_ridge = diagonal / precision;
      slot.ridge = precision / diagonal;
    }
    for (Index k = 0; k < rows_.values.size(); ++k) {
      rows_.values[k] *= slots_[rows_.columns[k]].scale;
    }
  }

  static constexpr Index most_steps = 5000;

  struct Slot {
    T mean = 0;  ///< of the shifted and scaled column
    T ridge = 0;
    T inverse_ridge = 0;
    T scale = 0;
    Doubled<T> centre{};
  };

  /// A column whose mean is far above its spread, as a timestamp's is, is centred in place. It is
  /// in nearly every row, unless a few have nearly all the weight; then the fill is limited.
  List<T> large_means(const SparseSystem<T>& system) {
    const SparseBatch<T>& rows = system.rows();
    List<T> means(size());
    if (first_ == 0) return means;
    List<Index> absences(size(), rows.rows());
    Doubled<T> total;
    for (Index i = 0; i < rows.rows(); ++i) {
      const T weighted = system.weight(i) * system.first_value(i);
      total = total + Doubled<T>{weighted * system.first_value(i)};
      for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
        --absences[rows.columns[k]];
        means[rows.columns[k]] += weighted * rows.values[k];
      }
    }
    total_weight_ = leading(total);
    const List<T> squares = system.column_squares();
    Index room = rows.values.size();
    for (Index j = 0; j < size(); ++j) {
      const T mean = means[j] / total_weight_;
      const bool is_shifted =
          j > 0 && mean * means[j] > T{0.99} * squares[j] && absences[j] <= room;
      means[j] = is_shifted ? mean : 0;
      room -= is_shifted ? absences[j] : 0;
    }
    return means;
  }

  /// A lane that has converged stays where it is.
  template <int Lanes>
  static Values<Lanes> ratio(Values<Lanes> above, const Values<Lanes>& below) {
    for (Index k = 0; k < Lanes; ++k) {
      above(k) = below(k) > min_reliable<T> ? above(k) / below(k) : 0;
    }
    return above;
  }

  template <class Lane>
  [[nodiscard]] Lane product(const List<Lane>& a, const List<Lane>& b) const {
    Lane sum = Lane::Zero();
    for (Index j = first_; j < size(); ++j) sum += a[j] * b[j];
    return sum;
  }

  /// rᵀr, and rᵀΛ⁻¹r as `error`.
  template <class Lane>
  Lane measure(const List<Lane>& residual, Lane& error) const {
    Lane sum = Lane::Zero();
    Lane bound = Lane::Zero();
    for (Index j = first_; j < size(); ++j) {
      const Lane square = residual[j] * residual[j];
      sum += square;
      bound += slots_[j].inverse_ridge * square;
    }
    error = bound;
    return sum;
  }

  template <class Lane>
  void multiply(const List<Lane>& x, List<Lane>& to) const {
    Lane mean = Lane::Zero();
    for (Index j = first_; j < size(); ++j) mean += slots_[j].mean * x[j];
    mean *= total_weight_;
    for (Index j = first_; j < size(); ++j) to[j] = slots_[j].ridge * x[j] - slots_[j].mean * mean;
    for (Index i = 0; i < rows_.rows(); ++i) {
      const auto [first, end] = rows_.row(i);
      Lane sum = Lane::Zero();
      for (Index k = first; k < end; ++k) sum += rows_.values[k] * x[rows_.columns[k]];
      for (Index k = first; k < end; ++k) to[rows_.columns[k]] += rows_.values[k] * sum;
    }
  }

  Index first_;
  List<Slot> slots_;
  SparseBatch<T> rows_;
  List<T> intercept_;
  T total_weight_ = 0;
};

}  // namespace blr::detail
